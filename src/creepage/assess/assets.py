"""Each asset's assessment as of its last row."""

from collections.abc import Iterator
from math import isnan
from typing import Any

import numpy as np

from creepage.assess.learning import MODE, likely_mode, symptoms, table_of, with_absences
from creepage.assess.network import expected_and_spread, likeliest
from creepage.assess.outcomes import symptoms_of
from creepage.assess.reasons import Remark, explain
from creepage.assess.runs import latest
from creepage.assess.states import States, states_at
from creepage.assess.timeline import DAY_S
from creepage.assess.tracks import Tracked
from creepage.assess.wording import label
from creepage.core.assessment import Assessment, Scores
from creepage.core.finding import Obstacle
from creepage.core.grade import Grade
from creepage.core.learned import Learned
from creepage.core.profile import HistoryRules

_GRADES = tuple(Grade)
_CHECK_SENSOR = " Check the sensor, and read it again."
_NO_BASELINE = Obstacle(
    "It has no baseline yet: that takes an earlier usable reading of the same unit.",
    "Read it again, or add its commissioning values to the table.",
)


def assess_assets(
    tracked: Tracked, profile: str, learned: Learned | None = None, forecast: str = "trend"
) -> list[Assessment]:
    """In the order of the history's assets."""
    timeline, rules = tracked.timeline, tracked.rules
    history = timeline.history
    read = np.flatnonzero(timeline.last >= 0)
    cases = dict(zip(read.tolist(), range(len(read)), strict=True))
    states = states_at(tracked, timeline.last[read], forecast)
    probabilities = states.probabilities(table_of(learned))
    ranks = likeliest(probabilities)
    grades = [_GRADES[rank] for rank in ranks.tolist()]
    chances = [dict(zip("ABCDE", row, strict=True)) for row in probabilities.tolist()]
    expected, spread = (values.tolist() for values in expected_and_spread(probabilities))
    scores = np.round([states.history, states.current, states.forecast], 6).T.tolist()
    explained = explain(tracked, states, ranks, profile, learned is not None)
    notes = _notes_by_asset(tracked, learned)
    dates = timeline.dates(states.rows)
    spoilt = np.any([np.zeros(len(read)), *states.spoilt.values()], axis=0).tolist()

    assessments = []
    for index, asset in enumerate(history.assets):
        case = cases.get(index)
        remarks = [] if case is None else explained[case]
        verdict: dict[str, Any]
        if case is None:
            verdict = _withheld(_nothing_usable(rules), remarks)
        elif obstacle := _obstacle(rules, states, case, grades[case]):
            verdict = _withheld(obstacle, remarks)
        else:
            grade = grades[case]
            mode, by_learning = _from_learning(tracked, states, case, learned, grade)
            remarks += by_learning
            verdict = {
                "grade": grade,
                "action": rules.actions[grade] + _CHECK_SENSOR * spoilt[case],
                "probabilities": chances[case],
                "expected": expected[case],
                "spread": spread[case],
                "scores": Scores(*(None if isnan(score) else score for score in scores[case])),
                "alarm": bool(states.alarm[case]),
                "failure_mode": mode,
            }
        remarks += notes[index]
        assessments.append(
            Assessment(
                asset=asset,
                kind=rules.kind,
                profile=profile,
                reasons=tuple(remark.reason for remark in remarks),
                flags=tuple(dict.fromkeys(remark.flag for remark in remarks if remark.flag)),
                bay=history.bays[index] if history.bays else "",
                phase=history.phases[index] if history.phases else "",
                last_reading=dates[case] if case is not None and history.dated else None,
                **verdict,
            )
        )
    return assessments


def _obstacle(rules: HistoryRules, states: States, case: int, grade: Grade) -> Obstacle | None:
    """Doubt about the data can withhold A, but never softens B to E."""
    scored = not isnan(states.current[case])
    if states.floor[case] or (scored and grade is not Grade.A):
        return None
    if dead := [label(name) for name, dead in states.dead.items() if dead[case]]:
        return Obstacle(
            f"Its latest readings of {' and '.join(dead)} were set aside.",
            "Check the sensor and its wiring, and that the asset is energised; read it again.",
        )
    if states.no_baseline[case]:
        return _NO_BASELINE
    return None if scored else _nothing_usable(rules)


def _nothing_usable(rules: HistoryRules) -> Obstacle:
    wanted = dict.fromkeys(check.quantity for check in rules.checks.values() if check.group)
    return Obstacle(
        "It has no usable reading that is recent enough and has something to be compared with.",
        f"Read at least one of: {', '.join(wanted)}.",
    )


def _withheld(obstacle: Obstacle, remarks: list[Remark]) -> dict[str, Any]:
    remarks.insert(0, Remark(obstacle.reason, "not_assessed"))
    return {"grade": None, "action": obstacle.remedy}


def _from_learning(
    tracked: Tracked, states: States, case: int, learned: Learned | None, grade: Grade
) -> tuple[str | None, list[Remark]]:
    if learned is None:
        return None, []
    count = len(learned.outcomes)
    remarks = [Remark(f"Graded with a table learned from {count} confirmed outcome(s).", "learned")]
    if grade is Grade.A:
        return None, remarks
    checks, measures = symptoms_of(tracked.rules, states, case)
    shown = with_absences(symptoms(checks, measures, learned.thresholds), checks)
    if (rule := likely_mode(learned.failure_rules, shown)) is None:
        return None, remarks
    mode, agreeing = rule.then.removeprefix(MODE), round(rule.confidence * rule.records)
    text = f"The likely failure mode is {mode}: so it was in {agreeing} of {rule.records} "
    return mode, [Remark(f"{text}confirmed faults with {' and '.join(rule.when)}."), *remarks]


def _notes_by_asset(tracked: Tracked, learned: Learned | None) -> list[list[Remark]]:
    history = tracked.timeline.history
    notes: list[list[Remark]] = [[] for _ in history.assets]
    for note in tracked.notes:
        notes[note.asset].append(Remark(note.text, note.flag))
    for asset, remark in _events(tracked):
        notes[asset].append(remark)
    for remarks in notes:
        if history.simulated:
            remarks.append(Remark("These readings were simulated, not measured.", "simulated"))
        if learned and learned.simulated:
            remarks.append(Remark("The table was learned from simulated outcomes.", "simulated"))
    return notes


def _events(tracked: Tracked) -> Iterator[tuple[int, Remark]]:
    """Replacements, inspections and silences."""
    timeline, history = tracked.timeline, tracked.timeline.history
    last = timeline.last[timeline.last >= 0]
    first = timeline.first[last]
    for row in first[(first > 0) & (history.asset[first - 1] == history.asset[first])]:
        text = f"It was replaced; only its readings from {timeline.when(row)} on count."
        yield history.asset[row], Remark(text, "replaced")
    if history.outcome is not None:
        inspected = latest(history.outcome >= 0)[last]
        for row in inspected[inspected >= first]:
            grade = _GRADES[history.outcome[row]]
            when = f" on {timeline.when(row)}" * history.dated
            text = f"An inspection{when} confirmed {grade}; the grade given here "
            yield history.asset[row], Remark(f"{text}rests on the readings alone.", "inspected")
    seconds = timeline.seconds[last]
    for row in last[seconds < seconds.max(initial=0) - tracked.rules.stale_days * DAY_S]:
        text = f"It has not been read since {timeline.when(row)}; the grade is as of then."
        yield history.asset[row], Remark(text, "overdue")
