import struct
import subprocess
import sys

import pytest

from support import ROOT


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder with the example plug-in, installed as any outside package would be."""
    folder = tmp_path_factory.mktemp("site")
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    install = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", folder]
    subprocess.run([*install, ROOT / "examples" / "plugin"], check=True)
    (folder / "a").write_bytes(tinynet(2))
    (folder / "b").write_bytes(tinynet(2.5))
    return folder


def tinynet(last):
    return b"TINY" + struct.pack("<II6f", 2, 3, *range(6)) + struct.pack("<II2f", 1, 2, 1, last)
