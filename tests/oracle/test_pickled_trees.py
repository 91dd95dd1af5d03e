import io
import pickle

import numpy as np
import pytest

import modelglass
from support.tree_walk import predict, table_of

catboost = pytest.importorskip("catboost")
ensemble = pytest.importorskip("sklearn.ensemble")
joblib = pytest.importorskip("joblib")
lightgbm = pytest.importorskip("lightgbm")
pandas = pytest.importorskip("pandas")
tree = pytest.importorskip("sklearn.tree")
xgboost = pytest.importorskip("xgboost")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 5)).astype(np.float32).astype(float)
HOLED = np.where(RANDOM.random(X.shape) < 0.1, np.nan, X)
NUMBER = X[:, 0] * 2 + X[:, 1] * X[:, 2]
TWO, THREE = (NUMBER > 0.5).astype(int), np.digitize(NUMBER, [-1, 0.5])
FEW = {"n_estimators": 6}
CAT = {"iterations": 6, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def shares(model, rows):
    scores = model.predict_proba(rows)
    return np.hstack(scores) if isinstance(scores, list) else scores


def plain(model, rows):
    return model.predict(rows)


def decision(model, rows):
    return model.decision_function(rows)


def margin(model, rows):
    return model.predict(rows, output_margin=True)


def raw(model, rows):
    return model.predict(rows, raw_score=True)


def formula(model, rows):
    return model.predict(rows, prediction_type="RawFormulaVal")


def assert_predicts(model, rows, expected):
    with_joblib = io.BytesIO()
    joblib.dump(model, with_joblib, compress=3)
    for content in (pickle.dumps(model, 2), pickle.dumps(model, 5), with_joblib.getvalue()):
        with modelglass.open(content) as opened:
            scores = predict(table_of(opened), rows)
            assert [each for each in opened.findings if each.severity != "info"] == []
            assert modelglass.scan(opened).verdict == "clean"
        np.testing.assert_allclose(scores, np.reshape(expected, scores.shape), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "rows", "target", "score"),
    [
        (tree.DecisionTreeClassifier(max_depth=5), HOLED, THREE, shares),
        (tree.DecisionTreeClassifier(max_depth=5), X, np.c_[TWO, THREE], shares),
        (tree.ExtraTreeRegressor(), X, np.c_[NUMBER, TWO], plain),
        (ensemble.RandomForestClassifier(**FEW, class_weight="balanced"), HOLED, THREE, shares),
        (ensemble.RandomForestRegressor(**FEW), HOLED, NUMBER, plain),
        (ensemble.ExtraTreesClassifier(**FEW, max_leaf_nodes=20), X, TWO, shares),
        (ensemble.GradientBoostingRegressor(**FEW), X, NUMBER, plain),
        (ensemble.GradientBoostingRegressor(**FEW, loss="quantile"), X, NUMBER, plain),
        (ensemble.GradientBoostingRegressor(**FEW, init="zero"), X, NUMBER, plain),
        (ensemble.GradientBoostingClassifier(**FEW), X, TWO, decision),
        (ensemble.GradientBoostingClassifier(**FEW, loss="exponential"), X, TWO, decision),
        (ensemble.GradientBoostingClassifier(**FEW), X, THREE, decision),
        (ensemble.HistGradientBoostingRegressor(max_iter=6), HOLED, NUMBER, plain),
        (ensemble.HistGradientBoostingClassifier(max_iter=6), HOLED, TWO, decision),
        (ensemble.HistGradientBoostingClassifier(max_iter=6), HOLED, THREE, decision),
        (xgboost.XGBClassifier(**FEW, n_jobs=1), HOLED, THREE, margin),
        (xgboost.XGBRegressor(n_estimators=80, n_jobs=1), HOLED, NUMBER, margin),
        (xgboost.XGBRFClassifier(**FEW, n_jobs=1), X, TWO, margin),
        (lightgbm.LGBMClassifier(**FEW, verbose=-1, n_jobs=1), HOLED, THREE, raw),
        (lightgbm.LGBMRegressor(n_estimators=80, verbose=-1, n_jobs=1), HOLED, NUMBER, raw),
        (catboost.CatBoostClassifier(**CAT), HOLED, THREE, formula),
        (catboost.CatBoostRegressor(**CAT), HOLED, NUMBER, formula),
    ],
    ids=lambda item: type(item).__name__,
)
def test_the_table_gives_the_raw_scores(model, rows, target, score):
    model.fit(rows, target)
    assert_predicts(model, rows[:60], score(model, rows[:60]))


def test_boosters_without_an_estimator_around_them():
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, NUMBER), 4)
    assert_predicts(booster, X, booster.predict(xgboost.DMatrix(X)))
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, NUMBER), 4)
    assert_predicts(booster, X, booster.predict(X))


def test_categories_keep_their_columns_and_names():
    colours = RANDOM.choice(["red", "green", "blue", "grey", None], len(X))
    frame = pandas.DataFrame({"a": X[:, 0], "colour": colours, "b": X[:, 1], "size": THREE * 7})
    target = NUMBER + 3 * (colours == "green") + 2 * pandas.isna(colours)
    model = ensemble.HistGradientBoostingRegressor(
        max_iter=20, categorical_features=["colour", "size"]
    ).fit(frame, target)
    frame.loc[:9, "colour"], frame.loc[5:14, "size"] = "unseen", 99
    assert_predicts(model, frame.to_numpy(), model.predict(frame))
    with modelglass.open(pickle.dumps(model)) as opened:
        assert table_of(opened).attributes["feature_names"] == list(frame.columns)
