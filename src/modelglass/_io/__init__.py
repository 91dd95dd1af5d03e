"""Bytes: files, folders, archives, compression and URLs."""

from modelglass._io.archive import Archive, open_tar, open_zip
from modelglass._io.compression import inflate
from modelglass._io.folder import Folder
from modelglass._io.locate import Openable
from modelglass._io.source import Source, session_of, source_of

__all__ = [
    "Archive", "Folder", "Openable", "Source", "inflate", "open_tar", "open_zip", "session_of",
    "source_of",
]  # fmt: skip
