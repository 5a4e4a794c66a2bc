"""How far a unit stands over a level, and how much of that is more than noise. In logarithms."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from creepage.assess.history.rows import Mask, Rows, Runs, Values, pick

_POOLED = 16
"""The most readings that make one level."""
_PRIOR_STEPS, _LEAST_NOISE = 4, 0.6
"""How many of a unit's own steps the profile's noise is worth, and the share that stays."""
_ODD = 3.5
"""The standard deviations at which Tukey's weight of a step reaches zero."""
_REVERSAL = 0.4
"""The mean distance of normal noise from its running median of three, in deviations of a step."""


class Level(NamedTuple):
    """Of single readings, or of several pooled. The last axis is for the readings or the assets."""

    logs: Values
    variance: Values
    doubts: Values
    """A row for each unsure effect: what one standard deviation of it does to the level."""

    def at(self, rows: Rows) -> Level:
        return Level(*(pick(each, rows) for each in self))

    def widened(self, variance: Values) -> Level:
        return self._replace(variance=self.variance + variance)

    def variance_from(self, other: Level) -> Values:
        """A doubt that two levels have in common does not move their difference."""
        doubts = ((mine - its) ** 2 for mine, its in zip(self.doubts, other.doubts, strict=True))
        return self.variance + other.variance + sum(doubts)


class Track(NamedTuple):
    """Some readings of a series, each as a level of its own."""

    rows: Rows
    runs: Runs
    level: Level

    def where(self, mask: Mask) -> Track:
        kept, runs = self.runs.where(mask)
        return Track(
            self.rows[kept], runs, Level(*(each.take(kept, axis=-1) for each in self.level))
        )

    def pooled(self) -> Iterator[Level]:
        """Each reading alone, then with the one before it, with the three before, and so on."""
        logs, variance, doubts = self.level
        sums = np.vstack([np.ones(len(logs)), logs, doubts]) / variance
        for length in (2**power for power in range(_POOLED.bit_length())):
            yield Level(sums[1] / sums[0], 1 / sums[0], sums[2:] / sums[0])
            if length >= min(_POOLED, int(self.runs.size.max(initial=0))):
                return
            sums[:, length:] += sums[:, :-length] * (self.runs.position[length:] >= length)


def rise(now: Level, before: Level, significance: float) -> Values:
    """Nothing within `significance` deviations, and all of the change from 1.5 times as many."""
    change, noise = now.logs - before.logs, significance * np.sqrt(now.variance_from(before))
    return np.maximum(np.minimum(3 * (change - noise), change), 0)


def learned(track: Track, past: Mask) -> Track:
    """With the effects and the noise that each unit's `past` shows.

    This is a Bayesian regression on the steps between readings, so a slow rise teaches nothing.
    """
    _, runs, (logs, variance, doubts) = track.where(past)
    steps, moves = np.diff(logs, prepend=0), np.diff(doubts, prepend=0)
    noise = variance + np.roll(variance, 1)
    left, unsure = steps, noise + (moves**2).sum(axis=0)
    slopes, roots = np.zeros((len(moves), runs.count)), np.zeros((0, 0, runs.count))
    for _ in range(2 if len(moves) else 0):
        # A step that the conditions can hardly explain is the unit's own, and counts for little.
        weighted = (
            moves * (runs.position > 0) / noise * (1 - left**2 / unsure / _ODD**2).clip(0) ** 2
        )
        precision = runs.total(weighted * moves[:, None]).T + np.eye(len(moves))
        roots = np.linalg.inv(np.linalg.cholesky(precision)).transpose(1, 2, 0)
        slopes = np.einsum("jia,jka,ka->ia", roots, roots, runs.total(weighted * steps))
        left, unsure = steps - (slopes[:, runs.asset] * moves).sum(axis=0), noise

    # Noise is measured by reversals, which neither a step nor a steady climb has.
    inner, size = (runs.position > 0) & (runs.remaining > 0), np.minimum(abs(left) / noise**0.5, 6)
    turns = np.minimum(size, np.roll(size, -1)) * (inner & (left * np.roll(left, -1) < 0))
    scale = (runs.total(turns) / _REVERSAL + _PRIOR_STEPS) / (runs.total(inner) + _PRIOR_STEPS)
    rows, runs, (logs, variance, doubts) = track
    logs = logs - (slopes[:, runs.asset] * doubts).sum(axis=0)
    variance = variance * np.maximum(scale, _LEAST_NOISE)[runs.asset] ** 2
    doubts = np.einsum("jin,in->jn", roots.repeat(runs.size, axis=2), doubts)
    return Track(rows, runs, Level(logs, variance, doubts))


def best_level(past: Track, today: Level, aged: Values, significance: float) -> tuple[Level, Rows]:
    """The stretch that is most surely low under today's conditions, and the row that ends it.

    `aged` is a variance that counts against each reading for its age.
    """
    now, levels = Level(aged * 0, aged, today.doubts[:, past.runs.asset]), list(past.pooled())
    highest = np.array(
        [each.logs + significance * each.variance_from(now) ** 0.5 for each in levels]
    )
    at = past.runs.peak(-highest.min(axis=0))
    length, choices = pick(highest, at).argmin(axis=0), (each.at(at) for each in levels)
    best = (np.choose(length, each) for each in zip(*choices, strict=True))
    return Level(*best), pick(past.rows, at, -1)


def last_levels(track: Track) -> Level:
    """A row for each unit's last reading, one for its last two together, and so on."""
    last = track.where(track.runs.remaining < _POOLED)
    levels = zip(*(level.at(last.runs.last) for level in last.pooled()), strict=True)
    return Level(*(np.stack(each, axis=-2) for each in levels))
