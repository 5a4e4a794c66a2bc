"""Recordings whose rows are pulses, not samples."""

from dataclasses import dataclass

import numpy as np

from creepage.core.errors import InputError
from creepage.core.recording import Channel, Recording
from creepage.core.samples import Floats
from creepage.core.units import parse_unit
from creepage.io.names import TIME_KEYS, key_of, split_unit

_MAGNITUDE_WORDS = ("magnitude", "charge", "ladung", "height")
_MAGNITUDE_KEYS = frozenset({"q", "qiec", "qpeak", "qapp", "qpk", "mag"})
_EITHER_WORDS = ("amplitude", "peak", "level", "pd")
"""Names that a waveform has as often as a list."""
_VOLTAGE_KEYS = frozenset({"u", "v", "urms", "vrms", "vac", "uac"})
_LONGEST_SAMPLE_S = 0.5e-3
_EXAMINED_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class PulseList:
    """A value per pulse, in order of time, in SI."""

    times_s: Floats
    magnitudes: Floats
    unit: str
    phases_deg: Floats | None
    voltages: Floats | None
    """Instantaneous or RMS, as the list has them."""
    voltage_unit: str
    incomplete_rows: int


def is_pulse_list(recording: Recording) -> bool:
    """Told by the columns' names and units, since a calibrator's pulses are evenly spaced too."""
    index, times_s = _magnitude_index(recording), _times_s(recording)
    if index is None or times_s is None:
        return False
    channel, uneven = recording.channels[index], recording.rate_hz is None
    phased = _phase_index(recording) is not None
    # A waveform spends most of its time near zero, and a list of like pulses never does.
    values = channel.samples.read(0, min(len(channel), _EXAMINED_ROWS))
    values = values[np.isfinite(values)]
    alike = len(values) > 0 and bool(np.abs(values).min() > 0.5 * np.abs(values).max())
    if _could_be_samples(times_s[:_EXAMINED_ROWS]):
        listed = bool((phased and (values > 0).all()) or (alike and not _has_spikes(values)))
        return (phased and uneven) or (_is_magnitude(channel) and listed)
    named = any(word in _key(channel) for word in _EITHER_WORDS)
    return phased or _is_magnitude(channel) or (named and (uneven or alike))


def measured_position(recording: Recording) -> int | None:
    """The one column for `--unit` and `--scale`, where the others only say when it was measured."""
    several = len(recording.channels) > 1 and recording.grid is None
    if several and (len(_signals(recording)) == 1 or is_pulse_list(recording)):
        return _magnitude_index(recording)
    return recording.signal_index


def pulse_list(recording: Recording) -> PulseList:
    """The pulses of a recording. Rows of zero magnitude are no pulses."""
    index = _magnitude_index(recording)
    index = recording.signal_position() if index is None else index
    if index == _phase_index(recording):
        raise InputError(
            f"{recording.place(index)} is the phase; choose the magnitude with --channel."
        )
    times_s = _times_s(recording)
    if times_s is None:
        raise InputError(
            f'{recording.source}: a pulse list needs its times with their unit, as in "time (s)", '
            "and a waveform needs those or --rate HZ."
        )
    magnitude = recording.channels[index].in_si()
    if (magnitude.unit or "").lower().startswith("db"):
        raise InputError(
            f"{recording.place(index)} is in {magnitude.unit}; export linear values, such as mV."
        )
    voltage = _voltage(recording, index)
    columns = [
        times_s,
        magnitude.values,
        _phases_deg(recording),
        voltage.values if voltage else None,
    ]
    whole = np.all([np.isfinite(column) for column in columns[:3] if column is not None], axis=0)
    rows = np.flatnonzero(whole & (columns[1] != 0))
    rows = rows[np.argsort(times_s[rows], kind="stable")]
    times, magnitudes, phases, voltages = (
        None if column is None else np.asarray(column, np.float64)[rows] for column in columns
    )
    assert times is not None and magnitudes is not None
    voltage_unit = (voltage.unit or "") if voltage else ""
    incomplete = int(np.count_nonzero(~whole))
    return PulseList(
        times, magnitudes, magnitude.unit or "", phases, voltages, voltage_unit, incomplete
    )


def is_flawed_list(recording: Recording) -> bool:
    """True where only a list is plausible, and `pulse_list` will name what it lacks."""
    untimed = _times_s(recording) is None and any(map(_is_magnitude, recording.channels))
    return recording.rate_hz is None and (untimed or _phase_index(recording) is not None)


def _could_be_samples(times_s: Floats) -> bool:
    """Short and nearly even steps, as a waveform has even with gaps or jitter."""
    steps = np.abs(np.diff(times_s[np.isfinite(times_s)]))
    if not steps.any():
        return False
    step = np.median(steps[steps > 0])
    return bool(step < _LONGEST_SAMPLE_S and np.mean(steps < 2 * step) >= 0.9)


def _has_spikes(values: Floats) -> bool:
    """As a waveform has that rides on an offset."""
    deviations = np.abs(values - np.median(values))
    return bool(deviations.max() > 10 * np.median(deviations))


def _key(channel: Channel) -> str:
    return key_of(split_unit(channel.name or "")[0])


def _is_magnitude(channel: Channel) -> bool:
    key, unit = _key(channel), parse_unit(channel.unit)
    # "Discharge" names a waveform as often as a list.
    worded = any(word in key.replace("discharge", "") for word in _MAGNITUDE_WORDS)
    return worded or key in _MAGNITUDE_KEYS or bool(unit and unit.base == "C")


def _phase_index(recording: Recording) -> int | None:
    for index, channel in enumerate(recording.channels):
        key = _key(channel)
        if key in ("phase", "phi", "φ", "angle", "phaseangle", "phaseposition", "pdphase"):
            return index
        unit = parse_unit(channel.unit)
        if unit and unit.base == "rad" and index != recording.signal_index:
            return index
    return None


def _magnitude_index(recording: Recording) -> int | None:
    if recording.signal_index is not None:
        return recording.signal_index
    tests = (
        lambda channel: _is_magnitude(channel) and (channel.unit or "").endswith("C"),
        _is_magnitude,
        lambda channel: any(word in _key(channel) for word in _EITHER_WORDS),
        lambda channel: True,
    )
    for test in tests:
        if len(found := [i for i in _signals(recording) if test(recording.channels[i])]) == 1:
            return found[0]
    return None


def _signals(recording: Recording) -> list[int]:
    """The columns that are not time, phase or voltage."""
    taken = _phase_index(recording), recording.voltage_index
    return [
        index
        for index, channel in enumerate(recording.channels)
        if index not in taken and _key(channel) not in TIME_KEYS and not _is_voltage(channel)
    ]


def _times_s(recording: Recording) -> Floats | None:
    if recording.times_s is not None:
        return recording.times_s
    for channel in recording.channels:
        unit = parse_unit(channel.unit)
        if _key(channel) in TIME_KEYS and unit and unit.base == "s":
            return channel.in_si().values
    return None


def _phases_deg(recording: Recording) -> Floats | None:
    if (index := _phase_index(recording)) is None:
        return None
    channel = recording.channels[index]
    values, unit = channel.values.astype(np.float64), parse_unit(channel.unit)
    if np.isnan(values).all():
        return None
    largest = np.nanmax(np.abs(values))
    if unit and unit.base == "rad":
        values = np.degrees(values * unit.factor)
    elif largest <= 2 * np.pi:
        raise InputError(
            f"{recording.place(index)} states no unit and never passes {largest:.3g}, so it may "
            'be in radians or cycles; title it "phase (deg)" or "phase (rad)".'
        )
    values[np.isinf(values)] = np.nan
    return values.round(9) % 360


def _is_voltage(channel: Channel) -> bool:
    return (
        "voltage" in _key(channel) or "spannung" in _key(channel) or _key(channel) in _VOLTAGE_KEYS
    )


def _voltage(recording: Recording, magnitude_index: int) -> Channel | None:
    if recording.voltage_index is not None:
        return recording.voltage()
    channels = enumerate(recording.channels)
    named = [c for index, c in channels if _is_voltage(c) and index != magnitude_index]
    return named[0].in_si() if len(named) == 1 else None
