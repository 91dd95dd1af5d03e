"""Write pickles opcode by opcode, and the PyTorch and NumPy files that hold them."""

import io
import pickle
import pickletools

import numpy as np

from support.containers import zipped


def value(item):
    """The opcodes that put plain data on the stack, leaving the memo alone."""
    return pickletools.optimize(pickle.dumps(item, 3))[2:-1]


def name(dotted):
    module, _, base = dotted.rpartition(".")
    return f"c{module}\n{base}\n".encode()


def call(dotted, *arguments):
    """Each argument is opcodes."""
    return name(dotted) + b"(" + b"".join(arguments) + b"tR"


def whole(*opcodes):
    return b"\x80\x02" + b"".join(opcodes) + b"."


def torch_tensor(key, count, shape, strides, offset=0, kind="Float"):
    storage = b"(" + value("storage") + name(f"torch.{kind}Storage")
    storage += value(key) + value("cpu") + value(count) + b"tQ"
    arguments = map(value, (offset, shape, strides, False, {}))
    return call("torch._utils._rebuild_tensor_v2", storage, *arguments)


def mapping(**entries):
    return b"}(" + b"".join(value(key) + opcodes for key, opcodes in entries.items()) + b"u"


def torch_file(opcodes, members=None):
    members = {"data.pkl": whole(opcodes), "version": "3\n", **(members or {})}
    return zipped({f"archive/{path}": content for path, content in members.items()})


def script_file(source, **fields):
    """A TorchScript archive whose root is the class `M`."""
    root = name("__torch__.M") + b")\x81" + mapping(**fields) + b"b"
    return torch_file(root, {"code/__torch__.py": source, "constants.pkl": whole(b")")})


def object_array(content):
    """A .npy file whose pickle is `content`."""
    file = io.BytesIO()
    header = {"descr": "|O", "fortran_order": False, "shape": (1,)}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + content
