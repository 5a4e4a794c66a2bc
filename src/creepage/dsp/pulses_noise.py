"""The noise between pulses, also where a signal is coarsely quantised or has none."""

import numpy as np

from creepage.core.samples import Floats

_MOST_VALUES = 1 << 16
_CLIP = 3.5
_NOISE_FREE = 2e-4
"""Of the signal's range: what stands in for the noise of a computed signal."""


def noise_rms(frames: Floats, floor: float) -> float:
    """RMS of the values within 3.5 times that RMS, found from the median upwards."""
    changing = np.mean(frames[:, 1:] != frames[:, :-1], axis=1) > 0.5
    # Stretches where the recorder held one value say nothing of the noise in the rest.
    live = frames[changing] if changing.mean() >= 0.2 else frames
    step = live.size // _MOST_VALUES | 1
    sizes = np.sort(np.abs(live.ravel()[::step])).astype(np.float64)
    energies = np.cumsum(sizes**2)
    rms = max(1.4826 * float(sizes[len(sizes) // 2]), floor)
    for _ in range(8):
        inside = max(1, int(np.searchsorted(sizes, _CLIP * rms, side="right")))
        rms = max(float(np.sqrt(energies[inside - 1] / inside)), floor)
    return rms


def noise_floor(frames: Floats) -> float:
    """The least noise to assume: from the converter's step, or where there is no noise at all."""
    levels = np.unique(frames).astype(np.float64)
    if len(levels) < 2:
        return 0.0
    span, step = float(levels[-1] - levels[0]), float(np.diff(levels).min())
    changes = np.abs(np.diff(frames, axis=1))
    # A step that is rare and as large as the pulses is no last bit: it is the pulses.
    irregular = len(np.unique(np.diff(np.flatnonzero(changes[0])))) > 6
    flickers = irregular and np.mean(changes > 0) > 0.05
    quantised = flickers or (span >= 4 * step and np.mean(changes[changes > 0] < 1.5 * step) > 0.4)
    roughness = float(np.median(np.abs(np.diff(frames[:, :512], n=min(6, frames.shape[1] - 1)))))
    noise_free = roughness < 1e-5 * span
    return max(0.45 * step if quantised else 0.0, _NOISE_FREE * span if noise_free else 1e-6 * span)
