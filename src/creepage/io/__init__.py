"""Files to recordings, tables, profiles and calibrations."""

from creepage.io.reading import read
from creepage.io.registry import find_files

__all__ = ["find_files", "read"]
