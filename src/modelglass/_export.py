"""`export`, which chooses a writer by the suffix of the file to write."""

import os

from modelglass._core import Model
from modelglass._formats import opened
from modelglass._io import Openable
from modelglass._io.output import replacing


def export(source: Model | Openable, path: str | os.PathLike[str]) -> None:
    """Write a model to `path`, whole or not at all."""
    from modelglass._tools.export.json import write_json

    with opened(source) as model, replacing(path) as file:
        write_json(model, file)
