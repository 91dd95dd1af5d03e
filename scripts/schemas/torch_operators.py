"""Write the names and kinds of the arguments of PyTorch's operators. It needs torch."""

import json
from pathlib import Path
from typing import Any

import torch

TARGET = Path(__file__).parents[2] / "src/modelglass/_formats/pytorch/operators.json"
DOMAINS = ("aten::", "quantized::", "prim::")
LEFT_OUT = (
    "backward",
    "_foreach",
    "_fused_",
    "_test",
    "miopen",
    "_sparse_",
    "_nested_",
    "special_",
)


def kind(argument: Any) -> str:
    name = str(argument.type).removeprefix("Optional[")
    if name.startswith("List"):
        return "l"
    if name.startswith("bool"):
        return "b"
    if name.startswith(("int", "float", "number", "complex")):
        return "n"
    return "s" if name.startswith(("str", "Device")) else "t"


def overload(schema: Any) -> str:
    """Keyword-only arguments are left out, since saved code names them."""
    positional = [argument for argument in schema.arguments if not argument.kwarg_only]
    return " ".join(f"{'input' if a.name == 'self' else a.name}:{kind(a)}" for a in positional)


def main() -> None:
    table: dict[str, set[str]] = {}
    for schema in torch._C._jit_get_all_schemas():
        wanted = schema.name.startswith(DOMAINS) and not any(w in schema.name for w in LEFT_OUT)
        if wanted and (text := overload(schema)):
            table.setdefault(schema.name, set()).add(text)
    # The first overload that fits is used, so those that take the most tensors come first.
    ordered = {
        name: sorted(texts, key=lambda text: (-text.count(":t"), len(text), text))
        for name, texts in sorted(table.items())
    }
    TARGET.write_text(json.dumps(ordered, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
