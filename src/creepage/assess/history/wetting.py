"""A monitor of a surface that leaks when wet is judged by wetting event, not by its last row.

An event runs from noon to noon, so that it holds one night, or up to a washing. Each row carries
its event's tallies so far, and the last row of an event therefore stands for all of it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history.rows import DAY_S, Mask, Rows, Runs, Values, pick, runs_of
from creepage.assess.history.screening import humidity_of, set_aside
from creepage.assess.history.timeline import last_event
from creepage.core.history import RAIN, History
from creepage.core.profile import Check, HistoryRules

SURGE_WINDOW = 60
"""The readings over which surging is measured."""
SUSTAINED, HIGHEST, WETNESS = "sustained", "highest", "wetness"
SURGING, READINGS = "surging", "count"
_NEIGHBOUR_S = 3 * 3600
"""A reading with none so shortly before it was taken by hand, and stands by itself."""
_RAIN_WETNESS = 0.95
"""The humidity that rain stands for. No rain says nothing, as dew and fog wet a surface too."""
_COMPARABLE = 0.005
"""Half a percent of humidity, for readings that are rounded."""
_KEPT_DAYS, _FIRST_EVENTS = 32, 16
"""A summary keeps every event of the last month, and the first damp ones for a baseline."""
_LEAST_DAYS = 5
"""An event stands so long in any case, since humidity tells only roughly how wet a surface is."""


class Events(NamedTuple):
    """An entry for each event of a series."""

    humidity: Values
    wetness: Values
    """1 at the wettest that the unit has been; NaN where no humidity shows it."""
    dry: Values
    conduction: Values
    """A peak is the capacitive current that flows when `dry` and, at right angles, this."""
    unwashed: Mask
    """True since the last washing."""
    standing: Mask
    """True where no later weather has answered it."""
    damp: Mask
    """True where it is not known to have been dry."""


def sustained_peaks(history: History, name: str) -> tuple[Values, Mask]:
    """On the last row of each event: its peak, and whether it read nothing but zero."""
    peaks, ends = np.full(len(history.asset), np.nan), event_ends(history, name)
    peaks[ends] = tally(history, name, SUSTAINED)[ends]
    return peaks, ~np.isnan(peaks) & (tally(history, name, HIGHEST) == 0)


def events_of(history: History, rules: HistoryRules, name: str, ends: Rows, runs: Runs) -> Events:
    humidity, peaks = (tally(history, name, what)[ends] for what in (WETNESS, SUSTAINED))
    # Salt takes up water from `wet_percent` on, and ever faster.
    wetness = np.maximum(100 * humidity + 1 - rules.wet_percent, 0) ** 2
    wettest = runs.highest(wetness)
    wetness /= np.where(wettest > 0, wettest, np.nan)[runs.asset]
    # An event ends at noon, when most surfaces are dry.
    dry = np.minimum(runs.median(history.values[name][ends]), runs.lowest(peaks))[runs.asset]
    unwashed = history.seconds[ends] >= last_event(history, "washed")[runs.asset]
    standing = _still_standing(history, rules, name, ends, runs) & unwashed
    damp = _is_damp(history, rules, name, ends)
    return Events(humidity, wetness, dry, np.sqrt(peaks**2 - dry**2), unwashed, standing, damp)


def monitored(history: History, rules: HistoryRules) -> list[str]:
    return [n for n, q in rules.quantities.items() if q.wet == "reveals" and n in history.values]


def tally(history: History, name: str, what: str) -> Values:
    """A tally of the event so far. A class, as text, gives the count of readings that reach it."""
    return history.column(f"{name}/{what}")


def event_days(seconds: NDArray) -> NDArray:
    """The day on whose morning each row's night ends."""
    return (seconds + DAY_S // 2) // DAY_S


def surge_classes(rules: HistoryRules, name: str) -> list[float]:
    """The quantity's absolute limits, in its own unit."""
    checks = [check for check in rules.checks.values() if _is_level(check, name)]
    return sorted({limit for check in checks for limit in check.limits.values()})


def _is_level(check: Check, name: str) -> bool:
    return check.quantity == name and check.compare == "value" and not check.share_of


def with_tallies(history: History, rules: HistoryRules) -> History:
    """Rows that have tallies keep them, and later rows carry them on."""
    columns = dict(history.values)
    for name in monitored(history, rules):
        rows = np.flatnonzero(
            ~np.isnan(columns[name]) & ~set_aside(history, rules, name)["impossible"]
        )
        part, factor = history.take(rows), rules.quantities[name].si_unit().factor
        values, events = part.values[name], _events(part)
        runs = runs_of(part.asset, part.seconds >= last_event(part, "washed")[part.asset])
        new = np.isnan(tally(part, name, READINGS))
        follows = (runs.position > 0) & (np.diff(part.seconds, prepend=0) <= _NEIGHBOUR_S)
        wetness = np.fmax(humidity_of(part), np.where(part.column(RAIN) > 0, _RAIN_WETNESS, np.nan))
        sustained, tallies = _held(values, follows), {}
        for limit in (None, *surge_classes(rules, name)):
            key = READINGS if limit is None else str(limit)
            reached = new & (limit is None or values >= limit * factor * (1 - 1e-12))
            added = np.cumsum(reached)
            carried = pick(tally(part, name, key), events.so_far(~new), 0)
            tallies[key] = carried + added - (added - reached)[events.start[events.asset]]
            if limit is not None:
                # Surges that keep coming count, though each stands alone.
                often = tallies[key] >= rules.persistence
                sustained = np.where(often, np.maximum(sustained, limit * factor), sustained)
        above = [
            c.above for c in rules.checks.values() if (c.quantity, c.compare) == (name, SURGING)
        ]
        for what, now in (
            (SUSTAINED, sustained),
            (HIGHEST, values),
            (WETNESS, _held(wetness, follows)),
            (SURGING, surging(values, runs, min(above, default=np.inf) * factor)),
        ):
            tallies[what] = events.highest_so_far(np.where(new, now, tally(part, name, what)))
        for what, column in tallies.items():
            columns[f"{name}/{what}"] = np.full(len(history.asset), np.nan)
            columns[f"{name}/{what}"][rows] = column
    return replace(history, values=columns)


def surging(values: Values, runs: Runs, least: float) -> Values:
    """The mean step between the last readings over their median, where that is `least` or more.

    Dry bands that open and close make the current jump before a flashover, at any level.
    """
    found, steps = np.full(len(values), np.nan), np.abs(np.diff(values, prepend=0))
    high = np.cumulative_sum(values >= least, include_initial=True)
    rows = np.flatnonzero(runs.position >= SURGE_WINDOW - 1)
    rows = rows[high[rows + 1] - high[rows + 1 - SURGE_WINDOW] > SURGE_WINDOW // 2]
    for block in np.array_split(rows, len(rows) // 10_000 + 1):
        window = block[:, None] - np.arange(SURGE_WINDOW)
        level = np.sort(values[window])[:, SURGE_WINDOW // 2]
        found[block] = steps[window[:, :-1]].mean(axis=1) / np.where(level > 0, level, np.inf)
    return found


def event_ends(history: History, name: str) -> Rows:
    rows = np.flatnonzero(~np.isnan(tally(history, name, READINGS)))
    return rows[_events(history, rows).last]


def _is_damp(history: History, rules: HistoryRules, name: str, ends: Rows) -> Mask:
    return ~(tally(history, name, WETNESS)[ends] < rules.wet_percent / 100)


def deciding_rows(history: History, rules: HistoryRules, period: Rows) -> Mask:
    """The ends of the last, the worst and the wettest event of each period, and of recent ones."""
    kept = np.zeros(len(period), dtype=bool)
    for name in monitored(history, rules):
        ends = event_ends(history, name)
        periods = runs_of(period[ends])
        runs, seconds = Runs(history.asset[ends], len(history.assets)), history.seconds[ends]
        recent = seconds[runs.last[runs.asset]] - seconds <= _KEPT_DAYS * DAY_S
        kept[ends[recent]] = kept[ends[periods.last]] = True
        damp = ends[_is_damp(history, rules, name, ends)]
        kept[damp[Runs(history.asset[damp], runs.count).position < _FIRST_EVENTS]] = True
        for what in (SUSTAINED, WETNESS, SURGING):
            best = periods.peak(tally(history, name, what)[ends])
            kept[ends[best[best >= 0]]] = True
    return kept


def with_event_ends(history: History, rules: HistoryRules, kept: Mask) -> Mask:
    """A row from the middle of an event would otherwise pass for the whole of it."""
    for name in monitored(history, rules):
        rows = np.flatnonzero(~np.isnan(tally(history, name, READINGS)))
        events = _events(history, rows)
        kept[rows[events.last[events.total(kept[rows]) > 0]]] = True
    return kept


def _still_standing(
    history: History, rules: HistoryRules, name: str, ends: Rows, runs: Runs
) -> Mask:
    """The events that no later weather has answered.

    A severe event takes weather at least as wet; a mild one takes any wetting after `wet_days`.
    The next day does not count, as it may hold the same event's tail.
    """
    days, wetness = event_days(history.seconds[ends]), tally(history, name, WETNESS)[ends]
    checks = (check for check in rules.checks.values() if _is_level(check, name))
    limits = [v for c in checks for g, v in c.limits.items() if g >= rules.alarm_grade]
    severe = min(limits, default=np.inf) * rules.quantities[name].si_unit().factor
    mild = tally(history, name, SUSTAINED)[ends] < severe

    # Reversed, the highest so far is the wettest still to come.
    keys, back = runs.asset * 2**24 + days, runs_of(runs.asset[::-1])
    to_come = back.highest_so_far(wetness[::-1])[::-1]
    later = np.searchsorted(keys, keys + 2)
    wettest = pick(to_come, np.where(later <= runs.last[runs.asset], later, -1))
    age = days[runs.last[runs.asset]] - days
    lapsed = np.where(mild, age > rules.wet_days, (age > rules.history_days) & np.isnan(wetness))
    lapsed &= ~(wettest < rules.wet_percent / 100)
    return ~(lapsed | ((wettest >= wetness - _COMPARABLE) & (age >= _LEAST_DAYS)))


def _events(history: History, rows: Rows | slice = slice(None)) -> Runs:
    asset, seconds = history.asset[rows], history.seconds[rows]
    washed = seconds >= last_event(history, "washed")[asset]
    return runs_of(asset, event_days(seconds), washed)


def _held(values: Values, follows: Mask) -> Values:
    """What two of three readings in a row reached. `follows` marks a row that has a neighbour."""
    before = np.where(follows, np.roll(values, 1), values)
    earlier = np.where(follows & np.roll(follows, 1), np.roll(values, 2), -np.inf)
    return np.maximum(np.minimum(values, before), np.minimum(np.maximum(values, before), earlier))
