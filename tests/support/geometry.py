"""Measure a layout from its coordinates alone."""

import itertools


def polyline(points, steps=8):
    """Points along a chain of cubic Bézier curves."""
    line = [tuple(points[:2])]
    for start in range(0, len(points) - 2, 6):
        xs, ys = points[start : start + 8 : 2], points[start + 1 : start + 8 : 2]
        for step in [steps] if len(set(xs)) == 1 or len(set(ys)) == 1 else range(1, steps + 1):
            t = step / steps
            weights = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3
            line.append(
                tuple(sum(w * v for w, v in zip(weights, vs, strict=True)) for vs in (xs, ys))
            )
    return line


def overlap(a, b):
    """Whether two of x, y, width, height share more than a border."""
    return a[0] < b[0] + b[2] and b[0] < a[0] + a[2] and a[1] < b[1] + b[3] and b[1] < a[1] + a[3]


def contains(outer, inner):
    return all(
        outer[n] <= inner[n] and inner[n] + inner[n + 2] <= outer[n] + outer[n + 2] for n in (0, 1)
    )


def passes_through(points, box):
    """Errs towards yes: it takes each short piece of the line to fill its bounding box."""
    for (x0, y0), (x1, y1) in itertools.pairwise(polyline(points)):
        if overlap((min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)), box):
            return True
    return False


def lies_on(point, points):
    """Whether a point is a joint of a line, or on one of its straight pieces."""
    x, y = point
    joints = list(zip(points[::6], points[1::6], strict=True))
    return point in joints or any(
        (x0 == x1 == x and min(y0, y1) <= y <= max(y0, y1))
        or (y0 == y1 == y and min(x0, x1) <= x <= max(x0, x1))
        for (x0, y0), (x1, y1) in itertools.pairwise(joints)
    )
