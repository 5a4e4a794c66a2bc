"""A waveform or a pulse list to a measurement."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from creepage.core.calibration import Calibration
from creepage.core.errors import InputError
from creepage.core.finding import Indicator, Measurement, Obstacle
from creepage.core.recording import Recording
from creepage.core.samples import Floats
from creepage.core.units import format_quantity
from creepage.dsp.quality import CheckedSignal, Needs, check_signal
from creepage.io.pulse_list import is_flawed_list, is_pulse_list, pulse_list
from creepage.methods.discharge.acquire import Acquired, from_list, from_waveform
from creepage.methods.discharge.analysis import analyse
from creepage.methods.discharge.gates import apply_gates
from creepage.methods.discharge.ramp import analyse_ramp, is_ramp
from creepage.methods.discharge.settings import Settings
from creepage.methods.discharge.sources import separate
from creepage.methods.discharge.stray import line_flags
from creepage.methods.discharge.train import PulseTrain
from creepage.methods.discharge.verdict import judge, quiet_doubt
from creepage.methods.discharge.voltage import Level

_NEEDS = Needs(duration_s=0, rate_hz=2000.0)
_LARGEST_CHARGE_C = 1e-3


def measure(recording: Recording, settings: Settings) -> list[Measurement]:
    calibration = _load(settings.calibration)
    if _holds_pulses(recording, settings):
        listed = pulse_list(recording)
        _check_unit(calibration, listed.unit, recording.source)
        if not len(listed.times_s) or np.abs(listed.magnitudes).max() > 1e15:
            reason = (
                "The list holds no usable pulses: its magnitudes are zero, missing or overloads."
            )
            obstacle = Obstacle(reason, "Check the instrument's status, and export again.")
            flags = {"silent": reason}
            return [Measurement(summary=f"Cannot assess. {reason}", flags=flags, obstacle=obstacle)]
        return [_assess(from_list(listed, recording, settings), recording, settings, calibration)]
    signal = check_signal(recording, recording.signal(), _NEEDS)
    _check_unit(calibration, signal.unit, recording.source)
    if signal.obstacle:
        return [signal.refusal()]
    acquired = from_waveform(signal, settings, calibration)
    signal = _without_false_alarm(signal, acquired.indicators["noise"].value or 0)
    acquired = replace(acquired, flags=signal.flags | acquired.flags)
    return [signal.qualify(_assess(acquired, recording, settings, calibration))]


def _load(path: Path | None) -> Calibration | None:
    if path is None:
        return None
    from creepage.io.calibration import load_calibration

    return load_calibration(path)


def _holds_pulses(recording: Recording, settings: Settings) -> bool:
    if settings.rows:
        return settings.rows == "pulses"
    if is_pulse_list(recording) or is_flawed_list(recording):
        return True
    if recording.rate_hz is None and recording.times_s is not None:
        raise InputError(
            f"{recording.source}: its times are uneven, but it is not like a list with a column "
            '"magnitude" or "charge". Pass --rows pulses for a list, or --rate for a waveform.'
        )
    return False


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


def _without_false_alarm(signal: CheckedSignal, noise: float) -> CheckedSignal:
    """A signal without noise rests at one value between its pulses, and is not stuck."""
    ranges = (signal.survey.highs - signal.survey.lows)[signal.survey.highs > signal.survey.lows]
    if len(ranges) and np.mean((ranges > noise) & (ranges < 12 * noise)) > 0.3:
        return signal
    return replace(signal, flags={f: text for f, text in signal.flags.items() if f != "stuck"})


def _assess(
    acquired: Acquired, recording: Recording, settings: Settings, calibration: Calibration | None
) -> Measurement:
    recorded, level = _corrected(acquired.train, settings, calibration), acquired.level
    if recorded.unit == "C" and recorded.sizes.max(initial=0) > _LARGEST_CHARGE_C:
        raise InputError(
            f"{recording.source}: a pulse of {format_quantity(recorded.sizes.max(), 'C')} is no "
            "partial discharge; check the unit, and look for an overload marker."
        )
    train, gating = apply_gates(recorded, settings, recording.source)
    if "pulses_overlap" in acquired.flags and not settings.source_count:
        # Pulses that run together have shapes of their own, which would pose as a source.
        settings = replace(settings, source_count=1)
    result = analyse(train, settings.source_count)
    if "too_short_for_pattern" in result.flags:
        units = {"locked_rate": "Hz", "discharge_sources": ""}
        unknown = {name: Indicator(None, unit, "too short to tell") for name, unit in units.items()}
        result = _added(result, indicators=unknown)
    result = _added(
        result,
        indicators=acquired.indicators,
        reasons=acquired.reasons,
        flags=acquired.flags | line_flags(train),
    )
    if gating:
        removed = {"gated_count": Indicator(len(recorded) - len(train), "", "pulses removed")}
        flags = {"gated": f"Gating: {gating.caption}"}
        result = _added(result, indicators=removed, flags=flags, evidence=(gating,))
    result = _with_calibration(result, train, calibration, settings.calibration)
    result = _with_voltage(result, train, level, settings, recording.source)
    result = _added(result, evidence=acquired.evidence)
    flags = dict(recording.flags) | dict(result.flags)
    verdict = judge(train, level, flags, settings, recording.source)
    if verdict is None:
        doubt = None if result.candidates else quiet_doubt(train, level, len(recorded))
        return replace(result, not_normal=doubt)
    test = {"result": verdict.result, "limit": verdict.limit, "reading": verdict.reading}
    caveat = ""
    if verdict.result == "fail" and not result.candidates:
        caveat = " Rule out the background before you reject the specimen."
    return replace(
        _added(result, details={"test": test}, reasons=(verdict.text,)),
        summary=f"{verdict.result.capitalize()} against your limit. {result.summary}{caveat}",
        floor=verdict.floor,
        not_normal=Obstacle(verdict.text, verdict.remedy) if verdict.remedy else None,
    )


def _corrected(
    train: PulseTrain, settings: Settings, calibration: Calibration | None
) -> PulseTrain:
    if settings.phase_offset_deg and train.phases_deg is not None:
        phases_deg = (train.phases_deg + settings.phase_offset_deg) % 360 % 360
        # The reference is then not the test voltage, whose value at each pulse is unknown.
        train = replace(train, phases_deg=phases_deg, volts=None)
    if calibration is None:
        return train
    threshold = train.threshold and float(calibration.charge_c(train.threshold))
    magnitudes = calibration.charge_c(train.magnitudes)
    return replace(train, magnitudes=magnitudes, unit="C", threshold=threshold)


def _with_calibration(
    result: Measurement, train: PulseTrain, calibration: Calibration | None, path: Path | None
) -> Measurement:
    if calibration is None and train.unit == "C":
        reason = "The magnitudes are charges as given, on the instrument's own calibration."
        return _added(result, reasons=(reason,), details={"calibration": None})
    if calibration is None:
        text = "Without a calibration, magnitudes keep the sensor's unit and are not charges."
        return _added(result, flags={"uncalibrated": text}, details={"calibration": None})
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
    return _added(result, reasons=(reason,), flags=flags, details={"calibration": named})


def _with_voltage(
    result: Measurement, train: PulseTrain, level: Level | None, settings: Settings, source: str
) -> Measurement:
    if level is None:
        return result
    if not is_ramp(level, train.duration_s):
        steady = Indicator(float(np.median(level.values)), level.unit, "peak over √2")
        return _added(result, indicators={"test_voltage": steady})
    mark = settings.size(
        "inception_level" if settings.inception_level else "limit", train.unit, source
    )
    ramp = analyse_ramp(train, level, mark, _discharge_times_s(train, settings))
    highest = Indicator(float(level.values.max()), level.unit, "the highest, peak over √2")
    return _added(
        replace(result, evidence=(*ramp.evidence, *result.evidence)),
        indicators=ramp.indicators | {"test_voltage": highest},
        reasons=(ramp.reason,),
        flags={"ramp": "The voltage varies, so rates and Qm are averages over all its levels."},
        details={"ramp": ramp.steps},
    )


def _discharge_times_s(train: PulseTrain, settings: Settings) -> Floats:
    """Without the sources that are noise, unless all are: the voltage still shows their onset."""
    sources = separate(train, settings.source_count)
    locked = [source.train.times_s for source in sources if source.features]
    return np.sort(np.concatenate(locked)) if locked else train.times_s


def _added(result: Measurement, **parts: tuple | dict) -> Measurement:
    """The measurement with more of its reasons, indicators, flags, evidence or details."""
    joined = {
        name: getattr(result, name) + more
        if isinstance(more, tuple)
        else getattr(result, name) | more
        for name, more in parts.items()
    }
    return replace(result, **joined)
