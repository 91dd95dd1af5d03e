import hashlib
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

import modelglass
from support import FIXTURES, codes
from support.cases import complaint

FOLDER = FIXTURES / "keras"
CASES = json.loads((FOLDER / "cases.json").read_bytes())


def cases_with(key):
    return [pytest.param(case, id=case["path"]) for case in CASES if key in case]


def code_of(model):
    return [(entry.fields["kind"], entry.type, entry.fields["where"]) for entry in model.code]


def node_named(model, name):
    return next(node for node in model.nodes() if node.name == name)


def sequential(*layers):
    return json.dumps({"class_name": "Sequential", "config": {"layers": layers}}).encode()


@pytest.mark.parametrize("case", cases_with("weights"))
def test_each_call_of_a_layer_has_that_layer_s_weights(case):
    with modelglass.open(FOLDER / case["path"]) as model:
        assert codes(model) == []
        assert set(case["weights"]) <= {node.name for node in model.nodes()}
        for node in model.nodes():
            arrays = [value.tensor.numpy() for value in node.inputs if value.tensor]
            hashes = sorted(hashlib.sha256(a.tobytes()).hexdigest()[:16] for a in arrays)
            assert hashes == case["weights"].get(node.name, []), node.name


@pytest.mark.parametrize("case", cases_with("edges"))
def test_nested_and_shared_layers_are_wired_as_they_were_built(case):
    with modelglass.open(FOLDER / case["path"]) as model:
        (graph,) = model.graphs
        edges = {
            ((graph.producer(value) or value).name, node.name)
            for node in graph.nodes
            for value in node.inputs
            if not value.tensor
        }
        assert edges == set(map(tuple, case["edges"]))
        # The second output is the norm of the tower's second call, which takes "right".
        norm = graph.producer(graph.outputs[1])
        assert (norm.name, norm.scope) == ("norm", ("tower",))
        assert graph.producer(norm.inputs[0]).inputs[0].name == "right"
        assert list(norm.input_labels) == ["input", "beta", "moving_mean", "moving_variance"]
        assert graph.producer(graph.outputs[0]).scope == ()


def test_recorded_shapes_and_keyword_arguments():
    with modelglass.open(FOLDER / "cnn.keras") as model:
        assert node_named(model, "stem").outputs[0].shape[-1] == 6
    with modelglass.open(FOLDER / "attention_keras2.h5") as model:
        (tokens,) = model.graphs[0].inputs
        attention = node_named(model, "self_attention")
        assert (tokens.dtype, tokens.shape) == ("float32", (None, 5, 8))
        assert attention.inputs[:2] == [tokens, tokens]
        assert attention.input_labels[1:3] == ["value", "query/kernel"]


@pytest.mark.parametrize("case", cases_with("real_kernel"))
def test_an_int8_kernel_dequantises_as_keras_does(case):
    with modelglass.open(FOLDER / case["path"]) as model:
        kernel = node_named(model, "first").inputs[1].tensor
        np.testing.assert_allclose(kernel.dequantize(), case["real_kernel"], rtol=1e-6)


@pytest.mark.parametrize("path", [c["path"] for c in CASES if "foreign" not in c["path"]])
def test_an_ordinary_model_has_no_code(path):
    with modelglass.open(FOLDER / path) as model:
        assert code_of(model) == (
            [] if path != "subclassed.keras" else [("custom-op", "Network", "network")]
        )


@pytest.mark.parametrize(
    ("path", "foreign"),
    [
        ("foreign_keras3.keras", ("import", "my_package.layers.Doubler", "doubler")),
        ("foreign_keras2.h5", ("custom-op", "Doubler", "doubler")),
    ],
)
def test_lambda_layers_and_foreign_classes_are_code(path, foreign):
    with modelglass.open(FOLDER / path) as model:
        assert code_of(model) == [("bytecode", "keras.layers.Lambda", "square"), foreign]


def function(module, name):
    return {"module": module, "class_name": "function", "config": name}


@pytest.mark.parametrize(
    ("class_name", "config", "expected"),
    [
        ("Dense", {"activation": function("builtins", "relu")}, []),
        ("Dense", {"activation": function("builtins", "print")}, ["builtins.print"]),
        ("Lambda", {"function": function("keras.ops", "square")}, []),
        ("Lambda", {"function": function("keras.utils", "get_file")}, ["keras.utils.get_file"]),
        (
            "Lambda",
            {"function": "cos", "function_type": "function", "module": "math"},
            ["math.cos"],
        ),
        ("Dense", {"x": [{"module": "a.b", "class_name": "C", "config": {}}]}, ["a.b.C"]),
        ("TFOpLambda", {"function": "math.add"}, []),
        ("TFOpLambda", {"function": "io.read_file"}, ["tensorflow.io.read_file"]),
        ("StringLookup", {"vocabulary": "words.txt"}, ["keras.layers.StringLookup"]),
        ("TorchModuleWrapper", {"module": "gAJjbWF0aApjb3MKLg=="}, ["torch.load", "math.cos"]),
    ],
)
def test_names_that_keras_would_look_up(class_name, config, expected):
    with modelglass.open(sequential({"class_name": class_name, "config": config})) as model:
        assert [entry.type for entry in model.code] == expected


def test_models_that_each_call_the_next_twice_stay_bounded():
    layer = {"class_name": "Dense", "config": {"name": "layer"}}
    for _ in range(28):
        layer = {"class_name": "Sequential", "config": {"name": "layer", "layers": [layer]}}
        calls = [[["in", 0, 0]], [["layer", 1, 0]]]
        layers = [
            {"class_name": "InputLayer", "name": "in"},
            layer["config"]["layers"][0] | {"inbound_nodes": calls},
        ]
        ends = {"input_layers": [["in", 0, 0]], "output_layers": [["layer", 2, 0]]}
        layer = {"class_name": "Model", "config": {"name": "layer", "layers": layers, **ends}}
    with modelglass.open(json.dumps(layer).encode()) as model:
        assert codes(model) == ["not-expanded"]


def test_damaged_weights_leave_the_graph(tmp_path):
    with (
        zipfile.ZipFile(FOLDER / "cnn.keras") as whole,
        zipfile.ZipFile(tmp_path / "m", "w") as cut,
    ):
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: 900 if name.endswith(".h5") else None])
    with modelglass.open(tmp_path / "m") as model:
        assert codes(model) == ["unread"]
        assert node_named(model, "stem").op == "Conv2D"


@pytest.mark.parametrize("dtype", ["bool", "int16", ">i4", "uint64", "float16", ">f8", "complex64"])
@pytest.mark.parametrize(
    "layout", [{}, {"chunks": (2, 2, 3), "compression": "gzip", "shuffle": True}]
)
def test_a_plain_hdf5_file_shows_its_datasets(tmp_path, dtype, layout):
    expected = (np.arange(60).reshape(3, 4, 5) - 7).astype(dtype)
    with h5py.File(tmp_path / "data", "w", userblock_size=512) as file:
        file.create_dataset("group/values", data=expected, **layout)
        file["words"] = ["é", "猫"]
        file["scalar"] = 2.5
        file["group/loop"] = file["group"]
    with modelglass.open(tmp_path / "data") as model:
        assert (model.title, len(model.tensors)) == ("HDF5", 3)
        for index in (..., np.s_[1:, 1:3, 2:], np.s_[2, 3, 4]):
            np.testing.assert_array_equal(model.tensors["group/values"][index], expected[index])
        assert model.tensors["words"].numpy().tolist() == ["é", "猫"]
        assert model.tensors["scalar"].numpy() == 2.5


def test_nothing_outside_an_hdf5_file_is_read(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["private"] = np.arange(4, dtype="u1")
    (tmp_path / "raw").write_bytes(b"abcd")
    layout = h5py.VirtualLayout((4,), "u1")
    layout[:] = h5py.VirtualSource(tmp_path / "other.h5", "private", (4,))
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file["own"] = [1, 2]
        file["linked"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "/")
        file["soft"] = h5py.SoftLink("/linked/private")
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("external", (4,), "u1", external=[(str(tmp_path / "raw"), 0, 4)])
        file.create_dataset("filtered", (4,), "u1", compression=32001, allow_unknown_filter=True)
    with modelglass.open(tmp_path / "model.h5") as model:
        assert set(model.tensors) == {"own", "external", "filtered"}
        subjects = {finding.subject for finding in model.findings}
        assert subjects == {"linked", "soft", "virtual", "external", "filtered"}
        for name in ("external", "filtered"):
            with pytest.raises(modelglass.FormatError, match="never"):
                model.tensors[name].numpy()


def test_a_huge_dataset_that_was_never_written_is_not_expanded(tmp_path):
    with h5py.File(tmp_path / "empty.h5", "w") as file:
        file.create_dataset("huge", (1 << 16, 1 << 16), "f4", chunks=(4, 4))
    with modelglass.open(tmp_path / "empty.h5") as model, pytest.raises(modelglass.LimitError):
        model.tensors["huge"].numpy()


@pytest.mark.parametrize(("offset", "byte"), [(857, 255), (2497, 1)], ids=["crash", "hang"])
def test_damage_that_stops_the_hdf5_library_is_a_message(offset, byte):
    """The first is in the type of an attribute, and the second in the heap of strings."""
    content = bytearray((FOLDER / "weights_keras2.h5").read_bytes())
    content[offset] = byte
    assert "damaged" in complaint(bytes(content))
    assert complaint(FOLDER / "weights_keras2.h5") == ""


def test_compressed_datasets_of_several_files_are_read_side_by_side(tmp_path):
    for number in range(4):
        with h5py.File(tmp_path / str(number), "w") as file:
            file.create_dataset("w", data=np.arange(200_000) + number, compression="gzip")

    def least(number):
        with modelglass.open(tmp_path / str(number)) as model:
            return model.tensors["w"].stats().min

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(least, range(4))) == [0, 1, 2, 3]
