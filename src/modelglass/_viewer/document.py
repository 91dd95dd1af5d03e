"""One version of an open model, with what has been worked out about it so far."""

from __future__ import annotations

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Concatenate, ParamSpec, TypeVar

from modelglass._core import Error, Model

Json = dict[str, Any]

_P = ParamSpec("_P")
_T = TypeVar("_T")


class NotFoundError(Error):
    """The page asked for something that this model does not have."""


class Document:
    """Every tab shares it, so it holds answers and never a tab's state."""

    def __init__(self, model: Model, version: int = 1) -> None:
        self.model = model
        self.version = version
        self._shelves: dict[object, OrderedDict[Hashable, _Slot]] = {}
        self._lock = threading.Lock()

    def _slot(self, shelf: object, key: Hashable, keep: int) -> _Slot:
        with self._lock:
            slots = self._shelves.setdefault(shelf, OrderedDict())
            slot = slots.setdefault(key, _Slot())
            slots.move_to_end(key)
            if len(slots) > keep:
                slots.popitem(last=False)
            return slot


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.held: list[Any] = []


def remembered(
    keep: int = 1,
) -> Callable[[Callable[Concatenate[Document, _P], _T]], Callable[Concatenate[Document, _P], _T]]:
    """Keep a function's last `keep` results with the document, by its positional arguments.

    Callers who ask at the same time share one computation. If that fails or is cancelled, the
    next in line starts its own.
    """

    def decorate(
        function: Callable[Concatenate[Document, _P], _T],
    ) -> Callable[Concatenate[Document, _P], _T]:
        @functools.wraps(function)
        def recall(document: Document, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
            slot = document._slot(function, args, keep)
            with slot.lock:
                if not slot.held:
                    slot.held.append(function(document, *args, **kwargs))
            result: _T = slot.held[0]
            return result

        return recall

    return decorate
