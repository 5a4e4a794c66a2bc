"""Mains pick-up, drift and narrow-band carriers, fitted frame by frame and subtracted.

A filter would ring after every large pulse and shave its peak. A fit that leaves the pulses out
does neither. What to fit is chosen from frames spread over the record.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.legendre import legvander

from creepage.core.samples import Floats, Samples
from creepage.dsp.interference_fit import Basis, scattered
from creepage.dsp.pulses_noise import noise_floor, noise_rms

_FRAME_S = 0.005
_FRAME_SAMPLES = (160, 8000)
_PROBED_SAMPLES = 1 << 18
_DEGREES = (1, 3, 5, 7, 11, 19, 31)
_SAMPLES_A_DEGREE = 14
_WORTHWHILE = 0.88
"""A richer model must bring the noise down to this share."""
_LINE_RATIO = 12.0
_MOST_CARRIERS = 12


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
        values = self.source.read(start, stop)
        return (values - self.offset if self.offset else values).astype(np.float32, copy=False)


def remove_interference(samples: Samples, rate_hz: float) -> Cleaned:
    """The simplest model of the interference that no richer one clearly betters."""
    length = min(int(np.clip(_FRAME_S * rate_hz, *_FRAME_SAMPLES)), len(samples))
    raw = _probe(samples, length)
    offset = float(np.median(raw))
    frames, floor = (raw - offset).astype(np.float32), noise_floor(raw)
    raw_noise = noise_rms(frames, floor)
    plain = Cleaned(samples, offset, None, (), raw_noise, raw_noise)
    if length < _FRAME_SAMPLES[0]:
        return plain

    def tried(degree: int, carriers: Floats) -> _Trial:
        basis = Basis.of(length, degree, carriers)
        left = frames - basis.weights(frames[:, basis.picks], floor) @ basis.rows
        hertz, noise = tuple((carriers * rate_hz).tolist()), noise_rms(left, floor)
        return _Trial(replace(plain, basis=basis, carriers_hz=hertz, noise=noise), left)

    *degrees, highest = (degree for degree in _DEGREES if degree * _SAMPLES_A_DEGREE <= length)
    lines = _lines(frames)
    chosen, richest = lines[:0], tried(highest, lines[:0])
    for count in sorted({min(len(lines), count) for count in (1, 2, 4, _MOST_CARRIERS)} - {0}):
        # The comb of a pulse train looks like carriers too, but removing it raises the noise.
        trial = tried(highest, lines[:count])
        if trial.betters(richest, _WORTHWHILE):
            chosen, richest = lines[:count], trial
    if not richest.betters(_Trial(plain, frames), _WORTHWHILE):
        return plain
    simpler = (tried(degree, chosen) for degree in degrees)
    model = next((trial for trial in simpler if not richest.betters(trial, 0.96)), richest).model
    # The fit removes an offset too, unless it is large enough to cost single precision its digits.
    return replace(model, offset=0.0) if abs(offset) < 1000 * model.noise else model


@dataclass(frozen=True, eq=False)
class _Trial:
    model: Cleaned
    frames: Floats
    """What the model leaves of the probed frames."""

    def betters(self, other: "_Trial", share: float) -> bool:
        """True if it lowers the noise to this share, and not by eating into long pulses."""
        own, others = (np.abs(trial.frames).max(axis=1) for trial in (self, other))
        losses = (others - own)[others > 10 * other.model.noise]
        eats = len(losses) > 0 and np.median(losses) > 4 * other.model.noise
        return self.model.noise < share * other.model.noise and not eats


def _probe(samples: Samples, length: int) -> Floats:
    count = min(len(samples) // length, _PROBED_SAMPLES // length)
    starts = scattered(count, len(samples), length).tolist()
    return np.array([samples.read(start, start + length) for start in starts])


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
