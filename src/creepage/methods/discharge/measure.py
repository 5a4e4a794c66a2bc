"""A recording to a measurement for each of its sensors."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from creepage.core.calibration import Calibration
from creepage.core.errors import InputError
from creepage.core.finding import Indicator, Measurement, Obstacle
from creepage.core.flags import flag, flags_of, inconclusive
from creepage.core.pulses import Pattern, PulseList
from creepage.core.recording import Recording
from creepage.core.units import format_quantity
from creepage.dsp.quality import Needs, check_signal
from creepage.io.pulse_list import exported_pulses
from creepage.methods.discharge.acquire import Acquired, from_lists, from_pattern, from_waveform
from creepage.methods.discharge.analysis import analyse, too_short
from creepage.methods.discharge.causes import Borders
from creepage.methods.discharge.coupling import couple, on_own_voltage, phase_shifted
from creepage.methods.discharge.gates import apply_gates
from creepage.methods.discharge.quantities import largest_repeated, repeated_name
from creepage.methods.discharge.ramp import analyse_ramp
from creepage.methods.discharge.settings import Settings
from creepage.methods.discharge.sources import Separation, separate
from creepage.methods.discharge.train import PulseTrain
from creepage.methods.discharge.verdict import Setup, judge, quiet_doubt
from creepage.methods.discharge.voltage import VoltageLevel, VoltageProfile, has_direct_voltage

# Ours: 40 samples a cycle at 50 Hz. Length is judged later.
_NEEDS = Needs(duration_s=0, rate_hz=2000.0)
_LARGEST_CHARGE_C = 1e-3  # Far above any partial discharge, so the unit is wrong.
_OVERLOAD = 1e15  # Instruments mark an overload as 9.9e37.
_UNMATCHED = flag(
    "phases_not_matched", "Not all phases could be matched in time, so a source may be another's."
)


@dataclass(frozen=True, eq=False)
class _Job:
    recording: Recording
    settings: Settings
    borders: Borders
    calibration: Calibration | None


def measure(
    recording: Recording,
    settings: Settings,
    borders: Borders,
    background: Recording | None = None,
    calibration: Calibration | None = None,
) -> list[Measurement]:
    """One measurement, or one for each channel of a list."""
    return measure_phases([recording], settings, borders, background, calibration)


def measure_phases(
    phases: Sequence[Recording],
    settings: Settings,
    borders: Borders,
    background: Recording | None = None,
    calibration: Calibration | None = None,
) -> list[Measurement]:
    """A measurement for each sensor: gates, then cross-coupling, separation and the verdict."""
    recording = phases[0]
    job = _Job(recording, settings, borders, calibration)
    sensors = _sensors(phases, job)
    quiet = _backgrounds(replace(job, recording=background)) if background else None
    live = {place: each for place, each in enumerate(sensors) if isinstance(each, Acquired)}
    gated = [apply_gates(each.train, settings, recording.source) for each in live.values()]
    trains = [train for train, _ in gated]
    coupling = couple(trains, [str(each.channel) for each in live.values()])
    unmatched = len(sensors) > 1 and not (coupling.matched and len(live) == len(sensors))
    results = dict(enumerate(sensors))
    for (place, acquired), (train, gating), parts in zip(
        live.items(), gated, coupling.known, strict=True
    ):
        # Pulses that run together have shapes of their own, which would pose as a source.
        count = settings.source_count or (1 if acquired.overlapping else None)
        level = _background(quiet, acquired, settings) if quiet else None
        result = _assess(acquired, separate(train, count, parts), job, level)
        if gating:
            removed = Indicator(acquired.train.count - train.count, "", "pulses removed")
            flags = (flag("gated", f"Gating: {gating.caption}"),)
            result = _added(
                result, indicators={"gated_count": removed}, flags=flags, evidence=(gating,)
            )
        result = _added(result, evidence=coupling.diagram, flags=(_UNMATCHED,) if unmatched else ())
        result = replace(
            result, channel=acquired.channel, inapplicable_flags=acquired.inapplicable_flags
        )
        results[place] = acquired.signal.qualify(result) if acquired.signal else result
    return [result for result in results.values() if isinstance(result, Measurement)]


def _sensors(phases: Sequence[Recording], job: _Job) -> list[Acquired | Measurement]:
    """Each sensor's pulses, calibrated and on its own voltage, or a measurement without a grade."""
    recording, settings = job.recording, job.settings
    names = [each.channel_name(each.signal_position()) for each in phases if len(phases) > 1]
    exported = [exported_pulses(each, settings.rows) for each in phases]
    lists = [listed for each in exported if isinstance(each, list) for listed in each]
    if names and any(each and (isinstance(each, Pattern) or each[1:]) for each in exported):
        raise InputError(
            f"{recording.source} names its own channels or is a pattern; drop --channel."
        )
    sensors: list[Acquired | Measurement]
    if isinstance(exported[0], Pattern):
        pattern = exported[0]
        _check_unit(job.calibration, pattern.unit, recording.source)
        sensors = [from_pattern(pattern, settings) if pattern.counts.any() else _no_pulses()]
    elif lists:
        if len(lists) == len(names):
            lists = [replace(each, channel=name) for each, name in zip(lists, names, strict=True)]
        sensors = _listed(lists, job)
    else:
        sensors = [_sampled(each, job) for each in phases]
        for place, name in enumerate(names):
            sensors[place] = replace(sensors[place], channel=name)
    return [_corrected(each, job) if isinstance(each, Acquired) else each for each in sensors]


def _listed(lists: Sequence[PulseList], job: _Job) -> list[Acquired | Measurement]:
    _check_unit(job.calibration, lists[0].unit, job.recording.source)
    usable = [each for each in lists if 0 < np.abs(each.magnitudes).max(initial=0) < _OVERLOAD]
    acquired = from_lists(usable, job.recording, job.settings)
    if trains := on_own_voltage([each.train for each in acquired]):
        reason = (
            f"The list counts all phases from one voltage. It is taken as {usable[0].channel}'s, "
            "with each further phase 120° behind."
        )
        acquired = [
            replace(each, train=train, reasons=(*each.reasons, reason))
            for each, train in zip(acquired, trains, strict=True)
        ]
    found = {each.channel: each for each in acquired}
    return [found.get(each.channel) or _no_pulses(each.channel) for each in lists]


def _sampled(recording: Recording, job: _Job) -> Acquired | Measurement:
    signal = check_signal(recording, recording.signal(), _NEEDS)
    _check_unit(job.calibration, signal.unit, recording.source)
    if signal.obstacle:
        return signal.refusal()
    acquired = from_waveform(signal, job.settings, job.calibration)
    return replace(acquired, train=phase_shifted(acquired.train, -recording.voltage_lead_deg))


def _no_pulses(channel: str | None = None) -> Measurement:
    reason = "The file holds no usable pulses: its values are zero, missing or overloads."
    return Measurement(
        summary=f"Cannot assess. {reason}",
        flags=(flag("silent", reason),),
        obstacle=Obstacle(reason, "Check the instrument's status, and export again."),
        channel=channel,
    )


def _backgrounds(job: _Job) -> list[Acquired | Measurement]:
    settings = replace(job.settings, duration_s=None)
    return _sensors(job.recording.by_phase() or [job.recording], replace(job, settings=settings))


def _background(sensors: list[Acquired | Measurement], test: Acquired, settings: Settings) -> float:
    """The largest repeated magnitude of the background record, through the test's gates."""
    place = f"--background {settings.background}"
    own = next((each for each in sensors if not sensors[1:] or each.channel == test.channel), None)
    if own is None:
        raise InputError(f"{place} does not have the test's channels.")
    if isinstance(own, Measurement):
        raise InputError(f"{place}: {own.summary} Record it again.")
    if own.train.unit != test.train.unit or own.train.times_s is None:
        raise InputError(f"{place} must have times, and the same unit as the test.")
    gates = settings if own.train.absolute else replace(settings, gate_phase=None)
    train = apply_gates(own.train, gates, place)[0]
    return max(largest_repeated(train), train.threshold or 0)


def _check_unit(calibration: Calibration | None, unit: str, source: str) -> None:
    if calibration is None or calibration.unit == unit:
        return
    if unit == "C":
        raise InputError(f"{source} is in coulombs already; leave out --calibration.")
    actual = f"is in {unit}" if unit else "states no unit"
    raise InputError(
        f"{source} {actual}, but the calibration is for {calibration.unit}; "
        "pass --unit, with --scale if need be."
    )


def _corrected(acquired: Acquired, job: _Job) -> Acquired:
    train, calibration = (
        phase_shifted(acquired.train, job.settings.phase_offset_deg),
        job.calibration,
    )
    if calibration:
        threshold = train.threshold and float(calibration.charge_c(train.threshold))
        magnitudes = calibration.charge_c(train.magnitudes)
        train = replace(train, magnitudes=magnitudes, unit="C", threshold=threshold)
    if train.unit == "C" and train.sizes.max(initial=0) > _LARGEST_CHARGE_C:
        raise InputError(
            f"{job.recording.source}: a pulse of {format_quantity(train.largest, 'C')} is no "
            "partial discharge; check the unit, and look for an overload marker."
        )
    return replace(acquired, train=train)


def _assess(
    acquired: Acquired, separation: Separation, job: _Job, background: float | None
) -> Measurement:
    train, settings, calibration = separation.train, job.settings, job.calibration
    noise = acquired.indicators.get("noise", Indicator(None)).value
    level = acquired.level or _stated_level(settings)
    setup = Setup(
        level=level,
        profile=VoltageProfile.of(level, train),
        calibration=calibration,
        calibrator_percent=settings.calibrator_percent,
        noise=noise and noise * (calibration.slope if calibration else 1),
        background=background,
        direct=job.recording.mains_hz == 0,
        energised=bool(level or train.volts is not None or has_direct_voltage(job.recording)),
    )
    result = analyse(separation, job.borders, setup.reading)
    indicators = dict(acquired.indicators)
    if too_short(train):
        units = {"locked_rate": "Hz", "discharge_sources": ""}
        indicators |= {name: Indicator(None, u, "too short to tell") for name, u in units.items()}
    if size := result.indicators[repeated_name(train)].value or result.indicators["qm"].value:
        indicators["uncertainty"] = setup.uncertainty(size, train.unit)
    result = _added(result, indicators=indicators, reasons=acquired.reasons, flags=acquired.flags)
    if setup.profile:
        # Each held step piles its pulses up at a size of its own.
        result = replace(result, flags=tuple(f for f in result.flags if f.name != "saturated"))
    if background is not None:
        result = _with_background(result, background, train.unit, settings.background)
    result = _with_calibration(result, separation.counted, calibration, settings.calibration)
    result = _with_voltage(result, separation, setup, job)
    result = _added(result, evidence=acquired.evidence)
    flags = (*flags_of(job.recording.flags), *result.flags)
    verdict = judge(separation, setup, flags, settings, job.recording.source)
    if verdict is None:
        recorded = len(acquired.train)
        doubt = None if result.candidates else quiet_doubt(separation, setup.level, recorded)
        return result.flagged(doubt)
    test = {
        name: value for name, value in asdict(verdict).items() if name not in ("text", "remedy")
    }
    scope, caveat = "At all voltages: " * bool(settings.limit_voltage), ""
    if verdict.result == "fail" and not result.candidates and background is None:
        caveat = " Rule out the background before you reject the specimen."
    said = f"{scope}{result.summary}{caveat}"
    return replace(
        _added(result, details={"test": test}, reasons=(verdict.text,)),
        summary=f"{verdict.result.capitalize()} against your limit. {said}",
        verdict=verdict.text,
        floor=verdict.floor,
    ).flagged(inconclusive(verdict.text, verdict.remedy) if verdict.remedy else None)


def _stated_level(settings: Settings) -> VoltageLevel | None:
    if (stated := settings.stated("test_voltage")) is None:
        return None
    return VoltageLevel(np.zeros(1), np.array(stated[:1]), "V", continuous=False, stated=True)


def _with_background(result: Measurement, size: float, unit: str, path: Path | None) -> Measurement:
    shown = format_quantity(size, unit, 3)
    return _added(
        result,
        indicators={"background": Indicator(size, unit, "largest repeated, or the threshold")},
        reasons=(f"The background ({path}) reads {shown}; it is not subtracted.",),
        details={"background": {"file": str(path), "reading": size}},
    )


def _with_calibration(
    result: Measurement, train: PulseTrain, calibration: Calibration | None, path: Path | None
) -> Measurement:
    if calibration is None and train.unit == "C":
        reason = "The magnitudes are charges as given, on the instrument's own calibration."
        return _added(result, reasons=(reason,), details={"calibration": None})
    if calibration is None:
        text = "Without a calibration, magnitudes keep the sensor's unit and are not charges."
        return _added(result, flags=(flag("uncalibrated", text),), details={"calibration": None})
    flags = calibration.flags
    low, high = min(calibration.charges_c), max(calibration.charges_c)
    if len(train) and not low / 2 <= np.quantile(train.sizes, 0.9) <= 2 * high:
        flags["calibration_extrapolated"] = (
            "The pulses lie well outside the calibrated range, "
            f"{format_quantity(low, 'C')} to {format_quantity(high, 'C')}."
        )
    named = {"file": str(path), "id": calibration.id, "created": calibration.created}
    made = f"{path}, {calibration.created[:10]}"
    reason = f"Calibration {calibration.id} ({made}): {calibration.equation}."
    return _added(result, reasons=(reason,), flags=flags_of(flags), details={"calibration": named})


def _with_voltage(
    result: Measurement, separation: Separation, setup: Setup, job: _Job
) -> Measurement:
    if (level := setup.level) is None:
        return result
    if setup.profile is None:
        note = "as stated, not recorded" if level.stated else "peak over √2"
        steady = Indicator(float(np.median(level.values)), level.unit, note)
        return _added(result, indicators={"test_voltage": steady})
    name = "inception_level" if job.settings.inception_level else "limit"
    mark = job.settings.size(name, separation.train.unit, job.recording.source)
    ramp = analyse_ramp(separation, setup.profile, mark, setup.background, job.settings)
    highest = Indicator(float(level.values.max()), level.unit, "the highest, peak over √2")
    return _added(
        replace(result, evidence=(*ramp.evidence, *result.evidence)),
        indicators=ramp.indicators | {"test_voltage": highest},
        reasons=(ramp.reason,),
        flags=(
            flag("ramp", "The voltage varies, so rates and Qm are averages over all its levels."),
        ),
        details={"ramp": [asdict(step) for step in ramp.steps]},
    )


def _added(result: Measurement, **parts: tuple | dict) -> Measurement:
    """The measurement with more of its reasons, indicators, flags, evidence or details."""
    joined = {
        name: getattr(result, name) + more
        if isinstance(more, tuple)
        else getattr(result, name) | more
        for name, more in parts.items()
    }
    return replace(result, **joined)
