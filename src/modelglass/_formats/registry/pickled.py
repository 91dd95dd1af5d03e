"""Pickles, and the formats that are built on them."""

import io
import re

from modelglass._formats.format import Format, Probe

_PROTOCOL = re.compile(
    rb"\x80[\x02-\x05][\x82-\x84\x88-\x8f\x95-\x97()BCFGIJKLMNPSTUVX\]c}](?!\0{5}{)|ZF0x[0-9a-f]"
)
_FIRST_OPCODES = b"()]}cFGIJKLMNSTUVXBC"
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".pck", ".p", ".sav", ".dill", ".model")
_LEGACY_PYTORCH = re.compile(
    rb"(?s)\x80.(\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
    rb"|L119547037146038801333356L|\x80\x02c__torch__[.\n]"
)
_PYTORCH_RECORDS = ("version", ".data/version", "byteorder", "data/0")
_NOTES = (".txt", ".json", ".md", ".yaml", ".yml", ".csv")


def _is_old_pickle(probe: Probe) -> bool:
    """Protocols 0 and 1 have no magic, so the opcodes themselves must make sense."""
    if probe.head[0] not in _FIRST_OPCODES:
        return False
    import pickletools
    import warnings

    stream = io.BytesIO(probe.head)
    names: list[str] = []
    try:
        with warnings.catch_warnings(action="ignore"):
            for opcode, _, _ in pickletools.genops(stream):
                names.append(opcode.name)
    except (ValueError, OverflowError, MemoryError):
        cut = stream.tell() >= len(probe.head) and (
            len(names) > 3 or probe.suffix in _PICKLE_SUFFIXES
        )
        calls = "GLOBAL" in names and "REDUCE" in names
        return calls or (cut and bool({"PUT", "BINPUT", "MARK"} & set(names)))
    rest = probe.head[stream.tell() :].strip()
    return not rest or len(names) > 3 or probe.suffix in _PICKLE_SUFFIXES


def _is_numpy(probe: Probe) -> bool:
    """A zip of arrays, unless they are the side files of some other member."""
    if probe.head.startswith(b"\x93NUMPY"):
        return True
    names = [name.lower() for name in probe.members if not name.startswith("__MACOSX/")]
    others = [name for name in names if not name.endswith(".npy")]
    if len(others) == len(names):
        return probe.suffix == ".npz" and probe.head.startswith(b"PK\x05\x06")
    wrapped = others and len(names) == len(others) + 1 and any("/" in name for name in names)
    return probe.suffix == ".npz" or (all(n.endswith(_NOTES) for n in others) and not wrapped)


def _is_pytorch(probe: Probe) -> bool:
    head = probe.head
    if _LEGACY_PYTORCH.match(head):
        return True
    if head[257:262] == b"ustar":
        return b"little_endian" in head and b"sys_info" in head
    if head.startswith(b"\x80"):
        return probe.source.name == "data.pkl" and b"\0\0\0storage" in head
    inner = {name.partition("/")[2] for name in probe.members}
    return (
        ("data.pkl" in inner and not inner.isdisjoint(_PYTORCH_RECORDS))
        or not inner.isdisjoint(("archive_format", ".data/extern_modules"))
        or "serialized_exported_program.json" in probe.members
    )


FORMATS: list[Format] = [
    Format(
        id="pytorch",
        title="PyTorch",
        module="modelglass._formats.pytorch",
        suffixes=(".pt", ".pth", ".bin", ".ckpt", ".pt2", ".ptl", ".torchscript"),
        magic=_is_pytorch,
        sniff=lambda probe: "weight_map" in probe.json_keys and '.bin"' in probe.text,
        gives="state dicts, checkpoints, modules and shards; TorchScript and torch.export graphs",
        lacks="the forward pass of a pickled module; shapes in TorchScript; compiled models",
    ),
    Format(
        id="numpy",
        title="NumPy",
        module="modelglass._formats.numpy",
        suffixes=(".npy", ".npz"),
        magic=_is_numpy,
        gives="arrays of every dtype, records and object arrays",
        lacks="the true type of bfloat16 and float8 arrays, which the file does not keep",
    ),
    Format(
        id="pickle",
        title="Pickle",
        module="modelglass._formats.pickle",
        suffixes=_PICKLE_SUFFIXES,
        magic=lambda probe: _PROTOCOL.match(probe.head) is not None,
        sniff=_is_old_pickle,
        gives="objects of any class, arrays, pipelines and trees; joblib, dill and cloudpickle too",
        lacks="what a class's own code would make of its state; out-of-band buffers",
    ),
]
