import json
from typing import NamedTuple

import pytest

from modelglass._cli import main
from support import FIXTURES


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))

    @property
    def rows(self):
        return [line.split() for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command in this process, among the fixtures."""
    monkeypatch.chdir(FIXTURES)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("signal.signal", lambda *handler: None)
    return lambda *words: Outcome(main(list(map(str, words))), *capsys.readouterr())
