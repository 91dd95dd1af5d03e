"""Write SentencePiece's field table: sentencepiece_tables.py OLD_MODEL_PB2

Needs sentencepiece. Release 0.2.3 dropped the self-test data that older files hold, so the
argument is sentencepiece_model_pb2.py from the 0.2.0 wheel, and the two schemas are joined.
"""

import ast
import sys
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from protobuf_tables import FORMATS, write_table
from sentencepiece import sentencepiece_model_pb2


def embedded_schema(module: Path) -> Any:
    """The descriptor in a generated module, which could not be imported beside the new one."""
    constants = (n.value for n in ast.walk(ast.parse(module.read_text())) if hasattr(n, "kind"))
    serialized = max((value for value in constants if isinstance(value, bytes)), key=len)
    return descriptor_pb2.FileDescriptorProto.FromString(serialized)


def main() -> None:
    joined = embedded_schema(Path(sys.argv[1]))
    old = {message.name: message for message in joined.message_type}
    for message in embedded_schema(Path(sentencepiece_model_pb2.__file__)).message_type:
        known = {field.number for field in old[message.name].field}
        old[message.name].field.extend(f for f in message.field if f.number not in known)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(joined)
    root = pool.FindMessageTypeByName("sentencepiece.ModelProto")
    write_table(FORMATS / "sentencepiece" / "schema.json", [root], ["sentencepiece."])


if __name__ == "__main__":
    main()
