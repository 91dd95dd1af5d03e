"""Open any machine-learning model file, with no framework installed and without running it.

with modelglass.open("model.onnx") as model:
    model.tensors["fc.weight"].numpy()
"""

import importlib
from typing import TYPE_CHECKING

from modelglass._core import (
    Data,
    Error,
    FormatError,
    Graph,
    LimitError,
    Limits,
    Model,
    Node,
    Object,
    Quantization,
    Table,
    Tensor,
    UnknownFormatError,
    Value,
)
from modelglass._core.version import VERSION as _VERSION
from modelglass._formats import open
from modelglass._formats.format import Format, Probe
from modelglass._io import Folder, Source

if TYPE_CHECKING:
    from modelglass._core.finding import Finding
    from modelglass._core.statistics import Stats
    from modelglass._export import Exported, export
    from modelglass._tools.check import CheckReport, check
    from modelglass._tools.diff import Change, Changes, Diff, NodeChange, TensorChange, diff
    from modelglass._tools.inventory import Inventory, InventoryRow, inventory
    from modelglass._tools.scan import Import, ScannedFile, ScanReport, scan
    from modelglass._tools.summary import Port, Size, Summary, summarize
    from modelglass._viewer import Viewer, view

__version__ = _VERSION

__all__ = [
    "Change", "Changes", "CheckReport", "Data", "Diff", "Error", "Exported", "Finding", "Folder",
    "Format", "FormatError", "Graph", "Import", "Inventory", "InventoryRow", "LimitError", "Limits",
    "Model", "Node", "NodeChange", "Object", "Port", "Probe", "Quantization", "ScanReport",
    "ScannedFile", "Size", "Source", "Stats", "Summary", "Table", "Tensor", "TensorChange",
    "UnknownFormatError", "Value", "Viewer", "check", "diff", "export", "inventory", "open", "scan",
    "summarize", "view",
]  # fmt: skip

# Loaded on first use, so that listing a file imports neither NumPy nor the server.
_LAZY = {
    "_core.finding": ["Finding"],
    "_core.statistics": ["Stats"],
    "_export": ["Exported", "export"],
    "_tools.check": ["CheckReport", "check"],
    "_tools.diff": ["Change", "Changes", "Diff", "NodeChange", "TensorChange", "diff"],
    "_tools.inventory": ["Inventory", "InventoryRow", "inventory"],
    "_tools.scan": ["Import", "ScanReport", "ScannedFile", "scan"],
    "_tools.summary": ["Port", "Size", "Summary", "summarize"],
    "_viewer": ["Viewer", "view"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(importlib.import_module(f"modelglass.{module}"), name)
        raise AttributeError(f"module 'modelglass' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
