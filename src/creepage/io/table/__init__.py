"""The one reader for delimited text, workbooks and Parquet."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from creepage.core.errors import UsageError
from creepage.core.options import TableOptions
from creepage.io.decoding import decode
from creepage.io.files import reading, require_file
from creepage.io.formats.dialects import in_dialect
from creepage.io.limits import require_loadable
from creepage.io.names import key_of
from creepage.io.table.kinds import TEXT, column_kind
from creepage.io.table.model import Column, Table
from creepage.io.table.text import parse_text, read_text

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["Column", "Table", "frame_table", "read_table"]

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EXAMPLE = 'Each line reads like "Ir" = "resistive_current (uA)", with your name on the left.'


def read_table(
    path: str | Path, options: TableOptions | None = None, *, recorded: bool = False
) -> Table:
    """The block of data in a file, under whatever titles or settings come before it.

    If an instrument `recorded` it, its numbers are not names, and its last line may be cut.
    """
    path, options = Path(path), options or TableOptions()
    with reading(path):
        require_file(path)
        require_loadable(path.stat().st_size, path)
        # Not by suffix, because instruments save text as .xls.
        with path.open("rb") as file:
            signature = file.read(4)
        if signature == b"PAR1":
            from creepage.io.table.parquet import read_parquet

            return _mapped(read_parquet(path, options))
        if signature in _WORKBOOK_SIGNATURES:
            from creepage.io.table.sheet import read_sheet

            table = read_sheet(path, options)
        else:
            table = read_text(path, options, recorded)
        return _mapped(in_dialect(_split_again(table, recorded)))


def frame_table(frame: DataFrame, options: TableOptions | None = None) -> Table:
    """As its CSV would be read. An index counts where it has a name or holds times."""
    if frame.index.name is None and frame.index.dtype.kind == "M":
        frame = frame.rename_axis("time")
    text = frame.to_csv(index=any(frame.index.names))
    return _mapped(parse_text(text, None, "The DataFrame", options or TableOptions()))


def _split_again(table: Table, recorded: bool) -> Table:
    """A spreadsheet that opened text with the wrong separator saves each line as one cell."""
    if len(table.columns) != 1 or column_kind(table.columns[0].cells) != TEXT:
        return table
    (column,) = table.columns
    first = str(column.cells[0].as_py())
    if not any(0 < (column.name or "").count(mark) == first.count(mark) for mark in ";,"):
        return table
    text = "\n".join([*map(" ".join, table.head), *table.text(column), ""])
    options = replace(table.options, header_row=None)
    return parse_text(text, table.encoding, table.source, options, recorded)


def _mapped(table: Table) -> Table:
    """With the names of `--columns`. One that it lacks is passed over, to serve many files."""
    if table.options.columns is None:
        return table
    ours, columns, notes = _load_mapping(Path(table.options.columns)), [], list(table.notes)
    for column in table.columns:
        spellings = (key_of(column.name or ""), column.key, f"column{column.position}")
        if name := next((ours[key] for key in spellings if key in ours), None):
            notes.append(f'By --columns, {column} is "{name}".')
        columns.append(column.named(name) if name else column)
    return replace(table, columns=tuple(columns), notes=tuple(notes))


def _load_mapping(path: Path) -> dict[str, str]:
    try:
        document = tomllib.loads(decode(path.read_bytes(), None, path).text)
    except OSError as error:
        raise UsageError(f"--columns {path} could not be read: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"--columns {path} is not valid TOML: {error}. {_EXAMPLE}") from error
    names = document["columns"] if isinstance(document.get("columns"), dict) else document
    for theirs, name in names.items():
        if not isinstance(name, str):
            raise UsageError(f'--columns {path}: "{theirs}" is not mapped to a name. {_EXAMPLE}')
    return {key_of(theirs): name for theirs, name in names.items()}
