"""Causes of mains-synchronous sound, from the textbook signatures.

The borders are ours, set from those descriptions and not fitted to recordings.
"""

from creepage.methods.support import ramp
from creepage.methods.ultrasound.pattern import Pattern

# Real recordings follow the signatures so loosely that no cause may weigh more than half.
_LEAST_SUPPORT = 0.5


def cause_support(pattern: Pattern) -> dict[str, float]:
    # Corona and hardware repeat each cycle; tracking crackles; arcs come in long irregular bursts.
    steady = 1 - ramp(max(pattern.unevenness, pattern.surging), 0.08, 0.25)
    bursts = ramp(pattern.surging, 0.3, 0.7)
    # A smooth swell twice a cycle is a force; narrow or one-sided bursts are discharges.
    discharging = max(ramp(pattern.asymmetry, 0.1, 0.4), ramp(pattern.comb_share, 0.2, 0.45))
    support = {
        "corona": steady * discharging,
        "loose_hardware": steady * (1 - discharging),
        "tracking": (1 - steady) * (1 - bursts),
        "arcing": (1 - steady) * bursts,
    }
    return {cause: value + _LEAST_SUPPORT for cause, value in support.items()}
