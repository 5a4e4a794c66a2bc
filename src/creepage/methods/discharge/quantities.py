"""The standard quantities of a pulse train. docs/discharge.md gives each definition."""

import math

import numpy as np

from creepage.core.finding import Indicator
from creepage.core.samples import Floats
from creepage.core.units import FULL_SCALE
from creepage.methods.discharge.pattern import HALVES
from creepage.methods.discharge.train import PulseTrain

METER_S = 1.0
_DECAY_S = 0.44
_AT_100_A_SECOND = _DECAY_S / 0.01 * -math.expm1(-0.01 / _DECAY_S)
_QM_RATE_HZ = 10
_NQN_WINDOWS = 16
_BELOW_RANGE = "below range: fewer than 10 pulses a second"

_SIZES = ("C", "V", "A", FULL_SCALE, "1")
_HALF_NAMES = (*HALVES, "stronger_half", "weaker_half")
INDICATORS = (
    dict.fromkeys(("largest_pulse", "repeated_height", "qm", "threshold", "noise"), _SIZES)
    | {f"{name}_{half}": _SIZES for name in ("qm", "nqn") for half in _HALF_NAMES}
    | dict.fromkeys(("repetition_rate", "locked_rate", "mains_frequency"), ("Hz",))
    | dict.fromkeys(("pulse_count", "source_count", "polarity_predominance", "asymmetry"), ("1",))
    | dict.fromkeys(("inception_voltage", "extinction_voltage", "test_voltage"), ("V",))
    | {"largest_repeated": ("C",), "average_current": ("A",), "discharge_power": ("W",)}
    | {"quadratic_rate": ("C^2/s",), "discharge_sources": ("1",)}
)


def meter_readings(times_s: Floats, sizes: Floats, ends_s: Floats) -> Floats:
    """A peak detector that decays with 0.44 s, averaged over the second before each of `ends_s`.

    It is scaled so that 100 equal pulses a second read their own size.
    """
    if not len(sizes):
        return np.zeros(len(ends_s))
    logs = np.log(np.maximum(sizes, 1e-300)) + times_s / _DECAY_S
    held = np.exp(np.maximum.accumulate(logs) - times_s / _DECAY_S)
    areas = np.append(0, np.cumsum(held[:-1] * -np.expm1(-np.diff(times_s) / _DECAY_S)))

    def area_until(until_s: Floats) -> Floats:
        last = np.maximum(np.searchsorted(times_s, until_s, side="right") - 1, 0)
        since_s = np.maximum(until_s - times_s[last], 0)
        return _DECAY_S * (areas[last] + held[last] * -np.expm1(-since_s / _DECAY_S))

    mean = (area_until(ends_s) - area_until(ends_s - METER_S)) / METER_S
    return np.minimum(mean / _AT_100_A_SECOND, sizes.max())


def largest_repeated(train: PulseTrain, *, repeat_short: bool = True) -> float:
    """The meter's largest reading. A record under a second is taken to repeat."""
    times_s, sizes, end_s = train.times_s, train.sizes, train.duration_s
    if repeat_short and len(train) and end_s < METER_S:
        if end_s < 0.01:
            return float(sizes.max())
        repeats = math.ceil(METER_S / end_s) + 1
        times_s = (times_s + end_s * np.arange(repeats)[:, None]).ravel()
        sizes, end_s = np.tile(sizes, repeats), end_s * repeats
    ends_s = np.append(times_s + METER_S, max(end_s, METER_S))
    return float(meter_readings(times_s, sizes, ends_s).max())


def qm(sizes: Floats, duration_s: float) -> float | None:
    """The magnitude that ten pulses a second reach or pass; None where there are fewer."""
    rank = max(1, math.ceil(round(_QM_RATE_HZ * duration_s, 1)))
    return float(np.partition(sizes, -rank)[-rank]) if len(sizes) >= rank else None


def nqn(sizes: Floats, duration_s: float, top: float) -> float:
    """The area under log10 of the pulse rate in 16 magnitude windows from zero to `top`."""
    rates_hz = np.histogram(sizes, _NQN_WINDOWS, (0, top))[0] / duration_s
    return float(np.trapezoid(np.log10(np.maximum(rates_hz, 1)), dx=top / _NQN_WINDOWS))


def standard_quantities(train: PulseTrain) -> dict[str, Indicator]:
    sizes, duration_s, unit = train.sizes, train.duration_s, train.unit
    overall = qm(sizes, duration_s)
    short = ", as if this short record repeated" if duration_s < METER_S else ""
    repeated = Indicator(largest_repeated(train), unit, f"weighted by repetition{short}")
    quantities = {
        "pulse_count": Indicator(len(train)),
        "repetition_rate": Indicator(len(train) / duration_s, "Hz", "above the threshold"),
        "largest_pulse": Indicator(sizes.max() if len(train) else None, unit),
        "largest_repeated" if unit == "C" else "repeated_height": repeated,
        "qm": Indicator(overall, unit, _BELOW_RANGE if overall is None else "over the whole cycle"),
    } | _by_half(train)
    if unit == "C":
        quantities |= {
            "average_current": Indicator(sizes.sum() / duration_s, "A"),
            "quadratic_rate": Indicator(float(sizes @ sizes) / duration_s, "C^2/s"),
            "discharge_power": _power(train),
        }
    return quantities


def _by_half(train: PulseTrain) -> dict[str, Indicator]:
    unit, duration_s = train.unit, train.duration_s
    if train.phases_deg is None:
        below = qm(train.sizes, duration_s) is None
        unknown = Indicator(None, unit, _BELOW_RANGE if below else "needs the phase")
        return {f"qm_{half}": unknown for half in HALVES}
    halves = [train.sizes[train.phases_deg < 180], train.sizes[train.phases_deg >= 180]]
    qms = [qm(sizes, duration_s) for sizes in halves]
    names = HALVES
    if not train.absolute:
        names = ("stronger_half", "weaker_half")
        if (qms[1] or 0) > (qms[0] or 0):
            halves, qms = halves[::-1], qms[::-1]
    top = float(train.sizes.max(initial=0)) or 1.0
    quantities = {}
    for name, sizes, value in zip(names, halves, qms, strict=True):
        quantities[f"qm_{name}"] = Indicator(value, unit, _BELOW_RANGE if value is None else "")
        quantities[f"nqn_{name}"] = Indicator(
            nqn(sizes, duration_s, top), unit, "16 windows up to the largest pulse"
        )
    first, second = qms
    ratio = max(first, second) / min(first, second) if first and second else None
    quantities["polarity_predominance"] = Indicator(ratio, "", "the larger Qm over the smaller")
    if train.absolute:
        return quantities
    either = Indicator(None, unit, "needs the voltage, to tell which half is which")
    if first is None:
        either = Indicator(None, unit, _BELOW_RANGE)
    elif ratio and ratio <= 1.02:
        either = Indicator(first, unit, "phase is relative, but the halves agree within 2%")
    return {f"qm_{half}": either for half in HALVES} | quantities


def _power(train: PulseTrain) -> Indicator:
    if train.volts is None:
        return Indicator(None, "W", "needs the test voltage with its unit")
    products = train.magnitudes * train.volts
    if (train.magnitudes >= 0).all():
        note = "the pulses have no sign, so each takes the voltage's"
        return Indicator(np.abs(products).sum() / train.duration_s, "W", note)
    note = "with signs; negative where the sensor inverts the pulses"
    return Indicator(products.sum() / train.duration_s, "W", note)
