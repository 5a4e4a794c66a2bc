"""CSV that a spreadsheet opens as it was written."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from creepage.core.text import printable
from creepage.io.output import write_text

Cell = str | float | None


def write_csv(path: Path, rows: Sequence[Mapping[str, Cell]]) -> None:
    write_text(path, csv_text(rows))


def csv_text(rows: Sequence[Mapping[str, Cell]]) -> str:
    """A column for each key of any row, in order of first appearance."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    # Excel needs the byte order mark to read UTF-8.
    return "\ufeff" + text.getvalue()


def _inert(cell: Cell) -> Cell:
    """A spreadsheet runs text that starts like a formula, even quoted; an apostrophe stops it."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
