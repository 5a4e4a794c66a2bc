"""Each reading against its own unit's first readings. No row looks at a later one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from creepage.assess.runs import (
    Mask,
    Rows,
    Values,
    changes,
    first_rows,
    group_medians,
    last_in_group,
    last_so_far,
    latest,
    lower_median,
    numbered,
    only_with,
    pick,
)
from creepage.assess.screening import Screened
from creepage.assess.timeline import DAY_S, Timeline, falls
from creepage.core.profile import HistoryRules
from creepage.core.units import Unit, parse_unit

_OPENING = 5
_SOON_DAYS = 100
_WEAK_SHARE, _USUAL_SHARE = 0.02, 0.05
"""A part this small a share of its whole is mostly phase error; the second is used instead."""


@dataclass(frozen=True, eq=False)
class Baselined:
    """The usable readings of one quantity."""

    rows: Rows
    baseline: Values
    scale: Values
    """What a rise is measured against: the baseline, unless that is too small to mean much."""
    ratio: Values
    """1 + rise / scale, which is usually value / baseline."""
    unlike: Mask
    """True where no earlier reading under like conditions could serve."""
    lone: Mask
    """True where the readings after the first serve in its place."""


def against_baseline(
    timeline: Timeline, rules: HistoryRules, screened: Mapping[str, Screened], name: str
) -> Baselined:
    quantity = rules.quantities[name]
    rows = np.flatnonzero(~np.isnan(screened[name].values))
    sign = -1 if falls(rules, name) else 1
    values = screened[name].values[rows]
    first = first_rows(timeline.first[rows])
    dry = ~timeline.wet[rows] if quantity.wet else np.ones(len(rows), dtype=bool)

    baseline = sign * _baseline_so_far(sign * values, first, dry, quantity.stable)
    unlike = np.zeros(len(rows), dtype=bool)
    if (classes := _condition_classes(timeline, rules, rows)) is not None:
        normal = np.abs(values - baseline) <= quantity.stable * np.abs(baseline)
        like = sign * _like_baseline(sign * values, first, dry, classes, normal, quantity.stable)
        unlike = np.isnan(like) & (classes != classes[first])
        baseline = np.where(np.isnan(like), baseline, like)

    scale = np.abs(baseline)
    if quantity.part_of:
        whole = np.full(len(timeline.first), np.nan)
        if quantity.part_of in screened:
            whole = screened[quantity.part_of].values
        scale = _coupled_scale(baseline, whole[rows[first]], timeline.sisters(rows))
    least = (quantity.least_scale or 0) * quantity.si_unit().factor
    scale = np.where(baseline > 0, scale, np.maximum(scale, least))
    rise = np.divide(values - baseline, scale, out=np.full(len(rows), np.nan), where=scale > 0)

    lone = np.zeros(len(rows), dtype=bool)
    for start, stop in _lone_firsts(timeline, rows, first, sign * rise, dry, quantity.stable):
        later = slice(start + _OPENING, stop)
        level = np.median(values[start + 1 : later.start + 1])
        lone[later], baseline[later] = True, level
        scale[later] = np.maximum(scale[later], abs(level))
        rise[later] = (values[later] - level) / scale[later]
    return Baselined(rows, baseline, scale, 1 + rise, unlike, lone)


def _lone_firsts(
    timeline: Timeline, rows: Rows, first: Rows, rise: Values, dry: Mask, stable: float
) -> Iterator[tuple[int, int]]:
    """Where lives start and stop whose next five readings, from soon after, agree far above.

    A slip in one reading is likelier than a fault that came just then and went no further.
    """
    starts = np.flatnonzero(changes(first))
    stops = starts + np.diff(starts, append=len(first))
    starts, stops = (ends[stops - starts > _OPENING] for ends in (starts, stops))
    following = starts[:, None] + np.arange(1, _OPENING + 1)
    rises = np.where(dry[following], rise[following], np.nan)
    low, high = rises.min(axis=1), rises.max(axis=1)
    agree = (1 + high <= (1 + low) * (1 + stable)) & (np.diff(rises) <= 0).any(axis=1)
    waited_s = timeline.seconds[rows[starts + 1]] - timeline.seconds[rows[starts]]
    lone = agree & (low > 2 * stable) & (waited_s <= _SOON_DAYS * DAY_S)
    return zip(starts[lone].tolist(), stops[lone].tolist(), strict=True)


def _opening_medians(values: Values, first: Rows, stable: float) -> Values:
    """The baseline as it stands at each reading.

    It is the lower median of the opening quarter, five readings at most. Readings well above the
    very first are left out, and so is a climb that never pauses: either may be the fault itself.
    """
    starts = np.flatnonzero(changes(first))
    sizes = np.diff(starts, append=len(first))
    steps = np.arange(_OPENING)
    opening = pick(values, np.where(steps < sizes[:, None], starts[:, None] + steps, -1))
    earliest = opening[:, :1]
    climbs = np.logical_and.accumulate(np.diff(opening, prepend=-np.inf) > 0, axis=1)
    opening = np.where(opening <= earliest + 2 * stable * np.abs(earliest), opening, np.nan)
    medians = np.column_stack([lower_median(opening[:, : n + 1]) for n in steps])
    medians = np.where(climbs, earliest, medians)
    known = np.arange(sizes.max(initial=0)) + 1
    used = np.where(known < 5, 1, np.clip(known // 4, 2, _OPENING))
    column = used[np.arange(len(first)) - first] - 1
    baselines: Values = medians.ravel()[
        np.repeat(np.arange(len(starts)) * _OPENING, sizes) + column
    ]
    return baselines


def _baseline_so_far(values: Values, first: Rows, dry: Mask, stable: float) -> Values:
    baseline = _opening_medians(values, first, stable)
    if dry.all():
        return baseline
    # Wet readings only ever read high, so the lower baseline is the truer one.
    rows = np.flatnonzero(dry)
    of_dry = _opening_medians(values[rows], first_rows(first[rows]), stable)
    return np.fmin(baseline, pick(of_dry, last_so_far(dry, first)))


def _condition_classes(timeline: Timeline, rules: HistoryRules, rows: Rows) -> NDArray | None:
    """A number that the readings of one life share when all their conditions are alike."""
    present = [name for name in rules.conditions if name in timeline.history.values]
    if not present or not len(rows):
        return None
    classes = timeline.first[rows]
    first = first_rows(classes)
    for name in present:
        condition, values = rules.conditions[name], timeline.history.values[name][rows]
        if condition.unit:
            steps = values / (condition.within * (parse_unit(condition.unit) or Unit("")).factor)
        else:
            steps = np.log(np.maximum(values, 1e-12)) / np.log1p(condition.within)
        steps = np.where(np.isfinite(steps), steps, np.nan)
        # Classes are centred on the first reading's conditions; "not read" is a class too.
        bands = np.clip(np.round(steps - np.nan_to_num(steps[first])), -30_000, 30_000)
        bands = np.nan_to_num(bands, nan=30_001).astype(np.int64)
        classes = numbered((classes << 16) + bands)
    return classes


def _like_baseline(
    values: Values, first: Rows, dry: Mask, classes: NDArray, normal: Mask, stable: float
) -> Values:
    """The baseline among earlier dry readings of the same class; NaN where there are none.

    A reading serves only once the asset has read normal again, since damage does not undo itself.
    Otherwise a fault that began on the first hot day would become the baseline for hot days.
    """
    count = len(values)
    rows = np.flatnonzero(dry)
    rows = rows[np.argsort(classes[rows], kind="stable")]
    vouched = np.maximum(np.minimum(latest(normal), np.arange(count) - 1), first - 1)
    at = last_in_group(classes[rows] * count + rows, classes * count + vouched, classes * count)
    return pick(_opening_medians(values[rows], first_rows(classes[rows]), stable), at)


def _coupled_scale(baseline: Values, whole: Values, rounds: Rows) -> Values:
    """Coupling between phases can leave a healthy part near zero or negative from the start.

    Its rise is then measured against what its sisters, or its whole, show its true size to be.
    """
    small = baseline < _WEAK_SHARE * whole
    largest = np.zeros(rounds.max(initial=0) + 2)
    np.maximum.at(largest, rounds, baseline)
    sisters = group_medians(only_with(rounds, small | (baseline < largest[rounds] / 2)), baseline)
    scale, weak = np.abs(baseline), np.flatnonzero(small | (baseline < sisters / 2))
    usual = _USUAL_SHARE * whole[weak]
    scale[weak] = np.fmax.reduce(
        [scale[weak], np.fmin(sisters[weak], baseline[weak] + usual), usual]
    )
    return scale
