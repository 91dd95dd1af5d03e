"""What a notebook shows for a model or a tensor. Only a tensor's first few values are read."""

from collections import Counter

from modelglass._core import display
from modelglass._core.errors import Error
from modelglass._core.model import Model, all_graphs
from modelglass._core.tensor import Tensor
from modelglass._core.text import bytes_text, shape_text

_CORNER = 8


def model_html(model: Model) -> str:
    graphs = [g for g in all_graphs(model, structure=False) if g.kind == "computation"]
    ops = Counter(node.op for graph in graphs for node in graph.nodes)
    facts = [
        f"{model.title} {model.version}".strip(),
        model.producer,
        f"{ops.total():,} nodes" if ops else "no graph",
        f"{len(model.tensors):,} tensors",
        bytes_text(sum(model.files.values())),
    ]
    sides = [("input", graphs[0].inputs), ("output", graphs[0].outputs)] if graphs else []
    ports = [(side, v.name, v.dtype, shape_text(v.shape)) for side, values in sides for v in values]
    tensors = (
        (key, tensor.dtype, shape_text(tensor.shape), bytes_text(tensor.nbytes))
        for key, tensor in model.tensors.items()
    )
    findings = [(found.severity, found.subject, found.message) for found in model.findings]
    return display.card(
        model.name or "Model",
        facts,
        display.rows(["", "name", "dtype", "shape"], ports, len(ports)),
        display.rows(["tensor", "dtype", "shape", "size"], tensors, len(model.tensors)),
        display.rows(["finding", "subject", "message"], findings, len(findings)),
    )


def tensor_html(tensor: Tensor) -> str:
    from modelglass._core.values import select

    facts = [tensor.dtype, shape_text(tensor.shape), bytes_text(tensor.nbytes)]
    if tensor.quantization:
        facts.append(f"{tensor.quantization.scheme} quantisation")
    lead, kept = max(len(tensor.shape) - 2, 0), min(len(tensor.shape), 2)
    index = (0,) * lead + (slice(_CORNER),) * kept + (...,)
    try:
        corner = select(tensor, index, "stored") if tensor.size else None
    except Error as error:
        return display.card(tensor.name, [*facts, str(error)])
    if corner is None:
        return display.card(tensor.name, facts)
    if corner.size < tensor.size:
        facts.append(f"showing [{', '.join(['0'] * lead + [f':{_CORNER}'] * kept)}]")
    grid = corner.reshape(-1, corner.shape[-1] if corner.ndim else 1).tolist()
    # An element of an object array may be shared or nested beyond what `str` can walk.
    cells = [
        [
            type(x).__name__ if isinstance(x, list | dict | tuple) and corner.dtype.hasobject else x
            for x in row
        ]
        for row in grid
    ]
    header = [str(column) for column in range(len(grid[0]))]
    return display.card(tensor.name, facts, display.rows(header, cells, len(cells)))
