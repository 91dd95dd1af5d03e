"""Give pickled tree ensembles their table."""

from modelglass._core import Data
from modelglass._parsers.pickle import Loader


def add_tree_tables(data: Data, loader: Loader) -> None:
    pass
