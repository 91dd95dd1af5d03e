"""What is particular to ExecuTorch: instructions as a graph, delegates, and .ptd files."""

import shutil

import numpy as np
import pytest

import modelglass
from support import FIXTURES, codes

FOLDER = FIXTURES / "executorch"


@pytest.mark.parametrize("name", ["xnnpack_int8", "xnnpack_int4"])
def test_real_values_are_those_that_the_quantiser_gives(name):
    with modelglass.open(FOLDER / f"{name}.pte") as model:
        weight = max(model.tensors.values(), key=lambda tensor: tensor.size)
        expected = np.load(FOLDER / "real.npz")[name]
        np.testing.assert_allclose(weight.dequantize(), expected, rtol=1e-2)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pte")), ids=lambda path: path.name)
def test_every_input_comes_from_somewhere(path):
    assert [f for f in modelglass.check(path).findings if f.code.startswith("dangling")] == []


def test_a_reshape_that_the_exporter_dropped_still_joins_its_neighbours():
    with modelglass.open(FOLDER / "portable.pte") as model:
        graph = model.graphs[0]
        product = next(node for node in graph.nodes if node.op == "addmm")
        view = graph.producer(product.inputs[1])
        assert (view.op, graph.producer(view.inputs[0]).op) == ("view", "relu")


@pytest.mark.parametrize("name", ["portable.pte", "xnnpack.pte"])
def test_work_is_the_same_inside_a_delegate(name):
    summary = modelglass.summarize(FOLDER / name)
    assert (summary.macs, summary.uncounted_nodes) == (4 * 27 * 36 + 144 * 5, 0)


def test_a_method_that_only_returns_a_constant_is_metadata():
    with modelglass.open(FOLDER / "branches.pte") as model:
        assert (model.metadata["get_max_rows"], len(model.graphs)) == (8, 1)


@pytest.mark.parametrize("copies", [0, 1, 2])
def test_weights_come_from_a_ptd_file_only_if_just_one_has_them(tmp_path, copies):
    for number in range(copies):
        shutil.copy(FOLDER / "external.ptd", tmp_path / f"weights_{number}.ptd")
    with modelglass.open(shutil.copy(FOLDER / "external.pte", tmp_path)) as model:
        assert codes(model) == ([] if copies == 1 else ["missing-data"])
        assert [node.op for node in model.nodes()] == ["convolution", "relu"]


def test_a_cut_segment_is_never_zeros():
    with modelglass.open((FOLDER / "portable.pte").read_bytes()[:-8]) as model:
        (finding,) = model.findings
        with pytest.raises(modelglass.FormatError, match="truncated"):
            model.tensors[finding.subject].numpy()


def test_another_version_is_refused_by_name():
    with pytest.raises(modelglass.FormatError, match="ET99"):
        modelglass.open((FOLDER / "portable.pte").read_bytes().replace(b"ET12", b"ET99"))
