"""Tests for ONNX, which has four spellings and no magic number."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from modelglass._formats.format import Probe

if TYPE_CHECKING:
    from modelglass._parsers.protobuf import Outline

_VARINT = 0
_GRAPH_FIELDS = {1, 2, 5, 10, 11, 12, 13, 14, 15, 16}
_TENSOR_FIELDS = {*range(1, 15), 16}
_TENSOR_CONTENT = {4, 5, 6, 7, 8, 9, 10, 11, 13}


def binary_message(probe: Probe) -> str | None:
    """The ONNX message that a binary file holds, going by which fields it has."""
    fields = probe.fields
    if _is_tensor(fields):
        return "TensorProto"
    versioned = fields.has(1, _VARINT) and fields[1][0].value < 1 << 10
    if fields.has(7) and (versioned or fields.has(8)):
        tag = (fields.head(7, 1) or b"\n")[0]
        return "ModelProto" if tag & 7 == 2 and tag >> 3 in _GRAPH_FIELDS else None
    if fields.has(12) and fields.keys() <= _GRAPH_FIELDS and fields.inner(1).has(4):
        return "GraphProto"
    if fields.has(2, _VARINT) and fields.keys() <= {1, 2, 3} and _is_tensor(fields.inner(3)):
        return "SequenceProto"
    return None


def text_message(probe: Probe) -> str | None:
    """The ONNX message that a file in protobuf's text format holds."""
    text = _without_comments(probe)
    if re.match(r"(dims\s*:\s*\d+\s+)*+data_type\s*:\s*\d", text):
        return "TensorProto"
    opens = re.match(r"(ir_version|opset_import|producer_name|graph)\s*[:{<]", text)
    return "ModelProto" if opens and re.search(r"\b(ir_version|op_type)\s*:", text) else None


def is_json(probe: Probe) -> bool:
    keys = probe.json_keys
    return "graph" in keys and not keys.isdisjoint(("ir_version", "irVersion", "opsetImport"))


def is_syntax(probe: Probe) -> bool:
    """ONNX's own syntax starts with settings in angle brackets, or with a graph's signature."""
    settings = r'<\s*+(ir_version|opset_import|producer_name|domain)\s*+:\s*+[\d\["]'
    signature = r"\w++\s*+\(\s*+(float|double|u?int|bool|string|seq|\))[^=]*+=>\s*+\("
    return re.match(f"{settings}|{signature}", _without_comments(probe)) is not None


def _without_comments(probe: Probe) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", probe.text).lstrip()


def is_onnx(probe: Probe) -> bool:
    return any(test(probe) for test in (binary_message, text_message, is_json, is_syntax))


def _is_tensor(fields: Outline) -> bool:
    typed = fields.has(2, _VARINT) and 0 < fields[2][0].value < 64
    whole = not fields.truncated or fields.has(8)
    known = fields.keys() <= _TENSOR_FIELDS and not _TENSOR_CONTENT.isdisjoint(fields)
    return typed and whole and known and (8 not in fields or fields.has(8))
