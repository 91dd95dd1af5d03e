"""Files with the values that their own libraries read, and the comparison with those values.

Each folder of tests/fixtures has a cases.json; docs/adding-a-format.md describes its keys. The
larger corpus beside the checkout has the same layout, and is used too when it is there.
"""

import hashlib
import json
from collections import Counter

import numpy as np
import pytest

import modelglass
from support import CORPUS, FIXTURES


def cases_in(root, label):
    return [
        pytest.param(
            index.parent / case["path"], case, id=f"{label}{index.parent.name}/{case['path']}"
        )
        for index in sorted(root.glob("*/cases.json"))
        for case in json.loads(index.read_bytes())
    ]


OWN = cases_in(FIXTURES, "")
ALL = OWN + cases_in(CORPUS, "corpus/")
SOUND = [param for param in OWN if "error" not in param.values[1]]


def digest(array):
    little_endian = np.ascontiguousarray(array).astype(array.dtype.newbyteorder("<"))
    return hashlib.sha256(little_endian.tobytes()).hexdigest()[:16]


def readable(model):
    """Each tensor whose values can be read, with its key and those values."""
    for key, tensor in model.tensors.items():
        try:
            yield key, tensor, tensor.numpy()
        except modelglass.Error:
            continue


def assert_as_recorded(model, case, scratch):
    assert model.format == case["format"]
    assert_graph(model, case)
    assert_tensors(model, case)
    assert_text(model, case, scratch)
    if "piece_count" in case:
        columns = model.vocabulary.columns
        assert len(columns["piece"]) == case["piece_count"]
        for index, piece, score, kind in case["pieces"]:
            assert (columns["piece"][index], columns["type"][index]) == (piece, kind)
            assert columns["score"][index] == pytest.approx(score, rel=1e-6)


def assert_graph(model, case):
    def names(node):
        return {node.op, f"{node.domain}.{node.op}", f"{node.domain}::{node.op}"}

    nodes = list(model.nodes())
    counts = Counter(name for node in nodes for name in names(node))
    assert {op: counts[op] for op in case.get("ops", {})} == case.get("ops", {})
    assert set(case.get("node_names", [])) <= {node.name for node in nodes}

    makers = {value: names(node) for node in nodes for value in node.outputs if value}
    for source, target in case.get("links", []):
        inputs = (value for node in nodes if target in names(node) for value in node.inputs)
        assert any(source in makers.get(value, ()) for value in inputs), (source, target)
    for side in {"inputs", "outputs"} & set(case):
        assert sorted(value.name for value in getattr(model.graphs[0], side)) == sorted(case[side])


def assert_tensors(model, case):
    assert len(model.tensors) == case.get("tensor_count", len(model.tensors))
    digests = {
        key: digest(array) for key, _, array in readable(model) if array.dtype.kind not in "OT"
    }
    rows = [
        {"name": name, "dtype": tensor.dtype, "shape": list(tensor.shape), "sha": digests.get(key)}
        for key, tensor in model.tensors.items()
        for name in {key, tensor.name}
    ]
    for expected in case.get("tensors", []):
        assert any(all(expected.get(k, v) == v for k, v in row.items()) for row in rows), expected


def assert_text(model, case, scratch):
    modelglass.export(model, scratch / "export.json")
    stack = [json.loads((scratch / "export.json").read_bytes(), parse_constant=pytest.fail)]
    stack += [array.tolist() for _, _, array in readable(model) if array.dtype.kind in "OSUT"]
    strings = []
    while stack:
        item = stack.pop()
        if isinstance(item, dict | list):
            stack += [*item, *item.values()] if isinstance(item, dict) else item
        else:
            strings.append(item.decode(errors="replace") if isinstance(item, bytes) else str(item))
    text = "\n".join(strings)
    assert [wanted for wanted in case.get("text", []) if wanted not in text] == []


def complaint(source):
    """What opening says is wrong: an error, or the warnings and errors among the findings."""
    try:
        with modelglass.open(source) as model:
            return " ".join(f"{f.code} {f.message}" for f in model.findings if f.severity != "info")
    except modelglass.Error as error:
        return str(error)
