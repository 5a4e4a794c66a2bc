"""Arrays that stay in their files, seen as `Samples`."""

import math
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from creepage.core.errors import InputError
from creepage.core.recording import Channel, Grid
from creepage.core.samples import Floats, SideBySide, as_floats
from creepage.io.files import reading

TILE_VALUES = 1 << 22
"""How many values of a matrix are held at a time to serve its channels."""
MOST_TABLE_COLUMNS = 16
"""A wider array is an image of pulses or positions."""
SEEK_BYTES = 1 << 14  # Skipping fewer bytes is slower than reading them.
_ALL = slice(None)


class OpenFile:
    """A file that is read at offsets, from any thread, and closed once nothing refers to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stream = path.open("rb")
        self._lock = threading.Lock()
        weakref.finalize(self, self.stream.close)

    def fill(self, array: NDArray[Any], offset: int) -> None:
        with self._lock:
            self.stream.seek(offset)
            count = self.stream.readinto(array.reshape(-1).view(np.uint8))
        if count != array.nbytes:
            raise InputError(f"{self.path} became shorter while it was being read.")


@dataclass(frozen=True)
class RawArray:
    """A row-major array in a file. Unlike a memory map, it leaves nothing resident."""

    file: OpenFile
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def __getitem__(self, where: slice | tuple[slice, slice]) -> NDArray[Any]:
        rows, columns = where if isinstance(where, tuple) else (where, _ALL)
        start, stop, _ = rows.indices(self.shape[0])
        count, width = max(0, stop - start), math.prod(self.shape[1:])
        first, last, _ = columns.indices(width)
        size = self.dtype.itemsize
        if (width - (last - first)) * size < SEEK_BYTES:
            block = np.empty((count, *self.shape[1:]), self.dtype)
            self.file.fill(block, self.offset + start * width * size)
            return block if block.ndim == 1 else block[:, columns]
        block = np.empty((count, last - first), self.dtype)
        for row, values in enumerate(block, start):
            self.file.fill(values, self.offset + (row * width + first) * size)
        return block


@dataclass(frozen=True, eq=False)
class Lazy:
    """Samples that `cut` fetches, a slice at a time."""

    cut: Callable[[slice], NDArray[Any]]
    length: int
    place: str

    def __len__(self) -> int:
        return self.length

    def read(self, start: int, stop: int) -> Floats:
        with reading(self.place):
            return as_floats(self.cut(slice(min(start, self.length), min(stop, self.length))))


class Matrix:
    """The rows of a two-dimensional array of any library that can be sliced, or its transpose."""

    def __init__(self, array: Any, place: str, *, transposed: bool = False) -> None:
        self._array, self.place, self._transposed = array, place, transposed
        self.shape: tuple[int, int] = tuple(array.shape[:: -1 if transposed else 1])
        self._tile: tuple[slice | None, NDArray[Any]] = (None, np.empty(0))

    def __len__(self) -> int:
        return self.shape[0]

    def transpose(self) -> Matrix:
        return Matrix(self._array, self.place, transposed=not self._transposed)

    def read(self, start: int, stop: int) -> Floats:
        return Lazy(self._cut, len(self), self.place).read(start, stop)

    def column(self, index: int) -> Lazy:
        return Lazy(partial(self._part_of_column, index), len(self), self.place)

    def _part_of_column(self, index: int, rows: slice) -> NDArray[Any]:
        """The last rows read are kept, since the column's neighbours often follow."""
        step, only = max(1, TILE_VALUES // self.shape[1]), slice(index, index + 1)
        long = rows.stop - rows.start > step
        if self.shape[1] == 1 or (self._transposed and (long or self.shape[1] <= 64)):
            return self._cut(rows, only)[:, 0]
        if long:
            parts = (
                slice(at, min(at + step, rows.stop)) for at in range(rows.start, rows.stop, step)
            )
            return np.concatenate([self._cut(part, only)[:, 0].copy() for part in parts])
        kept, tile = self._tile
        if kept != rows:
            self._tile = rows, (tile := self._cut(rows))
        return np.ascontiguousarray(tile[:, index])

    def _cut(self, rows: slice, columns: slice = _ALL) -> NDArray[Any]:
        return self._array[columns, rows].T if self._transposed else self._array[rows, columns]


def converter_range(dtype: np.dtype[Any]) -> tuple[float, float] | None:
    """The limits of an 8- or 16-bit integer. Wider types are containers, not converters."""
    if dtype.kind not in "iu" or dtype.itemsize > 2:
        return None
    return float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)


def grid_of(channels: Sequence[Channel]) -> Grid | None:
    """Many channels are positions or pulses, and are also read as one array."""
    if len(channels) <= MOST_TABLE_COLUMNS:
        return None
    return Grid(SideBySide([c.samples for c in channels]), len(channels), channels[0].unit)
