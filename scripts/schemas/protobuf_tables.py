"""Turn protobuf descriptors into the tables that `_parsers/protobuf` decodes by.

Each format's script calls `write_table` with the descriptors of its root messages.
"""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto

FORMATS = Path(__file__).parents[2] / "src" / "modelglass" / "_formats"


def table(roots: Iterable[Any], strip: Iterable[str] = ()) -> dict[str, Any]:
    """Every type that `roots` (message or enum descriptors) reach, less the `strip` prefixes."""
    prefixes = sorted(strip, key=len, reverse=True)

    def name_of(descriptor: Any) -> str:
        full: str = descriptor.full_name
        return next((full.removeprefix(p) for p in prefixes if full.startswith(p)), full)

    messages: dict[str, list[list[Any]]] = {}
    enums: dict[str, dict[str, int]] = {}
    seen: dict[str, str] = {}
    queue = list(roots)
    for descriptor in queue:
        name = name_of(descriptor)
        if seen.setdefault(name, descriptor.full_name) != descriptor.full_name:
            raise ValueError(f"two types would be called {name}; strip less")
        if hasattr(descriptor, "values"):
            enums[name] = {value.name: value.number for value in descriptor.values}
        elif name not in messages:
            messages[name] = []
            for field in descriptor.fields:
                inner = field.message_type or field.enum_type
                queue += [inner] if inner else []
                scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
                messages[name].append(_row(field, name_of(inner) if inner else scalar))
    return {"messages": dict(sorted(messages.items())), "enums": dict(sorted(enums.items()))}


def write_table(path: Path, roots: Iterable[Any], strip: Iterable[str] = ()) -> None:
    """One type a line, so that a schema's update reads well as a diff."""
    sections = []
    for section, types in table(roots, strip).items():
        lines = (
            f'"{name}":{json.dumps(rows, separators=(",", ":"))}' for name, rows in types.items()
        )
        sections.append(f'"{section}":{{\n' + ",\n".join(lines) + "\n}")
    path.write_text("{" + ",\n".join(sections) + "}\n")


def _row(field: Any, type: str) -> list[Any]:
    repeated = field.is_repeated if hasattr(field, "is_repeated") else field.label == 3
    is_map = field.message_type is not None and field.message_type.GetOptions().map_entry
    label = "map" if is_map else "repeated" if repeated else ""
    oneof = field.containing_oneof.name if field.containing_oneof else ""
    row = [field.number, field.name, type, label, _default(field), oneof]
    while row[-1] is None or row[-1] == "":
        row.pop()
    return row


def _default(field: Any) -> Any:
    if not field.has_default_value:
        return None
    value = field.default_value
    if field.enum_type:
        return field.enum_type.values_by_number[value].name
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, bytes):
        if value:
            raise ValueError(f"{field.full_name}: a default for bytes has no JSON form")
        return None
    return value
