"""The SentencePiece reader against the library's own processor and schema classes."""

import pytest

import modelglass
from support.cases import ALL

sentencepiece = pytest.importorskip("sentencepiece")
schema = pytest.importorskip("sentencepiece.sentencepiece_model_pb2")

FILES = [p.values[0] for p in ALL if p.values[1].get("format") == "sentencepiece"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_piece_and_setting_is_what_the_library_reads(path):
    processor = sentencepiece.SentencePieceProcessor(model_file=str(path))
    reference = schema.ModelProto.FromString(path.read_bytes())
    with modelglass.open(path) as model:
        ids = list(range(len(processor)))
        assert model.vocabulary.columns["piece"] == processor.id_to_piece(ids)
        assert model.vocabulary.columns["score"] == processor.get_score(ids)
        for node in (node for node in model.nodes() if node.name.endswith("_spec")):
            spec = getattr(reference, node.name)
            for field in spec.DESCRIPTOR.fields:
                expected = getattr(spec, field.name)
                if field.enum_type:
                    expected = field.enum_type.values_by_number[expected].name
                if field.name != "precompiled_charsmap":
                    assert node.attributes[field.name] == expected, field.name
