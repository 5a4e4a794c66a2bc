"""The one scale from values to scores (1 is healthy) and from scores to grades."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from creepage.core.grade import Grade

BORDERS = {Grade.B: 0.8, Grade.C: 0.6, Grade.D: 0.4, Grade.E: 0.2}
"""A score at or under a border has that grade or a worse one."""


def grade_rank(scores: ArrayLike) -> NDArray[np.intp]:
    """0 for A to 4 for E."""
    # The slack keeps a value that equals its limit from passing by a rounding error.
    return np.searchsorted(-np.array(list(BORDERS.values())), 1e-9 - np.asarray(scores))


def score_by_limits(
    values: ArrayLike, limits: Mapping[Grade, float], *, falling: bool = False
) -> NDArray[np.float64]:
    """Scores that meet each grade's border at its limit.

    A grade without a limit is never given: the score keeps to the band of the last limit reached.
    """
    sign = -1 if falling else 1
    grades = sorted(limits)
    edges = sign * np.array([limits[grade] for grade in grades])
    borders = np.array([1.0, *(BORDERS[grade] for grade in grades)])
    steps = np.diff(edges) if len(edges) > 1 else np.array([abs(edges[0]) or 1.0])
    knots = np.concatenate([[edges[0] - steps[0]], edges, [edges[-1] + steps[-1]]])
    position = np.interp(sign * np.asarray(values, dtype=np.float64), knots, np.arange(len(knots)))
    band = np.minimum(np.floor(np.nan_to_num(position) + 1e-9), len(edges)).astype(int)
    return borders[band] - 0.199 * np.clip(position - band, 0, 1)
