"""Which groups to open. Each function gives a set of ids.

A closed stack whose first repeat is open is drawn as that one repeat, standing for them all.
"""

import heapq

from modelglass._tools.hierarchy.division import SMALL_GRAPH
from modelglass._tools.hierarchy.items import Item

_FIRST_SCREEN = 20
"""Cards that can be read without zooming in."""
_FEWEST_CARDS = 4
_MOST_OPEN = 500_000
"""Functions that call each other twice over can unfold into more cards than the file has bytes."""


def default_open(root: Item) -> set[str]:
    """Open the largest groups for as long as the picture can be taken in at a glance."""
    whole = _size(root, SMALL_GRAPH + 1)
    if whole <= SMALL_GRAPH:
        return open_to_depth(root, None)
    opened: set[str] = set()
    cards = len(root.children)
    queue: list[tuple[int, str, Item]] = []
    largest = 0

    def offer(items: list[Item]) -> None:
        for item in items:
            if item.kind != "op" and not item.repeated:
                heapq.heappush(queue, (-_size(item, 2000), item.id, item))

    offer(root.children)
    while queue and len(opened) < _FIRST_SCREEN:
        negative_size, _, item = heapq.heappop(queue)
        largest = max(largest, -negative_size)
        shown = item.children[0] if item.kind == "stack" else item
        after = cards + len(shown.children) - 1
        limit = _FIRST_SCREEN if cards >= _FEWEST_CARDS else SMALL_GRAPH
        minor = cards >= _FIRST_SCREEN // 2 and -negative_size * 20 < largest
        if shown.kind != "op" and after <= limit and not minor:
            opened.add(shown.id)
            cards = after
            offer(shown.children)
    return opened


def open_to_depth(root: Item, depth: int | None) -> set[str]:
    """Open `depth` levels of groups below `root`, or all of them.

    Up to a depth, one repeat stands for its stack. With `None`, every repeat is shown.
    """
    opened: set[str] = set()
    pending = [(child, 1) for child in root.children]
    for item, level in pending:
        if item.kind == "op" or item.repeated or (depth is not None and level > depth):
            continue
        if len(pending) > _MOST_OPEN:
            break
        if item.kind == "stack" and depth is not None and item.children[0].kind != "op":
            item = item.children[0]
        opened.add(item.id)
        below = level if item.kind == "call" and len(item.inner) > 1 else level + 1
        pending += [(child, below) for child in item.children]
    return opened


def revealing(item: Item) -> set[str]:
    """What must be open for `item` to be seen."""
    return {each.id for each in item.ancestors()[1:]}


def _size(item: Item, enough: int) -> int:
    """The ops within an item, counting those of a function at each call, up to about `enough`."""
    size = 0
    pending = [(item.site.wiring, item.members)]
    for wiring, members in pending:
        size += len(members)
        if size >= enough or len(pending) > enough:
            return max(size, enough)
        for index in members if wiring.bodies else ():
            inner = (item.site.shared.wiring(body) for _, body in wiring.bodies.get(index, ()))
            pending += [(each, each.order) for each in inner]
    return size
