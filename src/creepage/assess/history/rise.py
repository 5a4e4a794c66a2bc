"""How far each reading stands over the best level that its unit has sustained."""

from typing import NamedTuple

import numpy as np

from creepage.assess.history.correction import Series
from creepage.assess.history.rows import DAY_S, Mask, Rows, Runs, Values, pick

PRIOR_READINGS = 4
"""How many of a unit's own readings the profile's noise is worth."""
_LEAST_SCALE = 0.5
"""However steady its past, a unit keeps this share of the profile's uncertainty."""
_REVERSAL = 0.4
"""The mean distance of normal noise from its running median of three, in deviations of a step."""
_COMMISSIONING_S = 100 * DAY_S
"""A first reading that was the only one for so long counts as sustained."""
_DOUBLING = np.log(2)


class Rise(NamedTuple):
    """In logarithms. The first three have an entry for each reading, the others for each asset."""

    seen: Values
    sure: Values
    most: Values
    against: Rows
    """The reading that holds the best level, or -1."""
    over_first: Values
    """The rise over a first reading that no other bears out."""
    alike: Values
    """The rise that the conditions cannot explain, though noise might."""


class _Step(NamedTuple):
    """The change between two readings that their conditions do not explain, and its variances."""

    size: Values
    random: Values
    systematic: Values
    hidden: Values

    @property
    def variance(self) -> Values:
        return self.random + self.systematic + self.hidden

    def scaled(self, scales: Values, asset: Rows) -> _Step:
        random, systematic = self.random * scales[0][asset], self.systematic * scales[1][asset]
        return _Step(self.size, random, systematic, self.hidden)

    def fall(self, sign: int, significance: float) -> Values:
        """As much of it as is no effect of the conditions."""
        size, variance = sign * self.size, self.variance
        return np.maximum(size * self.random / variance, beyond_noise(size, variance, significance))


def beyond_noise(change: Values, variance: Values, significance: float) -> Values:
    """Nothing within `significance` deviations, and all of the change from 1.5 times as many."""
    return np.maximum(np.minimum(3 * (change - significance * np.sqrt(variance)), change), 0)


def rise_over_best(
    series: Series,
    logs: Values,
    past: Mask,
    followed: Mask,
    significance: float,
    unshared: Values | None = None,
) -> Rise:
    """For the `followed` readings, over those of the `past`, as seen from the last reading.

    With `unshared`, `logs` are ratios to peers, and only that share of the conditions is left.
    """
    runs, last = series.runs, series.runs.last

    def step(to: Rows, since: Rows) -> _Step:
        expected, random, systematic, hidden = series.change(to, since)
        asset, size = runs.asset[to], logs[to] - logs[since]
        if unshared is None:
            return _Step(size - expected, random + 2 * series.noise[asset] ** 2, systematic, hidden)
        share = unshared[asset] ** 2
        hidden = hidden * share + series.wet_variance[to] + series.wet_variance[since]
        return _Step(
            size, random * share + 2 * series.noise[asset] ** 2, systematic * share, hidden
        )

    dry = np.flatnonzero(past & ~series.wet)
    own = Runs(runs.asset[dry], runs.count)
    steps = step(dry, dry[np.arange(len(dry)) - (own.position > 0)])
    scales = _scales(series, dry, own, steps, step(dry, dry[own.last[own.asset]]))
    steps, rows = steps.scaled(scales, own.asset), np.flatnonzero(past)
    earlier = Runs(runs.asset[rows], runs.count)
    total = step(last[earlier.asset], rows).scaled(scales, earlier.asset)

    # A level that one reading alone fell to was not sustained.
    down, up = np.zeros((2, len(logs)))
    down[dry], up[rows] = steps.fall(-1, significance), total.fall(1, significance)
    up[dry[own.remaining > 0]] = steps.fall(1, significance)[own.position > 0]
    first = dry[(own.position == 0) & (own.remaining > 1)]
    down[first[series.seconds[first + 1] - series.seconds[first] < _COMMISSIONING_S]] = np.inf
    dip, variance = np.minimum(down, up), total.variance
    held = total.size - dip[rows]

    # The plainest rise has the same reference whatever the last reading is.
    against = pick(rows, earlier.peak(held - significance * np.sqrt(variance)), -1)
    later = np.flatnonzero(followed & (against[runs.asset] >= 0) & ~np.isnan(logs))
    reference = against[runs.asset[later]]
    since = step(later, reference).scaled(scales, runs.asset[later])
    seen, sure, most = np.full((3, len(logs)), np.nan)
    size, apart = since.size - dip[reference], runs.asset[later] * 1000
    # Before the reference, only a rise counts, and not a level that it was still settling from.
    settling = np.maximum(np.minimum.accumulate(size - apart) + apart, 0)
    seen[later] = size = np.where(later == reference, 0, size - settling * (later < reference))
    sure[later] = beyond_noise(size, since.variance, significance)
    most[later] = size + significance * np.sqrt(since.variance)
    made = ~np.isnan(pick(sure, last))
    sure[last[made]] = earlier.highest(beyond_noise(held, variance, significance))[made]
    _carry_on(runs, ~series.wet, seen, sure)
    lone = earlier.latest(np.isinf(down[rows]) & ~series.wet[last[earlier.asset]])
    over_first = beyond_noise(pick(total.size, lone), pick(variance, lone), significance)
    # The noise floor keeps a faint unit from a poor grade, but does not earn it an A.
    held = held + series.faint[rows] - series.faint[last[earlier.asset]]
    alike = beyond_noise(held, total.systematic + total.hidden, significance)
    # Conditions excuse a doubling only in a unit that has been this high and come down again.
    was_high = earlier.so_far(total.size < _DOUBLING / 2) >= 0
    came_down = earlier.latest(was_high & (total.size > _DOUBLING / 2)) >= 0
    alike = np.where((held >= _DOUBLING) & ~came_down[earlier.asset], held, alike)
    alike[series.wet[last[earlier.asset]]] = 0
    return Rise(seen, sure, most, against, over_first, earlier.highest(alike))


def _carry_on(runs: Runs, dry: Mask, seen: Values, sure: Values) -> None:
    """Damage does not heal: a rise that was sure stays sure for as long as it is still seen."""
    rows = np.flatnonzero(dry & (runs.total(sure > 0) > 0)[runs.asset] & ~np.isnan(sure))
    own = Runs(runs.asset[rows], runs.count)
    for turn in range(1, own.size.max(initial=0)):
        at = own.start[own.size > turn] + turn
        now, before = rows[at], rows[at - 1]
        sure[now] = np.maximum(sure[now], np.minimum(sure[before], seen[now]))


def _scales(series: Series, rows: Rows, runs: Runs, steps: _Step, far: _Step) -> Values:
    """By asset: what its past shows of its random and its systematic variance, over the profile's.

    Noise is measured by reversals, which neither a step nor a steady climb has.
    """
    inner = (runs.position > 0) & (runs.remaining > 0) & (series.values[rows] > series.floor)
    # Minutes apart, readings are steadier than from day to day.
    daily = inner & (np.diff(series.seconds[rows], prepend=0) >= DAY_S / 2)
    inner = np.where((runs.total(daily) < PRIOR_READINGS)[runs.asset], inner, daily)
    size = np.minimum(np.abs(steps.size) / np.sqrt(steps.variance), 6)
    turns = inner & (steps.size * np.roll(steps.size, -1) < 0)
    reversals = runs.total(np.minimum(size, np.roll(size, -1)) * turns) / _REVERSAL
    random = ((reversals + PRIOR_READINGS) / (runs.total(inner) + PRIOR_READINGS)) ** 2
    variance = far.variance
    telling = far.systematic / variance
    shown = runs.total(np.minimum(far.size**2 / variance, 4) * telling)
    systematic = np.minimum((shown + PRIOR_READINGS) / (runs.total(telling) + PRIOR_READINGS), 1)
    return np.maximum([random, systematic], _LEAST_SCALE**2)
