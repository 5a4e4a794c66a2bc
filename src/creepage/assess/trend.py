"""A check's past and its robust trend, as of chosen readings."""

import numpy as np
from numpy.typing import NDArray

from creepage.assess.runs import Rows, Values, lower_median, pick, totals_before
from creepage.assess.timeline import DAY_S
from creepage.assess.tracks import Track

_POINTS = 12
_LEAST_HISTORY = 5
_SIGNIFICANT = 1.96
_BLOCK = 4096
_EARLIER, _LATER = np.triu_indices(_POINTS, 1)


def past_score(track: Track, clock: NDArray, at: Rows, days: float) -> Values:
    """The mean score of the `days` before each reading, or of five readings if that is more."""
    start = _window_start(track, clock, at, days, _LEAST_HISTORY)
    totals = totals_before(1 - track.score)
    return np.round(1 - (totals[at] - totals[start]) / np.where(at > start, at - start, np.nan), 8)


def coming_change(track: Track, clock: NDArray, at: Rows, days: float) -> Values:
    """How much worse the measure should get within `days`; recovery is never forecast.

    The worse of two Theil-Sen trends: over twice `days`, and over the last twelve readings.
    Neither is carried further ahead than it was observed.
    """
    sign = -1 if track.check.falling else 1
    recent = np.maximum(at - _POINTS + 1, track.first[at])
    long = _window_start(track, clock, at, 2 * days, _LEAST_HISTORY)
    measure, change = sign * track.measure, np.zeros(len(at))
    for block in (slice(low, low + _BLOCK) for low in range(0, len(at), _BLOCK)):
        for start in (recent, long):
            rise = _rise(clock, measure, start[block], at[block], days)
            change[block] = np.maximum(change[block], rise)
    return sign * change


def _window_start(track: Track, clock: NDArray, at: Rows, days: float, least: int) -> Rows:
    by_time = np.searchsorted(clock, clock[at] - int(days * DAY_S))
    return np.maximum(np.minimum(by_time, at - least), track.first[at])


def _rise(clock: NDArray, measure: Values, start: Rows, stop: Rows, days: float) -> Values:
    count = np.minimum(stop - start + 1, _POINTS)
    steps = np.arange(_POINTS)
    spread = start[:, None] + steps * (stop - start)[:, None] // np.maximum(count - 1, 1)[:, None]
    points = np.where(steps < count[:, None], spread, -1)
    values, seconds = pick(measure, points), clock[points] - clock[stop, None]
    gains = values[:, _LATER] - values[:, _EARLIER]
    # Mann and Kendall's test. Three or four readings cannot pass it, and must all rise.
    agreement = (gains > 1e-9).sum(axis=1) - (gains < -1e-9).sum(axis=1)
    needed = _SIGNIFICANT * np.sqrt(count * (count - 1) * (2 * count + 5) / 18)
    rising = (count >= 3) & (agreement >= np.minimum(needed, count * (count - 1) // 2))
    seconds = seconds[rising]
    slope = lower_median(gains[rising] / np.maximum(seconds[:, _LATER] - seconds[:, _EARLIER], 1))
    rise = np.zeros(len(stop))
    rise[rising] = slope * np.minimum(-seconds[:, 0], days * DAY_S)
    return rise
