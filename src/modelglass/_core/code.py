"""Entries of `Model.code`: what a format's own loader would import or run."""

from collections.abc import Iterable
from typing import Literal

from modelglass._core.data import Data, Object

CodeKind = Literal["import", "call", "bytecode", "system-op", "custom-op", "template", "source"]
"""
- import: a Python name that is looked up. call: one that is called, with its arguments.
- bytecode: Python code stored in the file, such as a Keras `Lambda`.
- system-op: an op that calls Python or touches files, processes or the network.
- custom-op: an op or layer whose code must come from elsewhere.
- template: text for a template engine. source: a program for the framework's own interpreter.
"""


def code_entry(kind: CodeKind, name: str, args: Iterable[Data] = (), *, where: str = "") -> Object:
    """`where` is the node, layer, key or archive member that holds it."""
    return Object(name, tuple(args), {"kind": kind, "where": where})
