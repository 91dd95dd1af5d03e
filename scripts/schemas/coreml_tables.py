"""Write Core ML's field table. Needs coremltools."""

from coremltools.proto import Model_pb2
from protobuf_tables import FORMATS, write_table

if __name__ == "__main__":
    strip = ["CoreML.Specification.", "CoreML.Specification.CoreMLModels."]
    write_table(FORMATS / "coreml" / "schema.json", [Model_pb2.Model.DESCRIPTOR], strip)
