"""Graphs that are text read the same however an editor saved them."""

import re
import shutil

import pytest

import modelglass
from support import FIXTURES
from support.cases import readable

COMMENTS = {
    "caffe/every_layer.prototxt": "# modèle",
    "darknet/detector.cfg": "# modèle",
    "ncnn/cnn_f16.param": "# modèle",
    "openvino/cnn.xml": "<!-- modèle -->",
    "paddle/cnn_json.json": "",
}
EDITS = {
    "crlf": lambda text, comment: text.replace("\n", "\r\n"),
    "cr": lambda text, comment: text.replace("\n", "\r"),
    "bom": lambda text, comment: "\ufeff" + text,
    "blank lines": lambda text, comment: "\n\n" + text.replace("\n", "\n\n"),
    "stray spaces": lambda text, comment: "  " + text.replace("\n", " \t\n\t "),
    "no last line end": lambda text, comment: text.rstrip(),
    "comment lines": lambda text, comment: text.replace("\n", f"\n{comment}\n"),
    "comments at line ends": lambda text, comment: text.replace("\n", f" {comment}\n"),
    "comment first": lambda text, comment: f"{comment}\n" + re.sub(r"<\?.*?\?>", "", text),
}


def described(path):
    with modelglass.open(path) as model:
        nodes = [
            (node.op, node.name, node.attributes, [v and (v.name, v.shape) for v in node.inputs])
            for node in model.nodes()
        ]
        return nodes, [(key, array.tobytes()) for key, _, array in readable(model)], model.findings


@pytest.mark.parametrize("name", COMMENTS)
@pytest.mark.parametrize("edit", EDITS)
def test_an_editor_changes_nothing(tmp_path, name, edit):
    path = FIXTURES / name
    for each in path.parent.glob(f"{path.stem}.*"):
        shutil.copy(each, tmp_path)
    (tmp_path / path.name).write_bytes(EDITS[edit](path.read_text(), COMMENTS[name]).encode())
    assert described(tmp_path / path.name) == described(path)
    assert described(tmp_path) == described(path)


@pytest.mark.parametrize("name", COMMENTS)
def test_upper_case_names_still_pair_up(tmp_path, name):
    path = FIXTURES / name
    for each in path.parent.glob(f"{path.stem}.*"):
        shutil.copy(each, tmp_path / each.name.upper())
    assert described(tmp_path / path.name.upper()) == described(path)
