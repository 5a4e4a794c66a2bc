"""Pulses that keep time too well for discharge, such as a converter's or a calibrator's."""

import numpy as np

from creepage.core.samples import Floats
from creepage.methods.discharge.phase import LEAST_PULSES, Timing
from creepage.methods.discharge.sources import separate
from creepage.methods.discharge.train import PulseTrain

_HALF_WIDTH_DEG = 2
_FLANK_DEG = 10
# Discharge itself can keep to one or two narrow clusters; a converter has six lines or twelve.
_FEWEST_LINES = 4


def phase_lines(train: PulseTrain) -> list[tuple[int, int]]:
    """Windows of phase with a thin line, among all the pulses or among the larger half."""
    if train.phases_deg is None or not len(train):
        return []
    larger = train.phases_deg[train.sizes >= np.median(train.sizes)]
    lines = max(_lines(train.phases_deg), _lines(larger), key=len)
    return lines if len(lines) >= _FEWEST_LINES else []


def _lines(phases_deg: Floats) -> list[tuple[int, int]]:
    """A line is three times as dense as the pattern on either side."""
    counts = np.bincount(phases_deg.astype(int), minlength=360)
    reach = _HALF_WIDTH_DEG + _FLANK_DEG
    around = counts[(np.arange(360)[:, None] + np.arange(-reach, reach + 1)) % 360]
    before, line, after = (p.sum(axis=1) for p in np.hsplit(around, [_FLANK_DEG, -_FLANK_DEG]))
    flank = np.maximum(before, after)
    clear = line >= np.maximum(LEAST_PULSES, 1.5 * flank + 4 * np.sqrt(flank))
    centres = np.flatnonzero(clear & (around.argmax(axis=1) == reach)).tolist()
    return [((c - _HALF_WIDTH_DEG) % 360, (c + _HALF_WIDTH_DEG + 1) % 360) for c in centres]


def line_flags(train: PulseTrain) -> dict[str, str]:
    if not (lines := phase_lines(train)):
        return {}
    gates = ",".join(f"{start}-{stop}" for start, stop in lines)
    return {
        "phase_lines": f"Thin lines at fixed phases, as from a converter, hold "
        f"{train.in_windows(lines).mean():.0%} of the pulses; --gate-phase {gates} removes them."
    }


def without_strays(train: PulseTrain, source_count: int | None) -> PulseTrain:
    stray = train.in_windows(phase_lines(train))
    for source in separate(train, source_count):
        if source.timing is Timing.REGULAR:
            stray |= np.isin(train.times_s, source.train.times_s)
    return train.only(~stray)
