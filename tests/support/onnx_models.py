"""Models for the live comparisons with onnx and onnxruntime."""

import functools
import warnings
from pathlib import Path

import pytest


@functools.cache
def backend_models():
    """(name, model, [(inputs, outputs)]) for each test model in the onnx package."""
    import onnx
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        models = [(case.name, case.model, case.data_sets) for case in collect_testcases(None)]
    stored = Path(onnx.__file__).parent / "backend" / "test" / "data"
    for path in sorted(stored.rglob("*.onnx")):
        models.append((str(path.relative_to(stored)), onnx.load(path), []))
    return models


def hub_file(repository, name):
    hub = pytest.importorskip("huggingface_hub")
    return hub.try_to_load_from_cache(repository, name) or hub.hf_hub_download(repository, name)
