"""Write protobuf, and ONNX in it, by hand: for files that no library would write."""


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def field(number, content):
    if isinstance(content, int):
        return _varint(number << 3) + _varint(content)
    content = content.encode() if isinstance(content, str) else content
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def onnx_model(graph, functions=()):
    graph += field(11, field(1, "x")) + field(12, field(1, "y"))
    tail = b"".join(field(25, function) for function in functions)
    return field(1, 9) + field(8, field(2, 18)) + field(7, graph) + tail


def onnx_node(op, inputs=("x",), output="y", name="", domain="", more=b""):
    slots = b"".join(field(1, each) for each in inputs) + field(2, output)
    return slots + field(3, name) + field(4, op) + field(7, domain) + more
