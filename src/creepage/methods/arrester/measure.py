"""An arrester's leakage current to its resistive part, its losses and the likely causes."""

from collections.abc import Mapping
from dataclasses import replace

from creepage.core.errors import InputError
from creepage.core.finding import Indicator, Measurement, Obstacle, rank_candidates
from creepage.core.recording import Recording
from creepage.core.units import format_quantity
from creepage.dsp.mains import track_mains, voltage_reference
from creepage.dsp.mains_line import Search
from creepage.dsp.quality import CheckedSignal, Needs, check_signal
from creepage.methods.arrester import separation
from creepage.methods.arrester.causes import cause_support
from creepage.methods.arrester.correction import find_correction
from creepage.methods.arrester.cycle import MeanCycle, mean_cycle
from creepage.methods.arrester.doubts import doubt, obstacle, warnings
from creepage.methods.arrester.evidence import arrester_evidence
from creepage.methods.arrester.indicators import arrester_indicators
from creepage.methods.arrester.separation import Separation
from creepage.methods.arrester.settings import Settings

_NEEDS = Needs(duration_s=0.033, rate_hz=450.0)
_NO_MAINS = Obstacle(
    "No mains current stands clear of the noise and spikes in the signal.",
    "Check that the arrester is energised and the sensor connected. "
    "Check --rate, and --mains if not 50 or 60 Hz.",
)
_LEAST_CLEARANCE = 20.0
"""Of the fundamental over its noise; under this the angle is uncertain by degrees."""


def measure(recording: Recording, settings: Settings) -> list[Measurement]:
    correction = find_correction(settings)
    recording, probe = _with_probe(recording, settings)
    current = check_signal(recording, recording.signal("A"), _NEEDS)
    if current.obstacle:
        return [current.refusal()]
    reference = voltage_reference(recording)
    voltage, flags = reference.voltage, reference.flags
    mains = reference.mains or track_mains(
        current.samples, current.rate_hz, Search(recording.mains_hz)
    )
    if probe and not voltage and not _follows_mains(probe):
        flags = flags | {"no_probe": "The field probe holds no clean mains, so it is not used."}
        probe = None
    cycle = mean_cycle(current, voltage or probe, mains) if mains else None
    if not (mains and cycle and _is_clear(cycle)):
        flags = current.flags | flags | {"no_mains": _NO_MAINS.reason}
        return [replace(current, obstacle=_NO_MAINS, flags=flags).refusal()]

    cycle = cycle.delayed(settings.voltage_lag_deg) if voltage else cycle
    parts = _separate(cycle, voltage, settings)
    if "clipped" in current.flags:
        # Clipping makes a third harmonic of its own, which would pass for ageing.
        parts = replace(parts, third_a=None)
    volts = settings.voltage_scale if voltage and voltage.unit == "V" else None
    indicators = arrester_indicators(mains.frequency_hz, cycle, parts, correction, volts)
    stopped = obstacle(cycle, parts, voltage)
    measurement = Measurement(
        summary=f"Cannot assess. {stopped.reason}"
        if stopped
        else _summary(indicators, parts, correction.note),
        indicators=indicators,
        candidates=() if stopped else rank_candidates(cause_support(indicators, cycle.variation)),
        flags=flags | warnings(cycle, parts, correction),
        evidence=arrester_evidence(current, voltage, mains.frequency_hz, cycle, parts),
        obstacle=stopped,
        not_normal=doubt(cycle, parts),
    )
    return [current.qualify(measurement)]


def _with_probe(recording: Recording, settings: Settings) -> tuple[Recording, CheckedSignal | None]:
    """The probe, and the recording with the one other channel chosen as the signal."""
    if settings.probe is None:
        return recording, None
    index = recording.find_channel(settings.probe, "--probe")
    others = set(range(len(recording.channels))) - {index, recording.voltage_index}
    if index == recording.signal_index or not others:
        raise InputError(f"{recording.place(index)} cannot be both the current and --probe.")
    if index == recording.voltage_index:
        recording = replace(recording, voltage_index=None)
    if recording.signal_index is None and len(others) == 1:
        recording = replace(recording, signal_index=others.pop())
    return recording, check_signal(recording, recording.channels[index], _NEEDS)


def _follows_mains(probe: CheckedSignal) -> bool:
    search = Search(probe.recording.mains_hz, least_share=0.5)
    return not probe.flags and track_mains(probe.samples, probe.rate_hz, search) is not None


def _is_clear(cycle: MeanCycle) -> bool:
    return len(cycle.current) > 3 and abs(cycle.current[1]) > _LEAST_CLEARANCE * cycle.noise_a


def _separate(cycle: MeanCycle, voltage: CheckedSignal | None, settings: Settings) -> Separation:
    if cycle.beside is None:
        return separation.by_current_alone(cycle.current)
    if voltage:
        return separation.by_voltage(cycle.current, cycle.beside)
    return separation.by_probe(cycle.current, cycle.beside, settings.probe_factor)


def _summary(indicators: Mapping[str, Indicator], parts: Separation, correction: str) -> str:
    def shown(name: str) -> str:
        return format_quantity(indicators[name].value, indicators[name].unit, 3)

    name = "resistive_third" if parts.resistive is None else "resistive_fundamental"
    corrected = indicators[f"{name}_corrected"].value is not None
    after = f"{shown(f'{name}_corrected')} {correction}" if corrected else "uncorrected"
    total = f"Total current {shown('total_peak')} peak"
    if indicators[name].value is None:
        return f"{total} or more: it is clipped."
    if parts.resistive is None:
        return f"{total}; third harmonic {shown(name)} peak ({parts.third_method}; {after})."
    return (
        f"{total}, leading by {parts.angle_deg:.1f}°; "
        f"resistive fundamental {shown(name)} peak (method B3; {after})."
    )
