"""The compiled loops of the window features. Each writes its own columns of `features`."""

import numpy as np
from numpy.typing import NDArray

from creepage.core.compiled import kernel
from creepage.transforms._lanes import load, store

# Sums may be taken in any order, which lets them use vector lanes.
_ANY_ORDER = {"reassoc", "contract", "nsz"}
_LANES = 8
_LEVELS = 3
_ROOT_HALF_BITS = np.float64(0.5**0.5).view(np.int64)


@kernel(fastmath=_ANY_ORDER)
def _sum_of_squares(values: NDArray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += values[i] * values[i]
    return total


@kernel()
def _quantile(ordered: NDArray, share: float) -> float:
    position = share * (len(ordered) - 1)
    below = int(position)
    return float(ordered[below] + (position - below) * (ordered[below + 1] - ordered[below]))


@kernel()
def _distance_of_rank(ordered: NDArray, centre: float, rank: int) -> float:
    """The samples nearest the centre are neighbours in order, so no second sort is needed."""
    first, left = 0, len(ordered) - rank
    while left > 1:
        # The last stretch of rank + 1 samples that reaches further down than up, or the first.
        middle = first + left // 2
        first = middle if centre - ordered[middle] > ordered[middle + rank] - centre else first
        left -= left // 2
    second = min(first + 1, len(ordered) - rank - 1)
    return float(
        min(
            max(centre - ordered[first], ordered[first + rank] - centre),
            max(centre - ordered[second], ordered[second + rank] - centre),
        )
    )


@kernel(fastmath=_ANY_ORDER)
def order_features(rows: NDArray, ordered: NDArray, centred: NDArray, features: NDArray) -> None:
    """Features 1 to 9, and the rows without their means."""
    samples = rows.shape[1]
    for row in range(len(rows)):
        x, by_size, y, out = rows[row], ordered[row], centred[row], features[row]
        span, median, total = by_size[-1] - by_size[0], _quantile(by_size, 0.5), 0.0
        for i in range(samples):
            total += x[i]
        mean = total / samples if span else median
        # Over the span, fourth powers neither overflow nor vanish.
        gain, second, third, fourth = 1 / max(span, 1e-300), 0.0, 0.0, 0.0
        for i in range(samples):
            y[i] = x[i] - mean
            z = y[i] * gain
            second, third, fourth = second + z * z, third + z * z * z, fourth + (z * z) * (z * z)
        out[0], out[1], out[2] = span, mean, median
        out[4] = span * np.sqrt(second / (samples - 1))
        out[3] = out[4] * out[4]
        lower = _distance_of_rank(by_size, median, (samples - 1) // 2)
        out[5] = (lower + _distance_of_rank(by_size, median, samples // 2)) / 2
        out[6] = third * np.sqrt(samples / second) / second if second else 0.0
        out[7] = fourth * samples / (second * second) if second else 0.0
        out[8] = _quantile(by_size, 0.75) - _quantile(by_size, 0.25)


@kernel(fastmath=_ANY_ORDER)
def _entropy(shares: NDArray) -> float:
    """In nats. The library's logarithm takes one number at a time; this one fills the lanes."""
    total = 0.0
    for i in range(len(shares)):
        # A share is 2**exponent times a mantissa from 0.71 to 1.41, whose series is short.
        bits = np.float64(shares[i]).view(np.int64)
        exponent = (bits - _ROOT_HALF_BITS) >> 52
        mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
        z, series = (mantissa - 1) / (mantissa + 1), 0.0
        for term in range(10):
            series = series * (z * z) + 2 / (19 - 2 * term)
        total -= shares[i] * (np.int32(exponent) * np.log(2.0) + z * series)
    return total


@kernel(fastmath=_ANY_ORDER)
def spectral_features(
    spectra: NDArray,
    samples: int,
    rate_hz: float,
    middle_from: int,
    high_from: int,
    features: NDArray,
) -> None:
    """Features 10 to 18."""
    bins, step_hz = spectra.shape[1], rate_hz / samples
    weights, numbers = np.full(bins, 2 / samples**2), np.arange(bins) * 1.0
    weights[0], share = 0, np.empty(bins)
    if samples % 2 == 0:
        weights[-1] /= 2
    for row in range(len(spectra)):
        spectrum, out = spectra[row], features[row]
        low = middle = high = 0.0
        for i in range(bins):
            share[i] = power = weights[i] * (spectrum[i].real ** 2 + spectrum[i].imag ** 2)
            low += power if i < middle_from else 0.0
            middle += power if middle_from <= i < high_from else 0.0
            high += power if i >= high_from else 0.0
        total = low + middle + high
        gain, centroid, spread = 1 / max(total, 1e-300), 0.0, 0.0
        for i in range(bins):
            share[i] *= gain
            centroid += numbers[i] * share[i]
        for i in range(bins):
            spread += (numbers[i] - centroid) ** 2 * share[i]
        top, highest = 0, 0.0
        for i in range(bins):
            top, highest = (i, share[i]) if share[i] > highest else (top, highest)
        out[9], out[10], out[11] = top * step_hz, centroid * step_hz, np.sqrt(spread) * step_hz
        out[12], out[14], out[15], out[16] = total, low, middle, high
        out[13] = _entropy(share)
        out[17] = total * np.sqrt(_sum_of_squares(share, bins) / bins)


@kernel()
def _mirrored(index: int, length: int) -> int:
    index %= 2 * length
    return min(index, 2 * length - 1 - index)


@kernel(fastmath=_ANY_ORDER)
def wavelet_features(centred: NDArray, low: NDArray, high: NDArray, features: NDArray) -> None:
    """Features 19 to 24. Rows are interleaved, so that a vector holds one sample of each."""
    rows, samples = centred.shape
    taps, longest = len(low), max(samples, len(low))
    levels, energies = np.zeros((2, longest * _LANES)), np.empty((_LEVELS + 1, _LANES))
    means, nothing = np.zeros(_LANES), load(np.zeros(_LANES), 0, _LANES)
    # Where each tap of each level reads, with the ends mirrored.
    sources, lengths = np.empty((_LEVELS, longest + 2 * taps), np.intp), [samples]
    for level in range(_LEVELS):
        for i in range(sources.shape[1]):
            sources[level, i] = _mirrored(i + 2 - taps, lengths[level]) * _LANES
        lengths.append((lengths[level] + taps - 1) // 2)
    for first in range(0, rows, _LANES):
        lanes, given, made = min(_LANES, rows - first), levels[0], levels[1]
        for lane in range(lanes):
            means[lane] = features[first + lane, 1]
            for i in range(samples):
                given[i * _LANES + lane] = centred[first + lane, i]
        for level in range(_LEVELS):
            energy, source = nothing, sources[level]
            for i in range(lengths[level + 1]):
                smooth = detail = nothing
                for tap in range(taps):
                    value = load(given, source[2 * i + tap], _LANES)
                    smooth, detail = smooth + value * low[tap], detail + value * high[tap]
                store(made, i * _LANES, smooth)
                energy = energy + detail * detail
            store(energies, level * _LANES, energy)
            given, made = made, given
        # The mean passes only to the approximation, gaining the root of two at each level.
        energy, offset = nothing, load(means, 0, _LANES) * 2 ** (_LEVELS / 2)
        for i in range(lengths[_LEVELS]):
            value = load(given, i * _LANES, _LANES) + offset
            energy = energy + value * value
        store(energies, _LEVELS * _LANES, energy)
        for lane in range(lanes):
            _describe_energies(energies[:, lane], features[first + lane])


@kernel()
def _describe_energies(energies: NDArray, out: NDArray) -> None:
    details = energies[0] + energies[1] + energies[2]
    out[18], out[19], out[20], out[21] = energies[0], energies[1], energies[2], energies[3]
    out[22] = (energies[0] + energies[1]) / (details + energies[3]) if details else 0.0
    out[23] = 0.0
    for level in range(_LEVELS):
        if energies[level]:
            out[23] -= energies[level] / details * np.log2(energies[level] / details)
