"""The release, which the build also reads from here."""

VERSION = "0.1.0"
