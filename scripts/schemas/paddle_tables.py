"""Write Paddle's field table and the input names of its ops. Needs paddlepaddle."""

import json
import re
from pathlib import Path

import paddle
from paddle.base.proto import framework_pb2
from protobuf_tables import FORMATS, write_table

HEADER = "include/paddle/fluid/pir/dialect/operator/ir/pd_op.h"


def input_names() -> dict[str, str]:
    """JSON programs only number their operands. The header has a named accessor for each."""
    names = {}
    for declaration in (Path(paddle.__file__).parent / HEADER).read_text().split("\nclass "):
        op = re.search(r'name\(\) \{ return "pd_op\.(\w+)"', declaration)
        operands = re.findall(r"pir::Value (\w+)\(\) \{ return operand_source", declaration)
        if op and operands and "_grad" not in op[1]:
            names[op[1]] = " ".join(name.removesuffix("_") for name in operands)
    return dict(sorted(names.items()))


if __name__ == "__main__":
    folder = FORMATS / "paddle"
    roots = [framework_pb2.ProgramDesc.DESCRIPTOR]
    write_table(folder / "schema.json", roots, ["paddle.framework.proto."])
    (folder / "ops.json").write_text(json.dumps(input_names(), separators=(",", ":"), indent=0))
