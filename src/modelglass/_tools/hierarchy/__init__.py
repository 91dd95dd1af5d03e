"""A model's graphs as a tree of groups: scopes, repeats, blocks, functions and bodies."""

from modelglass._tools.hierarchy.items import Item
from modelglass._tools.hierarchy.model import Hierarchy
from modelglass._tools.hierarchy.opening import default_open, open_to_depth, revealing
from modelglass._tools.hierarchy.totals import Totals

__all__ = ["Hierarchy", "Item", "Totals", "default_open", "open_to_depth", "revealing"]
