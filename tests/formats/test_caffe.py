"""What is particular to Caffe: inferred shapes, phases, forks, and weights that are lent."""

import json
import shutil

import numpy as np
import pytest

import modelglass
from support import FIXTURES, codes
from support.wire import field

FOLDER = FIXTURES / "caffe"
SHAPED = [case for case in json.loads((FOLDER / "cases.json").read_bytes()) if "shapes" in case]
INPUT = 'input: "x" input_shape { dim: 1 dim: 3 dim: 4 dim: 4 }\n'


def layer(kind, settings="", name="a"):
    return f'layer {{ name: "{name}" type: "{kind}" bottom: "x" top: "y" {settings} }}\n'


def by_name(model):
    return {node.name: node for node in model.nodes()}


@pytest.mark.parametrize("case", SHAPED, ids=lambda case: case["path"])
def test_inferred_shapes_are_those_that_caffe_allocates(case):
    with modelglass.open(FOLDER / case["path"]) as model:
        found = {name: [list(v.shape) for v in n.outputs] for name, n in by_name(model).items()}
        assert codes(model) == (["missing-data"] if case["path"] == "phases.prototxt" else [])
    expected = {name: case["shapes"][name] for name in case["shapes"].keys() - {"in", "input"}}
    assert {name: found[name] for name in expected} == expected


def test_text_alone_gives_the_shapes_of_the_weights_that_caffe_saves():
    alone = modelglass.open((FOLDER / "every_layer.prototxt").read_bytes())
    with alone, modelglass.open(FOLDER / "every_layer.caffemodel") as saved:
        shapes = [{key: t.shape for key, t in each.tensors.items()} for each in (alone, saved)]
        assert shapes[0] == shapes[1]
        with pytest.raises(modelglass.FormatError, match="caffemodel is missing"):
            alone.tensors["fc.weight"].numpy()


def test_an_in_place_layer_is_a_step_in_the_chain():
    with modelglass.open(FOLDER / "every_layer.prototxt") as model:
        graph, nodes = model.graphs[0], by_name(model)
        chain = ["stem/conv", "stem/norm", "stem/scale", "stem/relu", "wide"]
        assert [graph.producer(nodes[name].inputs[0]).name for name in chain[1:]] == chain[:-1]
        assert nodes["stem/relu"].scope == ("stem",)
        assert nodes["stem/relu"].attributes == {"negative_slope": 0.125}


def test_each_phase_reads_its_own_writer_and_a_shared_weight_counts_once():
    with modelglass.open(FOLDER / "phases.prototxt") as model:
        graph = model.graphs[0]
        sources = {
            node.name: [maker.name for v in node.inputs if (maker := graph.producer(v))]
            for node in graph.nodes
        }
        assert sources["fc"] == ["test", "train"]
        assert sources["again"] == ["fc", "drop"]
        assert sources["accuracy"] == ["again", "test"]
        assert modelglass.summarize(model).parameters == 25 + 5 + 5


def test_work_is_counted_in_old_files_too():
    for name in ("v1.prototxt", "v1.caffemodel"):
        summary = modelglass.summarize(FOLDER / name)
        assert (summary.macs, summary.uncounted_nodes) == (4 * 27 * 16 + 2 * 64, 0)


def test_a_fork_keeps_its_fields_and_its_enum_values():
    extra = """prior_box_param { min_size: 60.0 min_size: -1 flip: true variance: [0.1, 0.2]
        code_type: CENTER_SIZE save < file: "a" "b" >; }"""
    text = INPUT + layer("PriorBox", extra) + 'layers { name: "b" type: NORMALIZE top: "z" }'
    with modelglass.open(text.encode()) as model:
        assert by_name(model)["a"].attributes == {
            "min_size": [60.0, -1], "flip": True, "variance": [0.1, 0.2],
            "code_type": "CENTER_SIZE", "save": {"file": "ab"},
        }  # fmt: skip
        assert by_name(model)["b"].op == "NORMALIZE"
        assert [finding.code for finding in model.findings] == ["unknown-field"]


def test_half_precision_weights_of_forks_are_read():
    values = np.array([1.5, -2, 65504], "float16")
    blob = field(7, field(1, b"\3")) + field(10, 2) + field(12, values.tobytes())
    with modelglass.open(field(100, field(1, "a") + field(2, "Bias") + field(7, blob))) as model:
        np.testing.assert_array_equal(model.tensors["a.bias"].numpy(), values, strict=True)


def test_a_python_layer_is_listed_as_code():
    settings = 'python_param { module: "os" layer: "system" param_str: "id" }'
    with modelglass.open((INPUT + layer("Python", settings)).encode()) as model:
        assert [(entry.type, entry.args) for entry in model.code] == [("os.system", ("id",))]
        assert modelglass.scan(model).verdict == "dangerous"


def test_a_solver_shows_the_network_that_it_holds():
    text = f"base_lr: 0.5 net_param {{ {INPUT} {layer('ReLU')} }}"
    with modelglass.open(text.encode()) as model:
        assert ([n.op for n in model.nodes()], model.metadata) == (["ReLU"], {"base_lr": 0.5})


def test_the_only_caffemodel_of_a_folder_lends_its_weights_if_they_fit(tmp_path):
    shutil.copy(FOLDER / "v1.caffemodel", tmp_path / "snapshot_iter_9.CAFFEMODEL")
    text = (FOLDER / "v1.prototxt").read_text()
    (tmp_path / "deploy.prototxt").write_text(text)
    with modelglass.open(tmp_path) as model, modelglass.open(FOLDER / "v1.caffemodel") as saved:
        assert model.tensors["fc.weight"].tobytes() == saved.tensors["fc.weight"].tobytes()
        assert "snapshot_iter_9" in model.findings[0].message

    (tmp_path / "deploy.prototxt").write_text(text.replace("num_output: 2", "num_output: 3"))
    with modelglass.open(tmp_path / "deploy.prototxt") as model:
        assert codes(model) == ["missing-data"]
        assert model.tensors["fc.weight"].shape == (3, 64)
        assert "does not fit" in model.findings[0].message


def test_weights_of_the_same_name_and_another_shape_are_a_finding(tmp_path):
    shutil.copy(FOLDER / "v1.caffemodel", tmp_path)
    text = (FOLDER / "v1.prototxt").read_text().replace("num_output: 2", "num_output: 3")
    (tmp_path / "v1.prototxt").write_text(text)
    with modelglass.open(tmp_path / "v1.prototxt") as model:
        assert [(f.code, f.subject) for f in model.findings] == [("bad-shape", "fc")]


def test_a_cut_caffemodel_keeps_the_weights_before_the_cut():
    content = (FOLDER / "v1.caffemodel").read_bytes()
    with modelglass.open(content[:-200]) as cut, modelglass.open(content) as whole:
        assert "truncated" in codes(cut)
        assert cut.tensors["conv.weight"].tobytes() == whole.tensors["conv.weight"].tobytes()
        with pytest.raises(modelglass.FormatError):
            cut.tensors["fc.weight"].numpy()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("Convolution", "convolution_param { num_output: 2 kernel_size: 3 stride: 0 }"),
        ("Convolution", "convolution_param { num_output: 2 kernel_size: 3 group: 0 }"),
        ("Convolution", "convolution_param { num_output: 2 kernel_size: 99 }"),
        ("Convolution", "fork_param { num_output: 1.5 kernel_size { a: 1 } }"),
        ("Tile", "tile_param { axis: 9 tiles: 2 }"),
        ("Reshape", "reshape_param { shape { dim: -1 dim: -1 } }"),
        ("Reshape", "reshape_param { shape { dim: 0 dim: 0 dim: 0 dim: 0 dim: 0 } }"),
        ("Permute", "permute_param { order: 7 }"),
    ],
)
def test_settings_that_caffe_rejects_leave_the_shape_unknown(kind, settings):
    with modelglass.open((INPUT + layer(kind, settings)).encode()) as model:
        assert model.graphs[0].outputs[0].shape is None


def test_a_deeply_nested_field_of_a_fork_is_refused():
    with pytest.raises(modelglass.LimitError):
        modelglass.open((INPUT + layer("ReLU") + "a { " * 5000 + "}" * 5000).encode())
