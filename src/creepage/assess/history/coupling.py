"""What the neighbouring phases add to each arrester's resistive current, from its history."""

import numpy as np

from creepage.assess.history.peers import Peers
from creepage.assess.history.rows import Rows, Runs, Values, medians
from creepage.core.profile import Quantity
from creepage.dsp.coupling import SIGNS, estimate_coupling

_LEAST_SHARE, _USUAL_SHARE = 0.05, 0.08
"""Of its whole: the least that a sound part is, and its usual size."""


def coupling_of(
    quantity: Quantity,
    peers: Peers,
    runs: Runs,
    visit: Rows,
    read: Values,
    level: Values,
    whole: Values,
) -> tuple[Values, Values, Values]:
    """By asset: what coupling adds, and how much lower and higher its own current may then be.

    A bay shows it best while it is sound, so the most even of its first dry visits are used.
    `level` and `whole` are each asset's first values, and `visit` is -1 on a wet reading.
    """
    per_whole = np.sin(np.radians(quantity.coupling_deg))
    sign = np.where(peers.order >= 0, SIGNS[peers.order], np.nan)
    # Without the whole, the middle phase shows its size best: coupling leaves that one alone.
    usual, middle = (
        medians(peers.group, peers.slot, np.where(some, level, np.nan))[peers.group]
        for some in (True, peers.order == 1)
    )
    floor = (quantity.least_scale or 0) * quantity.si_unit().factor
    guessed = np.maximum(np.fmin(usual, middle), floor)
    whole = np.where(np.isnan(whole), guessed / _USUAL_SHARE, whole)
    # Alone, a unit cannot show its coupling, except by reading lower than any sound unit does.
    largest = np.nan_to_num(per_whole * whole) * (sign != 0)
    offset = np.clip(np.nan_to_num(level - _LEAST_SHARE * whole), -largest, 0)
    less, more = largest * (sign != -1) - offset, np.zeros(runs.count)

    rows = np.flatnonzero(peers.in_trio[runs.asset] & (visit >= 0))
    table = np.full((visit.max(initial=0) + 1, 3), -1)
    table[visit[rows], peers.order[runs.asset[rows]]] = rows
    trios = table[(table >= 0).all(axis=1)]
    bays = Runs(peers.group[runs.asset[trios[:, 0]]], int(peers.group.max(initial=0)) + 1)
    uneven = np.abs(read[trios] @ [1, -2, 1]) / np.maximum(read[trios].mean(axis=1), 1e-30)
    # The reading that is being judged must not move what it is judged by.
    usable = (bays.position < 5) & ((bays.remaining > 0) | (bays.position == 0))
    evenest = bays.lowest(np.where(usable, uneven, np.nan))
    usable &= uneven <= evenest[bays.asset] + 2 * quantity.spread
    counts = bays.total(usable)[bays.size > 0]
    means = np.transpose(
        [bays.total(read[rows] * usable)[bays.size > 0] / counts for rows in trios.T]
    )
    members = runs.asset[trios[bays.last[bays.size > 0]]]
    found = estimate_coupling(means, per_whole * whole[members[:, 1]], quantity.spread)
    offset[members] = found.likeliest[:, None] * SIGNS
    bounds = np.array([found.low, found.high])[..., None] * SIGNS - offset[members]
    less[members], more[members] = bounds.max(axis=0), -bounds.min(axis=0)
    return offset, less, more
