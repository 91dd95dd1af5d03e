"""Write TensorFlow's field table and the signatures of its ops. Needs tensorflow."""

import json
from typing import Any

from protobuf_tables import FORMATS, write_table
from tensorflow.core.framework import op_def_pb2, types_pb2
from tensorflow.core.protobuf import (
    fingerprint_pb2,
    saved_model_pb2,
    tensor_bundle_pb2,
    trackable_object_graph_pb2,
)
from tensorflow.core.util import saved_tensor_slice_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.keras.protobuf import saved_metadata_pb2
from tensorflow.python.training import checkpoint_state_pb2

ROOTS = [
    saved_model_pb2.SavedModel,
    fingerprint_pb2.FingerprintDef,
    saved_metadata_pb2.SavedMetadata,
    saved_tensor_slice_pb2.SavedTensorSlices,
    tensor_bundle_pb2.BundleHeaderProto,
    tensor_bundle_pb2.BundleEntryProto,
    trackable_object_graph_pb2.TrackableObjectGraph,
    checkpoint_state_pb2.CheckpointState,
]


def slot(op: Any, argument: Any, *, typed: bool) -> str:
    """`name*count:attribute=type`. Attributes give the count and the type, which may be fixed."""
    count = argument.number_attr or argument.type_list_attr
    text = f"{argument.name}*{count}" if count else str(argument.name)
    if not typed:
        return text
    attribute = argument.type_list_attr or argument.type_attr
    default = next((a.default_value.type for a in op.attr if a.name == attribute), argument.type)
    return f"{text}:{attribute}" + (f"={types_pb2.DataType.Name(default)}" if default else "")


def signatures() -> dict[str, str]:
    """`inputs>outputs`, each with spaces between its slots."""
    buffer = pywrap_tf_session.TF_GetAllOpList()
    ops = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(buffer)).op
    return {
        op.name: " ".join(slot(op, argument, typed=False) for argument in op.input_arg)
        + ">"
        + " ".join(slot(op, argument, typed=True) for argument in op.output_arg)
        for op in sorted(ops, key=lambda op: op.name)
    }


if __name__ == "__main__":
    folder = FORMATS / "tensorflow"
    strip = ["tensorflow.", "third_party.tensorflow.python."]
    write_table(folder / "schema.json", [root.DESCRIPTOR for root in ROOTS], strip)
    (folder / "ops.json").write_text(json.dumps(signatures(), separators=(",", ":"), indent=0))
