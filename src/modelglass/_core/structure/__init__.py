"""The graph that pictures a file with no computation in it. Every such format shares it.

The first rule that fits gives the nodes, as Netron's users know them:

1. A table of weights: a `Weights` node for each layer.
2. A module or a pipeline: a node for each of its leaves, joined where their order is known.
3. A list of objects only, or of lists only: a node for each item.
4. Anything else: one node.
"""

from modelglass._core.data import Data
from modelglass._core.graph import Graph


def structure_graph(data: Data) -> Graph:
    from modelglass._core.structure.builder import Builder  # Readers import only `typed`.

    return Builder().graph(data)
