"""Write a FlatBuffer by slot, for files that no converter at hand would write.

A table is a dict by slot. A scalar is (struct code, number), a vector of numbers is an array or
bytes, and a vector of tables or strings is a list.
"""

import flatbuffers
import numpy as np

_KINDS = {
    "?": "Bool", "b": "Int8", "B": "Uint8", "i": "Int32", "I": "Uint32", "q": "Int64",
    "Q": "Uint64", "f": "Float32", "d": "Float64",
}  # fmt: skip


def flatbuffer(root, identifier):
    builder = flatbuffers.Builder()
    builder.ForceDefaults(True)
    builder.Finish(_write(builder, root), identifier)
    return bytes(builder.Output())


def _write(builder, item):
    if isinstance(item, str):
        return builder.CreateString(item)
    if isinstance(item, bytes):
        return builder.CreateByteVector(item)
    if isinstance(item, np.ndarray):
        return builder.CreateNumpyVector(item.ravel())
    if isinstance(item, list):
        offsets = [_write(builder, each) for each in item]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    inner = {slot: _write(builder, v) for slot, v in item.items() if not isinstance(v, tuple)}
    builder.StartObject(max(item, default=-1) + 1)
    for slot, value in item.items():
        if slot in inner:
            builder.PrependUOffsetTRelativeSlot(slot, inner[slot], 0)
        else:
            getattr(builder, f"Prepend{_KINDS[value[0]]}Slot")(slot, value[1], 0)
    return builder.EndObject()
