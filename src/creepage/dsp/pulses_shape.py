"""Each pulse's equivalent duration and frequency, the axes of the time-frequency map."""

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats

_FOOT = 0.1
"""Only power above this share of its peak counts, or noise would make small pulses look wide."""
_LONGEST = 4096


def pulse_shapes(
    values: Floats, starts: NDArray[np.intp], stops: NDArray[np.intp], tops: Floats, level: float
) -> tuple[Floats, Floats]:
    """RMS duration about the centre of energy, in samples; RMS frequency, in cycles a sample."""
    extents = np.minimum(stops - starts, _LONGEST)
    # Much of a small pulse lies under the threshold.
    reach = np.where(tops * _FOOT**0.5 < level, np.minimum(2 * extents, _LONGEST) + 2, 1)
    begins = np.maximum(starts - reach // 2, 0)
    lengths = np.minimum(starts + extents + reach, len(values)) - begins
    padded = 2 ** np.ceil(np.log2(np.maximum(lengths, 16))).astype(int)
    widths, bandwidths = np.empty((2, len(starts)))
    for length in np.unique(padded).tolist():
        chosen = np.flatnonzero(padded == length)
        steps = np.arange(length)
        rows = values.take(begins[chosen, None] + steps, mode="clip") / tops[chosen, None]
        rows *= steps < lengths[chosen, None]
        centres, squares = _moments(rows * rows, steps)
        # A sample stands for its whole interval.
        widths[chosen] = np.sqrt(np.maximum(squares - centres**2, 0) + 1 / 12)
        power = np.abs(np.fft.rfft(rows)) ** 2
        bandwidths[chosen] = np.sqrt(_moments(power, steps[: length // 2 + 1])[1] + 1 / 12) / length
    return widths, bandwidths


def _moments(power: Floats, axis: NDArray[np.intp]) -> Floats:
    weights = np.maximum(power - _FOOT * power.max(axis=1, keepdims=True), 0)
    sums = weights @ np.vander(axis.astype(np.float64), 3, increasing=True)
    return (sums[:, 1:] / sums[:, :1]).T
