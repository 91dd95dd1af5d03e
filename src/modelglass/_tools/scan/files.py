"""Gather the evidence in a file: what its reader finds, and what other loaders would.

A reader shows the model. A scan must also see the members of an archive that the model does not
use, and a pickle that is dressed as something else.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from modelglass._core import Error, Object, UnknownFormatError
from modelglass._core.code import witnessed
from modelglass._formats.detect import format_named, identify, read_as
from modelglass._formats.refusal import refusal
from modelglass._formats.registry import FORMATS
from modelglass._io import Folder, Source
from modelglass._parsers.pickle import Loader
from modelglass._tools.scan.evidence import Evidence

_MODEL_SUFFIXES = {suffix for row in FORMATS for suffix in row.suffixes} - {
    "", ".cfg", ".json", ".txt", ".xml",
}  # fmt: skip
_NO_MODELS = re.compile(r"(.*/)?(fingerprint\.pb|\._[^/]*)")  # Whatever their suffixes say.
_STORAGE = re.compile(r"(.*/)?(data|constants|weights)/[a-z_]*[0-9]+")
_DEPTH_PER_ARCHIVE = 8


def examine(source: Source, depth: int = 0) -> Evidence:
    evidence, session = Evidence(), source._backing.session
    with _recording(evidence):
        source.limits.check("depth", depth, "nesting of archives")
        found, probe = identify(source)
        if found is not format_named("pickle"):
            evidence.code += Loader(probe.source, as_joblib=False).try_out()
        if found is None:
            raise refusal(probe)
        if isinstance(found, Folder):
            _add_members(evidence, found, depth)
            return evidence
        evidence.format, mark = found.id, len(session.opened)
        with _recording(evidence):
            read = Evidence.of(read_as(found, probe.source))
            evidence.format, evidence.unread = read.format, read.unread
            evidence.code += read.code
        evidence.used = set(session.opened[mark:])
        if probe.archive:
            _add_members(evidence, probe.archive, depth)
    return evidence


def attempt(examiner: Callable[[], Evidence]) -> Evidence:
    """A file that cannot even be opened is unread."""
    try:
        return examiner()
    except (Error, OSError) as error:
        return Evidence(unread=[getattr(error, "strerror", None) or str(error)])


def models_among(folder: Folder, files: dict[str, Evidence], used: set[str]) -> dict[str, Evidence]:
    """Leave out what is no model, and each part of a model that adds no code of its own."""
    used = used.union(*(each.used - {folder.locate(name)} for name, each in files.items()))
    kept = {}
    for name, evidence in files.items():
        # Two files that each open the other, as a graph and its weights may, both count.
        is_part = folder.locate(name) in used and not evidence.used
        if evidence.code or (not is_part and (evidence.format or _is_named_as_model(name))):
            kept[name] = evidence
    return kept


def _add_members(evidence: Evidence, archive: Folder, depth: int) -> None:
    members = {
        name: attempt(lambda: examine(archive.open(name), depth + _DEPTH_PER_ARCHIVE))  # noqa: B023
        for name in archive.walk()
        if not (_STORAGE.fullmatch(name) and archive.locate(name) in evidence.used)
    }
    for name, member in models_among(archive, members, evidence.used).items():
        if archive.locate(name) in evidence.used:
            member.unread = []  # Taken alone, it lacks what the rest of the archive gives it.
        evidence.add_member(name, member)
    if not evidence.format and not evidence.unread:
        raise UnknownFormatError("the archive holds no model in a known format")


def _is_named_as_model(name: str) -> bool:
    suffix = posixpath.splitext(name.lower())[1]
    return suffix in _MODEL_SUFFIXES and not _NO_MODELS.fullmatch(name)


@contextmanager
def _recording(evidence: Evidence) -> Iterator[None]:
    """What a reader saw before it gave up still counts."""
    seen: list[Object] = []
    try:
        with witnessed(seen):
            yield
    except Error as error:
        evidence.code += seen
        evidence.unread.append(str(error))
        if not isinstance(error, UnknownFormatError):
            evidence.format = evidence.format or "unknown"
