"""A mistyped year, or a clock that ran ahead, would stay the latest reading and hide the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from creepage.core.assessment import Assessment
from creepage.core.history import History

_LEAP_INTERVALS = 3


def leaps_ahead(history: History) -> NDArray[np.bool_]:
    """The rows after tomorrow, of assets whose times jump there. A steady series may be a plan."""
    seconds = history.time.astype("datetime64[s]").view(np.int64)
    ahead = seconds > (np.datetime64("now", "s") + np.timedelta64(1, "D")).astype(np.int64)
    if not ahead.any():
        return ahead
    past, count = ~ahead & ~np.isnat(history.time), len(history.assets)
    first, last, following = np.full((3, count), [[np.inf], [-np.inf], [np.inf]])
    np.minimum.at(first, history.asset[past], seconds[past].astype(float))
    np.maximum.at(last, history.asset[past], seconds[past].astype(float))
    np.minimum.at(following, history.asset[ahead], seconds[ahead].astype(float))
    intervals = np.bincount(history.asset[past], minlength=count) - 1
    usual = (last - first) / np.maximum(intervals, 1)
    leaps = (intervals >= 0) & (following - last > _LEAP_INTERVALS * usual)
    return ahead & leaps[history.asset]


def worse_of_both(
    whole: Sequence[Assessment], so_far: Sequence[Assessment], doubted: set[str]
) -> list[Assessment]:
    """For each doubted asset, the worse of its grades with and without those rows."""
    without = {assessment.asset: assessment for assessment in so_far}
    reason = (
        "Some of its readings are dated in the future; check the dates or the clock. "
        "It was graded with and without them, and the worse grade stands."
    )

    def worse(assessment: Assessment) -> Assessment:
        chosen = max(assessment, without[assessment.asset], key=lambda a: (a.grade or "", a.alarm))
        return replace(chosen, reasons=(*chosen.reasons, reason), flags=(*chosen.flags, "future"))

    return [worse(a) if a.asset in doubted else a for a in whole]
