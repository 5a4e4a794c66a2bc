"""Arrays that stay in their files, seen as `Samples`."""

import math
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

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
_SEEK_BYTES = 1 << 14  # Skipping fewer bytes is slower than reading them.


class OpenFile:
    """A file that is read at offsets, from any thread, and closed once nothing refers to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stream: BinaryIO = path.open("rb")
        self._lock = threading.Lock()
        weakref.finalize(self, self.stream.close)

    def fill(self, array: NDArray[Any], offset: int) -> None:
        with self._lock:
            self.stream.seek(offset)
            count = self.stream.readinto(array.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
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
        rows, columns = where if isinstance(where, tuple) else (where, slice(None))
        start, stop, _ = rows.indices(self.shape[0])
        count, width = max(0, stop - start), math.prod(self.shape[1:])
        first, last, _ = columns.indices(width)
        size = self.dtype.itemsize
        if (width - (last - first)) * size < _SEEK_BYTES:
            block = np.empty((count, *self.shape[1:]), self.dtype)
            self.file.fill(block, self.offset + start * width * size)
            return block if block.ndim == 1 else block[:, columns]
        block = np.empty((count, last - first), self.dtype)
        for row, values in enumerate(block, start):
            self.file.fill(values, self.offset + (row * width + first) * size)
        return block


@dataclass(frozen=True, eq=False)
class Vector:
    """The samples of a one-dimensional array of any library that can be sliced."""

    array: Any
    length: int
    place: str
    field: str | None = None

    def __len__(self) -> int:
        return self.length

    def read(self, start: int, stop: int) -> Floats:
        return as_floats(self.stored(start, stop))

    def stored(self, start: int, stop: int) -> NDArray[Any]:
        with reading(self.place):
            values = self.array[start : min(stop, self.length)]
        return np.asarray(values if self.field is None else values[self.field])


class Matrix:
    """The rows of a two-dimensional array that can be sliced, or of its transpose."""

    def __init__(self, array: Any, place: str, *, transposed: bool = False) -> None:
        self._array, self._place, self._transposed = array, place, transposed
        self.shape: tuple[int, int] = tuple(array.shape[:: -1 if transposed else 1])
        self._tile: tuple[tuple[int, int], NDArray[Any]] = ((0, 0), np.empty((0, self.shape[1])))

    def __len__(self) -> int:
        return self.shape[0]

    def transpose(self) -> Matrix:
        return Matrix(self._array, self._place, transposed=not self._transposed)

    def read(self, start: int, stop: int) -> Floats:
        return as_floats(self._cut(slice(start, min(stop, len(self))), slice(None)))

    def column(self, index: int, start: int, stop: int) -> Floats:
        """Part of one column. The last rows read are kept, since its neighbours often follow."""
        stop, step = min(stop, len(self)), max(1, TILE_VALUES // self.shape[1])
        only = slice(index, index + 1)
        contiguous = self._transposed and (stop - start > step or self.shape[1] <= 64)
        if contiguous or self.shape[1] == 1:
            return as_floats(self._cut(slice(start, stop), only)[:, 0])
        if stop - start > step:
            rows = (slice(at, min(at + step, stop)) for at in range(start, stop, step))
            return as_floats(np.concatenate([self._cut(r, only)[:, 0].copy() for r in rows]))
        span, tile = self._tile
        if span != (start, stop):
            tile = self._cut(slice(start, stop), slice(None))
            self._tile = (start, stop), tile
        return np.ascontiguousarray(as_floats(tile[:, index]))

    def _cut(self, rows: slice, columns: slice) -> NDArray[Any]:
        with reading(self._place):
            if self._transposed:
                return np.asarray(self._array[columns, rows]).T
            return np.asarray(self._array[rows, columns])


@dataclass(frozen=True)
class MatrixColumn:
    matrix: Matrix
    index: int

    def __len__(self) -> int:
        return len(self.matrix)

    def read(self, start: int, stop: int) -> Floats:
        return self.matrix.column(self.index, start, stop)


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
