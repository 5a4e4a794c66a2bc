"""The bounded summary of a history, which is all that a grade rests on.

It is itself a history, of chosen rows. Summarising a summary together with later rows gives the
same as summarising all the rows, so a monitor's next reading costs no more than its first.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history.rows import DAY_S, OPENING, Mask, Runs, changes, pick, runs_of
from creepage.assess.history.screening import is_wet, set_aside
from creepage.assess.history.timeline import CONFLICTING, clock_errors, in_time_order, last_event
from creepage.assess.history.wetting import (
    SURGE_WINDOW,
    deciding_rows,
    monitored,
    with_event_ends,
    with_tallies,
)
from creepage.core.history import FAILED, Event, History
from creepage.core.profile import HistoryRules

RECENT = 12
"""So many of the last readings are kept whatever their pace, for persistence and dead sensors."""
_STRETCHES = 150
_PERIODS = ((4, 2), (16, 3), (64, 3), (256, 2))
"""A length in days, and from how many such lengths back it serves. Nearer than that, a day does.

The longest is well under a year, so that the rows that are kept fall in every season.
"""


def summarise(history: History, rules: HistoryRules, horizon_s: int) -> History:
    """Of a history in order: each present unit's first and last rows, and some of each period.

    Only times, and whether a reading is usable, choose a period's rows, so peers keep the same
    visits. A monitor of wet surfaces also keeps its worst and its wettest events.
    """
    errors = clock_errors(history, horizon_s)
    last = pick(history.seconds, Runs(history.asset, len(history.assets)).latest(errors == 0), 0)
    # An event that is dated ahead of the readings and of the calendar has not happened.
    until_s = np.maximum(last + 1, horizon_s)
    history = replace(history, events=_standing_events(history, until_s.tolist(), horizon_s))
    present = history.seconds >= last_event(history, "replaced")[history.asset]
    if not present.all():
        history, errors = history.take(present), errors[present]
    history = with_tallies(history, rules)

    eras = runs_of(history.asset, errors)
    period = np.cumsum(changes(eras.asset, _periods(history.seconds // DAY_S, eras))) - 1
    kept = deciding_rows(history, rules, period)
    recent = SURGE_WINDOW if (by_event := monitored(history, rules)) else RECENT
    dry, choices = ~is_wet(history, rules), {}
    for name, values in history.values.items():
        if name in rules.quantities:
            faults = set_aside(history, rules, name)
            usable = ~np.isnan(values)
            for fault in faults.values():
                usable &= ~fault
                _keep_last(kept, eras, fault)
            rows, own = eras.where(usable)
            kept[rows[own.ends(OPENING, recent)]] = True
            if name not in by_event:
                # Most quantities are read on the same rows.
                choices[usable.tobytes()] = rows
        elif name in (FAILED, CONFLICTING):
            _keep_last(kept, eras, values > 0)
    for rows in choices.values():
        for some in (rows, rows[dry[rows]]):
            kept[some[np.roll(changes(period[some]), -1)]] = True
    kept[eras.ends(0, RECENT)] = True
    return history.take(with_event_ends(history, rules, kept))


def outline(history: History, rules: HistoryRules) -> History:
    """Of a history in order: the rows that keep its look in a plot, peaks included.

    Like a summary, it can be carried on with later rows.
    """
    runs, seconds = Runs(history.asset, len(history.assets)), history.seconds
    span_s = (seconds[runs.last[runs.asset]] - seconds[runs.start[runs.asset]]) // _STRETCHES
    stretches = runs_of(history.asset, seconds >> np.frexp(span_s)[1])
    kept = (runs.position == 0) | (runs.remaining == 0)
    for name in history.values.keys() & rules.quantities.keys():
        unusable = np.any([*set_aside(history, rules, name).values()], axis=0)
        values = np.where(unusable, np.nan, history.values[name])
        for rows in (stretches.peak(values), stretches.peak(-values)):
            kept[rows[rows >= 0]] = True
    return history.take(kept)


def _standing_events(history: History, until_s: list[int], horizon_s: int) -> tuple[Event, ...]:
    """Its recordings, and the last event of each other kind. A future inspection hides none."""
    last: dict[tuple, Event] = {}
    for event in history.events:
        asset, seconds, kind, grade = event[:4]
        if kind == "recorded" or (grade and seconds > horizon_s):
            last[event] = event
        elif seconds <= until_s[asset]:
            last[asset, kind] = event
    return tuple(in_time_order(last.values()))


def _periods(days: NDArray, eras: Runs) -> NDArray:
    """The first day of each row's period. Periods only ever merge as time passes."""
    last, starts = days[eras.last][eras.asset], days.copy()
    for length, back in _PERIODS:
        index = days // length
        np.copyto(starts, index * length, where=index <= last // length - back)
    return starts


def _keep_last(kept: Mask, runs: Runs, mask: Mask) -> None:
    rows = runs.latest(mask)
    kept[rows[rows >= 0]] = True
