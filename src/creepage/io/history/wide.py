"""A table with a column for each phase, as one with a row for each phase."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa

from creepage.core.errors import InputError
from creepage.core.units import parse_unit
from creepage.io.history.columns import with_plain_signs
from creepage.io.names import key_of, split_unit
from creepage.io.phases import PHASE_SETS, phases_in
from creepage.io.table import Column, Table
from creepage.io.table.cells import as_text, to_array

_EVENTS = {key_of(name) for name in ("outcome", "failure_mode", "replaced", "washed")}
_Group = tuple[Column, dict[str, Column]]
"""A column named without its phase, and the file's column for each phase."""


def stacked(table: Table) -> Table | None:
    """The file's rows once for each phase; None unless two columns differ only in their phase."""
    phases, groups = max(
        ((phases, _groups(table, phases)) for phases in PHASE_SETS),
        key=lambda found: sum(len(group) for _, group in found[1]),
    )
    if not groups:
        return None
    present = [phase for phase in phases if any(phase in group for _, group in groups)]
    joined = {column for _, group in groups for column in group.values()}
    columns = [_stack(c, [c.cells] * len(present)) for c in table.columns if c not in joined]
    for plain, group in groups:
        parts = tuple(map(group.get, present))
        cells = [part.cells if part else _repeated("", len(table)) for part in parts]
        columns.append(_stack(replace(plain, parts=parts), cells))
    marks = [_repeated(phase, len(table)) for phase in present]
    columns.append(_stack(Column(0, marks[0]).named("phase"), marks))
    return replace(table, columns=tuple(columns), lines=np.tile(table.lines, len(present)))


def _groups(table: Table, phases: tuple[str, ...]) -> list[_Group]:
    found: dict[tuple, dict[str, list[Column]]] = defaultdict(lambda: defaultdict(list))
    plain: dict[tuple, list[Column]] = defaultdict(list)
    names = [with_plain_signs(column.name or "") for column in table.columns]
    for column, name in zip(table.columns, names, strict=True):
        apart = None if split_unit(name)[1] else column.unit
        for before, phase, after in phases_in(name):
            # A hyphen joins `Ir-A`, but is a sign in `Qm-A` where there is a `Qm+A`.
            if not any(other.startswith(f"{before[:-1]}+") for other in names if before[1:]):
                before = re.sub(r"(\s-\s*|-)$", "", before)
            stem = f"{before.strip('_ ,:/')} {re.sub(r'^( *- |-)', '', after).strip('_ ,:/')}"
            if phase in phases and key_of(stem):
                own, unit = replace(column, unit=apart).named(stem), parse_unit(split_unit(stem)[1])
                found[key := (own.key, unit and unit.base)][phase].append(column)
                plain[key].append(own)
    if all(len(group) == 1 for group in found.values()):
        return []
    # What happened to one phase needs no column for the others. `Temp C` is no such column.
    return [
        (_in_one_unit(plain[key], table), {p: table.only(each) for p, each in group.items()})
        for key, group in found.items()
        if len(group) > 1 or key[0] in _EVENTS
    ]


def _in_one_unit(columns: list[Column], table: Table) -> Column:
    units = {parse_unit(c.unit) or c.unit: c.unit for c in columns if c.unit}
    if len(units) > 1:
        raise InputError(
            f'{table.source}: the phases of "{columns[0].label}" are in '
            f"{' and '.join(units.values())}; give them one unit."
        )
    return replace(columns[0], unit=next(iter(units.values()), None))


def _repeated(text: str, count: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(to_array([text])[0], count)])


def _stack(column: Column, parts: list[pa.ChunkedArray]) -> Column:
    if len({part.type for part in parts}) > 1:
        parts = list(map(as_text, parts))
    return replace(column, cells=pa.chunked_array([c for part in parts for c in part.chunks]))
