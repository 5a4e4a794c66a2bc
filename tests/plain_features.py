"""The window features by SciPy and PyWavelets: the tests' reference and the benchmark's peer."""

import numpy as np
import pywt
from scipy import signal, stats


def plain_features(X, rate_hz, edges=(0.1, 0.3), wavelet="db4"):
    columns = [np.ptp(X, axis=1), X.mean(1), np.median(X, 1), X.var(1, ddof=1), X.std(1, ddof=1)]
    columns += [stats.median_abs_deviation(X, 1), stats.skew(X, 1), stats.kurtosis(X, 1, False)]
    columns += [stats.iqr(X, 1)]
    f, P = signal.periodogram(X, rate_hz, scaling="spectrum")
    total, turns = P.sum(1), np.round(f / rate_hz, 9)
    centroid = P @ f / total
    spread = np.sqrt(np.sum((f - centroid[:, None]) ** 2 * P, 1) / total)
    bands = [turns < edges[0], (turns >= edges[0]) & (turns <= edges[1]), turns > edges[1]]
    columns += [f[P.argmax(1)], centroid, spread, total, stats.entropy(P, axis=1)]
    columns += [*(P[:, band].sum(1) for band in bands), np.sqrt(np.mean(P**2, 1))]
    a3, d3, d2, d1 = (np.sum(c**2, 1) for c in pywt.wavedec(X, wavelet, level=3))
    columns += [
        d1,
        d2,
        d3,
        a3,
        (d1 + d2) / (d1 + d2 + d3 + a3),
        stats.entropy([d1, d2, d3], base=2),
    ]
    return np.column_stack(columns)
