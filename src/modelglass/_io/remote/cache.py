"""Turn the many small reads of a header into few requests."""

import threading
from abc import abstractmethod
from collections import OrderedDict

from modelglass._io.backing import Backing
from modelglass._io.session import Session

BLOCK_BYTES = 1 << 16
_KEPT_BLOCKS = 384
_MAX_AHEAD_BLOCKS = 128
_DIRECT_BYTES = 2 << 20
_MAX_REQUEST_BYTES = 32 << 20


class CachedBacking(Backing):
    """Reads ahead by as much as it has just read in sequence, so at most half is wasted.

    A large read is of a tensor. It fetches exactly that, and is not kept.
    """

    def __init__(self, session: Session, label: str, size: int, head: bytes = b"") -> None:
        super().__init__(session)
        self.label = label
        self.known_size = session.files[label] = size
        self._lock = threading.Lock()
        self._blocks = OrderedDict({0: head} if len(head) == min(size, BLOCK_BYTES) else {})
        self._run = range(len(self._blocks))

    @abstractmethod
    def fetch(self, start: int, stop: int) -> bytes:
        """Exactly these bytes of the version that was opened, or an `Error`."""

    def identity(self) -> str:
        return self.label

    def read_into(self, offset: int, buffer: memoryview) -> int:
        self.session.check_open()
        stop = min(offset + len(buffer), self.size())
        at = offset
        while at < stop:
            index, skip = divmod(at, BLOCK_BYTES)
            if stop - at >= _DIRECT_BYTES and index not in self._blocks:
                piece = self.fetch(at, min(stop, at + _MAX_REQUEST_BYTES))
            else:
                piece = self._block(index, -(-stop // BLOCK_BYTES))[skip : skip + stop - at]
            buffer[at - offset : at - offset + len(piece)] = piece
            at += len(piece)
        return at - offset

    def _block(self, index: int, wanted_to: int) -> bytes:
        with self._lock:
            if index not in self._blocks:
                self._load(index, min(wanted_to, index + _MAX_AHEAD_BLOCKS))
            self._blocks.move_to_end(index)
            return self._blocks[index]

    def _load(self, first: int, end: int) -> None:
        run_start = self._run.start if first == self._run.stop else first
        end = max(end, first + min(first - run_start, _MAX_AHEAD_BLOCKS))
        end = next((index for index in range(first, end) if index in self._blocks), end)
        content = self.fetch(first * BLOCK_BYTES, min(end * BLOCK_BYTES, self.size()))
        for index, start in enumerate(range(0, len(content), BLOCK_BYTES), first):
            self._blocks[index] = content[start : start + BLOCK_BYTES]
        self._run = range(run_start, end)
        while len(self._blocks) > _KEPT_BLOCKS:
            self._blocks.popitem(last=False)
