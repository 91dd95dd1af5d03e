"""How a pickle is named and grouped into nodes, and the tables of pickled ensembles."""

import json
import pickle
import shutil
from collections import OrderedDict

import numpy as np
import pytest

import modelglass
from modelglass import Graph, Object
from support import FIXTURES, codes
from support.pickles import call, mapping, name, value, whole
from support.tree_walk import predict, table_of

W = np.ones(2)
PICKLES = FIXTURES / "pickle"
SCORES = json.loads((PICKLES / "scores.json").read_bytes())


def nodes_of(data):
    with modelglass.open(data if isinstance(data, bytes) else pickle.dumps(data)) as model:
        (graph,) = model.graphs
    assert graph.inputs == graph.outputs == []
    return graph.nodes


def groups_of(data):
    nodes = [node for node in nodes_of(data) if node.op == "Weights"]
    return {node.name: [*node.input_labels, *node.attributes] for node in nodes}


def instance(dotted, **fields):
    return call(dotted) + mapping(**fields) + b"b"


@pytest.mark.parametrize(
    ("content", "title", "has_notice"),
    [
        (pickle.dumps(W), "NumPy NDArray", False),
        (pickle.dumps([1]), "Pickle", False),
        (pickle.dumps(OrderedDict(a=1)), "Pickle", False),
        (pickle.dumps(bytearray(2)), "Pickle", False),
        (pickle.dumps(None), "Pickle", True),
        (whole(call("acme.Thing")), "Pickle", True),
        (whole(call("cuml.ensemble.randomforestclassifier.RandomForestClassifier")), "cuML", False),
        (whole(call("shap.explainers._linear.LinearExplainer")), "SHAP", False),
        (whole(call("gensim.models.word2vec.Word2Vec")), "Gensim", False),
        (whole(call("ray.rllib.algorithms.ppo.ppo.PPOConfig")), "Ray RLlib", False),
        (whole(call("catboost.core.CatBoost")), "CatBoost", False),
    ],
    ids=range(11),
)
def test_the_title_follows_the_top_class(content, title, has_notice):
    with modelglass.open(content) as model:
        assert model.title == title
        assert [finding.severity for finding in model.findings] == ["info"] * has_notice


@pytest.mark.parametrize(
    ("data", "groups"),
    [
        ({"b.x.w": W, "a.w": W, "b.x.n": 3, "_metadata": {}}, {"b.x": ["w", "n"], "a": ["w"]}),
        ({"a|w": W, "a.b|v": W}, {"a": ["w"], "a.b": ["v"]}),
        ({"a|b.w": W, "a|b.v": W}, {"a|b": ["w", "v"]}),
        ({"res_w": W, "res_bn_s": W}, {"res": ["w"], "res_bn": ["s"]}),
        ({"fc._packed_params.w": W, "fc.s": W}, {"fc": ["_packed_params.w", "s"]}),
        ({"_packed_params.w": W, "fc.s": W}, {"_packed_params": ["w"], "fc": ["s"]}),
        ({"a": {"w": W, "n": 1, "_metadata": 0}, "b": [W]}, {"a": ["w", "n"], "b": ["0"]}),
        ({"a.w": W}, {}),
        ({"a.w": W, "a.b": W, "epoch": 3}, {}),
        ({"a.w": W, "a.b": W, 1: W}, {}),
        ({"a.w": W, "a.b": {"inner": W}}, {}),
        ({"a": {"w": W}, "b": None}, {}),
        ({"a": {"w": W}, "b": {"n": 1}}, {}),
        ({"a": {"x.w": W}}, {}),
    ],
)
def test_which_dicts_are_weight_tables(data, groups):
    assert list(groups_of(data).items()) == list(groups.items())


def test_only_a_bare_object_is_a_weight_table():
    fields = {"a.w": value(W), "a.b": value(W)}
    assert groups_of(whole(instance("builtins.object", **fields))) == {"a": ["w", "b"]}
    assert groups_of(whole(instance("acme.Net", **fields))) == {}


def test_an_array_under_two_keys_has_both_names():
    assert [node.inputs[0].name for node in nodes_of({"a.w": W, "b.w": W})] == ["a.w", "b.w"]


@pytest.mark.parametrize(
    ("data", "ops"),
    [
        (None, []),
        (W, ["ndarray"]),
        ([{"a": 1}, {"b": 2}], ["dict", "dict"]),
        ([[1], [2]], ["list", "list"]),
        ([{"a": 1}, 2], ["list"]),
        (bytearray(b"ab"), ["bytearray"]),
    ],
)
def test_the_nodes_of_other_values(data, ops):
    assert [node.op for node in nodes_of(data)] == ops


def test_each_kind_of_entry():
    fields = {
        "w": value(W),
        "ws": b"(" + value(W) * 2 + b"l",
        "act": name("acme.relu"),
        "names": value(["a", "b"]),
        "parts": b"(" + call("acme.Part") + b"l",
        "config": value({"depth": 2}),
        "state": mapping(**{"a.w": value(W), "a.b": value(W)}),
        "_metadata": call("collections.OrderedDict", value([["a", {"version": 1}]])),
    }
    (node,) = nodes_of(whole(instance("acme.Net", **fields)))
    shown = node.attributes
    assert (node.domain, node.op, node.input_labels) == ("acme", "Net", ["w", "ws.0", "ws.1"])
    assert list(shown) == ["act", "names", "parts", "config", "state"]
    assert (shown["act"].type, shown["parts"][0].type) == ("acme.relu", "acme.Part")
    assert (shown["names"], shown["config"].fields) == (["a", "b"], {"depth": 2})
    assert isinstance(shown["state"], Graph) and shown["state"].nodes[0].name == "a"


def test_a_value_on_its_own_path_is_not_expanded_again():
    data = {"n": 1}
    data |= {"self": data, "others": [data, {"m": 2}]}
    (node,) = nodes_of(data)
    assert isinstance(node.attributes["self"], str)
    assert [type(each) for each in node.attributes["others"]] == [Object]


def test_a_missing_side_file_is_a_finding(tmp_path):
    shutil.copy(next((PICKLES / "gensim_split").glob("*.model")), tmp_path)
    with modelglass.open(next(tmp_path.iterdir())) as model:
        assert model.title == "Gensim" and set(codes(model)) == {"missing-data"}


def test_a_side_file_may_not_be_outside_the_folder(tmp_path):
    np.save(tmp_path / "outside.npy", W)
    wrapper = instance("joblib.numpy_pickle.NDArrayWrapper", filename=value("../outside.npy"))
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "model.pkl").write_bytes(whole(wrapper))
    with modelglass.open(tmp_path / "in" / "model.pkl") as model:
        assert not model.tensors and "outside the model's folder" in model.findings[-1].message


@pytest.mark.parametrize("path", SCORES)
def test_the_table_of_an_ensemble_gives_its_library_s_raw_scores(path):
    rows, scores = SCORES[path]["rows"], SCORES[path]["scores"]
    with modelglass.open(PICKLES / path) as model:
        assert codes(model) == [] and modelglass.scan(model).verdict == "clean"
        walked = predict(table_of(model), rows)
    np.testing.assert_allclose(walked, np.reshape(scores, walked.shape), atol=1e-5)


def test_a_booster_that_cannot_be_read_is_still_shown():
    content = whole(instance("xgboost.core.Booster", handle=value(bytearray(b"CONFIG-offset:"))))
    with modelglass.open(content) as model:
        assert codes(model) == ["not-expanded"]
        assert model.data.fields["handle"] == b"CONFIG-offset:"
