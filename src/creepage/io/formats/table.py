"""A table as a recording: its time or index columns, and its signals."""

import re
from contextlib import suppress
from dataclasses import replace
from math import isclose
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from creepage.core.errors import InputError
from creepage.core.options import ReadOptions
from creepage.core.recording import Channel, Recording
from creepage.core.samples import ArraySamples
from creepage.core.units import parse_unit
from creepage.io.formats.pattern import pattern_in, pattern_recording
from creepage.io.history.assets import lists_assets
from creepage.io.lazy import grid_of
from creepage.io.metadata import START_TIME, stated_rate_hz, stated_signal_unit
from creepage.io.names import AXIS_KEYS, INDEX_KEYS, TIME_KEYS
from creepage.io.pulse_list import SENSOR_KEYS
from creepage.io.table import Column, Table, read_table
from creepage.io.table.kinds import DATE, NUMBER, TEXT, column_kind
from creepage.io.timing import (
    ASSUMED_SECONDS,
    Timing,
    irregular_timing,
    is_counter,
    looks_like_seconds,
    timing_of,
    timing_of_unitless,
)

_DIGITAL_LINE = re.compile(r"(.*[_ ])?D\d\d?")
_PULSE_KEYS = re.compile(r"phase(angle|deg)?|angle|q|(apparent)?charge|magnitude")
_OF_READINGS = "It lists assets, so it may be a table of readings: `creepage assess` grades those."
_DURATION = re.compile("dur|width|rise|fall|delay|period|interval")
_CALENDAR = re.compile("date|datum|stamp|stempel|unix|epoch|utc")
_UNKNOWN_TIME = re.compile(rf"(?i)({'|'.join(sorted(TIME_KEYS))}) ?[(\[<{{]")
_DAY_S = 86400

Values = NDArray[np.float64]
Numbers = dict[Column, Values]


def read_table_recording(path: Path, options: ReadOptions) -> Recording:
    table = read_table(path, options, recorded=True)
    if (pattern := pattern_in(table)) and pattern.labelled:
        return pattern_recording(pattern, table)
    kinds = {column: column_kind(column.cells) for column in table.columns}
    numeric, dates, worded = ([c for c in kinds if kinds[c] == k] for k in (NUMBER, DATE, TEXT))
    if (len(worded) > max(2, len(numeric)) and not (numeric and dates)) or (worded and not numeric):
        raise InputError(f"{path} holds no waveform: its columns are mostly text.")
    times, counts, signals = _roles({c: table.numbers(c) for c in numeric}, bool(dates))
    if not signals:
        raise InputError(f"{path} holds no column of numbers beside its time or index.")
    # Elapsed time with a unit comes first, then a date, then a bare number.
    clock = next(iter([*(column for column in times if column.unit), *dates, *times]), None)
    if clock is None and len(signals) > 1 and _is_frequency(first := next(iter(signals))):
        raise InputError(f"{path} holds no waveform: {first} makes it a table over frequency.")
    length = max(map(filled_length, signals.values()))
    # An oscilloscope may end on a time without a value. More is a sensor that fell silent.
    length = length if len(table) - length <= 2 else len(table)
    stated_hz = stated_rate_hz(table.settings)
    if clock is None:
        timing = _counted_timing(counts[:length], stated_hz, stated_hz or options.rate_hz)
    else:
        timing = _clock_timing(table, clock, times, length, stated_hz)
    if timing.times_s is not None and _is_pulse_list(list(signals), timing.times_s):
        assumed = ASSUMED_SECONDS if ASSUMED_SECONDS.keys() & timing.flags else {}
        timing = irregular_timing(timing.times_s).flagged(assumed)
    shared_unit = stated_signal_unit(table.settings)
    shared_unit = shared_unit if table.format == "Parquet" or len(signals) == 1 else None
    channels = tuple(
        Channel(_name(c), c.unit or shared_unit, ArraySamples(v[:length]), None, _start_s(c, times))
        for c, v in signals.items()
    )
    unused = ", ".join([str(c) for c in kinds if c not in signals and c is not clock][:12])
    notes = [f"Time is from {clock}."] * bool(clock) + [_OF_READINGS] * lists_assets(table)
    return timing.recording(
        channels=channels,
        format=table.format,
        encoding=table.encoding,
        grid=grid_of(channels),
        pattern=pattern,
        sensors=next((table.categories(c) for c in worded if c.key in SENSOR_KEYS), None),
        attributes={**table.settings, **_start(table, dates)},
        flags=table.flags,
        notes=(*table.notes, *notes, *[f"Not signals: {unused}."] * bool(unused)),
    )


def filled_length(values: Values) -> int:
    """The length without the empty cells at the end."""
    return len(values) - (int(np.argmin(np.isnan(values[::-1]))) if np.isnan(values[-1]) else 0)


def _start(table: Table, dates: list[Column]) -> dict[str, str]:
    """The time of the first row, where its day and month are beyond doubt."""
    if dates:
        first = replace(table, columns=tuple(dates)).rows(slice(1))
        with suppress(InputError, ValueError):
            return {START_TIME: str(first.times(first.columns[0])[0])}
    return {}


def _is_frequency(column: Column) -> bool:
    unit = parse_unit(column.unit)
    return column.key.startswith("freq") or (unit is not None and unit.base == "Hz")


def _is_digital(column: Column, values: Values) -> bool:
    return bool(_DIGITAL_LINE.fullmatch(column.name or "") and np.isin(values, (0, 1)).all())


def _is_pulse_list(signals: list[Column], times_s: Values) -> bool:
    """True for unevenly timed pulses, whose bursts could pass for even samples with gaps."""
    units = (parse_unit(column.unit) for column in signals)
    charged = any(unit and unit.base == "C" for unit in units)
    if not (charged or any(_PULSE_KEYS.fullmatch(column.key) for column in signals)):
        return False
    steps = np.diff(times_s[np.isfinite(times_s)])
    return len(steps) > 1 and bool(np.ptp(steps) > 0.5 * abs(np.median(steps)))


def _name(column: Column) -> str | None:
    """`Current` for `Current (mA)`; a name such as `current_mA` stays whole."""
    return column.name if (column.name or "")[-1:].isalnum() else column.label or None


def _roles(values: Numbers, dated: bool) -> tuple[Numbers, Values, Numbers]:
    """The columns of times, the numbers of the rows if a column counts them, and the signals."""
    times = {column: numbers for column, numbers in values.items() if _is_time(column)}
    rest, timed = [column for column in values if column not in times], bool(times or dated)
    counted = len(rest) > 1 and _counts_rows(rest[0], values[rest[0]], timed)
    counts = values[rest.pop(0)] if counted else np.empty(0)
    if not timed and rest[1:] and rest[0].unit is None and looks_like_seconds(values[rest[0]]):
        times = {(clock := rest.pop(0)): values[clock]}
    return times, counts, {c: values[c] for c in rest if not _is_digital(c, values[c])}


def _clock_timing(
    table: Table, clock: Column, times: Numbers, length: int, stated_hz: float | None
) -> Timing:
    if clock not in times or _counts_days_or_epoch(clock, times[clock]):
        return timing_of(_elapsed_s(table.times(clock, relative=True)[:length]), stated_hz)
    # Oscilloscopes export channels side by side, each with a time column of its own.
    for other in (column for column in times if column is not clock and column.name == clock.name):
        both = np.isfinite(times[other] + times[clock])
        if both.any() and not isclose(
            *(np.ptp(times[c][both]) for c in (other, clock)), rel_tol=0.01
        ):
            raise InputError(
                f"{table.source}: the time columns {clock.position} and {other.position} "
                "run at different rates; export each to its own file."
            )
    own = times[clock][:length]
    if unit := parse_unit(clock.unit or (clock.key if clock.key.startswith("sec") else None)):
        return timing_of(own if unit.factor == 1 else own * unit.factor, stated_hz)
    if clock.unit or _UNKNOWN_TIME.match(clock.label):
        return Timing(stated_hz, notes=(f"The unit of {clock} is unknown, so it gives no rate.",))
    return timing_of_unitless(ArraySamples(own), stated_hz, str(clock))


def _counted_timing(counts: Values, stated_hz: float | None, rate_hz: float | None) -> Timing:
    """Jumps in a row counter are gaps, once a rate is known."""
    if rate_hz is None or len(counts) < 3:
        return Timing(stated_hz)
    timing = timing_of(counts / (np.nanmedian(np.diff(counts)) * rate_hz))
    return replace(timing, rate_hz=stated_hz) if timing.segment_starts else Timing(stated_hz)


def _start_s(signal: Column, times: Numbers) -> float | None:
    """By the nearest time column on its left, where channels have one each."""
    left = [column for column in times if column.position < signal.position]
    if len(times) < 2 or not left or np.isnan(first := times[left[-1]][0]):
        return None
    # As for the rate, only a column of fractions may leave its unit unsaid.
    unit = parse_unit(left[-1].unit or ("s" if (times[left[-1]][:99] % 1).any() else None))
    return float(first) * unit.factor if unit else None


def _is_time(column: Column) -> bool:
    unit = parse_unit(column.unit)
    if unit is not None and unit.base == "s":
        leads = column.position <= 2 and not _DURATION.search(column.key)
        return leads or column.key in TIME_KEYS
    # A capital T further right is a temperature.
    named = column.key in TIME_KEYS and (column.name != "T" or column.position == 1)
    return (named and unit is None) or bool(
        _UNKNOWN_TIME.match(column.label) and column.position == 1
    )


def _counts_rows(column: Column, values: Values, timed: bool) -> bool:
    if column.key in INDEX_KEYS | AXIS_KEYS or column.key.startswith("unnamed"):
        return is_counter(values, least=1)
    return column.unit is None and (column.position == 1 or not timed) and is_counter(values)


def _counts_days_or_epoch(column: Column, values: Values) -> bool:
    """A date that a spreadsheet saved as its serial number, or Unix time."""
    if column.unit or not _CALENDAR.search(column.key) or np.isnan(values).all():
        return False
    first = np.nanmin(values)
    whole = np.array_equal(values, np.rint(values), equal_nan=True)
    serial = 3e4 < first < 7e4 and not whole and np.nanmax(values[:20]) - first < 1
    return bool(serial or any(1e9 < first / 1000**power < 4e9 for power in range(4)))


def _elapsed_s(stamps: NDArray[np.datetime64]) -> Values:
    seconds: Values = (stamps - stamps[np.argmin(np.isnat(stamps))]) / np.timedelta64(1, "s")
    # Times of day without a date start again at midnight.
    midnights = np.diff(seconds) < -0.9 * _DAY_S
    if midnights.any() and np.nanmax(np.abs(seconds)) < _DAY_S:
        seconds[1:] += _DAY_S * np.cumsum(midnights)
    return seconds
