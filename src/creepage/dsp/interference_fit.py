"""Fitting drift and carriers to frames of a signal, with its pulses left out."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from creepage.core.samples import Floats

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
        picks = scattered(count, length, 1)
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
            some = np.sort(sizes[:, ::4], axis=1)
            spread = np.maximum(1.48 * some[:, some.shape[1] // 2], noise)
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
                left_out = (basis[:, ~kept] for kept in inside)
                grams = 1.0001 * np.eye(terms) - np.array([part @ part.T for part in left_out])
                steps = np.linalg.solve(grams, steps[..., None])[..., 0]
            residuals -= steps @ basis
            weights[unsettled] += steps
        return weights


def scattered(count: int, total: int, length: int) -> NDArray[np.intp]:
    """A start in each of `count` equal parts. Even steps could keep time with a periodic signal."""
    edges = np.arange(count + 1) * total // count
    return edges[:-1] + np.random.default_rng(0).integers(np.diff(edges) - length + 1)
