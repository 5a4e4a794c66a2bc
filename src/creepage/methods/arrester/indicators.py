"""The indicators of an arrester's current. Each note gives the basis and the method."""

import numpy as np

from creepage.core.finding import Indicator
from creepage.methods.arrester import ramp
from creepage.methods.arrester.bay import BayComparison
from creepage.methods.arrester.correction import Correction
from creepage.methods.arrester.quantities import Components, MeanCycle, peak

_DEFINITIONS = {
    "mains_frequency": ("Hz", ""),
    "total_peak": ("A", "peak of the mean cycle"),
    "total_rms": ("A", "RMS of the mean cycle"),
    "total_fundamental": ("A", "peak"),
    "total_third": ("A", "peak; method B1"),
    "capacitive_fundamental": ("A", "peak; method B3"),
    "resistive_fundamental": ("A", "peak; method B3; {coupling}; uncorrected"),
    "resistive_with_coupling": ("A", "the fundamental as it was read; peak"),
    "coupling_current": ("A", "what the neighbour adds to it; peak"),
    "coupling_angle": ("deg", "by which the neighbour lowers the lead"),
    "resistive_over_peers": ("1", "over the mean of the other two phases"),
    "resistive_peak": ("A", "peak with its harmonics; method A2; {coupling}; uncorrected"),
    "resistive_third": ("A", "peak; {third_method}; uncorrected"),
    "resistive_fundamental_corrected": ("A", "peak; method B3; {correction}"),
    "resistive_peak_corrected": ("A", "peak with its harmonics; method A2; {correction}"),
    "resistive_third_corrected": ("A", "peak; {third_method}; {correction}"),
    "power_loss": ("W", "mean of voltage times current; method C; {coupling}"),
    "phase_angle": ("deg", "of the fundamentals as read; positive when the current leads"),
    "probe_loss_angle": ("deg", "by which the current lags the field probe's; rough"),
    "resistive_share": ("1", "resistive over total fundamental; {correction}"),
    "resistive_third_share": ("1", "compensated third over total fundamental; {correction}"),
    "uncompensated_third_share": ("1", "third over total fundamental; method B1; {correction}"),
    "spike_share": ("1", "of the ten-cycle frames, those with a spike"),
    "voltage_rms": ("V", "RMS"),
    "voltage_third_share": ("1", "the supply's third harmonic over its fundamental"),
}
_OF_A_BAY = ("coupling_current", "coupling_angle", "resistive_over_peers")
INDICATORS = {name: (unit,) for name, (unit, _) in _DEFINITIONS.items()} | {
    name: (unit,) for name, unit in ramp.UNITS.items()
}


def arrester_indicators(
    mains_hz: float,
    cycle: MeanCycle,
    parts: Components,
    correction: Correction,
    volts: float | None,
    bay: BayComparison | None,
) -> dict[str, Indicator]:
    """`volts` is the arrester's voltage per unit of the voltage channel, where that is known."""
    total_a = abs(cycle.current[1])
    values = {
        "mains_frequency": mains_hz,
        "total_peak": peak(cycle.current),
        "total_rms": float(np.linalg.norm(cycle.current) / np.sqrt(2)),
        "total_fundamental": total_a,
        "total_third": abs(cycle.current[3]),
        "phase_angle": parts.angle_deg,
        "probe_loss_angle": parts.loss_angle_deg,
        "spike_share": cycle.spike_share,
    }
    resistive = {} if parts.third_a is None else {"resistive_third": parts.third_a}
    if parts.voltage is not None:
        values["voltage_third_share"] = abs(parts.voltage[3] / parts.voltage[1])
        values["voltage_rms"] = volts and volts * float(np.linalg.norm(parts.voltage) / np.sqrt(2))
    if parts.voltage is not None and parts.resistive is not None:
        in_phase_a = parts.resistive[1].real
        resistive |= {"resistive_fundamental": in_phase_a, "resistive_peak": peak(parts.resistive)}
        values["resistive_with_coupling"] = cycle.current[1].real
        values["capacitive_fundamental"] = abs(cycle.current[1].imag)
        values["power_loss"] = volts and volts * np.vdot(parts.voltage, parts.resistive).real / 2
    if bay:
        own = cycle.current[1] - bay.coupled_a
        values["coupling_current"], values["resistive_over_peers"] = bay.coupled_a, bay.over_peers
        values["coupling_angle"] = (
            np.angle(own / cycle.current[1], deg=True) if bay.coupled_a else 0.0
        )
    third_share = "resistive_third_share" if parts.compensated else "uncompensated_third_share"
    shares = {"resistive_fundamental": "resistive_share", "resistive_third": third_share}
    for name, value_a in resistive.items():
        values[name] = value_a
        values[f"{name}_corrected"] = correction.factor and correction.factor * value_a
        if name in shares:
            values[shares[name]] = (correction.factor or 1) * value_a / total_a
    notes = {"third_method": parts.third_method, "correction": correction.note}
    notes["coupling"] = "coupling taken out" if bay else "with any coupling"
    return {
        name: Indicator(None, unit, _why_not(name, parts, correction))
        if values.get(name) is None
        else Indicator(values[name], unit, note.format(**notes))
        for name, (unit, note) in _DEFINITIONS.items()
    }


def _why_not(name: str, parts: Components, correction: Correction) -> str:
    if name.endswith("_corrected") and correction.factor is None:
        return "needs the maker's curves"
    if parts.angle_deg is not None and parts.resistive is None:
        return "the phase angle is implausible"
    if "third" in name and parts.third_a is None:
        return "clipping makes a third harmonic of its own"
    if name == "probe_loss_angle":
        return "needs --probe"
    if name in _OF_A_BAY:
        return "needs the three phases of a bay, with a voltage"
    if name == "uncompensated_third_share":
        return "a compensated method is used"
    if parts.voltage is None:
        return "needs --voltage or --probe" if "resistive_third" in name else "needs --voltage"
    return "needs --voltage-unit"
