"""BigDL. What no sample holds is written by hand, from the field numbers of its schema."""

import shutil
import struct

import numpy as np
import pytest

import modelglass
from support import FIXTURES, CountingFile, codes
from support.wire import field

FOLDER = FIXTURES / "bigdl"
MINUS_ONE = (1 << 64) - 1
FLOAT = 2


def named(model, name):
    return next(node for node in model.nodes() if node.name == name)


def module(kind, name="", *parts, package="com.intel.analytics.bigdl.nn", **attributes):
    entries = (field(8, field(1, key) + field(2, value)) for key, value in attributes.items())
    return field(1, name) + b"".join(parts) + field(7, f"{package}.{kind}") + b"".join(entries)


def child(*arguments, after=(), **attributes):
    return field(2, module(*arguments, *(field(5, name) for name in after), **attributes))


def names(*items):
    return field(15, field(1, len(items)) + b"".join(field(7, item) for item in items))


def tensor(sizes, strides, storage, *, offset=1, datatype=FLOAT):
    layout = b"".join(field(2, n) for n in sizes) + b"".join(field(3, n) for n in strides)
    return field(1, datatype) + layout + field(4, offset) + field(8, storage)


def floats(*numbers):
    return field(2, struct.pack(f"<{len(numbers)}f", *numbers))


def test_the_root_gives_its_version_and_class_and_containers_become_scopes():
    with modelglass.open(FOLDER / "nested_containers.model") as model:
        assert model.version == "2.1.0-SNAPSHOT"
        assert model.metadata["class"] == "com.intel.analytics.bigdl.dllib.nn.Sequential"
        gain = named(model, "gain")
        assert (gain.scope[-1], gain.domain) == (
            "inner_graph",
            "com.intel.analytics.bigdl.dllib.nn",
        )
        graph = model.graphs[0]
        assert [node.op for node in graph.consumers(graph.inputs[0])] == [
            "SpatialConvolution",
            "SpatialAveragePooling",
        ]
        (total,) = (node for node in graph.nodes if node.op == "CAddTable")
        assert [graph.producer(value).op for value in total.inputs] == ["Tanh", "Abs"]


def test_a_graph_keeps_the_order_of_its_inputs_and_the_items_of_its_edges():
    with modelglass.open(FOLDER / "graph_branches.bigdl") as model:
        assert [value.name for value in model.graphs[0].inputs] == ["left", "right"]
        assert named(model, "joined").inputs[1].name == "act"
        assert list(named(model, "gate").input_labels) == ["item 1"]
        assert model.graphs[0].attributes == {}


def test_keras_style_layers_are_nodes_with_shapes_and_hold_their_plain_layers():
    with modelglass.open(FOLDER / "keras_sequential.model") as model:
        graph = model.graphs[0]
        assert [node.op for node in graph.nodes] == ["Convolution2D", "Flatten", "Dense"]
        assert (graph.inputs[0].shape, graph.outputs[0].shape) == ((None, 5, 5, 2), (None, 4))
        inner = graph.nodes[-1].attributes
        assert inner["subModules"].nodes and inner["activation"].nodes[0].op == "SoftMax"
        assert any(node.op == "Linear" and len(node.inputs) == 3 for node in model.nodes())


def test_weights_are_named_and_bookkeeping_and_nulls_are_left_out():
    with modelglass.open(FOLDER / "sequential_cnn.model") as model:
        assert list(named(model, "bn1").input_labels)[1:5] == [
            "weight",
            "bias",
            "runningMean",
            "runningVar",
        ]
        assert set(named(model, "fc").attributes) == {
            "bRegularizer",
            "inputSize",
            "outputSize",
            "withBias",
        }
        assert all(node.category for node in model.nodes())


def test_tied_weights_are_views_of_one_storage_and_count_once():
    with modelglass.open(FOLDER / "shared_weights.model") as model:
        encode, decode = (model.tensors[f"{name}.weight"].numpy() for name in ("encode", "decode"))
        np.testing.assert_array_equal(decode, encode.T)
        assert modelglass.summarize(model).parameters == 3 * 5 + 5 * 5 + 3 + 5 + 5 + 5


def test_int8_weights_are_within_half_a_step_of_those_they_were_made_from():
    with (
        modelglass.open(FOLDER / "quantized.model") as model,
        modelglass.open(FOLDER / "quantized_source.model") as source,
    ):
        first, second = source.tensors["conv.weight"].numpy()
        originals = {
            "conv.weights.0": first,
            "conv.weights.1": second,
            "fc.weight": source.tensors["fc.weight"].numpy(),
        }
        for key, original in originals.items():
            rows = original.reshape(len(original), -1)
            error = np.abs(model.tensors[key].dequantize() - original).reshape(rows.shape)
            assert (error.max(1) <= np.abs(rows).max(1) / 127 * 0.501).all(), key
        assert named(model, "conv").input_labels[-1] == "bias"


def test_an_early_file_holds_values_in_each_tensor_and_offsets_count_from_one():
    view = tensor([2, 2], [1, 2], floats(9, 1, 2, 3, 4), offset=2)
    with modelglass.open(module("Linear", "fc", field(3, view))) as model:
        assert model.tensors["fc.weight"].numpy().tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(("offset", "stride"), [(2, 1), (1, 2), (0, 1), (1, MINUS_ONE)])
def test_a_view_outside_its_storage_fails_alone(offset, stride):
    bad, good = tensor([2], [stride], floats(1, 2), offset=offset), tensor([1], [1], floats(5))
    with modelglass.open(module("Linear", "fc", field(16, bad), field(16, good))) as model:
        assert codes(model) and model.tensors["fc.bias"].numpy() == 5
        with pytest.raises(modelglass.FormatError):
            model.tensors["fc.weight"].numpy()


@pytest.mark.parametrize(
    ("datatype", "inline", "code", "stored", "dtype", "expected"),
    [
        (0, field(6, MINUS_ONE), 5, b"\xff" * 4, "int32", -1),
        (1, field(7, MINUS_ONE), 7, b"\xff" * 8, "int64", -1),
        (3, field(3, struct.pack("<d", 0.1)), 1, struct.pack(">d", 0.1), "float64", 0.1),
        (4, field(5, "é"), 4, b"\0\0\0\2" + "é".encode(), "string", "é"),
        (5, field(4, 1), 3, b"\1", "bool", True),
        (6, field(6, 65000), 2, struct.pack(">H", 65000), "uint16", 65000),
        (7, field(6, MINUS_ONE - 1), 6, b"\xff\xfe", "int16", -2),
        (8, field(8, b"\xff"), 8, b"\0\0\0\1\xff", "string", b"\xff"),
    ],
)
def test_every_dtype_reads_from_the_model_and_from_a_weight_file(
    datatype, inline, code, stored, dtype, expected, tmp_path
):
    (tmp_path / "net.weights").write_bytes(struct.pack(">5i", 3721, 1, 77, code, 1) + stored)
    for storage in (inline, field(9, 77)):
        weight = field(16, tensor([1], [1], storage, datatype=datatype))
        (tmp_path / "net.model").write_bytes(module("CAdd", "add", weight))
        with modelglass.open(tmp_path / "net.model") as model:
            bias = model.tensors["add.bias"]
            assert (bias.dtype, bias.numpy().tolist()) == (dtype, [expected])


def test_without_its_weight_file_a_model_keeps_its_graph_and_shapes(tmp_path):
    with modelglass.open(shutil.copy(FOLDER / "split_weights.bigdl", tmp_path)) as model:
        assert model.tensors["embed.weight"].shape == (12, 4) and len(model.graphs[0].nodes) == 4
        assert "weight file is missing" in model.findings[0].message


def test_every_type_of_attribute_is_decoded_and_an_unknown_one_is_a_warning():
    content = module(
        "Linear", "fc",
        negative=field(3, MINUS_ONE), zero=field(4, 0), no=field(8, 0), text=field(7, "a"),
        layout=field(11, 4), init=field(12, field(1, 7)), order=field(16, 1),
        pairs=field(14, field(2, field(1, "k") + field(2, field(3, 2)))),
        shape=field(18, field(2, 2) + field(3, MINUS_ONE) + field(3, 3)),
        orders=field(15, field(1, 2) + field(15, b"\1\0")), empty=field(15, field(1, 0)),
        null=field(1, 9), null_array=field(15, field(1, MINUS_ONE)), newer=field(1, 99),
        penalty=field(9, field(1, 2) + field(2, struct.pack("<2d", 0, 0.5))),
        own=field(2, "my.Type") + field(17, field(1, "url") + field(2, b"\1")),
    )  # fmt: skip
    with modelglass.open(content) as model:
        attributes = dict(named(model, "fc").attributes)
        assert codes(model) == ["unknown-field"]
    penalty, own = attributes.pop("penalty"), attributes.pop("own")
    assert (penalty.type, penalty.fields, own.type) == (
        "L2Regularizer",
        {"l1": 0, "l2": 0.5},
        "my.Type",
    )
    assert attributes == {
        "negative": -1, "zero": 0, "no": False, "text": "a", "layout": "OUT_IN", "init": "XAVIER",
        "order": "NHWC", "pairs": {"k": 2}, "shape": [-1, 3], "orders": ["NHWC", "NCHW"],
        "empty": [],
    }  # fmt: skip


def test_a_users_own_class_is_recognised_and_is_code():
    content = module(
        "Net", "mine", field(9, "0.5.0"), field(11, "ab"), child("ReLU", "a"), package="org.example"
    )
    with modelglass.open(content) as model:
        assert [entry.type for entry in model.code] == ["org.example.Net"]
        assert named(model, "mine").attributes["subModules"].nodes[0].op == "ReLU"


def test_a_loop_is_closed_and_a_dangling_name_is_a_finding():
    children = (
        child("Input", "x"),
        child("CAddTable", "a", after=["x", "b", "lost"]),
        child("Tanh", "b", after=["a"]),
    )
    with modelglass.open(
        module("DynamicGraph", "g", *children, inputNames=names("x"), outputNames=names("b"))
    ) as model:
        a, b = named(model, "a"), named(model, "b")
        assert (a.inputs[1], b.inputs[0]) == (b.outputs[0], a.outputs[0])
        assert [(found.code, found.subject) for found in model.findings] == [
            ("missing-module", "lost")
        ]


def test_containers_nested_without_end_are_refused():
    content = module("ReLU")
    for _ in range(500):
        content = module("Sequential", "", field(2, content))
    with pytest.raises(modelglass.LimitError):
        modelglass.open(content)


def test_a_large_child_before_the_class_is_stepped_over():
    weight = field(16, tensor([2_000_000], [1], field(2, bytes(8_000_000))))
    file = CountingFile(module("Sequential", "", child("Linear", "fc", weight)))
    with modelglass.open(file) as model:
        assert model.tensors["fc.weight"].size == 2_000_000 and file.bytes_read < 500_000


def test_what_is_not_a_module_is_named():
    with pytest.raises(modelglass.UnknownFormatError, match="Java object serialisation"):
        modelglass.open(b"\xac\xed\x00\x05sr" + bytes(40))
    with pytest.raises(modelglass.FormatError, match="not a valid BigDL module"):
        modelglass.open(module("Sequential", "", field(2, b"\x0f\x0f")))
