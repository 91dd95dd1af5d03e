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
    keys = r"module|class_name|(build_|compile_)?config|backend|keras_version"
    first_key = re.match(rf'\{{\s*"({keys})"', probe.text)
    return first_key is not None and {"class_name", "config"} <= probe.json_keys


def is_legacy_xgboost(probe: Probe) -> bool:
    """A struct, then the names of the objective and the booster, each after its length."""
    names = rb".\0{7}[a-z]+:[\w-]+.\0{7}(gbtree|dart|gblinear)"
    return _starts(probe, rb"(CONFIG-offset:.{8})?(binf)?.{136}" + names)


def _is_xgboost(probe: Probe) -> bool:
    if _starts(probe, rb"\{(L\0{7}|[iU])[\5-\7](learner|Config|Model|version)[{\[]"):
        return True
    return "learner" in probe.json_keys and not probe.json_keys.isdisjoint(
        ("attributes", "gradient_booster", "generic_param", "learner_model_param")
    )


def _is_lightgbm(probe: Probe) -> bool:
    return re.match(r"(#.*+\s++)*+tree\s++(version|num_class) *=", probe.text) is not None


def _is_flax(probe: Probe) -> bool:
    """A map with text keys, then an array extension: (shape, dtype name, bytes)."""
    if not _starts(probe, rb"([\x81-\x8f]|\xde..|\xdf....)([\xa1-\xbf]|\xd9.)[^\0-\x1f]"):
        return False
    array = rb"(\xd8|\xc7.|\xc8..|\xc9....)[\1\3]\x93[\x90-\x9f].{0,80}?[\xa4-\xb2][bcfiu][a-z]{2}"
    return re.search(array, probe.source.peek(0, 1 << 16), re.DOTALL) is not None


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
        gives="graph, nested models, shapes, weights, Lambda code; any HDF5 datasets",
        lacks="the graph of a subclassed model, which is not saved; real values of int4 weights",
    ),
    Format(
        id="xgboost",
        title="XGBoost",
        module="modelglass._formats.xgboost",
        suffixes=(".json", ".ubj", ".model", ".xgb", ".bst"),
        magic=is_legacy_xgboost,
        sniff=_is_xgboost,
        gives="trees or linear weights, feature and category names; JSON, UBJSON and old binary",
        lacks="the text of dump_model, which XGBoost cannot load; the gain and cover of splits",
    ),
    Format(
        id="lightgbm",
        title="LightGBM",
        module="modelglass._formats.lightgbm",
        suffixes=(".txt", ".lgb", ".model"),
        sniff=_is_lightgbm,
        gives="trees, linear leaves, feature names, objective, training parameters",
        lacks="the JSON of dump_model, which LightGBM cannot load; the gain and cover of splits",
    ),
    Format(
        id="catboost",
        title="CatBoost",
        module="modelglass._formats.catboost",
        suffixes=(".cbm", ".json"),
        magic=lambda probe: probe.head.startswith(b"CBM1"),
        sniff=lambda probe: (
            {"features_info", "flat_feature_index"} <= probe.json_keys
            or {"ctr_data", "hash_map"} <= probe.json_keys
        ),
        gives="trees, feature names, training parameters; .cbm and JSON",
        lacks="the tables behind category statistics and text features; categories are hashes",
    ),
    Format(
        id="flax",
        title="Flax",
        module="modelglass._formats.flax",
        suffixes=(".msgpack", ".flax"),
        sniff=_is_flax,
        gives="nested arrays of every dtype, chunked arrays, scalars",
        lacks="Orbax checkpoints, which are another format",
    ),
    Format(
        id="tokenizer",
        title="Hugging Face tokenizer",
        module="modelglass._formats.tokenizer",
        suffixes=(".json",),
        sniff=lambda probe: (
            {"added_tokens", "truncation", "padding"} <= probe.json_keys
            or {"pre_tokenizer", "model", "vocab"} <= probe.json_keys
        ),
        gives="vocabulary with added tokens, merges, the steps of encoding and decoding",
        lacks="encoding of text",
        companion=True,
    ),
]
