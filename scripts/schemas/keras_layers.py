"""List the layers of Keras 3 and tf-keras, each with a category taken from its package."""

import json
from pathlib import Path

import keras
import tf_keras
from tf_keras.src.layers import serialization

TARGET = Path(__file__).parents[2] / "src/modelglass/_formats/keras/layers.json"
CATEGORIES = {
    "activation": "activation", "activations": "activation", "attention": "layer",
    "convolutional": "layer", "locally_connected": "layer", "merging": "math",
    "normalization": "normalisation", "pooling": "pool", "preprocessing": "transform",
    "regularization": "dropout", "reshaping": "shape", "rnn": "layer",
}  # fmt: skip
# Keras 1 had these, and later versions have neither them nor a table of them.
WITHDRAWN = ("AtrousConvolution2D", "Deconvolution2D", "Highway", "MaxoutDense", "Merge")


def main() -> None:
    serialization.populate_deserializable_objects()
    classes = serialization.LOCAL.ALL_OBJECTS | vars(tf_keras.layers) | vars(keras.layers)
    table = dict.fromkeys(WITHDRAWN, "")
    for name, item in classes.items():
        if isinstance(item, type):
            packages = item.__module__.split(".")
            table[name] = next((CATEGORIES[part] for part in packages if part in CATEGORIES), "")
    TARGET.write_text(json.dumps(table, separators=(",", ":"), sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
