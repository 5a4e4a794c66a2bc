"""The one reader for delimited text, workbooks and Parquet."""

from dataclasses import replace
from pathlib import Path

from creepage.core.options import TableOptions
from creepage.io.failures import reading, require_file
from creepage.io.limits import require_loadable
from creepage.io.settings import simulated_flag
from creepage.io.table.delimited import read_delimited
from creepage.io.table.model import Column, Table

__all__ = ["Column", "Table", "read_table"]


def read_table(path: str | Path, options: TableOptions | None = None) -> Table:
    """The block of data in a file, under whatever titles or settings come before it."""
    path, options = Path(path), options or TableOptions()
    with reading(path):
        require_file(path)
        require_loadable(path.stat().st_size, path)
        table = read_delimited(path, options)
    return replace(table, flags={**table.flags, **simulated_flag(table.preamble)})
