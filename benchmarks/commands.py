"""Each command beside the usual way to get its answer, as whole processes that take turns."""

import subprocess
import sys
from typing import NamedTuple

from measure import HERE, MODELGLASS, best, measure, options, print_header, print_row


class Row(NamedTuple):
    command: str
    files: str
    peer: str
    job: str
    most_ratio: float
    most_megabytes: int


PAIR = "safetensors-1g safetensors-1g-edited"
ROWS = [
    Row("tensors", "onnx-1g", "`onnx.load`", "onnx_load", 1 / 20, 60),
    Row("nodes", "onnx-50k", "`onnx_ir.load`", "onnx_ir_load", 1 / 4, 200),
    Row("tensors", "torch-1g", "`torch.load`, mapped", "torch_load", 1 / 12, 60),
    Row("tensors", "pickle-1g", "`pickle.load`", "pickle_load", 1 / 4, 60),
    Row("tensors", "pickle-objects", "`pickle.load`", "pickle_load", 3, 800),
    Row("tensors", "gguf-vocab", "`GGUFReader`", "gguf_reader", 1 / 40, 60),
    Row("tensors", "npz-1g", "`np.load` of each", "numpy_load", 1 / 5, 60),
    Row("tensors", "safetensors-1g", "`safe_open`", "safe_open", 1, 60),
    Row("scan", "torch-1g", "picklescan", "picklescan", 1, 60),
    Row("tensors --stats", "safetensors-1g", "NumPy on each", "numpy_statistics", 1 / 2, 150),
    Row("diff", PAIR, "`array_equal` on each", "array_equal", 1 / 2, 150),
]


def seconds_without_imports(python: object, job: list[object]) -> float:
    command = [python, HERE / "jobs.py", "--twice", *job]
    return float(subprocess.check_output(list(map(str, command))))


def ratio_text(ratio: float) -> str:
    return f"1/{1 / ratio:.{0 if ratio < 0.1 else 1}f}" if ratio < 0.95 else f"{ratio:.1f}"


def main() -> None:
    given = options(__doc__)
    print_header(
        "`modelglass ... --json`", "Ours: CPU s / wall s / MB", "Peer", "Peer: CPU s / wall s / MB",
        "CPU ratio", "Target", "Without imports: ours / peer s",
    )  # fmt: skip
    for row in ROWS:
        name = f"{row.command} {row.files}"
        if given.only not in name:
            continue
        files = [next(given.workloads.glob(f"{stem}.*")) for stem in row.files.split()]
        words: list[object] = [*row.command.split(), *files, "--json"]
        commands = [[*MODELGLASS, *words], [given.peers, HERE / "jobs.py", row.job, *files]]
        # These first runs also bring the files into the page cache.
        ours_alone = seconds_without_imports(sys.executable, ["modelglass", *words])
        peer_alone = seconds_without_imports(given.peers, [row.job, *files])
        rounds = [list(map(measure, commands)) for _ in range(given.rounds)]
        ours, peer = map(best, zip(*rounds, strict=True))
        ratio = ours.cpu_seconds / peer.cpu_seconds
        met = ratio <= row.most_ratio and ours.peak_megabytes <= row.most_megabytes
        target = f"{ratio_text(row.most_ratio).removesuffix('.0')}, {row.most_megabytes} MB"
        print_row(
            f"`{name}`", ours, row.peer, peer, ratio_text(ratio),
            target + ("" if met else ": **missed**"), f"{ours_alone:.2f} / {peer_alone:.2f}",
        )  # fmt: skip


if __name__ == "__main__":
    main()
