"""Undo the false loops that scopes can draw in a graph that has none."""

from modelglass._tools.hierarchy.order import tangled
from modelglass._tools.hierarchy.parts import Part, part_feeds
from modelglass._tools.hierarchy.wiring import Wiring

_SMALL_GROUP = 4
_MOST_LIFTED = 16


def untangle(parts: list[Part], wiring: Wiring) -> list[Part]:
    if len(parts) < 2 or all(part.kind == "op" for part in parts):
        return parts
    looping = {parts[number] for number in tangled(part_feeds(parts, wiring))}
    if not looping:
        return parts
    on_loops = {index for part in looping for index in part.members}
    found: list[Part] = []
    for part in parts:
        lifted = _to_lift(part, on_loops, wiring) if part in looping and part.members[1:] else set()
        found += [Part("op", "", [index]) for index in part.members if index in lifted]
        if rest := [index for index in part.members if index not in lifted]:
            found.append(Part(part.kind, part.label, rest, part.depth))
    return found


def _to_lift(part: Part, on_loops: set[int], wiring: Wiring) -> set[int]:
    """All of a small group that is used at two points. Of a large one, a few nodes that run early
    for the sake of another group, as when an optimiser has merged their work."""
    members, feeds = set(part.members), wiring.feeds
    if len(members) <= _SMALL_GROUP:
        entered_twice = any(not members.issuperset(feeds[index]) for index in part.members[1:])
        return members if entered_twice else set()
    early: set[int] = set()
    for index in part.members:
        if all(source in early or source not in on_loops for source in feeds[index]):
            early.add(index)
    needed = [
        index
        for index in part.members
        if index in early and any(i in on_loops and i not in members for i in wiring.takers(index))
    ]
    lifted = set(needed)
    for index in needed:
        needed += {source for source in feeds[index] if source in members} - lifted
        lifted.update(source for source in feeds[index] if source in members)
    return lifted if len(lifted) <= min(_MOST_LIFTED, len(members) // 4) else set()
