"""An arrester's leakage current to its resistive part, its losses and the likely causes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from creepage.core.errors import UsageError
from creepage.core.finding import Indicator, Measurement, Obstacle, rank_candidates
from creepage.core.flags import Flag, Forbids, flags_of, inconclusive
from creepage.core.recording import Recording
from creepage.core.units import format_quantity
from creepage.dsp.mains import Reference, voltage_reference
from creepage.dsp.quality import CheckedSignal
from creepage.io.phases import has_outer_phase_second
from creepage.io.table import Table
from creepage.methods.arrester.acquire import Arrester, acquire, with_probe
from creepage.methods.arrester.bay import (
    NO_ARRANGEMENT,
    BayComparison,
    coupling_margins,
    in_bay,
    with_one_voltage,
)
from creepage.methods.arrester.causes import cause_support
from creepage.methods.arrester.correction import Correction, find_correction
from creepage.methods.arrester.evidence import arrester_evidence
from creepage.methods.arrester.indicators import arrester_indicators
from creepage.methods.arrester.quantities import LEAST_USUAL_LEAD_DEG, Components, MeanCycle
from creepage.methods.arrester.ramp import ac_curve, dc_curve, measure_ramp
from creepage.methods.arrester.settings import Settings

_LEAKAGE_RANGE_A = (10e-6, 0.2)  # Ours: wide around the 1 mA or so of a unit in service.
_INDUCED_UNDER_A = 30e-6  # Ours: live neighbours can induce this much in a dead bay.
# Ours: the resistive share at a lead of 93°, which is more than the usual coupling gives.
_LEAST_SHARE = -0.052
# Ours: the most by which neighbours put a field probe behind, and the angle of a 25% loss.
_PROBE_LOSS_ANGLES_DEG = (-12.0, 14.5)
_STEADY_VARIATION = 0.2  # Ours: the range over the mean, above which a signal is not steady.
_CHECK_REFERENCE = "Check that the voltage is this phase's, to earth, or pass --voltage-lag."
_ORDER = Flag(
    "phase_order",
    "The channels' names put an outer phase in the middle, and a wrong order can hide a fault.",
    Forbids.GRADE_A,
    "Name the middle arrester second. If the bay does stand in this order, rename its channels.",
)


def measure(
    recording: Recording,
    settings: Settings,
    *,
    temperature_curve: Table | None = None,
    voltage_curve: Table | None = None,
) -> list[Measurement]:
    """One arrester, at operating voltage or on a ramp."""
    correction = find_correction(settings, temperature_curve, voltage_curve)
    (found,) = _acquire_all([recording], [settings.probe], settings)
    return [_judge(found, None, settings, correction)]


def measure_phases(
    phases: Sequence[Recording],
    settings: Settings,
    *,
    temperature_curve: Table | None = None,
    voltage_curve: Table | None = None,
) -> list[Measurement]:
    """A bay. Where one phase cannot be read, the others are judged as single arresters."""
    correction = find_correction(settings, temperature_curve, voltage_curve)
    probes = [None] * 3 if settings.probe is None else str(settings.probe).split(",")
    if len(probes) != 3:
        raise UsageError("A probe stands by one arrester, so three phases need --probe Pa,Pb,Pc.")
    found = _acquire_all(phases, probes, settings)
    units = [each if isinstance(each, Arrester) and each.voltage else None for each in found]
    if phases[1].voltage_lead_deg:
        if (arranged := with_one_voltage(units)) is None:
            summary = f"Cannot assess. {NO_ARRANGEMENT.reason}"
            return [Measurement(summary=summary, obstacle=NO_ARRANGEMENT)] * 3
        units = arranged
    usable = [u for u in units if u and not (_is_ramp(u, settings) or _is_unusable(u))]
    bay = in_bay(usable, settings.coupling_deg) if len(usable) == 3 else None
    names = [phase.channel_name(phase.signal_position()) for phase in phases]
    misnamed = bay and settings.coupling_deg and has_outer_phase_second(names)
    return [
        _judge(units[at] or found[at], bay[at] if bay else None, settings, correction).flagged(
            _ORDER if misnamed else None
        )
        for at in range(3)
    ]


def _acquire_all(
    recordings: Sequence[Recording], probes: Sequence[str | int | None], settings: Settings
) -> list[Arrester | Measurement]:
    references: dict[int | None, Reference] = {}
    results: list[Arrester | Measurement] = []
    for recording, probe in map(with_probe, recordings, probes, strict=True):
        if (index := recording.voltage_index) not in references:
            references[index] = voltage_reference(recording)
        if index is None and (settings.reference_current_a or settings.first_reference_v):
            raise UsageError("A reference voltage needs the voltage channel; pass --voltage.")
        if references[index].mains is None and (curve := dc_curve(recording)):
            results.append(measure_ramp(curve, settings))
            continue
        found = acquire(recording, references[index], probe, settings)
        if isinstance(found, Measurement) and index is None:
            found = replace(found, basis="third harmonic")
        results.append(found)
    return results


def _is_ramp(unit: Arrester, settings: Settings) -> bool:
    asked = settings.reference_current_a or settings.first_reference_v
    return bool(unit.voltage and (asked or unit.cycle.beside_variation > _STEADY_VARIATION))


def _is_unusable(unit: Arrester) -> bool:
    """True where its current is too faulty to enter the estimate of the bay's coupling."""
    return "clipped" in unit.current.flags or bool(_obstacle(unit.cycle, unit.parts, unit.voltage))


def _judge(
    unit: Arrester | Measurement,
    bay: BayComparison | None,
    settings: Settings,
    correction: Correction,
) -> Measurement:
    if isinstance(unit, Measurement):
        return unit
    cycle, voltage, mains_hz = unit.cycle, unit.voltage, unit.mains.frequency_hz
    parts = unit.parts.without(bay.coupled_a) if bay else unit.parts
    stopped = _obstacle(cycle, parts, voltage)
    if _is_ramp(unit, settings) and not stopped:
        ramp = measure_ramp(ac_curve(unit), settings)
        return replace(ramp, flags=(*flags_of(unit.flags), *ramp.flags))
    volts = settings.voltage_scale if voltage and voltage.unit == "V" else None
    indicators = arrester_indicators(mains_hz, cycle, parts, correction, volts, bay)
    share, total_a = indicators["resistive_share"].value, abs(cycle.current[1])
    per_ampere = (correction.factor or 1) / total_a
    measurement = Measurement(
        summary=f"Cannot assess. {stopped.reason}"
        if stopped
        else _summary(indicators, parts, correction.note),
        extent=f"the resistive share of the current is {share:.0%}" if share else "",
        indicators=indicators,
        candidates=() if stopped else rank_candidates(cause_support(indicators, cycle.variation)),
        flags=flags_of(unit.flags | _flags(cycle, parts, correction)),
        evidence=arrester_evidence(unit, parts),
        obstacle=stopped,
        margins=()
        if share is None
        else coupling_margins(share, per_ampere, total_a, bay, settings.coupling_deg),
        severity=None if stopped else share,
        basis="" if voltage else "third harmonic",
    )
    return unit.current.qualify(measurement.flagged(_doubt(cycle, parts)))


def _summary(indicators: Mapping[str, Indicator], parts: Components, correction: str) -> str:
    def shown(name: str) -> str:
        return format_quantity(indicators[name].value, indicators[name].unit, 3)

    name = "resistive_third" if parts.resistive is None else "resistive_fundamental"
    corrected = indicators[f"{name}_corrected"].value is not None
    after = f"{shown(f'{name}_corrected')} {correction}" if corrected else "uncorrected"
    total = f"Total current {shown('total_peak')} peak"
    if indicators[name].value is None:
        return f"{total} or more: it is clipped."
    if parts.resistive is None:
        third = f"third harmonic {shown(name)} peak ({parts.third_method}; {after})"
        unseen = "Moisture" if parts.loss_angle_deg is None else "Slight moisture"
        return f"{total}; {third}. {unseen} would not show."
    coupled = f", or {shown('resistive_with_coupling')} with the coupling"
    return (
        f"{total}, leading by {parts.angle_deg:.1f}°; "
        f"resistive fundamental {shown(name)} peak (method B3; {after})"
        f"{coupled * bool(indicators['coupling_current'].value)}."
    )


def _obstacle(
    cycle: MeanCycle, parts: Components, voltage: CheckedSignal | None
) -> Obstacle | None:
    """Why no grade can be given: an implausible current, angle or voltage."""
    total_a = abs(cycle.current[1])
    if not _LEAKAGE_RANGE_A[0] <= total_a <= _LEAKAGE_RANGE_A[1]:
        return Obstacle(
            f"{format_quantity(total_a, 'A', 3)} is not the leakage of an energised arrester.",
            "Check the channel, the earth lead, --unit and --scale.",
        )
    if parts.angle_deg is not None and parts.resistive is None:
        reason = f"An arrester's current leads by 0 to 90°, not {parts.angle_deg:.0f}°."
        if abs(parts.angle_deg + 100) <= 20:
            return Obstacle(reason, "A probe seems reversed: turn it round, or pass --scale -1.")
        return Obstacle(reason, _CHECK_REFERENCE)
    if voltage and voltage.flags.keys() & {"stuck", "clipped"}:
        reason = "The voltage is clipped or stuck in part, so it is no reference."
        return Obstacle(reason, "Check the voltage probe and its range, and record again.")
    return None


def _doubt(cycle: MeanCycle, parts: Components) -> Flag | None:
    """Why a small resistive current does not show a sound arrester."""
    if not parts.compensated:
        return inconclusive(
            "The current alone shows only its third harmonic, mixed with the supply's, "
            "and no linear loss such as moisture.",
            "Record the voltage or a field probe too, or follow this arrester's readings "
            "over time with assess.",
        )
    if abs(cycle.current[1]) < _INDUCED_UNDER_A:
        reason = "So small a current may be what live neighbours induce in a dead bay."
        return inconclusive(reason, "Check that the arrester is energised, and --unit and --scale.")
    least_deg, most_deg = _PROBE_LOSS_ANGLES_DEG
    if (loss_deg := parts.loss_angle_deg) is not None and not least_deg <= loss_deg <= most_deg:
        shown = "as it does with moisture" if loss_deg > 0 else "which could hide moisture"
        return Flag(
            "probe_angle",
            f"The current {'lags' if loss_deg > 0 else 'leads'} the field probe's by "
            f"{abs(loss_deg):.0f}°, {shown}. A probe near another phase can give this too.",
            Forbids.GRADE_A,
            "Measure this arrester with its voltage, with the housing dry.",
        )
    if _resistive_share(cycle, parts) < _LEAST_SHARE:
        reason = "The current leads by so much that coupling or a phase error may hide a loss."
        return inconclusive(reason, f"{_CHECK_REFERENCE} Measure the whole bay in one run.")
    if cycle.variation > _STEADY_VARIATION:
        reason = "The current is not steady, so its mean cycle can hide a loss."
        return inconclusive(reason, "Record again at a steady voltage, with the housing dry.")
    return None


def _flags(cycle: MeanCycle, parts: Components, correction: Correction) -> dict[str, str]:
    flags = {}
    if not parts.compensated:
        flags["uncompensated"] = (
            "Each 1% of third harmonic in the supply adds 3% of the total current to this one, "
            "as much as a healthy arrester has. --voltage or --probe removes it."
        )
    if parts.angle_deg is None and parts.compensated:
        flags["fundamental_unseen"] = (
            "A field probe shows ageing of the blocks. It sees only a large linear loss, such as "
            "much moisture, so it does not answer a finding that rests on the fundamental."
        )
    if parts.resistive is not None and parts.angle_deg is not None:
        if _resistive_share(cycle, parts) < -0.002:
            flags["negative_resistive"] = (
                "The resistive current reads negative, as coupling from the other phases can make "
                "it. Compare it with this arrester's own earlier readings."
            )
        elif parts.angle_deg < LEAST_USUAL_LEAD_DEG:
            flags["check_reference"] = (
                "A wet housing, or a voltage taken between lines or from another phase, "
                "gives such an angle too."
            )
    if cycle.variation > _STEADY_VARIATION:
        flags["unsteady"] = f"The current varies by {cycle.variation:.0%}; values are its mean."
    if correction.factor is None:
        flags["uncorrected"] = "The values are uncorrected for temperature and voltage."
    return flags


def _resistive_share(cycle: MeanCycle, parts: Components) -> float:
    return 0.0 if parts.resistive is None else parts.resistive[1].real / abs(cycle.current[1])
