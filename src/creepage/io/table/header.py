"""Names, units and settings from the rows above the data, and the table that they head."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, zip_longest

import numpy as np
import pyarrow as pa

from creepage.core.errors import InputError
from creepage.io.metadata import TIME_UNIT_KEYS, UNIT_KEYS, simulated_flag
from creepage.io.names import AXIS_KEYS, TIME_KEYS, is_time_name, is_unit, key_of, split_unit
from creepage.io.phases import PHASE_SETS, phase_of
from creepage.io.table.cells import is_filled
from creepage.io.table.kinds import EMPTY, NUMBER, TEXT, Row, cell_at, kind_of, unit_in
from creepage.io.table.layout import Body, split_head
from creepage.io.table.model import Column, Table

_COMMENT_MARK = re.compile(r"^(#+|%+|//)\s*(?=[^\s#%])")
_PAIR = re.compile(r"([^:=]{1,80})[:=]\s*(.+)")
_NAME_AND_UNIT = re.compile(r"[^\s(\[]+(?:\s?[(\[][^()\[\]]*[)\]])?|\S+")
_NOT_UNITS = {"", "-", "unit", "units", "einheit", "1"}
_SEARCHED_ROWS = 12  # Above the data, for the row of names.
_MOST_FOOTER_ROWS = 100  # Examined from the end.


@dataclass
class Header:
    body: Body
    lines: int
    """How many rows of the file come before the data."""
    rows: list[Row]
    """Those that are filled, as written. A logger may repeat them further down."""
    preamble: list[Row]
    """The same without the names."""
    names: Row = field(default_factory=list)
    units: dict[int, str] = field(default_factory=dict)
    """Units that stand apart from the names."""

    @cached_property
    def written(self) -> set[tuple[str, ...]]:
        return {tuple(filter(None, row)) for row in self.rows}

    def unit_of(self, index: int) -> str | None:
        return self.units.get(index) or split_unit(cell_at(self.names, index))[1]

    def is_data(self, row: Row) -> bool:
        """Whether a row below it is neither empty, nor a comment, nor part of it again."""
        if not any(row) or tuple(filter(None, row)) in self.written:
            return False
        # Assets may well be named "#1", but their rows hold values.
        return not cell_at(row, self.body.used[0]).startswith("#") or self.body.is_data(row)

    def filled(self, empty: Table, cells: list[pa.ChunkedArray], lines: np.ndarray) -> Table:
        """The table of these columns, without its footer. `empty` says what the file is."""
        length, left_out = len(lines), list(empty.flags.values())
        while len(lines) - length < _MOST_FOOTER_ROWS and length:
            row = _texts(column[length - 1].as_py() for column in cells)
            if not self.body.is_footer(row):
                break
            length, footer = length - 1, " ".join(filter(None, row))[:40]
        if not length:
            raise InputError(f"{empty.source} has no rows of data.")
        if count := len(lines) - length:
            left_out.insert(0, f'{count} row(s) below the data are left out, from "{footer}".')
        columns = []
        for index, own in enumerate(column[:length] for column in cells):
            name = cell_at(self.names, index)
            if name or index in self.body.used or is_filled(own).any():
                # The first cells may carry the unit, as in `12.5 mA`.
                units = {unit_in(t) for t in _texts(own[:3].to_pylist()) if kind_of(t) != EMPTY}
                unit = self.units.get(index) or (units.pop() if len(units) == 1 else None)
                columns.append(Column(index + 1, own, unit=unit).named(name))
        naming = "with names above" if self.names else "with no names"
        where = f"Data from {empty.row_word} {lines[0]:,} to {lines[length - 1]:,}, {naming}."
        return replace(
            empty,
            columns=tuple(columns),
            lines=lines[:length],
            head=tuple(self.rows),
            settings=settings_of(self.preamble, empty.decimal),
            notes=(*empty.notes, where, *left_out),
            left_out=tuple(left_out),
            flags={**empty.flags, **simulated_flag(map(" ".join, self.rows))},
        )


def _texts(values: Iterable[object]) -> Row:
    return ["" if value is None else str(value).strip() for value in values]


def find_header(
    file_rows: Iterator[Row], body: Body, stated_row: int | None, place: object, spaced: bool
) -> Header:
    """`spaced` says that cells were split at spaces, which also occur within names."""
    stated = list(islice(file_rows, stated_row or 0))
    if stated and not any(stated[-1]):
        raise InputError(f"{place}: --header-row {stated_row} is an empty row.")
    above, first_rows = split_head(file_rows, body, place, named=bool(stated))
    rows = [row for row in (*stated, *above) if any(row)]
    numbered = not rows and _is_numbering(first_rows, body)
    header = Header(body, len(stated) + len(above) + numbered, [*rows], rows)
    for top in range(len(rows) if stated else max(len(rows) - 3, 0), len(rows) - 1):
        if joined := _joined_with_phases(rows[top], rows[top + 1]):
            rows[top : top + 2] = [joined]
            break
    searched = rows[sum(map(any, stated)) - 1 :] if stated else rows[-_SEARCHED_ROWS:]
    cleaned = [_without_comment_mark(row, body, spaced) for row in searched]
    if (named := 0 if stated else _names_row(cleaned, body)) is not None:
        header.names = cleaned[named]
        for row in cleaned[named + 1 :]:
            if _is_units(row, body) and key_of(row[0]) not in TIME_UNIT_KEYS:
                units = enumerate(map(_unbracketed, row))
                header.units |= {i: unit for i, unit in units if unit.lower() not in _NOT_UNITS}
        del rows[named - len(cleaned)]
    return header


def _joined_with_phases(upper: Row, lower: Row) -> Row | None:
    """Two rows of names as one, where either holds the phases and the upper has merged cells."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    spans = any(not top and below for top, below in pairs[1:])
    for row in (upper, lower):
        if spans and any({*phases} <= {*map(phase_of, row)} for phases in PHASE_SETS):
            break
    else:
        return None
    start = next(index for index, cell in enumerate(row) if phase_of(cell))
    if not all(pairs[start]):
        return None
    names, over = [], ""
    for top, below in pairs:
        # A merged cell covers the phases below it, or one phase's share of the names.
        under = phase_of(below) if row is lower else phase_of(over) and lower.count(below) > 1
        over = top or (over if under else "")
        names.append(
            over if over == below else f"{below} {over}" if row is lower else f"{over} {below}"
        )
    return [name.strip() for name in names]


def _is_numbering(rows: list[Row], body: Body) -> bool:
    """The header `0,1,2` that pandas writes for unnamed columns."""
    cells = rows[0][1:] if cell_at(rows[0], 0) == "" else rows[0]
    counted = bool(cells) and cells == [str(number) for number in range(len(cells))]
    decimals = (re.search("[.,]", cell_at(row, body.used[-1])) for row in rows[1:])
    return counted and len(body.typed) == len(body.used) > 1 and len(rows) > 1 and all(decimals)


def _without_comment_mark(row: Row, body: Body, spaced: bool) -> Row:
    if spaced:
        if len(row) > body.width:
            row = _NAME_AND_UNIT.findall(" ".join(row))
        if row[0] in ("#", "%", "//") and len(row) > body.width:
            return row[1:]
    return [_COMMENT_MARK.sub("", row[0]), *row[1:]]


def _names_row(rows: list[Row], body: Body) -> int | None:
    """The nearest row of names; a row of units counts only if there is no other."""
    found = None
    for index in reversed(range(len(rows))):
        if _is_names(rows[index], body):
            if not _is_units(rows[index], body):
                return index if found is None or len(body.used) > 1 or index == found - 1 else found
            found = index if found is None else found
    return found


def _is_names(row: Row, body: Body) -> bool:
    if not body.typed:
        return True
    cells = [cell for index in body.used if (cell := cell_at(row, index))]
    if len(cells) < max(min(2, len(body.used) - (row[0] == "")), len(body.used) / 2, 1):
        return False
    lead = re.sub(r"[(\[].*", "", cells[0])
    if cells[0].endswith((":", "=")):
        return False
    if _PAIR.fullmatch(lead) and len(cells) < 3 and not is_time_name(lead):
        return False
    # Over a column of names, "Unit" is the equipment.
    if key_of(row[0]) in (*UNIT_KEYS, *TIME_UNIT_KEYS) and not (
        body.dated and body.used[0] not in body.deciding
    ):
        return False
    worded = sum(kind_of(cell) == TEXT for cell in cells)
    numbered = key_of(split_unit(cells[0])[0]) in TIME_KEYS | AXIS_KEYS and cells[-1].isdecimal()
    return 2 * worded > len(cells) or numbered


def _is_units(row: Row, body: Body) -> bool:
    cells = [cell_at(row, index) for index, kind in body.typed.items() if kind == NUMBER]
    stated = [cell for cell in cells if cell.lower() not in _NOT_UNITS]
    known = sum(is_unit(_unbracketed(cell)) or _unbracketed(cell) != cell for cell in stated)
    return 2 * known > len(stated)


def _unbracketed(cell: str) -> str:
    return cell[1:-1].strip() if cell[:1] + cell[-1:] in ("()", "[]") else cell


def settings_of(rows: Iterable[Row], decimal: str | None) -> dict[str, str]:
    settings: dict[str, str] = {}
    for row in rows:
        cells = [cell for cell in row if cell]
        cells[0] = _COMMENT_MARK.sub("", cells[0])
        pairs = [found for cell in cells if (found := _PAIR.fullmatch(cell))]
        if len(cells) > 1 and not _PAIR.fullmatch(cells[0]):
            unit = f" {cells[2]}" if len(cells) > 2 and is_unit(cells[2]) else ""
            settings.setdefault(cells[0].rstrip(":= "), cells[1] + unit)
        elif len(pairs) == 1 and cell_at(cells, 1)[:1].isdigit():
            # The separator may have cut "rate: 10,000 Hz" in two.
            settings.setdefault(pairs[0][1].strip(), f"{pairs[0][2]},{cells[1]}")
        for pair in pairs:
            settings.setdefault(pair[1].strip(), pair[2])
    # "10.000 Hz" is ten thousand in a file with decimal commas.
    group = "." if decimal == "," else ","
    for name, text in settings.items():
        if decimal and re.match(rf"[1-9]\d{{0,2}}([{group}]\d{{3}})+(?!\d)", text):
            settings[name] = text.replace(group, "")
    return settings
