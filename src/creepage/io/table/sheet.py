"""Workbooks: xlsx, xlsm, xlsb, xls and ods."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from creepage.core.errors import InputError
from creepage.core.options import TableOptions
from creepage.io.limits import MOST_SHEET_CELLS, require_loadable, require_within
from creepage.io.table.cells import from_numpy, stated_decimal, to_array
from creepage.io.table.header import find_header
from creepage.io.table.layout import SAMPLED_ROWS, body_of
from creepage.io.table.model import Table

_LEAST_UNNAMED_ROWS = 20  # Ours: a shorter sheet without names is a cover or notes.
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]+)(\d+)"[^>/]*>')


def read_sheet(path: Path, options: TableOptions) -> Table:
    _require_bounded(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if options.sheet is not None:
            name = _named(book.sheet_names, str(options.sheet), path)
            return _table(book, name, path, options)[0]
        names = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        found, faults = {}, []
        for name in names:
            try:
                found[name] = _table(book, name, path, options)
            except InputError as fault:
                faults.append(fault)
    if not found:
        raise faults[0] if faults else InputError(f"{path} has no visible sheet; pass --sheet.")
    best = max(rank for _, rank in found.values())
    chosen = [name for name, (_, rank) in found.items() if rank == best]
    if len(chosen) > 1:
        raise InputError(f"{path} has data on several sheets; pass --sheet: {_listing(chosen)}.")
    return found[chosen[0]][0]


def _table(
    book: CalamineWorkbook, name: str, path: Path, options: TableOptions
) -> tuple[Table, int]:
    """A sheet's table, and how much it looks like data as opposed to a cover or notes."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    below = rows[options.header_row or 0 :]
    body = body_of(list(map(_text, row)) for row in below[:: len(below) // SAMPLED_ROWS | 1])
    if body is None:
        raise InputError(f'{path}, sheet "{name}" is empty.')
    header = find_header((list(map(_text, r)) for r in rows), body, options.header_row, path, False)
    # Finding merged cells takes a second pass, so it waits for a sign of them.
    if any("" in row[: body.used[-1]] for row in rows[header.lines :]):
        with suppress(MergedCellsNotSupported):
            _fill_merged(rows, book.get_sheet_by_name(name, load_merged_cells=True))
    # A row with a number in front is data, which spares spelling it out.
    kept = {
        line: row
        for line, row in enumerate(rows[header.lines :], header.lines + 1)
        if type(row[body.used[0]]) is float or header.is_data(list(map(_text, row)))
    }
    if not kept:
        raise InputError(f'{path}, sheet "{name}" has no rows of data.')
    empty = Table(str(path), "workbook", options, stated_decimal(options))
    cells = list(map(_column, zip(*kept.values(), strict=True)))
    table = header.filled(replace(empty, notes=(f'Sheet "{name}".',)), cells, np.array([*kept]))
    listed = len(body.used) == 2 and body.used[0] not in body.typed and len(table) < 5
    filled = len(table) >= _LEAST_UNNAMED_ROWS or (bool(header.names) and not listed)
    return table, filled * (1 + bool(body.typed))


def _fill_merged(rows: list[list[Any]], sheet: CalamineSheet) -> None:
    """A cell that is merged down a column, such as an asset's name, holds for each of its rows."""
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _column(values: Sequence[Any]) -> pa.ChunkedArray:
    if set(map(type, values)) <= {float, int}:
        return pa.chunked_array([from_numpy(np.array(values, dtype=np.float64))])
    return pa.chunked_array([to_array(list(map(_text, values)))])


def _text(value: Any) -> str:
    if isinstance(value, float):
        # A true number must not be mistaken for a typed "1.234", which may mean a thousand.
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(value, timedelta):
        return f"{value.total_seconds()} s"
    return str(value).strip()


def _named(names: list[str], wanted: str, path: Path) -> str:
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f'{path}: --sheet "{wanted}" is none of {_listing(names)}.')


def _listing(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names[:20])


def _require_bounded(path: Path) -> None:
    """Refuse a huge sheet: calamine fills it to the farthest cell, and aborts without memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        require_loadable(sum(member.file_size for member in archive.infolist()), path)
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    declared = _area(_DIMENSION.findall(head := sheet.read(4096)))
                    if not 0 < declared <= MOST_SHEET_CELLS:
                        filled = _area(_FILLED_CELL.findall(head + sheet.read()))
                        remedy = "delete the stray cells far from the data"
                        require_within(filled, MOST_SHEET_CELLS, "cells in a sheet", path, remedy)


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    letters = max({column for column, _ in cells}, key=lambda c: (len(c), c), default=b"")
    columns = sum((code - 64) * 26**power for power, code in enumerate(reversed(letters)))
    return columns * max((int(row) for _, row in cells), default=0)
