"""Telling a wet surface from a fault."""

from dataclasses import dataclass, replace

import numpy as np

from creepage.assess.baselines import Baselined
from creepage.assess.runs import (
    Mask,
    Rows,
    Values,
    first_rows,
    group_medians,
    last_in_group,
    latest,
    pick,
    streak,
    totals_before,
)
from creepage.assess.timeline import DAY_S, Timeline
from creepage.core.profile import HistoryRules, Quantity

_WET_DEVIATIONS = 2.0
DIRTY_RATIO, DIRTY_ROUNDS = 2.0, 2


@dataclass(frozen=True, eq=False)
class Weathered:
    """The readings of a `Baselined`, in its order."""

    ratio: Values
    """Without the part that the weather explains."""
    sisters: Values
    """The median ratio of the bay in the same round."""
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
    """In each of its last wet rounds it gained far more than its sisters did."""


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
    sisters = group_medians(np.where(speaks, timeline.sisters(rows), -1), ratio)
    never = np.zeros(len(rows), dtype=bool)
    plain = Weathered(ratio, sisters, ~np.isnan(ratio), never, never, never, never, never)
    if not quantity.wet:
        return plain

    normal, raised = 1 + quantity.stable, 1 + 2 * quantity.stable
    wet = timeline.wet[rows]
    together = ~wet & ~timeline.dry[rows] & (sisters > normal) & (ratio < raised * sisters)
    shared = together & (_lasted_s(together, first, seconds) < rules.wet_days * DAY_S)
    if not wet.any():
        return replace(plain, shared=shared)

    gained = _peers_gain(timeline, readings, wet & speaks)
    own_ratio = ratio - np.fmax(gained, 0)
    habit = _usual_gain(own_ratio - 1, wet & speaks, first, latest(ratio <= normal))
    suspect = wet & (ratio > normal)
    adjusted = np.where(suspect, np.maximum(own_ratio - np.fmax(habit, 0), 1), ratio)

    compared = wet & ~(np.isnan(gained) & np.isnan(habit))
    high = adjusted > raised
    needed_s = np.where(compared, rules.compared_wet_days, rules.wet_days) * DAY_S
    lasting = (streak(high, first) >= rules.persistence) & (
        _lasted_s(high, first, seconds) >= needed_s
    )
    proven = suspect & lasting
    counts = ~np.isnan(ratio) & (~suspect | proven)
    doubtful = suspect & high & ~lasting

    beside = np.flatnonzero(timeline.in_bay[rows] & ~np.isnan(gained))
    in_a_row = streak(own_ratio[beside] >= DIRTY_RATIO, first_rows(first[beside]))
    dirty = pick(in_a_row, last_in_group(beside, np.arange(len(rows)), first), 0)
    return Weathered(
        adjusted, sisters, counts, doubtful, compared, proven, shared, dirty >= DIRTY_ROUNDS
    )


def _lasted_s(mask: Mask, first: Rows, seconds: np.ndarray) -> np.ndarray:
    begun = np.arange(len(mask)) - np.maximum(streak(mask, first) - 1, 0)
    return seconds - seconds[begun]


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
    stop = np.maximum(last_normal + 1, first)
    # The limit keeps one absurd reading from costing every later sum its precision.
    gain = np.where(wet, np.clip(gain, -1, 100), 0)
    count, total, squares = (
        totals[stop] - totals[first] for totals in map(totals_before, (wet, gain, gain**2))
    )
    count = np.where(count > 0, count, np.nan)
    mean = total / count
    deviation = np.sqrt(np.maximum(np.round(squares / count - mean**2, 6), 0))
    return np.round(mean + _WET_DEVIATIONS * deviation, 6)
