"""Pictures of a model. A scene is built once, and the page and each exporter draw the same one."""

from modelglass._tools.drawing.build import build_scene
from modelglass._tools.drawing.graphviz import dot
from modelglass._tools.drawing.picture import write_picture
from modelglass._tools.drawing.raster import png
from modelglass._tools.drawing.trees import tree_scene
from modelglass._tools.drawing.vector import svg

__all__ = ["build_scene", "dot", "png", "svg", "tree_scene", "write_picture"]
