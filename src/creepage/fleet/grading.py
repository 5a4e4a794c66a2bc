"""Keeping each asset's stored result up to date. The grades are those of `assess`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from creepage.assessment import assess_histories
from creepage.core.assessment import Assessment
from creepage.core.grade import Grade, urgency
from creepage.core.profile import HistoryRules
from creepage.fleet.alarms import follow_assessments
from creepage.fleet.clock import iso, now
from creepage.fleet.histories import Member, load_histories, portions
from creepage.fleet.learning import learned_tables
from creepage.fleet.recordings import DIAGNOSED
from creepage.fleet.register import begin_grading
from creepage.fleet.schema import assets, recordings
from creepage.fleet.standing import stale_from, standing_finding, work_on
from creepage.fleet.store import Store
from creepage.io.history import history_rules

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
    for part in portions(store, waiting):
        still = due.where(assets.c.sisters.in_(part))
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
        rules = history_rules(profile)
        for member in members:
            graded[member.asset.key] = assessment = by_name[member.asset.id]
            rows.append(_row(member, assessment, diagnosed[member.asset.key], rules))
    with store.writing() as db:
        # Another process may have stored a newer result meanwhile.
        stored = sa.select(assets.c.key, assets.c.graded).where(assets.c.key.in_(graded))
        newest = dict(db.execute(stored).all())
        if rows := [row for row in rows if row["seen"] >= newest[row["which"]]]:
            db.execute(_SAVE, rows)
        follow_assessments(db, {row["which"]: graded[row["which"]] for row in rows})


def _diagnosed(store: Store, groups: Sequence[str]) -> dict[int, list[Any]]:
    theirs = sa.select(recordings).join(assets).where(assets.c.sisters.in_(groups))
    found = defaultdict(list)
    for row in store.rows(theirs.where(recordings.c.state == DIAGNOSED).order_by(recordings.c.key)):
        found[row.asset].append(row)
    return found


def _row(member: Member, assessment: Assessment, diagnosed: list[Any], rules: HistoryRules) -> dict:
    finding, stale_at = standing_finding(member, diagnosed), stale_from(member, diagnosed, rules)
    stale = stale_at is not None and stale_at <= now()
    grade, summary, action, next_date = work_on(member, assessment, finding, rules)
    state = grade.value if grade else "none"
    if stale_at and stale and grade is Grade.A:
        grade, state, action = None, "stale", "Find out why it has stopped reporting; read it."
        next_date = iso(stale_at)[:10]
    result = assessment.to_json() | {
        "id": member.asset.id,
        "site": member.asset.site or None,
        "stale": stale,
        "stale_from": stale_at and iso(stale_at),
        "finding": finding and {"recording": finding.key, "grade": finding.grade or None},
        "work": {"state": state, "summary": summary, "action": action, "next_date": next_date},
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
