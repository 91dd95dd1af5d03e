import json
import struct

import numpy as np
import pytest

import modelglass
from support import FIXTURES, CountingFile, codes
from support.tree_walk import predict, table_of
from support.wire import field, onnx_model, onnx_node

FOLDER = FIXTURES / "onnx"
RESULTS = json.loads((FOLDER / "results.json").read_bytes())
SPELLINGS = ["spelled.onnx", "spelled.textproto", "spelled.onnxjson", "spelled.onnxtxt"]


def text_model(weights="", nodes="y = Relu (x)"):
    header = '<ir_version: 10, opset_import: ["" : 21]>'
    return f"{header} main (float[2] x) => (float[] y) <{weights}> {{ {nodes} }}".encode()


def external(location, offset=0):
    return text_model(f'float[2] w = ["location": "{location}", "offset": "{offset}"]')


def exported(source, tmp_path):
    with modelglass.open(source) as model:
        assert model.findings == []
        modelglass.export(model, tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_bytes())
    return {key: item for key, item in document.items() if key not in ("name", "files")}


@pytest.mark.parametrize("name", SPELLINGS[1:])
def test_text_gives_what_the_binary_form_does_however_it_was_saved(name, tmp_path):
    content = (FOLDER / name).read_bytes()
    comment = b"" if name.endswith("json") else b"# saved by hand\n"
    windows = b"\xef\xbb\xbf" + (comment + content).replace(b"\n", b"  \r\n\t")
    expected = exported(FOLDER / SPELLINGS[0], tmp_path)
    assert exported(content, tmp_path) == expected
    assert exported(windows, tmp_path) == expected


@pytest.mark.parametrize("name", SPELLINGS)
def test_signs_are_kept(name):
    with modelglass.open(FOLDER / name) as model:
        assert model.graphs[0].inputs[0].shape == ("batch", None, 3)
        assert model.tensors["odd name"].numpy().tolist() == [-1, 2**53 + 1]
        assert model.tensors["half"].dequantize().tolist() == [1, -2]


def test_a_branch_takes_the_outer_weight_itself():
    with modelglass.open(FOLDER / "spelled.onnx") as model:
        call, clip, branch = model.graphs[0].nodes
    (add,) = branch.attributes["then_branch"].nodes
    assert add.inputs == [clip.outputs[0], clip.inputs[2]]
    assert add.inputs[1].tensor is model.tensors["bias"]
    assert (clip.inputs[1], list(clip.input_labels)) == (None, ["input", "min", "max"])
    assert model.functions == [call.callee]


def test_packed_int4_written_as_negative_numbers():
    with modelglass.open(text_model("int4[3] w = {-127, 7}")) as model:  # 0x81, then 0x07.
        assert model.tensors["w"].dequantize().tolist() == [1, -8, 7]


@pytest.mark.parametrize("name", RESULTS["real"])
def test_weights_dequantise_as_onnx_runtime_does(name):
    with modelglass.open(FOLDER / "quantized.onnx") as model:
        assert model.tensors[name].dequantize().tolist() == RESULTS["real"][name]


def test_a_weight_with_two_different_scales_is_left_as_stored():
    weights = "int8[2] w = {1, 2}, float a = {2}, float b = {3}"
    nodes = "u = DequantizeLinear (w, a) y = DequantizeLinear (w, b)"
    with modelglass.open(text_model(weights, nodes)) as model:
        assert model.tensors["w"].quantization is None


@pytest.mark.parametrize("name", RESULTS["scores"])
def test_the_table_of_trees_predicts_what_onnx_runtime_does(name):
    with modelglass.open(FOLDER / name) as model:
        scores = predict(table_of(model), RESULTS["rows"])
        assert modelglass.check(model).findings == []
    np.testing.assert_allclose(scores, RESULTS["scores"][name], atol=1e-6)


@pytest.mark.parametrize("name", ["transformer_legacy.onnx", "transformer_dynamo.onnx"])
def test_both_of_pytorch_s_exporters_give_scopes(name):
    with modelglass.open(FOLDER / name) as model:
        scopes = {node.scope[-3:] for node in model.nodes() if node.op == "MatMul"}
    assert {(f"layers.{n}", "mlp", "mlp.0") for n in range(3)} <= scopes


def test_an_unknown_op_is_a_finding_and_code():
    with modelglass.open(text_model(nodes="y = my.ops.Fancy (x)")) as model:
        assert codes(model) == ["unknown-op"]
        assert [(c.type, c.fields["kind"]) for c in model.code] == [("my.ops.Fancy", "custom-op")]


@pytest.mark.parametrize("bad", ["float[3] w = {1, 2}", "float[3] w = {}", "int64[-3] w = {1}"])
def test_a_bad_tensor_fails_alone(bad):
    with modelglass.open(text_model(f"{bad}, float[1] good = {{4}}")) as model:
        assert model.tensors["good"].numpy().tolist() == [4]
        with pytest.raises(modelglass.FormatError):
            model.tensors["w"].numpy()


def test_an_interrupted_download_keeps_the_graph():
    content = (FOLDER / "cnn.onnx").read_bytes()
    with modelglass.open(content[: len(content) // 2]) as model:
        assert "truncated" in codes(model)
        assert [node.op for node in model.nodes()][:2] == ["Conv", "Relu"]


def test_listing_steps_over_the_weights():
    size = 1 << 20
    weights = (field(1, size) + field(2, 2) + field(8, f"w{n}") for n in range(8))
    graph = b"".join(field(5, weight + field(9, bytes(size))) for weight in weights)
    file = CountingFile(onnx_model(field(1, onnx_node("Relu")) + graph))
    with modelglass.open(file) as model:
        assert [tensor.nbytes for tensor in model.tensors.values()] == [size] * 8
    assert file.bytes_read < size


def test_external_data_is_read_from_beyond_four_gigabytes(tmp_path):
    with open(tmp_path / "weights", "wb") as file:
        file.seek(5 << 30)
        file.write(struct.pack("<2f", 1.5, -2))
    (tmp_path / "model").write_bytes(external("weights", 5 << 30))
    with modelglass.open(tmp_path / "model") as model:
        assert model.tensors["w"].numpy().tolist() == [1.5, -2]


@pytest.mark.parametrize("location", ["../private", "{above}/private", "link", "absent", ""])
def test_external_data_comes_from_the_model_s_folder_or_not_at_all(location, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "private").write_bytes(bytes(8))
    (folder / "link").symlink_to(tmp_path / "private")
    (folder / "model").write_bytes(external(location.format(above=tmp_path.as_posix())))
    with modelglass.open(folder / "model") as model:
        assert codes(model) == ["missing-data"]
        with pytest.raises(modelglass.FormatError):
            model.tensors["w"].numpy()


def test_a_long_chain_of_nodes_needs_no_recursion():
    nodes = " ".join(f"v{n + 1} = Relu (v{n})" for n in range(5000))
    with modelglass.open(text_model(nodes=f"y = Relu (v5000) {nodes} v0 = Relu (x)")) as model:
        assert modelglass.summarize(model).outputs[0].shape == (2,)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (text_model()[:-5], "truncated"),
        (text_model(nodes="\n\ny = Relu [x]"), "line 3"),
        (text_model("int32[1] w = {99999999999}"), "not valid"),
        (text_model("seq(" * 300_000), "nesting"),
        (text_model(nodes="y = If <b = g () => () {" * 300_000), "nest"),
        (b'{"ir_version": 9, "graph": {"node": 5}}', "not valid"),
        (
            b'{"ir_version": 9, "graph": '
            + b'{"node": [{"attribute": [{"g": ' * 100
            + b"{}"
            + b"}]}]}" * 100
            + b"}",
            "deep",
        ),
    ],
    ids=["cut", "wrong", "large", "deep type", "deep graph", "wrong JSON", "deep JSON"],
)
def test_text_that_cannot_be_read_says_why(content, words):
    with pytest.raises(modelglass.Error, match=words):
        modelglass.open(content)
