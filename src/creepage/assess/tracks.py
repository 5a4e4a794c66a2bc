"""Every check of a profile, followed through time: its measure, score, floor and alarm."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from creepage.assess.baselines import Baselined, against_baseline
from creepage.assess.fuzzy import score_check
from creepage.assess.runs import (
    Mask,
    Rows,
    Values,
    first_rows,
    group_medians,
    last_in_group,
    latest,
    lower_median,
    pick,
    streak,
)
from creepage.assess.scores import grade_rank, score_by_limits
from creepage.assess.screening import Screened, screen
from creepage.assess.timeline import DAY_S, Timeline, make_timeline
from creepage.assess.weather import Weathered, allow_for_weather
from creepage.core.history import History, Note
from creepage.core.profile import Check, HistoryRules


@dataclass(frozen=True, eq=False)
class Track:
    """The readings that count for one check. Every array goes with `rows`."""

    check: Check
    rows: Rows
    first: Rows
    """The position at which each reading's life begins."""
    measure: Values
    """What the check's numbers apply to: a ratio, a share, or a value in the profile's unit."""
    score: Values
    floor: NDArray[np.int8]
    streak: NDArray[np.int32]
    """Readings in a row at the alarm's level."""
    alarm: Mask


@dataclass(frozen=True, eq=False)
class Tracked:
    """A history, ready to be judged as of any of its rows."""

    rules: HistoryRules
    timeline: Timeline
    screened: Mapping[str, Screened]
    baselined: Mapping[str, Baselined]
    weathered: Mapping[str, Weathered]
    tracks: Mapping[str, Track]
    notes: tuple[Note, ...]


def track_history(history: History, rules: HistoryRules) -> Tracked:
    timeline, order_notes = make_timeline(history, rules)
    screened, data_notes = screen(timeline, rules)
    checks = {
        name: check
        for name, check in rules.checks.items()
        if {check.quantity, check.share_of or check.quantity} <= screened.keys()
        and (check.compare != "sisters" or timeline.in_bay.any())
    }
    relative = dict.fromkeys(c.quantity for c in checks.values() if needs_baseline(c))
    baselined = {name: against_baseline(timeline, rules, screened, name) for name in relative}
    weathered = {
        name: allow_for_weather(timeline, rules, rules.quantities[name], readings)
        for name, readings in baselined.items()
    }
    tracks = {}
    for name, check in checks.items():
        if needs_baseline(check):
            readings, weather = baselined[check.quantity], weathered[check.quantity]
            rows, measure = readings.rows[weather.counts], weather.ratio[weather.counts]
            if check.compare == "earlier":
                measure = measure / _earlier(timeline, rows, measure, check.days)
            proven, shared = weather.proven[weather.counts], weather.shared[weather.counts]
        else:
            rows, measure = _direct(timeline, rules, screened, check)
            proven = shared = np.zeros(len(rows), dtype=bool)
        tracks[name] = _follow(timeline, rules, check, rows, measure, proven, shared)
    notes = (*order_notes, *data_notes)
    return Tracked(rules, timeline, screened, baselined, weathered, tracks, notes)


def needs_baseline(check: Check) -> bool:
    return check.compare in ("baseline", "earlier")


def _follow(
    timeline: Timeline,
    rules: HistoryRules,
    check: Check,
    rows: Rows,
    measure: Values,
    proven: Mask,
    shared: Mask,
) -> Track:
    first = first_rows(timeline.first[rows])
    score = score_check(check, measure)
    floor = np.zeros(len(rows), dtype=np.int8)
    level = floor.copy()
    poor = np.flatnonzero(score < 1)
    if check.limits:
        floor[poor] = grade_rank(
            score_by_limits(measure[poor], check.limits, falling=check.falling)
        )
    level[poor] = np.maximum(floor[poor], grade_rank(score[poor]))
    high = level >= rules.alarm_grade.rank
    in_a_row, alarm = np.zeros(len(rows), dtype=np.int32), np.zeros(len(rows), dtype=bool)
    # Most units never reach the alarm's level.
    ever = np.zeros(len(rows), dtype=bool)
    ever[first[high]] = True
    at = np.flatnonzero(ever[first])
    high, begun = high[at], first_rows(first[at])
    in_a_row[at] = streak(high, begun)
    raised = latest(high & ~shared[at] & (proven[at] | (in_a_row[at] >= rules.persistence)))
    cleared = latest(streak((score[at] >= rules.clear_score) & ~high, begun) >= rules.persistence)
    alarm[at] = (raised >= begun) & (raised > cleared)
    return Track(check, rows, first, measure, score, floor, in_a_row, alarm)


def _direct(
    timeline: Timeline, rules: HistoryRules, screened: Mapping[str, Screened], check: Check
) -> tuple[Rows, Values]:
    """A value, or its excess over the sisters, in the profile's unit or as a share."""
    quantity, values = rules.quantities[check.quantity], screened[check.quantity].values
    usable = ~np.isnan(values)
    if quantity.wet == "misleads":
        usable &= ~timeline.wet
    elif quantity.wet == "reveals":
        usable &= ~_hidden_by_dryness(timeline, values, rules.history_days)
    rows = np.flatnonzero(usable)
    unit, measure = quantity.si_unit(), values[rows]
    if check.compare == "sisters":
        measure = measure - group_medians(timeline.sisters(rows), measure)
    elif not check.share_of:
        measure = measure - unit.offset
    with np.errstate(divide="ignore", invalid="ignore"):
        measure = measure / (
            screened[check.share_of].values[rows] if check.share_of else unit.factor
        )
    # Rounding undoes the error of converting to SI and back, so that a value can equal its limit.
    known = np.isfinite(np.round(measure, 9, out=measure))
    return (rows, measure) if known.all() else (rows[known], measure[known])


def _hidden_by_dryness(timeline: Timeline, values: Values, days: float) -> Mask:
    """A dirty surface reads low when dry, which takes nothing from the last wet reading."""
    wet = latest(timeline.wet & ~np.isnan(values))
    recent = (wet >= timeline.first) & (timeline.seconds - timeline.seconds[wet] <= days * DAY_S)
    hidden: Mask = timeline.dry & recent & (values < values[wet])
    return hidden


def _earlier(timeline: Timeline, rows: Rows, ratio: Values, days: float) -> Values:
    """The ratio about `days` ago: the median of three readings, and never under the baseline."""
    clock, first = timeline.clock[rows], first_rows(timeline.first[rows])
    every = np.arange(len(rows))
    then = np.maximum(last_in_group(clock, clock - int(days * DAY_S), clock[first]), first)
    around = then[:, None] + np.arange(-1, 2)
    inside = (around >= first[:, None]) & (around < every[:, None])
    earlier = np.fmax(lower_median(pick(ratio, np.where(inside, around, -1))), 1)
    # Across a longer wait, only its share of the growth is put down to the last `days`.
    waited_days = (clock - clock[then]) / DAY_S
    share = 2.05 * days / np.maximum(waited_days, 2.05 * days)
    return earlier * np.maximum(ratio / earlier, 1) ** (1 - share)
