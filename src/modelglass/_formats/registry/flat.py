"""Formats for deployment on devices: FlatBuffers, and graphs with a flat file of weights."""

import re
from collections.abc import Callable

from modelglass._formats.format import Format, Probe
from modelglass._parsers.pairs import find_partner, stem_of

_DLC_MEMBER = re.compile(rb"(?s)\xd5\x0a.\0.\0\0\0|....(NETD|NETP|NR64)")
_OPENVINO_ROOT = re.compile(
    r"(?s)(?>(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^<>]*+(?:<.*?\]\s*)?>)\s*)*+<[Nn]et\b"
)
_EXECUTORCH = re.compile(rb"(?s)...\0(ET[0-9]{2}|FT01)")
_NCNN_MAGIC = re.compile(r"(?:#.*+\s*+)*+7767517\s")
_NCNN_BINARY_MAGIC = (7767517).to_bytes(4, "little")
_NCNN_SUFFIXES = (".param", ".param.bin")
_CFG_SECTION = re.compile(r"(?<![^\r\n])[ \t]*+\[ *(\w+) *\]")
_DARKNET_WEIGHTS_NAME = re.compile(r"(?i)\.(weights|backup|conv\.[0-9]+)$")
_DARKNET_KEY = re.compile(r"[\r\n][ \t]*+(width|height|channels|inputs|batch)[ \t]*=")


def _is_dlc(probe: Probe) -> bool:
    if probe.archive is None:
        return _DLC_MEMBER.match(probe.head) is not None
    names = {"model", "model.params"}.intersection(probe.members)
    if names and any(name.startswith("dlc.metadata") for name in probe.members):
        return True
    members = filter(None, map(probe.archive.find, names))
    return any(_DLC_MEMBER.match(member.peek(0, 8)) for member in members)


def _is_openvino_xml(probe: Probe) -> bool:
    return _OPENVINO_ROOT.match(probe.text) is not None and "<layers" in probe.text


def _is_ncnn_param(probe: Probe) -> bool:
    return probe.head.startswith(_NCNN_BINARY_MAGIC) or _NCNN_MAGIC.match(probe.text) is not None


def _is_darknet_cfg(probe: Probe) -> bool:
    sections = _CFG_SECTION.findall(probe.text)
    return sections[:1] in (["net"], ["network"]) and _DARKNET_KEY.search(probe.text) is not None


def _is_darknet_weights(probe: Probe) -> bool:
    """The header is three small numbers, which is too little to go by without the name."""
    if not _DARKNET_WEIGHTS_NAME.search(probe.source.name) or probe.source.stands_for_folder:
        return False
    return re.match(rb"(?s)(.\0\0\0){3}", probe.head) is not None


def _weights_beside(
    probe: Probe, suffixes: tuple[str, ...], is_graph: Callable[[Probe], bool]
) -> bool:
    """Bare weights are known by the graph beside them, which speaks for both in a folder."""
    if probe.suffix != ".bin" or probe.source.stands_for_folder:
        return False
    graph = find_partner(probe.source, [stem_of(probe.source) + suffix for suffix in suffixes])
    return graph is not None and is_graph(Probe(graph))


FORMATS: list[Format] = [
    Format(
        id="dlc",
        title="Qualcomm DLC",
        module="modelglass._formats.dlc",
        suffixes=(".dlc", ".params"),
        magic=_is_dlc,
        gives="versions 3 and 4, zipped or unpacked: every graph, weights, quantisation, metadata",
        lacks="version 2; real values of block-quantised weights; compiled back-end caches",
    ),
    Format(
        id="tflite",
        title="TensorFlow Lite",
        module="modelglass._formats.tflite",
        suffixes=(".tflite", ".lite", ".tfl"),
        magic=lambda probe: probe.head[4:8] == b"TFL3",
        gives="subgraphs, signatures, options, quantisation, sparse weights, metadata and labels",
        lacks="the inside of compiled accelerator programs, such as Edge TPU's; debug metadata",
    ),
    Format(
        id="openvino",
        title="OpenVINO IR",
        module="modelglass._formats.openvino",
        suffixes=(".xml", ".bin"),
        sniff=lambda p: _is_openvino_xml(p) or _weights_beside(p, (".xml",), _is_openvino_xml),
        gives="graph and bodies, constants of every element type from the .bin, runtime settings",
        lacks="compiled blobs; real values of compressed weights, which the graph scales",
    ),
    Format(
        id="executorch",
        title="ExecuTorch",
        module="modelglass._formats.executorch",
        suffixes=(".pte", ".ptd"),
        magic=lambda probe: _EXECUTORCH.match(probe.head) is not None,
        gives="every method as a graph, XNNPACK delegates as subgraphs, weights from .ptd files",
        lacks="the inside of other delegates; branches and loops are shown as jumps",
    ),
    Format(
        id="ncnn",
        title="ncnn",
        module="modelglass._formats.ncnn",
        suffixes=(".param", ".bin"),
        sniff=lambda p: _is_ncnn_param(p) or _weights_beside(p, _NCNN_SUFFIXES, _is_ncnn_param),
        gives="layers with named parameters, from text or binary; weights and their int8 scales; "
        "shapes inferred from the input's",
        lacks="the weights of custom layers, and of all that follow one that has any",
    ),
    Format(
        id="darknet",
        title="Darknet",
        module="modelglass._formats.darknet",
        suffixes=(".cfg", ".weights", ".backup"),
        sniff=lambda probe: _is_darknet_cfg(probe) or _is_darknet_weights(probe),
        gives="layers with inferred shapes, and weights, of the original and of AlexeyAB's fork",
        lacks="weights without their .cfg, which alone gives their shapes",
    ),
]
