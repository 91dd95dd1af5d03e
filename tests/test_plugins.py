"""The example plug-in, and a broken one."""

import json
import os

from support import FIXTURES, run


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
