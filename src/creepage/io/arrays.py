"""Named arrays and settings, as NumPy, HDF5 and MAT files hold them, to a recording."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from creepage.core.errors import InputError
from creepage.core.recording import Channel, Grid, Recording
from creepage.core.samples import ArraySamples, Samples
from creepage.core.units import parse_unit
from creepage.io.lazy import Matrix, MatrixColumn, Vector, converter_range
from creepage.io.limits import require_few_channels
from creepage.io.names import INDEX_KEYS, TIME_KEYS, key_of, split_unit
from creepage.io.settings import Settings, simulated_flag, stated_rate_hz, stated_signal_unit
from creepage.io.timebase import ASSUMED_SECONDS, Timing, looks_like_seconds, timing_of_stored

_POSITION_KEYS = {"distance", "distances", "position", "positions", "depth"}
_MOST_TABLE_COLUMNS = 16
"""A wider array is an image of pulses or positions, whose first column is never time."""


@dataclass(frozen=True)
class Named:
    """One array of a file. A name with slashes or dots is a path to it."""

    name: str | None
    data: Samples
    dtype: np.dtype[Any]
    settings: Settings = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape if isinstance(self.data, Matrix) else (len(self.data),)

    @property
    def leaf(self) -> str:
        return (self.name or "").rsplit("/", 1)[-1]

    @property
    def key(self) -> str:
        return key_of(split_unit(self.leaf)[0])

    @property
    def unit(self) -> str | None:
        return stated_signal_unit(self.settings) or split_unit(self.leaf)[1]


def named_arrays(
    name: str | None, array: Any, place: str, settings: Settings, *, transposed: bool = False
) -> list[Named]:
    """What can be a signal in an array of any library: itself, its fields, or nothing."""
    shape, dtype = tuple(array.shape), np.dtype(array.dtype)
    if dtype.names and len(shape) == 1:
        return [
            Named(part, Vector(array, shape[0], place, part), dtype[part])
            for part in dtype.names
            if dtype[part].kind in "iufM"
        ]
    if dtype.kind not in "iufM" or len(shape) not in (1, 2) or math.prod(shape) < 2:
        return []
    if len(shape) == 1:
        return [Named(name, Vector(array, shape[0], place), dtype, settings)]
    matrix = Matrix(array, place, transposed=transposed)
    if 1 not in shape:
        return [Named(name, matrix, dtype, settings)]
    column = MatrixColumn(matrix if matrix.shape[1] == 1 else matrix.transpose(), 0)
    return [Named(name, column, dtype, settings)]


def scalar_of(value: Any) -> float | str | None:
    """A single number or text of any library as a Python one; None for anything else."""
    array = np.asarray(value)
    if array.size != 1:
        return None
    item = array.reshape(-1)[0]
    if isinstance(item, bytes):
        return item.decode(errors="replace").strip("\0 ")
    if isinstance(item, str):
        return str(item).strip("\0 ")
    return float(item) if array.dtype.kind in "iufb" else None


def recording_of(arrays: Sequence[Named], settings: Settings, place: str, format: str) -> Recording:
    """The largest array, with those that share an axis with it."""
    clocks = [
        a for a in arrays if len(a.shape) == 1 and (a.key in TIME_KEYS or a.dtype.kind == "M")
    ]
    signals = [a for a in arrays if not any(a is clock for clock in clocks) and not _is_axis(a)]
    if not signals:
        raise InputError(f"{place} holds no array of real numbers in one or two dimensions.")
    main = max(signals, key=lambda array: math.prod(array.shape))
    settings = {**settings, **main.settings}
    clock = next((c for c in clocks if c.shape[0] in main.shape), None)
    stated_hz = stated_rate_hz(settings)
    kept = [a for a in signals if _belongs(a, main, stated_hz)]
    kept.sort(key=lambda array: len(array.shape), reverse=True)
    shared_unit = stated_signal_unit(settings)
    channels, grid = [], None
    timing = Timing(stated_hz) if clock is None else _timing(clock, stated_hz)
    for array in kept:
        # A unit for the whole file is not that of a reference beside the signal.
        reference = array is not main and len(main.shape) == 2
        reference |= array.key == "voltage" and len(kept) > 1
        unit = array.unit or (None if reference else shared_unit)
        name = array.leaf if sum(a.leaf == array.leaf for a in kept) == 1 else array.name
        if not isinstance(array.data, Matrix):
            channels.append(Channel(name or None, unit, array.data, converter_range(array.dtype)))
            continue
        columns = _columns(array, unit, clock, place)
        if array is main:
            grid = _grid(array.data, unit, arrays)
            if clock is None and stated_hz is None and _leads_with_time(columns):
                timing = timing_of_stored(columns.pop(0).samples).flagged(ASSUMED_SECONDS)
        channels += columns
    left_out = [a.name or "" for a in signals if not any(a is k for k in kept)]
    notes = [f"Left out, being of another length or rate: {', '.join(left_out[:12])}."] * bool(
        left_out
    )
    if grid:
        notes.append(
            f"An array of {main.shape[0]:,} by {main.shape[1]:,}; channels are numbered along the side that is not time."
        )
    recording = Recording(
        channels=tuple(channels),
        rate_hz=None,
        format=format,
        grid=grid,
        attributes=settings,
        flags=simulated_flag(
            v for s in (settings, *(a.settings for a in arrays)) for v in s.values()
        ),
        notes=tuple(notes),
    )
    return timing.applied_to(recording)


def _is_axis(array: Named) -> bool:
    return len(array.shape) == 1 and _position_key(array) in _POSITION_KEYS | (
        INDEX_KEYS - {"samples", "sample", "record", "points", "scan", "id"}
    )


def _position_key(array: Named) -> str:
    return (
        array.key.removesuffix("m") if array.key.removesuffix("m") in _POSITION_KEYS else array.key
    )


def _belongs(array: Named, main: Named, rate_hz: float | None) -> bool:
    if stated_rate_hz(array.settings) not in (None, rate_hz) and len(main.shape) == 1:
        return False
    return array.shape == main.shape or (len(array.shape) == 1 and array.shape[0] in main.shape)


def _timing(clock: Named, stated_hz: float | None) -> Timing:
    if clock.dtype.kind == "M" and isinstance(clock.data, Vector):
        stamps = clock.data.stored(0, len(clock.data))
        seconds = (stamps - stamps[0]) / np.timedelta64(1, "s")
        return timing_of_stored(ArraySamples(seconds), 1.0, stated_hz)
    unit = parse_unit(clock.unit)
    if unit is not None and unit.base == "s":
        return timing_of_stored(clock.data, unit.factor, stated_hz)
    if stated_hz is not None:
        timing = timing_of_stored(clock.data, 1.0, stated_hz)
        return Timing(stated_hz) if "rate_mismatch" in timing.flags else timing
    head = clock.data.read(0, min(len(clock.data), 4096))
    if (head == np.rint(head)).all():
        return Timing(
            notes=(f'"{clock.name}" holds whole numbers in no stated unit, so gives no rate.',)
        )
    return timing_of_stored(clock.data).flagged(ASSUMED_SECONDS)


def _columns(array: Named, unit: str | None, clock: Named | None, place: str) -> list[Channel]:
    matrix = array.data
    assert isinstance(matrix, Matrix)
    length = max(matrix.shape) if clock is None else len(clock.data)
    if len(matrix) != length:
        matrix = matrix.transpose()
    require_few_channels(matrix.shape[1], place)
    limits = converter_range(array.dtype)
    return [Channel(None, unit, MatrixColumn(matrix, i), limits) for i in range(matrix.shape[1])]


def _leads_with_time(columns: list[Channel]) -> bool:
    first = columns[0].samples
    return len(columns) <= _MOST_TABLE_COLUMNS and looks_like_seconds(
        first.read(0, min(len(first), 1 << 16))
    )


def _grid(matrix: Matrix, unit: str | None, arrays: Sequence[Named]) -> Grid:
    grid = Grid(matrix, matrix.shape[1], unit)
    for axis in arrays:
        metres = _position_key(axis) != axis.key or axis.unit == "m"
        if metres and _position_key(axis) in _POSITION_KEYS and axis.shape == matrix.shape[1:]:
            positions = axis.data.read(0, len(axis.data))
            spacing_m = float(positions[-1] - positions[0]) / (len(positions) - 1)
            return replace(grid, spacing_m=spacing_m, first_position_m=float(positions[0]))
    return grid
