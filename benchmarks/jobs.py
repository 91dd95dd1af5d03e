"""Do one job: `jobs.py NAME ARGUMENT...`. The peers' jobs need the peers' environment.

With `--twice`, print the CPU seconds of a second run in the same process, which imports nothing.
"""

import contextlib
import gc
import os
import sys
import time
from typing import Any


def modelglass(*words: str) -> Any:
    from modelglass._cli import main

    return main(words)


def onnx_load(path: str) -> Any:
    import onnx

    return [(t.name, t.data_type, list(t.dims)) for t in onnx.load(path).graph.initializer]


def onnx_ir_load(path: str) -> Any:
    import onnx_ir

    return [(node.name, node.op_type, node.domain) for node in onnx_ir.load(path).graph]


def torch_load(path: str) -> Any:
    import torch

    weights = torch.load(path, mmap=True, weights_only=True)
    return [(name, tensor.dtype, tensor.shape) for name, tensor in weights.items()]


def pickle_load(path: str) -> Any:
    import pickle

    with open(path, "rb") as file:
        return list(pickle.load(file))  # A workload that make_workloads.py wrote.


def gguf_reader(path: str) -> Any:
    import gguf

    return [(t.name, t.tensor_type, t.shape) for t in gguf.GGUFReader(path).tensors]


def numpy_load(path: str) -> Any:
    import numpy as np

    with np.load(path) as arrays:
        return [(name, array.dtype, array.shape) for name, array in arrays.items()]


def safe_open(path: str) -> Any:
    import safetensors

    file = safetensors.safe_open(path, "numpy")
    slices = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
    return [(name, part.get_dtype(), part.get_shape()) for name, part in slices.items()]


def picklescan(path: str) -> Any:
    from picklescan.scanner import scan_file_path

    return scan_file_path(path)


def numpy_statistics(path: str) -> Any:
    import numpy as np
    import safetensors

    file = safetensors.safe_open(path, "numpy")
    arrays = map(file.get_tensor, file.keys())
    return [(a.min(), a.max(), a.mean(), a.std(), np.isnan(a).sum()) for a in arrays]


def array_equal(first: str, second: str) -> Any:
    import numpy as np
    import safetensors

    a, b = (safetensors.safe_open(path, "numpy") for path in (first, second))
    names = sorted(set(a.keys()) & set(b.keys()))
    return [np.array_equal(a.get_tensor(name), b.get_tensor(name)) for name in names]


if __name__ == "__main__":
    twice = sys.argv[1] == "--twice"
    name, *arguments = sys.argv[1 + twice :]
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        for _ in range(1 + twice):
            gc.collect()
            start = time.process_time()
            globals()[name](*arguments)
    print(time.process_time() - start)
