"""Divide a model's tensors into a few named blocks, to say where the size is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from modelglass._core import Model, Tensor
from modelglass._core.model import all_graphs
from modelglass._tools.sizes import Share

_STEPS = re.compile(r"[^./]+")
_DOMINANT = 0.75  # A block with more than this share of the bytes says too little, and is split.
_MAX_SPLITS = 12
_MAX_PARTS = 16


@dataclass(slots=True)
class _Block:
    name: str
    depth: int
    keys: list[str] = field(default_factory=list)


def name_steps(name: str) -> list[str]:
    """The parts of a dotted or slashed name."""
    return _STEPS.findall(name) or [name]


def blocks_of(model: Model, shares: Mapping[str, Share]) -> dict[str, list[str]]:
    """The keys in each block. Numbered siblings make one block, such as `layers.0-31.mlp`."""
    optimizer = [key for key, share in shares.items() if share.role == "optimizer"]
    rest = [key for key, share in shares.items() if share.role != "optimizer"]
    paths = _paths(model, rest)

    def weight(block: _Block) -> int:
        return sum(shares[key].bytes for key in block.keys)

    total = weight(_Block("", 0, rest))
    blocks = _split(_Block("", 0, rest), paths)
    for _ in range(_MAX_SPLITS if blocks else 0):
        largest = max(blocks, key=weight)
        parts = _split(largest, paths)
        is_layer = all(len(paths[key]) <= largest.depth + 1 for key in largest.keys)
        too_fine = len(blocks) > 1 and (is_layer or len(parts) > _MAX_PARTS)
        if weight(largest) <= _DOMINANT * total or too_fine:
            break
        blocks = [block for block in blocks if block is not largest] + parts
    result: dict[str, list[str]] = {"optimizer": optimizer} if optimizer else {}
    for block in blocks:
        result.setdefault(block.name, []).extend(block.keys)
    return result


def _paths(model: Model, keys: list[str]) -> dict[str, list[str]]:
    """Exporters give weights names like `onnx::MatMul_812`, so a user's scope comes first."""
    scopes: dict[Tensor, tuple[str, ...]] = {}
    for graph in all_graphs(model, structure=False):
        for node in graph.nodes if graph.kind == "computation" else ():
            for value in (*node.inputs, *node.outputs) if node.scope else ():
                if value and value.tensor is not None:
                    scopes.setdefault(value.tensor, node.scope)
    return {
        key: [*name_steps(".".join(scope)), name_steps(key)[-1]]
        if (scope := scopes.get(model.tensors[key]))
        else name_steps(key)
        for key in keys
    }


def _split(block: _Block, paths: Mapping[str, list[str]]) -> list[_Block]:
    steps: dict[str, list[str]] = {}
    for key in block.keys:
        path = paths[key]
        steps.setdefault(path[block.depth] if block.depth < len(path) else "", []).append(key)
    numbers = [step for step in steps if step.isascii() and step.isdigit() and len(step) < 10]
    # At the top, the numbers are all that there is to tell the layers apart.
    if len(numbers) > (1 if block.depth else _MAX_PARTS):
        merged = [key for number in numbers for key in steps.pop(number)]
        steps.setdefault(f"{min(numbers, key=int)}-{max(numbers, key=int)}", []).extend(merged)
    return [
        _Block(".".join(filter(None, (block.name, step))), block.depth + 1, keys)
        for step, keys in steps.items()
    ]
