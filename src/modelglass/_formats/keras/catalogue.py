"""The layers that Keras ships, from the table that scripts/schemas/keras_layers.py writes."""

import json
from functools import cache
from pathlib import Path


@cache
def built_in_layers() -> dict[str, str]:
    """The category of each class, which may be empty."""
    table: dict[str, str] = json.loads(Path(__file__).with_name("layers.json").read_bytes())
    return table
