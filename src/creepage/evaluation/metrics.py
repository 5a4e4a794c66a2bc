"""How well predictions match the truth. Classes are numbered from 0."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_RESAMPLES = 2000


def confusion(truth: ArrayLike, predicted: ArrayLike, classes: int) -> NDArray[np.intp]:
    """A row for each true class and a column for each predicted one."""
    cells = np.asarray(truth) * classes + np.asarray(predicted)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def accuracy(matrix: NDArray) -> float:
    return float(np.trace(matrix) / matrix.sum())


def balanced_accuracy(matrix: NDArray) -> float:
    """The mean recall of the classes that occur."""
    totals = matrix.sum(axis=1)
    return float(np.mean(np.diag(matrix)[totals > 0] / totals[totals > 0]))


def log_loss(truth: ArrayLike, probabilities: NDArray) -> float:
    """The mean negative natural logarithm of the probability given to the truth."""
    given = probabilities[np.arange(len(probabilities)), np.asarray(truth)]
    return float(-np.log(np.maximum(given, 1e-15)).mean())


def accuracy_interval(correct: ArrayLike, groups: ArrayLike, seed: int = 0) -> tuple[float, float]:
    """A 95% interval from resampling whole groups, whose rows are not independent.

    It is widened to Wilson's interval on the rows, since resampling a perfect score finds no doubt.
    """
    group = np.unique(np.asarray(groups), return_inverse=True)[1]
    hits, sizes = np.bincount(group, np.asarray(correct)), np.bincount(group)
    random = np.random.default_rng(seed)
    draws = (random.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
    low, high = np.quantile([hits[d].sum() / sizes[d].sum() for d in draws], [0.025, 0.975])
    least, most = _wilson(hits.sum() / sizes.sum(), sizes.sum())
    return min(float(low), least), max(float(high), most)


def group_interval(correct: ArrayLike, groups: ArrayLike) -> tuple[float, float]:
    """Wilson's 95% interval, with each group as one trial; unequal groups count less (Kish).

    It holds however alike a group's rows are. Resampling a few groups finds too little doubt.
    """
    sizes = np.unique(np.asarray(groups), return_counts=True)[1]
    return _wilson(float(np.mean(np.asarray(correct))), sizes.sum() ** 2 / (sizes @ sizes))


def _wilson(share: float, trials: float) -> tuple[float, float]:
    right, z = share * trials, 1.96
    centre = (right + z**2 / 2) / (trials + z**2)
    half = z * np.sqrt(right * (1 - share) + z**2 / 4) / (trials + z**2)
    return float(max(centre - half, 0)), float(min(centre + half, 1))
