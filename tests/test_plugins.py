"""The example plug-in, installed as any outside package would be."""

import json
import os
import struct
import subprocess
import sys

import pytest

from support import FIXTURES, ROOT, run


def tinynet(last):
    return b"TINY" + struct.pack("<II6f", 2, 3, *range(6)) + struct.pack("<II2f", 1, 2, 1, last)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    install = [sys.executable, "-m", "pip", "install", "-q", *offline, "--target", folder]
    subprocess.run([*install, ROOT / "examples" / "plugin"], check=True)
    (folder / "a").write_bytes(tinynet(2))
    (folder / "b").write_bytes(tinynet(2.5))
    return folder


def environment(*folders):
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def test_its_format_works_in_info_and_diff(site):
    info = json.loads(run("info", site / "a", "--json", env=environment(site)).stdout)
    assert (info["format"], info["ops"], info["elements"]) == ("tinynet", {"Linear": 2}, 8)

    done = run("diff", site / "a", site / "b", "--json", env=environment(site))
    (changed,) = json.loads(done.stdout)["tensors"]["changed"]
    assert (done.returncode, changed["name"], changed["max_abs"]) == (1, "layer1.weight", 0.5)
    assert "TinyNet (plug-in)" in run("formats", env=environment(site)).stdout


def test_a_broken_plug_in_is_a_warning_and_only_when_it_is_consulted(site, tmp_path):
    record = tmp_path / "broken-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[modelglass.formats]\nbroken = absent:FORMAT\n")
    both = environment(site, tmp_path)

    done = run("info", site / "a", env=both)
    assert (done.returncode, "TinyNet" in done.stdout) == (0, True)
    assert "'broken' is broken" in done.stderr and len(done.stderr.splitlines()) == 1
    assert run("info", FIXTURES / "onnx" / "cnn.onnx", env=both).stderr == ""
