"""TinyNet, a made-up format: b"TINY", then for each layer its rows, its columns and float32s."""

import struct

from modelglass import Format, Graph, Model, Node, Source, Tensor, Value

FORMAT = Format(
    id="tinynet",
    title="TinyNet",
    module=__name__,
    suffixes=(".tiny",),
    magic=lambda probe: probe.head.startswith(b"TINY"),
    gives="A chain of linear layers, with their weights",
)


def read(source: Source) -> Model:
    flowing = Value("input", "float32")
    graph = Graph(inputs=[flowing])
    position = 4
    while position < source.size:
        rows, columns = struct.unpack("<II", source.read(position, 8))
        name, nbytes = f"layer{len(graph.nodes)}", rows * columns * 4
        stored = source.slice(position + 8, nbytes)  # Nothing is read yet.
        weight = Value.of(Tensor(f"{name}.weight", "float32", (rows, columns), stored))
        result = Value(name, "float32", ("batch", rows))
        node = Node("Linear", name, [flowing, weight], [result], input_labels=("input", "weight"))
        graph.nodes.append(node)
        flowing, position = result, position + 8 + nbytes
    graph.outputs.append(flowing)
    return Model("tinynet", graphs=[graph])
