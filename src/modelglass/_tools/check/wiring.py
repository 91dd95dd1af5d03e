"""Find inputs that come from nowhere, and weights that go nowhere."""

from collections.abc import Iterator

from modelglass._core import Finding, Model, Tensor, Value
from modelglass._core.model import all_graphs


def wiring_findings(model: Model) -> Iterator[Finding]:
    graphs = [graph for graph in all_graphs(model, structure=False) if graph.kind == "computation"]
    given: set[Value | None] = {None}
    taken: set[Value | None] = set()
    for graph in graphs:
        given.update(graph.inputs, graph.weights, *(node.outputs for node in graph.nodes))
        taken.update(graph.outputs, *(node.inputs for node in graph.nodes))

    for graph in graphs:
        uses = ((node, value) for node in graph.nodes for value in node.inputs)
        for node, value in uses:
            if value not in given and value and value.tensor is None and not _is_state(value):
                given.add(value)
                message = f"{node.op} takes {value.name!r}, which nothing gives"
                yield Finding("dangling-input", "error", message, node.name or value.name)
        for value in graph.outputs:
            if value not in given and value.tensor is None:
                message = "nothing gives this output of the graph"
                yield Finding("dangling-output", "error", message, value.name)

    used = _used_tensors(model, taken)
    keys = {tensor: key for key, tensor in model.tensors.items()}
    for graph in graphs:
        for value in graph.weights:
            if value.tensor is not None and value.tensor not in used:
                subject = keys.get(value.tensor, value.name)
                yield Finding("unused-weight", "warning", "no node uses this weight", subject)


def _is_state(value: Value) -> bool:
    """Memory that the runtime sets aside, such as the hidden state of a recurrent layer.

    A constant with no elements is stored in the same way: as a shape alone.
    """
    return 0 in (value.shape or ()) or bool((value.attributes or {}).get("is_variable"))


def _used_tensors(model: Model, taken: set[Value | None]) -> set[Tensor]:
    values = [value for value in taken if value]
    holders: list[Value | Tensor] = [*values, *model.tensors.values()]
    schemes = [holder.quantization for holder in holders if holder.quantization]
    candidates: list[object] = [value.tensor for value in values]
    candidates += (part for scheme in schemes for part in (scheme.scale, scheme.zero_point))
    return {candidate for candidate in candidates if isinstance(candidate, Tensor)}
