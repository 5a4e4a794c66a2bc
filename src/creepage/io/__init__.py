"""Files to recordings, tables, profiles and calibrations."""

from creepage.io.reading import read
from creepage.io.registry import files_of, find_files

__all__ = ["files_of", "find_files", "read"]
