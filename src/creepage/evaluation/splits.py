"""Splits that keep whole groups, such as assets or recordings, on one side."""

import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray

from creepage.core.errors import InputError

Split = tuple[NDArray[np.intp], NDArray[np.intp]]
"""The rows to learn from, and the rows held out."""


def group_folds(labels: ArrayLike, groups: ArrayLike, folds: int = 5, seed: int = 0) -> list[Split]:
    """Every row is held out once, with its whole group. Labels are spread as evenly as they can be.

    There are fewer folds where the groups, or the rows of the commonest label, are fewer.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    labels, groups = np.asarray(labels), np.asarray(groups)
    count = len(np.unique(groups))
    if count < 2:
        raise InputError(f"Holding out whole groups takes at least 2 of them, not {count}.")
    commonest = int(np.unique(labels, return_counts=True)[1].max())
    strata = labels if commonest > 1 else np.zeros(len(labels))
    folds = min(folds, count, max(commonest, 2))
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = list(splitter.split(labels, strata, groups))
    return [(train, test) for train, test in splits if len(train) and len(test)]
