"""The tools on published models, with torch and safetensors making and reading the files."""

import numpy as np
import pytest

import modelglass
from support.onnx_models import hub_file

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")


@pytest.fixture(scope="module")
def resnet():
    return hub_file("timm/resnet18.a1_in1k", "model.safetensors")


def test_what_is_planted_in_resnet18_is_exactly_what_is_reported(resnet, tmp_path):
    weights = safetensors.load_file(resnet)
    weights["layer2.0.conv1.weight"][5, 6, 1, :] = torch.nan
    weights["layer4.1.conv2.weight"][0, 0, 0, 0] += 0.5
    weights["head.weight"] = weights.pop("fc.weight")
    del weights["layer1.0.bn1.bias"]
    torch.save(weights, path := tmp_path / "edited.pt")

    assert modelglass.check(resnet).findings == []
    report = modelglass.check(path)
    [finding] = report.findings
    assert (finding.code, finding.subject) == ("nan", "layer2.0.conv1.weight")
    assert finding.message == "3 of 73,728 values are NaN, the first at [5, 6, 1, 0]"
    for key, stats in report.stats.items():
        values = weights[key].double().numpy()
        expected = [function(values) for function in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)]
        assert [stats.min, stats.max, stats.mean, stats.std] == pytest.approx(expected, rel=1e-9)
    tensors = modelglass.diff(resnet, path).tensors
    assert (tensors.added, tensors.removed) == ([], ["layer1.0.bn1.bias"])
    assert tensors.renamed == [("fc.weight", "head.weight")]
    assert [(change.name, change.differing) for change in tensors.changed] == [
        ("layer2.0.conv1.weight", 3),
        ("layer4.1.conv2.weight", 1),
    ]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn"])
def test_a_checkpoint_becomes_safetensors_and_equals_it(resnet, tmp_path, dtype):
    weights = {k: v.to(getattr(torch, dtype)) for k, v in safetensors.load_file(resnet).items()}
    weights["fc.weight"] = weights["fc.weight"].t()
    torch.save(weights, source := tmp_path / "model.pt")

    modelglass.export(source, path := tmp_path / "model.safetensors")

    assert modelglass.diff(source, path).equal
    back = safetensors.load_file(path)
    assert {key: tensor.dtype for key, tensor in back.items()} == {
        k: v.dtype for k, v in weights.items()
    }
    for key, tensor in weights.items():
        np.testing.assert_array_equal(back[key].float(), tensor.float(), strict=True)


def test_gpt2s_masks_are_neither_parameters_nor_faults():
    path = hub_file("openai-community/gpt2", "model.safetensors")
    summary = modelglass.summarize(path)
    assert (summary.parameters, summary.roles["masks"].elements) == (124_439_808, 12 * 1024**2)
    assert modelglass.check(path).findings == []


@pytest.mark.parametrize(
    "names", [("model", "optimizer"), ("state_dict", "optimizer_state_dict"), ("net", "opt")]
)
def test_a_training_checkpoint_counts_as_torch_does(tmp_path, names):
    net = torch.nn.Sequential(
        torch.nn.Embedding(9, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 9)
    )
    net[2].weight = net[0].weight
    optimizer = torch.optim.Adam(net.parameters())
    net(torch.arange(9)).sum().backward()
    optimizer.step()
    states = net.state_dict(), optimizer.state_dict()
    torch.save(dict(zip(names, states, strict=True)), tmp_path / "checkpoint.pt")

    summary = modelglass.summarize(tmp_path / "checkpoint.pt")

    count = sum(parameter.numel() for parameter in net.parameters())
    assert (summary.parameters, summary.roles["optimizer"].elements) == (count, 2 * count + 4)
    assert summary.tied == [[f"{names[0]}.0.weight", f"{names[0]}.2.weight"]]
