"""Coupling between the three arresters of a bay, estimated from their resistive currents.

The middle phase's field adds a capacitive current to each outer arrester. Read as resistive, it
raises the first phase and lowers the third by the same amount, and leaves the middle one alone.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SIGNS = np.array([1.0, 0.0, -1.0])
"""The sign of the coupled current in the first, the middle and the third phase."""
# The couplings that are tried, as shares of the largest that the layout allows.
_STEPS = np.linspace(-1.0, 1.2, 67)
# A bay that is labelled against its phase sequence is rare, and so is coupling past the limit.
# The first must be rarer than two faults, which read alike.
_PRIOR = np.select([_STEPS < -0.1, (_STEPS < 0) | (_STEPS > 1)], [0.001, 0.01], 1.0)
_FAULT_PRIOR = 0.05  # Ours: the prior probability that one given unit is faulty.
_TAIL = 0.1  # On each side of the 80% interval.
_CAPACITANCE_SPREAD = 0.02  # Ours: relative deviation between like units.


class Coupling(NamedTuple):
    """The in-phase current that coupling adds to the first phase: mode and 80% interval. [A]"""

    likeliest: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    """With `low`, its 80% interval."""


def estimate_coupling(
    resistive_a: NDArray, largest_a: NDArray, spread: float, capacitive_a: NDArray | None = None
) -> Coupling:
    """The posterior of the coupling, for each row of three resistive currents in phase order.

    The model is ours, and was checked on simulated bays only. Once coupling is taken out, either
    all three units agree within `spread` (the standard deviation of their logarithms), or two agree
    and the third is higher. `largest_a` is the most coupling that each row can have.

    A small fault on the first phase reads like more coupling with a fault on the third; the
    interval then spans both. The capacitive currents, if given, choose between such modes, but are
    too inexact to shift one.
    """
    added = largest_a[:, None] * _STEPS
    own = resistive_a.T[..., None] - added * SIGNS[:, None, None]
    logs = np.log(np.maximum(own, 1e-30))
    scatter = logs.var(axis=0) * 3 / spread**2
    density = np.exp(-scatter / 2) / (2 * np.pi * np.sqrt(3) * spread**2)
    for unit in range(3):
        one, other = logs[unit - 1], logs[unit - 2]
        excess = logs[unit] - (one + other) / 2
        agree = np.exp(-((one - other) ** 2) / (4 * spread**2)) / (2 * np.sqrt(np.pi) * spread)
        density += _FAULT_PRIOR * agree * np.exp(-np.abs(excess)) * (excess > 0)
    # Where nothing fits, as with two faults of different sizes, the prior is all there is.
    density = (density + _FAULT_PRIOR**2 * np.exp(-np.ptp(logs, axis=0))) * _PRIOR
    density = np.where((own > 0).all(axis=0), density, 1e-60 * _PRIOR)
    sides = np.pad(density, ((0, 0), (1, 1)))
    peaks = (density >= sides[:, :-2]) & (density >= sides[:, 2:])
    if capacitive_a is not None:
        density = density * _fit_to_capacitive(added, capacitive_a)
    below = np.cumsum(density, axis=1) / density.sum(axis=1, keepdims=True)
    low, high = ((below < share).sum(axis=1) for share in (_TAIL, 1 - _TAIL))
    likeliest = np.clip((density * peaks).argmax(axis=1), low, high)
    return Coupling(*(largest_a * _STEPS[step] for step in (likeliest, low, high)))


def _fit_to_capacitive(added: NDArray, capacitive_a: NDArray) -> NDArray[np.float64]:
    """The likelihood of each coupling, from the middle unit's lower capacitive current.

    A neighbour's coupled current lies at 30°, and the middle unit has two neighbours.
    """
    seen = capacitive_a @ [0.5, -1, 0.5]
    deviation = _CAPACITANCE_SPREAD * np.sqrt(1.5) * capacitive_a.mean(axis=1)
    errors = (added / np.sqrt(3) - seen[:, None]) / deviation[:, None]
    # The tails are wide, since one probe's gain may be far off.
    fit: NDArray[np.float64] = 1 / (1 + errors**2 / 2)
    return fit
