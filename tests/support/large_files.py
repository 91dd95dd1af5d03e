"""Files with the headers of the benchmark workloads and smaller tensors. Tensor n is all n."""

import io
import pickle
import struct
import zipfile

import numpy as np
from safetensors.numpy import save

from support.wire import field, onnx_model

_TENSORS = 1120
_ELEMENTS = 8192


def _values(number):
    return np.full(_ELEMENTS, number, "<f4")


def safetensors():
    return save({f"layers.{n:04}.weight": _values(n) for n in range(_TENSORS)}), _TENSORS


def gguf():
    def text(string):
        return struct.pack("<Q", len(string)) + string.encode()

    parts = [b"GGUF", struct.pack("<IQQ", 3, _TENSORS, 2)]
    for key in ("tokenizer.ggml.tokens", "tokenizer.ggml.merges"):
        parts += [text(key), struct.pack("<IIQ", 9, 8, 150_000)]
        parts += [text(f"token{number}") for number in range(150_000)]
    for n in range(_TENSORS):
        parts += [text(f"blk.{n}.weight"), struct.pack("<IQIQ", 1, _ELEMENTS, 0, n * _ELEMENTS * 4)]
    header = b"".join(parts)
    data = b"".join(_values(n).tobytes() for n in range(_TENSORS))
    return header + bytes(-len(header) % 32) + data, _TENSORS


def pytorch():
    def entry(n):
        storage = f"(Vstorage\nctorch\nFloatStorage\nV{n}\nVcpu\nI{_ELEMENTS}\ntQ"
        arguments = f"({storage}I0\n(I{_ELEMENTS}\nt(I1\ntI00\n}}t"
        return f"Vlayers.{n}.weight\nctorch._utils\n_rebuild_tensor_v2\n{arguments}Rs"

    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(
            "m/data.pkl", b"\x80\x02}" + "".join(map(entry, range(_TENSORS))).encode() + b"."
        )
        archive.writestr("m/byteorder", "little")
        for n in range(_TENSORS):
            archive.writestr(f"m/data/{n}", _values(n).tobytes())
        archive.writestr("m/version", "3\n")
    return file.getvalue(), _TENSORS


def safetensors_of(weight):
    return save({"w": weight})


def npy_of(weight):
    np.save(file := io.BytesIO(), weight)
    return file.getvalue()


def npz_of(weight):
    np.savez(file := io.BytesIO(), w=weight)
    return file.getvalue()


def pickle_of(weight):
    return pickle.dumps({"w": weight}, 4)


def onnx_of(weight):
    dims = b"".join(field(1, size) for size in weight.shape)
    return onnx_model(field(5, dims + field(2, 1) + field(8, "w") + field(9, weight.tobytes())))


WITH_WEIGHTS = [safetensors_of, npy_of, npz_of, pickle_of, onnx_of]
