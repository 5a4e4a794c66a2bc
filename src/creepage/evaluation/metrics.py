"""How well predictions match the truth. Classes are numbered from 0."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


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


def group_interval(correct: ArrayLike, groups: ArrayLike) -> tuple[float, float]:
    """Wilson's 95% interval, with each group as one trial; unequal groups count less (Kish).

    It holds however alike a group's rows are. Resampling a few groups finds too little doubt.
    """
    sizes = np.unique(np.asarray(groups), return_counts=True)[1]
    share, trials = np.mean(np.asarray(correct)), sizes.sum() ** 2 / (sizes @ sizes)
    right, z = share * trials, 1.96
    centre = (right + z**2 / 2) / (trials + z**2)
    half = z * np.sqrt(right * (1 - share) + z**2 / 4) / (trials + z**2)
    return float(max(centre - half, 0)), float(min(centre + half, 1))
