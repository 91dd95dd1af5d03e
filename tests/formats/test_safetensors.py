import json
import math
import shutil

import numpy as np
import pytest
import safetensors.numpy

import modelglass
from support import FIXTURES, codes
from support.containers import safetensors_file

SHARDED = FIXTURES / "safetensors" / "sharded"
INDEX = "model.safetensors.index.json"
SECOND = "model-00002-of-00003.safetensors"
HOMES = json.loads((SHARDED / INDEX).read_bytes())["weight_map"]
IN_SECOND = {name for name, home in HOMES.items() if home == SECOND}


def entry(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHARDED, tmp_path / "modèle 1")


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "uint64", "float16", "float64"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_values_match_what_the_reference_library_wrote(dtype, shape):
    expected = (np.arange(math.prod(shape)) - 1).astype(dtype).reshape(shape)
    with modelglass.open(safetensors.numpy.save({"weight": expected})) as model:
        np.testing.assert_array_equal(model.tensors["weight"].numpy(), expected, strict=True)
        assert codes(model) == []


@pytest.mark.parametrize("length", [0x0280, 0x8B1F, 100_000])
def test_a_header_length_that_looks_like_another_format(length):
    text = json.dumps({"w": entry("U8", [1], 0, 1)}).encode().ljust(length)
    with modelglass.open(length.to_bytes(8, "little") + text + b"\x07") as model:
        assert model.tensors["w"].numpy().tolist() == [7]


def test_an_interrupted_download_still_lists_its_tensors():
    whole = safetensors.numpy.save({"weight": np.ones((4, 4), "float32")})
    with modelglass.open(whole[:-10]) as model:
        assert model.tensors["weight"].shape == (4, 4)
        assert codes(model) == ["truncated"]
        with pytest.raises(modelglass.FormatError, match="ends at byte"):
            model.tensors["weight"].numpy()


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (entry("F3", [2], 1, 2), "unknown-dtype"),
        (entry("F32", [2], 1, 2), "bad-size"),
        (entry("U8", [-1], 1, 2), "bad-shape"),
        (entry("U8", [1], 0, 1), "bad-layout"),
        (entry("U8", [1], 2, 1), "unread"),
        (entry("U8", ["1"], 1, 2), "unread"),
        (None, "unread"),
    ],
)
def test_a_bad_tensor_fails_alone(bad, code):
    with modelglass.open(
        safetensors_file({"good": entry("U8", [1], 0, 1), "bad": bad}, b"\1\2")
    ) as model:
        assert codes(model) == [code]
        assert model.tensors["good"].numpy().tolist() == [1]


@pytest.mark.parametrize("keep_index", [True, False])
def test_a_folder_of_shards_is_one_model(folder, keep_index):
    if not keep_index:
        (folder / INDEX).unlink()
    with modelglass.open(folder) as model:
        assert set(model.tensors) == set(HOMES)
        assert model.metadata["config"]["architectures"] == ["LlamaForCausalLM"]
        assert codes(model) == []


def test_shards_numbered_from_zero(folder):
    (folder / INDEX).unlink()
    for number, shard in enumerate(sorted(folder.glob("*.safetensors"))):
        shard.rename(folder / f"model-{number:05}-of-00002.safetensors")
    with modelglass.open(folder) as model:
        assert (set(model.tensors), codes(model)) == (set(HOMES), [])


def test_a_shard_opened_by_name_is_only_itself():
    with modelglass.open(SHARDED / SECOND) as model:
        assert (set(model.tensors), codes(model)) == (IN_SECOND, [])


@pytest.mark.parametrize("keep_index", [True, False])
def test_a_missing_shard_is_a_finding(folder, keep_index):
    (folder / SECOND).unlink()
    if not keep_index:
        (folder / INDEX).unlink()
    with modelglass.open(folder) as model:
        assert set(model.tensors) == set(HOMES) - IN_SECOND
        assert [(f.code, f.subject) for f in model.findings] == [("missing-data", SECOND)]


def test_a_shard_that_was_never_fetched_is_named_as_such(folder):
    (folder / SECOND).write_text("version https://git-lfs.github.com/spec/v1\n")
    with modelglass.open(folder) as model:
        assert "git lfs pull" in model.findings[0].message


def test_an_index_cannot_leave_its_folder(folder):
    shutil.move(folder / SECOND, folder.parent)
    (folder / INDEX).write_text(json.dumps({"weight_map": {"w": f"../{SECOND}"}}))
    with modelglass.open(folder / INDEX) as model:
        assert not model.tensors
        assert "outside" in model.findings[0].message


def test_a_tensor_that_only_the_index_has_is_a_finding(folder):
    (folder / INDEX).write_text(json.dumps({"weight_map": HOMES | {"ghost": SECOND}}))
    with modelglass.open(folder) as model:
        assert [(f.code, f.subject) for f in model.findings] == [("missing-data", "ghost")]


def test_a_hugging_face_cache_entry_opens(tmp_path):
    snapshot = tmp_path / "snapshots" / "0123abc"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate(SHARDED.iterdir()):
        shutil.copy(file, tmp_path / "blobs" / str(number))
        (snapshot / file.name).symlink_to(f"../../blobs/{number}")
    for path in (tmp_path, snapshot, snapshot / INDEX):
        with modelglass.open(path) as model:
            assert (set(model.tensors), codes(model)) == (set(HOMES), [])
