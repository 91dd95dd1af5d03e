"""Write files at a usual size and at ten times that, for growth.py: make_growth.py FOLDER"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from make_workloads import tiny_onnx


def write_hollow_safetensors(path: Path, count: int, shape: tuple[int, int]) -> None:
    """All zeros, as a sparse file that takes no room on disk."""
    nbytes = shape[0] * shape[1] * 4
    entries = {
        f"layers.{n // 10}.part{n % 10}.weight": {
            "dtype": "F32",
            "shape": shape,
            "data_offsets": [n * nbytes, (n + 1) * nbytes],
        }
        for n in range(count)
    }
    header = json.dumps(entries).encode()
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.truncate(file.tell() + count * nbytes)


def write_changed(original: Path, count: int) -> None:
    """A copy whose last `count` values are noise."""
    noise = np.random.default_rng(0).standard_normal(count, np.float32).tobytes()
    Path(f"{original}-changed").write_bytes(original.read_bytes()[: -len(noise)] + noise)


def write_vocabulary(path: Path, count: int) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list([f"token{number}" for number in range(count)])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


def write_store(folder: Path, count: int) -> None:
    """Small files of three formats, a hundred to a folder."""
    folder.mkdir(exist_ok=True)
    tiny_onnx(25)(folder / "0.onnx")
    graph = (folder / "0.onnx").read_bytes()
    for number in range(1, count):
        stem = folder / str(number // 100) / str(number)
        stem.parent.mkdir(exist_ok=True)
        if number % 3 == 0:
            stem.with_suffix(".onnx").write_bytes(graph)
        elif number % 3 == 1:
            write_hollow_safetensors(stem.with_suffix(".safetensors"), 10, (4, 4))
        else:
            np.savez(stem, weight=np.zeros((4, 4)), bias=np.zeros(4))


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for times in (1, 10):
        tiny_onnx(20_000 * times)(folder / f"nodes-{times}")
        write_hollow_safetensors(folder / f"tensors-{times}", 10_000 * times, (4, 4))
        write_changed(folder / f"tensors-{times}", 160_000 * times)
        write_hollow_safetensors(folder / f"bytes-{times}", 1, (62_500 * times, 4000))
        write_vocabulary(folder / f"pieces-{times}", 150_000 * times)
        write_store(folder / f"files-{times}", 1000 * times)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
