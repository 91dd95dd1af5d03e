"""SentencePiece. The defaults here are those of the library's schema."""

import struct

import pytest

import modelglass
from support import FIXTURES, codes
from support.wire import field

FOLDER = FIXTURES / "sentencepiece"


def piece(text, score=0.0, kind=None):
    return field(
        1, field(1, text) + b"\x15" + struct.pack("<f", score) + (field(3, kind) if kind else b"")
    )


def model_of(trainer=b"", normalizer=b"", more=b""):
    return (
        piece("<unk>", kind=2) + piece("▁a", -1.5) + field(2, trainer) + field(3, normalizer) + more
    )


def settings(model):
    return {node.name: node.attributes for node in model.nodes()}


def test_each_field_that_is_present_is_a_node_with_no_edges():
    with modelglass.open(model_of(more=field(5, field(1, "undo")))) as model:
        assert (model.title, len(model.graphs)) == ("SentencePiece", 1)
        assert [(node.name, node.op) for node in model.nodes()] == [
            ("pieces", "SentencePiece[]"),
            ("trainer_spec", "TrainerSpec"),
            ("normalizer_spec", "NormalizerSpec"),
            ("denormalizer_spec", "NormalizerSpec"),
        ]
        assert not any(node.inputs or node.outputs for node in model.nodes())


def test_absent_settings_show_their_defaults():
    with modelglass.open(model_of()) as model:
        trainer, normalizer = (
            settings(model)[f"{name}_spec"] for name in ("trainer", "normalizer")
        )
        assert model.vocabulary.columns["type"] == ["UNKNOWN", "NORMAL"]
    expected = {
        "model_type": "UNIGRAM", "vocab_size": 8000, "pad_id": -1, "eos_id": 2, "unk_id": 0,
        "unk_surface": " ⁇ ", "bos_piece": "<s>", "split_by_number": True, "byte_fallback": False,
        "character_coverage": pytest.approx(0.9995), "user_defined_symbols": [],
    }  # fmt: skip
    assert {key: trainer[key] for key in expected} == expected
    assert normalizer["add_dummy_prefix"] is True


def test_an_id_of_minus_one_keeps_its_sign_and_pieces_are_counted():
    with modelglass.open(model_of(field(41, (1 << 64) - 1) + field(4, 500))) as model:
        assert settings(model)["trainer_spec"]["bos_id"] == -1
        assert len(model.vocabulary) == 2 and "vocab_size says 500" in model.findings[0].message


def test_the_compiled_rules_are_summarised():
    charsmap = struct.pack("<I", 8) + bytes(8) + b"a\0bc\0"
    with modelglass.open(model_of(normalizer=field(2, charsmap))) as model:
        summary = settings(model)["normalizer_spec"]["precompiled_charsmap"]
    assert summary == "17 bytes: a trie of 8, and 2 replacements"


def test_self_test_samples_of_older_files_are_shown():
    sample = field(4, field(1, field(1, "a b") + field(2, "▁a ▁b")))
    with modelglass.open(model_of(more=sample)) as model:
        assert settings(model)["self_test_data"] == {
            "samples": [{"input": "a b", "expected": "▁a ▁b"}]
        }


def test_a_cut_file_keeps_the_pieces_before_the_cut():
    content = (FOLDER / "bpe.model").read_bytes()
    with modelglass.open(content) as whole, modelglass.open(content[:503]) as model:
        assert codes(model) == ["truncated"]
        assert model.vocabulary.columns["piece"][:20] == whole.vocabulary.columns["piece"][:20]
