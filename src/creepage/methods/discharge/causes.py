"""Causes of a phase-resolved pattern, from the textbook descriptions.

The borders are ours, set from those descriptions and not fitted to recordings.
"""

import math

from creepage.methods.discharge.pattern import ONE_SIDED, Features
from creepage.methods.support import ramp

WORDS = {
    "void": "discharge in voids",
    "surface": "surface discharge",
    "corona": "corona",
    "slot": "slot discharge",
    "floating_part": "a floating part",
    "delamination": "delamination next to the conductor",
}
# A pattern never settles a cause, so each passes some of its support to those that look like it.
_SHARED = 0.3
_LOOK_ALIKES = {
    "void": ("surface", "floating_part"),
    "surface": ("slot", "void"),
    "corona": ("surface",),
    "slot": ("surface", "void"),
    "floating_part": ("void",),
    "delamination": ("surface", "void"),
}


def cause_support(features: Features) -> dict[str, float]:
    """Support for each cause; it adds up to 1."""
    one_sided = 1 - ramp(features.minority, 0.04, 0.2)
    unequal = max(
        ramp(abs(math.log(features.ratio)), math.log(1.25), math.log(1.8)),
        1 - ramp(features.minority, 0.15, 0.33),
    )
    flat = ramp(features.evenness, 0.5, 0.75)
    wide = ramp(features.spread_deg, 12, 28)
    # Without a voltage, neither the place on the wave nor the half is known.
    crest, negative = 0.6, 0.5
    if features.centre_deg is not None:
        crest = ramp(features.centre_deg, 58, 78)
        negative = ramp(math.log(features.ratio), -0.2, 0.2)
    corona = one_sided * (0.15 + 0.85 * crest) * (0.7 + 0.3 * flat)
    if features.centre_deg is None:
        corona = one_sided * (0.4 + 0.4 * flat)
    lopsided, alike = unequal * (1 - corona), (1 - unequal) * (1 - corona)
    floating = flat * (0.42 + 0.43 * wide)
    at_crest = 0.0 if features.centre_deg is None else 0.55 * crest
    slot = negative * (0.7 - 0.45 * crest)
    delamination = (1 - negative) * 0.3 * (1 - crest)
    support = {
        "void": alike * (1 - floating) * (1 - at_crest),
        "surface": lopsided * (1 - slot - delamination) + alike * (1 - floating) * at_crest,
        "corona": corona,
        "slot": lopsided * slot,
        "floating_part": alike * floating,
        "delamination": lopsided * delamination,
    }
    shared = {cause: (1 - _SHARED) * value for cause, value in support.items()}
    for cause, others in _LOOK_ALIKES.items():
        for other in others:
            shared[other] += _SHARED * support[cause] / len(others)
    return shared


def describe(features: Features) -> str:
    """The pattern in words."""
    ratio = max(features.ratio, 1 / features.ratio)
    larger = (
        "one"
        if features.centre_deg is None
        else ("the positive", "the negative")[features.ratio > 1]
    )
    if features.minority < ONE_SIDED:
        halves = f"almost only in {larger} half-cycle"
    elif ratio >= 1.5:
        halves = f"in both half-cycles, {ratio:.1f} times as large in {larger} half"
    else:
        halves = "alike in both half-cycles"
    where = "" if features.centre_deg is None else f", {features.centre_deg:.0f}° after the zero"
    even = "of steady size" if features.evenness >= 0.65 else "of widely varying size"
    return f"{halves}{where}, spread over ±{features.spread_deg:.0f}°, and {even}"
