"""Compile a `.proto` file, for formats that ship no generated Python. Needs grpcio-tools."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool


def compile_proto(path: Path) -> Any:
    """The file's descriptor."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "descriptors")
        options = [f"-I{path.parent}", "--include_imports", f"--descriptor_set_out={output}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options, path], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes())
    pool = descriptor_pool.DescriptorPool()
    for file in files.file:
        pool.Add(file)
    return pool.FindFileByName(path.name)
