"""How far a polluted surface leaks more than it did, or than its peers do, in weather as wet.

An event's peak is the capacitive current and, at right angles to it, pollution times wetness. Arcs
make one event a poor witness, so each is pooled with those before it, and the wetter count more.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from creepage.assess.history.correction import Series
from creepage.assess.history.rise import PRIOR_READINGS, beyond_noise
from creepage.assess.history.rows import Rows, Runs, Values, pick

_POOLED = 8
"""The most events that make one level: a week or two of damp weather."""
_TELLING = 0.1
"""An event of less weight was too dry to show anything."""
_DRIFT = 0.9
"""Ours: rain and dust move a sound level by about as much as two like events differ."""
_MEDIAN_SIZE = 0.674
"""Of normal noise, in standard deviations."""


class Level(NamedTuple):
    """What each event is compared with, in logarithms."""

    mean: Values
    variance: Values
    row: Rows
    """The earlier event that ends it, or -1."""


class Pooled:
    """A logarithm for each event, and its means over the runs of events that end at each."""

    def __init__(self, series: Series, logs: Values, spread: float) -> None:
        self.series, self.logs, self.spread = series, logs, spread
        self.rows = np.flatnonzero((series.wetness**2 >= _TELLING) & ~np.isnan(logs))
        self.runs = Runs(series.runs.asset[self.rows], series.runs.count)

    @cached_property
    def pools(self) -> list[tuple[Rows, Rows, Values, Values]]:
        """For runs of one event, then two: their last and first events, mean and its variance."""
        rows, runs, found = self.rows, self.runs, []
        logs, weight = self.logs[rows], self.series.wetness[rows] ** 2
        # The noise of a soaking event is the profile's, or up to twice that if its steps show it.
        inner = (runs.position > 0) & (runs.remaining > 0)
        steps = np.abs(np.diff(logs, prepend=0)) / np.sqrt(1 / weight + np.roll(1 / weight, 1))
        shown = np.nan_to_num(runs.median(np.where(inner, steps, np.nan))) / _MEDIAN_SIZE
        shown = np.clip(shown, self.spread, 2 * self.spread)
        trust = runs.total(inner) / (runs.total(inner) + PRIOR_READINGS)
        noise = (trust * shown**2 + (1 - trust) * self.spread**2)[runs.asset]
        last, (total, weights) = np.arange(len(rows)), np.zeros((2, len(rows)))
        for earlier in range(_POOLED):
            last = last[runs.position[last] >= earlier]
            total[last] += (weight * logs)[last - earlier]
            weights[last] += weight[last - earlier]
            mean, variance = total[last] / weights[last], noise[last] / weights[last]
            found.append((rows[last], rows[last - earlier], mean, variance))
        return found

    def best_before(self, significance: float) -> Level:
        """The lowest level that it had surely sustained."""
        mean, variance = np.full((2, len(self.logs)), np.nan)
        for last, _, means, variances in self.pools:
            mean[last], variance[last] = means, variances + (_DRIFT * self.spread) ** 2
        best = self.series.runs.peak_before(-mean - significance * np.sqrt(variance))
        return Level(pick(mean, best), pick(variance, best), best)

    def highest_before(self) -> Level:
        """Where the weather is not known. A unit that has barely leaked may never have been wet."""
        values, runs = self.series.values, self.series.runs
        top = runs.peak_before(self.logs)
        unwetted = 2 * runs.lowest(values)[runs.asset] / np.maximum(pick(values, top), 1e-30)
        return Level(pick(self.logs, top), self.spread**2 + unwetted**2, top)

    def over(self, level: Level, significance: float) -> tuple[Values, Values, Rows]:
        """At each event, for the run since washing that stands out most.

        Gives its sure rise, its seen rise, and the event that it was compared with.
        """
        against, (sure, seen) = np.full(len(self.logs), -1), np.full((2, len(self.logs)), np.nan)
        for last, first, mean, variance in self.pools:
            rise = mean - level.mean[first]
            counts = beyond_noise(rise, level.variance[first] + variance, significance)
            more = ~(counts <= sure[last]) & ~np.isnan(counts) & self.series.unwashed[first]
            at = last[more]
            sure[at], seen[at], against[at] = counts[more], rise[more], level.row[first[more]]
        return sure, seen, against
