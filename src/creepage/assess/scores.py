"""The one scale from values to scores (1 is healthy), and from scores to grades, crisp or fuzzy."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from creepage.core.grade import Grade
from creepage.core.profile import Check

BORDERS = {Grade.B: 0.8, Grade.C: 0.6, Grade.D: 0.4, Grade.E: 0.2}
"""A score at or under a border has that grade or a worse one."""
SOUND, _OVERLAP = 0.7, 0.1
"""The paper's: the score under which a child decides its parent, and the fuzzy grades' overlap."""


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


def half_trapezoid(values: ArrayLike, healthy: float, failed: float) -> NDArray[np.float64]:
    """1 at `healthy` and 0 at `failed`, whichever is larger (equations 10 and 11)."""
    return 1 - np.clip((np.asarray(values, dtype=np.float64) - healthy) / (failed - healthy), 0, 1)


def score_check(check: Check, measures: NDArray) -> NDArray[np.float64]:
    if check.failed is not None:
        return half_trapezoid(measures, check.healthy, check.failed)
    under = half_trapezoid(measures, check.healthy, check.limits[min(check.limits)])
    scores = BORDERS[Grade.B] + (1 - BORDERS[Grade.B]) * under
    past = under < 1e-9
    scores[past] = score_by_limits(measures[past], check.limits, falling=check.falling)
    return scores


def limit_reached(check: Check, measures: NDArray) -> NDArray[np.intp]:
    """The rank of the worst grade whose limit each measure has reached; 0 for none."""
    sign, ranks = -1 if check.falling else 1, np.zeros(measures.shape, dtype=np.intp)
    for grade, limit in sorted(check.limits.items()):
        ranks[sign * measures >= sign * limit - 1e-9] = grade.rank
    return ranks


def parent_score(children: Sequence[NDArray]) -> NDArray[np.float64]:
    """The mean if every child scores at least 0.7, else the minimum. NaN children are absent."""
    scores = np.array(children, dtype=np.float64)
    least = np.fmin.reduce(scores)
    mean = np.nansum(scores, axis=0) / np.maximum((~np.isnan(scores)).sum(axis=0), 1)
    return np.where(least >= SOUND - 1e-9, mean, least)


def memberships(scores: ArrayLike) -> NDArray[np.float64]:
    """Trapezoids for A to E on a new last axis. They add up to 1 and cross at the borders."""
    above = np.asarray(scores, dtype=np.float64)[..., None] - np.array(list(BORDERS.values()))
    return np.diff(np.clip(0.5 + above / _OVERLAP, 0, 1), prepend=0, append=1)
