"""Divide nodes by their scopes, after finding a scope for those that lack one."""

from collections.abc import Iterable

from modelglass._tools.hierarchy.loops import untangle
from modelglass._tools.hierarchy.parts import Part
from modelglass._tools.hierarchy.wiring import Wiring

Scope = tuple[str, ...]
_FEW_NODES = 8


def assign_scopes(wiring: Wiring) -> list[Scope]:
    """A node with no scope joins the innermost group that holds all its neighbours."""
    nodes = wiring.graph.nodes
    scopes = [node.scope for node in nodes]
    if wiring.graph.kind == "structure":  # A layer's own weights go beside those of its parts.
        known = {".".join(scope): scope for scope in scopes}
        scopes = [known.get(node.name, node.scope) for node in nodes]
    for index in wiring.order:
        # Quantisers name this node after what it reads, but it serves the nodes that follow.
        serves = nodes[index].category == "quantisation" and len(nodes[index].outputs) > 1
        if serves and (around := common_scope(scopes[i] for i in wiring.takers(index))):
            scopes[index] = around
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
    before: set[Scope] = set()
    after: set[Scope] = set()
    for index in cluster:
        node = wiring.graph.nodes[index]
        if not wiring.declared.isdisjoint([*wiring.reads[index], *node.outputs]):
            after.add(())
        for around, others in (before, wiring.feeds[index]), (after, wiring.takers(index)):
            for other in others:
                if other in pending:
                    pending.remove(other)
                    cluster.append(other)
                elif scopes[other] and other not in prepared:
                    around.add(scopes[other])
    adapts = after and _adapts_weights(cluster, wiring)
    return cluster, common_scope(after if adapts else before | after)


def _adapts_weights(cluster: list[int], wiring: Wiring) -> bool:
    """Whether a few nodes only fit a weight to the layer that takes it, as by scaling a bias."""
    if len(cluster) > _FEW_NODES:
        return False
    held = (wiring.constants.get(value) for index in cluster for value in wiring.reads[index])
    kinds = {wiring.graph.nodes[index].category for index in cluster}
    return any(t and t.shape for t in held) and kinds <= {"math", "transform", "shape", ""}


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
    return untangle(parts, wiring)


def scope_label(steps: Iterable[str]) -> str:
    """Steps joined by slashes, without one that the next repeats, as in layer1/layer1.0."""
    kept: list[str] = []
    for step in steps:
        if kept and step.startswith(f"{kept[-1]}."):
            kept.pop()
        elif kept and step[:1].isdigit():
            step = f"{kept.pop()}.{step}"
        kept.append(step)
    return "/".join(kept)
