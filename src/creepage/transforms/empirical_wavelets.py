"""The empirical wavelet transform: Gilles (2013)."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from creepage.core.compiled import kernel
from creepage.transforms.bands import Array, split_spectrum

_ROUNDING = 1e-10
"""A peak under this share of the spectrum's size is rounding noise."""


def ewt(x: ArrayLike, modes: int = 5, *, n_jobs: int = 1) -> Array:
    """(..., samples) to (..., modes + 1, samples): the slowest mode first, and the residue last.

    Each of the largest peaks of the spectrum gets a mode, with borders midway between the peaks.
    The residue is the band of the scaling function, under half the lowest peak. Where there are
    fewer peaks, the last modes are zero. Peaks are sought under a Hann window, so that ripples on
    the skirts of a strong tone do not outrank a weak one.
    """
    return split_spectrum(x, modes, _share_out, n_jobs)


def _share_out(signals: Array, spectra: Array, bands: Array) -> None:
    _filter(fft.fft(signals), spectra, bands)


@kernel()
def _filter(fourier: Array, spectra: Array, bands: Array) -> None:
    rows, modes, samples = bands.shape
    power, borders = np.empty(samples // 2 + 2), np.empty(modes + 1)
    heights, peaks = np.empty(modes), np.empty(modes, np.intp)
    for row in range(rows):
        offset = abs(fourier[row, 0])
        fourier[row, 0] = 0
        for i in range(len(power)):
            # A Hann window is a sum of three neighbours in the spectrum.
            beside = fourier[row, i - 1] + fourier[row, (i + 1) % samples]
            windowed = fourier[row, i % samples] - 0.5 * beside
            power[i] = windowed.real**2 + windowed.imag**2
        found = _largest_peaks(power, _ROUNDING**2 * max(offset**2, power.max()), heights, peaks)
        # A bin of the Fourier transform is two of the cosine transform, so a sum is a midpoint.
        below = 0
        for k in range(found):
            lowest = k + np.argmin(peaks[k:found])
            peak, peaks[lowest] = peaks[lowest], peaks[k]
            borders[k], below = below + peak, peak
        borders[found] = samples
        overlap = 1.0
        for k in range(found):
            overlap = min(overlap, (borders[k + 1] - borders[k]) / (borders[k + 1] + borders[k]))
        overlap *= 1 - 1 / samples
        for k in range(found):
            start = int(np.ceil(borders[k] * (1 - overlap)))
            stop = int(np.ceil(borders[k + 1] * (1 - overlap))) if k < found - 1 else samples
            for i in range(start, stop):
                share = _meyer_rise((i / borders[k] - 1 + overlap) / (2 * overlap))
                bands[row, k, i] = share * spectra[row, i]
                if k:
                    bands[row, k - 1, i] = (1 - share) * spectra[row, i]


@kernel()
def _largest_peaks(power: Array, floor: float, heights: Array, peaks: NDArray) -> int:
    """Keep the highest local maxima, highest first. Gives their number."""
    heights[:] = floor
    found = 0
    for i in range(1, len(power) - 1):
        if power[i] > heights[-1] and power[i - 1] < power[i] >= power[i + 1]:
            place = min(found, len(peaks) - 1)
            while place and heights[place - 1] < power[i]:
                heights[place], peaks[place] = heights[place - 1], peaks[place - 1]
                place -= 1
            heights[place], peaks[place] = power[i], i
            found = min(found + 1, len(peaks))
    return found


@kernel()
def _meyer_rise(x: float) -> float:
    """The square of a Meyer wavelet's rising edge, from 0 to 1."""
    if x >= 1:
        return 1.0
    return np.sin(np.pi / 2 * x**4 * (35 + x * (-84 + x * (70 - 20 * x)))) ** 2
