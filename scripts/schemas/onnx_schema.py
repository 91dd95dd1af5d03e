"""Write the field table of ONNX's protobuf messages. Needs the onnx package."""

import onnx
from protobuf_tables import FORMATS, write_table

if __name__ == "__main__":
    roots = [onnx.ModelProto.DESCRIPTOR, onnx.SequenceProto.DESCRIPTOR]
    write_table(FORMATS / "onnx" / "schema.json", roots, strip=["onnx."])
