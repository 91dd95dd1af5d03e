import io
import pickle
from collections import Counter, OrderedDict

import numpy as np
import pytest

import modelglass

hub = pytest.importorskip("huggingface_hub")
torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")
nn = torch.nn

pytestmark = pytest.mark.filterwarnings("ignore")

CUBE = torch.randn(2, 4, 6, generator=torch.Generator().manual_seed(0))
HOLED = CUBE * (CUBE > 0)


def saved(value, save=torch.save, **options):
    save(value, file := io.BytesIO(), **options)
    return file.getvalue()


def real(tensor):
    tensor = tensor.detach().dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    tensor = tensor.resolve_conj().resolve_neg()
    if tensor.is_complex():
        return tensor.to(torch.complex128).numpy()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()


def assert_weights(model, expected):
    assert [finding for finding in model.findings if finding.severity != "info"] == []
    for key, tensor in expected.items():
        assert model.tensors[key].shape == tuple(tensor.shape), key
        np.testing.assert_allclose(model.tensors[key].dequantize(), real(tensor), 1e-6, err_msg=key)


def tensors_of_every_kind():
    dtypes = """float16 bfloat16 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool
        complex32 complex64 complex128 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e8m0fnu"""
    scales, zeros = torch.rand(4) / 10 + 0.01, torch.arange(4)
    tensors = {name: (CUBE.abs() * 9).to(getattr(torch, name)) for name in dtypes.split()}
    tensors |= {
        "permuted": CUBE.permute(2, 0, 1),
        "sliced": CUBE[1, ::2, 1::3],
        "expanded": CUBE[0, :, :1].expand(4, 5),
        "windows": CUBE.unfold(2, 3, 1),
        "scalar": CUBE[1, 2, 3],
        "empty": CUBE[:, :0],
        "conjugate": torch.complex(CUBE, HOLED).conj(),
        "negated": torch.complex(CUBE, HOLED).conj().imag,
        "parameter": nn.Parameter(CUBE),
        "coo": HOLED.to_sparse(),
        "hybrid": HOLED.to_sparse(2),
        "repeats": torch.sparse_coo_tensor([[0, 0, 2]], [1.0, 2, 3], (4,)),
        "csr": HOLED[0].to_sparse_csr(),
        "csc": HOLED[0].to_sparse_csc(),
        "batched": CUBE.to_sparse_csr(),
        "bsr": HOLED[0].to_sparse_bsr((2, 3)),
        "bsc": HOLED[0].to_sparse_bsc((2, 2)),
        "channels": torch.quantize_per_channel(CUBE, scales, zeros, 1, torch.qint8),
        "float zeros": torch.quantize_per_channel(CUBE, scales, zeros + 0.5, 1, torch.quint8),
    }
    for name in ("qint8", "quint8", "qint32", "quint4x2", "quint2x4"):
        tensors[name] = torch.quantize_per_tensor(CUBE, 0.3, 2, getattr(torch, name))
    return tensors


@pytest.mark.parametrize("key", tensors_of_every_kind())
def test_a_tensor_in_each_container(key):
    state = {key: tensors_of_every_kind()[key]}
    contents = [saved(state), saved(state, pickle_protocol=5), pickle.dumps(state)]
    for content in [*contents, saved(state, _use_new_zipfile_serialization=False)]:
        with modelglass.open(content) as model:
            assert_weights(model, state)
            assert modelglass.scan(model).verdict == "clean"


@pytest.mark.parametrize("repository", ["openai-community/gpt2", "timm/resnet18.a1_in1k"])
@pytest.mark.parametrize("zipped", [True, False])
def test_every_tensor_of_a_published_model(repository, zipped, tmp_path):
    state = safetensors.load_file(path := hub.hf_hub_download(repository, "model.safetensors"))
    torch.save(state, tmp_path / "model.bin", _use_new_zipfile_serialization=zipped)
    with modelglass.open(tmp_path / "model.bin") as model:
        assert list(model.tensors) == list(state)
        for key, tensor in state.items():
            assert np.array_equal(model.tensors[key].numpy(), tensor.numpy()), key
        assert not modelglass.diff(model, path).tensors.changed
    (tmp_path / "model.bin").unlink()


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        layers = {
            "conv": nn.Conv1d(4, 4, 3, padding=1),
            "a-b": nn.BatchNorm1d(4),
            "from": nn.ReLU(),
        }
        self.body = nn.Sequential(OrderedDict(layers))
        self.head = nn.Linear(3, 2)

    def forward(self, x):
        left, right = (self.body(self.body(x)) + x).chunk(2, 2)
        return torch.cat([self.head(left), self.head(right).max(1, keepdim=True)[0]], 1)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(6, 3, 2, bidirectional=True)

    def forward(self, x):
        y, (h, _) = self.lstm(x)
        return y.sum() + h


class Branchy(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(6, 6), nn.Linear(6, 6)])

    def forward(self, x):
        steps = []
        for layer in self.layers:
            for _ in range(x.size(0)):
                x = layer(x).tanh() if x.sum() > 0 else layer(x).sigmoid()
                steps.append(x)
        while x.abs().max() > 0.1:
            x = x / 2
            if x.min() > 0:
                break
        return torch.stack(steps) + x


def encoder():
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(6, 2, 8), 2)


def run(graph, values):
    """Evaluate a graph with PyTorch's kernels, which proves its edges, weights and attributes."""

    def read(value):
        return values[value] if value in values else torch.tensor(value.tensor.numpy())

    for node in graph.nodes:
        given = {key: item for key, item in node.attributes.items() if key != "metadata_props"}
        for label, value in zip(node.input_labels, node.inputs, strict=True):
            key, is_item, position = label.partition(".")
            if is_item:
                items = given[key] = list(given.get(key, []))
                items[int(position) : int(position) + 1] = [read(value)]
            else:
                given[key] = read(value)
        result = apply(node, given)
        spread = isinstance(result, list | tuple) and len(node.outputs) > 1
        values.update(zip(node.outputs, result if spread else [result], strict=True))
    return [read(value) for value in graph.outputs]


def apply(node, given):
    if node.op == "getitem":
        sequence, position = (given[key] for key in sorted(given))
        return sequence[position]
    if node.op == "TupleUnpack":
        return given["input"]
    operator = getattr(getattr(torch.ops, node.domain), node.op)
    for key in {"dtype"} & set(given):
        given[key] = getattr(torch, given[key]) if isinstance(given[key], str) else given[key]
    given.pop("layout", None)
    for overload in operator.overloads():
        kernel = getattr(operator, overload)
        names = ["input" if each.name == "self" else each.name for each in kernel._schema.arguments]
        if set(given) <= set(names):
            pairs = zip(names, kernel._schema.arguments, strict=True)
            keywords = {each.name: given.get(name, each.default_value) for name, each in pairs}
            try:
                return kernel._op(**keywords)
            except RuntimeError:
                continue
    raise AssertionError(f"no overload of {node.op} takes {list(given)}")


@pytest.mark.parametrize("make", [Block, Recurrent, encoder])
@pytest.mark.parametrize("how", ["traced", "frozen", "exported"])
def test_the_graph_computes_what_the_module_does(make, how):
    module = make().eval()
    if how == "exported":
        content = saved(torch.export.export(module, (CUBE,)), torch.export.save)
    else:
        traced = torch.jit.trace(module, CUBE)
        content = saved(torch.jit.freeze(traced) if how == "frozen" else traced, torch.jit.save)
    with modelglass.open(content) as model:
        assert_weights(model, {} if how == "frozen" else module.state_dict())
        (graph,) = model.graphs
        (result,) = run(graph, {graph.inputs[0]: CUBE})
    torch.testing.assert_close(result, module(CUBE), atol=1e-5, rtol=1e-4)


def ops_in(block):
    for node in block.nodes():
        yield node.kind()
        for inner in node.blocks():
            yield from ops_in(inner)


@pytest.mark.parametrize("make", [Block, Recurrent, Branchy, encoder])
def test_a_scripted_module_has_the_ops_that_pytorch_inlines(make):
    module = make().eval()
    content = saved(torch.jit.script(module), torch.jit.save)
    expected = Counter(ops_in(torch.jit.load(io.BytesIO(content)).inlined_graph))
    ops = ["conv1d", "batch_norm", "linear", "lstm", "tanh", "sigmoid", "layer_norm", "cat", "div"]
    with modelglass.open(content) as model:
        assert_weights(model, module.state_dict())
        counted = Counter(node.op for node in model.nodes())
        assert modelglass.check(model).passed
    assert {op: counted[op] for op in ops} == {op: expected[f"aten::{op}"] for op in ops}


@pytest.mark.parametrize("save", [torch.save, torch.jit.save])
def test_the_packed_weights_of_a_quantised_module(save):
    module = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(6, 3)))
    content = saved(module if save is torch.save else torch.jit.script(module), save)
    with modelglass.open(content) as model:
        (weight,) = (tensor for tensor in model.tensors.values() if tensor.quantization)
        assert weight.name.startswith("0._packed_params.")
        np.testing.assert_array_equal(weight.dequantize(), module[0].weight().dequantize())


def test_the_dtypes_of_torchscript():
    integers = ["uint8", "int8", "int16", "int32", "int64"]
    for name in [*integers, "float16", "float64", "complex64", "bool", "bfloat16"]:
        dtype = getattr(torch, name)
        traced = torch.jit.trace(lambda x: x.to(dtype), CUBE)  # noqa: B023
        with modelglass.open(traced.save_to_buffer()) as model:
            assert next(model.nodes()).attributes["dtype"] == name


def test_a_package_and_the_source_that_it_carries():
    module, file = nn.Sequential(nn.Linear(2, 2)), io.BytesIO()
    with torch.package.PackageExporter(file) as exporter:
        exporter.extern("torch.**")
        exporter.save_pickle("model", "model.pkl", module)
        exporter.save_source_string("extras", "VALUE = 1\n")
    with modelglass.open(file.getvalue()) as model:
        assert_weights(model, module.state_dict())
        assert modelglass.scan(model).verdict == "dangerous"
