"""Raw beat traces, as phase steps that fading does not disturb.

Each sample's field is multiplied by the conjugate of its field one pulse earlier, which cancels
the scatterers' random phase. Sums of these over a stretch are led by its bright samples. The angle
between two stretches then cancels the laser's phase, and leaves the fibre between them.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from creepage.core.errors import InputError
from creepage.core.samples import Samples, spans
from creepage.methods.fibre.beat import beat_taps, check_beat, check_geometry, finite_rows
from creepage.methods.fibre.layout import Fibre, Steps, Zone
from creepage.methods.fibre.optics import metres_per_sample

Sums = NDArray[np.complex64]

_CELLS_A_GAUGE = 4


class RawFibre(Fibre):
    def __init__(
        self,
        traces: Samples,
        *,
        rate_hz: float,
        beat_hz: float,
        pulse_rate_hz: float,
        gauge_m: float,
        group_index: float,
    ) -> None:
        first = finite_rows(traces.read(0, 1), 0)[0]
        step_m = metres_per_sample(rate_hz, group_index)
        gauge = max(1, round(gauge_m / step_m))
        too_long = InputError(
            f"A gauge of {gauge_m:g} m is {gauge:,} samples, too long for traces of {len(first):,} "
            f"samples ({len(first) * step_m:.4g} m). Check --gauge and --rate, and that the shape "
            "is (pulses, samples)."
        )
        if gauge >= len(first):
            raise too_long
        check_geometry(len(first), rate_hz, beat_hz, gauge)
        check_beat(traces, rate_hz, beat_hz)
        self._traces, self._taps = traces, beat_taps(first, beat_hz / rate_hz, gauge)
        margin = self._taps.shape[1] - 1
        self._fields = len(first) - 2 * margin
        self._cell = max(1, gauge // _CELLS_A_GAUGE)
        self._gauge = round(gauge / self._cell)
        self._end = 2 if self._gauge >= _CELLS_A_GAUGE else 1
        columns = self._fields // self._cell - self._gauge - self._end + 1
        if columns < 1:
            raise too_long
        middles = (np.arange(columns) + (self._gauge + self._end) / 2) * self._cell + margin - 0.5
        super().__init__(
            rate_hz=pulse_rate_hz,
            times=len(traces),
            columns=columns,
            unit="rad",
            positions_m=middles * step_m,
            gauge_columns=self._gauge,
            length_m=len(first) * step_m,
            fades_known=True,
        )

    def steps(self) -> Iterator[Steps]:
        for cells in self._cells():
            ends = cells[:, 1:] + cells[:, :-1] if self._end == 2 else cells
            power = np.abs(ends) + np.float32(1e-15)
            # The inverse of the noise, so that a passing fade does not look like a burst.
            weights = (1 / power[:, self._gauge :] + 1 / power[:, : -self._gauge]) ** -0.5
            weights /= weights.mean(axis=0)
            yield _between(ends[:, : -self._gauge], ends[:, self._gauge :]) * weights

    def listen(self, zones: Sequence[Zone]) -> Iterator[Steps]:
        """From clear before a source to clear after it; and across its typical gauge.

        Within a source the fading pattern itself moves, which distorts the amplitude.
        """
        wide, gauge, end = max(1, self._gauge - 1), self._gauge, self._end
        stretches = [
            (
                (zone.first - 1, zone.last + gauge + end - wide + 1, wide),
                (zone.typical, zone.typical + gauge, end),
            )
            for zone in zones
        ]
        for cells in self._cells():
            heard = np.empty((len(cells), len(zones), 2), np.float32)
            for number, ways in enumerate(stretches):
                for way, (near, far, width) in enumerate(ways):
                    starts = np.clip([near, far], 0, cells.shape[1] - width)
                    sums = (cells[:, start : start + width].sum(axis=1) for start in starts)
                    heard[:, number, way] = _between(*sums)
            yield heard

    def _cells(self) -> Iterator[Sums]:
        from creepage.methods.fibre._kernels import sum_cells

        before = np.zeros((2, self._fields), np.float32)
        for first, last in self.blocks():
            cells = np.empty((last - first, self._fields // self._cell), np.complex64)
            for start, stop in spans(last - first, cost=self._fields):
                rows = finite_rows(self._traces.read(first + start, first + stop), first + start)
                sum_cells(rows, self._taps, self._cell, before, cells[start:stop])
            yield cells


def _between(near: Sums, far: Sums) -> Steps:
    # Adding zero clears the sign of a zero, whose angle would be pi.
    return np.angle(far * near.conj() + 0)
