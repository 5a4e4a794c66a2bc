"""One asset's readings over time, as plots."""

import numpy as np
from numpy.typing import NDArray

from creepage.assess.tracks import Tracked
from creepage.core.evidence import Axis, Plot, Series
from creepage.core.profile import Check

_MOST_POINTS = 300


def trend_plots(tracked: Tracked, asset: int) -> list[Plot]:
    """A plot for each quantity that has a usable reading."""
    if not tracked.timeline.history.dated:
        return []
    start, stop = np.searchsorted(tracked.timeline.history.asset, [asset, asset + 1])
    plots = (_plot(tracked, name, np.arange(start, stop)) for name in tracked.screened)
    return [plot for plot in plots if plot]


def _plot(tracked: Tracked, name: str, rows: NDArray) -> Plot | None:
    timeline, quantity = tracked.timeline, tracked.rules.quantities[name]
    history, unit = timeline.history, quantity.si_unit()
    values = tracked.screened[name].values
    usable = rows[~np.isnan(values[rows])]
    if not len(usable):
        return None

    def series(label: str, at: NDArray, y: NDArray, style: str, muted: bool = False) -> Series:
        kept = _thinned(y)
        return Series(label, history.time[at[kept]], y[kept] - unit.offset, style, muted=muted)  # type: ignore[arg-type]

    wet = timeline.wet[usable] & bool(quantity.wet)
    plain, damp = usable[~wet], usable[wet]
    stuck = np.intersect1d(tracked.screened[name].stuck, rows)
    drawn = [
        series("readings", plain, values[plain], "points"),
        series("wet", damp, values[damp], "points"),
        series("stuck", stuck, history.values[name][stuck], "points", muted=True),
    ]
    checks = [check for check in tracked.rules.checks.values() if check.quantity == name]
    levels = _levels(checks, "value", 0.0, unit.factor)
    caption = ""
    if readings := tracked.baselined.get(name):
        at = np.searchsorted(readings.rows, usable)
        drawn.append(series("baseline", usable, readings.baseline[at], "dashes", muted=True))
        baseline, scale = readings.baseline[at[-1]], readings.scale[at[-1]]
        relative = _levels(checks, "baseline", baseline - scale, scale)
        caption = "The limits go with the baseline of the last reading." if relative else ""
        levels = relative or levels
    shown = "°C" if unit.offset else history.units.get(name, unit.base)
    label = name.replace("_", " ").capitalize()
    drawn = [each for each in drawn if np.size(each.y)]
    return Plot(label, Axis(""), Axis(label, shown), tuple(drawn), levels=levels, caption=caption)


def _levels(
    checks: list[Check], compare: str, origin: float, step: float
) -> tuple[tuple[str, float], ...]:
    return tuple(
        (f"limit for {grade}", origin + limit * step)
        for check in checks
        if check.compare == compare and check.group and not check.share_of
        for grade, limit in check.limits.items()
    )


def _thinned(values: NDArray) -> NDArray[np.intp]:
    """The highest of each stretch, and both ends."""
    if len(values) <= _MOST_POINTS:
        return np.arange(len(values))
    stretches = np.array_split(np.arange(len(values)), _MOST_POINTS)
    return np.unique([0, *(rows[np.argmax(values[rows])] for rows in stretches), len(values) - 1])
