"""Choose a reader by content, unwrapping compression and archives on the way."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from modelglass._core import FormatError, Model, UnknownFormatError
from modelglass._core.model import finish
from modelglass._formats.format import Format, Probe
from modelglass._formats.refusal import known_cause, refusal
from modelglass._formats.registry import FORMATS, plugin_formats, warn_of_plugin
from modelglass._io import Folder, Source, inflate, open_tar, session_of
from modelglass._io.archive import is_tar
from modelglass._io.compression import codec_of
from modelglass._io.session import Session

_MAX_WRAPPERS = 16


class Origin(NamedTuple):
    """The file that a model was read from, and the locations of what its reader opened."""

    source: Source
    used: list[str]


def read_source(source: Source, format: str | None = None) -> Model:
    """Read any source. A reader may call this for a model that is embedded in its own."""
    session = session_of(source)
    with _nested(session):
        mark = len(session.opened)
        found, probe = identify(source, None if format is None else format_named(format))
        if isinstance(found, Folder):
            from modelglass._formats.folders import read_folder

            model = read_folder(found, format)
        elif found is None:
            raise refusal(probe)
        else:
            model = read_as(found, probe.source)
    model._origin = Origin(source, session.opened[mark:])
    return model


def read_as(row: Format, source: Source) -> Model:
    if row in FORMATS:
        model: Model = importlib.import_module(row.module).read(source)
    else:
        model = _read_with_plugin(row, source)
    model.title = model.title or row.title
    model.name = source.name
    return finish(model)


def identify(source: Source, wanted: Format | None = None) -> tuple[Format | Folder | None, Probe]:
    """The format of the unwrapped content, or a folder if that is an archive of files."""
    for _ in range(_MAX_WRAPPERS):
        probe = Probe(source)
        for row in [wanted] if wanted else FORMATS:
            if row.magic and row.magic(probe):
                return row, probe
        codec = codec_of(probe.head)
        if codec is None:
            return _identify_plain(probe, wanted), probe
        source = inflate(source, codec)
        source.stands_for_folder = probe.source.stands_for_folder
    raise FormatError(f"the file is compressed more than {_MAX_WRAPPERS} times over")


def format_named(name: str) -> Format:
    for rows in (FORMATS, None):
        for row in rows or plugin_formats():
            if row.id == name.lower():
                return row
    known = ", ".join(sorted(row.id for row in FORMATS + plugin_formats()))
    raise UnknownFormatError(f"no format is called {name!r}; the formats are {known}")


def _identify_plain(probe: Probe, wanted: Format | None) -> Format | Folder | None:
    if probe.archive or is_tar(probe.head):
        return _plugin_for(probe) or probe.archive or open_tar(probe.source)
    if not probe.head:
        return None
    if wanted:
        return wanted
    if known_cause(probe) is None:
        for row in sorted(FORMATS, key=lambda row: probe.suffix not in row.suffixes):
            if row.sniff and row.sniff(probe):
                return row
    return _plugin_for(probe)


def _plugin_for(probe: Probe) -> Format | None:
    for row in plugin_formats():
        try:
            if any(test and test(probe) for test in (row.magic, row.sniff)):
                return row
        except Exception as error:  # Someone else's code, which may raise anything.
            warn_of_plugin(row.id, error)
    return None


def _read_with_plugin(row: Format, source: Source) -> Model:
    from modelglass._core import Error

    try:
        return finish(importlib.import_module(row.module).read(source))
    except (Error, OSError):
        raise
    except Exception as error:  # Someone else's code, which may raise anything.
        cause = f"{type(error).__name__}: {error}"
        raise FormatError(f"the plug-in {row.id!r} failed to read the file: {cause}") from error


@contextmanager
def _nested(session: Session) -> Iterator[None]:
    session.nesting += 1
    try:
        # Each level costs several Python frames, so it counts for as many.
        session.limits.check("depth", session.nesting * 8, "nesting of archives")
        yield
    finally:
        session.nesting -= 1
