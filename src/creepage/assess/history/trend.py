"""A check's past, its robust trend and its alarm, from the readings that count."""

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history.rows import DAY_S, Mask, Rows, Runs, Values, lower_median, pick

_POINTS = 12
"""Theil-Sen takes every pair, so a longer history is thinned to so many readings."""
_LEAST_HISTORY = 5
_SIGNIFICANT = 1.96
"""The Mann-Kendall test at 5%, two-sided."""
_EARLIER, _LATER = np.triu_indices(_POINTS, 1)


def past_score(runs: Runs, seconds: NDArray, scores: Values, days: float) -> Values:
    """The mean score of the `days` before the last reading, or of five readings if that is more."""
    past = _within(runs, seconds, days) & (runs.remaining > 0)
    count = runs.total(past)
    return np.round(runs.total(scores * past) / np.where(count > 0, count, np.nan), 8)


def coming_rise(runs: Runs, seconds: NDArray, measure: Values, days: float) -> Values:
    """How much the measure should rise within `days`; a fall is never forecast.

    The worse of two Theil-Sen trends: over twice `days`, and over the last twelve readings.
    Neither is carried further ahead than it was observed.
    """
    rise = np.zeros(runs.count)
    for window in (runs.remaining < _POINTS, _within(runs, seconds, 2 * days)):
        risen = runs.total(window & (measure < measure[runs.last[runs.asset]])) > 0
        if not risen.any():
            continue
        last, count = runs.last[risen], runs.total(window)[risen].astype(np.intp)
        slope, span_s = theil_sen(seconds, measure, last - count + 1, last)
        rise[risen] = np.maximum(rise[risen], slope * np.minimum(span_s, days * DAY_S))
    return rise


def theil_sen(seconds: NDArray, values: Values, start: Rows, stop: Rows) -> tuple[Values, NDArray]:
    """The rise for each second, or 0 where it is not significant; and the seconds observed."""
    count, steps = np.minimum(stop - start + 1, _POINTS), np.arange(_POINTS)
    spread = start[:, None] + steps * (stop - start)[:, None] // np.maximum(count - 1, 1)[:, None]
    points = np.where(steps < count[:, None], spread, -1)
    picked, times = pick(values, points), seconds[points]
    gains = picked[:, _LATER] - picked[:, _EARLIER]
    # Mann and Kendall's test. Three or four readings cannot pass it, and must all rise.
    agreement = (gains > 1e-9).sum(axis=1) - (gains < -1e-9).sum(axis=1)
    needed = _SIGNIFICANT * np.sqrt(count * (count - 1) * (2 * count + 5) / 18)
    rising = (count >= 3) & (agreement >= np.minimum(needed, count * (count - 1) // 2))
    slopes = np.zeros(len(stop))
    apart_s = np.maximum(times[rising][:, _LATER] - times[rising][:, _EARLIER], 1)
    slopes[rising] = lower_median(gains[rising] / apart_s)
    return slopes, seconds[stop] - seconds[start]


def in_alarm(runs: Runs, high: Mask, sound: Mask, persistence: int) -> Mask:
    """So many high readings in a row raise it, and as many sound ones clear it."""
    raised = runs.latest(runs.streak(high) >= persistence)
    return raised > runs.latest(runs.streak(sound & ~high) >= persistence)


def _within(runs: Runs, seconds: NDArray, days: float) -> Mask:
    recent: Mask = seconds[runs.last[runs.asset]] - seconds <= days * DAY_S
    return recent | (runs.remaining <= _LEAST_HISTORY)
