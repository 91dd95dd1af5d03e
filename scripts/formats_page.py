"""Write docs/formats.md from the registry."""

from pathlib import Path

from modelglass._formats.registry import FORMATS

PAGE = Path(__file__).parents[1] / "docs" / "formats.md"
OPENING = """\
# Formats

<!-- Generated from the registry by scripts/formats_page.py. -->

A format is told from the content, so the suffixes are only the usual ones. Any of these also opens
inside zip, tar, gzip, zlib, bz2, xz, LZ4 or zstd, and from its folder. `modelglass formats` prints
this list, with any [plug-ins](adding-a-format.md).

| Format | Id | Suffixes | Gives | Lacks |
|---|---|---|---|---|
"""
CLOSING = """
Some files are recognised and named in the refusal, but not read: TensorRT engines, QNN context
binaries, ONNX Runtime `.ort` files, RKNN, Hailo, MLIR bytecode and GGML from before GGUF.
"""


def page() -> str:
    lines = []
    for row in sorted(FORMATS, key=lambda row: row.title.lower()):
        suffixes = " ".join(f"`{suffix}`" for suffix in row.suffixes if suffix)
        lines.append(f"| {row.title} | `{row.id}` | {suffixes} | {row.gives} | {row.lacks} |\n")
    return OPENING + "".join(lines) + CLOSING


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
