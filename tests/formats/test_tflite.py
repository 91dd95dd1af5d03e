"""What is particular to TFLite. Files that no converter writes are built slot by slot."""

import numpy as np
import pytest

import modelglass
from support import FIXTURES, codes
from support.flat_tables import flatbuffer

FOLDER = FIXTURES / "tflite"
INT64, INT16, INT8 = 4, 7, 9


def ints(*numbers):
    return np.array(numbers, "int32")


def tflite(content=b"", dtype=INT8, shape=(2,), more=None, code=None, inputs=(0,), operator=None):
    """One operator, which takes the tensor `w`."""
    tensors = [{0: ints(*shape), 1: ("b", dtype), 2: ("I", 1), 3: "w"} | (more or {}), {3: "y"}]
    node = {1: ints(*inputs), 2: ints(1)} | (operator or {})
    graph = {0: tensors, 2: ints(1), 3: [node]}
    root = {0: ("I", 3), 1: [code or {}], 2: [graph], 4: [{}, {0: content}]}
    return flatbuffer(root, b"TFL3")


@pytest.mark.parametrize("name", ["per_channel", "blockwise"])
def test_real_values_are_those_that_the_interpreter_computes_with(name):
    with modelglass.open(FOLDER / f"{name}.tflite") as model:
        weight = max(model.tensors.values(), key=lambda tensor: tensor.size)
        expected = np.load(FOLDER / "real.npz")[name]
        np.testing.assert_allclose(weight.dequantize(), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("dtype", "name"), [(INT64, "int64"), (INT16, "int16")])
def test_negative_integers_keep_their_sign(dtype, name):
    values = np.array([-1, np.iinfo(name).min], name)
    with modelglass.open(tflite(values.tobytes(), dtype)) as model:
        np.testing.assert_array_equal(model.tensors["w"].numpy(), values, strict=True)


def test_the_zero_point_is_subtracted_along_the_quantized_dimension():
    scheme = {2: np.array([0.5, 2], "float32"), 3: np.array([-3, 4], "int64"), 6: ("i", 1)}
    with modelglass.open(tflite(b"\1\2\3\4", shape=(2, 2), more={4: scheme})) as model:
        assert model.tensors["w"].dequantize().tolist() == [[2, -4], [3, 0]]


@pytest.mark.parametrize(
    ("code", "op"),
    [
        ({0: ("b", 3)}, "CONV_2D"),
        ({0: ("b", 127), 3: ("i", 150)}, "GELU"),
        ({0: ("b", 32), 1: "Mine"}, "Mine"),
        ({0: ("b", 127), 3: ("i", 9999)}, "BUILTIN_9999"),
    ],
)
def test_the_operator_code_is_in_either_field(code, op):
    with modelglass.open(tflite(b"\1\2", code=code, inputs=(0, -1))) as model:
        (node,) = model.nodes()
        assert (node.op, node.inputs[1]) == (op, None)
        assert [entry.type for entry in model.code] == ["Mine"] * (op == "Mine")
        assert codes(model) == ["unknown-op"] * op.startswith("BUILTIN")


def test_custom_options_that_are_no_flexbuffer_stay_bytes():
    content = tflite(b"\1\2", code={0: ("b", 32), 1: "Mine"}, operator={5: b"\xff\xfe\xfd"})
    with modelglass.open(content) as model:
        assert next(model.nodes()).attributes == {"custom_options": b"\xff\xfe\xfd"}


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"shape": (3,)}, "bad-size"),
        ({"shape": (2**31 - 1,) * 3}, "bad-shape"),
        ({"dtype": 99}, "unknown-dtype"),
        ({"more": {2: ("I", 7)}}, "missing-data"),
    ],
)
def test_a_bad_tensor_fails_alone_and_is_never_zeros(settings, code):
    with modelglass.open(tflite(b"\1\2", **settings)) as model:
        assert codes(model) == [code] and len(list(model.nodes())) == 1
        with pytest.raises(modelglass.FormatError):
            model.tensors["w"].numpy()


@pytest.mark.parametrize("settings", [{"more": {5: ("?", True)}}, {"shape": (0,)}])
def test_state_and_empty_constants_need_no_producer(settings):
    assert modelglass.check(tflite(**settings)).findings == []


def test_signatures_and_dynamic_sizes():
    with modelglass.open(FOLDER / "two_signatures.tflite") as model:
        assert [g.attributes["signature"] for g in model.graphs] == [*model.metadata["signatures"]]
        assert len(model.graphs) == 2
    with modelglass.open(FOLDER / "cnn_float16.tflite") as model:
        assert model.graphs[0].inputs[0].shape == (None, 12, 12, 3)


def test_work_is_counted():
    assert modelglass.summarize(FOLDER / "per_channel.tflite").macs == 32**3


@pytest.mark.parametrize(("op", "passes"), [("ethos-u", True), ("Mine", False)])
def test_nothing_needs_to_give_the_scratch_memory_of_an_ethos_u(op, passes):
    tensors = [{0: ints(2), 2: ("I", 1), 3: "commands"}, {3: "scratch"}, {3: "fast"}, {3: "y"}]
    graph = {0: tensors, 2: ints(3), 3: [{1: ints(0, 0, 1, 2), 2: ints(3)}]}
    buffers = [{}, {0: np.ones(2, "float32").tobytes()}]
    root = {0: ("I", 3), 1: [{0: ("b", 32), 1: op}], 2: [graph], 4: buffers}
    assert modelglass.check(flatbuffer(root, b"TFL3")).passed == passes
