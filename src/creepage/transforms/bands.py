"""Decompositions that share out a signal's spectrum.

Mirroring a signal at both ends, as both papers do, makes its Fourier transform the cosine transform
but for a phase that real filters leave alone. So all the work is on `samples` real numbers.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from creepage.transforms.inputs import finite_array, in_threads, require_count, rows_per_step

Array = NDArray[np.float64]


def split_spectrum(
    x: ArrayLike, modes: int, share_out: Callable[[Array, Array, Array], None], n_jobs: int
) -> Array:
    """`share_out(signals, spectra, bands)` fills the zeroed spectrum of each mode of each row."""
    signals = finite_array(x, np.float64, 2)
    modes, samples = require_count("modes", modes), signals.shape[-1]
    rows = signals.reshape(-1, samples)
    result = np.empty((len(rows), modes + 1, samples))

    def split(part: slice) -> None:
        bands = np.zeros((len(rows[part]), modes, samples))
        share_out(rows[part], fft.dct(rows[part]), bands)
        result[part, :-1] = bands = fft.idct(bands, overwrite_x=True)
        np.subtract(rows[part], bands.sum(axis=1), out=result[part, -1])

    in_threads(split, len(rows), rows_per_step(samples * modes), n_jobs)
    return result.reshape(*signals.shape[:-1], modes + 1, samples)
