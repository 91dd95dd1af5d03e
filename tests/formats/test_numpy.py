""".npy and .npz, against what NumPy writes."""

import io
import struct

import numpy as np
import pytest

import modelglass
from support import codes
from support.containers import zipped

NUMBERS = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def saved(array, version=None):
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    return file.getvalue()


def with_header(text, content=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode() + content


def only_array(content):
    with modelglass.open(content) as model:
        (tensor,) = model.tensors.values()
        return tensor.numpy()


@pytest.mark.parametrize("code", [*NUMBERS, "S3", "U3", "M8[25us]", "m8[D]"])
@pytest.mark.parametrize("byte_order", "<>")
def test_every_dtype_in_every_layout(code, byte_order):
    cube = (np.arange(24).reshape(2, 3, 4) - 9).astype(byte_order + code)
    for array in (cube, np.asfortranarray(cube), cube[0, 0, 0, ...], cube[:0]):
        for version in ((1, 0), (2, 0), (3, 0)):
            read = only_array(saved(array, version))
            assert read.dtype.newbyteorder("=") == array.dtype.newbyteorder("=")
            assert (read.shape, read.tolist()) == (array.shape, array.tolist())


def test_a_record_with_awkward_names_titles_padding_and_mixed_orders():
    inner = [("é€", ">i4"), ("x", "<f2", (2,))]
    dtype = np.dtype([(("a title", "a, b: 'c' 3L"), "u1"), ("in", inner)], align=True)
    array = np.frombuffer(bytes(range(2 * dtype.itemsize)), dtype)
    read = only_array(saved(array, (3, 0)))
    assert read.dtype.names == dtype.names and str(read.tolist()) == str(array.tolist())


def test_a_python_2_header_without_padding():
    header = "{'shape': (2L, 1L), 'fortran_order': False, 'descr': '=u1'}"
    assert only_array(with_header(header, b"\1\2")).tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_header("{'descr': open('marker', 'w')}"), "not a Python literal"),
        (with_header("{'descr': '<f4'}"), "should hold descr"),
        (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}"), "negative"),
        (with_header("{'descr': " + "[" * 5000 + "]" * 5000 + "}"), "not a Python literal"),
        (b"\x93NUMPY\x04\x00" + bytes(64), "version 4.0"),
    ],
    ids=range(5),
)
def test_a_bad_header_is_refused_with_its_cause(content, cause):
    with pytest.raises(modelglass.FormatError, match=cause):
        modelglass.open(content)


def test_a_lost_type_is_not_guessed():
    content = with_header("{'descr': '<V2', 'fortran_order': False, 'shape': (1,)}", b"\x80\x3f")
    with modelglass.open(content) as model:
        assert [tensor.dtype for tensor in model.tensors.values()] == ["V2"]
        assert "bfloat16" in model.findings[0].message


def test_a_cut_array_is_listed_and_does_not_read_as_zeros():
    with modelglass.open(saved(np.ones(8))[:-1]) as model:
        assert codes(model) == ["truncated"]
        with pytest.raises(modelglass.FormatError, match="truncated"):
            model.tensors["value"].numpy()


def test_arrays_saved_one_after_another():
    with modelglass.open(saved(np.ones(2)) + saved(np.arange(3))) as model:
        assert [tensor.numpy().tolist() for tensor in model.tensors.values()] == [[1, 1], [0, 1, 2]]


def test_members_keep_their_paths_and_a_bad_one_fails_alone():
    one, two = saved(np.ones(1)), saved(np.full(1, 2))
    members = {"a/w.npy": one, "b/w.npy": two, "c.npy.npy": one, "bad.npy": b"no", "a.txt": "note"}
    with modelglass.open(zipped(members)) as model:
        values = {key: tensor[0] for key, tensor in model.tensors.items()}
        assert values == {"a/w": 1, "b/w": 2, "c.npy": 1}
        assert [finding.subject for finding in model.findings] == ["bad.npy"]
