"""Divide nodes by their scopes, after finding a scope for those that lack one."""

from collections.abc import Iterable

from modelglass._tools.hierarchy.order import tangled
from modelglass._tools.hierarchy.parts import Part, part_feeds
from modelglass._tools.hierarchy.wiring import Wiring

Scope = tuple[str, ...]
_SMALL_GROUP = 4


def assign_scopes(wiring: Wiring) -> list[Scope]:
    """A node with no scope joins the innermost group that holds all its neighbours."""
    nodes = wiring.graph.nodes
    scopes = [node.scope for node in nodes]
    loose = [index for index in wiring.order if not scopes[index]]
    if len(loose) == len(wiring.order):
        return scopes
    prepared: set[int] = set()  # These work on weights alone, and belong where those are used.
    for index in loose:
        reads = (value for value in wiring.reads[index] if value not in wiring.constants)
        if all(wiring.producer.get(value) in prepared for value in reads):
            prepared.add(index)
    pending = set(loose) - prepared
    for start in loose:
        if start in pending:
            cluster, around = _cluster(start, pending, prepared, scopes, wiring)
            for index in cluster:
                scopes[index] = around
    for index in reversed(loose):
        if index in prepared:
            scopes[index] = common_scope(scopes[taker] for taker in wiring.takers(index))
    return scopes


def _cluster(
    start: int, pending: set[int], prepared: set[int], scopes: list[Scope], wiring: Wiring
) -> tuple[list[int], Scope]:
    """Take from `pending` the nodes that are joined to `start`, and find the scope around them."""
    pending.remove(start)
    cluster = [start]
    around: set[Scope] = set()
    for index in cluster:
        if not wiring.declared.isdisjoint(
            [*wiring.reads[index], *wiring.graph.nodes[index].outputs]
        ):
            around.add(())
        for other in (*wiring.feeds[index], *wiring.takers(index)):
            if other in pending:
                pending.remove(other)
                cluster.append(other)
            elif scopes[other] and other not in prepared:
                around.add(scopes[other])
    return cluster, common_scope(around)


def common_scope(scopes: Iterable[Scope]) -> Scope:
    distinct = set(scopes)
    if len(distinct) < 2:
        return next(iter(distinct), ())
    low, high = min(distinct), max(distinct)
    differing = (n for n, (a, b) in enumerate(zip(low, high, strict=False)) if a != b)
    return low[: next(differing, len(low))]


def split_by_scope(part: Part, scopes: list[Scope], wiring: Wiring) -> list[Part]:
    """One part for each next step of the scopes, and one for each node that has no next step."""
    depth = part.depth
    by_step: dict[str | int, list[int]] = {}
    for index in part.members:
        scope = scopes[index]
        by_step.setdefault(scope[depth] if len(scope) > depth else index, []).append(index)
    parts = []
    for members in by_step.values():
        if len(members) == 1:
            parts.append(Part("op", "", members))
        else:
            shared = common_scope(map(scopes.__getitem__, members))
            parts.append(Part("scope", scope_label(shared[depth:]), members, len(shared)))
    return _untangle(parts, wiring)


def scope_label(steps: Iterable[str]) -> str:
    """Steps joined by slashes, without one that the next repeats, as in layer1/layer1.0."""
    kept: list[str] = []
    for step in steps:
        if kept and step.startswith(f"{kept[-1]}."):
            kept.pop()
        kept.append(step)
    return "/".join(kept)


def _untangle(parts: list[Part], wiring: Wiring) -> list[Part]:
    """Dissolve a small group that is used at two points, and so would draw a false loop."""
    if len(parts) < 2 or not any(1 < len(part.members) <= _SMALL_GROUP for part in parts):
        return parts
    feeds = wiring.feeds
    suspects = {
        number
        for number, part in enumerate(parts)
        if 1 < len(part.members) <= _SMALL_GROUP
        and any(source not in part.members for i in part.members[1:] for source in feeds[i])
    }
    looping = suspects and suspects & tangled(part_feeds(parts, wiring))
    found: list[Part] = []
    for number, part in enumerate(parts):
        found += [Part("op", "", [i]) for i in part.members] if number in looping else [part]
    return found
