"""A costly or prying file gets a refusal or a bounded result, in every command and the viewer."""

import json
import re
import subprocess
import sys

import pytest

from support import ROOT, costly_files

pytest.importorskip("resource")


@pytest.mark.parametrize("write", costly_files.ALL, ids=lambda write: write.__name__)
def test_every_command_ends_within_its_caps(write, tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    (tmp_path / "secret").write_bytes(costly_files.SECRET)
    (folder / "link").symlink_to(tmp_path / "secret")
    (folder / "model").write_bytes(write())

    command = [sys.executable, ROOT / "tests" / "support" / "every_command.py", "model"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")

    assert done.returncode == 0, done.stderr[-3000:]
    assert set(json.loads(done.stdout.splitlines()[-1])) <= {0, 1, 2}
    assert not re.search("not enough memory|File too large|unknown format", done.stderr)
    assert not re.search("[\x1b\x07\x9b\u202e]", done.stdout + done.stderr)
    for output in folder.glob("out.*"):
        assert output.stat().st_size < 50_000_000, output.name
        assert costly_files.SECRET not in output.read_bytes(), output.name
        assert output.suffix not in (".svg", ".html") or b"<img src=x" not in output.read_bytes()
