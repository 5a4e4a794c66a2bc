"""A summary to each asset's scores, floor and alarm, with all that keeps it from A."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history import wetting
from creepage.assess.history.comparisons import Compared, compare
from creepage.assess.history.peers import Peers, Visits
from creepage.assess.history.rows import DAY_S, Mask, Rows, Runs, Values, indices, pick
from creepage.assess.history.screening import Doubt, doubt_channel, doubt_rows
from creepage.assess.history.series import Series, series_of
from creepage.assess.history.trend import coming_rise, in_alarm, past_score
from creepage.assess.scores import (
    BORDERS,
    SOUND,
    grade_rank,
    limit_reached,
    parent_score,
    score_check,
)
from creepage.core.grade import Grade
from creepage.core.history import History
from creepage.core.profile import Check, HistoryRules

_WORST_OF_D = 0.25
"""A score inside D, so that a measure without a limit for E cannot give E."""
_NO_HISTORY = 0.5
"""The doubt that a single reading adds; 1 is that of every expected check missing."""


@dataclass(frozen=True, eq=False)
class Result:
    """One check, by asset. The scores are NaN where it cannot be made."""

    check: Check
    series: Series
    compared: Compared
    measure: Values
    coming: Values
    history: Values
    current: Values
    forecast: Values
    floor: NDArray[np.intp]
    streak: NDArray[np.intp]
    """Readings in a row at the alarm's level."""
    alarm: Mask
    unsettled: Mask
    """The alarm, the trend or a suspicion withholds A."""
    suspicions: dict[str, Values]
    """By flag: a poor measure that the readings suggest, where the check proves none; else NaN."""


@dataclass(frozen=True, eq=False)
class Graded:
    """What the readings say, by asset."""

    summary: History
    rules: HistoryRules
    peers: Peers
    results: Mapping[str, Result]
    history: Values
    current: Values
    forecast: Values
    floor: NDArray[np.intp]
    alarm: Mask
    missing: Mask
    """A row for each list of expected checks: none of them could be made."""
    remarks: list[Doubt]

    @cached_property
    def last_row(self) -> Rows:
        return Runs(self.summary.asset, len(self.summary.assets)).last

    def parents(self) -> Values:
        """The scores that enter the network: a row each for history, current and forecast.

        The current one is no better than the best score that is wholly of the floor's grade. E
        takes a limit for D and more than one reading, unless a poor check has no such limit.
        """
        current = np.fmin(self.current, np.where(self.floor, 0.95 - 0.2 * self.floor, 1.0))
        under_d = self.floor < Grade.D.rank + np.isnan(self.history)
        for result in self.results.values():
            if Grade.D not in result.check.limits:
                under_d &= ~(result.forecast < _WORST_OF_D)
        scores = np.array([self.history, current, self.forecast])
        scores[1:] = np.maximum(scores[1:], _WORST_OF_D * under_d)
        return np.where(np.isnan(scores), scores[1], scores)

    def doubt(self) -> Values:
        lacking = self.missing.sum(axis=0) / max(len(self.missing), 1)
        return np.where(np.isnan(self.current), 1.0, lacking) + _NO_HISTORY * np.isnan(self.history)


def grade_summary(summary: History, rules: HistoryRules, forecast: str = "trend") -> Graded:
    values, peers, count = dict(summary.values), Peers.of(summary), len(summary.assets)
    for name, quantity in rules.quantities.items():
        if quantity.corrects and name in values:
            # Where only the corrected value is given, it stands in for the reading.
            raw = summary.column(quantity.corrects)
            values[quantity.corrects] = np.where(np.isnan(raw), values[name], raw)
    summary = replace(summary, values=values)
    checks = {
        name: check
        for name, check in rules.checks.items()
        if {check.quantity, check.share_of or check.quantity} <= values.keys()
        and (not check.unless or np.isnan(summary.column(check.unless)).any())
        and (check.compare != "value" or _in_first_unit(summary, rules, check.quantity))
    }
    visits = Visits.by_day(peers, summary.asset, summary.seconds // DAY_S)
    names = dict.fromkeys(check.quantity for check in checks.values())
    series = {name: series_of(summary, rules, peers, visits, name) for name in names}
    results = {n: _result(summary, rules, peers, series[c.quantity], c) for n, c in checks.items()}

    past, now, coming = (_overall(results, n, count) for n in ("history", "current", "forecast"))
    if forecast == "mean":
        coming = (np.where(np.isnan(past), now, past) + now) / 2
    floor, alarm = np.zeros(count, dtype=np.intp), np.zeros(count, dtype=bool)
    for result in results.values():
        floor = np.max([floor, result.floor, result.unsettled * Grade.B.rank], axis=0)
        alarm |= result.alarm
    missing = np.ones((len(rules.expected), count), dtype=bool)
    for lacking, expected in zip(missing, rules.expected, strict=True):
        for name in results.keys() & expected:
            lacking &= np.isnan(results[name].current)
    remarks = [*doubt_rows(summary), *(Doubt(n.asset, n.flag, n.text) for n in summary.notes)]
    regular = sum(each.runs.size * (not each.quantity.occasional) for each in series.values())
    for name, each in series.items():
        if scored := [r for r in results.values() if r.series is each and r.check.group]:
            remarks += doubt_channel(summary, rules, name, each.faults)
            remarks += _unjudged(summary, rules, each, scored, regular)
    return Graded(summary, rules, peers, results, past, now, coming, floor, alarm, missing, remarks)


def _in_first_unit(summary: History, rules: HistoryRules, name: str) -> bool:
    """A limit in millivolts says nothing of picocoulombs."""
    quantity = rules.quantity(name)
    return quantity.unit_in(summary.units.get(name)) == quantity.units[0]


def _result(
    summary: History, rules: HistoryRules, peers: Peers, series: Series, check: Check
) -> Result:
    compared, suspicions = compare(summary, rules, peers, series, check)
    at, measure, sign = compared.at, compared.measure, -1 if check.falling else 1
    asset, now = series.runs.asset, pick(measure, at)
    floor = limit_reached(check, now)
    # A poor reading stands until another is taken; a good one lapses.
    lapsed = _before_last_s(summary, series, at) > rules.stale_days * DAY_S
    now[lapsed & (floor == 0) & (score_check(check, now) > BORDERS[Grade.B])] = np.nan
    if series.events:
        # The event that stands speaks for the days since.
        measure = np.where(np.arange(len(asset)) > at[asset], now[asset], measure)

    # Most assets have never left the healthy range, and have no trend or alarm to look for.
    moved = series.runs.total(sign * measure > sign * check.healthy) > 0
    rows, runs = series.runs.where(~np.isnan(measure) & (moved & ~np.isnan(now))[asset])
    seconds, measure = series.seconds[rows], measure[rows]
    scores, current = score_check(check, measure), score_check(check, now)
    history = np.where(~np.isnan(now) & (series.runs.size > 1), 1.0, np.nan)
    history[moved] = past_score(runs, seconds, scores, rules.history_days)[moved]
    coming = now + sign * coming_rise(runs, seconds, sign * measure, rules.forecast_days)
    high = np.maximum(limit_reached(check, measure), grade_rank(scores)) >= rules.alarm_grade.rank
    alarm = in_alarm(runs, high, scores >= rules.clear_score, rules.persistence)
    streak = pick(runs.streak(high), runs.last, 0)
    if series.events:
        # A monitor's sustained peak has persisted already.
        readings = wetting.tally(summary, series.name, wetting.READINGS)[series.rows]
        alarm |= (streak > 0) & (pick(readings, at) >= rules.persistence)

    # A ratio is suspect from halfway to C, and a value from its first limit.
    least = Grade.B if check.compare == "value" else rules.alarm_grade
    forecast = score_check(check, coming)
    unsettled, told = alarm | (forecast <= SOUND), (current < SOUND) | (floor > 0)
    sizes = np.reshape([*suspicions.values()], (len(suspicions), len(now)))
    suspect = (score_check(check, sizes) <= SOUND) | (limit_reached(check, sizes) >= least.rank)
    for flag, size, poor in zip(suspicions, sizes, suspect, strict=True):
        suspicions[flag] = np.where(poor & ~told, size, np.nan)
        unsettled, told = unsettled | poor, told | poor
    both = now, coming, history, current, forecast
    return Result(check, series, compared, *both, floor, streak, alarm, unsettled, suspicions)


def _overall(results: Mapping[str, Result], node: str, count: int) -> Values:
    groups: dict[str, list[Values]] = {}
    for result in results.values():
        if result.check.group:
            groups.setdefault(result.check.group, []).append(getattr(result, node))
    return parent_score([np.full(count, np.nan), *map(parent_score, groups.values())])


def _unjudged(
    summary: History,
    rules: HistoryRules,
    series: Series,
    scored: list[Result],
    regular: NDArray | int,
) -> Iterator[Doubt]:
    """A reading that was taken, but could not show that all is well."""
    runs, its = series.runs, f"Its {summary.label(series.name, rules.kind)}"
    read = _before_last_s(summary, series, runs.last) <= rules.stale_days * DAY_S
    # One outage test takes nothing from years of readings in service.
    read &= (regular == 0) | (not series.quantity.occasional)
    if past := [r.compared.at < 0 for r in scored if r.check.compare in ("baseline", "earlier")]:
        text = f"{its} has no baseline yet: that takes an earlier usable reading of the unit."
        remedy = "Read it again, or add its commissioning values to the table."
        for asset in indices(read & np.all(past, axis=0)):
            yield Doubt(asset, "no_baseline", text, True, remedy)
    for asset in indices(pick(series.rain, runs.last, False) & ~series.dry_lately):
        text = "It was last read in the rain, which hides its state."
        yield Doubt(asset, "wet", text, True, "Read it again in dry weather.")
    if events := series.events:
        shown = events.damp & events.unwashed & (series.age_s <= rules.history_days * DAY_S)
        for asset in indices(read & (runs.total(shown) == 0)):
            text = f"{its} has not been read in damp weather, and a dry surface hides its dirt."
            yield Doubt(asset, "dry", text, True, "Read it in damp weather.")


def _before_last_s(summary: History, series: Series, at: Rows) -> Values:
    """By asset: how long a reading of the series came before the asset's last row."""
    last = np.searchsorted(summary.asset, np.arange(len(at)), "right") - 1
    return pick(summary.seconds, last) - pick(series.seconds, at)
