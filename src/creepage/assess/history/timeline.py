"""A history put in order: one row per asset and time, its events, and rows with a wrong clock."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history.rows import DAY_S, Mask, Runs, changes, pick
from creepage.core.grade import Grade
from creepage.core.history import HUMIDITY, RAIN, Event, History, Note, time_keys
from creepage.core.profile import HistoryRules

CONFLICTING = "conflicting"
"""The key of a value that is 1 where rows of one time disagreed."""
_LEAP_INTERVALS = 3
"""A clock that is merely ahead keeps its pace; a wrong date leaps."""
_RESET_GAP_S, _LOGGER_PACE_S = 3650 * DAY_S, 40 * DAY_S
"""A logger whose clock was reset jumps back by a decade or more."""
_EPOCH_DAYS = np.array(["1970", "1980", "2000"], dtype="datetime64[D]").view(np.int64)
"""Where a clock that lost its battery starts again."""


def in_order(history: History, rules: HistoryRules) -> History:
    """The result does not depend on the order of the rows. Times count to the second."""
    undated = np.isnat(history.time)
    notes = [
        Note(asset, "no_time", "Some of its rows had no time and could not be used.")
        for asset in np.unique(history.asset[undated]).tolist()
    ]
    history = replace(history, time=history.time.astype("datetime64[s]"))
    history = history.take(~undated) if undated.any() else history
    keys = time_keys(history.asset, history.seconds)
    if (keys[1:] < keys[:-1]).any():
        history = history.take(np.argsort(keys, kind="stable"))
    new = changes(history.asset, history.seconds)
    events = in_time_order(_after_condemning([*history.events, *_events_in_rows(history, new)]))
    history = replace(history, replaced=None, outcome=None, failure_mode=None, events=tuple(events))
    if not new.all():
        text = "Some of its rows repeated a time; each time counts once."
        notes += [Note(a, "repeated", text) for a in np.unique(history.asset[~new]).tolist()]
        history = _merged(history, rules, np.flatnonzero(new))
    read = np.zeros(len(history.asset), dtype=bool)
    for values in history.values.values():
        read |= ~np.isnan(values)
    history = history if read.all() else history.take(read)
    return replace(history, notes=(*history.notes, *notes))


def in_time_order(events: Iterable[Event]) -> list[Event]:
    """Of two at one time, the worse comes last."""
    return sorted(
        events, key=lambda e: (e.asset, e.seconds, e.kind, e.grade or "", e.key or 0, e.text)
    )


def _events_in_rows(history: History, new: Mask) -> Iterator[Event]:
    asset, seconds = history.asset, history.seconds
    outcome = np.full(len(asset), -1) if history.outcome is None else history.outcome
    rows, grades = np.flatnonzero(outcome >= 0), list(Grade)
    modes = [""] * len(rows) if history.failure_mode is None else history.failure_mode[rows]
    for index, time_s, rank, mode in zip(
        *(c[rows].tolist() for c in (asset, seconds, outcome)), modes, strict=True
    ):
        yield Event(index, time_s, "inspected", grades[rank], mode)
    if history.replaced is not None and len(starts := np.flatnonzero(new)):
        marked = np.logical_or.reduceat(history.replaced, starts)
        # A mark that is filled down means one replacement.
        for row in starts[marked & changes(asset[starts], marked)].tolist():
            yield Event(int(asset[row]), int(seconds[row]), "replaced")


def _after_condemning(events: list[Event]) -> list[Event]:
    """An inspection that finds D or E at the time, or on the day, of a replacement led to it."""
    if all(event.kind != "replaced" for event in events):
        return events
    condemned: dict[tuple[int, int], int] = {}
    for asset, seconds, kind, grade, *_ in in_time_order(events):
        if kind == "inspected" and grade and grade >= Grade.D:
            condemned[asset, seconds] = condemned[asset, seconds - seconds % DAY_S] = seconds + 1
    return [
        e._replace(seconds=condemned.get(e[:2], e.seconds)) if e.kind == "replaced" else e
        for e in events
    ]


def _merged(history: History, rules: HistoryRules, starts: NDArray) -> History:
    """Where rows of one time disagree, the worse value stands."""
    merged, conflict = {}, np.zeros(len(starts), dtype=bool)
    for name, values in history.values.items():
        high, low = np.fmax.reduceat(values, starts), np.fmin.reduceat(values, starts)
        conflict |= high > low
        # A reading that may have been dry is not excused as wet.
        merged[name] = low if rules.falls(name) or name in (HUMIDITY, RAIN) else high
    if conflict.any():
        merged[CONFLICTING] = np.where(conflict, 1.0, merged.get(CONFLICTING, np.nan))
    return replace(history.take(starts), values=merged)


def clock_errors(history: History, horizon_s: int) -> NDArray[np.int8]:
    """1 on rows that leapt past `horizon_s`, -1 on rows from a clock that was reset, else 0.

    A steady series may run into the future, and one old row may be a commissioning value.
    """
    seconds, runs = history.seconds, Runs(history.asset, len(history.assets))
    errors, ahead = np.zeros(len(seconds), dtype=np.int8), seconds > horizon_s
    steps = np.diff(seconds, prepend=0)
    if not ahead.any() and steps[1:].max(initial=0) < _RESET_GAP_S:
        return errors
    waits = np.where(runs.position > 0, steps, np.nan)
    to_last = runs.latest(~ahead)[runs.asset] - np.arange(len(seconds))
    usual = runs.highest(np.where((to_last >= 0) & (to_last < _LEAP_INTERVALS), waits, np.nan))
    leap = ahead & ~(waits <= _LEAP_INTERVALS * usual[runs.asset]) & (to_last < 0)
    errors[runs.so_far(leap | (ahead & (runs.position == 0))) >= 0] = 1
    resumed = runs.latest((waits > _RESET_GAP_S) & (errors == 0))
    if resumed.max() < 0:
        return errors
    early = np.arange(len(seconds)) < resumed[runs.asset]
    logged = (waits < _LOGGER_PACE_S) | np.isin(seconds // DAY_S, _EPOCH_DAYS)
    errors[early & (runs.latest(early & logged) >= 0)[runs.asset]] = -1
    return errors


def as_latest(history: History, errors: NDArray[np.int8]) -> History:
    """With the misdated rows moved, by whole days, to follow their asset's other rows."""
    runs, days = Runs(history.asset, len(history.assets)), history.seconds // DAY_S
    last = pick(days, runs.latest(errors == 0)[runs.asset])
    first = days[runs.so_far(changes(errors) | (runs.position == 0))]
    shift = np.where(errors != 0, np.nan_to_num(last + 1 - first), 0).astype("timedelta64[D]")
    return replace(history, time=history.time + shift)


def last_event(history: History, kind: str) -> NDArray[np.int64]:
    """By asset: the time of its last event of a kind, or a time before all others."""
    found = np.full(len(history.assets), np.iinfo(np.int64).min // 2)
    for event in history.events:
        if event.kind == kind:
            found[event.asset] = event.seconds
    return found


@lru_cache(maxsize=4096)
def when(seconds: int) -> str:
    return str(np.datetime64(int(seconds), "s")).removesuffix("T00:00:00")
