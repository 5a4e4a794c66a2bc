"""The active stretches of a clip, in which the sound is locked to the mains, and their features.

A burst of a few half-cycles, as from an arc, makes no spectral line. Such bursts are found by their
common phase at twice the mains. The constants are ours, and were checked on simulation only.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats, Samples
from creepage.dsp.mains_line import Search
from creepage.dsp.streams import runs
from creepage.methods.ultrasound.modulation import Modulation, equal_spans
from creepage.methods.ultrasound.quantities import PADDING, FoldedEnvelope, running_mean

_SPAN_S = 8.0  # Over which the mains is taken to keep its phase.
_HALF_CYCLE_S = 0.01  # The envelope is smoothed over this, to outline a burst.
_CONTRAST = 3.0  # Of a burst's envelope over the median.
_SHORTEST_S, _LONGEST_S = 0.016, 1.0  # From about a cycle to a frame of `modulation`.
_LEAST_TOTAL_S = 0.1  # Of all bursts in a span; fewer agree in phase by chance.
_LEAST_MODULATION = 0.25  # The share of the bursts' variance at twice the mains.
# Of the mains frequency. No other frequency in this range may fit the bursts much better.
_COMPARED_RANGE = (0.7, 1.4)
# Of the locked power. A sound that fills a half-cycle has about 0.85 of it at the mains frequency,
# and a shorter one less.
_MOST_ONCE_A_CYCLE = 0.9


@dataclass(frozen=True)
class Signature:
    """The features from which the cause is inferred. Shares are of the mains-locked power."""

    impulsiveness: float
    flutter: float
    surging: float
    unevenness: float
    asymmetry: float
    twice_mains_share: float
    comb_share: float
    three_phases: bool
    """True where most of that power is in multiples of the third harmonic."""


@dataclass(frozen=True, eq=False)
class Activity:
    stretches: NDArray[np.intp]
    """Start and stop of each, as sample indices of the envelope, a row each."""
    modulation: float
    level: float
    """The envelope's RMS. It and `modulation` are taken where they are greatest."""
    signature: Signature | None
    """None for bursts that are too short to measure it."""
    smooth: bool = False
    """True for one swell a cycle that is too smooth for a sound that keeps to one half-cycle."""

    @classmethod
    def of(cls, modulated: Modulation, pattern: FoldedEnvelope) -> Activity:
        shares = modulated.shares
        signature = Signature(
            impulsiveness=modulated.typical(modulated.impulsiveness),
            # The step at either end of a stretch would read as flutter.
            flutter=float(np.median(modulated.flutter[modulated.inner])),
            surging=modulated.typical(modulated.surging),
            unevenness=pattern.unevenness,
            asymmetry=float(shares[::2].sum()),
            twice_mains_share=float(shares[1]),
            comb_share=float(shares[2:].sum()),
            three_phases=bool(shares[2::3].sum() > 0.5),
        )
        modulation, power = (
            modulated.greatest(modulated.modulation),
            modulated.greatest(modulated.rms**2),
        )
        smooth = bool(shares[0] > _MOST_ONCE_A_CYCLE)
        return cls(modulated.stretches, min(modulation, 1), math.sqrt(power), signature, smooth)


class Bursts(NamedTuple):
    frequency_hz: float
    activity: Activity


def find_bursts(envelope: Samples, rate_hz: float, grid: Search) -> Bursts | None:
    """Short bursts whose envelopes share a phase at twice the mains; None if there are none."""
    found = [
        bursts
        for span in equal_spans(len(envelope), round(_SPAN_S * rate_hz))
        if (
            bursts := _coherent_bursts(
                envelope.read(span.start, span.stop), span.start, rate_hz, grid
            )
        )
    ]
    if not found:
        return None
    parts = [bursts.activity for bursts in found]
    whole = Activity(
        stretches=np.concatenate([part.stretches for part in parts]),
        modulation=max(part.modulation for part in parts),
        level=max(part.level for part in parts),
        signature=None,
    )
    return Bursts(float(np.median([bursts.frequency_hz for bursts in found])), whole)


def _coherent_bursts(envelope: Floats, first: int, rate_hz: float, grid: Search) -> Bursts | None:
    from scipy import fft

    stretches = _stretches(envelope, rate_hz)
    total = int(np.diff(stretches).sum())
    if total < _LEAST_TOTAL_S * rate_hz:
        return None
    # Each burst counts by its length, not by its loudness.
    swell, energy = np.zeros(len(envelope), np.float32), 0.0
    for start, stop in stretches:
        burst = envelope[start:stop].astype(np.float64)
        swell[start:stop] = (burst - burst.mean()) / (burst.std() or 1)
        energy += float(burst @ burst)
    points = fft.next_fast_len(PADDING * len(swell), real=True)
    mains_hz = fft.rfftfreq(points, 1 / rate_hz) / 2
    tried = (mains_hz > _COMPARED_RANGE[0] * grid.range_hz[0]) & (
        mains_hz < _COMPARED_RANGE[1] * grid.range_hz[1]
    )
    mains_hz, shares = mains_hz[tried], 2 * np.abs(fft.rfft(swell, points)[tried] / total) ** 2
    best = int(np.where(grid.allows(mains_hz), shares, 0).argmax())
    if shares[best] < max(_LEAST_MODULATION, 0.9 * shares.max()):
        return None
    activity = Activity(first + stretches, float(shares[best]), (energy / total) ** 0.5, None)
    return Bursts(float(mains_hz[best]), activity)


def _stretches(envelope: Floats, rate_hz: float) -> NDArray[np.intp]:
    """Start and stop of each burst, without its edges, which would pass for modulation."""
    half = round(_HALF_CYCLE_S * rate_hz / 2)
    outline = running_mean(envelope, half)
    stretches = runs(outline > _CONTRAST * np.median(outline[::half])) + np.array([half, -half])
    lengths_s = np.diff(stretches)[:, 0] / rate_hz
    kept: NDArray[np.intp] = stretches[(lengths_s >= _SHORTEST_S) & (lengths_s <= _LONGEST_S)]
    return kept
