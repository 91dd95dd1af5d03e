"""The search language of the viewer and of `modelglass nodes`. `query.py` describes it."""

from modelglass._tools.search.hits import Hit, search
from modelglass._tools.search.nodes import matching_nodes

__all__ = ["Hit", "matching_nodes", "search"]
