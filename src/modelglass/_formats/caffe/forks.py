"""Fields that forks add. Text names them, so their values can be shown without a schema."""

import contextlib
import re
from typing import Any

from modelglass._io import Source
from modelglass._parsers.literals import number
from modelglass._parsers.protobuf import Message

Fields = dict[str, list[Any]]

_CLOSERS = {"{": "}", "<": ">"}
_WORD = re.compile(r"[\w.+-]+")


def restore_unknown_fields(root: Message, source: Source) -> None:
    """Add to `root`, which was decoded from the text of `source`, what its schema left out."""
    from google.protobuf import text_format

    tokens = text_format.Tokenizer(source.text().split("\n"))
    # The known fields are decoded already, and the unknown ones are named in a finding.
    with contextlib.suppress(text_format.ParseError):
        _restore(root, _fields(tokens, "", source, 0))


def _fields(tokens: Any, closer: str, source: Source, depth: int) -> Fields:
    source.limits.check("depth", depth, "nesting of protobuf messages")
    fields: Fields = {}
    while not (tokens.TryConsume(closer) if closer else tokens.AtEnd()):
        values = fields.setdefault(tokens.ConsumeIdentifierOrNumber(), [])
        tokens.TryConsume(":")
        if tokens.TryConsume("["):
            while not tokens.TryConsume("]"):
                values.append(_value(tokens, source, depth))
                tokens.TryConsume(",")
        else:
            values.append(_value(tokens, source, depth))
        if tokens.token in (",", ";"):
            tokens.NextToken()
    return fields


def _value(tokens: Any, source: Source, depth: int) -> Any:
    word = tokens.token
    if word not in _CLOSERS and not _WORD.fullmatch(word):
        return tokens.ConsumeByteString().decode(errors="backslashreplace")
    tokens.NextToken()
    if word in _CLOSERS:
        return _fields(tokens, _CLOSERS[word], source, depth + 1)
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    return word if (found := number(word)) is None else found


def _restore(message: Message, fields: Fields) -> None:
    for name, values in fields.items():
        if name not in message.defaults:
            message[name] = _plain(values)
            continue
        held = message[name]
        if isinstance(held, int) and values and isinstance(values[-1], str) and held >> 30 == 1:
            message[name] = values[-1]  # The text decoder gave a new enum value a spare number.
        for inner, written in zip(held if isinstance(held, list) else [held], values, strict=False):
            if isinstance(inner, Message) and isinstance(written, dict):
                _restore(inner, written)


def _plain(values: list[Any]) -> Any:
    items = [
        {name: _plain(inner) for name, inner in value.items()} if isinstance(value, dict) else value
        for value in values
    ]
    return items[0] if len(items) == 1 else items
