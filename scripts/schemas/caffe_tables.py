"""Write Caffe's field table: caffe_tables.py CAFFE_PROTO

The schema is src/caffe/proto/caffe.proto in https://github.com/BVLC/caffe.
"""

import sys
from pathlib import Path

from proto_files import compile_proto
from protobuf_tables import FORMATS, write_table

if __name__ == "__main__":
    types = compile_proto(Path(sys.argv[1]).resolve()).message_types_by_name
    roots = [types["NetParameter"], types["SolverParameter"]]
    write_table(FORMATS / "caffe" / "schema.json", roots, ["caffe."])
