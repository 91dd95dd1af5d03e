"""Rows for files of weights, Keras models, boosted trees and tokenizers."""

import re

from modelglass._formats.format import Format, Probe


def _starts(probe: Probe, pattern: bytes) -> bool:
    return re.match(pattern, probe.head, re.DOTALL) is not None


def _is_keras_container(probe: Probe) -> bool:
    # HDF5's signature may come after a block of the user's own.
    if any(probe.head.startswith(b"\x89HDF\r\n\x1a\n", at) for at in (0, 512, 1024, 2048)):
        return True
    if not {"config.json", "metadata.json"} <= set(probe.members) or not probe.archive:
        return False
    return _is_keras_json(Probe(probe.archive.open("config.json")))


def _is_keras_json(probe: Probe) -> bool:
    if "weight_map" in probe.json_keys:
        return '.weights.h5"' in probe.text
    first_key = re.match(r'\{\s*"(module|class_name|config|backend|keras_version)"', probe.text)
    return first_key is not None and {"class_name", "config"} <= probe.json_keys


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
    Format(
        id="keras",
        title="Keras",
        module="modelglass._formats.keras",
        suffixes=(".keras", ".h5", ".hdf5", ".json"),
        magic=_is_keras_container,
        sniff=_is_keras_json,
        gives="graph, nested models, recorded shapes, weights, Lambda code; any HDF5 datasets",
        lacks="the graph of a subclassed model, which is not saved; real values of int4 weights",
    ),
]
