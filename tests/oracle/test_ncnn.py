"""The ncnn reader against the runtime's own."""

import pytest

import modelglass
from support import CORPUS, FIXTURES

ncnn = pytest.importorskip("ncnn")

FILES = [path for root in (FIXTURES, CORPUS) for path in sorted(root.glob("ncnn/*.param"))]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_layer_is_joined_as_ncnn_joins_it(path):
    net = ncnn.Net()
    assert net.load_param(str(path)) == 0
    names = [blob.name for blob in net.blobs()]
    expected = [
        (layer.type, layer.name, [names[index] for index in layer.bottoms])
        for layer in net.layers()
        if layer.type != "Input"
    ]
    with modelglass.open(path) as model:
        graph = model.graphs[0]
        found = [
            (n.op, n.name, [v.name for v in n.inputs if graph.producer(v) or v in graph.inputs])
            for n in graph.nodes
        ]
        assert found == expected
        assert [value.name for value in graph.outputs] == net.output_names()
