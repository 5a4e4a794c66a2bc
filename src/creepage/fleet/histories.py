"""Stored readings as the histories that `assess` grades."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic_core import from_json

from creepage.core.grade import Grade
from creepage.core.history import HUMIDITY, RAIN, History
from creepage.core.profile import HistoryRules
from creepage.fleet.clock import DAY
from creepage.fleet.readings import REPLACED
from creepage.fleet.register import DESCRIPTION, parts
from creepage.fleet.schema import assets, outcomes, readings
from creepage.fleet.store import Store
from creepage.io.history import history_rules

_GROUPS_AT_ONCE, _READINGS_AT_ONCE = 200, 200_000
_KEYS: Any = sa.bindparam("keys", expanding=True)
_MEMBERS = sa.select(*DESCRIPTION, assets.c.changes).where(assets.c.sisters.in_(_KEYS))
_READINGS = (
    sa.select(readings).where(readings.c.asset.in_(_KEYS)).order_by(*readings.primary_key.columns)
)
_COUNTS = (
    sa.select(assets.c.sisters, sa.func.count())
    .join(readings)
    .where(assets.c.sisters.in_(_KEYS))
    .group_by(assets.c.sisters)
)
_OUTCOMES = sa.select(outcomes).where(outcomes.c.asset.in_(_KEYS)).order_by(outcomes.c.time)


@dataclass(frozen=True)
class Member:
    asset: Any
    times: NDArray[np.int64]
    bodies: list[dict[str, float]]
    outcomes: list[Any]


def portions(store: Store, groups: Sequence[str]) -> Iterator[Sequence[str]]:
    """So many groups at a time that memory does not grow with the fleet's years of readings."""
    for part in parts(groups, _GROUPS_AT_ONCE):
        counts = dict(store.rows(_COUNTS, keys=part)) if len(part) > 1 else {}
        so_far = np.cumsum([counts.get(group, 0) for group in part]) // _READINGS_AT_ONCE
        edges = [0, *np.flatnonzero(np.diff(so_far)) + 1, len(part)]
        yield from (part[start:stop] for start, stop in pairwise(edges))


def load_histories(store: Store, groups: Sequence[str]) -> Iterator[tuple[list[Member], History]]:
    """These groups of sisters, in as few histories as leave each graded as it would be alone."""
    with store.reading() as db:
        # The count of changes is read first, so a result is never older than it claims.
        found = db.execute(_MEMBERS, {"keys": groups}).all()
        keys = {"keys": [asset.key for asset in found]}
        read = {k: list(rows) for k, rows in groupby(db.execute(_READINGS, keys), itemgetter(0))}
        inspected = defaultdict(list)
        for outcome in db.execute(_OUTCOMES, keys):
            inspected[outcome.asset].append(outcome)
    sisters = defaultdict(list)
    for asset in sorted(found, key=lambda asset: asset.id):
        rows = read.get(asset.key, [])
        times = np.array([row[1] for row in rows], dtype=np.int64)
        bodies = from_json(f"[{','.join([row[2] for row in rows])}]")
        sisters[asset.sisters].append(Member(asset, times, bodies, inspected[asset.key]))
    alike: dict[tuple, list[Member]] = defaultdict(list)
    for members in sisters.values():
        rules = history_rules(store.profiles[members[0].asset.kind])
        alike[_likeness(members, rules)] += members
    for (kind, names, *_), members in alike.items():
        yield members, _history(members, names, history_rules(store.profiles[kind]))


def outcome_ends(outcome: Any) -> int:
    """A date alone stands for its whole day."""
    return int(outcome.time if outcome.time % DAY else outcome.time + DAY - 1)


def _likeness(members: list[Member], rules: HistoryRules) -> tuple:
    """All that passes between the assets of one table, other than between sisters."""
    first = members[0].asset
    names = frozenset().union(*{frozenset(body) for m in members for body in m.bodies})
    eras = frozenset(m.times[-1] // int(rules.stale_days * DAY) for m in members if m.bodies)
    alone = len(eras) > 1 or (not first.bay and bool(names & {HUMIDITY, RAIN}))
    simulated = any(member.asset.simulated for member in members)
    return first.kind, names, eras, first.unit, bool(first.bay), simulated, alone and first.sisters


def _history(members: list[Member], names: frozenset[str], rules: HistoryRules) -> History:
    bodies = [body for member in members for body in member.bodies]
    ruled_out = {name for name, quantity in rules.quantities.items() if quantity.unless in names}
    values = {
        name: np.array([body.get(name, np.nan) for body in bodies], dtype=np.float64)
        for name in sorted(names - ruled_out)
    }
    replaced = values.pop(REPLACED, np.zeros(len(bodies))) > 0
    outcome, mode = np.full(len(bodies), -1, np.int8), np.full(len(bodies), "", dtype=object)
    start = 0
    for member in members:
        for found in member.outcomes:
            # An outcome goes with the last reading up to it.
            after = int(np.searchsorted(member.times, outcome_ends(found), side="right"))
            if after:
                outcome[start + after - 1] = Grade(found.grade).rank
                mode[start + after - 1] = found.failure_mode
            if found.replaced and after < len(member.times):
                replaced[start + after] = True
        start += len(member.times)
    unit = members[0].asset.unit
    return History(
        assets=[member.asset.id for member in members],
        asset=np.repeat(np.arange(len(members)), [len(member.times) for member in members]),
        time=np.concatenate([member.times for member in members]).astype("datetime64[us]"),
        values=values,
        units={name: unit for name, q in rules.quantities.items() if unit and len(q.units) > 1},
        bays=[m.asset.bay and f"{m.asset.site} {m.asset.bay}".strip() for m in members],
        phases=[member.asset.phase for member in members],
        replaced=replaced,
        outcome=outcome,
        failure_mode=mode,
        simulated=any(member.asset.simulated for member in members),
    )
