"""Rows of the registry."""

from modelglass._formats.format import Format

FORMATS: list[Format] = []
