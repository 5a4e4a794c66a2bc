"""A check's reading and its limits, in words."""

from creepage.assess.tracks import Tracked, needs_baseline
from creepage.core.grade import Grade
from creepage.core.profile import Check
from creepage.core.units import format_quantity

_ZERO_CELSIUS_K = 273.15


def label(name: str) -> str:
    return name.replace("_", " ")


def check_text(tracked: Tracked, name: str, at: int, as_of: int, profile: str) -> str:
    """About the reading at the position `at` of the check's track, seen from the row `as_of`."""
    track = tracked.tracks[name]
    check, row, score = track.check, track.rows[at], track.score[at]

    def shown(measure: float) -> str:
        return measure_text(tracked, check, measure)

    text = label(check.quantity).capitalize()
    text += " is " if row == as_of else f" on {tracked.timeline.when(row)} was "
    text += _value(tracked, check.quantity, tracked.screened[check.quantity].values[row])
    text += _comparison(tracked, check, row, shown(track.measure[at]))
    if track.floor[at]:
        grade = list(Grade)[track.floor[at]]
        text += f", which has reached the limit for {grade}, {shown(check.limits[grade])}"
    elif score == 1:
        text += f", which has not passed the healthy {shown(check.healthy)}"
    else:
        text += f", which scores {score:.2f}"
    if check.failed is not None and score < 1:
        text += f"; the score falls from 1 at {shown(check.healthy)} to 0 at {shown(check.failed)}"
    return f"{text} (profile {profile}, check {name}; {check.origin})."


def measure_text(tracked: Tracked, check: Check, measure: float) -> str:
    if needs_baseline(check):
        return f"{measure:.2f} times"
    if check.share_of:
        return f"{measure:.0%}"
    unit = tracked.rules.quantities[check.quantity].si_unit()
    if check.compare == "sisters":
        return format_quantity(measure * unit.factor, unit.base, 3)
    return _value(tracked, check.quantity, measure * unit.factor + unit.offset)


def _comparison(tracked: Tracked, check: Check, row: int, measure: str) -> str:
    if check.share_of:
        measure += f" of its {label(check.share_of)}"
    if check.compare == "sisters":
        return f", {measure} over the median of its bay"
    if check.compare == "value":
        return f", {measure}" if check.share_of else ""
    if check.compare == "earlier":
        return f", {measure} that of about {check.days:g} days before"
    readings = tracked.baselined[check.quantity]
    at = readings.rows.searchsorted(row)
    text = f", {measure} its baseline of {_value(tracked, check.quantity, readings.baseline[at])}"
    if readings.scale[at] != readings.baseline[at]:
        scale = _value(tracked, check.quantity, readings.scale[at])
        text += f" (too small to divide by, so the rise is measured against {scale})"
    if abs(readings.ratio[at] - tracked.weathered[check.quantity].ratio[at]) > 0.005:
        text += " after allowing for the wet"
    return text


def _value(tracked: Tracked, quantity: str, value: float) -> str:
    unit = tracked.rules.quantities[quantity].si_unit()
    if unit.offset:
        return f"{value - _ZERO_CELSIUS_K:.1f} °C"
    return format_quantity(value, tracked.timeline.history.units.get(quantity, unit.base), 3)
