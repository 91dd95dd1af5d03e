"""Walking the table gives each library's raw scores, for every kind of objective."""

import numpy as np
import pytest

import modelglass
from support.tree_walk import predict, table_of

RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(size=(500, 4)) * 4).round() / 4
X[:, 3] = RANDOM.choice(70, 500)
Y = X[:, 0] - X[:, 1] * X[:, 2] + X[:, 3] % 3
X[RANDOM.random(X.shape) < 0.1] = np.nan
LABELS = {
    "real": Y,
    "positive": abs(Y) + 1,
    "binary": (Y > 0) * 1,
    "classes": np.digitize(Y, [0, 2]),
    "pairs": np.stack([Y > 0, Y > 2], axis=1) * 1,
}
ROWS = X[:100]


def assert_predicts(path, scores, rows=ROWS):
    with modelglass.open(path) as model:
        assert model.findings == []
        walked = predict(table_of(model), rows)
    np.testing.assert_allclose(walked, scores.reshape(len(rows), -1), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
@pytest.mark.parametrize(
    ("objective", "labels", "more"),
    [
        *((f"reg:{n}", "real", {}) for n in ("squarederror", "absoluteerror", "pseudohubererror")),
        *((f"reg:{n}", "positive", {}) for n in ("gamma", "tweedie", "squaredlogerror")),
        *((f"binary:{n}", "binary", {}) for n in ("logistic", "logitraw", "hinge")),
        *((f"multi:{n}", "classes", {"num_class": 3}) for n in ("softmax", "softprob")),
        ("reg:logistic", "binary", {"base_score": 0.2}),
        ("reg:quantileerror", "real", {"quantile_alpha": [0.1, 0.9]}),
        ("count:poisson", "positive", {}),
        ("survival:cox", "positive", {}),
        ("rank:pairwise", "classes", {}),
        ("binary:logistic", "pairs", {}),
        ("binary:logistic", "pairs", {"multi_strategy": "multi_output_tree"}),
        ("multi:softprob", "classes", {"num_class": 3, "multi_strategy": "multi_output_tree"}),
        ("reg:squarederror", "real", {"booster": "dart", "rate_drop": 0.5}),
        ("reg:squarederror", "real", {"max_cat_to_onehot": 100}),
    ],
)
def test_xgboost(objective, labels, more, name, tmp_path):
    xgboost = pytest.importorskip("xgboost")
    types = ["q", "q", "q", "q" if "multi_strategy" in more else "c"]
    data = xgboost.DMatrix(X, LABELS[labels], feature_types=types, enable_categorical=True)
    booster = xgboost.train({"objective": objective, "nthread": 1} | more, data, 5)
    booster.save_model(tmp_path / name)
    assert_predicts(tmp_path / name, booster.predict(data, output_margin=True)[: len(ROWS)])


@pytest.mark.parametrize(
    ("objective", "labels", "more"),
    [
        *((name, "real", {}) for name in ("l2", "l1", "quantile")),
        *((name, "classes", {"num_class": 3}) for name in ("multiclass", "multiclassova")),
        ("tweedie", "positive", {}),
        ("binary", "binary", {"boosting": "dart"}),
        ("binary", "binary", {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}),
        ("l2", "real", {"zero_as_missing": True}),
        ("l2", "real", {"use_missing": False}),
        ("l2", "real", {"linear_tree": True}),
    ],
)
def test_lightgbm(objective, labels, more, tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    common = {"verbose": -1, "num_threads": 1, "min_data_per_group": 2, "cat_smooth": 1}
    data = lightgbm.Dataset(X, LABELS[labels], categorical_feature=[3])
    booster = lightgbm.train(common | {"objective": objective} | more, data, 5)
    booster.save_model(tmp_path / "m")
    assert_predicts(tmp_path / "m", booster.predict(ROWS, raw_score=True))


@pytest.mark.parametrize("form", ["cbm", "json"])
@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise", "Lossguide"])
@pytest.mark.parametrize(
    ("loss", "labels", "nan_mode"),
    [("RMSE", "real", "Min"), ("MultiClass", "classes", "Max"), ("MultiLogloss", "pairs", "Min")],
)
def test_catboost(loss, labels, nan_mode, policy, form, tmp_path):
    catboost = pytest.importorskip("catboost")
    common = {"iterations": 5, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoost(
        common | {"loss_function": loss, "grow_policy": policy, "nan_mode": nan_mode}
    )
    model.fit(X, LABELS[labels]).save_model(str(tmp_path / "m"), form)
    assert_predicts(tmp_path / "m", model.predict(ROWS, prediction_type="RawFormulaVal"))
