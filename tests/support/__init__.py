"""What tests share: paths here, and in each module a way to make files or to judge results."""

import io
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
CORPUS = ROOT.parent / "shared" / "corpus"
COMMAND = [sys.executable, "-m", "modelglass"]


def codes(model):
    """The codes of a model's warnings and errors."""
    return [finding.code for finding in model.findings if finding.severity != "info"]


def run(*arguments, **options):
    """Run the command line in a process of its own."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)


class CountingFile(io.BytesIO):
    """A file object that knows how much of it has been read."""

    bytes_read = 0

    def read(self, size=-1):
        content = super().read(size)
        self.bytes_read += len(content)
        return content
