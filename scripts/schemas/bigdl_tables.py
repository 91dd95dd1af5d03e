"""Write BigDL's field table: bigdl_tables.py BIGDL_PROTO

The schema is serialization/bigdl.proto, in the jar of PyPI's bigdl-dllib 2.4.0.
"""

import sys
from pathlib import Path

from proto_files import compile_proto
from protobuf_tables import FORMATS, write_table

if __name__ == "__main__":
    file = compile_proto(Path(sys.argv[1]).resolve())
    roots = [file.message_types_by_name["BigDLModule"]]
    write_table(FORMATS / "bigdl" / "schema.json", roots, [f"{file.package}.", "google.protobuf."])
