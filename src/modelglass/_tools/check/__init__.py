"""Find what is broken in a model: in its file, its wiring, its quantisation and its values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from modelglass._core import Error, Finding, LimitError, Model, Table
from modelglass._core.data import find
from modelglass._core.model import all_graphs, has_computation
from modelglass._core.tensor import fault_of
from modelglass._formats import opened
from modelglass._io import Openable
from modelglass._tools.check.quantization import quantization_findings
from modelglass._tools.check.values import value_findings
from modelglass._tools.check.wiring import wiring_findings
from modelglass._tools.progress import Progress
from modelglass._tools.roles import roles_of
from modelglass._tools.survey import survey

if TYPE_CHECKING:
    from modelglass._core.statistics import Stats

_ORDER = {"error": 0, "warning": 1, "info": 2}


@dataclass(frozen=True, slots=True)
class Report:
    """`findings` has errors first. `stats` has an entry for each tensor whose values were read."""

    findings: list[Finding]
    stats: dict[str, Stats]

    @property
    def passed(self) -> bool:
        """Whether there is no error. There may be warnings."""
        return all(finding.severity != "error" for finding in self.findings)


def check(
    source: Model | Openable, *, values: bool = True, progress: Progress | None = None
) -> Report:
    """Look for damage, reading every value once, in chunks, unless `values` is false."""
    with opened(source) as model:
        findings = list(wiring_findings(model))
        stats: dict[str, Stats] = {}
        if values:
            findings += _table_findings(model)
            findings += quantization_findings(model)
            findings += _tensor_findings(model, stats, progress)
        findings[:0] = model.findings  # Last, since reading may have added some.
        unique = dict.fromkeys(findings)
        return Report(sorted(unique, key=lambda finding: _ORDER[finding.severity]), stats)


def _tensor_findings(
    model: Model, stats: dict[str, Stats], progress: Progress | None
) -> Iterator[Finding]:
    roles, in_graph = roles_of(model), has_computation(model)
    # Opening has already reported the tensors that have a fault.
    readable = {key: tensor for key, tensor in model.tensors.items() if not fault_of(tensor)}
    for key, result in survey(readable, progress):
        if isinstance(result, Error):
            yield _unread(result, key, readable[key].name)
        elif result is not None:
            stats[key] = result
            yield from value_findings(key, readable[key], result, roles[key], in_graph)


def _table_findings(model: Model) -> Iterator[Finding]:
    """Vocabularies and trees are decoded on first use, so damage in them shows only now."""
    graphs = list(all_graphs(model, structure=False))
    holders = {"vocabulary": model.vocabulary, "data": model.data}
    holders |= {f"{name}/vocabulary": part.vocabulary for name, part in model.parts.items()}
    attributes = [(node.name, node.attributes) for graph in graphs for node in graph.nodes]
    entered: set[int] = set()
    for name, holder in [*holders.items(), *attributes]:
        for path, item in find(holder, entered) if holder else ():
            try:
                if isinstance(item, Table):
                    len(item)
            except Error as error:
                yield _unread(error, name or path, "")


def _unread(error: Error, subject: str, name: str) -> Finding:
    message = str(error).removeprefix(f"{name}: ")
    if isinstance(error, LimitError) or "cannot dequantise" in message:
        return Finding("unchecked", "warning", message, subject)  # Our limit, not the file's fault.
    return Finding("unread", "error", message, subject)
