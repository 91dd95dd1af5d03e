"""Interpret pickles as data. Nothing that one names is imported or called.

A known global is rebuilt by our own code; any other becomes an inert `Object`. The opcodes are
documented in the standard library's `pickletools`.
"""

from modelglass._parsers.pickle.loader import Loaded, Loader

__all__ = ["Loaded", "Loader"]
