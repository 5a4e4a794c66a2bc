"""The interface to raw and to demodulated fibre records, and its form for demodulated data.

Both give steps: each position's change from one probe pulse to the next. Steps are free of drift,
and an unwrapping error is a single spike among them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats, Samples
from creepage.dsp.streams import Spool

Steps = NDArray[np.float32]
Sums = NDArray[np.complex64]
"""Sums over a stretch of the field times the conjugate of the field one pulse earlier."""

FEWEST_TIMES = 64
"""Ours: two spectra of the shortest frame."""
FAINT_ENERGY = 0.03
"""Ours: a zone with less than this share of another's energy is negligible beside it."""
_LONGEST_BLOCK = 4096  # Rows. It sets the band's lower edge, at 1/256 of the probe rate.
_MOST_BLOCK_VALUES = 1 << 22  # Bounds the memory.

_SLIP_RAD = 1.5 * np.pi  # Ours: a larger step of demodulated phase may be a wrap.
_FULL_TURN = (0.97, 1.001)  # The range of a phase that wraps, in turns, with its rounding.
_SLIP_APART = 4  # Rows. A loud sound has another large step this near, and a slip has none.


@dataclass(frozen=True)
class Zone:
    """The columns, `first` to `last`, that one source moves."""

    first: int
    last: int
    centre: float
    typical: int
    """The column near the centre with a strong signal and low noise."""
    energy: float
    """Its squared strength, added up over its columns."""
    peaked: bool
    """Its spectrum has a line or a hump."""
    sustained: bool
    """It has a burst that outlasts a spike."""

    @property
    def width(self) -> int:
        return self.last - self.first + 1

    @property
    def level(self) -> float:
        """The RMS of its steps, less their noise."""
        return float(np.sqrt(self.energy / self.width))


@dataclass(kw_only=True, eq=False)
class Fibre(ABC):
    """A record of `times` probe pulses by `columns` positions."""

    rate_hz: float
    """Of the rows: the probe rate, or the rate of demodulated data."""
    times: int
    columns: int
    unit: str
    positions_m: Floats | None
    """Of the middle of each column's gauge."""
    gauge_columns: float | None
    length_m: float | None
    names: Sequence[str] = ()
    """Set where the columns are separate sensors, not neighbouring stretches."""
    brightness: Floats | None = None
    """The field strength of each column of raw traces, set by `steps`. Noise is inverse to it."""
    smeared: bool = False
    """True for raw traces without a clear beat, whose field cannot be told from its image."""
    raw: bool = False
    """True for beat traces, whose brightness shows where they fade."""

    @property
    def is_phase(self) -> bool:
        return self.unit == "rad"

    @property
    def block(self) -> int:
        """The rows read at a time. It depends on the record's shape alone, so results repeat."""
        fitting = max(2 * FEWEST_TIMES, _MOST_BLOCK_VALUES // self.columns)
        return min(self.times, _LONGEST_BLOCK, 1 << fitting.bit_length() - 1)

    def blocks(self) -> Iterator[tuple[int, int]]:
        return ((at, min(at + self.block, self.times)) for at in range(0, self.times, self.block))

    def position_m(self, column: float) -> float | None:
        if self.positions_m is None:
            return None
        return float(np.interp(column, np.arange(self.columns), self.positions_m))

    def place(self, column: float) -> str:
        """Where a column is, in words."""
        if (position_m := self.position_m(column)) is not None:
            return f"{position_m:,.1f} m"
        return self.names[round(column)] if self.names else f"column {round(column) + 1}"

    @abstractmethod
    def steps(self) -> Iterator[Steps]:
        """Each block, as times by columns. The record's first row is zero."""

    @abstractmethod
    def zone_steps(self, zones: Sequence[Zone]) -> Iterator[tuple[Zone, Samples]]:
        """The steps of each zone. Zones that the data shows to be artefacts are left out."""

    def tracks(self, blocks: Iterable[Steps]) -> list[Samples]:
        """Each column of these blocks as a signal. Long ones wait in a temporary file."""
        store = Spool((block.T for block in blocks), np.float32)
        count = len(store) // self.times
        return [_Track(store, self.block, count, index) for index in range(count)]


@dataclass(frozen=True)
class _Track:
    store: Samples
    block: int
    count: int
    index: int

    def __len__(self) -> int:
        return len(self.store) // self.count

    def read(self, start: int, stop: int) -> Floats:
        pieces = []
        for first in range(start // self.block * self.block, stop, self.block):
            last = min(first + self.block, len(self))
            shift = first * (self.count - 1) + self.index * (last - first)
            pieces.append(self.store.read(shift + max(start, first), shift + min(stop, last)))
        return np.concatenate(pieces)


@dataclass(kw_only=True, eq=False)
class DemodulatedFibre(Fibre):
    """Data that an interrogator has already demodulated: phase, strain or strain rate."""

    rows: Samples
    missing: int = 0
    """Values that the last pass found not to be numbers."""

    def steps(self) -> Iterator[Steps]:
        return self._steps(slice(None))

    def zone_steps(self, zones: Sequence[Zone]) -> Iterator[tuple[Zone, Samples]]:
        return zip(zones, self.tracks(self._steps([zone.typical for zone in zones])), strict=True)

    def _steps(self, columns: slice | list[int]) -> Iterator[Steps]:
        missing = 0
        for start, stop in self.blocks():
            rows = self.rows.read(max(0, start - 1), stop)
            finite = np.isfinite(rows)
            if not finite.all():
                missing += int(np.count_nonzero(~finite[start - stop :]))
                rows = np.where(finite, rows, np.nan)
            rows = rows[:, columns]
            steps = np.zeros((stop - start, rows.shape[1]), np.float32)
            steps[1 - len(rows) :] = np.nan_to_num(np.diff(rows, axis=0), copy=False)
            if self.is_phase:
                _remove_wraps(steps, rows)
            yield steps
        self.missing = missing


def _remove_wraps(steps: Steps, phase: Floats) -> None:
    """Take whole turns out of the steps, in place, but leave those of a sound that is that loud.

    A column that spans more than a turn was unwrapped already, and has only lone slips.
    """
    from scipy.ndimage import convolve1d

    columns = np.flatnonzero((np.abs(steps) > np.pi).any(axis=0))
    own, values = steps[:, columns], phase[:, columns]
    turns = (np.fmax.reduce(values) - np.fmin.reduce(values)) / (2 * np.pi)
    large = np.abs(own) > np.pi
    lone = convolve1d(large.astype(np.int8), np.ones(2 * _SLIP_APART + 1), 0, mode="constant") == 1
    wraps = np.select(
        [turns > _FULL_TURN[1], turns > _FULL_TURN[0]],
        [lone & (np.abs(own) > _SLIP_RAD), large],
        np.abs(own) > _SLIP_RAD,
    )
    steps[:, columns] = np.where(wraps, (own + np.pi) % (2 * np.pi) - np.pi, own)
