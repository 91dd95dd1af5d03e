"""Statistics of a tensor's real values, in one streamed pass."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modelglass._core.errors import FormatError
from modelglass._core.tensor import Tensor
from modelglass._core.values import chunks


@dataclass(frozen=True, slots=True)
class Stats:
    """`min`, `max`, `mean` and `std` cover the finite values, and are `None` if there are none.

    Complex values count by their magnitude.
    """

    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    nan: int
    inf: int
    zeros: int
    count: int
    first_nan: tuple[int, ...] | None
    first_inf: tuple[int, ...] | None


def statistics(tensor: Tensor, advance: Callable[[int], object] | None = None) -> Stats:
    """Raise `FormatError` for values that are not numbers. `advance` gets each chunk's size."""
    moments = _Moments()
    nan = inf = zeros = seen = 0
    first: dict[str, tuple[int, ...]] = {}
    for chunk in chunks(tensor):
        if chunk.dtype.kind not in "biufc":
            raise FormatError(f"{tensor.name}: {tensor.dtype} values have no statistics")
        size = chunk.size
        chunk = np.abs(chunk) if chunk.dtype.kind == "c" else chunk
        zeros += size - int(np.count_nonzero(chunk))
        if chunk.dtype.kind == "f" and not (finite := np.isfinite(chunk)).all():
            is_nan, is_inf = np.isnan(chunk), np.isinf(chunk)
            nan, inf = nan + int(is_nan.sum()), inf + int(is_inf.sum())
            for name, mask in (("nan", is_nan), ("inf", is_inf)):
                if name not in first and mask.any():
                    index = np.unravel_index(seen + int(mask.argmax()), tensor.shape)
                    first[name] = tuple(map(int, index))
            chunk = chunk[finite]
        moments.add(chunk.view(np.uint8) if chunk.dtype.kind == "b" else chunk)
        seen += size
        if advance:
            advance(size)
    return Stats(*moments.result(), nan, inf, zeros, seen, first.get("nan"), first.get("inf"))


class _Moments:
    """Merges chunks by their own means, which keeps the deviation exact far from zero."""

    def __init__(self) -> None:
        self.count = 0
        self.low, self.high = math.inf, -math.inf
        self.mean = self.squares = 0.0

    def add(self, chunk: NDArray[Any]) -> None:
        if not chunk.size:
            return
        number = float if chunk.dtype.kind == "f" else int
        self.low = min(self.low, number(chunk.min()))
        self.high = max(self.high, number(chunk.max()))
        with np.errstate(all="ignore"):
            wide = chunk.astype(np.float64)
            mean = float(wide.mean())
            wide -= mean
            squares = float(np.einsum("i,i", wide, wide))
        total, shift = self.count + chunk.size, mean - self.mean
        self.squares += squares + shift * (shift * (self.count * chunk.size / total))
        self.mean += shift * (chunk.size / total)
        self.count = total

    def result(self) -> tuple[float | None, float | None, float | None, float | None]:
        if not self.count:
            return None, None, None, None
        return self.low, self.high, self.mean, math.sqrt(self.squares / self.count)
