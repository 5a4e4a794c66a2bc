"""Causes of a phase-resolved pattern, from the textbook descriptions.

The borders are ours, set from those descriptions and not fitted to recordings.
"""

import math

from creepage.methods.discharge.pattern import Features
from creepage.methods.support import ramp

WORDS = {
    "void": "discharge in voids",
    "surface": "surface discharge",
    "corona": "corona",
    "slot": "slot discharge",
    "floating_part": "a floating part",
    "delamination": "delamination next to the conductor",
}
# A pattern never settles a cause, so every textbook cause keeps some support.
_LEAST_SUPPORT = 0.04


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
    slot = negative * (0.6 - 0.35 * crest)
    delamination = (1 - negative) * 0.3 * (1 - crest)
    support = {
        "void": alike * (1 - floating) * (1 - at_crest),
        "surface": lopsided * (1 - slot - delamination) + alike * (1 - floating) * at_crest,
        "corona": corona,
        "slot": lopsided * slot,
        "floating_part": alike * floating,
        "delamination": lopsided * delamination,
    }
    total = 1 + _LEAST_SUPPORT * len(support)
    return {cause: (value + _LEAST_SUPPORT) / total for cause, value in support.items()}


def describe(features: Features) -> str:
    """The pattern in words."""
    ratio = max(features.ratio, 1 / features.ratio)
    larger = (
        "one"
        if features.centre_deg is None
        else ("the positive", "the negative")[features.ratio > 1]
    )
    if features.minority < 0.1:
        halves = f"almost only in {larger} half-cycle"
    elif ratio >= 1.5:
        halves = f"in both half-cycles, {ratio:.1f} times as large in {larger} one"
        halves = halves.replace("one one", "one")
    else:
        halves = "in both half-cycles, of like size"
    where = "" if features.centre_deg is None else f", {features.centre_deg:.0f}° after the zero"
    even = "nearly equal" if features.evenness >= 0.65 else "of widely varying size"
    return f"{halves}{where} with a spread of {features.spread_deg:.0f}°, and {even}"
