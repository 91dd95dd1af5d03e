"""Write Caffe's field table: caffe_tables.py CAFFE_PROTO

The schema is src/caffe/proto/caffe.proto in https://github.com/BVLC/caffe.
"""

import sys
import tempfile
from pathlib import Path

from proto_files import compile_proto
from protobuf_tables import FORMATS, write_table

# NVIDIA's fork and OpenCV store weights of any precision as bytes.
RAW_DATA = """
enum RawType { DOUBLE = 0; FLOAT = 1; FLOAT16 = 2; INT = 3; UINT = 4; }
message BlobProto {
  optional RawType raw_data_type = 10;
  optional bytes raw_data = 12;
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        extended = Path(folder, "caffe.proto")
        extended.write_text(Path(sys.argv[1]).read_text().replace("message BlobProto {", RAW_DATA))
        types = compile_proto(extended).message_types_by_name
    roots = [types["NetParameter"], types["SolverParameter"]]
    write_table(FORMATS / "caffe" / "schema.json", roots, ["caffe."])
