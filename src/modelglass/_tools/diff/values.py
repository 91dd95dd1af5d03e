"""Measure how far apart the real values of two tensors of one shape are."""

import hashlib
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from modelglass._core import Tensor
from modelglass._core.statistics import dot, safe_exponent
from modelglass._core.values import CHUNK_ELEMENTS, Array, chunks
from modelglass._tools.describe import describe
from modelglass._tools.diff.data import DataComparer

_HEAD_ELEMENTS = 1 << 10
_NUMBERS = "biufc"


@dataclass(slots=True)
class Distance:
    """Sums of products are fractions, which hold what would overflow a float."""

    differing: int = 0
    special: int = 0
    """Elements that became, or stopped being, NaN or infinite."""
    numeric: bool = True
    max_abs: float = 0.0
    old_old: Fraction = Fraction()
    old_new: Fraction = Fraction()
    new_new: Fraction = Fraction()
    gap_gap: Fraction = Fraction()

    @property
    def relative_l2(self) -> float:
        if not self.old_old:
            return math.inf if self.gap_gap else 0.0
        ratio = self.gap_gap / self.old_old
        return math.sqrt(ratio) if ratio < 1 << 1000 else math.inf

    @property
    def cosine(self) -> float | None:
        if not (self.old_old and self.new_new):
            return None
        size = math.sqrt(min(self.old_new**2 / (self.old_old * self.new_new), Fraction(1)))
        return size if self.old_new >= 0 else -size


def distance(
    old: Tensor, new: Tensor, atol: float, rtol: float, advance: Callable[[int], object]
) -> Distance:
    total = Distance()
    scratch = np.empty((3, min(old.size, CHUNK_ELEMENTS)))  # Fresh arrays would cost page faults.
    with np.errstate(all="ignore"):
        for before, after in zip(chunks(old), chunks(new), strict=True):
            if before.dtype.kind in _NUMBERS and after.dtype.kind in _NUMBERS:
                _add_numbers(total, *_with_gap(before, after, scratch), atol, rtol)
            else:
                total.numeric = False
                total.differing += _differing_items(before, after)
            advance(before.size)
    return total


def content_key(tensor: Tensor, *, whole: bool) -> bytes:
    """A hash that equal real values share, of all of them or of the first few."""
    digest = hashlib.sha256()
    pieces: Iterator[Array] = chunks(tensor)
    if not whole:
        pieces = itertools.islice(chunks(tensor, "real", _HEAD_ELEMENTS), 1)
    for piece in pieces:
        if piece.dtype.kind in _NUMBERS:
            with np.errstate(all="ignore"):
                digest.update((_wide(piece) + 0.0).data)  # Adding zero makes -0.0 into 0.0.
        else:
            digest.update(ascii(list(map(describe, piece.tolist()))).encode())
    return digest.digest()


def _wide(chunk: Array) -> Array:
    return chunk.astype(np.complex128 if chunk.dtype.kind == "c" else np.float64)


def _with_gap(before: Array, after: Array, scratch: Array) -> tuple[Array, Array, Array]:
    """Both chunks in double precision, and the size of each difference."""
    if "c" in (before.dtype.kind, after.dtype.kind):
        old, new = before.astype(np.complex128), after.astype(np.complex128)
        return old, new, np.abs(new - old)
    old, new, gap = scratch[:, : before.size]
    old[:], new[:] = before, after
    if all(side.dtype.kind in "iu" and side.itemsize == 8 for side in (before, after)):
        # Not every 64-bit integer is a float64, but each half of one is.
        high = _wide(after >> 32) - _wide(before >> 32)
        gap = high * 2**32 + (_wide(after & 0xFFFFFFFF) - _wide(before & 0xFFFFFFFF))
    else:
        np.subtract(new, old, out=gap)
    return old, new, np.abs(gap, out=gap)


def _add_numbers(
    total: Distance, old: Array, new: Array, gap: Array, atol: float, rtol: float
) -> None:
    largest = float(gap.max())
    if not math.isfinite(largest):
        finite = np.isfinite(old) & np.isfinite(new)
        alike = (old == new) | (np.isnan(old) & np.isnan(new))
        special = int(np.count_nonzero(~finite & ~alike))
        total.special += special
        total.differing += special
        old, new, gap = old[finite], new[finite], gap[finite]
        largest = float(gap.max(initial=0))
    total.max_abs = max(total.max_abs, largest)
    if largest > atol:
        allowed = atol + rtol * np.abs(old) if rtol else atol
        total.differing += int(np.count_nonzero(gap > allowed))
    _add_products(total, old.view(np.float64), new.view(np.float64), gap)


def _add_products(total: Distance, old: Array, new: Array, gap: Array) -> None:
    squares, unit = (dot(old, old), dot(new, new)), Fraction(1)
    if not 1e-200 < max(squares) < 1e200:
        exponent = safe_exponent(float(np.abs([old, new]).max(initial=0)))
        old, new = np.ldexp(old, -exponent), np.ldexp(new, -exponent)
        squares, unit, gap = (dot(old, old), dot(new, new)), Fraction(4) ** exponent, new - old
    total.old_old += Fraction(squares[0]) * unit
    total.new_new += Fraction(squares[1]) * unit
    total.old_new += Fraction(dot(old, new)) * unit
    total.gap_gap += Fraction(dot(gap, gap)) * unit


def _differing_items(before: Array, after: Array) -> int:
    """Text, dates, records and objects are equal or not."""
    flat = before.dtype == after.dtype and not before.dtype.hasobject
    if flat and before.tobytes() == after.tobytes():
        return 0
    comparer = DataComparer(_same_values)
    pairs = zip(_items(before), _items(after), strict=True)
    return sum(next(comparer.changes(old, new), None) is not None for old, new in pairs)


def _items(chunk: Array) -> list[object]:
    return list(chunk.tolist() if chunk.dtype.kind in "OSU" else map(str, chunk))


def _same_values(old: Tensor, new: Tensor) -> bool:
    """For arrays within an array of objects, which could hold the outer array in turn."""
    if old.shape != new.shape:
        return False
    return content_key(old, whole=True) == content_key(new, whole=True)
