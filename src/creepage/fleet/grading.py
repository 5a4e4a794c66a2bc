"""Keeping each asset's stored result up to date. The grades are those of `assess`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from creepage.assessment import assess_histories
from creepage.core.assessment import Assessment
from creepage.core.grade import Grade, urgency
from creepage.fleet.alarms import follow_assessments
from creepage.fleet.clock import DAY, iso, now
from creepage.fleet.histories import Member, load_histories
from creepage.fleet.learning import learned_tables
from creepage.fleet.register import begin_grading
from creepage.fleet.schema import assets, recordings
from creepage.fleet.store import Store
from creepage.io.history import history_rules
from creepage.report.assessments import headline

_GROUPS_AT_ONCE = 200
_MISSED_INTERVALS, _SHORTEST_SILENCE, _UNKNOWN_INTERVAL = 3, DAY, 400 * DAY
_IS_DUE = assets.c.due <= sa.bindparam("by")
_ANY_DUE = sa.select(assets.c.sisters).where(_IS_DUE).limit(1)
_SAVE = (
    assets.update()
    .where(assets.c.key == sa.bindparam("which"), assets.c.graded <= sa.bindparam("seen"))
    .values(
        graded=sa.bindparam("seen"),
        due=sa.case(
            (assets.c.changes == sa.bindparam("seen"), sa.bindparam("until", type_=sa.BigInteger)),
            else_=assets.c.due,
        ),
    )
)


def refresh(store: Store, group: str | None = None) -> None:
    """Grade what is out of date: one group of sisters, or the whole fleet."""
    started = now()
    if not store.rows(_ANY_DUE, by=started):
        return
    due = sa.select(assets.c.sisters).where(_IS_DUE).distinct()
    waiting = [group] if group else sorted(row.sisters for row in store.rows(due, by=started))
    for start in range(0, len(waiting), _GROUPS_AT_ONCE):
        still = due.where(assets.c.sisters.in_(waiting[start : start + _GROUPS_AT_ONCE]))
        with store.grading:
            if groups := [row.sisters for row in store.rows(still, by=started)]:
                _grade(store, groups)


def _grade(store: Store, groups: Sequence[str]) -> None:
    with store.writing() as db:
        begin_grading(db, groups)
    histories = list(load_histories(store, groups))
    kinds = {members[0].asset.kind for members, _ in histories}
    tables = {kind: learned_tables(store, kind) for kind in kinds}
    diagnosed = _diagnosed(store, groups)
    rows, graded = [], {}
    for members, history in histories:
        profile = store.profiles[kind := members[0].asset.kind]
        work = assess_histories([(profile, history)], learned=tables[kind])
        by_name = {assessment.asset: assessment for assessment in work.assessments}
        longest = int(history_rules(profile).stale_days * DAY)
        for member in members:
            graded[member.asset.key] = assessment = by_name[member.asset.id]
            rows.append(_row(member, assessment, diagnosed[member.asset.key], longest))
    with store.writing() as db:
        # Another process may have stored a newer result meanwhile.
        stored = sa.select(assets.c.key, assets.c.graded).where(assets.c.key.in_(graded))
        newest = dict(db.execute(stored).all())
        if rows := [row for row in rows if row["seen"] >= newest[row["which"]]]:
            db.execute(_SAVE, rows)
        follow_assessments(db, {row["which"]: graded[row["which"]] for row in rows})


def _diagnosed(store: Store, groups: Sequence[str]) -> dict[int, list[Any]]:
    graded = sa.select(recordings).join(assets).where(assets.c.sisters.in_(groups))
    found = defaultdict(list)
    for row in store.rows(graded.where(recordings.c.grade != "").order_by(recordings.c.key)):
        found[row.asset].append(row)
    return found


def _row(member: Member, assessment: Assessment, diagnosed: list[Any], longest: int) -> dict:
    finding = _standing_finding(member, diagnosed)
    stale_at = _stale_at(member, diagnosed, longest)
    stale = stale_at is not None and stale_at <= now()
    grade, summary, action = assessment.grade, headline(assessment), assessment.action
    if finding and (not member.bodies or urgency(Grade(finding.grade)) > urgency(grade)):
        grade, summary = Grade(finding.grade), f"{finding.name}: {finding.summary}"
        action = finding.action
    state = grade.value if grade else "none"
    if stale and grade is Grade.A:
        grade, state, action = None, "stale", "Find out why it has stopped reporting; read it."
    result = assessment.to_json() | {
        "id": member.asset.id,
        "site": member.asset.site or None,
        "stale": stale,
        "stale_from": stale_at and iso(stale_at),
        "finding": finding and {"recording": finding.key, "grade": finding.grade},
        "work": {"state": state, "summary": summary, "action": action},
    }
    return {
        "which": member.asset.key,
        "seen": member.asset.changes,
        "until": None if stale else stale_at,
        "result": json.dumps(result, allow_nan=False),
        "state": state,
        "stale": int(stale),
        "alarm": int(assessment.alarm),
        # The order of `by_risk` as one rising number.
        "rank": -(100 * urgency(grade) + (assessment.expected or 0) + 1e-12 * assessment.alarm),
    }


def _standing_finding(member: Member, diagnosed: list[Any]) -> Any:
    """The worst of each method's last day of recordings. A file counts as it was last sent."""
    renewed = max((o.time for o in member.outcomes if o.replaced), default=-np.inf)
    files = list({(row.digest, row.method): row for row in diagnosed}.values())
    files = sorted((row for row in files if row.time >= renewed), key=lambda row: row.time)
    last = {row.method: row.time for row in files}
    recent = [row for row in files if row.time > last[row.method] - DAY]
    return max(reversed(recent), key=lambda row: row.grade, default=None)


def _stale_at(member: Member, diagnosed: list[Any], longest: int) -> int | None:
    """When it will have missed three of its usual intervals."""
    days = sorted({row.time // DAY * DAY for row in diagnosed})
    times = np.unique(member.times) if member.bodies else np.array(days, dtype=np.int64)
    # A clock that ran ahead must not keep an asset fresh.
    times = times[times <= now() + DAY][-11:]
    if not len(times):
        return None
    wait = _MISSED_INTERVALS * np.median(np.diff(times)) if len(times) > 2 else _UNKNOWN_INTERVAL
    return int(times[-1]) + int(min(max(wait, _SHORTEST_SILENCE), longest))
