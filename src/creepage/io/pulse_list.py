"""Recordings whose rows are pulses or counts of pulses, not samples."""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np

from creepage.core.errors import InputError
from creepage.core.pulses import Pattern, PulseList
from creepage.core.recording import Channel, Recording
from creepage.core.samples import Floats
from creepage.core.units import parse_unit
from creepage.io.names import TIME_KEYS, key_of, split_unit
from creepage.io.phases import PHASE_SETS, phase_of

SENSOR_KEYS = frozenset({"channel", "ch", "chan", "kanal", "sensor", "coupler", "phase", "line"})
_COUNT_KEYS = frozenset({"count", "counts", "pulses", "pulsecount", "pps"})
# "Discharge" names a waveform as often as a list.
_MAGNITUDE = re.compile(r"magnitude|(?<!dis)charge|ladung|height|^(q(iec|peak|app|pk)?|mag)$")
_EITHER = re.compile("amplitude|peak|level|pd")
"""Names that a waveform has as often as a list."""
_VOLTAGE = re.compile(r"voltage|spannung|^[uv](rms|ac)?$")
_PHASE_KEYS = ("phase", "phi", "φ", "angle", "phaseangle", "phaseposition", "pdphase")
_LONGEST_SAMPLE_S = 0.5e-3  # The discharge method needs 2 kHz.
_EXAMINED_ROWS = 10_000  # Enough to tell a list from a waveform.
_MOST_SENSORS = 12  # Ours: a column with more values is something else.


def exported_pulses(recording: Recording, rows: str | None) -> list[PulseList] | Pattern | None:
    """A list for each sensor, or a pattern; None for a waveform. `rows` is the `--rows` option."""
    if rows == "samples":
        return None
    pattern, columns = recording.pattern, _Columns(recording)
    if pattern and (rows == "pattern" or (pattern.labelled and rows is None)):
        _require_linear(pattern.unit, recording.source)
        return pattern.in_si()
    if rows != "pulses" and (cells := _listed_cells(columns)):
        return cells
    if rows == "pattern":
        raise InputError(
            f"{recording.source} is no pattern. That is a table of counts, none negative, with a "
            "row for each magnitude window and a column for each of 8 or more phase windows. "
            "Labels on an axis must be complete and in order."
        )
    if rows or is_pulse_list(recording) or is_flawed_list(recording):
        return _pulse_lists(columns, stated=bool(rows))
    if recording.rate_hz is None and recording.times_s is not None and not pattern:
        raise InputError(
            f"{recording.source}: its times are uneven, but it is not like a list with a column "
            '"magnitude" or "charge". Pass --rows pulses for a list, or --rate for a waveform.'
        )
    if recording.rate_hz is None and pattern:
        raise InputError(
            f"{recording.source} states no sample rate. Pass --rows pattern if it counts pulses "
            "by magnitude and phase, or --rate HZ and --channel for a waveform."
        )
    return None


def is_pulse_list(recording: Recording) -> bool:
    """By the columns' names, units and values; even spacing is no sign, as a calibrator has it."""
    columns = _Columns(recording)
    if (index := columns.magnitude) is None or columns.times_s is None:
        return False
    uneven, phased = recording.rate_hz is None, columns.phase is not None
    sized, named = index in columns.sized, index in columns.either
    # A waveform spends most of its time near zero, and a list of like pulses never does.
    values = columns.head(index)
    alike = len(values) > 0 and bool(np.abs(values).min() > 0.5 * np.abs(values).max())
    if _could_be_samples(columns.times_s[:_EXAMINED_ROWS]):
        clear = bool(len(values) and np.abs(values).min() > 0.05 * np.median(np.abs(values)))
        listed = bool((phased and (values > 0).all()) or (alike and not _has_spikes(values)))
        return (phased and (uneven or (named and clear))) or (sized and listed)
    return phased or sized or (named and (uneven or alike))


def is_flawed_list(recording: Recording) -> bool:
    """True for a table without a rate that has a phase, or magnitudes without times."""
    columns = _Columns(recording)
    untimed = columns.times_s is None and bool(columns.sized)
    return recording.rate_hz is None and (untimed or columns.phase is not None)


def measured_position(recording: Recording) -> int | None:
    """The column that `--unit` and `--scale` apply to: a list's magnitude, or the chosen signal."""
    if len(recording.channels) > 1 and recording.grid is None:
        columns = _Columns(recording)
        if len(columns.signals) == 1 or is_pulse_list(recording):
            return columns.magnitude
    return recording.signal_index


class _Columns:
    """What the channels of a recording would be in a list of pulses, as indices."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.channels = recording, recording.channels
        self.keys = [key_of(split_unit(channel.name or "")[0]) for channel in self.channels]
        self.bases = [(unit := parse_unit(channel.unit)) and unit.base for channel in self.channels]
        self.unnamed = not any(channel.name for channel in self.channels)
        self.voltages, self.either = self.named(_VOLTAGE.search), self.named(_EITHER.search)
        charges = {index for index, base in enumerate(self.bases) if base == "C"}
        self.sized = {*self.named(_MAGNITUDE.search), *charges}
        others = self.named((TIME_KEYS | SENSOR_KEYS | _COUNT_KEYS).__contains__)
        taken = {self.phase, recording.voltage_index, *self.voltages, *others}
        self.signals = set(range(len(self.channels))) - taken

    def named(self, fits: Callable[[str], object]) -> list[int]:
        return [index for index, key in enumerate(self.keys) if fits(key)]

    def head(self, index: int) -> Floats:
        values = self.channels[index].samples.read(0, _EXAMINED_ROWS)
        return values[np.isfinite(values)]

    @cached_property
    def phase(self) -> int | None:
        for index, (key, base) in enumerate(zip(self.keys, self.bases, strict=True)):
            if key in _PHASE_KEYS or (base == "rad" and index != self.recording.signal_index):
                return index
        if len(self.channels) != 2 or self.recording.rate_hz is not None or not self.unnamed:
            return None
        # Of two columns with no names and no rate, the only one that runs round the cycle.
        ranges = [(v.min(initial=0), v.max(initial=0)) for v in map(self.head, (0, 1))]
        found = [i for i, (low, high) in enumerate(ranges) if low >= 0 and 330 < high <= 360]
        return found[0] if len(found) == 1 else None

    @cached_property
    def magnitude(self) -> int | None:
        if self.recording.signal_index is not None:
            return self.recording.signal_index
        charges = (i for i in self.sized if (self.channels[i].unit or "").endswith("C"))
        found = map(self.signals.intersection, (charges, self.sized, self.either, self.signals))
        return next((min(each) for each in found if len(each) == 1), None)

    @cached_property
    def times_s(self) -> Floats | None:
        if self.recording.times_s is not None:
            return self.recording.times_s
        clocks = (i for i in self.named(TIME_KEYS.__contains__) if self.bases[i] == "s")
        return next((self.channels[index].in_si().values for index in clocks), None)

    def phases_deg(self) -> Floats | None:
        if self.phase is None or np.isnan(values := self.channels[self.phase].values).all():
            return None
        if self.bases[self.phase] == "rad":
            values = np.degrees(self.channels[self.phase].in_si().values, dtype=np.float64)
        elif (largest := np.nanmax(np.abs(values))) <= 2 * np.pi:
            raise InputError(
                f"{self.recording.place(self.phase)} states no unit and never passes {largest:.3g},"
                ' so it may be in radians or cycles; title it "phase (deg)" or "phase (rad)".'
            )
        return np.where(np.isinf(values), np.nan, values).astype(np.float64).round(9) % 360

    def magnitude_and_voltage(self) -> tuple[Channel, Channel | None]:
        """In SI."""
        recording = self.recording
        if self.magnitude is None and self.unnamed and self.channels[1:]:
            raise InputError(
                f"{recording.source}: its columns have no names. Add a first line such as "
                '"amplitude (mV),phase (deg)", or name them with --columns.'
            )
        index = recording.signal_position() if self.magnitude is None else self.magnitude
        place, magnitude = recording.place(index), self.channels[index].in_si()
        if index == self.phase:
            raise InputError(f"{place} is the phase; choose the magnitude with --channel.")
        _require_linear(magnitude.unit, place)
        if recording.voltage_index is not None:
            return magnitude, recording.voltage()
        named = [self.channels[other] for other in self.voltages if other != index]
        return magnitude, named[0].in_si() if len(named) == 1 else None

    def sensors(self) -> tuple[np.ndarray, list[str | None]]:
        """An index for each row into the sensors' names. A single sensor needs none."""
        length = len(self.channels[0])
        codes, names = self.recording.sensors or (np.zeros(length, np.intp), [])
        for index in self.named(SENSOR_KEYS.__contains__):
            if index != self.phase and not self.channels[index].unit and not names:
                numbers, codes = np.unique(self.channels[index].values, return_inverse=True)
                names = [f"{number:g}".replace("nan", "") for number in numbers]
        if len(names) > _MOST_SENSORS:
            raise InputError(
                f"{self.recording.source}: its channel column names {len(names):,} sensors, "
                f"and the limit is {_MOST_SENSORS}; split the file, or rename the column if it is "
                "something else."
            )
        if sum(map(bool, names)) < 2:
            return np.zeros(length, np.intp), [None]
        return codes[:length], [*names]


def _pulse_lists(columns: _Columns, *, stated: bool) -> list[PulseList]:
    """Rows of zero magnitude are no pulses."""
    magnitude, voltage = columns.magnitude_and_voltage()
    sizes, times_s, phases_deg = magnitude.values, columns.times_s, columns.phases_deg()
    if times_s is None and phases_deg is None and not stated:
        raise InputError(
            f'{columns.recording.source}: a pulse list needs a column such as "time (s)" or '
            '"phase (deg)", and a waveform needs its times or --rate HZ.'
        )
    codes, names = columns.sensors()
    needed = [values for values in (sizes, times_s, phases_deg) if values is not None]
    whole = np.isfinite(needed).all(axis=0) & np.array([name != "" for name in names])[codes]
    rows = np.flatnonzero(whole & (sizes != 0))
    if times_s is not None:
        rows = rows[np.argsort(times_s[rows], kind="stable")]

    def of_sensor(name: str | None) -> PulseList:
        own = rows[codes[rows] == names.index(name)]
        return PulseList(
            magnitudes=sizes[own].astype(np.float64),
            unit=magnitude.unit or "",
            times_s=None if times_s is None else times_s[own].astype(np.float64),
            phases_deg=None if phases_deg is None else phases_deg[own],
            voltages=voltage.values[own].astype(np.float64) if voltage else None,
            voltage_unit=(voltage.unit or "") if voltage else "",
            channel=name,
            incomplete_rows=int(np.count_nonzero(~whole)),
            phase_assumed=columns.unnamed and phases_deg is not None,
        )

    return list(map(of_sensor, _in_phase_order([name for name in names if name != ""])))


def _listed_cells(columns: _Columns) -> Pattern | None:
    """A pattern written with a row for each cell: its phase, magnitude and count."""
    counted = columns.named(_COUNT_KEYS.__contains__)
    if not counted or columns.times_s is not None or (phases_deg := columns.phases_deg()) is None:
        return None
    count, magnitude = columns.channels[counted[0]], columns.magnitude_and_voltage()[0]
    cells = np.array([count.values, phases_deg, np.abs(magnitude.values)], np.float64)
    counts, phases, sizes = cells[:, np.isfinite(cells).all(axis=0)]
    if not len(counts) or counts.min() < 0:
        raise InputError(f'{columns.recording.source}: "{count.name}" must hold counts of pulses.')
    width_deg, height = (float(min(np.diff(np.unique(v)), default=0)) for v in (phases, sizes))
    return Pattern(
        counts=counts,
        phases_deg=phases,
        width_deg=width_deg,
        lows=np.maximum(sizes - height / 2, 0),
        highs=sizes + height / 2,
        unit=magnitude.unit or "",
        per_second=columns.keys[counted[0]] == "pps",
    )


def _require_linear(unit: str | None, place: str) -> None:
    if (unit or "").lower().startswith("db"):
        raise InputError(f"{place} is in {unit}; export linear values, such as mV.")


def _in_phase_order(names: list[str | None]) -> list[str | None]:
    phases = {phase_of(name or ""): name for name in names}
    for order in PHASE_SETS:
        if len(phases) == len(names) and phases.keys() <= set(order):
            return [phases[phase] for phase in order if phase in phases]
    return sorted(names, key=lambda name: (len(name or ""), name))


def _could_be_samples(times_s: Floats) -> bool:
    """Short and nearly even steps, as a waveform has even with gaps or jitter."""
    steps = np.abs(np.diff(times_s[np.isfinite(times_s)]))
    if not steps.any():
        return False
    step = np.median(steps[steps > 0])
    return bool(step < _LONGEST_SAMPLE_S and np.mean(steps < 2 * step) >= 0.9)


def _has_spikes(values: Floats) -> bool:
    """True where a few values lie far from the median, as in a waveform with an offset."""
    deviations = np.abs(values - np.median(values))
    return bool(deviations.max() > 10 * np.median(deviations))
