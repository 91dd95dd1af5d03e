"""List the formats that can be read, those of plug-ins included."""

import argparse
import textwrap
from collections.abc import Iterator

from modelglass._cli import terminal
from modelglass._formats.detect import format_named
from modelglass._formats.format import Format
from modelglass._formats.registry import FORMATS, plugin_formats

EXAMPLES = """
modelglass formats
modelglass formats gguf
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="only this format")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:
    rows = [format_named(arguments.id)] if arguments.id else FORMATS + plugin_formats()
    rows.sort(key=lambda row: row.id)
    if arguments.json:
        terminal.write_json({"formats": map(_record, rows)})
    else:
        terminal.write(_lines(rows))
    return 0


def _record(row: Format) -> dict[str, object]:
    names = ("id", "title", "suffixes", "gives", "lacks")
    return {name: getattr(row, name) for name in names} | {"plugin": row not in FORMATS}


def _lines(rows: list[Format]) -> Iterator[str]:
    indent = max((len(row.id) for row in rows), default=0) + 2
    for row in rows:
        title = row.title if row in FORMATS else f"{row.title} (plug-in)"
        yield (
            terminal.styled(row.id.ljust(indent), "cyan")
            + terminal.styled(title, "bold")
            + terminal.styled(f"  {' '.join(row.suffixes)}".rstrip(), "dim")
        )
        for label, text in (("gives ", row.gives), ("lacks ", row.lacks)):
            for line in textwrap.wrap(text, terminal.width() - indent - len(label) - 1):
                yield f"{' ' * indent}{terminal.styled(label, 'dim')} {terminal.styled(line)}"
                label = " " * len(label)
