"""The OpenVINO reader against the runtime's own."""

import pytest

import modelglass
from support import CORPUS, FIXTURES

openvino = pytest.importorskip("openvino")

FILES = [path for root in (FIXTURES, CORPUS) for path in sorted(root.glob("openvino/*.xml"))]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_layer_and_constant_is_what_the_runtime_reads(path):
    reference = openvino.Core().read_model(path)
    with modelglass.open(path) as model:
        graph = model.graphs[0]
        nodes = {node.name: node for node in graph.nodes}
        assert (len(graph.inputs), len(graph.outputs)) == (
            len(reference.inputs),
            len(reference.outputs),
        )
        for op in reference.get_ops():
            if op.get_type_name() in ("Parameter", "Result"):
                continue
            node = nodes[op.get_friendly_name()]
            assert len(node.inputs) == op.get_input_size()
            if node.op == "Const" and op.get_element_type() != openvino.Type.string:
                tensor = node.outputs[0].tensor
                assert tensor.shape == tuple(op.get_output_shape(0))
                assert tensor.tobytes() == op.data.tobytes()
