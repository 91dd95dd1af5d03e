"""The three generations of layer message, as one record."""

from dataclasses import dataclass
from typing import Any

from modelglass._parsers.protobuf import Message

PHASES = ("TEST", "TRAIN")

_STRUCTURE = ("name", "type", "bottom", "top", "blobs", "layer")
_KEPT_NESTED = ("transform_param", "loss_param")
# Short names of V0, and the names that forks give to a convolution in groups.
_ALIASES = {
    "conv": "convolution", "pool": "pooling", "images": "imagedata",
    "softmaxloss": "softmaxwithloss", "convolutiondepthwise": "depthwiseconvolution",
}  # fmt: skip


@dataclass(slots=True)
class Layer:
    name: str
    type: str
    version: str
    """"V0", "V1", or empty for the current message."""
    bottoms: list[str]
    tops: list[str]
    settings: dict[str, Any]
    blobs: list[Message]
    phases: list[str]

    @property
    def kind(self) -> str:
        """The type, spelled alike in every generation."""
        kind = self.type.lower().replace("_", "")
        return _ALIASES.get(kind, kind)


def read_layers(net: Message) -> list[Layer]:
    return [_layer(message) for message in (*net["layers"], *net["layer"])]


def settings_of(message: Message, *left_out: str) -> dict[str, Any]:
    return type(message)(pair for pair in message.items() if pair[0] not in left_out).plain()


def _layer(message: Message) -> Layer:
    is_old = message.type == "V1LayerParameter"
    body = (is_old and message["layer"]) or message
    version = "V0" if body is not message else "V1" if is_old else ""
    phases = [phase for phase in PHASES if _runs_in(message, phase)] or list(PHASES)
    return Layer(
        body["name"],
        str(body["type"]) or "unknown",
        version,
        list(message["bottom"]),
        list(message["top"]),
        _flattened(settings_of(body, *_STRUCTURE)),
        list(body["blobs"]),
        phases,
    )


def _runs_in(layer: Message, phase: str) -> bool:
    """In any stage and at any level."""
    if layer["include"]:
        return any(rule.get("phase", phase) == phase for rule in layer["include"])
    return {"phase": phase} not in layer["exclude"]


def _flattened(settings: dict[str, Any]) -> dict[str, Any]:
    """A layer's own parameters come first, out of their message such as `convolution_param`."""
    own: dict[str, Any] = {}
    rest: dict[str, Any] = {}
    for key, item in settings.items():
        is_own = key.endswith("_param") and key not in _KEPT_NESTED and isinstance(item, dict)
        if is_own and not any(name in own or name in settings for name in item):
            own |= item
        else:
            rest[key] = item
    return own | rest
