"""Mains pick-up, drift and narrow-band carriers, fitted frame by frame and subtracted.

A filter would ring after every large pulse and shave its peak. A fit that leaves the pulses out
does neither. What to fit is chosen from frames spread over the record.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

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
_LEAST_PICKS, _PICKS_A_TERM = 256, 48
_QUICK_REFITS, _MOST_REFITS = 2, 12


@dataclass(frozen=True, eq=False)
class Basis:
    """Rows, a frame long, that span the interference. They are orthonormal over `picks`."""

    rows: Floats
    picks: NDArray[np.intp]
    """The samples of a frame that are fitted: enough to add next to no noise."""

    @classmethod
    def of(cls, length: int, degree: int, carriers: Floats) -> "Basis":
        """A polynomial, and carriers whose amplitude and phase may wander within the frame."""
        polynomials = legvander(np.linspace(-1, 1, length), max(degree, 2)).T
        angles = 2 * np.pi * carriers[:, None] * np.arange(length)
        waves = np.concatenate([np.cos(angles), np.sin(angles)])[:, None] * polynomials[:3]
        rows = np.concatenate([polynomials[: degree + 1], waves.reshape(-1, length)])
        count = min(length, max(_LEAST_PICKS, _PICKS_A_TERM * len(rows)))
        picks = _scattered(count, length, 1)
        squares, vectors = np.linalg.eigh(rows[:, picks] @ rows[:, picks].T)
        kept = squares > 1e-9 * squares[-1]
        return cls(((vectors[:, kept] / np.sqrt(squares[kept])).T @ rows).astype(np.float32), picks)

    def weights(self, picked: Floats, noise: float) -> Floats:
        """Of each frame's fit, refitted without the pulses wherever they could have moved it."""
        basis = self.rows[:, self.picks]
        terms, count = basis.shape
        weights = picked @ basis.T
        unsettled, residuals = np.arange(len(picked)), picked - weights @ basis
        tolerance = max(0.06 * count**0.5, terms**0.5)
        for refit in range(_MOST_REFITS):
            sizes = np.abs(residuals)
            spread = np.maximum(1.48 * np.sort(sizes, axis=1)[:, count // 2], noise)
            steps = (residuals * (sizes <= 3 * spread[:, None])) @ basis.T
            moved = np.flatnonzero(np.linalg.norm(steps, axis=1) > tolerance * spread)
            if not len(moved):
                break
            # Tops go first: the dip that a pulse leaves in a fit must not be left out with it.
            unsettled, residuals, sizes = unsettled[moved], residuals[moved], sizes[moved]
            levels = np.maximum(3 * spread[moved], sizes.max(axis=1) * 0.3 ** (refit + 1))
            inside = sizes <= levels[:, None]
            steps = (residuals * inside) @ basis.T
            if refit >= _QUICK_REFITS:
                # What has not settled yet would be slow to, so it is solved exactly.
                grams = (basis * inside[:, None]) @ basis.T + 1e-4 * np.eye(terms, dtype=np.float32)
                steps = np.linalg.solve(grams, steps[..., None])[..., 0]
            residuals -= steps @ basis
            weights[unsettled] += steps
        return weights


@dataclass(frozen=True, eq=False)
class Cleaned:
    """A signal less its interference, as float32 `Samples`."""

    source: Samples
    offset: float
    basis: Basis | None
    """None where there is only an offset to remove."""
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
        rows, length = self.basis.rows, self.basis.rows.shape[1]
        margin = length // 10
        hop = length - 2 * margin
        firsts = np.arange(start // hop, -(-stop // hop)) * hop
        origins = np.clip(firsts - margin, 0, len(self) - length)
        stretch = self._centred(int(origins[0]), int(origins[-1]) + length)
        picked = stretch.take((origins - origins[0])[:, None] + self.basis.picks)
        weights = self.basis.weights(picked, self.noise)
        fits = weights @ rows[:, margin : margin + hop]
        for row in np.flatnonzero(firsts - origins != margin):
            shifted = weights[row] @ rows[:, firsts[row] - origins[row] :][:, :hop]
            fits[row, : len(shifted)] = shifted
        fit = fits.ravel()[start - firsts[0] : stop - firsts[0]]
        return np.subtract(stretch[start - origins[0] : stop - origins[0]], fit, out=fit)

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
        basis = Basis.of(length, degree, carriers)
        weights = basis.weights(frames[:, basis.picks], floor)
        noise = noise_rms(frames - weights @ basis.rows, floor)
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
    starts = _scattered(count, len(samples), length).tolist()
    return np.array([samples.read(start, start + length) for start in starts])


def _scattered(count: int, total: int, length: int) -> NDArray[np.intp]:
    """A start in each of `count` equal parts. Even steps could keep time with a periodic signal."""
    edges = np.arange(count + 1) * total // count
    return edges[:-1] + np.random.default_rng(0).integers(np.diff(edges) - length + 1)


def _lines(frames: Floats) -> Floats:
    """Lines that most frames hold, strongest first, in cycles a sample."""
    length = frames.shape[1]
    drift = np.linalg.qr(legvander(np.linspace(-1, 1, length), _DEGREES[2]))[0]
    flat = frames - frames @ drift @ drift.T
    power = np.median(np.abs(np.fft.rfft(flat * np.hanning(length + 1)[:-1])) ** 2, axis=0)
    around = sliding_window_view(np.pad(power, 24, mode="reflect"), 49)
    clear = power > _LINE_RATIO * np.quantile(around, 0.35, axis=1)
    clear &= power >= around[:, 23:26].max(axis=1)
    bins = np.flatnonzero(clear[2:-1]) + 2
    bins = bins[np.argsort(-power[bins])][: min(_MOST_CARRIERS, length // 40)]
    before, at, after = (np.sqrt(power[bins + step]) for step in (-1, 0, 1))
    return (bins + 2 * (after - before) / (before + 2 * at + after)) / length
