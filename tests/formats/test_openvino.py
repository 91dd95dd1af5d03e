"""What is particular to OpenVINO IR: XML that misbehaves, ranges of the .bin, and old versions."""

import numpy as np
import pytest

import modelglass
from support import FIXTURES, codes

FOLDER = FIXTURES / "openvino"
VALUES = np.array([-1, 2, -(2**63)], "int64")


def net(layers, edges="", prologue="", version=11):
    body = f"<layers>{layers}</layers><edges>{edges}</edges>"
    return f'<?xml version="1.0"?>{prologue}<net name="n" version="{version}">{body}</net>'


def const(name, offset=0, size=24, shape="3", kind="i64"):
    data = f'<data element_type="{kind}" shape="{shape}" offset="{offset}" size="{size}"/>'
    head = f'<layer id="{name}" name="{name}" type="Const" version="opset1">'
    return f'{head}{data}<output><port id="0"/></output></layer>'


def saved(tmp_path, text, content=VALUES):
    (tmp_path / "m.xml").write_text(text)
    (tmp_path / "m.bin").write_bytes(content.tobytes())
    return tmp_path / "m.xml"


def test_entities_are_never_expanded(tmp_path):
    (tmp_path / "other.txt").write_text("kept apart")
    laughs = "".join(f'<!ENTITY e{n} "{f"&e{n + 1};" * 10}">' for n in range(12))
    for entities in (laughs + '<!ENTITY e12 "ha">', '<!ENTITY e0 SYSTEM "other.txt">'):
        text = net("<layer>&e0;</layer>", prologue=f"<!DOCTYPE net [{entities}]>")
        with pytest.raises(modelglass.FormatError, match="entities"):
            modelglass.open(saved(tmp_path, text))


def test_escaped_characters_are_text(tmp_path):
    with modelglass.open(saved(tmp_path, net(const("a&lt;b&amp;&#233;")))) as model:
        np.testing.assert_array_equal(model.tensors["a<b&é"].numpy(), VALUES, strict=True)


def test_constants_at_one_offset_are_tied(tmp_path):
    summary = modelglass.summarize(saved(tmp_path, net(const("a") + const("b"))))
    assert (summary.tied, summary.bytes) == ([["a", "b"]], 24)


@pytest.mark.parametrize(
    "settings",
    [
        {"offset": 8},
        {"offset": -8},
        {"offset": "x"},
        {"size": 16},
        {"shape": "9" * 18},
        {"kind": "q7"},
    ],
)
def test_a_bad_constant_fails_alone(tmp_path, settings):
    with modelglass.open(saved(tmp_path, net(const("good") + const("bad", **settings)))) as model:
        assert [finding.subject for finding in model.findings] == ["bad"]
        assert model.tensors["good"].numpy().tolist() == VALUES.tolist()
        with pytest.raises(modelglass.FormatError):
            model.tensors["bad"].numpy()


def test_the_graph_shows_without_the_bin_and_either_file_opens_the_model():
    with modelglass.open((FOLDER / "cnn.xml").read_bytes()) as model:
        assert codes(model) == ["missing-data"]
        work = modelglass.summarize(model).macs
    assert work == modelglass.summarize(FOLDER / "cnn.bin").macs == 8 * 27 * 36 + 8 * 72 + 32


def test_before_version_10_weights_are_on_their_layer(tmp_path):
    dims = "".join(f"<dim>{size}</dim>" for size in (1, 2, 5, 5))
    layers = f"""<layer id="0" name="x" type="Input" precision="FP16">
        <output><port id="0">{dims}</port></output></layer>
      <layer id="1" name="c" type="Convolution" precision="FP16"><data kernel="1,1" output="2"/>
        <input><port id="0"/></input><output><port id="1">{dims}</port></output>
        <blobs><weights offset="0" size="8"/><biases offset="8" size="4"/></blobs></layer>"""
    edge = '<edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>'
    path = saved(tmp_path, net(layers, edge, version=5), np.arange(6, dtype="float16"))
    with modelglass.open(path) as model:
        assert model.tensors["c.weights"].numpy().tolist() == [[[[0]], [[1]]], [[[2]], [[3]]]]
        assert model.tensors["c.biases"].numpy().tolist() == [4, 5]
        assert modelglass.summarize(model).macs == 4 * 25


def test_bodies_nested_past_the_limit_are_refused():
    text = net('<layer type="Loop"><body><layers>' * 3000 + "</layers></body></layer>" * 3000)
    with pytest.raises(modelglass.LimitError):
        modelglass.open(text.encode())
