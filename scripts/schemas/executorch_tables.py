"""Write the ExecuTorch reader's tables from the installed executorch. Needs flatc too."""

import json
from pathlib import Path
from typing import Any

import executorch.exir
import executorch.exir.passes._quant_patterns_and_replacements  # Registers the quantised ops.
import torch
import yaml
from flatbuffers_tables import generate

PACKAGE = Path(executorch.exir.__file__).parent.parent
FOLDER = Path(__file__).parents[2] / "src" / "modelglass" / "_formats" / "executorch"
SCHEMAS = {
    "program.json": "schema/program.fbs",
    "flat_tensor.json": "extension/flat_tensor/serialize/flat_tensor.fbs",
    "xnnpack.json": "backends/xnnpack/serialization/runtime_schema.fbs",
}
KERNEL_LISTS = ("kernels/portable/functions.yaml", "kernels/quantized/quantized.yaml")
PRIMITIVES = ("executorch_prim::", "aten::sym_size", "aten::sym_numel", "aten::_local_scalar_dense")


def kernel_entries() -> list[dict[str, Any]]:
    return [row for path in KERNEL_LISTS for row in yaml.safe_load((PACKAGE / path).read_text())]


def argument_names() -> dict[str, str]:
    """For each kernel, the names of its arguments with spaces between them."""
    entries = kernel_entries()
    wanted = {f"aten::{entry['op']}" for entry in entries if "op" in entry}
    declared = [torch._C.parse_schema(entry["func"]) for entry in entries if "func" in entry]
    names = {}
    for schema in [*torch._C._jit_get_all_schemas(), *declared]:
        key = f"{schema.name}.{schema.overload_name}".rstrip(".")
        if key in wanted or key.startswith(PRIMITIVES) or any(schema is s for s in declared):
            names[key] = " ".join(argument.name for argument in schema.arguments)
    return dict(sorted(names.items()))


if __name__ == "__main__":
    for name, schema in SCHEMAS.items():
        generate(PACKAGE / schema, FOLDER / name)
    (FOLDER / "arguments.json").write_text(json.dumps(argument_names(), indent=0) + "\n")
