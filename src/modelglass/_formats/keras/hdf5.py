"""The datasets and attributes of an HDF5 file, and nothing outside that file.

HDF5 can name other files in four ways: links, external storage, virtual datasets and filter
plug-ins. The library follows them on use, so each is ruled out before its object is touched.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np
from h5py import h5d, h5l, h5o, h5t, h5z

from modelglass._core import Data, Dense, FormatError, Missing, Model, Storage, Tensor
from modelglass._core.dtypes import DTYPES, carrier
from modelglass._io import Source

if TYPE_CHECKING:
    from modelglass._core.storage import Array, Read

_BUILT_IN_FILTERS = {
    h5z.FILTER_DEFLATE, h5z.FILTER_SHUFFLE, h5z.FILTER_FLETCHER32, h5z.FILTER_LZF,
    h5z.FILTER_SCALEOFFSET,
}  # fmt: skip
_CHUNK_CACHE_BYTES = 64 << 20
# What h5py turns the library's error codes into.
_LIBRARY_ERRORS = (
    OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError,
)  # fmt: skip


@dataclass
class Contents:
    """Both are keyed by path, without a leading slash. The root group's path is empty."""

    tensors: dict[str, Tensor] = field(default_factory=dict)
    attributes: dict[str, dict[str, Data]] = field(default_factory=dict)


def read_contents(source: Source, model: Model, contents: Contents) -> None:
    """Add the file to `contents`. What cannot be read becomes a finding of `model`."""
    with _translated(source), h5py.File(source.stream(), "r") as file:
        stack = [("", file["/"].id, 0)]
        entered = {h5o.get_info(stack[0][1]).addr}
        while stack:
            path, group, depth = stack.pop()
            source.limits.check("depth", depth, "nesting of HDF5 groups")
            with _reported(source, model, path):
                contents.attributes[path] = _attributes(h5py.Group(group))
            inner = []
            for name, link in _links(source, model, path, group):
                # Keras 2 on Windows joined the parts of a path with backslashes.
                child = f"{path}/{_text(name)}".replace("\\", "/").removeprefix("/")
                with _reported(source, model, child):
                    item = h5o.open(group, name)
                    if isinstance(item, h5d.DatasetID):
                        _add_dataset(source, model, contents, child, item)
                    elif isinstance(item, h5py.h5g.GroupID) and link not in entered:
                        entered.add(link)
                        inner.append((child, item, depth + 1))
            stack += reversed(inner)


def _links(source: Source, model: Model, path: str, group: Any) -> list[tuple[bytes, int]]:
    """The name and address of each object that is really in the group."""
    links: list[tuple[bytes, int, int]] = []
    with _reported(source, model, path):
        group.links.iterate(lambda name, info: links.append((name, info.type, info.u)), info=True)
    for name, kind, _ in links:
        if kind != h5l.TYPE_HARD:
            subject = f"{path}/{_text(name)}".removeprefix("/")
            if kind == h5l.TYPE_SOFT:
                model.warn("link", "this soft link was not followed", subject)
            else:
                model.warn("link", "this external link to another file was not followed", subject)
    return [(name, address) for name, kind, address in links if kind == h5l.TYPE_HARD]


def _attributes(item: Any) -> dict[str, Data]:
    return {_text(name): _plain(item.attrs[name]) for name in item.attrs}


def _plain(value: Any) -> Data:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes | str):
        return _text(value)
    return value if isinstance(value, int | float | complex) else None


def _text(value: bytes | str) -> str:
    raw = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return raw.decode(errors="backslashreplace")


def _add_dataset(source: Source, model: Model, contents: Contents, path: str, item: Any) -> None:
    if item.get_create_plist().get_layout() == h5d.VIRTUAL:
        # Even asking for its shape would open the files that it names.
        model.warn("link", "this virtual dataset lies in other files, and was not read", path)
        return
    attributes = contents.attributes[path] = _attributes(h5py.Dataset(item))
    dtype = _dtype_name(item.dtype, attributes.get("dtype"))
    shape = (0,) if item.shape is None else item.shape
    contents.tensors[path] = Tensor(path, dtype, shape, _storage(source, item, dtype))


def _dtype_name(stored: np.dtype[Any], stated: Data) -> str:
    if h5py.check_string_dtype(stored):
        return "string"
    # Keras stores a dtype that HDF5 lacks as opaque bytes, and names it in an attribute.
    is_opaque = stored.kind == "V" and not stored.names and not stored.shape
    if is_opaque and isinstance(stated, str) and stated in DTYPES:
        return stated if DTYPES[stated].bits == stored.itemsize * 8 else stored.name
    return stored.name


def _storage(source: Source, item: Any, dtype: str) -> Storage:
    plan, stored = item.get_create_plist(), item.dtype
    if plan.get_external_count():
        return Missing("its values are in external storage, another file, which is never read")
    filters = {plan.get_filter(index)[0] for index in range(plan.get_nfilters())}
    if foreign := filters - _BUILT_IN_FILTERS:
        return Missing(f"it needs HDF5 filter {min(foreign)}, a plug-in, which is never loaded")
    if dtype != "string" and (stored.hasobject or stored.shape):
        return Missing(f"cannot decode {stored} values", code="unknown-dtype", severity="warning")
    offset = item.get_offset()
    if dtype in DTYPES and offset is not None and item.get_storage_size():
        kind = item.get_type()
        if stored.kind == "V" or kind == h5t.py_create(stored, logical=True):
            order = ">" if stored.byteorder == ">" else "<"
            return Dense(source.slice(offset, item.get_storage_size()), byte_order=order)  # type: ignore[arg-type]
    return _Dataset(source, h5py.h5i.get_name(item), item.get_storage_size())


class _Dataset(Storage):
    """Values that only the library can find: chunked, compressed, or text."""

    def __init__(self, file: Source, path: bytes, nbytes: int) -> None:
        self._file = file
        self._path = path
        self._nbytes = nbytes

    def size(self, dtype: str, elements: int) -> int:
        return self._nbytes

    def reader(self, dtype: str) -> Read:
        with _translated(self._file):
            file = h5py.File(self._file.stream(), "r", rdcc_nbytes=_CHUNK_CACHE_BYTES)
            dataset = file[self._path]
            chunk_bytes = math.prod(dataset.chunks or ()) * dataset.dtype.itemsize
        self._file.limits.check("expanded_bytes", chunk_bytes, "bytes in one HDF5 chunk")

        def read(start: int, count: int) -> Array:
            with _translated(self._file):
                slabs = _slabs(dataset.shape, start, start + count) if count else ()
                parts = [np.asarray(dataset[slab], dataset.dtype).reshape(-1) for slab in slabs]
                flat = np.concatenate(parts or [np.empty(0, dataset.dtype)])
            if dtype == "string":
                return np.array([_text(item) for item in flat.tolist()], object)
            if flat.dtype.kind == "V" and dtype in DTYPES:
                return flat.view(carrier(dtype))
            return flat.astype(flat.dtype.newbyteorder("="), copy=False)

        return read


def _slabs(shape: tuple[int, ...], start: int, stop: int) -> Iterator[tuple[Any, ...]]:
    """Cover a run of flat positions with indices, in order."""
    if not shape:
        yield ()
        return
    row = math.prod(shape[1:])
    while start < stop:
        index, within = divmod(start, row)
        if within or stop - start < row:
            end = min(within + stop - start, row)
            yield from ((index, *inner) for inner in _slabs(shape[1:], within, end))
            start += end - within
        else:
            yield (slice(index, stop // row),)
            start = stop // row * row


@contextmanager
def _translated(source: Source) -> Iterator[None]:
    try:
        yield
    except _LIBRARY_ERRORS as error:
        state = "truncated" if "truncated" in str(error) else "damaged"
        raise FormatError(f"{source.name or 'the HDF5 file'} is {state}: {error}") from error


@contextmanager
def _reported(source: Source, model: Model, path: str) -> Iterator[None]:
    try:
        with _translated(source):
            yield
    except FormatError as error:
        model.report("error", "unread", str(error), path)
