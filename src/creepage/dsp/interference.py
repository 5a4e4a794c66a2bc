"""Mains pick-up, drift and narrow-band carriers, fitted frame by frame and subtracted.

A filter would ring after every large pulse and shave its peak. A fit that leaves the pulses out
does neither. What to fit is chosen from frames spread over the record.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.legendre import legvander

from creepage.core.samples import Floats, Samples
from creepage.dsp.pulses_noise import noise_floor, noise_rms

_FRAME_S = 0.005
_FRAME_SAMPLES = (160, 8000)
_PROBED_SAMPLES = 1 << 18
_DEGREES = (1, 3, 5, 7, 11)
_WORTHWHILE = 0.88
"""A richer model must bring the noise down to this share."""
_LINE_RATIO = 12.0
_MOST_CARRIERS = 12
_MOST_REFITS = 12
_OUTLIER = 4.0


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A signal less its interference, as float32 `Samples`."""

    source: Samples
    offset: float
    basis: Floats | None
    """Orthonormal rows, a frame long, that span the interference; None where there is none."""
    carriers_hz: tuple[float, ...]
    noise: float
    """RMS between the pulses."""
    raw_noise: float
    """The same before the interference was removed."""

    def __len__(self) -> int:
        return len(self.source)

    def read(self, start: int, stop: int) -> Floats:
        if self.basis is None:
            return self._centred(start, stop)
        # Only the middle of a frame is used, since a fit is loose at its ends.
        length = self.basis.shape[1]
        margin = length // 10
        hop = length - 2 * margin
        firsts = np.arange(start // hop, -(-stop // hop)) * hop
        origins = np.clip(firsts - margin, 0, len(self) - length)
        stretch = self._centred(int(origins[0]), int(origins[-1]) + length)
        frames = sliding_window_view(stretch, length)[origins - origins[0]]
        rows = _without(frames, self.basis, self.noise)
        middles = rows[:, margin : margin + hop].copy()
        for row in np.flatnonzero(firsts - origins != margin):
            shifted = rows[row, firsts[row] - origins[row] :][:hop]
            middles[row, : len(shifted)] = shifted
        return middles.ravel()[start - firsts[0] : stop - firsts[0]]

    def _centred(self, start: int, stop: int) -> Floats:
        return (self.source.read(start, stop) - self.offset).astype(np.float32, copy=False)


def remove_interference(samples: Samples, rate_hz: float) -> Cleaned:
    """The simplest model of the interference that no richer one clearly betters."""
    length = min(int(np.clip(_FRAME_S * rate_hz, *_FRAME_SAMPLES)), len(samples))
    raw = _probe(samples, length)
    offset = float(np.median(raw))
    frames, floor = (raw - offset).astype(np.float32), noise_floor(raw)
    raw_noise = noise_rms(frames, floor)
    best = Cleaned(samples, offset, None, (), raw_noise, raw_noise)
    if length < _FRAME_SAMPLES[0]:
        return best

    def tried(degree: int, carriers: Floats) -> Cleaned:
        basis = _basis(length, degree, carriers)
        noise = noise_rms(_without(frames, basis, floor), floor)
        return Cleaned(
            samples, offset, basis, tuple((carriers * rate_hz).tolist()), noise, raw_noise
        )

    lines = _lines(frames)
    chosen, richest = lines[:0], tried(_DEGREES[-1], lines[:0])
    for count in sorted({min(len(lines), count) for count in (1, 2, 4, _MOST_CARRIERS)} - {0}):
        # The comb of a pulse train looks like carriers too, but removing it raises the noise.
        trial = tried(_DEGREES[-1], lines[:count])
        if trial.noise < _WORTHWHILE * richest.noise:
            chosen, richest = lines[:count], trial
    if richest.noise >= _WORTHWHILE * raw_noise:
        return best
    simpler = (tried(degree, chosen) for degree in _DEGREES[:-1])
    return next((model for model in simpler if model.noise < 1.04 * richest.noise), richest)


def _probe(samples: Samples, length: int) -> Floats:
    count = min(len(samples) // length, _PROBED_SAMPLES // length)
    # Evenly spread frames could all meet the same phase of the mains.
    slack = len(samples) // count - length
    jitter = (np.arange(count) * 0.6180339887 % 1 * slack).astype(np.int64)
    starts = np.arange(count) * (len(samples) // count) + jitter
    return np.array([samples.read(start, start + length) for start in starts.tolist()])


def _lines(frames: Floats) -> Floats:
    """Lines that most frames hold, strongest first, in cycles a sample."""
    length = frames.shape[1]
    drift = _basis(length, _DEGREES[2], np.empty(0))
    flat = (frames - frames @ drift.T @ drift).astype(np.float64)
    power = np.median(np.abs(np.fft.rfft(flat * np.hanning(length + 1)[:-1])) ** 2, axis=0)
    around = sliding_window_view(np.pad(power, 24, mode="reflect"), 49)
    clear = power > _LINE_RATIO * np.quantile(around, 0.35, axis=1)
    clear &= power >= around[:, 23:26].max(axis=1)
    bins = np.flatnonzero(clear[2:-1]) + 2
    bins = bins[np.argsort(-power[bins])][: min(_MOST_CARRIERS, length // 40)]
    before, at, after = (np.sqrt(power[bins + step]) for step in (-1, 0, 1))
    return (bins + 2 * (after - before) / (before + 2 * at + after)) / length


def _basis(length: int, degree: int, carriers: Floats) -> Floats:
    """A polynomial, and carriers whose amplitude and phase may wander within the frame."""
    polynomials = legvander(np.linspace(-1, 1, length), max(degree, 2)).T
    angles = 2 * np.pi * carriers[:, None] * np.arange(length)
    waves = np.concatenate([np.cos(angles), np.sin(angles)])[:, None] * polynomials[:3]
    rows = np.concatenate([polynomials[: degree + 1], waves.reshape(-1, length)])
    squares, vectors = np.linalg.eigh(rows @ rows.T)
    kept = squares > 1e-9 * squares[-1]
    return ((vectors[:, kept] / np.sqrt(squares[kept])).T @ rows).astype(np.float32)


def _without(frames: Floats, basis: Floats, noise: float) -> Floats:
    """Each frame less its fit, refitted without the pulses wherever they could have moved it."""
    residuals = frames - (frames @ basis.T) @ basis
    length = frames.shape[1]
    unsettled, rows = np.arange(len(frames)), residuals
    for refit in range(_MOST_REFITS):
        sizes = np.abs(rows)
        typical = np.sort(sizes[:, :: max(1, length // 128)], axis=1)
        spread = np.maximum(1.48 * typical[:, typical.shape[1] // 2], noise)[:, None]
        pulses = rows * (sizes > (_OUTLIER if refit == 0 else 2.5) * spread)
        # At first the residual holds nothing of the basis; later it holds the pulses' share.
        weights = (pulses if refit == 0 else pulses - rows) @ basis.T
        moved = np.linalg.norm(weights, axis=1) > 0.15 * length**0.5 * spread[:, 0]
        if not moved.any():
            break
        unsettled, rows = unsettled[moved], rows[moved] + weights[moved] @ basis
        residuals[unsettled] = rows
    return residuals
