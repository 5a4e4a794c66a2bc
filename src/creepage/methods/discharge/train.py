"""Pulses as the discharge quantities need them, whether from a waveform, a list or a fibre."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats
from creepage.dsp.pulses import Pulses

_PER_PULSE = ("times_s", "magnitudes", "phases_deg", "widths_s", "bandwidths_hz", "volts")


@dataclass(frozen=True, eq=False, kw_only=True)
class PulseTrain:
    """Each array holds a value per pulse, in order of time."""

    times_s: Floats
    """From the start of the record."""
    magnitudes: Floats
    """Signed, in `unit`."""
    unit: str
    duration_s: float
    threshold: float | None = None
    """The least magnitude that could have been seen, where that is known."""
    phases_deg: Floats | None = None
    absolute: bool = False
    """True where phase 0 is the test voltage's rising zero crossing."""
    mains_hz: float | None = None
    widths_s: Floats | None = None
    bandwidths_hz: Floats | None = None
    volts: Floats | None = None
    """The instantaneous test voltage."""
    gates_deg: tuple[tuple[float, float], ...] = ()
    """Windows of phase from which the pulses were removed."""

    @classmethod
    def from_pulses(cls, pulses: Pulses, rate_hz: float, unit: str) -> "PulseTrain":
        return cls(
            times_s=pulses.peaks / rate_hz,
            magnitudes=pulses.heights,
            unit=unit,
            duration_s=len(pulses.cleaned) / rate_hz,
            threshold=pulses.threshold,
            widths_s=pulses.widths_s,
            bandwidths_hz=pulses.bandwidths_hz,
        )

    def __len__(self) -> int:
        return len(self.times_s)

    @property
    def sizes(self) -> Floats:
        return np.abs(self.magnitudes)

    @property
    def cycles(self) -> float:
        """How many the record lasts; of 50 Hz where the mains is unknown."""
        return self.duration_s * (self.mains_hz or 50.0)

    def in_windows(self, windows_deg: Iterable[tuple[float, float]]) -> NDArray[np.bool_]:
        """Which pulses lie in any of these windows of phase; a window may wrap round."""
        inside = np.zeros(len(self), bool)
        if self.phases_deg is not None:
            for start, stop in windows_deg:
                inside |= (self.phases_deg - start) % 360 < (stop - start) % 360
        return inside

    def only(self, kept: NDArray[np.bool_]) -> "PulseTrain":
        if kept.all():
            return self
        arrays = {name: getattr(self, name) for name in _PER_PULSE}
        return replace(self, **{name: a[kept] for name, a in arrays.items() if a is not None})
