"""How slow tools say how far they are."""

from collections.abc import Callable

Progress = Callable[[int, int], object]
"""Takes the work done and the total, in elements. Raise from it to cancel."""


class Meter:
    """Adds up work, and passes the sum to a `Progress` if there is one."""

    def __init__(self, progress: Progress | None = None, total: int = 0) -> None:
        self.done = 0
        self.total = total
        self._progress = progress

    def advance(self, amount: int) -> None:
        self.done += amount
        if self._progress:
            self._progress(min(self.done, self.total), self.total)
