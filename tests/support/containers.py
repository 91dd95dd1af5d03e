"""Write archives and safetensors files in memory, with whatever names and headers are given."""

import io
import json
import tarfile
import zipfile


def zipped(members, method=zipfile.ZIP_STORED):
    """`members` is a dict, or pairs if a name is repeated."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for path, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(path, content)
    return file.getvalue()


def deflated(members):
    return zipped(members, zipfile.ZIP_DEFLATED)


def tarred(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for path, content in members.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def safetensors_file(header, payload=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + payload
