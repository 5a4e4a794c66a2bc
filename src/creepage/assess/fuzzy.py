"""The paper's scores: half-trapezoids, the hierarchy rule and fuzzy grades."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from creepage.assess.scores import BORDERS, score_by_limits
from creepage.core.grade import Grade
from creepage.core.profile import Check

_SOUND = 0.7
_OVERLAP = 0.1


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


def parent_score(children: Sequence[NDArray]) -> NDArray[np.float64]:
    """The mean if every child scores at least 0.7, else the minimum. NaN children are absent."""
    scores = np.array(children, dtype=np.float64)
    least = np.fmin.reduce(scores)
    mean = np.nansum(scores, axis=0) / np.maximum((~np.isnan(scores)).sum(axis=0), 1)
    return np.where(least >= _SOUND - 1e-9, mean, least)


def memberships(scores: ArrayLike) -> NDArray[np.float64]:
    """Trapezoids for A to E on a new last axis. They add up to 1 and cross at the borders."""
    above = np.asarray(scores, dtype=np.float64)[..., None] - np.array(list(BORDERS.values()))
    return np.diff(np.clip(0.5 + above / _OVERLAP, 0, 1), prepend=0, append=1)
