import numpy as np
import pytest

import modelglass

hub = pytest.importorskip("huggingface_hub")
safetensors = pytest.importorskip("safetensors")


@pytest.mark.parametrize("repository", ["openai-community/gpt2", "timm/resnet18.a1_in1k"])
def test_every_tensor_of_a_published_model(repository):
    path = hub.hf_hub_download(repository, "model.safetensors")
    with modelglass.open(path) as model, safetensors.safe_open(path, "numpy") as reference:
        assert set(model.tensors) == set(reference.keys())
        assert not model.findings
        for name, tensor in model.tensors.items():
            np.testing.assert_array_equal(tensor.numpy(), reference.get_tensor(name), strict=True)
