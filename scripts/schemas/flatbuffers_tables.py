"""Turn an official FlatBuffers schema into the JSON that `_parsers/flatbuffers.py` loads.

    python scripts/schemas/flatbuffers_tables.py SCHEMA.fbs OUT.json [INCLUDE_FOLDER ...]

`flatc` (Debian: flatbuffers-compiler) compiles the schema to its binary reflection form, whose
slots are given in https://github.com/google/flatbuffers/blob/master/reflection/reflection.fbs.
"""

import json
import re
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modelglass._io import source_of
from modelglass._parsers.flatbuffers import Table, root

CODES = dict(enumerate("B?bBhHiIqQfd", start=1))
STRING, VECTOR, OBJECT, UNION = 13, 14, 15, 16
# Older releases of flatc reject this attribute anywhere but on a field.
DEPRECATED_MEMBER = re.compile(r"\(deprecated\)(?=\s*[,{}])")


def generate(schema: Path, output: Path, includes: Sequence[Path] = ()) -> None:
    reflection = _compile(schema, includes)
    objects, enums = list(reflection.tables(0)), list(reflection.tables(1))
    tables = {
        "root": _name(_child(reflection, 4)),
        "tables": {_name(o): _table(o, objects, enums) for o in objects if not o.scalar(2, "?")},
        "structs": {_name(o): _struct(o, objects) for o in objects if o.scalar(2, "?")},
        "enums": {_name(e) + ("Tag" if e.scalar(2, "?") else ""): _enum(e) for e in enums},
        "unions": {_name(e): _union(e, objects) for e in enums if e.scalar(2, "?")},
    }
    output.write_text(json.dumps(tables, separators=(",", ":")) + "\n")


def _compile(schema: Path, includes: Sequence[Path]) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "root.fbs")
        copy.write_text(DEPRECATED_MEMBER.sub("", schema.read_text()))
        search = [word for path in (schema.parent, *includes) for word in ("-I", str(path))]
        command = ["flatc", "-b", "--schema", "--no-warnings", *search, "-o", folder, str(copy)]
        subprocess.run(command, check=True)
        return root(source_of(copy.with_suffix(".bfbs").read_bytes()))


def _name(item: Table) -> str:
    return item.string(0).rpartition(".")[2]


def _child(parent: Table, slot: int) -> Table:
    child = parent.table(slot)
    if child is None:
        raise ValueError(f"slot {slot} is missing from the compiled schema")
    return child


def _fields(item: Table) -> list[Table]:
    return sorted(item.tables(1), key=lambda field: field.scalar(2, "H"))


def _table(item: Table, objects: list[Table], enums: list[Table]) -> dict[str, list[Any]]:
    fields = {}
    for field in _fields(item):
        if field.scalar(6, "?"):  # Deprecated.
            continue
        declared = _child(field, 1)
        is_vector = declared.scalar(0, "b") == VECTOR
        base, index = declared.scalar(1 if is_vector else 0, "b"), declared.scalar(2, "i", -1)
        if base == OBJECT:
            kind = _name(objects[index])
        elif index >= 0:
            is_tag = base != UNION and enums[index].scalar(2, "?")
            kind = _name(enums[index]) + ("Tag" if is_tag else "")
        else:
            kind = "string" if base == STRING else CODES[base]
        default = field.scalar(5, "d") or field.scalar(4, "q")
        fields[field.string(0)] = [field.scalar(2, "H"), kind, int(is_vector), default]
    return fields


def _struct(item: Table, objects: list[Table]) -> tuple[str, list[str]]:
    """Structs within a struct are flattened, under dotted names."""
    layout, names = "", []
    for field in _fields(item):
        layout += "x" * (field.scalar(3, "H") - struct.calcsize(f"<{layout}"))
        declared = _child(field, 1)
        if declared.scalar(0, "b") == OBJECT:
            inner_layout, inner_names = _struct(objects[declared.scalar(2, "i", -1)], objects)
            layout += inner_layout
            names += [f"{field.string(0)}.{name}" for name in inner_names]
        else:
            layout += CODES[declared.scalar(0, "b")]
            names.append(field.string(0))
    return layout + "x" * (item.scalar(4, "i") - struct.calcsize(f"<{layout}")), names


def _enum(item: Table) -> tuple[str, dict[int, str]]:
    names = {member.scalar(1, "q"): member.string(0) for member in item.tables(1)}
    return CODES[_child(item, 3).scalar(0, "b")], names


def _union(item: Table, objects: list[Table]) -> dict[int, str]:
    return {
        member.scalar(1, "q"): _name(objects[_child(member, 3).scalar(2, "i", -1)])
        for member in item.tables(1)
        if member.scalar(1, "q")
    }


if __name__ == "__main__":
    generate(Path(sys.argv[1]), Path(sys.argv[2]), [Path(folder) for folder in sys.argv[3:]])
