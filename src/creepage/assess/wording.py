"""A check's readings and its limits, in words."""

from collections.abc import Callable, Iterator

import numpy as np

from creepage.assess.runs import Rows
from creepage.assess.tracks import Tracked, needs_baseline
from creepage.core.profile import Check
from creepage.core.units import Unit, display_scale

Format = Callable[[float], str]


def label(name: str) -> str:
    return name.replace("_", " ")


def check_texts(tracked: Tracked, name: str, at: Rows, as_of: Rows, profile: str) -> Iterator[str]:
    """About the readings at the positions `at` of the check's track, seen from the rows `as_of`."""
    track = tracked.tracks[name]
    check, rows = track.check, track.rows[at]
    shown, value = measure_format(tracked, check), _value_format(tracked, check.quantity)
    subject, healthy = label(check.quantity).capitalize(), shown(check.healthy)
    reached = {
        g.rank: f" and has reached the limit for {g}, {shown(v)}" for g, v in check.limits.items()
    }
    origin = f" (profile {profile}, check {name}; {check.origin})."
    scale = ""
    if check.failed is not None:
        scale = f"; the score falls from 1 at {healthy} to 0 at {shown(check.failed)}"

    for row, is_last, reading, comparison, score, floor in zip(
        rows.tolist(),
        (rows == as_of).tolist(),
        tracked.screened[check.quantity].values[rows].tolist(),
        _comparisons(tracked, check, rows, list(map(shown, track.measure[at].tolist()))),
        track.score[at].tolist(),
        track.floor[at].tolist(),
        strict=True,
    ):
        verb = "is" if is_last else f"on {tracked.timeline.when(row)} was"
        if score == 1 and not floor:
            verdict = f"has not passed the healthy {healthy}"
        else:
            verdict = f"scores {score:.2f}{reached.get(floor, '')}{scale}"
        yield f"{subject} {verb} {value(reading)}{comparison}, which {verdict}{origin}"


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
