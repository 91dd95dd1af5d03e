import msgpack
import numpy as np
import pytest

import modelglass
from support import FIXTURES, CountingFile, codes

FOLDER = FIXTURES / "flax"


def array(shape, dtype, content):
    return msgpack.ExtType(1, msgpack.packb([shape, dtype, content]))


GOOD = array([2], "int16", b"\xff\xff\x02\x01")


def test_plain_values_are_kept_beside_the_arrays():
    with modelglass.open(FOLDER / "dtypes.msgpack") as model:
        plain = [model.data[key] for key in ("step", "rate", "phase", "unset")]
    assert plain == [-70_000, 0.1, 1 + 2j, None]


def test_a_slice_may_cross_chunks():
    with modelglass.open(FOLDER / "chunked.msgpack") as model:
        expected = np.arange(130, dtype="float32").reshape(13, 10)
        np.testing.assert_array_equal(model.tensors["large"][3:7, 8:], expected[3:7, 8:])


def test_listing_steps_over_the_arrays():
    size = 1 << 20
    file = CountingFile(
        msgpack.packb({f"w{n}": array([size], "uint8", bytes(size)) for n in range(8)})
    )
    with modelglass.open(file) as model:
        assert len(model.tensors) == 8
    assert file.bytes_read < size


def test_an_interrupted_download_keeps_the_whole_arrays():
    with modelglass.open(msgpack.packb({"a": GOOD, "b": {"c": GOOD, "d": GOOD}})[:-12]) as model:
        assert codes(model) == ["truncated"]
        assert {key: t.numpy().tolist() for key, t in model.tensors.items()} == {
            "a": [-1, 258],
            "b.c": [-1, 258],
        }


@pytest.mark.parametrize("bad", [array([1 << 40], "int16", b"ab"), array([1], "object", bytes(8))])
def test_a_bad_array_fails_alone(bad):
    with modelglass.open(msgpack.packb({"good": GOOD, "bad": bad})) as model:
        assert model.tensors["good"].numpy().tolist() == [-1, 258]
        with pytest.raises(modelglass.Error):
            model.tensors["bad"].numpy()


def test_deep_nesting_is_refused():
    content = msgpack.packb({"good": GOOD, "deep": None})[:-1] + b"\x91" * 300_000
    with pytest.raises(modelglass.LimitError, match="nesting"):
        modelglass.open(content)
