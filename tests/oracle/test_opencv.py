"""The Caffe and Darknet readers against OpenCV's importers, which infer shapes of their own."""

import numpy as np
import pytest

import modelglass
from support import CORPUS, FIXTURES
from support.wire import field

cv2 = pytest.importorskip("cv2")

NETWORKS = [FIXTURES / "caffe/v1.prototxt", *CORPUS.glob("caffe/*.prototxt")]
DETECTORS = [FIXTURES / "darknet/detector.weights", *CORPUS.glob("darknet/*.weights")]


def output_shapes(net, image):
    ids, _, outputs = net.getLayersShapes([list(image)])
    return {
        net.getLayer(int(i)).name: tuple(np.ravel(each[0]))
        for i, each in zip(ids, outputs, strict=True)
    }


@pytest.mark.parametrize("path", NETWORKS, ids=lambda path: path.name)
def test_caffe_shapes(tmp_path, path):
    with modelglass.open(path) as model:
        graph = model.graphs[0]
        layers = b"".join(
            field(
                100, field(1, node.name) + b"".join(blob(v.shape) for v in node.inputs if v.tensor)
            )
            for node in graph.nodes
        )
        (tmp_path / "zeros.caffemodel").write_bytes(layers)
        net = cv2.dnn.readNetFromCaffe(str(path), str(tmp_path / "zeros.caffemodel"))
        expected = output_shapes(net, graph.inputs[0].shape)
        assert {n.name: n.outputs[0].shape for n in graph.nodes}.items() <= expected.items()


def blob(shape, values=None):
    values = field(5, bytes(4 * int(np.prod(shape)))) if values is None else values
    return field(7, field(7, b"".join(field(1, size) for size in shape)) + values)


def test_caffe_half_precision(tmp_path):
    stored = field(10, 2) + field(12, np.arange(6, dtype="float16").tobytes())
    (tmp_path / "m.caffemodel").write_bytes(field(100, field(1, "a") + blob((2, 3), stored)))
    (tmp_path / "m.prototxt").write_text(
        'input: "x" layer { name: "a" type: "InnerProduct" bottom: "x" top: "y" '
        "inner_product_param { num_output: 2 bias_term: false } }"
    )
    net = cv2.dnn.readNetFromCaffe(str(tmp_path / "m.prototxt"), str(tmp_path / "m.caffemodel"))
    with modelglass.open(tmp_path / "m.prototxt") as model:
        np.testing.assert_array_equal(model.tensors["a.weight"].numpy(), net.getParam("a", 0))


@pytest.mark.parametrize("path", DETECTORS, ids=lambda path: path.name)
def test_darknet_kernels_statistics_and_shapes(path):
    net = cv2.dnn.readNetFromDarknet(str(path.with_suffix(".cfg")), str(path))
    with modelglass.open(path) as model:
        graph = model.graphs[0]
        shapes = output_shapes(net, graph.inputs[0].shape)
        convolutions = [(i, n) for i, n in enumerate(graph.nodes) if n.op == "convolutional"]
        assert convolutions
        for index, node in convolutions:
            assert node.outputs[0].shape == shapes[f"conv_{index}"]
            places = {"weights": ("conv", 0), "biases": ("conv", 1)}
            if node.attributes.get("batch_normalize"):
                names = ("rolling_mean", "rolling_variance", "scales", "biases")
                places |= {name: ("bn", slot) for slot, name in enumerate(names)}
            for name, (kind, slot) in places.items():
                ours = model.tensors[f"{node.name}.{name}"].numpy()
                assert ours.tobytes() == net.getParam(f"{kind}_{index}", slot).tobytes()
