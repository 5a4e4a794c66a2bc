"""Features of one source's phase-resolved pattern, and the causes that they suggest.

The profile holds the borders between causes. Corona and surface discharge were checked on real
patterns, and the other causes on simulation only. The weights here are ours.
"""

import math
from dataclasses import dataclass

import numpy as np

from creepage.core.errors import UsageError
from creepage.core.finding import linear_support
from creepage.core.samples import Floats
from creepage.methods.discharge.phase import LEAST_PULSES, half_cycle_centre_deg
from creepage.methods.discharge.train import PulseTrain

_EMPTY_HALF = 0.03  # A half-cycle with a smaller share of the pulses has no size.
_LARGEST_RATIO = 100.0  # Stands for the size ratio where one half is empty.
# For hard and for soft saturation: the width of the pile-up over the largest pulse, and the least
# share of the pulses in each range of size below it.
_PILES = ((0.01, 0.0), (0.2, 0.01))

_LOOK_ALIKES = {
    "void": ("surface", "floating_part"),
    "surface": ("slot", "delamination", "corona"),
    "corona": ("surface", "floating_part"),
    "slot": ("surface", "void"),
    "floating_part": ("void",),
    "delamination": ("surface", "void"),
    "phase_to_phase": ("surface",),
    "unclear": ("surface", "void", "corona"),
}
# The share of its support that each cause passes to those with a similar pattern.
_LOOK_ALIKE_SHARE = 0.25
# A centre that falls through this range is too early for any known cause.
_BEFORE_ZERO_DEG = (18, -8)
_BLUR = 0.1  # Support passes from one cause to the next within this share of a border.
# Causes that a pattern cannot tell apart. All but the first of these arise without a voltage.
_POSITIVE_LARGER = {"surface": 0.55, "delamination": 0.45}
_EITHER_LARGER = {"surface": 0.4, "slot": 0.33, "delamination": 0.27}
_ALIKE = {"void": 0.58, "surface": 0.42}
_ONE_SIDED = {"corona": 0.85, "slot": 0.15}

Support = dict[str, float]


@dataclass(frozen=True)
class PatternFeatures:
    centre_deg: float | None
    """The mean phase, from each half-cycle's own zero. None where phase is relative."""
    charge_centre_deg: float | None
    """The mean phase, weighted by magnitude."""
    spread_deg: float
    """Half the range from the 16th to the 84th percentile of phase."""
    negative_share: float
    """The share of the pulses in the negative half; with relative phase, in the second."""
    size_ratio: float
    """The size of the pulses in the negative half over that in the positive."""
    steadiness: float
    """The 15th over the 85th percentile of size in the fuller half: 1 where all are equal."""
    saturated: bool

    @property
    def fuller_share(self) -> float:
        return max(self.negative_share, 1 - self.negative_share)


def pattern_features(train: PulseTrain) -> PatternFeatures:
    """The features of one source. Its pulses must have phases."""
    assert train.phases_deg is not None
    start_deg = half_cycle_centre_deg(train.phases_deg) - 90
    negative, own = np.divmod((train.phases_deg - start_deg) % 360, 180)
    own += start_deg
    halves = [train.sizes[negative == 0], train.sizes[negative > 0]]
    # Under saturation, only the small pulses still show which half is the larger.
    saturated = _is_saturated(train.sizes)
    rank = 0.15 if saturated else 0.85
    # A few strays in an all but empty half say nothing of its size.
    first, second = (
        np.quantile(half, rank) if len(half) > _EMPTY_HALF * len(train) else 0 for half in halves
    )
    least = max(first, second) / _LARGEST_RATIO or 1.0
    small, large = np.quantile(max(halves, key=len), (0.15, 0.85))
    early, late = np.quantile(own, (0.16, 0.84)).tolist()
    weighted = float(np.average(own, weights=train.sizes + 1e-9 * least))
    return PatternFeatures(
        centre_deg=float(own.mean()) if train.absolute else None,
        charge_centre_deg=weighted if train.absolute else None,
        spread_deg=(late - early) / 2,
        negative_share=len(halves[1]) / len(train),
        size_ratio=float(max(second, least) / max(first, least)),
        steadiness=float(small / large) if large else 1.0,
        saturated=saturated,
    )


def _is_saturated(sizes: Floats) -> bool:
    """True where sizes spread widely but pile up at the largest. Equal pulses do not count."""
    top = float(sizes.max())
    if not top:
        return False
    fewest = np.histogram(sizes, 3, (0.2 * top, 0.8 * top))[0].min()
    for width, share in _PILES:
        edges = top * np.array([0.7 - width, 1 - width, 1])
        under, pile = np.histogram(sizes, edges)[0]
        crowded = pile >= max(LEAST_PULSES, 0.01 * len(sizes)) and pile / width > 4 * under / 0.3
        if crowded and fewest > share * len(sizes):
            return True
    return False


@dataclass(frozen=True)
class Borders:
    """`[recording.discharge.borders]` of the profile, which says what each means."""

    surface_from_deg: float
    corona_from_deg: float
    corona_to_deg: float
    unequal_size: float
    unequal_count: float
    one_sided: float
    steady: float

    def __post_init__(self) -> None:
        if not self.surface_from_deg < self.corona_from_deg < self.corona_to_deg:
            raise UsageError(
                "The profile's surface_from_deg, corona_from_deg and corona_to_deg must rise."
            )
        if self.unequal_size <= 1 or not 0.5 < self.unequal_count <= 0.8:
            raise UsageError(
                "The profile's unequal_size must be over 1, and unequal_count from 0.5 to 0.8."
            )


def cause_support(measures: PatternFeatures, borders: Borders) -> Support:
    """Support for each cause; it adds up to 1."""
    ratio, centre_deg = measures.size_ratio, measures.centre_deg
    # Saturation makes any pulses equal.
    steady = 0.0 if measures.saturated else _past(measures.steadiness, borders.steady)
    uneven = _past(measures.fuller_share, borders.unequal_count)
    unequal = _past(max(ratio, 1 / ratio), borders.unequal_size)
    if centre_deg is None or measures.charge_centre_deg is None:
        alike = _either(steady, {"floating_part": 1}, _ALIKE)
        both = _either(max(uneven, unequal), _either(steady, _ONE_SIDED, _EITHER_LARGER), alike)
        return _shared(_either(_past(measures.fuller_share, borders.one_sided), _ONE_SIDED, both))
    like_sizes = _either(uneven, {"surface": 1}, {"void": 1})
    early = _either(unequal, {"slot": 1} if ratio > 1 else _POSITIVE_LARGER, like_sizes)
    late = _past(measures.charge_centre_deg, borders.surface_from_deg)
    rising = _either(late, {"surface": 1}, early)
    rising = _either(steady * (1 - max(uneven, unequal)), {"floating_part": 1}, rising)
    known = _either(_past(centre_deg, borders.corona_from_deg), {"corona": 1}, rising)
    falling = max(
        _past(centre_deg, borders.corona_to_deg), linear_support(centre_deg, *_BEFORE_ZERO_DEG)
    )
    return _shared(_either(falling, {"unclear": 1}, known))


def known_cause(cause: str) -> Support:
    """For a cause that the separation has shown."""
    return _shared({cause: 1})


def describe(measures: PatternFeatures, borders: Borders) -> str:
    """The pattern in words."""

    def half(negative: bool) -> str:
        return "one" if measures.centre_deg is None else ("the positive", "the negative")[negative]

    ratio, share = max(measures.size_ratio, 1 / measures.size_ratio), measures.fuller_share
    said = []
    if share >= borders.unequal_count:
        percent = math.floor(100 * share)
        said.append(f"{percent}% are in {half(measures.negative_share > 0.5)} half-cycle")
    if ratio >= borders.unequal_size and share < borders.one_sided:
        said.append(f"they are {ratio:.1f} times as large in {half(measures.size_ratio > 1)} half")
    said = said or ["the halves are alike"]
    where = "they spread over"
    if measures.centre_deg is not None:
        where = f"they centre {measures.centre_deg:.0f}° after the zero,"
    size = "steady" if measures.steadiness >= borders.steady else "varied"
    return "; ".join([*said, f"{where} ±{measures.spread_deg:.0f}°", f"their size is {size}"])


def _past(value: float, border: float) -> float:
    """From 0 to 1 as the value passes the border; one half at the border."""
    return linear_support(value, border * (1 - _BLUR), border * (1 + _BLUR))


def _either(share: float, first: Support, second: Support) -> Support:
    """The mixture of `share` of the first support and the rest of the second."""
    return {c: share * first.get(c, 0) + (1 - share) * second.get(c, 0) for c in first | second}


def _shared(support: Support) -> Support:
    passed = dict.fromkeys(_LOOK_ALIKES, 0.0)
    for cause, weight in support.items():
        for other in _LOOK_ALIKES[cause]:
            passed[other] += weight / len(_LOOK_ALIKES[cause])
    return _either(_LOOK_ALIKE_SHARE, passed, support)
