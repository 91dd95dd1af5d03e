"""The data model. It knows no file format, and importing it imports no NumPy.

Its classes are written out, since `dataclasses` would add a seventh to the time of a listing.
"""

from modelglass._core.code import code_entry
from modelglass._core.data import Data, Object, Table
from modelglass._core.errors import Error, FormatError, LimitError, UnknownFormatError
from modelglass._core.graph import Graph, Namespace, Node, Shape, Value
from modelglass._core.limits import Limits
from modelglass._core.model import Model
from modelglass._core.storage import Blocks, Computed, Dense, Mapped, Missing, Sparse, Storage
from modelglass._core.tensor import Quantization, Tensor

__all__ = [
    "Blocks", "Computed", "Data", "Dense", "Error", "FormatError", "Graph",
    "LimitError", "Limits", "Mapped", "Missing", "Model", "Namespace", "Node", "Object",
    "Quantization", "Shape", "Sparse", "Storage", "Table", "Tensor", "UnknownFormatError",
    "Value", "code_entry",
]  # fmt: skip
