"""The names of DLC version 4's numbers, as Qualcomm's QNN API spells them."""

UNDEFINED = 0x7FFFFFFF

DTYPES = {
    0x008: "int8", 0x016: "int16", 0x032: "int32", 0x064: "int64",
    0x108: "uint8", 0x116: "uint16", 0x132: "uint32", 0x164: "uint64",
    0x204: "float4", 0x208: "float8", 0x216: "float16", 0x226: "bfloat16", 0x232: "float32",
    0x264: "float64",
    0x302: "int2", 0x304: "int4", 0x308: "int8", 0x316: "int16", 0x332: "int32",
    0x402: "uint2", 0x404: "uint4", 0x408: "uint8", 0x416: "uint16", 0x432: "uint32",
    0x508: "bool", 0x608: "string",
}  # fmt: skip

LAYOUTS = dict(enumerate((
    "NCDHW", "NDHWC", "NCHW", "NHWC", "NCF", "NFC", "TNF", "NTF", "NF", "NC", "ANY", "NONTRIVIAL",
    "DHWIO", "DHWOI", "IODHW", "OIDHW", "HWIO", "HWOI", "IOHW", "OIHW", "FIO", "FOI", "IOF", "OIF",
)))  # fmt: skip

# Only the stored integers of these are shown.
OPAQUE_QUANTIZATIONS = {
    4: "block-encoding", 5: "block-expansion", 6: "vector", 8: "mapped-per-axis",
    11: "float-block", 12: "microscaling", 13: "array",
}  # fmt: skip

_ENUMS = {
    ("Neuron ElementWiseNeuron", "operation"): (
        "ELU GELU HARD_SIGMOID HARD_SWISH RELU RELU_MIN_MAX SIGMOID SOFTPLUS TANH"
    ),
    ("Eltwise_Binary ElementWiseBinary", "operation"): (
        "ADD AND DIVIDE EQUAL FLOOR_DIV FMOD GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM "
        "MINIMUM MOD MULTIPLY NOT_EQUAL OR POWER SQUARED_DIFFERENCE SUBTRACT XOR"
    ),
    ("Eltwise_Unary ElementWiseUnary", "operation"): (
        "ABS ASIN ATAN CEIL COS EXP FLOOR LOG NEG NOT RECIPROCAL ROUND RSQRT SIGN SIN SQRT"
    ),
    ("Pad", "scheme"): "CONSTANT MIRROR_SYMMETRIC MIRROR_REFLECT EDGE",
    ("Resize", "interpolation_mode"): "NEAREST LINEAR CUBIC",
    ("Resize", "transformation_mode"): "HALF_PIXEL PYTORCH_HALF_PIXEL ALIGN_CORNERS ASYMMETRIC",
    ("Resize", "nearest_mode"): "ROUND_PREFER_FLOOR ROUND_PREFER_CEIL FLOOR CEIL",
    ("Pool Pool3d PoolAvg2d PoolAvg3d PoolMax2d PoolMax3d L2Pool2d", "rounding_mode"): "FLOOR CEIL",
    ("DepthToSpace SpaceToDepth", "mode"): "DCR CRD",
    ("GridSample", "mode"): "BILINEAR NEAREST",
    ("GridSample", "padding_mode"): "ZEROS BORDER REFLECTION",
    ("InstanceNorm", "mode"): "MU_SIGMA RMS",
    ("InstanceNorm", "region"): "ACROSS_SPATIAL ACROSS_CHANNEL ACROSS_ALL",
    ("Lrn", "region"): "ACROSS_CHANNEL WITHIN_CHANNEL",
    ("Lstm Gru", "direction"): "FORWARD REVERSE",
    ("ScatterElements", "reduction"): "NONE ADD MUL MAX",
    ("ScatterNd", "reduction"): "NONE ADD MUL",
}
ENUMS = {
    (op, attribute): dict(enumerate(members.split()))
    for (ops, attribute), members in _ENUMS.items()
    for op in ops.split()
}

_INPUT_LABELS = {
    ("input", "weight", "bias"): (
        "Conv2d DepthWiseConv2d TransposeConv2d Conv3d TransposeConv3d FullyConnected "
        "LayerNorm InstanceNorm GroupNorm RmsNorm Batchnorm"
    ),
    ("input", "weight"): "Prelu",
    ("input", "indices"): "Gather GatherElements GatherNd",
    ("condition", "x", "y"): "Eltwise_Ternary",
}
INPUT_LABELS = {op: labels for labels, ops in _INPUT_LABELS.items() for op in ops.split()}
