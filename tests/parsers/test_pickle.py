"""The opcode loop, against Python's own pickler and unpickler."""

import collections
import io
import pickle
import pickletools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modelglass
from modelglass import Object
from modelglass._io import source_of
from modelglass._parsers.pickle import Loader
from support import CountingFile, codes
from support.pickles import call, name, value, whole

PROTOCOLS = range(6)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.integers(1 << 70, 1 << 2100)
    | st.floats(allow_nan=False) | st.text() | st.binary() | st.binary().map(bytearray)
    | st.complex_numbers(allow_nan=False) | st.just("long é\n\\" * 300)
)  # fmt: skip
KEYS = st.text(max_size=5) | st.integers(-5, 5) | st.binary(max_size=3) | st.none()
DATA = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
)


def loaded(content):
    source = source_of(content)
    result, end, damage = Loader(source).load(source)
    assert (damage, end) == (None, len(content))
    return result


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(DATA)
def test_plain_data_is_what_python_loads(data):
    for protocol in PROTOCOLS:
        assert repr(loaded(pickle.dumps(data, protocol))) == repr(data)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_data_that_spans_many_windows_and_frames(protocol):
    data = [{"name": f"row {n}" * (n % 50), "n": n * 977, "x": n / 7} for n in range(3000)]
    assert loaded(pickle.dumps(data, protocol)) == data


@pytest.mark.parametrize("opcode", pickletools.opcodes, ids=lambda opcode: opcode.name)
def test_every_opcode_is_known(opcode):
    source = source_of(opcode.code.encode("latin-1"))
    damage = Loader(source).load(source).damage
    assert "not an opcode" not in (damage.message if damage else "")


@pytest.mark.parametrize(
    "content",
    [
        b"(I01\nI00\nI-7\nL123L\nF1e-3\nS'a\\n\\x41\\\\'\nV\\u20ac\xe9\nl.",
        b"(K\x012(K\x02K\x031(0t.",
        b"\x80\x04\x8d\x01\0\0\0\0\0\0\0a\x8e\x01\0\0\0\0\0\0\0b\x8b\x01\0\0\0\xff\x87.",
        b"]r\xff\xff\0\0K\x01ap7\n0(j\xff\xff\0\0g7\nt.",
    ],
)
def test_opcodes_that_python_3_seldom_writes(content):
    assert repr(loaded(content)) == repr(pickle.loads(content))


def test_a_python_2_string_keeps_its_bytes():
    assert loaded(b"(U\x02\xff\x00U\x02okl.") == [b"\xff\x00", "ok"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_shared_and_cyclic_values_are_built_once(protocol):
    inner = []
    outer = (inner, inner)
    inner.append(outer)
    result = loaded(pickle.dumps(outer, protocol))
    assert result[0] is result[1] and result[0][0] is result


@pytest.mark.parametrize(
    ("state", "fields"),
    [({"a": 1}, {"a": 1}), ((None, {"s": 2}), {"s": 2}), (({"a": 1}, {"s": 2}), {"a": 1, "s": 2}),
     ([1, 2], {"state": [1, 2]})],
)  # fmt: skip
def test_any_state_becomes_fields(state, fields):
    made = loaded(whole(call("acme.Thing", value(3)), value(state), b"b"))
    assert (made.type, made.args, made.fields) == ("acme.Thing", (3,), fields)


def test_an_unknown_object_takes_items():
    assert loaded(whole(call("acme.List"), b"K\x01a(K\x02e")).items == [1, 2]
    assert loaded(whole(call("acme.Dict"), b"K\x01K\x02s")).items == {1: 2}


@pytest.mark.parametrize(
    "opcodes",
    [
        b"(iacme\nThing\n",
        b"(" + name("acme.Thing") + b"o",
        name("acme.Thing") + b")\x81",
        name("acme.Thing") + b")}\x92",
        call("copy_reg._reconstructor", name("acme.Thing"), name("__builtin__.object"), b"N"),
    ],
)
def test_each_way_to_make_an_instance(opcodes):
    made = loaded(whole(opcodes, value({"a": 1}), b"b"))
    assert isinstance(made, Object) and (made.type, made.fields) == ("acme.Thing", {"a": 1})


def test_a_python_2_ordered_dict_takes_its_items_as_an_argument():
    content = whole(call("collections.OrderedDict", value([["b", 1], ["a", 2]])))
    assert loaded(content) == collections.OrderedDict(b=1, a=2)


CUBE = np.arange(24).reshape(2, 3, 4)
ARRAYS = {
    "fortran": np.asfortranarray(CUBE, "f4"),
    "permuted": CUBE.transpose(1, 2, 0),
    "sliced": CUBE[:, ::2, 1],
    "big-endian": CUBE.astype(">i2"),
    "negative": np.array([-1, -(2**63)]),
    "0-d": np.array(2.5, "f2"),
    "empty": np.zeros((0, 3)),
    "long": np.arange(40_000, dtype="f4"),
    "text": np.array(["é", "a\0b", ""], ">U3"),
    "strings": np.array(["é", "any length"], "T"),
    "dates": np.array([1, -(2**63)], "M8[25us]"),
    "padded": np.ones(2, np.dtype([("a", "u1"), ("b", ">f8", (2,)), ("c", "S3")], align=True)),
    "objects": np.array([[1, "a"], [None, 2.5]], object),
    "fortran objects": np.asfortranarray(np.array([[1, "a"], [None, 2.5]], object)),
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_arrays_are_what_numpy_loads(protocol):
    with modelglass.open(pickle.dumps(ARRAYS, protocol)) as model:
        assert codes(model) == []
        for key, expected in ARRAYS.items():
            array = model.tensors[key].numpy()
            assert (array.shape, str(array.tolist())) == (expected.shape, str(expected.tolist())), (
                key
            )
            if expected.dtype.kind not in "VT":
                assert array.dtype.newbyteorder("=") == expected.dtype.newbyteorder("="), key


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_listing_leaves_the_values_in_the_file(protocol):
    file = CountingFile(pickle.dumps({key: np.zeros(1 << 18) for key in "abc"}, protocol))
    with modelglass.open(file) as model:
        assert [tensor.shape for tensor in model.tensors.values()] == [(1 << 18,)] * 3
        assert file.bytes_read < 500_000


def test_values_that_were_passed_beside_the_pickle_are_missing_not_zero():
    content = pickle.dumps({"w": np.ones(3)}, 5, buffer_callback=lambda _: None)
    with modelglass.open(content) as model, pytest.raises(modelglass.FormatError, match="beside"):
        model.tensors["w"].numpy()


def test_a_pickler_that_is_used_twice_keeps_its_memo():
    pickler, shared = pickle.Pickler(file := io.BytesIO(), 4), ["shared"]
    pickler.dump({"a": shared})
    pickler.dump({"b": shared, "c": "other", "d": "other"})
    with modelglass.open(file.getvalue()) as model:
        assert model.data == [{"a": shared}, {"b": shared, "c": "other", "d": "other"}]


def test_a_cut_pickle_keeps_the_arrays_before_the_cut():
    content = pickle.dumps({key: np.full(100, ord(key)) for key in "abc"})
    with modelglass.open(content[:-400]) as model:
        assert codes(model) == ["truncated"]
        assert {key: tensor[0] for key, tensor in model.tensors.items()} == {"a": 97, "b": 98}


def test_a_partial_with_an_odd_state_is_a_finding():
    content = whole(call("functools.partial", name("acme.f")), value(3), b"b")
    with modelglass.open(content) as model:
        assert codes(model) == ["unread"]
