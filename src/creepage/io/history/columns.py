"""The columns of a table of readings: matching them to a profile, and their values in SI."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from creepage.core.profile import HistoryRules, Quantity
from creepage.core.units import Unit, parse_unit, require_unit
from creepage.io.names import key_of
from creepage.io.table import Column, Table

_BRACKETED = re.compile(r"(.*?)\s*[(\[]([^()\[\]]*)[)\]]")
_BASIS = re.compile(r"[\s,_]*(rms|peak|pk)$", re.IGNORECASE)
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x207B, 0x2212, 0xFE63, 0xFF0D], "-")
_BRACKETED_SIGN = re.compile(r"\s*[(\[]\s*([-+])\s*[)\]]")
_NO_UNIT = re.compile(r"^(-|counts?|nos?\.?)$", re.IGNORECASE)
_BASES = ("peak", "pk", "rms")


class Columns:
    """Remembers which columns were asked for, so that the others can be reported."""

    def __init__(self, table: Table) -> None:
        self.table, self.used = table, set[Column]()
        self._by_key: dict[str, list[Column]] = {}
        for column in table.columns:
            # Also one whose brackets hold no known unit, so that it is refused, not ignored.
            for key in {key_of(_stem_and_unit(column)[0]), key_of(column.name or "")}:
                self._by_key.setdefault(key, []).append(column)

    def named(self, key: str) -> list[Column]:
        """The columns with this key. `Ir (corr)` counts as `Ir` only if there is no plain one."""
        found = self._by_key.get(key, [])
        return [c for c in found if c.unit or not _stem_and_unit(c)[1]] or found[:1]

    def find(self, *names: str, unitless: bool = False) -> Column | None:
        for name in names:
            if found := [c for c in self.named(key_of(name)) if not (unitless and _measures(c))]:
                self.used.add(found[0])
                return self.table.only(found)
        return None

    def require(self, *names: str) -> Column:
        return self.find(*names) or self.table.require(*names)

    def quantity(self, column: Column, quantity: Quantity) -> tuple[NDArray[np.float64], str]:
        """SI values, and their SI unit."""
        self.used.add(column)
        if quantity.si_unit().base == "ohm" and pa.types.is_string(column.cells.type):
            # Good insulation is beyond the tester's range.
            cells = pc.replace_substring_regex(column.cells, r"^\s*(>=?|≥|\x{ff1e})\s*", "")
            column = replace(column, cells=cells)
        numbers, unit = self.table.numbers(column), unit_of(column, quantity)
        if unit is None:
            if np.isnan(numbers).all():
                return numbers, quantity.si_unit().base
            unit = self._unit(column, numbers, quantity.units[0])
        numbers *= unit.factor
        numbers += unit.offset
        return numbers, unit.base

    def humidity(self, column: Column) -> NDArray[np.float64]:
        """From 0 to 1. Without a unit, only per cent can be mostly above 1."""
        numbers, written = self.table.numbers(column), _stem_and_unit(column)[1]
        if written:
            # A cell in a spreadsheet's percentage format holds 0.93, and no air is that dry.
            share = numbers <= 1 if self.table.format == "workbook" else not (numbers > 1).any()
            numbers *= np.where(share, 1, self._unit(column, numbers, "%").factor)
            return numbers
        return numbers / (100 if (numbers > 1.1).sum() > (numbers <= 1.1).sum() else 1)

    def _unit(self, column: Column, numbers: NDArray, example: str) -> Unit:
        stem, written = _stem_and_unit(column)
        return require_unit(
            written,
            (parse_unit(example) or Unit(example)).base,
            place=self.table.place(int(np.argmax(~np.isnan(numbers))), column),
            remedy=f'name the column with its true unit, as in "{stem} ({example})"',
        )


def unit_of(column: Column, quantity: Quantity) -> Unit | None:
    """None where the column's unit is not one of this quantity."""
    written = _stem_and_unit(column)[1]
    if written.upper() in ("C", "F") and quantity.si_unit().base == "K":
        written = f"°{written}"
    bases = [quantity.si_unit(known).base for known in quantity.units]
    units = (quantity.si_unit(pattern.sub("", written)) for pattern in (_BASIS, _NO_UNIT))
    return next((unit for unit in units if unit.base in bases), None)


def with_plain_signs(name: str) -> str:
    """`Qm-` for `Qm(-)`, and for any dash."""
    return _BRACKETED_SIGN.sub(r"\1", name.translate(_DASHES))


def _stem_and_unit(column: Column) -> tuple[str, str]:
    if column.unit is None and (found := _BRACKETED.fullmatch((column.name or "")[:200])):
        return found[1], found[2].strip()
    # The sign of `Qm- mV` was taken to join the name and the unit.
    signed = re.match(r"-[\s_]", (column.name or "").removeprefix(column.label))
    return with_plain_signs(column.label) + "-" * bool(signed), column.unit or ""


def quantity_columns(columns: Columns, rules: HistoryRules, strict: bool) -> dict[str, Column]:
    """Each quantity's column. Unless `strict`, one in a wrong unit matches, to be refused later."""
    of_conditions = condition_keys(rules)
    # Where the basis is itself a quantity, it tells one column from another.
    bases = () if rules.quantities.keys() & _BASES else _BASES
    keys = {}
    for name, quantity in rules.quantities.items():
        plain = [name, *(n for n in quantity.columns if key_of(n) not in of_conditions)]
        worded = (both for n in plain for b in bases for both in (f"{n} {b}", f"{b} {n}"))
        keys[name] = [key_of(each) for each in (*plain, *worded)]

    def pick(name: str, wanted: list[str], taken: list[Column]) -> Column | None:
        for key in wanted:
            named = [column for column in columns.named(key) if column not in taken]
            if fitting := [column for column in named if unit_of(column, rules.quantities[name])]:
                return columns.table.only(fitting)
            # Between quantities that share a name, the unit decides.
            rivals = [rules.quantities[other] for other in keys if key in keys[other]]
            unfit = [column for column in named if not any(unit_of(column, q) for q in rivals)]
            if unfit and not strict:
                return unfit[0]
        return None

    found = {name: column for name in keys if (column := pick(name, keys[name], []))}
    for name, quantity in rules.quantities.items():
        wanted = [key_of(n) for other, ns in quantity.beside.items() if other in found for n in ns]
        # A whole keeps its column where a part of it stands beside it.
        wholes = [found[w] for part in found if (w := rules.quantities[part].part_of) in found]
        if name not in found and (column := pick(name, wanted, wholes)):
            kept = [*wholes, column]
            losers = [other for other in found if found[other] is column]
            found |= {name: column}
            for other in losers:
                del found[other]
                found |= {other: c} if (c := pick(other, keys[other], kept)) else {}
    return {name: c for name, c in found.items() if rules.quantities[name].unless not in found}


def condition_keys(rules: HistoryRules) -> set[str]:
    return {key_of(n) for name, c in rules.conditions.items() for n in (name, *c.columns)}


def shared_with_conditions(rules: HistoryRules) -> dict[str, str]:
    """The column keys that name both a condition and a quantity, each with that quantity."""
    claimed = {key_of(n): name for name, q in rules.quantities.items() for n in q.columns}
    return {key: claimed[key] for key in claimed.keys() & condition_keys(rules)}


def _measures(column: Column) -> bool:
    """It has a unit, other than a lone letter: `3A` is the name of a bay and its phase."""
    return bool(column.unit) and not re.fullmatch("[A-Za-z]", column.unit or "")
