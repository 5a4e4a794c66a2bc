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
from creepage.fleet.recordings import DIAGNOSED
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


def _horizon() -> int:
    """A later time is wrong in every time zone."""
    return now() + DAY


def _diagnosed(store: Store, groups: Sequence[str]) -> dict[int, list[Any]]:
    theirs = sa.select(recordings).join(assets).where(assets.c.sisters.in_(groups))
    found = defaultdict(list)
    for row in store.rows(theirs.where(recordings.c.state == DIAGNOSED).order_by(recordings.c.key)):
        found[row.asset].append(row)
    return found


def _row(member: Member, assessment: Assessment, diagnosed: list[Any], longest: int) -> dict:
    finding = _standing_finding(member, diagnosed)
    stale_at = _stale_at(member, diagnosed, longest)
    stale = stale_at is not None and stale_at <= now()
    grade, summary, action = assessment.grade, headline(assessment), assessment.action
    found = Grade(finding.grade) if finding and finding.grade else None
    if finding and (not member.bodies or (found and urgency(found) > urgency(grade))):
        grade, summary, action = found, f"{finding.name}: {finding.summary}", finding.action
    # The flag is set only by an outcome of the unit that is now in service.
    inspected = member.outcomes[-1] if "inspected" in assessment.flags else None
    if inspected and not inspected.replaced and inspected.grade > (grade or Grade.A):
        summary = f"An inspection on {iso(inspected.time)[:10]} found {inspected.grade}. {summary}"
    state = grade.value if grade else "none"
    if stale and grade is Grade.A:
        grade, state, action = None, "stale", "Find out why it has stopped reporting; read it."
    result = assessment.to_json() | {
        "id": member.asset.id,
        "site": member.asset.site or None,
        "stale": stale,
        "stale_from": stale_at and iso(stale_at),
        "finding": finding and {"recording": finding.key, "grade": found},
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
    """The worst of each method's last day of recordings. A file counts as it was last sent.

    A day without a grade, as from a dead sensor, ends an A but clears no fault.
    """
    renewed = max((o.time for o in member.outcomes if o.replaced), default=-np.inf)
    files = list({(row.digest, row.method): row for row in diagnosed}.values())
    files = sorted((row for row in files if row.time >= renewed), key=lambda row: row.time)
    faults = [row for row in _last_day([row for row in files if row.grade]) if row.grade != "A"]
    return max(reversed(faults or _last_day(files)), key=lambda row: row.grade, default=None)


def _last_day(files: list[Any]) -> list[Any]:
    last = {row.method: row.time for row in files if row.time <= _horizon()}
    return [row for row in files if row.time > last.get(row.method, row.time) - DAY]


def _stale_at(member: Member, diagnosed: list[Any], longest: int) -> int | None:
    """When it will have missed three of its usual intervals."""
    days = sorted({row.time // DAY * DAY for row in diagnosed})
    times = np.unique(member.times) if member.bodies else np.array(days, dtype=np.int64)
    # A clock that ran ahead must not keep an asset fresh.
    times = times[times <= _horizon()][-11:]
    if not len(times):
        return None
    wait = _MISSED_INTERVALS * np.median(np.diff(times)) if len(times) > 2 else _UNKNOWN_INTERVAL
    return int(times[-1]) + int(min(max(wait, _SHORTEST_SILENCE), longest))
