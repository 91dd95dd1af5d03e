"""The ONNX reader against the onnx package, on its backend test models and on public ones."""

import math

import numpy as np
import pytest

import modelglass
from support.onnx_models import backend_models, hub_file

onnx = pytest.importorskip("onnx")

MINILM = "Xenova/all-MiniLM-L6-v2"


def assert_tensor(ours, proto):
    expected = onnx.numpy_helper.to_array(proto)
    assert ours.shape == expected.shape
    if expected.dtype.kind in "OSUT":
        assert ours.numpy().tolist() == expected.tolist()
    else:
        assert ours.dtype == expected.dtype.name
        assert ours.numpy().tobytes() == expected.tobytes()


def assert_attribute(ours, theirs):
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_attribute(*pair)
    elif isinstance(theirs, onnx.TensorProto):
        assert_tensor(ours, theirs)
    elif isinstance(theirs, onnx.GraphProto):
        assert_graph(ours, theirs)
    elif isinstance(theirs, onnx.TypeProto):
        assert theirs.WhichOneof("value") == "tensor_type" or ours.startswith("sequence<")
    elif isinstance(theirs, bytes):
        assert ours == theirs.decode()
    else:
        assert ours == theirs or (math.isnan(ours) and math.isnan(theirs))


def assert_nodes(ours, theirs):
    for node, proto in zip(ours.nodes, theirs.node, strict=True):
        assert (node.op, node.name) == (proto.op_type, proto.name)
        assert node.domain == (proto.domain or "ai.onnx")
        assert [value.name if value else "" for value in node.inputs] == list(proto.input)
        assert [value.name if value else "" for value in node.outputs] == list(proto.output)
        for attribute in proto.attribute:
            if not attribute.ref_attr_name:
                expected = onnx.helper.get_attribute_value(attribute)
                assert_attribute(node.attributes[attribute.name], expected)


def assert_graph(ours, theirs):
    assert_nodes(ours, theirs)
    for value, proto in zip(ours.weights, theirs.initializer, strict=True):
        assert_tensor(value.tensor, proto)
    weights = {tensor.name for tensor in theirs.initializer}
    declared = [info for info in theirs.input if info.name not in weights] + list(theirs.output)
    for value, info in zip(ours.inputs + ours.outputs, declared, strict=True):
        assert value.name == info.name
        tensor = info.type.tensor_type
        if tensor.elem_type not in (0, onnx.TensorProto.STRING):
            assert value.dtype == onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
        if tensor.HasField("shape") and value.tensor is None:
            sizes = [
                d.dim_value if d.HasField("dim_value") else d.dim_param for d in tensor.shape.dim
            ]
            assert value.shape == tuple(None if size == "" else size for size in sizes)


def assert_model(source, proto):
    with modelglass.open(source) as model:
        assert model.format == "onnx"
        assert [finding for finding in model.findings if finding.severity == "error"] == []
        assert_graph(model.graphs[0], proto.graph)
        for pair in zip(model.functions, proto.functions, strict=True):
            assert_nodes(*pair)


def test_every_backend_model_reads_as_onnx_reads_it():
    models = backend_models()
    for _, proto, _ in models:
        assert_model(proto.SerializeToString(), proto)
    print(f"{len(models):,} models agree")
    assert len(models) > 1000


def as_json_in_camel_case(proto):
    from google.protobuf.json_format import MessageToJson

    return MessageToJson(proto).encode(), proto


def saved_as(format):
    def save(proto):
        serializer = onnx.serialization.registry.get(format)
        content = serializer.serialize_proto(proto)
        return content, serializer.deserialize_proto(content, onnx.ModelProto())

    return save


@pytest.mark.filterwarnings("ignore:The onnxtxt format")
@pytest.mark.parametrize(
    "save", [*map(saved_as, ["textproto", "json", "onnxtxt"]), as_json_in_camel_case]
)
def test_every_backend_model_reads_the_same_as_text(save):
    models = [proto for _, proto, _ in backend_models() if proto.ByteSize() < 20_000]
    for proto in models:
        assert_model(*save(proto))
    assert len(models) > 1000


def test_every_backend_input_and_output_reads_as_a_bare_tensor():
    arrays = [a for *_, sets in backend_models() for pair in sets for side in pair for a in side]
    for array in arrays:
        if isinstance(array, np.ndarray | onnx.TensorProto):
            proto = onnx.numpy_helper.from_array(array, "x") if hasattr(array, "ndim") else array
            with modelglass.open(proto.SerializeToString()) as model:
                (tensor,) = model.tensors.values()
                assert_tensor(tensor, proto)


@pytest.mark.parametrize("name", ["onnx/model.onnx", "onnx/model_quantized.onnx"])
def test_minilm_reads_as_onnx_reads_it(name):
    path = hub_file(MINILM, name)
    assert_model(path, onnx.load(path))


def test_minilm_dequantises_to_within_a_step_of_its_float_weights():
    plain = onnx.load(hub_file(MINILM, "onnx/model.onnx")).graph.initializer
    plain = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in plain}
    with modelglass.open(hub_file(MINILM, "onnx/model_quantized.onnx")) as model:
        quantized = {k: t for k, t in model.tensors.items() if k.endswith("_quantized")}
        assert len(quantized) == 6 * 6 + 3
        for key, tensor in quantized.items():
            error = np.abs(tensor.dequantize() - plain[key.removesuffix("_quantized")])
            assert (error <= tensor.quantization.scale.numpy() * 1.01).all(), key
