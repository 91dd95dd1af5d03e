"""Write the names of ncnn's layers and parameters. ncnn has no schema, so its source is read.

python scripts/schemas/ncnn_tables.py SOURCE     # the unpacked sdist of ncnn, or a checkout
"""

import json
import re
import sys
from pathlib import Path

OUTPUT = Path(__file__).parents[2] / "src" / "modelglass" / "_formats" / "ncnn" / "layers.json"
LAYER = re.compile(r"(?m)^ncnn_add_layer\((\w+)")
PARAMETER = re.compile(r"(?m)^\s*(?:Mat )?(\w+(?:\[\d\])?) = pd\.get\((\d+), (.*)\);")
ENUM_MEMBER = re.compile(r"(?m)^\s+[A-Za-z]+_(\w+) = (\d+),?$")
ENUM_PARAMETERS = ("op_type", "operation", "pooling_type", "region_type")


def parameters(source: str, header: str) -> dict[str, list[object]]:
    """By number: the name, whether it is a float, and the names of its values if it has any."""
    members = {number: name for name, number in ENUM_MEMBER.findall(header)}
    table: dict[str, list[object]] = {}
    for name, number, _ in PARAMETER.findall(source):
        field = re.escape(name.partition("[")[0])
        is_float = re.search(rf"\bfloat {field}\b", header) is not None
        table[number] = [name, int(is_float), members if name in ENUM_PARAMETERS else {}]
    return table


if __name__ == "__main__":
    folder = Path(sys.argv[1], "src")
    lines = []
    for layer in LAYER.findall((folder / "CMakeLists.txt").read_text()):  # In order of type index.
        path = folder / "layer" / f"{layer.lower()}.cpp"
        table = parameters(path.read_text(), path.with_suffix(".h").read_text())
        lines.append(f'"{layer}":{json.dumps(table, separators=(",", ":"))}')
    OUTPUT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
