"""PyTorch's containers and programs. tests/oracle/test_pytorch.py compares with PyTorch itself."""

import json
import struct
import zipfile

import numpy as np
import pytest

import modelglass
from support import FIXTURES, codes
from support.containers import tarred, zipped
from support.pickles import (
    mapping,
    name,
    script_file,
    torch_file,
    torch_tensor,
    value,
    whole,
)

SIX = np.arange(6, dtype="<f4").tobytes()


def forward(*lines):
    return "class M(Module):\n  def forward(self, x):\n" + "".join(f"    {n}\n" for n in lines)


def producers(graph, op):
    (node,) = (node for node in graph.nodes if node.op == op)
    return [getattr(graph.producer(each), "op", each.name) for each in node.inputs]


def test_views_honour_offset_and_strides():
    views = mapping(
        turned=torch_tensor("0", 6, (3, 2), (1, 3)),
        shifted=torch_tensor("0", 6, (2,), (2,), offset=3),
        repeated=torch_tensor("0", 6, (2, 2), (0, 1), offset=1),
    )
    with modelglass.open(torch_file(views, {"data/0": SIX})) as model:
        assert {key: tensor.numpy().tolist() for key, tensor in model.tensors.items()} == {
            "turned": [[0, 3], [1, 4], [2, 5]],
            "shifted": [3, 5],
            "repeated": [[1, 2], [1, 2]],
        }


@pytest.mark.parametrize(
    "bad",
    [
        torch_tensor("absent", 6, (6,), (1,)),
        torch_tensor("0", 6, (6,), (1,), offset=1),
        torch_tensor("0", 6, (6,), (1,), offset=-1),
        torch_tensor("0", 1 << 40, (1 << 40,), (1,)),
    ],
    ids=range(4),
)
def test_a_bad_tensor_fails_alone_and_never_reads_as_zeros(bad):
    checkpoint = mapping(bad=bad, good=torch_tensor("0", 6, (2,), (1,)), scheduler=b"N")
    with modelglass.open(torch_file(checkpoint, {"data/0": SIX})) as model:
        assert [finding.subject for finding in model.findings] == ["bad"]
        assert model.tensors["good"].numpy().tolist() == [0, 1]
        with pytest.raises(modelglass.Error):
            model.tensors["bad"].numpy()


def test_an_archive_that_pytorch_could_read_otherwise_says_so():
    with modelglass.open(torch_file(b"}", {"DATA.pkl": whole(b"]")})) as model:
        assert codes(model) == ["unread"]


def test_an_unpacked_archive(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "0").write_bytes(SIX)
    tensor = torch_tensor("0", 6, (2,), (1,), offset=4)
    (tmp_path / "data.pkl").write_bytes(whole(mapping(w=tensor)))
    with modelglass.open(tmp_path / "data.pkl") as model:
        assert model.tensors["w"].numpy().tolist() == [4, 5]


def test_shards_are_one_model(tmp_path):
    homes = {"a": "pytorch_model-00001-of-00002.bin", "b": "pytorch_model-00002-of-00002.bin"}
    for offset, (key, home) in enumerate(homes.items()):
        state = mapping(**{key: torch_tensor("0", 6, (), (), offset)})
        (tmp_path / home).write_bytes(torch_file(state, {"data/0": SIX}))
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}))
    with modelglass.open(tmp_path) as model:
        assert {key: t.numpy() for key, t in model.tensors.items()} == {"a": 0, "b": 1}
    assert modelglass.scan(tmp_path).verdict == "clean"
    (tmp_path / homes["b"]).unlink()
    assert modelglass.scan(tmp_path).verdict == "unread"


def test_the_tar_of_the_first_release():
    def record(kind, *items):
        return whole(b"(", *map(value, items), name(f"torch.{kind}"), b"t")

    one, no_views = whole(value(1)), whole(b"]")
    members = {
        "sys_info": whole(value({"little_endian": True})),
        "pickle": whole(mapping(w=value("2") + b"Q")),
        "tensors": one + record("FloatTensor", 2, 1) + struct.pack("<6q", 2, 2, 2, 1, 3, 1),
        "storages": one + record("FloatStorage", 1, "cpu") + struct.pack("<q", 6) + SIX + no_views,
    }
    with modelglass.open(tarred(members)) as model:
        assert model.tensors["w"].numpy().tolist() == [[1, 4], [2, 5]]


def test_an_attribute_may_be_named_by_a_python_keyword():
    source = forward('return torch.add(self.lambda, x, "lambda")')
    with modelglass.open(script_file(source, **{"lambda": value(2.5)})) as model:
        (node,) = model.nodes()
        assert list(node.attributes.values()) == [2.5, "lambda"]


@pytest.mark.parametrize(
    ("arguments", "attributes"),
    [
        ("6", {"dtype": "float32"}),
        ("True", {"non_blocking": True}),
        ('"cpu", 4', {"device": "cpu", "dtype": "int64"}),
    ],
)
def test_arguments_are_named_by_the_overload_that_fits(arguments, attributes):
    with modelglass.open(script_file(forward(f"return torch.to(x, {arguments})"))) as model:
        assert next(model.nodes()).attributes == attributes


def test_an_attribute_that_was_set_is_no_longer_the_stored_one():
    source = forward(
        "self.state = torch.relu(x)",
        "y = torch.neg(self.state)",
        "if torch.any(y):",
        "  self.state = y",
        "return torch.exp(self.state)",
    )
    with modelglass.open(script_file(source, state=value(0))) as model:
        assert producers(model.graphs[0], "neg") == ["relu"]
        assert producers(model.graphs[0], "exp") == ["GetAttr"]


@pytest.mark.parametrize(
    "source",
    [
        forward("return [each for each in x]"),
        forward("return )("),
        forward("return (self).forward(x, )"),
        forward("return " + "torch.neg(" * 3000 + "x" + ")" * 3000),
    ],
    ids=["unknown syntax", "no syntax", "recursion", "depth"],
)
def test_code_that_cannot_be_followed_leaves_the_weights(source):
    root = name("__torch__.M") + b")\x81" + mapping(w=torch_tensor("0", 6, (6,), (1,))) + b"b"
    with modelglass.open(torch_file(root, {"code/__torch__.py": source, "data/0": SIX})) as model:
        assert codes(model) == ["unread"]
        assert model.graphs[0].kind == "structure" and model.tensors["w"][5] == 5


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (b"Symbol(", b"open('marker', 'w') or Symbol(", "dangerous"),
        (b"torch.ops.aten.linear.default", b"torch.save", "dangerous"),
        (b"torch.ops.aten.linear.default", b"torch.ops.acme.blur.default", "review"),
        (b'"name": "linear"', b"\"name\": \"open('marker', 'w'); linear\"", "review"),
    ],
)
def test_code_in_an_exported_program_is_listed(old, new, verdict):
    with zipfile.ZipFile(FIXTURES / "pytorch" / "export_dynamic.pt2") as archive:
        members = {path: archive.read(path).replace(old, new) for path in archive.namelist()}
    assert modelglass.scan(zipped(members)).verdict == verdict
