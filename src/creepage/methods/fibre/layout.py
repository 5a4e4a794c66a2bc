"""What every kind of fibre record offers: each position's change from one time to the next.

Changes are free of drift, and an unwrapping slip among them is a single spike.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats

Steps = NDArray[np.float32]

FEWEST_TIMES = 64
_LONGEST_BLOCK = 4096
_MOST_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class Zone:
    """The columns, `first` to `last`, that one source moves."""

    first: int
    last: int
    centre: float
    typical: int
    """The column that shows it best."""


@dataclass(kw_only=True, eq=False)
class Fibre(ABC):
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
    fades_known: bool = False
    """True where the steps are already weighted by the brightness behind them."""

    @property
    def is_phase(self) -> bool:
        return self.unit == "rad"

    @property
    def block(self) -> int:
        """Rows at a time. It follows from the record's shape alone, so results never vary."""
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
    def listen(self, zones: Sequence[Zone]) -> Iterator[Steps]:
        """Each block, as times by zones by ways of hearing a zone, the preferred way first."""
