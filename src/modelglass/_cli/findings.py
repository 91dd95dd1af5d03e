"""Findings as lines of text, for the commands that list them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from modelglass._cli import terminal
from modelglass._cli.terminal import Cell, Column
from modelglass._core import Finding


def finding_lines(
    findings: Iterable[Finding], each_kind: int | None, way_out: str, indent: str = ""
) -> Iterator[str]:
    """At most `each_kind` findings of one severity and code, then how many more there are."""
    seen: Counter[tuple[str, str]] = Counter()
    rows = []
    for found in findings:
        seen[found.severity, found.code] += 1
        if each_kind is None or seen[found.severity, found.code] <= each_kind:
            severity = Cell(found.severity, terminal.SEVERITY_STYLES[found.severity])
            text = f"{found.subject}: {found.message}" if found.subject else found.message
            rows.append((severity, found.code, text))
    yield from terminal.table([Column(), Column(style="cyan"), Column()], rows, indent)
    for (_, code), count in seen.items():
        if each_kind is not None and count > each_kind:
            yield indent + terminal.styled(f"… {count - each_kind:,} more {code}; {way_out}", "dim")
