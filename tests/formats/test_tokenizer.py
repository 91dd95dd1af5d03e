import json

import pytest

import modelglass
from support import FIXTURES

BPE = (FIXTURES / "tokenizer" / "bpe.json").read_bytes()


def with_model(**fields):
    document = json.loads(BPE)
    document["model"] |= fields
    return json.dumps(document).encode()


def columns(source):
    with modelglass.open(source) as model:
        return model.vocabulary.columns


def test_a_file_saved_on_windows_has_the_same_vocabulary():
    assert columns(b"\xef\xbb\xbf" + BPE.replace(b"\n", b" \r\n")) == columns(BPE)


@pytest.mark.parametrize("merges", [["a b"], [["a", "b"]]])
def test_merges_are_pairs_in_old_and_new_files(merges):
    with modelglass.open(with_model(merges=merges)) as model:
        (node,) = [node for node in model.nodes() if node.op == "BPE"]
        assert node.attributes["merges"].columns == {"left": ["a"], "right": ["b"]}


def test_a_gap_in_the_ids_moves_no_piece():
    found = columns(with_model(vocab={"a": 0, "b": 3}))
    assert found["piece"][:4] == ["a", "", "", "b"]
    assert found["type"][:4] == ["NORMAL", "UNUSED", "UNUSED", "NORMAL"]


@pytest.mark.parametrize("number", [-1, 1 << 40, "one"])
def test_an_impossible_id_is_refused(number):
    with pytest.raises(modelglass.FormatError, match="id"):
        modelglass.open(with_model(vocab={"a": number}))
