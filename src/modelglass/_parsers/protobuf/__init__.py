"""Protocol buffers, decoded from tables so that weights can stay in the file.

    schema = load_schema(__file__, "onnx.json")
    decoder = Decoder(schema, lazy={"TensorProto.raw_data", "TensorProto.float_data"})
    model = decoder.decode(source, "ModelProto")      # or decode_text
    model["graph"]["node"][0]["op_type"]

scripts/schemas/protobuf_tables.py writes the tables. Encoding: https://protobuf.dev/programming-guides/encoding/
"""

from modelglass._parsers.protobuf.decoder import Decoder
from modelglass._parsers.protobuf.packed import Packed
from modelglass._parsers.protobuf.schema import Message, Schema, load_schema
from modelglass._parsers.protobuf.wire import Outline, outline

__all__ = ["Decoder", "Message", "Outline", "Packed", "Schema", "load_schema", "outline"]
