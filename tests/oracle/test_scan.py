"""What the real libraries save with their default settings raises no alarm."""

import contextlib
import io
import pickle
import warnings

import numpy as np
import pytest

import modelglass

ensemble = pytest.importorskip("sklearn.ensemble")
joblib = pytest.importorskip("joblib")
pandas = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")
torch = pytest.importorskip("torch")
utils = pytest.importorskip("sklearn.utils")
nn = torch.nn

X = np.random.default_rng(0).random((40, 4))
Y = np.arange(40) % 2


def alarms(content):
    (file,) = modelglass.scan(content).files
    return file.unread + [
        (found.name, found.reason) for found in file.imports if found.verdict != "clean"
    ]


def saved(value, save=torch.save, **options):
    save(value, stream := io.BytesIO(), **options)
    return stream.getvalue()


def fitted_estimators():
    for _, cls in utils.all_estimators():
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
            yield cls().fit(X, Y)  # Some need other data, or an estimator to wrap.
    yield ensemble.GradientBoostingRegressor(init="zero", loss="huber").fit(X, Y)


def test_every_estimator_of_scikit_learn():
    estimators = list(fitted_estimators())
    assert len(estimators) > 150
    found = set()
    for estimator in estimators:
        for content in (pickle.dumps(estimator, 2), saved(estimator, joblib.dump)):
            found.update(alarms(content))
    assert found == set()


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_tables_and_arrays(protocol):
    days = pandas.date_range("2020-01-01", periods=3, tz="UTC")
    frame = pandas.DataFrame(
        {
            "text": ["a", None, "c"],
            "kind": pandas.Categorical(["x", "y", "x"]),
            "count": pandas.array([1, None, 3], "Int64"),
            "span": days - days[0],
            "bin": pandas.cut([1, 2, 3], 2),
            "month": pandas.period_range("2020-01", periods=3, freq="M"),
        },
        index=days,
    )
    values = [
        frame, frame.set_index(["text", "kind"]), frame["count"], days[0], pandas.NaT,
        sparse.random(4, 4, 0.5, "csr"), np.random.default_rng(1), np.random.RandomState(1),
        np.ma.masked_less(X, 0.5), np.rec.fromarrays(X.T), np.array(["a"], "T"), np.float16(1),
    ]  # fmt: skip
    assert alarms(pickle.dumps(values, protocol)) == []


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.filterwarnings("ignore")
def test_modules_and_a_training_checkpoint(zipped):
    layers = nn.ModuleList(
        [
            nn.Sequential(nn.Linear(2, 2), nn.ReLU()),
            nn.Transformer(8, 2, 1, 1, 8, activation="gelu"),
            nn.TransformerEncoderLayer(8, 2, 8),
            nn.LSTM(2, 2), nn.BatchNorm2d(2), nn.EmbeddingBag(2, 2), nn.CrossEntropyLoss(),
            nn.utils.weight_norm(nn.Conv1d(2, 2, 1)), nn.DataParallel(nn.Linear(2, 2)),
        ]
    )  # fmt: skip
    optimizer = torch.optim.AdamW(layers.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3])
    quantized = torch.ao.quantization.quantize_dynamic(layers[0])
    checkpoint = {
        "model": layers, "weights": layers.state_dict(), "optimizer": optimizer.state_dict(),
        "schedule": schedule.state_dict(), "random": np.random.get_state(),
        "version": torch.__version__, "int8": quantized.state_dict(),
        "sparse": torch.eye(3).to_sparse(), "best": np.float64(0.5),
    }  # fmt: skip
    assert alarms(saved(checkpoint, _use_new_zipfile_serialization=zipped)) == []
    assert alarms(pickle.dumps(layers)) == []
