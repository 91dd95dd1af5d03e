"""Write the TFLite reader's tables. Needs flatc and tensorflow.

    python scripts/schemas/tflite_tables.py SCHEMAS

The folder SCHEMAS holds schema.fbs and conversion_metadata.fbs from tflite/converter/schema in
github.com/google-ai-edge/LiteRT, and metadata_schema.fbs from github.com/tensorflow/tflite-support.
"""

import re
import sys
import tempfile
from pathlib import Path

from flatbuffers_tables import generate
from protobuf_tables import FORMATS, write_table
from tensorflow.core.framework import node_def_pb2

# Fields that ai-edge-litert 2.4's generated code has. They are added to a schema that is older.
RELEASED_FIELDS = {
    "BlockwiseQuantization": "block_shape:[int];",
    "FullyConnectedOptions": "quant_spec:[ubyte];",
}


def up_to_date(schema: str) -> str:
    for table, field in RELEASED_FIELDS.items():
        if field.partition(":")[0] not in schema:
            schema = re.sub(rf"(?s)(table {table} {{.*?)\n}}", rf"\1\n{field}\n}}", schema, count=1)
    return schema


if __name__ == "__main__":
    schemas, folder = Path(sys.argv[1]), FORMATS / "tflite"
    with tempfile.TemporaryDirectory() as scratch:
        schema = Path(scratch, "schema.fbs")
        schema.write_text(up_to_date((schemas / "schema.fbs").read_text()))
        generate(schema, folder / "schema.json")
    generate(schemas / "conversion_metadata.fbs", folder / "conversion_metadata.json")
    generate(schemas / "metadata_schema.fbs", folder / "model_metadata.json")
    write_table(folder / "node_def.json", [node_def_pb2.NodeDef.DESCRIPTOR], ["tensorflow."])
