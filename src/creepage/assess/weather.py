"""Telling a wet surface from a fault."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from creepage.assess.baselines import Baselined
from creepage.assess.runs import (
    Mask,
    Rows,
    Values,
    first_rows,
    group_medians,
    last_so_far,
    latest,
    only_with,
    pick,
    streak,
    totals_before,
)
from creepage.assess.timeline import DAY_S, Timeline
from creepage.core.profile import HistoryRules, Quantity

_WET_DEVIATIONS = 2.0


@dataclass(frozen=True, eq=False)
class Weathered:
    """The readings of a `Baselined`, in its order."""

    ratio: Values
    """Without the part that the weather explains."""
    sisters: Values
    """The median ratio of the bay in the same round, where any of its units has moved."""
    counts: Mask
    doubtful: Mask
    """Wet, and higher than is explained, but not yet for long enough to count."""
    compared: Mask
    """Wet, with wet sisters or earlier wet readings to go by."""
    proven: Mask
    """Wet and unexplained for long enough, which is persistence in itself."""
    shared: Mask
    """The weather is not known, and the whole bay rose a short time ago, as it would in rain."""
    dirty: Mask
    """In its last wet round it gained far more than its sisters did."""


def allow_for_weather(
    timeline: Timeline, rules: HistoryRules, quantity: Quantity, readings: Baselined
) -> Weathered:
    """Surface current adds to the reading. A wet reading is allowed what its wet sisters gained
    in the same round, plus what it has itself gained over them in earlier wet weather.
    """
    rows, ratio = readings.rows, readings.ratio
    first, seconds = first_rows(timeline.first[rows]), timeline.seconds[rows]
    # A first reading is its own baseline, and so says nothing about its sisters.
    speaks = (np.arange(len(rows)) > first) & ~np.isnan(ratio)
    rounds = np.where(speaks, timeline.sisters(rows), -1)
    sisters = group_medians(only_with(rounds, np.abs(ratio - 1) > quantity.stable), ratio)
    never = np.zeros(len(rows), dtype=bool)
    plain = Weathered(ratio, sisters, ~np.isnan(ratio), never, never, never, never, never)
    if not quantity.wet:
        return plain

    normal, raised = 1 + quantity.stable, 1 + 2 * quantity.stable
    wet = timeline.wet[rows]
    together = ~wet & ~timeline.dry[rows] & (sisters > normal) & (ratio < raised * sisters)
    shared = together.copy()
    shared[together] = _lasted(together, first, seconds)[1] < rules.wet_days * DAY_S
    if not wet.any():
        return replace(plain, shared=shared)

    gained = _peers_gain(timeline, readings, wet & speaks)
    own_ratio = ratio - np.fmax(gained, 0)
    habit = _usual_gain(own_ratio - 1, wet & speaks, first, latest(ratio <= normal))
    suspect = wet & (ratio > normal)
    adjusted = np.where(suspect, np.maximum(own_ratio - np.fmax(habit, 0), 1), ratio)

    compared = wet & ~(np.isnan(gained) & np.isnan(habit))
    high = adjusted > raised
    count, lasted_s = _lasted(high, first, seconds)
    needed_s = np.where(compared[high], rules.compared_wet_days, rules.wet_days) * DAY_S
    lasting = high.copy()
    lasting[high] = (count >= rules.persistence) & (lasted_s >= needed_s)
    proven = suspect & lasting
    counts = ~np.isnan(ratio) & (~suspect | proven)
    doubtful = suspect & high & ~lasting

    # What the last counted reading shows is the unit's own, and is no sign of dirt.
    own_rise = np.maximum(pick(adjusted, latest(counts)) - 1, 0)
    beside = timeline.in_bay[rows] & ~np.isnan(gained)
    # Beyond its sisters' gain, it must have gained as much again, and a whole baseline at least.
    excess = own_ratio[beside] - 1 - np.maximum(gained[beside], 1)
    dirty = pick(excess, last_so_far(beside, first)) >= own_rise
    return Weathered(adjusted, sisters, counts, doubtful, compared, proven, shared, dirty)


def _lasted(mask: Mask, first: Rows, seconds: NDArray) -> tuple[Rows, NDArray]:
    """For each row of `mask`: for how many readings, and seconds, it has held without a break."""
    rows = np.flatnonzero(mask)
    count = streak(mask, first)[rows]
    return count, seconds[rows] - seconds[rows - count + 1]


def _peers_gain(timeline: Timeline, readings: Baselined, wet: Mask) -> Values:
    """The median gain of a bay's wet readings, or of at least three assets that have no bay.

    In a bay it is taken both as a share and as a current, and the larger holds: the same surface
    current is a larger share of a phase that coupling makes read low.
    """
    at = np.flatnonzero(wet)
    rounds, in_bay = timeline.rounds[readings.rows[at]], timeline.in_bay[readings.rows[at]]
    gain, scale, sisters = readings.ratio[at] - 1, readings.scale[at], np.where(in_bay, rounds, -1)
    gained = np.full(len(wet), np.nan)
    gained[at] = np.fmax.reduce(
        [
            group_medians(sisters, gain),
            group_medians(sisters, gain * scale) / scale,
            group_medians(np.where(in_bay, -1, rounds), gain, least=3),
        ]
    )
    return gained


def _usual_gain(gain: Values, wet: Mask, first: Rows, last_normal: Rows) -> Values:
    """The top of the range of earlier wet gains, of those after which it read normal again."""
    rows = np.flatnonzero(wet)
    start, stop = np.searchsorted(rows, [first[rows], np.maximum(last_normal + 1, first)[rows]])
    # The limit keeps one absurd reading from costing every later sum its precision.
    gain = np.clip(gain[rows], -1, 100)
    count = np.where(stop > start, stop - start, np.nan)
    mean, squares = ((t[stop] - t[start]) / count for t in map(totals_before, (gain, gain**2)))
    deviation = np.sqrt(np.maximum(np.round(squares - mean**2, 6), 0))
    usual = np.full(len(wet), np.nan)
    usual[rows] = np.round(mean + _WET_DEVIATIONS * deviation, 6)
    return usual
