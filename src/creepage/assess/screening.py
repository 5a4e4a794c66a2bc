"""Readings that a working sensor cannot have given."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from creepage.assess.runs import Mask, Rows, Values, changes, first_rows, streak, totals_before
from creepage.assess.timeline import Timeline, tally
from creepage.core.history import Note
from creepage.core.profile import HistoryRules, Quantity

_STUCK_FROM = 6
_STUCK_CHANCE = 1e-4
_CONSTANT_FROM = 12
_FIXED_RATIO_FROM = 8


@dataclass(frozen=True, eq=False)
class Screened:
    """One quantity, on every row of the timeline."""

    values: Values
    """NaN where it was not read or was set aside."""
    set_aside: Rows
    stuck: Rows
    """Those of `set_aside` that only repeated a value."""
    echo: Mask
    """True where it has only followed another quantity in a fixed ratio."""


def screen(timeline: Timeline, rules: HistoryRules) -> tuple[dict[str, Screened], list[Note]]:
    raw, asset = timeline.history.values, timeline.history.asset
    screened, notes = {}, []
    for name, quantity in rules.quantities.items():
        if name not in raw:
            continue
        values, label = raw[name].astype(np.float64), name.replace("_", " ")
        whole = raw.get(quantity.part_of or "")
        found = {}
        for flag, fault, bad in _faults(values, whole, quantity, timeline.first):
            found[flag] = np.flatnonzero(bad)
            values[bad] = np.nan
            for index, count, row in tally(asset, bad):
                text = f"Set aside: {count} reading(s) of {label} {fault}"
                last = f"; the last on {timeline.when(row)}" * timeline.history.dated
                notes.append(Note(index, flag, f"{text}{last}."))
        ends = np.zeros(len(values), dtype=bool)
        ends[timeline.last[timeline.last >= 0]] = True
        for index, _, _ in tally(asset, ends & _never_varied(values, timeline.first)):
            text = f"Its {label} has never varied; make sure that the sensor is not stuck."
            notes.append(Note(index, "constant", text))
        echo = np.zeros_like(ends) if whole is None else _echoes(values, whole, timeline.first)
        for index, _, _ in tally(asset, ends & echo):
            text = f"Its {label} is a fixed ratio of {quantity.part_of}: it may not be measured."
            notes.append(Note(index, "fixed_ratio", text))
        set_aside = np.sort(np.concatenate(list(found.values())))
        screened[name] = Screened(values, set_aside, found["stuck"], echo)
    return screened, notes


def _faults(
    values: Values, whole: Values | None, quantity: Quantity, first: Rows
) -> Iterator[tuple[str, str, Mask]]:
    """Each test sees `values` as the caller has left them, so a reading has only one fault."""
    if quantity.zero_is_failure:
        yield "zero", "were zero, as from a failed or idle sensor", values == 0
    unit = quantity.si_unit()
    # Instruments mark an overflow with numbers such as 9.9e37.
    least = -1e30 if quantity.least is None else quantity.least * unit.factor + unit.offset
    most = 1e30 if quantity.most is None else quantity.most * unit.factor + unit.offset
    yield "impossible", "were impossible, outside its range", (values < least) | (values > most)
    if whole is not None:
        above = (np.abs(values) > whole) & (whole > 0)
        yield "above_whole", f"were impossible, above {quantity.part_of}", above
    yield "stuck", "were stuck, from a sensor that used to vary", _stuck(values, first)


def _stuck(values: Values, lives: Rows) -> Mask:
    """Runs of one value that the sensor's own past makes too unlikely.

    A coarse meter repeats itself often, and a value that was always constant proves nothing.
    """
    rows, stuck = np.flatnonzero(~np.isnan(values)), np.zeros(len(values), dtype=bool)
    first = first_rows(lives[rows])
    repeats = ~changes(values[rows]) & ~changes(first)
    length = streak(repeats, first)
    long = np.flatnonzero(length >= _STUCK_FROM - 1)
    if not len(long):
        return stuck
    begun, totals = long - length[long], totals_before(repeats)
    steps = begun - first[long]
    chance = (totals[begun] - totals[first[long]] + 1) / (steps + 2)
    unlikely = (steps >= _STUCK_FROM) & (length[long] * np.log(chance) < np.log(_STUCK_CHANCE))
    stuck[rows[long[unlikely & (chance < 0.5)]]] = True
    return stuck


def _never_varied(values: Values, first: Rows) -> Mask:
    """True on the last row of such a life."""
    lives = np.flatnonzero(changes(first))
    constant = np.zeros(len(values), dtype=bool)
    if len(lives):
        low, high = np.minimum.reduceat(values, lives), np.maximum.reduceat(values, lives)
        ends = np.append(lives[1:], len(values))
        constant[ends - 1] = (low == high) & (low != 0) & (ends - lives >= _CONSTANT_FROM)
    return constant


def _echoes(values: Values, whole: Values, first: Rows) -> Mask:
    """The whole keeps changing, and the ratio to it changes twenty times less."""
    with np.errstate(all="ignore"):
        moved = np.abs(whole / np.roll(whole, 1) - 1)
        ratio = values / whole
        follows = np.abs(ratio / np.roll(ratio, 1) - 1) < 0.05 * moved
    return streak(follows & ~changes(first), first) >= _FIXED_RATIO_FROM
