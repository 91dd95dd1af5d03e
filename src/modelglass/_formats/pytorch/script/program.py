"""The classes and functions of a TorchScript archive, parsed when they are first needed."""

import ast
import re

from modelglass._parsers import python_source

Definition = ast.ClassDef | ast.FunctionDef

MUTATORS = frozenset(
    {"append", "extend", "insert", "_set_item", "pop", "clear", "update", "remove"}
)
"""Operators that change the list or dict that is their first argument."""

# Words that Python reserves and TorchScript does not, as in `self.lambda`. Strings are passed over.
_STRING_OR_KEYWORD = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"?|\b(async|await|except|finally|from|lambda|nonlocal|try|yield)\b"""
)
KEYWORD_MARK = "__keyword"


class Program:
    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources
        self._files: dict[str, dict[str, Definition]] = {}
        self._methods: dict[str, dict[str, ast.FunctionDef]] = {}
        self._changed: dict[ast.AST, tuple[list[str], list[str]]] = {}

    def definition(self, name: str) -> Definition | None:
        """`__torch__.a.b.C` is in code/__torch__/a/b.py."""
        module, _, base = name.rpartition(".")
        path = f"code/{module.replace('.', '/')}.py"
        if path not in self._files and path in self._sources:
            text = _STRING_OR_KEYWORD.sub(_marked, self._sources[path])
            body = python_source.parse(text, path).body
            self._files[path] = {item.name: item for item in body if isinstance(item, Definition)}
        return self._files.get(path, {}).get(base)

    def methods(self, class_name: str) -> dict[str, ast.FunctionDef]:
        if class_name not in self._methods:
            found = self.definition(class_name)
            body = found.body if isinstance(found, ast.ClassDef) else []
            self._methods[class_name] = {m.name: m for m in body if isinstance(m, ast.FunctionDef)}
        return self._methods[class_name]

    def entry_points(self, class_name: str) -> list[str]:
        public = [name for name in self.methods(class_name) if not name.startswith("_")]
        return sorted(public, key=lambda name: name != "forward")

    def assigned(self, block: ast.AST) -> list[str]:
        """The variables that a statement may give a new value or change in place."""
        stored, mutated = self._changes(block)
        return list(dict.fromkeys(stored + mutated))

    def mutated(self, block: ast.AST) -> list[str]:
        return self._changes(block)[1]

    def _changes(self, block: ast.AST) -> tuple[list[str], list[str]]:
        if block not in self._changed:
            stored, mutated = self._changed[block] = [], []
            for node in ast.walk(block):
                match node:
                    case ast.Name(id=name, ctx=ast.Store()):
                        stored.append(name)
                    case ast.Call(ast.Attribute(ast.Name("torch"), op), [ast.Name(name), *_]):
                        mutated += [name] if op in MUTATORS else []
        return self._changed[block]


def _marked(found: re.Match[str]) -> str:
    return found[0] + KEYWORD_MARK if found[1] else found[0]
