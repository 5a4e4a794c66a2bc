"""Named arrays and settings, as NumPy, HDF5 and MAT files hold them, to a recording."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from creepage.core.errors import InputError
from creepage.core.options import ReadOptions
from creepage.core.recording import Channel, Grid, Recording
from creepage.core.samples import Samples, Scaled
from creepage.core.units import parse_unit
from creepage.io.formats.rates import is_wanted, left_out
from creepage.io.lazy import MOST_TABLE_COLUMNS, Lazy, Matrix, converter_range
from creepage.io.limits import require_few_channels
from creepage.io.metadata import (
    Metadata,
    setting,
    simulated_flag,
    stated_rate_hz,
    stated_signal_unit,
)
from creepage.io.names import is_time_name, key_of, split_unit
from creepage.io.timing import Timing, looks_like_seconds, timing_of_stored, timing_of_unitless

_POSITION_KEYS = {"distance", "distances", "position", "positions", "depth"}
_AXIS_KEYS = _POSITION_KEYS | {"index", "idx", "sampleindex", "samplenumber"}
_LEAST_SIGNAL = 64
"""A shorter array beside the signal is a setting, and not worth a flag."""


@dataclass(frozen=True, eq=False)
class Named:
    """One array of a file. A name with slashes is a path to it."""

    name: str
    data: Samples
    dtype: np.dtype[Any]
    settings: Metadata = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape if isinstance(self.data, Matrix) else (len(self.data),)

    @property
    def leaf(self) -> str:
        return self.name.rsplit("/", 1)[-1]

    @property
    def group(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def key(self) -> str:
        return key_of(split_unit(self.leaf)[0])

    @property
    def unit(self) -> str | None:
        return stated_signal_unit(self.settings) or split_unit(self.leaf)[1]

    @property
    def start_s(self) -> float | None:
        """The time of the first sample, as oscilloscopes and LabVIEW state it for each channel."""
        stated = setting(self.settings, "xorg", "xorigin", "x0", "t0", "tstart", "wfstartoffset")
        return stated if isinstance(stated, float) and math.isfinite(stated) else None

    @property
    def packing(self) -> tuple[float, float]:
        """The factor and offset of integers, as NetCDF and Keysight's oscilloscopes state them."""
        factor = setting(self.settings, "scalefactor", "yinc")
        if isinstance(factor, float) and self.dtype.kind in "iu":
            return factor, float(setting(self.settings, "addoffset", "yorg") or 0)
        return 1.0, 0.0


class Contents:
    """What a file holds, by paths with slashes: arrays, and the settings of each group."""

    def __init__(self, place: object) -> None:
        self.place, self.arrays = str(place), list[Named]()
        self.groups: dict[str, dict[str, float | str]] = defaultdict(dict)

    def add(self, path: str, array: Any, own: Metadata, transposed: bool = False) -> None:
        """An array of any library: a setting, a signal, a signal for each field, or nothing."""
        shape, dtype = tuple(array.shape), np.dtype(array.dtype)
        if dtype.names and len(shape) == 1:
            for part in dtype.names:
                self._add_vector(part, partial(_field, array, part), shape[0], dtype[part], {})
        elif math.prod(shape) == 1:
            group, _, leaf = path.rpartition("/")
            if (value := scalar_of(array[()] if not shape else array[:1])) is not None:
                self.groups[group].setdefault(leaf, value)
        elif len(shape) == 1:
            self._add_vector(path, array.__getitem__, shape[0], dtype, own)
        elif len(shape) == 2 and all(shape) and dtype.kind in "iuf":
            matrix = Matrix(
                array, self.place, transposed=shape[0] == 1 if 1 in shape else transposed
            )
            self.arrays.append(Named(path, matrix.column(0) if 1 in shape else matrix, dtype, own))

    def _add_vector(self, path: str, cut: Any, length: int, dtype: np.dtype, own: Metadata) -> None:
        if dtype.kind == "M" and length:
            cut, own = partial(_elapsed_s, cut, cut(slice(0, 1))), {"unit": "s"}
        if dtype.kind in "iufM" and length:
            self.arrays.append(Named(path, Lazy(cut, length, self.place), dtype, own))

    def recording(self, format: str, options: ReadOptions) -> Recording:
        """An array inherits the settings of its groups. Those without arrays are the file's."""
        arrays, with_data, seen = [], {""}, defaultdict(set)
        for array in self.arrays:
            settings, group = dict(array.settings), array.name
            while group := group.rpartition("/")[0]:
                settings = {**settings, **self.groups[group], **settings}
                with_data.add(group)
            arrays.append(replace(array, settings=settings))
        for group in self.groups.keys() - with_data:
            for name, value in self.groups[group].items():
                seen[name].add(value)
        agreed = {name: values.pop() for name, values in sorted(seen.items()) if len(values) == 1}
        return _recording(arrays, agreed | self.groups[""], self.place, format, options)


def _field(array: Any, name: str, part: slice) -> Any:
    return array[part][name]


def _elapsed_s(cut: Any, first: Any, part: slice) -> Any:
    return (cut(part) - first) / np.timedelta64(1, "s")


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


def _recording(
    arrays: Sequence[Named], settings: Metadata, place: str, format: str, options: ReadOptions
) -> Recording:
    """The largest array, or the one that `--channel` names, with those that share an axis."""
    clocks = [array for array in arrays if _is_clock(array)]
    signals = [array for array in arrays if not _is_clock(array) and not _is_axis(array)]
    if not signals:
        raise InputError(f"{place} holds no array of real numbers in one or two dimensions.")
    wanted = [a for a in signals if is_wanted(a.name, options) or is_wanted(a.leaf, options)]
    main = max(wanted or signals, key=lambda array: math.prod(array.shape))
    stated_hz = stated_rate_hz(main.settings) or stated_rate_hz(settings)
    fitting = [clock for clock in clocks if clock.shape[0] in main.shape]
    clock = max(fitting, key=lambda clock: clock.group == main.group, default=None)
    timing = Timing(stated_hz) if clock is None else clock_timing(clock, stated_hz)
    kept = [array for array in signals if _belongs(array, main, clock, clocks, stated_hz)]
    kept.sort(key=lambda array: len(array.shape), reverse=True)
    leaves = Counter(array.leaf for array in signals)
    channels, grid = list[Channel](), None
    for array in kept:
        # A unit for the whole file is not that of a reference beside the signal.
        reference = array.shape != main.shape or (array.key == "voltage" and len(kept) > 1)
        unit = array.unit or (None if reference else stated_signal_unit(settings))
        name = array.leaf if leaves[array.leaf] == 1 else array.name
        (factor, offset), times = array.packing, len(clock.data) if clock else 0
        columns = [c.scaled(factor, unit, offset) for c in channels_of(array, name or None, times)]
        if array is main and isinstance(array.data, Matrix):
            grid = _grid(array, unit, arrays)
            if clock is None and _leads_with_time(columns):
                timing = timing_of_unitless(columns.pop(0).samples, stated_hz, "the first column")
        channels += (replace(column, start_s=array.start_s) for column in columns)
    others = [a.name for a in signals if a not in kept and math.prod(a.shape) >= _LEAST_SIGNAL]
    texts = (value for own in (settings, *(a.settings for a in arrays)) for value in own.values())
    return timing.recording(
        channels=tuple(channels),
        format=format,
        grid=grid,
        attributes={**settings, **main.settings},
        flags=simulated_flag(texts) | ({} if wanted else left_out(others)),
        notes=(f"An array of {main.shape[0]:,} by {main.shape[-1]:,}.",) * (grid is not None),
    )


def clock_timing(clock: Named, stated_hz: float | None) -> Timing:
    unit = parse_unit((clock.unit or "").partition(" since ")[0])
    if unit is not None and unit.base == "s":
        return timing_of_stored(clock.data, unit.factor, stated_hz)
    return timing_of_unitless(clock.data, stated_hz, f'"{clock.name}"')


def _is_clock(array: Named) -> bool:
    return len(array.shape) == 1 and (is_time_name(array.leaf) or array.dtype.kind == "M")


def _is_axis(array: Named) -> bool:
    return len(array.shape) == 1 and _position_key(array) in _AXIS_KEYS


def _position_key(array: Named) -> str:
    bare = array.key.removesuffix("m")
    return bare if bare in _POSITION_KEYS else array.key


def _belongs(
    array: Named, main: Named, clock: Named | None, clocks: list[Named], rate_hz: float | None
) -> bool:
    own_clock = any(other.group == array.group and other is not clock for other in clocks)
    if array.group != main.group and own_clock:
        return False
    if stated_rate_hz(array.settings) not in (None, rate_hz) and len(main.shape) == 1:
        return False
    return array.shape == main.shape or (len(array.shape) == 1 and array.shape[0] in main.shape)


def channels_of(array: Named, name: str | None, times: int) -> list[Channel]:
    """Time runs along the side of a matrix that is `times` long, or else along the longer one."""
    limits, matrix = converter_range(array.dtype), array.data
    if not isinstance(matrix, Matrix):
        return [Channel(name, None, matrix, limits)]
    if len(matrix) != (times or max(matrix.shape)):
        matrix = matrix.transpose()
    require_few_channels(matrix.shape[1], matrix.place)
    return [Channel(None, None, matrix.column(index), limits) for index in range(matrix.shape[1])]


def _leads_with_time(columns: list[Channel]) -> bool:
    first = columns[0].samples
    return len(columns) <= MOST_TABLE_COLUMNS and looks_like_seconds(first.read(0, 1 << 16))


def _grid(matrix: Named, unit: str | None, arrays: Sequence[Named]) -> Grid:
    rows = matrix.data if matrix.packing == (1, 0) else Scaled(matrix.data, *matrix.packing)
    grid = Grid(rows, matrix.shape[1], unit)
    for axis in arrays:
        metres = _position_key(axis) != axis.key or axis.unit == "m"
        if metres and _position_key(axis) in _POSITION_KEYS and axis.shape == matrix.shape[1:]:
            positions = axis.data.read(0, len(axis.data))
            spacing_m = float(positions[-1] - positions[0]) / (len(positions) - 1)
            return replace(grid, spacing_m=spacing_m, first_position_m=float(positions[0]))
    return grid
