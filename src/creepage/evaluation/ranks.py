"""Comparing methods by their ranks over several trials (Demšar, JMLR 7, 2006)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Ranking:
    mean_ranks: NDArray[np.float64]
    """1 is best; ties share their ranks."""
    critical_difference: float
    """Nemenyi's, at 5%: mean ranks that lie closer than this cannot be told apart."""
    p_value: float
    """Friedman's, corrected for ties, that all methods are alike."""


def rank_methods(results: NDArray[np.floating]) -> Ranking:
    """`results` has a row for each trial and a column for each method; higher is better."""
    from scipy import stats

    trials, methods = results.shape
    ranks = stats.rankdata(-results, axis=1)
    centred = ranks - (methods + 1) / 2
    statistic = (methods - 1) * np.sum(centred.sum(axis=0) ** 2) / (np.sum(centred**2) or 1)
    reach = stats.studentized_range.ppf(0.95, methods, np.inf)
    return Ranking(
        ranks.mean(axis=0),
        float(reach * np.sqrt(methods * (methods + 1) / (12 * trials))),
        float(stats.chi2.sf(statistic, methods - 1)),
    )
