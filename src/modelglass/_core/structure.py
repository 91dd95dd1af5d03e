"""The graph that pictures a file with no computation in it."""

from modelglass._core.data import Data, Object, children, key_text
from modelglass._core.graph import Graph, Node


def structure_graph(data: Data) -> Graph:
    if data is None:
        return Graph(kind="structure")
    path = data.type if isinstance(data, Object) else f"builtins.{type(data).__name__}"
    domain, _, op = path.rpartition(".")
    attributes = {key_text(key): value for key, value in children(data)}
    return Graph(nodes=[Node(op, domain=domain, attributes=attributes)], kind="structure")
