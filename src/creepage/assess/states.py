"""What the readings up to chosen rows say: the network's three scores, floors and alarms."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from creepage.assess.fuzzy import memberships, parent_score, score_check
from creepage.assess.network import no_better_than, posterior, widened
from creepage.assess.runs import Mask, Rows, Values, last_in_group, pick
from creepage.assess.scores import BORDERS
from creepage.assess.timeline import DAY_S
from creepage.assess.tracks import Track, Tracked, needs_baseline
from creepage.assess.trend import coming_change, past_score
from creepage.core.grade import Grade

_NO_HISTORY = 0.5
"""The doubt that a single reading adds; 1 is that of every expected check missing."""
_WORST_OF_D = 0.25
_RECENT_DAYS = 14


@dataclass(frozen=True, eq=False)
class Standing:
    """One check as of each chosen row; NaN where it cannot be made."""

    at: Rows
    """The position in the track of the reading that stands, or -1."""
    measure: Values
    coming: Values
    history: Values
    current: Values
    forecast: Values


@dataclass(frozen=True, eq=False)
class States:
    rows: Rows
    checks: Mapping[str, Standing]
    history: Values
    current: Values
    forecast: Values
    missing: Mask
    """A row for each list of expected checks: none of them could be made."""
    floor: NDArray[np.integer]
    under_d: Mask
    """All that is poor has a limit for D, and none is reached but by a first reading."""
    alarm: Mask
    dead: Mapping[str, Mask]
    """By quantity: its latest readings were all set aside."""
    spoilt: Mapping[str, Mask]
    """By quantity: its last reading was set aside."""
    recheck: Mapping[str, Mask]
    """By quantity: its latest reading was wet and high, and only a dry one can tell why."""
    dirty: Mask
    """Far above its sisters whenever it is wet."""
    lone_first: Mapping[str, Mask]
    """By quantity: its first reading was too low to be trusted as the baseline."""
    no_baseline: Mask

    def parents(self) -> Values:
        """The scores that enter the network: a row each for history, current and forecast.

        The current one is no better than the best score that is wholly of the floor's grade.
        Under the limits for D, neither it nor the forecast is worse than the worst wholly of D.
        """
        current = np.fmin(self.current, np.where(self.floor, 0.95 - 0.2 * self.floor, 1.0))
        scores = np.array([self.history, current, self.forecast])
        scores[1:] = np.maximum(scores[1:], _WORST_OF_D * self.under_d)
        return np.where(np.isnan(scores), scores[1], scores)

    def probabilities(self, table: NDArray) -> Values:
        """The posterior, given the floor. It means nothing where there is no score and no floor."""
        lacking = self.missing.sum(axis=0) / max(len(self.missing), 1)
        doubt = np.where(np.isnan(self.current), 1.0, lacking)
        doubt += _NO_HISTORY * np.isnan(self.history)
        network = posterior(table, *memberships(self.parents()))
        return no_better_than(widened(network, doubt), self.floor)


def states_at(tracked: Tracked, rows: Rows, forecast: str = "trend") -> States:
    rules, first = tracked.rules, tracked.timeline.first[rows]
    spoilt = {name: np.isin(rows, each.set_aside) for name, each in tracked.screened.items()}
    silent = _nothing_recent(tracked, rows, spoilt)
    dead = {name: _is_dead(tracked, name, rows) | (last & silent) for name, last in spoilt.items()}
    checks = {
        name: _standing(tracked, track, rows, dead[track.check.quantity])
        for name, track in tracked.tracks.items()
    }
    history, current, coming = (
        _overall(
            tracked, {name: getattr(standing, node) for name, standing in checks.items()}, rows
        )
        for node in ("history", "current", "forecast")
    )
    if forecast == "mean":
        coming = (np.where(np.isnan(history), current, history) + current) / 2

    floor, alarm = np.zeros(len(rows), dtype=np.int8), np.zeros(len(rows), dtype=bool)
    wants_baseline, has_baseline, unlimited = alarm.copy(), alarm.copy(), alarm.copy()
    latest = {name: last_in_group(b.rows, rows, first) for name, b in tracked.baselined.items()}
    for name, track in tracked.tracks.items():
        floor = np.maximum(floor, pick(track.floor, checks[name].at, 0))
        alarm |= pick(track.alarm, checks[name].at, False)
        if Grade.D not in track.check.limits:
            unlimited |= checks[name].forecast < _WORST_OF_D
        if needs_baseline(track.check) and track.check.group:
            wants_baseline |= latest[track.check.quantity] >= 0
            has_baseline |= checks[name].at >= 0
    recheck = {name: _needs_dry_reading(tracked, name, rows, at) for name, at in latest.items()}
    lone = {name: pick(tracked.baselined[name].lone, at, False) for name, at in latest.items()}
    dirty = np.zeros(len(rows), dtype=bool)
    for name, at in latest.items():
        dirty |= pick(tracked.weathered[name].dirty, at, False)
    unsettled = np.any([alarm, dirty, *recheck.values(), *lone.values()], axis=0)
    floor = np.maximum(floor, Grade.B.rank * unsettled)

    missing = np.ones((len(rules.expected), len(rows)), dtype=bool)
    for lacking, names in zip(missing, rules.expected, strict=True):
        for name in checks.keys() & names:
            lacking &= checks[name].at < 0
    return States(
        rows=rows,
        checks=checks,
        history=history,
        current=current,
        forecast=coming,
        missing=missing,
        floor=floor,
        under_d=(floor < Grade.D.rank + np.isnan(history)) & ~unlimited,
        alarm=alarm,
        dead=dead,
        spoilt=spoilt,
        recheck=recheck,
        dirty=dirty,
        lone_first=lone,
        no_baseline=wants_baseline & ~has_baseline,
    )


def _overall(tracked: Tracked, scores: Mapping[str, Values], rows: Rows) -> Values:
    groups: dict[str, list[Values]] = {}
    for name, score in scores.items():
        if group := tracked.rules.checks[name].group:
            groups.setdefault(group, []).append(score)
    return parent_score([np.full(len(rows), np.nan), *map(parent_score, groups.values())])


def _standing(tracked: Tracked, track: Track, rows: Rows, dead: Mask) -> Standing:
    """The last reading that counts. A poor one stands until another is taken; a good one lapses."""
    timeline, rules, check = tracked.timeline, tracked.rules, track.check
    at = last_in_group(track.rows, rows, timeline.first[rows])
    read = pick(track.rows, at, 0)
    lapsed = dead | (timeline.seconds[rows] - timeline.seconds[read] > rules.stale_days * DAY_S)
    lapsed |= tracked.screened[check.quantity].echo[read]
    good = (pick(track.score, at) > BORDERS[Grade.B]) & ~pick(track.alarm, at, False)
    at = np.where(lapsed & good & (pick(track.floor, at, 0) == 0), -1, at)
    if needs_baseline(check):
        at = np.where(at == pick(track.first, at, -1), -1, at)

    measure = pick(track.measure, at)
    history, coming, made = np.full(len(rows), np.nan), measure.copy(), at >= 0
    if check.group:
        clock = timeline.clock[track.rows]
        history[made] = past_score(track, clock, at[made], rules.history_days)
        coming[made] += coming_change(track, clock, at[made], rules.forecast_days)
    return Standing(at, measure, coming, history, pick(track.score, at), score_check(check, coming))


def _nothing_recent(tracked: Tracked, rows: Rows, spoilt: Mapping[str, Mask]) -> Mask:
    """Where a reading was set aside, and no quantity has a usable one from the last days."""
    seconds, silent = tracked.timeline.seconds, np.zeros(len(rows), dtype=bool)
    if any(last.any() for last in spoilt.values()):
        usable = np.any([~np.isnan(each.values) for each in tracked.screened.values()], axis=0)
        last = last_in_group(read := np.flatnonzero(usable), rows, tracked.timeline.first[rows])
        silent = seconds[rows] - seconds[pick(read, last, 0)] > _RECENT_DAYS * DAY_S
    return silent


def _is_dead(tracked: Tracked, quantity: str, rows: Rows) -> Mask:
    screened, first = tracked.screened[quantity], tracked.timeline.first[rows]
    usable = np.flatnonzero(~np.isnan(screened.values))
    last = last_in_group(usable, rows, first)
    since = np.maximum(pick(usable, last, -1), first - 1)
    start, stop = np.searchsorted(screened.set_aside, [since, rows], side="right")
    # A stuck value has already repeated itself several times.
    stuck = np.isin(pick(screened.set_aside, stop - 1, -1), screened.stuck)
    dead: Mask = stop - start >= np.where((last < 0) | stuck, 1, tracked.rules.persistence)
    return dead


def _needs_dry_reading(tracked: Tracked, quantity: str, rows: Rows, at: Rows) -> Mask:
    timeline, weather = tracked.timeline, tracked.weathered[quantity]
    read, first = tracked.baselined[quantity].rows, timeline.first[rows]
    counted = read[weather.counts]
    last = pick(counted, last_in_group(counted, rows, first), 0)
    old = timeline.seconds[rows] - timeline.seconds[last] > tracked.rules.wet_days * DAY_S
    needed: Mask = pick(weather.doubtful, at, False) & (pick(weather.compared, at, False) | old)
    return needed
