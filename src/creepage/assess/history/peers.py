"""Which assets are compared with each other, and which of their rows make one visit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history.rows import Mask, Rows, Values, medians, runs_of
from creepage.core.history import History

_LEAST_PEERS, _MOST_PEERS = 6, 16
"""Enough for a steady median, and few enough to grade again at each reading."""
_UNSHARED_IN_BAY, _UNSHARED_APART = 0.25, 0.5
_PHASE_SETS = ("A B C", "R Y B", "L1 L2 L3", "U V W", "R S T", "R W B", "1 2 3", "X Y Z")


def peer_groups(names: Sequence[str], places: Sequence[tuple[str, str]]) -> list[list[int]]:
    """The assets of each site and bay, in order of name. Like units have a site but no bay.

    Many are split into groups of neighbours, so that one grade never needs a whole fleet. The
    names themselves choose the borders, so that a new asset changes few groups.
    """
    together, groups = defaultdict(list), []
    for index in sorted(range(len(names)), key=names.__getitem__):
        together[places[index]].append(index)
    for members in together.values():
        start = 0
        for stop in range(1, len(members) - _LEAST_PEERS + 1) if len(members) > _MOST_PEERS else ():
            border = crc32(names[members[stop]].encode(errors="replace")) % 4 == 0
            if stop - start >= (_LEAST_PEERS if border else _MOST_PEERS):
                groups.append(members[start:stop])
                start = stop
        groups.append(members[start:])
    return groups


@dataclass(frozen=True, eq=False)
class Peers:
    """Each array has an entry for each asset."""

    group: Rows
    slot: Rows
    """Its place in its group."""
    in_bay: Mask
    order: Rows
    """0, 1 or 2 for the first, the middle and the third phase; -1 where it is not known."""
    in_trio: Mask
    """Its bay has one unit on each of the three phases."""
    placed: Mask
    """It names its bay or its site."""
    unshared: Values
    """The share of the conditions' effect that it does not have in common with its peers."""

    @classmethod
    def of(cls, history: History) -> Self:
        blank = [""] * len(history.assets)
        bays, phases = history.bays or blank, history.phases or blank
        places = list(zip(history.sites or blank, bays, strict=True))
        rows: list[tuple[int, ...]] = [()] * len(blank)
        for number, members in enumerate(history.groups or peer_groups(history.assets, places)):
            named = tuple(phases[member] for member in members)
            orders, is_trio = _arranged(named, bool(bays[members[0]]))
            for slot, member in enumerate(members):
                rows[member] = (number, slot, bool(bays[member]), orders[slot], is_trio)
        group, slots, in_bay, order, in_trio = np.array(rows, np.intp).reshape(-1, 5).T.copy()
        placed = np.array([*map(any, places)], bool)
        unshared = np.where(in_bay, _UNSHARED_IN_BAY, _UNSHARED_APART)
        return cls(group, slots, in_bay > 0, order, in_trio > 0, placed, unshared)


@lru_cache(maxsize=256)
def _arranged(phases: tuple[str, ...], in_bay: bool) -> tuple[list[int], bool]:
    """Each unit's place among the phases, and whether they make a bay with one on each."""
    named = [phase.upper() for phase in phases]
    known = next((names for names in map(str.split, _PHASE_SETS) if set(named) <= {*names, ""}), [])
    orders = [known.index(name) if name in known else -1 for name in named]
    if not in_bay or len(named) != 3:
        return orders, False
    return ([0, 1, 2], True) if max(orders) < 0 else (orders, sorted(orders) == [0, 1, 2])


class Visits(NamedTuple):
    """Rows that count as read together: at most one from each asset of a group."""

    number: Rows
    slot: Rows

    @classmethod
    def by_day(cls, peers: Peers, asset: NDArray, days: NDArray) -> Visits:
        """The last readings of a day go together, then those before, however far the walk was."""
        turn = runs_of(asset, days).remaining
        keys = (days - days.min(initial=0)) * (turn.max(initial=0) + 1) + turn
        return cls(peers.group[asset], peers.slot[asset]).apart(keys)

    def apart(self, keys: NDArray) -> Visits:
        """Rows whose keys differ were not read together."""
        keys = self.number * (keys.max(initial=0) + 1) + keys
        return Visits(np.unique(keys, return_inverse=True)[1], self.slot)

    def take(self, rows: NDArray) -> Visits:
        return Visits(self.number[rows], self.slot[rows])

    def median(self, values: Values) -> Values:
        return medians(self.number, self.slot, values)[self.number]

    def lowest(self, values: Values) -> Values:
        found = np.full(self.number.max(initial=0) + 1, np.inf)
        np.minimum.at(found, self.number, np.where(np.isnan(values), np.inf, values))
        return found[self.number]

    def total(self, mask: Mask) -> Values:
        return np.bincount(self.number, mask)[self.number].astype(np.float64)
