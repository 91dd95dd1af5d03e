"""Write the names of every ONNX operator's inputs and outputs, by domain and version.

Needs the onnx package, and onnxruntime for the operators that its optimisers put in models.
"""

import json
from pathlib import Path
from typing import Any

import onnx.defs
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

TARGET = Path(__file__).parents[2] / "src/modelglass/_formats/onnx/operators.json"


def slots(parameters: list[Any]) -> str:
    """Names joined by commas. A star marks the last one as repeating."""
    variadic = parameters and str(parameters[-1].option).endswith("Variadic")
    return ",".join(parameter.name for parameter in parameters) + ("*" if variadic else "")


def main() -> None:
    schemas = list(onnx.defs.get_all_schemas_with_history())
    standard = {(schema.domain, schema.name) for schema in schemas}
    schemas += [
        schema
        for schema in get_all_operator_schema()
        # TensorRT's plug-ins are declared there, but their code comes from elsewhere.
        if (schema.domain, schema.name) not in standard and not schema.name.endswith("_TRT")
    ]
    table: dict[str, dict[str, list[list[Any]]]] = {}
    for schema in sorted(schemas, key=lambda s: (s.domain, s.name, s.since_version)):
        versions = table.setdefault(schema.domain or "ai.onnx", {}).setdefault(schema.name, [])
        signature = [slots(schema.inputs), slots(schema.outputs)]
        if not versions or versions[-1][1:] != signature:
            versions.append([schema.since_version, *signature])
    TARGET.write_text(json.dumps(table, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
