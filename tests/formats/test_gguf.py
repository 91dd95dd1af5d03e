import shutil
import struct

import numpy as np
import pytest

import modelglass
from support import FIXTURES, codes

FOLDER = FIXTURES / "gguf"
F32, Q8_0 = 0, 8


def text(string):
    return struct.pack("<Q", len(string)) + string.encode()


def header(tensors, *pairs):
    """Each tensor is a name, a length, a type and an offset."""
    infos = (text(name) + struct.pack("<IQIQ", 1, *rest) for name, *rest in tensors)
    return b"".join([b"GGUF", struct.pack("<IQQ", 3, len(tensors), len(pairs)), *pairs, *infos])


def padded(content):
    return content + bytes(-len(content) % 32)


@pytest.mark.parametrize("size", [96, 97, 127, 65_535, 65_536, 65_537, 100_000, 131_072])
def test_values_start_at_the_first_aligned_byte_after_a_header_of_any_size(size):
    def with_note(length):
        return header([("w", 2, F32, 0)], text("note") + struct.pack("<I", 8) + text("x" * length))

    content = padded(with_note(size - len(with_note(0)))) + struct.pack("<2f", 1.5, -2)
    with modelglass.open(content) as model:
        assert model.tensors["w"].numpy().tolist() == [1.5, -2]


def test_a_tensor_of_an_unknown_type_is_listed_and_fails_alone():
    content = padded(header([("new", 32, 999, 0), ("old", 1, F32, 32)])) + bytes(32) + b"\0\0\x80?"
    with modelglass.open(content) as model:
        assert codes(model) == ["unknown-dtype"]
        assert (model.tensors["new"].shape, model.tensors["new"].nbytes) == ((32,), 32)
        assert model.tensors["old"].numpy().tolist() == [1]
        with pytest.raises(modelglass.FormatError):
            model.tensors["new"].numpy()


def test_blocks_count_their_elements_and_bytes_apart():
    block = struct.pack("<e32b", 0.5, *range(-16, 16))
    with modelglass.open(padded(header([("w", 64, Q8_0, 0)])) + block * 2) as model:
        summary = modelglass.summarize(model)
        assert (summary.elements, summary.parameters, summary.bytes) == (64, 64, 68)
        np.testing.assert_array_equal(model.tensors["w"][31:34], [7.5, -8, -7.5])


@pytest.mark.parametrize(("length", "kind"), [(1 << 40, F32), (1 << 40, Q8_0), (33, Q8_0)])
def test_a_tensor_that_the_file_cannot_hold_has_no_values(length, kind):
    with modelglass.open(padded(header([("w", length, kind, 0)])) + bytes(128)) as model:
        assert codes(model) in (["truncated"], ["bad-size"])
        with pytest.raises(modelglass.Error):
            model.tensors["w"].numpy()


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (struct.pack("<IQ", 8, 1 << 50), "ends at byte"),
        (struct.pack("<IIQ", 9, 8, 1 << 50), "ends at byte"),
        (struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 300_000, "nesting"),
        (struct.pack("<I", 77), "not a type"),
    ],
    ids=["string", "array", "deep", "type"],
)
def test_a_header_that_claims_too_much_is_refused(value, words):
    with pytest.raises(modelglass.Error, match=words):
        modelglass.open(header([], text("key") + value))


def test_a_chat_template_is_code_and_tokens_are_a_vocabulary():
    with modelglass.open(FOLDER / "llama_f16.gguf") as model:
        assert [entry.fields["kind"] for entry in model.code] == ["template"]
        assert "▁猫" in model.vocabulary.columns["piece"]
        assert len(model.vocabulary) == model.tensors["token_embd.weight"].shape[0]


def test_a_missing_split_file_is_a_finding(tmp_path):
    first, second, _ = sorted(shutil.copytree(FOLDER / "split", tmp_path / "split").iterdir())
    second.unlink()
    with modelglass.open(first) as model:
        assert codes(model) == ["missing-data"]
        assert model.tensors
