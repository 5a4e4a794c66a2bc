"""Telling a source from the leak of the beat's mirror image.

A real trace cannot wholly part the field from its conjugate. So wherever the light's phase moves,
by the laser or by a source further up, a stretch's phase ripples with twice that phase. The ripple
is small and stays in its stretch, whereas a source shifts the phase of all that lies beyond it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats, Samples, blocks
from creepage.dsp.streams import Spool, frames
from creepage.methods.fibre.layout import FEWEST_TIMES, Steps, Sums, Zone
from creepage.methods.fibre.scan import frame_spectra, step_gain

_LEAK = 0.18
"""The largest ripple over a long stretch of fibre, in radians."""
_LEAK_IN_A_FADE = 3.0
"""Of the light's own steps: where the image is the brighter, the phase runs backwards."""
_LEAST_SHARE = 0.5
_CLEAR_OF_NOISE = 4.0
_LEAST_BORNE_OUT = 0.3
_SURE = 4.0
"""Standard errors, by which a part of the fitted ripple must stand out to be taken away."""
_LEAST_MISFIT = 1e-3
_STILL = 0.97
"""The mean resultant of twice the phase, above which it moves too little to show the ripple."""
_LARGEST_SWING = 0.7
"""Of the power. A larger one is more often a source within the stretch than the image."""


def without_ripple(sums: Sums, power: Steps) -> Sums:
    """Sums of (pulses, stretches), less the term in which the field meets its image.

    That term makes a stretch's power swing as K cos(2 phase + c), which gives K and c. In the sums
    it is K cos(phase + the phase before + c).
    """
    cleaned, rippling = sums.copy(), np.arange(sums.shape[1])
    # The ripple distorts the phase that it is fitted to, so a second round does better.
    for _ in range(2):
        steps = np.angle(cleaned[:, rippling])
        twice = 2 * np.cumsum(steps, axis=0)
        swing = _swing(twice, power[:, rippling])
        found = swing != 0
        rippling, swing, middle = rippling[found], swing[found], (twice - steps)[:, found]
        ripple = np.abs(swing) * np.cos(middle - np.angle(swing))
        cleaned[:, rippling] = sums[:, rippling] - ripple * (sums[:, rippling] != 0)
    return cleaned


def _swing(angles: Steps, power: Steps) -> Sums:
    from creepage.methods.fibre._kernels import moments_of

    rows = np.stack([np.cos(angles), np.sin(angles), power], axis=1)
    swing = _relative_swing(moments_of(np.ascontiguousarray(rows)), len(power))
    level = power.mean(axis=0) / (1 + (swing.conj() * rows[:, :2].mean(axis=0).T.dot([1, 1j])).real)
    return (swing * level).astype(np.complex64)


def image_shares(traces: Iterable[Steps], taps: Steps) -> Steps:
    """For each sample, the real and imaginary k with which field - k conj(field) has no image.

    As the phase moves, a field with its image runs round an ellipse, on which the inverse of the
    power goes as 1 - 2 Re(conj(k) exp(2j angle)) / (1 + |k|^2).
    """
    from creepage.methods.fibre._kernels import ellipse_moments

    moments, pulses = np.zeros(1), 0
    for block in traces:
        moments, pulses = moments + ellipse_moments(block, taps), pulses + len(block)
    swing = _relative_swing(moments, pulses)
    shares = -swing / (1 + np.sqrt(1 - np.abs(swing) ** 2))
    return np.array([shares.real, shares.imag], np.float32)


def _relative_swing(moments: Floats, pulses: int) -> NDArray[np.complex128]:
    """The fit of a value on a cosine (real) and a sine (imaginary), over its constant term.

    Changes are fitted, since fading moves the level. A small movement of the phase shows only one
    direction of the fit, so each is judged alone.
    """
    cos, sin, mean, cc, ss, cs, cv, sv, vv = moments.astype(np.float64) / pulses
    lopsided = cc - ss + 2j * cs
    axis = np.exp(0.5j * np.angle(lopsided))
    norms = np.maximum((cc + ss + np.outer([1, -1], np.abs(lopsided))) / 2, 1e-9)
    turned = (cv + 1j * sv) / axis
    parts = np.array([turned.real, turned.imag]) / norms
    explained = parts**2 * norms
    misfit = np.maximum(vv - explained.sum(axis=0), (_LEAST_MISFIT * mean) ** 2)
    parts *= pulses * explained > _SURE**2 * misfit
    swing = (parts[0] + 1j * parts[1]) * axis
    level = mean - swing.real * cos - swing.imag * sin
    shown = (np.hypot(cos, sin) < _STILL) & (np.abs(swing) < _LARGEST_SWING * level)
    return np.divide(swing, level, out=np.zeros_like(swing), where=shown & (pulses >= FEWEST_TIMES))


@dataclass(frozen=True)
class Trial:
    """A zone's steps across its gauge and across its whole stretch, and those of the light."""

    zone: Zone
    gauge: Samples
    across: Samples
    light: Samples

    def lasts(self, *, at_an_end: bool) -> bool:
        """True where what stands out in the gauge is still there beyond it, and is no ripple."""
        ripples = [Spool(self._ripple(part), np.float32) for part in (np.cos, np.sin)]
        peaked = self.zone.peaked
        length = min(len(self.gauge) // 4, 512) if peaked else 16
        signals = (frames(s, length, length // 2) for s in (self.gauge, self.across, *ripples))
        weighted, plain, weight, count = np.zeros((3, length // 2 + 1)), np.zeros(1), 0.0, 0
        for pieces in zip(*signals, strict=True):
            gauge, across, *ripple = (frame_spectra(rows).astype(complex) for _, rows in pieces)
            ripple_power = (np.abs(ripple) ** 2).sum(axis=0) / 2
            powers = np.array([np.abs(gauge) ** 2, (gauge * across.conj()).real, ripple_power])
            weights = np.ones(len(gauge)) if peaked else powers[0].sum(axis=1) ** 2
            weighted, plain = weighted + weights @ powers, plain + powers.sum(axis=1)
            weight, count = weight + weights.sum(), count + len(weights)
        weighted /= weight or 1
        # A line stands out from the other bins, a burst from the other frames.
        excess = _peaks(weighted, length) if peaked else np.maximum(weighted - plain / count, 0)
        own, shared, leaked = excess @ excess[0]
        # At an end of the fibre there is little of it to average the ripple over.
        leak = 2 * _LEAK if at_an_end else _LEAK
        if _rms(self.across) < _LEAST_BORNE_OUT * self.zone.level:
            return False
        return bool(shared >= _LEAST_SHARE * own and shared**2 > leak**2 * leaked * own)

    def exceeds_any_ripple(self) -> bool:
        """For a disturbance that stretches no fibre overall, or is too fast to follow."""
        return self.zone.level > _LEAK_IN_A_FADE * _rms(self.light)

    def _ripple(self, part: np.ufunc) -> Iterator[Floats]:
        reached = 0.0
        for _, steps in blocks(self.light):
            phase = np.cumsum(np.append(reached, steps))
            reached = phase[-1]
            yield np.diff(part(2 * phase))


def _peaks(powers: Floats, frame: int) -> Floats:
    """Spectra of steps less their noise; only where the first has peaks, if it has any."""
    gain = np.maximum(step_gain(frame), 1e-9)
    floors = gain * np.median(powers / gain, axis=1, keepdims=True)
    clear = (powers[0] > _CLEAR_OF_NOISE * floors[0]) & (np.arange(len(gain)) > 1)
    return np.maximum(powers - floors, 0) * (clear if clear.any() else 1)


def _rms(steps: Samples) -> float:
    squares = sum(np.square(block, dtype=np.float64).sum() for _, block in blocks(steps))
    return float(np.sqrt(squares / len(steps)))
