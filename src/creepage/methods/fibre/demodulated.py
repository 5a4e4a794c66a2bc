"""Data that an interrogator has already demodulated: phase, strain or strain rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from creepage.core.samples import Floats, Samples
from creepage.methods.fibre.layout import Fibre, Steps, Zone

_SLIP_RAD = 1.5 * np.pi


@dataclass(frozen=True)
class SideBySide:
    """Channels as the rows of a grid."""

    channels: Sequence[Samples]

    def __len__(self) -> int:
        return min(map(len, self.channels))

    def read(self, start: int, stop: int) -> Floats:
        return np.column_stack([channel.read(start, stop) for channel in self.channels])


@dataclass(kw_only=True, eq=False)
class DemodulatedFibre(Fibre):
    rows: Samples
    missing: int = 0
    """Values that the last pass found not to be numbers."""

    def steps(self) -> Iterator[Steps]:
        return self._steps(slice(None))

    def listen(self, zones: Sequence[Zone]) -> Iterator[tuple[Zone, Samples]]:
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
                slipped = np.abs(steps) > _SLIP_RAD
                steps[slipped] = (steps[slipped] + np.pi) % (2 * np.pi) - np.pi
            yield steps
        self.missing = missing
