"""Formats for deployment on devices: FlatBuffers, and graphs with a flat file of weights."""

import re

from modelglass._formats.format import Format, Probe

_DLC_MEMBER = re.compile(rb"(?s)\xd5\x0a.\0.\0\0\0|....(NETD|NETP|NR64)")


def _is_dlc(probe: Probe) -> bool:
    if probe.archive is None:
        return _DLC_MEMBER.match(probe.head) is not None
    names = {"model", "model.params"}.intersection(probe.members)
    if names and any(name.startswith("dlc.metadata") for name in probe.members):
        return True
    members = filter(None, map(probe.archive.find, names))
    return any(_DLC_MEMBER.match(member.peek(0, 8)) for member in members)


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
]
