"""The 24 window features of the leakage-current paper, in its order."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from creepage.core.errors import UsageError
from creepage.transforms._features import order_features, spectral_features, wavelet_features
from creepage.transforms.inputs import finite_array, in_threads, rows_per_step

FEATURE_GROUPS = {
    "time": (
        "peak_to_peak",
        "mean",
        "median",
        "variance",
        "deviation",
        "median_deviation",
        "skewness",
        "kurtosis",
        "quartile_range",
    ),
    "frequency": (
        "dominant_frequency",
        "spectral_centroid",
        "spectral_spread",
        "total_power",
        "spectral_entropy",
        "low_band_power",
        "middle_band_power",
        "high_band_power",
        "spectral_rms",
    ),
    "wavelet": (
        "detail_1_energy",
        "detail_2_energy",
        "detail_3_energy",
        "approximation_energy",
        "detail_share",
        "wavelet_entropy",
    ),
}
FEATURE_NAMES = tuple(name for names in FEATURE_GROUPS.values() for name in names)


def window_features(
    X: ArrayLike,
    rate_hz: float,
    *,
    band_edges_hz: tuple[float, float] | None = None,
    wavelet: str = "db4",
    n_jobs: int = 1,
) -> NDArray[np.float64]:
    """(..., samples) to (..., 24), named by `FEATURE_NAMES`; docs/transforms.md defines each.

    The bands meet at 0.1 and 0.3 of the rate unless `band_edges_hz` is given.
    """
    windows = finite_array(X, np.float64, 4)
    if not 0 < rate_hz < np.inf:
        raise UsageError(f"rate_hz must be above zero, not {rate_hz}.")
    samples = windows.shape[-1]
    low, high = (0.1, 0.3) if band_edges_hz is None else np.divide(band_edges_hz, rate_hz)
    if not 0 < low <= high <= 0.5:
        raise UsageError(f"The band edges {band_edges_hz} must rise, within half the rate.")
    # A bin on an edge belongs to the middle band.
    middle = math.ceil(low * samples - 1e-9), math.floor(high * samples + 1e-9) + 1
    filters = _filters(wavelet)
    rows = windows.reshape(-1, samples)
    features = np.empty((len(rows), len(FEATURE_NAMES)))

    def describe(part: slice) -> None:
        centred = np.empty_like(rows[part])
        order_features(rows[part], np.sort(rows[part]), centred, features[part])
        wavelet_features(centred, *filters, features[part])
        spectral_features(fft.rfft(centred), samples, float(rate_hz), *middle, features[part])

    in_threads(describe, len(rows), rows_per_step(samples), n_jobs)
    return features.reshape(*windows.shape[:-1], -1)


def _filters(name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    import pywt

    try:
        wavelet = pywt.Wavelet(name)
    except ValueError:
        raise UsageError(f'"{name}" is no discrete wavelet of PyWavelets, such as db4.') from None
    return np.array(wavelet.dec_lo[::-1]), np.array(wavelet.dec_hi[::-1])
