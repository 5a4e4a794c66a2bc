"""Derived signals, produced block by block."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from creepage.core.errors import InputError
from creepage.core.samples import Floats, Samples, Scaled, spans

_IN_MEMORY_BYTES = 32 << 20  # Keeps memory bounded on records of any length.


class Spool:
    """Samples computed once and read many times; past 32 MB they wait in a temporary file."""

    def __init__(self, pieces: Iterable[Floats], dtype: type[np.floating] = np.float64) -> None:
        self._dtype = np.dtype(dtype)
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        try:
            for piece in pieces:
                self._file.write(piece.astype(dtype, copy=False).tobytes())
        except OSError as error:
            raise InputError(f"No room for working data in TMPDIR: {error}.") from error
        self._length = self._file.tell() // self._dtype.itemsize

    def __len__(self) -> int:
        return self._length

    def read(self, start: int, stop: int) -> Floats:
        self._file.seek(start * self._dtype.itemsize)
        return np.frombuffer(self._file.read((stop - start) * self._dtype.itemsize), self._dtype)


def decimate(samples: Samples, factor: int) -> Samples:
    """Means of `factor` samples. Sample k lies at input index `k * factor + (factor - 1) / 2`."""
    if factor <= 1:
        return samples
    if isinstance(samples, Scaled):
        return replace(samples, source=decimate(samples.source, factor))
    rows = (
        samples.read(start * factor, stop * factor).reshape(-1, factor)
        for start, stop in spans(len(samples) // factor, cost=factor)
    )
    # Sums keep the samples' own precision, which is exact for a 16-bit converter and saves a copy.
    sums = (each @ np.ones(factor, each.dtype) for each in rows)
    return Spool(np.divide(each, factor, dtype=np.float64) for each in sums)


def frames(samples: Samples, length: int, hop: int) -> Iterator[tuple[int, Floats]]:
    """Every whole frame, as the number of a block's first frame and a row per frame."""
    count = max(0, (len(samples) - length) // hop + 1)
    for first, last in spans(count, cost=length):
        stretch = samples.read(first * hop, (last - 1) * hop + length)
        yield first, sliding_window_view(stretch, length)[::hop]


def read_padded(
    samples: Samples, start: int, stop: int, mirror: Literal["even", "odd"] = "even"
) -> Floats:
    """Like `read`, but past either end the samples are mirrored; "odd" keeps the slope too."""
    inside = samples.read(max(start, 0), min(stop, len(samples)))
    before, after = max(-start, 0), max(stop - len(samples), 0)
    if not (before or after):
        return inside
    return np.pad(inside, (before, after), mode="reflect", reflect_type=mirror)


def runs(active: np.ndarray) -> np.ndarray:
    """Start and stop of each run of true values, a row per run."""
    return np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2)
