"""Empirical mode decomposition, alone and as a complete ensemble with adaptive noise.

Both turn (..., samples) into (..., modes + 1, samples): the fastest mode first, and the residue
last, so that the rows add up to the input. Where a signal has fewer modes, the others are zero.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from creepage.core.errors import UsageError
from creepage.transforms._sifting import sift_rows
from creepage.transforms.inputs import finite_array, in_threads, require_count, rows_per_step

Array = NDArray[np.float64]


def emd(
    x: ArrayLike, modes: int | None = None, *, siftings: int | None = None, n_jobs: int = 1
) -> Array:
    """Huang and others (1998). By default as many modes as the signals have.

    Sifting stops by Rilling's rule, or after a fixed number of `siftings`.
    """
    signals = finite_array(x, np.float64, 1)
    residues = signals.reshape(-1, signals.shape[-1]).copy()
    most = _most_modes(modes, signals.shape[-1])
    result = np.zeros((len(residues), most + 1, signals.shape[-1]))
    scales = np.abs(residues).max(axis=1)
    found = _sift(residues, scales, _fixed(siftings), result, most, n_jobs)
    count = modes or int(found.max())
    result[:, count] = residues
    return result[:, : count + 1].reshape(*signals.shape[:-1], count + 1, -1)


def ceemdan(
    x: ArrayLike,
    trials: int = 100,
    seed: int | None = 0,
    *,
    modes: int | None = None,
    noise: float = 0.2,
    siftings: int | None = None,
    n_jobs: int = 1,
) -> Array:
    """Torres and others (2011). At each stage the added noise has `noise` times the residue's SD.

    Every signal of a batch meets the same noise, so it decomposes as it would alone.
    """
    signals = finite_array(x, np.float64, 1)
    if not 0 <= noise <= 10:
        raise UsageError(f"noise must be from 0 to 10 times the signal's deviation, not {noise}.")
    samples, fixed = signals.shape[-1], _fixed(siftings)
    residues = signals.reshape(-1, samples).copy()
    scales = np.abs(residues).max(axis=1)
    added = np.random.default_rng(seed).normal(size=(require_count("trials", trials), samples))
    unsifted = added.copy()
    stages: list[Array] = []
    for _ in range(_most_modes(modes, samples)):
        active = np.flatnonzero(_first_modes(residues.copy(), scales, 1, n_jobs).any(axis=1))
        if not len(active):
            break
        if stages:
            added = _first_modes(unsifted, np.ones(trials), fixed, n_jobs)
        deviations = added.std(axis=1, keepdims=True)
        added *= noise / np.where(deviations > 0, deviations, 1)
        stage = np.zeros_like(residues)
        for rows in np.array_split(active, -(-len(active) // max(1, 1_000_000 // added.size))):
            noisy = residues[rows, None] + residues[rows].std(axis=1)[:, None, None] * added
            firsts = _first_modes(
                noisy.reshape(-1, samples), scales[rows].repeat(trials), fixed, n_jobs
            )
            stage[rows] = firsts.reshape(noisy.shape).mean(axis=1)
        residues -= stage
        stages.append(stage)
    stages += [np.zeros_like(residues)] * ((modes or 0) - len(stages))
    return np.stack([*stages, residues], axis=1).reshape(*signals.shape[:-1], -1, samples)


def _most_modes(modes: int | None, samples: int) -> int:
    """Each mode has about half the extrema of the one before, so the default is ample."""
    return 2 * samples.bit_length() if modes is None else require_count("modes", modes)


def _fixed(siftings: int | None) -> int:
    return 0 if siftings is None else require_count("siftings", siftings)


def _first_modes(signals: Array, scales: Array, siftings: int, n_jobs: int) -> Array:
    """The first mode of each row, which is taken out of `signals`."""
    modes = np.zeros((len(signals), 1, signals.shape[1]))
    _sift(signals, scales, siftings, modes, 1, n_jobs)
    return modes[:, 0]


def _sift(
    signals: Array, scales: Array, siftings: int, modes: Array, most: int, n_jobs: int
) -> NDArray[np.intp]:
    found = np.zeros(len(signals), np.intp)

    def sift(part: slice) -> None:
        sift_rows(signals[part], scales[part], siftings, most, modes[part], found[part])

    in_threads(sift, len(signals), rows_per_step(signals.shape[1]), n_jobs)
    return found
