"""Order each layer so that few links cross: sweeps by barycentre, then swaps of neighbours."""

import itertools
import random
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator

from modelglass._tools.layout.layers import Vertex

Layers = list[list[Vertex]]
_FEWEST_SWEEPS = 4
_MOST_SWEEPS = 64
_PATIENCE = 4


def order(layers: Layers, effort: int) -> None:
    """`effort` is about how many times, in all, a vertex may be visited."""
    _depth_first(layers, downwards=True)
    sweeps = min(max(effort // sum(map(len, layers)), _FEWEST_SWEEPS), _MOST_SWEEPS)
    for stretch in _stretches(layers):
        _improve(stretch, sweeps)


def _stretches(layers: Layers) -> Iterator[Layers]:
    """The order on one side of a layer with a single vertex does not affect the other side."""
    cuts = [rank for rank, layer in enumerate(layers) if len(layer) == 1]
    for first, last in itertools.pairwise([0, *cuts, len(layers) - 1]):
        if len(layers[first]) + len(layers[last]) > 2 or last > first + 1:
            yield layers[first : last + 1]


def _improve(layers: Layers, sweeps: int) -> None:
    fewest, best = _crossings(layers), [layer[:] for layer in layers]
    chance = random.Random(0)
    recent, stale, restarts = fewest, 0, 0
    for sweep in range(sweeps):
        if not fewest:
            break
        if stale == _PATIENCE:
            restarts += 1
            for layer in layers:
                chance.shuffle(layer)
            _depth_first(layers, downwards=restarts % 2 == 0, chance=chance)
            recent, stale = 1 << 60, 0
        else:
            _sweep(layers, downwards=sweep % 2 == 0)
        for layer in layers if sweep % 2 else reversed(layers):
            _swap(layer, ties=sweep % 4 > 1)
        count = _crossings(layers)
        recent, stale = (count, 0) if count < recent else (recent, stale + 1)
        if count < fewest:
            fewest, best = count, [layer[:] for layer in layers]
    for layer, kept in zip(layers, best, strict=True):
        layer[:] = kept
        _number(layer)


def _depth_first(layers: Layers, *, downwards: bool, chance: random.Random | None = None) -> None:
    """An order that has no crossing in a tree. Blocks go before trunks, so those keep right."""
    top = layers[0][0].rank
    starts = [vertex for layer in (layers if downwards else layers[::-1]) for vertex in layer]
    waiting = set(starts)
    for layer in layers:
        layer.clear()
    stack = starts[::-1]
    while stack:
        vertex = stack.pop()
        if vertex not in waiting:
            continue
        waiting.remove(vertex)
        vertex.position = len(layers[vertex.rank - top])
        layers[vertex.rank - top].append(vertex)
        ahead = [(k.start_lean, k.lower.block is None, k.lower) for k in vertex.downs]
        behind = [(k.end_lean, k.upper.block is None, k.upper) for k in vertex.ups]
        for steps in (behind, ahead) if downwards else (ahead, behind):
            if len(steps) > 1:
                steps.sort(key=lambda step: (step[0], chance.random() if chance else step[1]))
            stack += [step[2] for step in reversed(steps)]


def _sweep(layers: Layers, *, downwards: bool) -> None:
    for layer in layers[1:] if downwards else layers[-2::-1]:
        if len(layer) < 2:
            continue
        centres = {}
        for vertex in layer:
            if places := (_above(vertex) if downwards else _below(vertex)):
                centres[vertex] = sum(places) / len(places)
        moving = iter(sorted(centres, key=centres.__getitem__))
        layer[:] = [next(moving) if vertex in centres else vertex for vertex in layer]
        _number(layer)


def _swap(layer: list[Vertex], *, ties: bool) -> None:
    """A swap that changes nothing here can move a crossing to where it comes undone."""
    if len(layer) < 2:
        return
    sides = {vertex: (sorted(_above(vertex)), sorted(_below(vertex))) for vertex in layer}
    for position in range(len(layer) - 1):
        left, right = layer[position], layer[position + 1]
        now = then = 0
        for ours, theirs in zip(sides[left], sides[right], strict=True):
            if len(ours) <= len(theirs):
                for place in ours:
                    now += bisect_left(theirs, place)
                    then += len(theirs) - bisect_right(theirs, place)
            else:
                for place in theirs:
                    then += bisect_left(ours, place)
                    now += len(ours) - bisect_right(ours, place)
        if then < now or (ties and then == now > 0):
            layer[position], layer[position + 1] = right, left
    _number(layer)


def _crossings(layers: Layers) -> int:
    count = 0
    for layer in layers[:-1]:
        links = sorted(
            (vertex.position + link.start_lean, link.lower.position + link.end_lean)
            for vertex in layer
            for link in vertex.downs
        )
        ends: list[float] = []
        for _, end in links:
            count += len(ends) - bisect_right(ends, end)
            insort(ends, end)
    return count


def _above(vertex: Vertex) -> list[float]:
    return [link.upper.position + link.start_lean for link in vertex.ups]


def _below(vertex: Vertex) -> list[float]:
    return [link.lower.position + link.end_lean for link in vertex.downs]


def _number(layer: list[Vertex]) -> None:
    for position, vertex in enumerate(layer):
        vertex.position = position
