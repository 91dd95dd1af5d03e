import io
import math
import pickle

import numpy as np
import pytest
from safetensors.numpy import save

import modelglass
from modelglass import Node, Value
from support import FIXTURES

RANDOM = np.random.default_rng(0)
WEIGHTS = {name: RANDOM.normal(size=(300, 250)).astype("f4") for name in "abcde"}
TRANSFORMER = FIXTURES / "onnx/transformer_legacy.onnx"


def against(edited, **options):
    return modelglass.diff(save(WEIGHTS), save(edited), **options)


def npz(arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def test_exactly_what_was_planted_is_reported_largest_first():
    a, b, c, d, _ = WEIGHTS.values()
    poisoned = c.copy()
    poisoned[299, 3] = np.nan
    nudged = a + RANDOM.normal(0, 0.01, a.shape).astype("f4")

    result = against({"a": nudged, "b": -b, "c": poisoned, "moved": d, "new": a[:2]})

    tensors = result.tensors
    assert (tensors.added, tensors.removed, tensors.renamed) == (["new"], ["e"], [("d", "moved")])
    assert [change.name for change in tensors.changed] == ["c", "b", "a"]
    nan, flipped, small = tensors.changed
    assert (nan.max_abs, nan.differing) == (math.inf, 1)
    assert (flipped.relative_l2, flipped.cosine) == pytest.approx((2, -1))
    old, new = a.astype("f8").ravel(), nudged.astype("f8").ravel()
    norm = np.linalg.norm
    expected = abs(new - old).max(), norm(new - old) / norm(old), old @ new / norm(old) / norm(new)
    assert (small.max_abs, small.relative_l2, small.cosine) == pytest.approx(expected, rel=1e-12)
    assert repr(result) == "Diff(tensors: 3 changed, 1 added, 1 removed, 1 renamed)"


@pytest.mark.parametrize(
    "tolerance", [{"atol": 1e-4}, {"atol": 1e-2}, {"rtol": 1e-4}, {"rtol": 1e-3, "atol": 1e-7}]
)
def test_tolerances_are_those_of_numpy(tolerance):
    old, new = WEIGHTS["a"], WEIGHTS["a"].astype("f2")
    close = np.isclose(new.astype("f8"), old.astype("f8"), **{"atol": 0, "rtol": 0} | tolerance)
    result = against(WEIGHTS | {"a": new}, **tolerance)
    assert result.equal == close.all() == (result.converted == ["a"])
    assert sum(change.differing for change in result.tensors.changed) == (~close).sum()


@pytest.mark.parametrize(
    ("old", "new", "equal"),
    [
        (np.array([np.nan, 0.0, np.inf], "f4"), np.array([np.nan, -0.0, np.inf], "f8"), True),
        (np.array([np.inf]), np.array([-np.inf]), False),
        (np.array([2**62]), np.array([2**62 + 1]), False),
        (np.array([2**62 + 1]), np.array([2**62], "u8"), False),
        (np.array([1e308, -1e308]), np.array([-1e308, 1e308]), False),
        (np.array([1e-320]), np.array([2e-320]), False),
        (np.array([1 + 2j]), np.array([1 - 2j]), False),
        (np.ones((2, 3)), np.ones((3, 2)), False),
        (np.eye(3, 2), np.asfortranarray(np.eye(3, 2), ">f4"), True),
        (np.eye(3, 2).T, np.eye(3, 2, dtype="f4").T, True),
        (np.eye(3, 2).T, np.eye(3, 2, -1).T, False),
        (np.array(["cat", "dog"]), np.array(["cat", "dog"], "U9"), True),
        (np.array(["cat", "dog"]), np.array(["cat", "cow"]), False),
    ],
)
def test_values_decide(old, new, equal):
    assert modelglass.diff(npz({"w": old}), npz({"w": new})).equal == equal


def test_a_quantised_tensor_is_compared_by_its_real_values():
    path = FIXTURES / "dlc/cnn_int8.dlc"
    with modelglass.open(path) as model:
        real = {key: tensor.dequantize() for key, tensor in model.tensors.items()}
        assert modelglass.diff(model, npz(real)).equal
        model.tensors["fc.weight"].quantization.scale *= 2
        [change] = modelglass.diff(path, model).tensors.changed
    assert (change.name, change.relative_l2) == ("fc.weight", pytest.approx(1))


def test_only_equal_content_is_a_rename():
    a, b = WEIGHTS["a"], WEIGHTS["b"][:10]
    almost = a.copy()
    almost[-1, -1] += 1
    old, new = {"a": a, "almost": almost, "b": b}, {"x": almost, "y": a.astype("f8"), "z": b + 1}
    tensors = modelglass.diff(npz(old), npz(new)).tensors
    assert tensors.renamed == [("a", "y"), ("almost", "x")]
    assert (tensors.removed, tensors.added) == (["b"], ["z"])


def test_a_prefix_is_reported_once():
    result = against(
        {f"module.{key}": array for key, array in (WEIGHTS | {"a": -WEIGHTS["a"]}).items()}
    )
    assert (result.prefix, result.tensors.tally()) == (("", "module."), "1 changed, 4 the same")


def test_the_format_and_producer_alone_do_not_count():
    result = modelglass.diff(pickle.dumps(WEIGHTS), save(WEIGHTS, {"format": "np"}))
    assert result.equal and result.metadata


def test_settings_count_within_a_format():
    old, new = ({"weights": WEIGHTS, "config": {"epoch": epoch}} for epoch in (1, 2))
    result = modelglass.diff(pickle.dumps(old), pickle.dumps(new))
    assert (result.equal, result.data) == (False, [modelglass.Change("config.epoch", "1", "2")])
    result = modelglass.diff(save(WEIGHTS, {"step": "1"}), save(WEIGHTS, {"step": "2"}))
    assert (result.equal, [change.name for change in result.metadata]) == (False, ["step"])


@pytest.mark.parametrize("other", ["sentencepiece/bpe.model", "safetensors/no_tensors.safetensors"])
def test_models_with_nothing_in_common_are_not_equal(other):
    assert modelglass.diff(FIXTURES / "xgboost/multiclass.json", FIXTURES / other).differs


def test_a_tokenisers_pieces_and_settings_are_compared():
    path = FIXTURES / "sentencepiece/unigram.model"
    with modelglass.open(path) as model:
        assert modelglass.diff(path, model).equal
        model.vocabulary.columns["piece"][10] = "new"
        model.vocabulary.columns["score"][20] = -1.0
        model.graphs[0].nodes[-1].attributes["add_dummy_prefix"] = False
        result = modelglass.diff(path, model)
    pieces = result.vocabulary
    assert (pieces.added, pieces.removed, [c.name for c in pieces.changed]) == (
        ["new"],
        ["i"],
        ["n"],
    )
    assert result.data == [modelglass.Change("normalizer_spec.add_dummy_prefix", "True", "False")]


def test_a_changed_attribute_and_a_rewired_node():
    with modelglass.open(TRANSFORMER) as model:
        softmax = next(node for node in model.nodes() if node.op == "Softmax")
        softmax.attributes["axis"] = 0
        divide = next(node for node in model.nodes() if node.op == "Div")
        divide.inputs.reverse()
        nodes = modelglass.diff(TRANSFORMER, model).nodes
    details = {change.name: [each.name for each in change.details] for change in nodes.changed}
    assert details == {softmax.name: ["axis"], divide.name: ["input A", "input B"]}
    assert not (nodes.added or nodes.removed or nodes.renamed)


@pytest.mark.parametrize("naming", ["{op}_{number}", "/layers.{number}/{op}", ""])
def test_one_new_node_is_not_drowned_in_renumbered_names(naming):
    with modelglass.open(TRANSFORMER) as old, modelglass.open(TRANSFORMER) as new:
        nodes = new.graphs[0].nodes
        after = next(node for node in nodes if node.op == "Softmax")
        nodes.insert(0, Node("Celu", inputs=after.inputs[:1], outputs=[Value("inserted")]))
        after.inputs[0] = nodes[0].outputs[0]
        for model in (old, new):
            for number, node in enumerate(model.nodes()):
                node.name = naming.format(op=node.op, number=number)
        result = modelglass.diff(old, new)
    assert result.nodes.added == [nodes[0].name or "inserted"]
    assert [change.op for change in result.nodes.changed] == ["Softmax"]
    assert not (result.nodes.removed or result.nodes.renamed or result.tensors)


@pytest.mark.parametrize(("key", "equal"), [("_sklearn_version", True), ("data_version", False)])
def test_only_the_version_of_a_library_is_ignored(key, equal):
    assert modelglass.diff(pickle.dumps({key: "1"}), pickle.dumps({key: "2"})).equal == equal


@pytest.mark.parametrize("relabelled", [True, False])
def test_weights_that_move_with_their_labels_are_not_rewired(relabelled):
    path = FIXTURES / "keras/cnn.keras"
    with modelglass.open(path) as model:
        node = next(node for node in model.nodes() if node.op == "BatchNormalization")
        node.inputs[1:] = node.inputs[:0:-1]
        if relabelled:
            node.input_labels = [node.input_labels[0], *node.input_labels[:0:-1]]
        assert modelglass.diff(path, model).equal == relabelled
