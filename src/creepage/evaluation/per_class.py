"""Each class against the rest: its figures from a confusion matrix, and its curves from scores."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


def class_figures(matrix: NDArray) -> list[dict[str, float | None]]:
    """`matrix` has a row for each true class. A ratio of nothing to nothing is None."""
    hits, actual, called = np.diag(matrix), matrix.sum(axis=1), matrix.sum(axis=0)
    others = matrix.sum() - actual
    ratios = {
        "sensitivity": (hits, actual),
        "specificity": (others - (called - hits), others),
        "precision": (hits, called),
        "f1": (2 * hits, actual + called),
    }
    return [
        {name: float(top[k] / of[k]) if of[k] else None for name, (top, of) in ratios.items()}
        for k in range(len(matrix))
    ]


@dataclass(frozen=True, eq=False)
class Curves:
    """A point for each threshold, from the strictest. Tied scores pass together."""

    recall: NDArray[np.float64]
    false_alarms: NDArray[np.float64]
    precision: NDArray[np.float64]

    @property
    def roc_area(self) -> float:
        return float(np.trapezoid(self.recall, self.false_alarms))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall) @ self.precision[1:])


def curves(members: NDArray[np.bool_], scores: NDArray[np.floating]) -> Curves:
    """The ROC and precision-recall curves. There must be both members and others."""
    level = np.unique(-scores, return_inverse=True)[1]
    hits, called = np.bincount(level, members).cumsum(), np.bincount(level).cumsum()
    precision = hits / called
    return Curves(
        np.append(0, hits / hits[-1]),
        np.append(0, (called - hits) / (called[-1] - hits[-1])),
        np.append(precision[0], precision),
    )
