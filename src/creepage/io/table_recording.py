"""A table as a recording: which column is time, which only counts, and which are signals."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from creepage.core.errors import InputError
from creepage.core.options import ReadOptions
from creepage.core.recording import Channel, Grid, Recording
from creepage.core.samples import ArraySamples
from creepage.core.units import parse_unit
from creepage.io.lazy import MOST_TABLE_COLUMNS, Stacked
from creepage.io.names import AXIS_KEYS, INDEX_KEYS, TIME_KEYS
from creepage.io.settings import stated_rate_hz, stated_signal_unit
from creepage.io.table import Column, Table, read_table
from creepage.io.table.kinds import DATE, NUMBER, column_kind
from creepage.io.timebase import (
    Timing,
    irregular_timing,
    is_counter,
    looks_like_seconds,
    timing_of,
    timing_of_unitless,
)

_DIGITAL_LINE = re.compile(r"(.*[_ ])?D\d\d?")
_PULSE_KEYS = re.compile(r"phase(angle|deg)?|angle|q|(apparent)?charge|magnitude")


def read_table_recording(path: Path, options: ReadOptions) -> Recording:
    return table_recording(read_table(path, options), options)


def table_recording(table: Table, options: ReadOptions) -> Recording:
    table = without_cut_row(table)
    kinds = {column: column_kind(column.cells) for column in table.columns}
    numeric = [column for column, kind in kinds.items() if kind == NUMBER]
    clocks = [c for c, kind in kinds.items() if kind == DATE or (kind == NUMBER and _is_time(c))]
    _require_waveform(table, numeric, clocks, kinds)
    values = {c: table.numbers(c) for c in numeric if c not in clocks}
    counter = _counter(values, named_only=bool(clocks))
    stated_hz = stated_rate_hz(table.settings)
    first = next(iter(values), None)
    if not clocks and first and first is not counter and len(values) > 1:
        clocks = [first] if _leads_with_time(first, values[first]) else []
    if counter is not None and not clocks:
        rest = [column for column in values if column is not counter]
        if len(rest) > 1 and stated_hz is None and _leads_with_time(rest[0], values[rest[0]]):
            clocks = rest[:1]
    signals = {
        column: array
        for column, array in values.items()
        if column not in (*clocks, counter) and not _is_digital(column, array)
    }
    if not signals:
        raise InputError(f"{table.source} holds no signal beside its time or index column.")
    length = max(filled_length(array) for array in signals.values())
    if clocks:
        timing = _timing(table, clocks, kinds, length, stated_hz)
    else:
        timing = _counted_timing(values.get(counter), length, stated_hz, options)  # type: ignore[arg-type]
    if timing.times_s is not None and _is_pulse_list(list(signals), timing.times_s):
        timing = irregular_timing(timing.times_s).flagged(timing.assumptions)
    shared_unit = stated_signal_unit(table.settings) if table.format == "Parquet" else None
    channels = tuple(
        Channel(_name(column), column.unit or shared_unit, ArraySamples(array[:length]))
        for column, array in signals.items()
    )
    unused = [str(c) for c in table.columns if c not in (*signals, *clocks) and kinds[c] != "E"]
    notes = [f"Time is from {clock}." for clock in clocks[:1]]
    notes += [f"Not signals: {', '.join(unused[:12])}."] if unused else []
    recording = Recording(
        channels=channels,
        rate_hz=None,
        format=table.format,
        grid=_grid(channels),
        attributes=table.settings,
        flags=table.flags,
        notes=(*table.notes, *notes),
    )
    return timing.applied_to(recording)


def without_cut_row(table: Table) -> Table:
    """A file that ends without a line break may end within a number: 1.5e-06 becomes 1.5."""
    if not table.unfinished or len(table) < 8:
        return table
    tails = ([str(cell or "").strip() for cell in c.cells[-8:].to_pylist()] for c in table.columns)
    *whole, last = next((tail for tail in reversed(list(tails)) if all(tail[:-1])), ["", ""])
    shapes = {_shape(cell) for cell in whole}
    fixed = len(shapes) == 1 and len(_shape(last)) < len(shapes.pop())
    exponents = all("e" in cell.lower() for cell in whole) and "e" not in last.lower()
    if not (fixed or exponents or last[-1:] in "eE+-") or not any(whole):
        return table
    columns = tuple(replace(column, cells=column.cells[:-1]) for column in table.columns)
    flag = {"truncated": f"The file ends within line {table.lines[-1]:,}, which is left out."}
    return replace(table, columns=columns, lines=table.lines[:-1], flags={**table.flags, **flag})


def _shape(cell: str) -> str:
    """What follows the whole digits, if it is long enough to show a fixed format."""
    shape = re.sub(r"\d", "0", re.sub(r"^[-+]?\d*", "", cell)).replace("+", "-")
    return shape if len(shape) > 1 else ""


def _is_time(column: Column) -> bool:
    unit = parse_unit(column.unit)
    in_seconds = unit is not None and unit.base == "s"
    named = column.key in TIME_KEYS and (in_seconds or column.unit is None) and column.name != "T"
    leads = column.position <= 2 and not re.search("dur|width|rise", column.key)
    return named or (in_seconds and leads) or (column.name == "T" and column.position == 1)


def _leads_with_time(column: Column, values: np.ndarray) -> bool:
    return column.unit is None and looks_like_seconds(values)


def _require_waveform(
    table: Table, numeric: list[Column], clocks: list[Column], kinds: dict[Column, str]
) -> None:
    worded = sum(kind == "T" for kind in kinds.values())
    if not numeric or (not clocks and worded > max(2, len(numeric))):
        raise InputError(f"{table.source} holds no waveform: its columns are mostly text.")
    unit = parse_unit(numeric[0].unit)
    by_frequency = numeric[0].key.startswith("freq") or (unit is not None and unit.base == "Hz")
    if by_frequency and not clocks and len(numeric) > 1:
        raise InputError(
            f"{table.source} holds no waveform: {numeric[0]} shows a table over frequency."
        )


def _counter(values: dict[Column, np.ndarray], named_only: bool) -> Column | None:
    """The first column, if it numbers the rows."""
    if len(values) < 2:
        return None
    column, numbers = next(iter(values.items()))
    if column.key in INDEX_KEYS | AXIS_KEYS or column.key.startswith("unnamed"):
        return column if is_counter(numbers, least=1) else None
    leads = column.unit is None and (column.position == 1 or not named_only)
    return column if leads and is_counter(numbers) else None


def _is_digital(column: Column, values: np.ndarray) -> bool:
    return bool(_DIGITAL_LINE.fullmatch(column.name or "")) and bool(np.isin(values, (0, 1)).all())


def _is_pulse_list(signals: list[Column], times_s: np.ndarray) -> bool:
    """Pulses that come in bursts can pass for even samples with gaps."""
    units = (parse_unit(column.unit) for column in signals)
    charged = any(unit and unit.base == "C" for unit in units)
    if not (charged or any(_PULSE_KEYS.fullmatch(column.key) for column in signals)):
        return False
    steps = np.diff(times_s[np.isfinite(times_s)])
    return len(steps) > 1 and bool(np.ptp(steps) > 0.5 * abs(np.median(steps)))


def filled_length(values: np.ndarray) -> int:
    return len(values) - (int(np.argmin(np.isnan(values[::-1]))) if np.isnan(values[-1]) else 0)


def _timing(
    table: Table,
    clocks: list[Column],
    kinds: dict[Column, str],
    length: int,
    stated_hz: float | None,
) -> Timing:
    numeric = [clock for clock in clocks if kinds[clock] == NUMBER]
    clock = next((c for c in numeric if c.unit), clocks[0])
    if kinds[clock] == DATE:
        stamps = table.times(clock, relative=True)[:length]
        seconds = (stamps - stamps[np.argmin(np.isnat(stamps))]) / np.timedelta64(1, "s")
        if (np.diff(seconds) < -80000).any() and np.nanmax(np.abs(seconds)) < 86400:
            seconds[1:] += 86400 * np.cumsum(np.diff(seconds) < -80000)
        return timing_of(seconds, stated_hz)
    times = table.numbers(clock)[:length]
    for other in numeric:
        if other is not clock and other.name == clock.name:
            _require_same_steps(table, clock, other, length)
    unit = parse_unit(clock.unit or (clock.key if clock.key.startswith("sec") else None))
    if unit is None:
        return timing_of_unitless(ArraySamples(times), stated_hz, str(clock))
    return timing_of(times * unit.factor, stated_hz)


def _require_same_steps(table: Table, clock: Column, other: Column, length: int) -> None:
    ours, theirs = (
        np.diff(table.numbers(column)[: min(length, 1000)]) for column in (clock, other)
    )
    if not np.isclose(np.nansum(ours * (theirs == theirs)), np.nansum(theirs), rtol=0.01, atol=0):
        raise InputError(
            f"{table.source}: the time columns {clock.position} and {other.position} run at "
            "different rates; export each channel to its own file."
        )


def _counted_timing(
    counts: np.ndarray | None, length: int, stated_hz: float | None, options: ReadOptions
) -> Timing:
    """Jumps in a row counter are gaps, once a rate is known."""
    rate_hz = stated_hz or options.rate_hz
    if counts is None or rate_hz is None or length < 3:
        return Timing(stated_hz)
    step = float(np.median(np.diff(counts[:length])))
    timing = timing_of(counts[:length] / (step * rate_hz))
    return replace(timing, rate_hz=stated_hz) if timing.segment_starts else Timing(stated_hz)


def _name(column: Column) -> str | None:
    """`Current` for `Current (mA)`; a name such as `current_mA` stays whole."""
    return (column.label or None) if (column.name or "").endswith((")", "]")) else column.name


def _grid(channels: tuple[Channel, ...]) -> Grid | None:
    if len(channels) <= MOST_TABLE_COLUMNS:
        return None
    return Grid(Stacked([channel.samples for channel in channels]), len(channels), channels[0].unit)
