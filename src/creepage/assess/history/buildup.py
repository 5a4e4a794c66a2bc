"""How far a polluted surface leaks more than it did, or than its peers do, in weather as wet.

An event's peak is the capacitive current and, at right angles to it, pollution times wetness. Arcs
make one event a poor witness, so each is pooled with those before it, and the wetter count more.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from creepage.assess.history.correction import Series
from creepage.assess.history.rise import PRIOR_READINGS, beyond_noise
from creepage.assess.history.rows import DAY_S, Rows, Runs, Values, pick, runs_of
from creepage.core.profile import HistoryRules

_POOLED = (1, 2, 3, 5, 8, 12, 16)
"""The events that make one level: up to some weeks of damp weather."""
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

    def _pools(self, *lengths: int) -> Iterator[Level]:
        """The level of the runs of so many events that end at each telling one."""
        rows, runs = self.rows, self.runs
        logs, weight = self.logs[rows], self.wetness[rows] ** 2
        # The noise of a soaking event is the profile's, or up to twice that if its steps show it.
        inner = (runs.position > 0) & (runs.remaining > 0)
        steps = np.abs(np.diff(logs, prepend=0)) / np.sqrt(1 / weight + np.roll(1 / weight, 1))
        shown = np.nan_to_num(runs.median(np.where(inner, steps, np.nan))) / _MEDIAN_SIZE
        shown = np.clip(shown, self.spread, 2 * self.spread)
        trust = runs.total(inner) / (runs.total(inner) + PRIOR_READINGS)
        noise = (trust * shown**2 + (1 - trust) * self.spread**2)[runs.asset]
        terms = weight * [np.ones(len(rows)), logs, np.log(self.wetness[rows])]
        sums = terms.copy()
        for lag in range(max(lengths)):
            if lag:
                ends = sums[:, lag:]
                np.add(ends, terms[:, :-lag], out=ends, where=runs.position[lag:] >= lag)
            if lag + 1 in lengths:
                first = rows[np.arange(len(rows)) - np.minimum(runs.position, lag)]
                yield Level(sums[1] / sums[0], noise / sums[0], sums[2] / sums[0], first)

    def best_before(self, significance: float) -> Level:
        """The lowest level that it had surely sustained."""
        mean, variance, wetness = found = np.full((3, len(self.logs)), np.nan)
        found[:, self.rows] = next(self._pools(max(_POOLED)))[:3]
        variance += (_DRIFT * self.spread) ** 2
        unsure = np.sqrt(variance + (_STEEPNESS * wetness) ** 2)
        best = self.series.runs.peak_before(-mean - significance * unsure)
        return Level(pick(mean, best), pick(variance, best), pick(wetness, best), best)

    def over(self, level: Level, significance: float, lesser: float) -> Values:
        """For each event, of the runs since washing that end at it.

        The rows are the sure rise, the rise that is sure by the `lesser` significance, and for the
        run that stands out most its seen rise and the event that it was compared with.
        """
        seconds, own = self.series.seconds, np.full((4, len(self.rows)), np.nan)
        for mean, variance, wetness, first in self._pools(*_POOLED):
            rise = np.where(self.series.unwashed[first], mean - level.mean[first], np.nan)
            days = (seconds[self.rows] - seconds[then := level.row[first]]) / DAY_S
            variance = variance + level.variance[first]
            variance += np.interp(days, _DEPOSIT_DAYS, (0, self.spread**2))
            variance += (_STEEPNESS * np.fmax(wetness - level.wetness[first], 0)) ** 2
            sure = beyond_noise(rise, variance, significance)
            np.copyto(own[2:], [rise, then], where=~(sure <= own[0]) & ~np.isnan(sure))
            own[:2] = np.fmax(own[:2], [sure, beyond_noise(rise, variance, lesser)])
        found = np.full((4, len(self.logs)), np.nan)
        found[:, self.rows] = own
        return found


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
