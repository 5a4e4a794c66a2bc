"""How far a polluted surface leaks more than it did, or than its peers do, in weather as wet.

An event's peak is the capacitive current and, at right angles to it, pollution times wetness. Arcs
make one event a poor witness, so each is pooled with those before it, and the wetter count more.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from creepage.assess.history.correction import Series
from creepage.assess.history.rise import PRIOR_READINGS, beyond_noise
from creepage.assess.history.rows import DAY_S, Rows, Runs, Values, pick, runs_of
from creepage.core.profile import HistoryRules

_POOLED = 16
"""The most events that make one level: some weeks of damp weather."""
_TELLING = 0.05
"""An event of less weight was too dry to show anything."""
_DRIFT = 0.9
"""Ours: rain and dust move a sound level by about as much as two like events differ."""
_STEEPNESS = 0.6
"""Ours: how unsure the power is with which a surface's conduction follows its wetness."""
_DEPOSIT_DAYS = (14, 44)
"""Ours: between these ages of a level, ordinary dust comes to move it as much again."""
_SPELL_DAYS = 4
"""Ours: how long weather lasts. A record of few spells may have missed the wet ones."""
_MEDIAN_SIZE = 0.674
"""Of normal noise, in standard deviations."""


class Level(NamedTuple):
    """Of a run of events, in logarithms."""

    mean: Values
    variance: Values
    wetness: Values
    """NaN where it does not matter."""
    row: Rows
    """An event that dates it, or -1."""


class Pooled:
    """A logarithm for each event, and its means over the runs of events that end at each."""

    def __init__(self, series: Series, logs: Values, wetness: Values, spread: float) -> None:
        self.series, self.logs, self.wetness, self.spread = series, logs, wetness, spread
        self.rows = np.flatnonzero((wetness**2 >= _TELLING) & ~np.isnan(logs))
        self.runs = Runs(series.runs.asset[self.rows], series.runs.count)

    @cached_property
    def pools(self) -> list[tuple[Rows, Level]]:
        """For runs of one event, then two: the last event of each, and its level."""
        rows, runs, found = self.rows, self.runs, []
        logs, weight = self.logs[rows], self.wetness[rows] ** 2
        # The noise of a soaking event is the profile's, or up to twice that if its steps show it.
        inner = (runs.position > 0) & (runs.remaining > 0)
        steps = np.abs(np.diff(logs, prepend=0)) / np.sqrt(1 / weight + np.roll(1 / weight, 1))
        shown = np.nan_to_num(runs.median(np.where(inner, steps, np.nan))) / _MEDIAN_SIZE
        shown = np.clip(shown, self.spread, 2 * self.spread)
        trust = runs.total(inner) / (runs.total(inner) + PRIOR_READINGS)
        noise = (trust * shown**2 + (1 - trust) * self.spread**2)[runs.asset]
        last, sums = np.arange(len(rows)), np.zeros((3, len(rows)))
        terms = weight * [np.ones(len(rows)), logs, np.log(self.wetness[rows])]
        for earlier in range(_POOLED):
            last = last[runs.position[last] >= earlier]
            sums[:, last] += terms[:, last - earlier]
            weights, (mean, wetness) = sums[0, last], sums[1:, last] / sums[0, last]
            run = Level(mean, noise[last] / weights, wetness, rows[last - earlier])
            found.append((rows[last], run))
        return found

    def best_before(self, significance: float) -> Level:
        """The lowest level that it had surely sustained."""
        mean, variance, wetness = np.full((3, len(self.logs)), np.nan)
        for last, run in self.pools:
            mean[last], variance[last], wetness[last] = run[:3]
        variance += (_DRIFT * self.spread) ** 2
        unsure = np.sqrt(variance + (_STEEPNESS * wetness) ** 2)
        best = self.series.runs.peak_before(-mean - significance * unsure)
        return Level(pick(mean, best), pick(variance, best), pick(wetness, best), best)

    def over(self, level: Level, significance: float) -> tuple[Values, Values, Rows]:
        """At each event, for the run since washing that stands out most.

        Gives its sure rise, its seen rise, and the event that it was compared with.
        """
        against, (sure, seen) = np.full(len(self.logs), -1), np.full((2, len(self.logs)), np.nan)
        for last, (mean, variance, wetness, first) in self.pools:
            rise, then = mean - level.mean[first], level.row[first]
            days = (self.series.seconds[last] - self.series.seconds[then]) / DAY_S
            variance = variance + np.interp(days, _DEPOSIT_DAYS, (0, self.spread**2))
            variance += (_STEEPNESS * np.fmax(wetness - level.wetness[first], 0)) ** 2
            counts = beyond_noise(rise, level.variance[first] + variance, significance)
            more = ~(counts <= sure[last]) & ~np.isnan(counts) & self.series.unwashed[first]
            at = last[more]
            sure[at], seen[at], against[at] = counts[more], rise[more], then[more]
        return sure, seen, against


def at_full_wetting(series: Series, rules: HistoryRules, sign: Values) -> tuple[Pooled, Level]:
    """By the hygrometer, over its best level. `sign` is NaN on an event that is left out."""
    wetness = _by_air(series, rules)
    soaked = np.hypot(series.dry, _conduction(series) / np.maximum(wetness, 0.01))
    pooled = Pooled(series, sign * np.log(soaked + 1e-30), wetness, rules.wet_spread)
    return pooled, pooled.best_before(rules.significance)


def as_read(series: Series, rules: HistoryRules, sign: Values) -> tuple[Pooled, Level]:
    """Over what it did not pass for a long time, since a hygrometer may be absent or wrong.

    That level says little of a unit that barely leaked, or has since been wetter.
    """
    logs, spells = sign * np.log(series.values + 1e-30), runs_of(series.runs.asset, series.unwashed)
    wettest = np.nan_to_num(spells.highest_so_far(_by_air(series, rules)), nan=1)
    mean = spells.highest_so_far(logs) - np.log(np.maximum(wettest, 0.01))
    days = (series.seconds - series.seconds[spells.start[spells.asset]]) / DAY_S + 1
    unwetted = (series.dry / np.maximum(spells.highest_so_far(series.values), 1e-30)) ** 2
    variance = (_DRIFT * rules.wet_spread) ** 2 + unwetted**2 + _SPELL_DAYS / days
    best = series.runs.peak_before(-mean - rules.significance * np.sqrt(variance))
    level = Level(pick(mean, best), pick(variance, best), days * np.nan, best)
    wetness = np.minimum(_conduction(series) / np.exp(level.mean), 1)
    return Pooled(series, logs, wetness, rules.wet_spread), level


def beside_peers(series: Series, rules: HistoryRules, ratios: Values) -> Pooled:
    """Without a hygrometer, what they all conduct shows how wet it was."""
    shown, by_air = series.visits.median(_conduction(series)) + 1e-30, _by_air(series, rules)
    most = series.runs.highest(np.where(np.isnan(ratios), np.nan, shown))
    by_current = shown / most[series.runs.asset]
    # Peers need no correction, so a half-wet night tells more here.
    wetness = np.where(np.isnan(by_air), by_current, np.sqrt(by_air))
    return Pooled(series, ratios, wetness, rules.wet_spread)


def _by_air(series: Series, rules: HistoryRules) -> Values:
    """The wetness: 1 at the wettest that the unit has been, NaN where no humidity shows it.

    Salt takes up water from `wet_percent` on, and ever faster.
    """
    wetness = np.maximum(100 * series.humidity + 1 - rules.wet_percent, 0) ** 2
    wettest = series.runs.highest(wetness)
    return wetness / np.where(wettest > 0, wettest, np.nan)[series.runs.asset]


def _conduction(series: Series) -> Values:
    return np.sqrt(series.values**2 - series.dry**2)
