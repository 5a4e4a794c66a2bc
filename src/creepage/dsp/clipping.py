"""Whether a signal's extremes were cut off, with or without a known full scale."""

import numpy as np

from creepage.core.recording import Channel
from creepage.core.samples import Floats
from creepage.dsp.streams import runs
from creepage.dsp.survey import Survey

_NEIGHBOURHOOD = 1 << 17
# The top code of a quantised sine is at most 1 / (sqrt(2) - 1) = 2.4 times as common as the next.
_PILE_UP = 3.0


def is_clipped(channel: Channel, survey: Survey) -> bool:
    if channel.full_scale:
        low, high = channel.full_scale
        margin = 2e-4 * (high - low)
        # Float audio may pass its nominal full scale unharmed.
        if abs(survey.maximum - high) <= margin or abs(survey.minimum - low) <= margin:
            return True
    for sign, extremes in ((1, survey.highs), (-1, -survey.lows)):
        # The resting level of a one-sided signal is an extreme too, but no rail.
        if np.nanmax(extremes) >= 0.25 * survey.peak:
            around = samples_around(channel, survey, int(np.nanargmax(extremes)))
            if _piles_up_at_top(sign * around):
                return True
    return False


def samples_around(channel: Channel, survey: Survey, tile: int) -> Floats:
    """The finite samples in and near one tile."""
    start = max(0, tile * survey.tile - _NEIGHBOURHOOD)
    stop = min(survey.length, (tile + 1) * survey.tile + _NEIGHBOURHOOD)
    values = channel.samples.read(start, stop).astype(np.float64)
    return values[np.isfinite(values)]


def _piles_up_at_top(values: Floats) -> bool:
    """True where the highest value is far more common than any level under it."""
    top, span = values.max(), np.ptp(values)
    at_top = values == top
    if span == 0 or at_top.sum() < 3:
        return False
    depths = (top - values[~at_top]) / span
    levels = np.bincount((depths[depths < 0.3] * 2000).astype(int), minlength=1)
    if at_top.sum() <= _PILE_UP * levels.max():
        return False
    # Identical peaks with nothing near them are a coarsely sampled periodic signal.
    return bool(np.diff(runs(at_top)).max() >= 3 or (levels.any() and at_top.sum() >= 6))
