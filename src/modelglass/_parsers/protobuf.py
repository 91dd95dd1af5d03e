"""Protocol buffers."""

from modelglass._io import Source


class Outline(dict[int, list[object]]):
    pass


def outline(source: Source) -> Outline:
    return Outline()
