"""What the work list says of an asset: the worst of its readings, recordings and inspections."""

from typing import Any, NamedTuple

import numpy as np

from creepage.core.assessment import Assessment
from creepage.core.grade import Grade, urgency
from creepage.core.profile import HistoryRules
from creepage.fleet.clock import DAY, horizon, iso
from creepage.fleet.histories import Member, outcome_ends
from creepage.fleet.readings import REPLACED
from creepage.report.assessments import headline

_MISSED_INTERVALS, _SHORTEST_SILENCE, _UNKNOWN_INTERVAL = 3, DAY, 400 * DAY


class Work(NamedTuple):
    grade: Grade | None
    summary: str
    action: str
    next_date: str | None


def work_on(member: Member, assessment: Assessment, finding: Any, rules: HistoryRules) -> Work:
    work = Work(assessment.grade, headline(assessment), assessment.action, assessment.next_date)
    found = Grade(finding.grade) if finding and finding.grade else None
    if finding and (not member.bodies or (found and urgency(found) > urgency(work.grade))):
        due = rules.next_date(found, iso(finding.time))
        work = Work(found, f"{finding.name}: {finding.summary}", finding.action, due)
    if not member.outcomes:
        return work
    # One that came in a table with a wrong clock must not hide what was found since.
    past = sum(outcome.time <= horizon() for outcome in member.outcomes)
    last = max(member.outcomes[max(past - 1, 0) :], key=lambda outcome: outcome.grade)
    grade, day = Grade(last.grade), iso(last.time)[:10]
    if last.replaced:
        if finding or (member.bodies and member.times[-1] > outcome_ends(last)):
            return work
        summary = f"It was replaced on {day}, and the new unit has not been read."
        return Work(None, summary, "Read it, to start its baseline.", rules.next_date(None, day))
    times = np.append(member.times, finding.time if finding else 0)
    heard = times[times <= horizon()].max(initial=0)
    recent = heard - last.time <= rules.history_days * DAY
    if recent and grade > (work.grade or Grade.A) and not _replaced_after(member, last.time):
        mode = f": {last.failure_mode}" * bool(last.failure_mode)
        summary = f"An inspection on {day} found {grade}{mode}."
        return Work(grade, summary, rules.actions[grade], rules.next_date(grade, day))
    return work


def standing_finding(member: Member, diagnosed: list[Any]) -> Any:
    """The worst of each method's last day of recordings. A file counts as it was last sent.

    A day without a grade, as from a dead sensor, ends an A but clears no fault.
    """
    renewed = max((o.time for o in member.outcomes if o.replaced), default=-np.inf)
    files = list({(row.digest, row.method): row for row in diagnosed}.values())
    files = sorted((row for row in files if row.time >= renewed), key=lambda row: row.time)
    faults = [row for row in _last_day([row for row in files if row.grade]) if row.grade != "A"]
    return max(reversed(faults or _last_day(files)), key=lambda row: row.grade, default=None)


def stale_from(member: Member, diagnosed: list[Any], rules: HistoryRules) -> int | None:
    """When it will have missed three of its usual intervals."""
    days = sorted({row.time // DAY * DAY for row in diagnosed})
    times = np.unique(member.times) if member.bodies else np.array(days, dtype=np.int64)
    # A clock that ran ahead must not keep an asset fresh.
    times = times[times <= horizon()][-11:]
    if not len(times):
        return None
    wait = _MISSED_INTERVALS * np.median(np.diff(times)) if len(times) > 2 else _UNKNOWN_INTERVAL
    return int(times[-1]) + int(min(max(wait, _SHORTEST_SILENCE), rules.stale_days * DAY))


def _replaced_after(member: Member, time: int) -> bool:
    start = int(np.searchsorted(member.times, time))
    return any(REPLACED in body for body in member.bodies[start:])


def _last_day(files: list[Any]) -> list[Any]:
    last = {row.method: row.time for row in files if row.time <= horizon()}
    return [row for row in files if row.time > last.get(row.method, row.time) - DAY]
