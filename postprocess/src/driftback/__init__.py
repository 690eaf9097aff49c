"""Reads the folders that driftback writes."""

from driftback.files import FileError, FileWarning
from driftback.run import Run, open_run

__all__ = ["FileError", "FileWarning", "Run", "open_run"]
