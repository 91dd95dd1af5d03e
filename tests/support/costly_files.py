"""Small files that ask for unbounded time, memory or depth, or for bytes that are not theirs.

Each function gives the content of the file to open. `SECRET` is in a file one folder up.
"""

import bz2
import gzip
import io
import json
import os
import pickle
import struct
import zipfile

import msgpack
import numpy as np

from support.containers import deflated, safetensors_file
from support.pickles import call, mapping, name, script_file, torch_file, torch_tensor, value, whole
from support.wire import field, onnx_model, onnx_node

SECRET = b"NOT FOR THE MODEL TO READ!!!!!!!"
DEEP = int(os.environ.get("NESTING_DEPTH", "20000"))
TERA = 1 << 40


def _function(name, nodes):
    head = field(1, name) + field(10, "local") + field(4, "x") + field(5, "y")
    return head + b"".join(field(7, node) for node in nodes)


def _external(location):
    place = field(13, field(1, "location") + field(2, location)) + field(14, 1)
    weight = field(1, len(SECRET)) + field(2, 2) + field(8, "w") + place
    return onnx_model(field(1, onnx_node("Add", ["x", "w"])) + field(5, weight))


def _npy_header(shape):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def _shared_tuple(levels=60):
    return b"K\x01\x85" + b"2\x86" * levels  # Each level holds the one below it twice.


def compression_bomb():
    return gzip.compress(_npy_header((1 << 31,))) + gzip.compress(bytes(1 << 24)) * 512


def twice_compressed_bomb():
    return bz2.compress(compression_bomb())


def archives_within_archives():
    content = _npy_header((1,)) + bytes(4)
    for _ in range(60):
        content = deflated({"inner.zip": content})
    return content


def archives_that_fan_out():
    content = _npy_header((1,)) + bytes(4)
    for _ in range(7):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            for number in range(6):
                archive.writestr(f"{number}.zip", content)
        content = bz2.compress(file.getvalue())
    return content


def terabytes_in_safetensors():
    entry = {"dtype": "F32", "shape": [TERA], "data_offsets": [0, 4 * TERA]}
    return safetensors_file({"w": entry}, bytes(64))


def terabytes_in_npy():
    return _npy_header((1 << 20, 1 << 20)) + bytes(64)


def terabytes_of_gguf_entries():
    return b"GGUF" + struct.pack("<IQQ", 3, TERA, TERA) + bytes(64)


def terabytes_in_a_pickle():
    return b"\x80\x04\x8e" + struct.pack("<Q", TERA) + bytes(64)


def terabytes_of_nothing():
    return _npy_header((TERA, 0))


def zero_strides():
    storage = "(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nI1\ntQ"
    arguments = f"({storage}I0\n(I{1 << 20}\nI{1 << 20}\nt(I0\nI0\ntI00\n}}t"
    pickled = f"}}Vw\nctorch._utils\n_rebuild_tensor_v2\n{arguments}Rs.".encode()
    return deflated({"m/data.pkl": b"\x80\x02" + pickled, "m/data/0": bytes(4), "m/version": "3"})


def huge_sparse_shape():
    values = field(1, 1) + field(2, 1) + field(8, "w") + field(9, struct.pack("<f", 1))
    indices = field(1, 1) + field(2, 7) + field(9, bytes(8))
    sparse = field(1, values) + field(2, indices) + field(3, 1 << 20) + field(3, 1 << 20)
    return onnx_model(field(1, onnx_node("Add", ["x", "w"])) + field(15, sparse))


def deep_lists():
    return b"\x80\x04" + b"]" * DEEP + b"a" * (DEEP - 1) + b"."


def deep_tuple_as_a_key():
    return b"\x80\x04})" + b"\x85" * DEEP + b"K\x01s."


def huge_sparse_shape_in_pytorch():
    indices = torch_tensor("0", 2, (2, 1), (1, 1), kind="Long")
    parts = b"(" + indices + torch_tensor("1", 1, (1,), (1,)) + value((1 << 20, 1 << 20)) + b"t"
    sparse = call("torch._utils._rebuild_sparse_tensor", value("torch.sparse_coo"), parts)
    return torch_file(mapping(w=sparse), {"data/0": bytes(16), "data/1": bytes(4)})


def terabytes_of_empty_elements():
    header = {"descr": "|V0", "fortran_order": False, "shape": (TERA,)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


def _modules(levels, children):
    """Each module holds the one before it, which is in the memo, under every name."""
    make = b"h\0)\x81" + mapping(_modules=mapping(**dict.fromkeys(children, b"h\1"))) + b"b"
    start = name("torch.nn.modules.container.Sequential") + b"q\0)\x81"
    return whole(start, (b"q\1" + b"0" + make) * levels)


def deep_modules():
    return _modules(5000, "a")


def shared_modules():
    return _modules(60, "ab")


def deep_calls():
    return whole(name("os.mkdir"), b"q\0", b"h\0" * 20_000, b"N", b"\x85R" * 20_000)


def shared_in_an_array_of_objects():
    array = pickle.dumps(np.array([None, 1], object), 2)
    return b"\x80\x02" + array[2:].replace(b"NK\x01e", _shared_tuple() + b"K\x01e")


def one_tree_many_times():
    links = [(key, "i1") for key in ("left_child", "right_child", "feature")]
    nodes = np.zeros(20_000, [*links, ("threshold", "f4")])
    nodes["left_child"] = -1
    state = mapping(nodes=value(nodes), values=value(np.ones((len(nodes), 1, 1))))
    tree = call("sklearn.tree._tree.Tree", b"K\1", value(np.ones(1)), b"K\1") + state + b"b"
    trees = (
        b"(" + call("sklearn.DecisionTreeRegressor") + mapping(tree_=tree) + b"b" + b"2" * 50_000
    )
    return whole(call("sklearn.RandomForestRegressor"), mapping(estimators_=trees + b"l"), b"b")


def many_names_in_a_pickle():
    return whole(*(name(f"a.b{number}") + b"0" for number in range(10_000)), b"N")


def torchscript_that_doubles():
    method = "  def f{}(self, x):\n    return (self).f{}((self).f{}(x))\n"
    methods = "".join(method.format(n, n + 1, n + 1) for n in range(60)).replace("f0", "forward")
    return script_file(f"class M(Module):\n{methods}  def f60(self, x):\n    return torch.neg(x)\n")


def torchscript_with_a_shared_tuple():
    body = "    x = (x, x)\n" * 60
    return script_file(f"class M(Module):\n  def forward(self, x):\n{body}    return x\n")


def deep_json():
    text = b'{"__metadata__":{"a":' + b"[" * DEEP + b"]" * DEEP + b"}}"
    return struct.pack("<Q", len(text)) + text


def deep_messagepack():
    array = msgpack.packb(msgpack.ExtType(1, msgpack.packb([[1], "uint8", b"0"])))
    return b"\x82\xa1w" + array + b"\xa1d" + b"\x81\xa1k" * DEEP + b"\x80"


def deep_protobuf_text():
    return b'node { name: "a" op: "If" ' + b"attr { value { func { " * DEEP


def deep_xml():
    return b'<net name="n" version="11"><layers>' + b"<layer><body><layers>" * (DEEP // 3)


def deep_mlir():
    return b"module {\n func.func @main() {\n" + b'"a.b"() ({\n' * DEEP


def deep_subgraphs():
    graph = field(1, onnx_node("Relu"))
    for _ in range(3000):
        branch = field(5, field(1, "then_branch") + field(20, 5) + field(6, graph))
        graph = field(1, onnx_node("If", more=branch))
    return onnx_model(graph)


def deep_scopes():
    return onnx_model(
        field(1, onnx_node("Relu", name="/a" * DEEP)) + field(1, onnx_node("Relu", output="z"))
    )


def deep_tensor_name():
    entry = {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}
    return safetensors_file({"a." * DEEP: entry, "a.b": entry}, bytes(1))


def shared_as_a_value():
    return b"\x80\x04}\x8c\x01k" + _shared_tuple() + b"s."


def shared_as_a_key():
    return b"\x80\x04}" + _shared_tuple() + b"K\x01s."


def shared_as_an_argument():
    return b"\x80\x04cunknown\nThing\n" + _shared_tuple() + b"R."


def recursive_function():
    call = onnx_node("F", domain="local")
    return onnx_model(field(1, call), [_function("F", [call])])


def functions_that_double():
    def calls(level):
        name = f"F{level + 1}"
        return [onnx_node(name, output="t", domain="local"), onnx_node(name, ["t"], domain="local")]

    functions = [_function(f"F{level}", calls(level)) for level in range(60)]
    functions.append(_function("F60", [onnx_node("MatMul", ["x", "x"])]))
    return onnx_model(field(1, onnx_node("F0", domain="local")), functions)


def xml_entities():
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    declared = f'<!DOCTYPE net [<!ENTITY e0 "ha"><!ENTITY out SYSTEM "../secret">{levels}]>'
    return f'{declared}<net name="&e12;" version="11"><layers>&out;</layers></net>'.encode()


def side_file_above():
    return _external("../secret")


def side_file_by_link():
    return _external("link")


def shard_above():
    return json.dumps(
        {"metadata": {}, "weight_map": {"w": "../secret", "v": "../a.safetensors"}}
    ).encode()


def hdf5_links():
    import h5py

    file = io.BytesIO()
    with h5py.File(file, "w") as root:
        root["layers/dense/vars/0"] = np.ones(2)
        root["layers/loop"] = root
        root["layers/soft"] = h5py.SoftLink("/layers/soft")
        root["layers/other"] = h5py.ExternalLink("../secret", "/")
        outside = [("../secret", 0, len(SECRET))]
        root.create_dataset("layers/dense/vars/1", (len(SECRET),), "u1", external=outside)
    return file.getvalue()


def terminal_escapes():
    name = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e<img src=x onerror=alert(1)>"
    weight = field(1, 1) + field(2, 1) + field(8, name) + field(9, b"\0\0\xc0\x7f")
    node = onnx_node(name, ["x", name], name=name, domain=name)
    return onnx_model(field(1, node) + field(5, weight) + field(2, name)) + field(2, name)


def names_that_make_a_pattern_backtrack():
    nodes = [onnx_node("Relu", output=f"v{n}", name="a" * 60 + f"!{n}") for n in range(200)]
    return onnx_model(b"".join(field(1, node) for node in nodes))


ALL = [
    function
    for name, function in list(globals().items())
    if getattr(function, "__module__", "") == __name__ and not name.startswith("_")
]
