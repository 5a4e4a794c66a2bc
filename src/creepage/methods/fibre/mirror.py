"""The leak of the beat's mirror image, fitted and taken away.

A real trace cannot wholly part the field from its conjugate, least of all with a square pulse. So
wherever the light's phase moves, by the laser or by a source further up, both the phase and the
power ripple with twice that phase. The ripple of the power shows that of the phase.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats
from creepage.methods.fibre.layout import FEWEST_TIMES, Steps, Sums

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
    """K exp(-1j c) for each column."""
    from creepage.methods.fibre._kernels import moments_of

    rows = np.ascontiguousarray(np.stack([np.cos(angles), np.sin(angles), power], axis=1))
    swing, level = _fit(moments_of(rows), len(power))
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
    swing, _ = _fit(moments, pulses)
    shares = -swing / (1 + np.sqrt(1 - np.abs(swing) ** 2))
    return np.array([shares.real, shares.imag], np.float32)


def _fit(moments: Floats, pulses: int) -> tuple[NDArray[np.complex128], Floats]:
    """A value's swing with a cosine (real) and a sine (imaginary) over its level; and the level.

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
    shown &= pulses >= FEWEST_TIMES
    return np.divide(swing, level, out=np.zeros_like(swing), where=shown), level
