"""The names of each built-in operator's inputs, which the schema does not give."""

_GATES = ("input", "forget", "cell", "output")
_LSTM_WEIGHTS = (
    *(f"input_to_{gate}_weights" for gate in _GATES),
    *(f"recurrent_to_{gate}_weights" for gate in _GATES),
    *(f"cell_to_{gate}_weights" for gate in _GATES if gate != "cell"),
    *("input_gate_bias", "forget_gate_bias", "cell_bias", "output_gate_bias"),
    *("projection_weights", "projection_bias"),
)
_LSTM_STATE = ("output_state", "cell_state")
_RNN = ("weights", "recurrent_weights", "bias", "hidden_state")


def _both_ways(names: tuple[str, ...]) -> str:
    return " ".join(f"{direction}_{name}" for direction in ("fw", "bw") for name in names)


_LABELS = {
    "CONV_2D DEPTHWISE_CONV_2D CONV_3D": "input filter bias",
    "TRANSPOSE_CONV CONV_3D_TRANSPOSE": "output_shape filter input bias",
    "FULLY_CONNECTED": "input weights bias",
    "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM": " ".join(
        ("input", *_LSTM_WEIGHTS, *_LSTM_STATE, *(f"{gate}_layer_norm" for gate in _GATES))
    ),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (
        f"input {_both_ways(_LSTM_WEIGHTS)} {_both_ways(_LSTM_STATE)} aux_input "
        + _both_ways(tuple(f"aux_input_to_{gate}_weights" for gate in _GATES))
    ),
    "RNN UNIDIRECTIONAL_SEQUENCE_RNN": " ".join(("input", *_RNN)),
    "BIDIRECTIONAL_SEQUENCE_RNN": (
        f"input {_both_ways(_RNN)} aux_input {_both_ways(('aux_weights',))}"
    ),
    "SVDF": "input feature_weights time_weights bias state",
    "ADD SUB MUL DIV POW MAXIMUM MINIMUM FLOOR_DIV FLOOR_MOD SQUARED_DIFFERENCE EQUAL NOT_EQUAL "
    "LESS LESS_EQUAL GREATER GREATER_EQUAL LOGICAL_AND LOGICAL_OR BITWISE_XOR RIGHT_SHIFT "
    "BATCH_MATMUL": "x y",
    "ATAN2": "y x",
    "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL REVERSE_V2": "input axes",
    "ARG_MAX ARG_MIN EXPAND_DIMS CUMSUM": "input axis",
    "RESHAPE BROADCAST_TO": "input shape",
    "TRANSPOSE": "input perm",
    "PAD PADV2 MIRROR_PAD": "input paddings constant_values",
    "SLICE": "input begin size",
    "STRIDED_SLICE": "input begin end strides",
    "DYNAMIC_UPDATE_SLICE": "input update start_indices",
    "SPLIT": "axis input",
    "SPLIT_V": "input size_splits axis",
    "TILE": "input multiples",
    "GATHER GATHER_ND": "params indices",
    "SCATTER_ND": "indices updates shape",
    "EMBEDDING_LOOKUP": "ids weights",
    "EMBEDDING_LOOKUP_SPARSE": "ids indices dense_shape weights values",
    "HASHTABLE_LOOKUP": "lookups keys values",
    "HASHTABLE_FIND": "table keys default_value",
    "HASHTABLE_IMPORT": "table keys values",
    "LSH_PROJECTION": "hash input weights",
    "PRELU": "input alpha",
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": "input size",
    "SPACE_TO_BATCH_ND": "input block_shape paddings",
    "BATCH_TO_SPACE_ND": "input block_shape crops",
    "SELECT SELECT_V2": "condition x y",
    "IF": "condition",
    "TOPK_V2": "input k",
    "ONE_HOT": "indices depth on_value off_value",
    "FILL": "dims value",
    "RANGE": "start limit delta",
    "SPARSE_TO_DENSE": "indices output_shape values default_value",
    "REVERSE_SEQUENCE": "input seq_lengths",
    "MATRIX_SET_DIAG": "input diagonal",
    "SEGMENT_SUM UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX "
    "UNSORTED_SEGMENT_MIN": "input segment_ids num_segments",
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5": (
        "boxes scores max_output_size iou_threshold score_threshold soft_nms_sigma"
    ),
    "RFFT2D": "input fft_length",
    "MULTINOMIAL": "logits num_samples",
    "READ_VARIABLE ASSIGN_VARIABLE": "resource value",
    "DILATE": "input dilations padding_value",
}
INPUT_LABELS = {op: tuple(labels.split()) for ops, labels in _LABELS.items() for op in ops.split()}

BASIC_LSTM_LABELS = ("input", "previous_activation", "weights", "bias", "previous_state")
