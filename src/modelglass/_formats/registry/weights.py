"""Rows for files of weights, Keras models, boosted trees and tokenizers."""

import re

from modelglass._formats.format import Format, Probe


def _starts(probe: Probe, pattern: bytes) -> bool:
    return re.match(pattern, probe.head, re.DOTALL) is not None


FORMATS: list[Format] = [
    Format(
        id="safetensors",
        title="Safetensors",
        module="modelglass._formats.safetensors",
        suffixes=(".safetensors", ".sft", ".json"),
        magic=lambda probe: _starts(probe, rb'....\0\0\0\0\s*\{\s*["}]'),
        sniff=lambda probe: "weight_map" in probe.json_keys and '.safetensors"' in probe.text,
        gives="tensors of every dtype, metadata; shards and config.json as one model",
    ),
    Format(
        id="gguf",
        title="GGUF",
        module="modelglass._formats.gguf",
        suffixes=(".gguf",),
        magic=lambda probe: probe.head.startswith(b"GGUF"),
        gives="tensors, dequantised block types, metadata, vocabulary, chat templates; split files",
        lacks="values of Q8_1 and of withdrawn types, which are listed",
    ),
]
