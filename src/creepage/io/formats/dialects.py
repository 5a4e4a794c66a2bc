"""Makers' own table headers. Each function corrects the general reader's result for one."""

from collections.abc import Callable
from dataclasses import replace

from creepage.io.metadata import TIME_UNIT_KEYS, UNIT_KEYS
from creepage.io.names import AXIS_KEYS, TIME_KEYS, key_of, stated_unit
from creepage.io.table.header import settings_of
from creepage.io.table.kinds import NUMBER, Row, cell_at, column_kind
from creepage.io.table.model import Column, Table

_SETTING_ROWS = 40  # Searched for settings that stand among the samples.


def in_dialect(table: Table) -> Table:
    for name, dialect in _DIALECTS.items():
        if mended := dialect(table):
            return replace(mended, notes=(*table.notes, f"Read as {name}."))
    return table


def _campbell(table: Table) -> Table | None:
    """Under the names come the units, and then how each column was averaged."""
    if (names := _row_led_by(table, "timestamp")) and (units := _row_led_by(table, "ts")):
        return _headed(table, names, ["" if unit in ("TS", "RN") else unit for unit in units])
    return None


def _rigol_sequence(table: Table) -> Table | None:
    """The start and the step stand under their names, in the row of units."""
    if (names := _row_led_by(table, "x")) and (units := _row_led_by(table, "sequence")):
        settings = {"Increment": dict(zip(names, units, strict=False)).get("Increment", "")}
        return _headed(replace(table, settings=settings), names, ["", *units[1:]])
    return None


def _rigol_ultrascope(table: Table) -> Table | None:
    """Every channel is titled `Voltage (V)`; its name is among the settings."""
    if names := _row_led_by(table, "channeldata"):
        return _headed(table, ["", *names[1:]], [])
    return None


def _tektronix_tds(table: Table) -> Table | None:
    """Settings fill the first columns, beside the samples."""
    first = table.columns[0]
    if first.name or key_of(str(first.cells[0])) != "recordlength" or len(table.columns) < 4:
        return None
    table = _with_settings(table, [row[:3] for row in _top(table)], first_column=4)
    source = cell_at(_row_led_by(table, "source"), 1)
    return _with_units(_headed(table, ["", "", "", "Time", source], []))


def _yokogawa(table: Table) -> Table | None:
    """Settings stand over their channels and look like samples, but for a name in column 1."""
    rows = [row for row in _top(table) if row[0]] if table.columns[0].position == 1 else []
    if not any(key_of(row[0]) == "hunit" for row in (*table.head, *rows)):
        return None
    table = _with_settings(table, rows, first_column=2).rows(slice(len(rows), None))
    unnamed = (Column(column.position, column.cells) for column in table.columns)
    table = _headed(replace(table, columns=tuple(unnamed)), _row_led_by(table, "tracename"), [])
    return _with_units(table)


def _units_among_settings(table: Table) -> Table | None:
    """A row such as `Vertical Units`, with a cell for each channel."""
    row = _row_led_by(table, *UNIT_KEYS, *TIME_UNIT_KEYS)
    return _with_units(table) if row and row[0] != table.columns[0].name else None


def _with_units(table: Table) -> Table:
    units, labels = _row_led_by(table, *UNIT_KEYS), _row_led_by(table, "channel")
    numeric = [column for column in table.columns if column_kind(column.cells) == NUMBER]
    signals = [column for column in numeric if column.key not in TIME_KEYS | AXIS_KEYS]
    found = dict.fromkeys(numeric, cell_at(_row_led_by(table, *TIME_UNIT_KEYS), 1))
    for column in signals:
        at = 1 if len(signals) == 1 else column.position - 1
        at = labels.index(column.name) if column.name in labels else at
        found[column] = cell_at(units, at) if at else ""
    columns = (replace(c, unit=c.unit or stated_unit(found.get(c))) for c in table.columns)
    return replace(table, columns=tuple(columns))


def _row_led_by(table: Table, *keys: str) -> Row:
    return next((row for row in table.head if key_of(row[0]) in keys), [])


def _top(table: Table) -> list[Row]:
    """The first rows of data, as text."""
    top = table.rows(slice(_SETTING_ROWS))
    return list(map(list, zip(*map(top.text, top.columns), strict=True)))


def _with_settings(table: Table, rows: list[Row], first_column: int) -> Table:
    head = (*table.head, *(row for row in rows if row[0]))
    columns = tuple(column for column in table.columns if column.position >= first_column)
    return replace(table, columns=columns, head=head, settings=settings_of(head, table.decimal))


def _headed(table: Table, names: Row, units: Row) -> Table:
    """An empty name leaves its column as it is."""
    columns = list(table.columns)
    for index, column in enumerate(columns):
        if name := cell_at(names, column.position - 1):
            unit = stated_unit(cell_at(units, column.position - 1)) if units else column.unit
            columns[index] = replace(column, unit=unit).named(name)
    return replace(table, columns=tuple(columns))


_DIALECTS: dict[str, Callable[[Table], Table | None]] = {
    "Campbell TOA5": _campbell,
    "Rigol CSV": _rigol_sequence,
    "Rigol Ultrascope CSV": _rigol_ultrascope,
    "Tektronix TDS or TBS CSV": _tektronix_tds,
    "Yokogawa CSV": _yokogawa,
    "a table with units among its settings": _units_among_settings,
}
