"""An averaged spectrum at a cost that does not grow with the record."""

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats, Samples


def amplitude_spectrum(
    samples: Samples, rate_hz: float, length: int, most_frames: int = 200
) -> tuple[Floats, Floats]:
    """Frequencies, and the peak amplitude of a sine at each, from Hann frames spread evenly."""
    length = min(length, len(samples))
    count = min(most_frames, 2 * len(samples) // length - 1)
    window = np.hanning(length + 2)[1:-1]
    power = np.zeros(length // 2 + 1)
    for start in np.linspace(0, len(samples) - length, count).astype(np.int64).tolist():
        frame = samples.read(start, start + length)
        power += np.abs(np.fft.rfft((frame - frame.mean()) * window)) ** 2
    return np.fft.rfftfreq(length, 1 / rate_hz), 2 * np.sqrt(power / count) / window.sum()


def peak_indices(y: Floats, points: int = 600) -> NDArray[np.intp]:
    """At most `points` of a curve, each the highest of its stretch, for drawing."""
    step = max(1, -(-len(y) // points))
    rows = np.pad(np.nan_to_num(y, nan=-np.inf), (0, -len(y) % step), constant_values=-np.inf)
    return np.arange(0, len(y), step) + rows.reshape(-1, step).argmax(axis=1)


def keep_peaks(x: Floats, y: Floats, points: int = 600) -> tuple[Floats, Floats]:
    chosen = peak_indices(y, points)
    return x[chosen], y[chosen]
