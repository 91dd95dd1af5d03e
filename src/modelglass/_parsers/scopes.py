"""Groups from names that are written as paths."""

_MAX_DEPTH = 64


def scope_of(path: str) -> tuple[str, ...]:
    """All but the last step of a name such as `/encoder/layer.0/MatMul`."""
    return tuple(step for step in path.split("/", _MAX_DEPTH)[:-1] if step)
