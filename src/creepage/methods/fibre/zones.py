"""Active columns, grouped into one zone for each source."""

import numpy as np

from creepage.core.samples import Floats
from creepage.methods.fibre.layout import Fibre, Zone
from creepage.methods.fibre.scan import Scan

MOST_ZONES = 48
_SKIRT = 0.1
"""A zone reaches as far as this share of its peak."""
_CORE = 0.3
_DYNAMIC_RANGE = 1000.0
_LEAST_RAW_RAD = 5e-4
"""Rounding and the beat's mirror image leave less than this in noise-free traces."""


def find_zones(fibre: Fibre, scan: Scan) -> tuple[list[Zone], bool]:
    """The zones, strongest first and those of mere spikes last; and whether more were left."""
    real = scan.peaked | scan.sustained
    least = max(
        scan.strength[real].max(initial=0) / _DYNAMIC_RANGE, _LEAST_RAW_RAD * fibre.fades_known
    )
    zones: list[Zone] = []
    claimed = np.zeros(fibre.columns, bool)
    more = False
    for kind in (real, ~real):
        left = np.where(kind & ~claimed & (scan.strength > least), scan.strength, 0)
        while left.any() and len(zones) < MOST_ZONES:
            first, stop = _extent(fibre, scan, left, claimed)
            zones.append(_zone(first, left[first:stop], scan.noise[first:stop]))
            left[first:stop], claimed[first:stop] = 0, True
        more |= kind is real and bool(left.any())
    return zones, more


def _extent(fibre: Fibre, scan: Scan, strength: Floats, claimed: np.ndarray) -> tuple[int, int]:
    """The columns round the strongest that sound like it."""
    peak = int(strength.argmax())
    if fibre.names:
        return peak, peak + 1
    joins = strength >= _SKIRT * strength[peak]
    if tone := scan.tone_bin[peak]:
        other_tone = (scan.tone_bin > 0) & (np.abs(scan.tone_bin - tone) > 2)
    else:
        other_tone = np.zeros_like(joins)
    ends = [peak, peak]
    for side, step in ((0, -1), (1, 1), (0, -1)):
        column, lowest = ends[side] + step, strength[peak]
        while 0 <= column < fibre.columns and not claimed[column]:
            beyond = abs(column - peak) > (fibre.gauge_columns or 0)
            # Fades leave holes in a zone, though none wider than a part of the gauge.
            hole = (fibre.gauge_columns or ends[1] - ends[0]) / 4
            if abs(column - ends[side]) > 1 + (max(hole, 1) if beyond else fibre.gauge_columns or 0):
                break
            next_source = fibre.gauge_columns and beyond and strength[column] > 3 * lowest
            if next_source or (other_tone[column] and joins[column] and beyond):
                break
            if joins[column] and not other_tone[column]:
                ends[side] = column
            if scan.live[column] and abs(column - peak) > (fibre.gauge_columns or 0) / 2:
                lowest = min(lowest, strength[column]) if fibre.fades_known else lowest
            column += step
    return ends[0], ends[1] + 1


def _zone(offset: int, strength: Floats, noise: Floats) -> Zone:
    """Fading at a source's edge can overshoot, so the level is a median, not the peak."""
    level = np.quantile(strength, 0.5, weights=strength, method="inverted_cdf")
    core = np.flatnonzero(strength >= _CORE * level)
    centre = float(np.average(core, weights=np.minimum(strength[core], level)))
    clear = np.flatnonzero(strength >= 0.8 * level)
    clear = clear[noise[clear] <= 2 * np.median(noise[clear])]
    typical = int(clear[np.abs(clear - centre).argmin()])
    return Zone(offset + int(core[0]), offset + int(core[-1]), offset + centre, offset + typical)
