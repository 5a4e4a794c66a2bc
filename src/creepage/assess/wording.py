"""A check's readings and its limits, in words."""

from collections.abc import Callable, Iterator

import numpy as np

from creepage.assess.runs import Rows
from creepage.assess.tracks import Tracked, needs_baseline
from creepage.core.grade import Grade
from creepage.core.profile import Check
from creepage.core.units import Unit, display_scale

Format = Callable[[float], str]


def label(name: str) -> str:
    return name.replace("_", " ")


def check_texts(
    tracked: Tracked, name: str, at: Rows, as_of: Rows, grades: Rows, profile: str
) -> Iterator[tuple[str, str]]:
    """A statement and its basis for the readings at the positions `at` of the check's track.

    Each is seen from a row of `as_of`, where the asset has a rank of `grades`. A limit that is
    milder than that grade did not decide it, and is named only in the basis.
    """
    track = tracked.tracks[name]
    check, rows = track.check, track.rows[at]
    shown, value = measure_format(tracked, check), _value_format(tracked, check.quantity)
    subject, healthy = label(check.quantity).capitalize(), shown(check.healthy)
    reached = {
        g.rank: f"has reached the limit for {g}, {shown(v)}" for g, v in check.limits.items()
    }
    limits = ", ".join(f"{g} at best from {shown(v)}" for g, v in sorted(check.limits.items()))
    source = f"profile {profile}, check {name}"
    basis = f" ({source}; {check.origin})"
    full_basis = f" ({source}: {limits}; {check.origin})" if limits else basis
    scale = " of 1"
    if check.failed is not None:
        scale = f" on a scale from 1 at {healthy} to 0 at {shown(check.failed)}"

    for row, is_last, reading, comparison, score, floor, grade in zip(
        rows.tolist(),
        (rows == as_of).tolist(),
        tracked.screened[check.quantity].values[rows].tolist(),
        _comparisons(tracked, check, rows, list(map(shown, track.measure[at].tolist()))),
        track.score[at].tolist(),
        track.floor[at].tolist(),
        grades.tolist(),
        strict=True,
    ):
        verb = "is" if is_last else f"on {tracked.timeline.when(row)} was"
        stated = f"{subject} {verb} {value(reading)}{comparison}, which"
        if floor and (floor >= min(grade, Grade.D.rank) or check.failed is None):
            yield f"{stated} {reached[floor]}", basis
        elif score < 1:
            yield f"{stated} scores {score:.2f}{scale}", full_basis
        else:
            yield f"{stated} has not passed the healthy {healthy}", basis


def measure_format(tracked: Tracked, check: Check) -> Format:
    if needs_baseline(check):
        return "{:.2f} times".format
    if check.share_of:
        return "{:.0%}".format
    unit = tracked.rules.quantities[check.quantity].si_unit()
    value = _value_format(tracked, check.quantity)
    if check.compare == "sisters" and unit.offset:
        return lambda measure: f"{measure * unit.factor:.2f} K"
    return lambda measure: value(measure * unit.factor + unit.offset)


def _comparisons(tracked: Tracked, check: Check, rows: Rows, measures: list[str]) -> list[str]:
    whole = f" of its {label(check.share_of)}" if check.share_of else ""
    if check.compare == "sisters":
        return [f", {measure}{whole} over the median of its bay" for measure in measures]
    if check.compare == "value":
        return [whole and f", {measure}{whole}" for measure in measures]
    if check.compare == "earlier":
        return [f", {measure} that of about {check.days:g} days before" for measure in measures]
    readings, value = tracked.baselined[check.quantity], _value_format(tracked, check.quantity)
    at = readings.rows.searchsorted(rows)
    baselines, scales = readings.baseline[at], readings.scale[at]
    texts = [
        f", {measure} its baseline of {value(baseline)}"
        for measure, baseline in zip(measures, baselines.tolist(), strict=True)
    ]
    for i in np.flatnonzero(scales != baselines):
        texts[i] += f" (too small to divide by, so the rise is measured against {value(scales[i])})"
    allowed = readings.ratio[at] - tracked.weathered[check.quantity].ratio[at]
    for i in np.flatnonzero(allowed > 0.005):
        texts[i] += " after allowing for the wet"
    return texts


def _value_format(tracked: Tracked, name: str) -> Format:
    """SI values in the profile's own unit, to about three digits."""
    quantity = tracked.rules.quantities[name]
    base = tracked.timeline.history.units.get(name, quantity.si_unit().base)
    units = {quantity.si_unit(text).base: (quantity.si_unit(text), text) for text in quantity.units}
    unit, text = units.get(base, (Unit(base), base))
    # "uA" in a profile is shown as "µA".
    divisor, prefixed = display_scale(unit.factor, unit.base)
    suffix = (
        f" {prefixed if divisor == unit.factor and not unit.offset and text else text}".rstrip()
    )

    def shown(value: float) -> str:
        number = (value - unit.offset) / unit.factor
        return f"{number:.3g}{suffix}" if abs(number) < 999 else f"{number:,.0f}{suffix}"

    return shown
