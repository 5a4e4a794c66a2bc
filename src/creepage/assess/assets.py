"""Each asset's assessment as of its last row."""

from collections.abc import Iterator
from functools import cache
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from creepage.assess.learning import MODE, likely_mode, symptoms, table_of, with_absences
from creepage.assess.network import expected_and_spread, likeliest
from creepage.assess.outcomes import symptoms_of
from creepage.assess.reasons import Remark, explain
from creepage.assess.runs import latest
from creepage.assess.states import States, states_at
from creepage.assess.timeline import DAY_S, tally
from creepage.assess.tracks import Tracked
from creepage.assess.wording import label
from creepage.core.assessment import INSPECTED_WORSE, Assessment, Scores
from creepage.core.finding import Obstacle
from creepage.core.grade import Grade
from creepage.core.history import FAILED
from creepage.core.learned import Learned
from creepage.core.profile import HistoryRules

_GRADES = tuple(Grade)
_CHECK_SENSOR = " Check the sensor, and read it again."
_NO_BASELINE = Obstacle(
    "It has no baseline yet: that takes an earlier usable reading of the same unit.",
    "Read it again, or add its commissioning values to the table.",
)
_MARKED_FAILED = Obstacle(
    "The status of its last reading says that it failed.", _CHECK_SENSOR.strip()
)
_COLLAPSED = 0.1


class _Inspection(NamedTuple):
    grade: Grade
    on: str | None
    stands: bool
    """It is recent, and the unit that it describes is still in service."""
    remark: Remark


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
    distrusted, inspected = _distrusted(tracked, states), _inspected(tracked)
    next_date = cache(rules.next_date)
    spoilt = np.any([np.zeros(len(read)), *states.spoilt.values()], axis=0).tolist()

    assessments = []
    for index, asset in enumerate(history.assets):
        case = cases.get(index)
        remarks = [] if case is None else explained[case]
        verdict: dict[str, Any]
        if case is None:
            verdict = _withheld(_nothing_usable(rules), remarks)
        elif obstacle := _obstacle(rules, states, case, grades[case], distrusted.get(case)):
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
        last_reading = None if case is None or not history.dated else dates[case]
        acted_on, since, found = verdict["grade"], last_reading, inspected.get(index)
        if found and found.stands and found.grade > (acted_on or Grade.A):
            remarks.insert(0, found.remark._replace(flag=INSPECTED_WORSE))
            acted_on, since, verdict["action"] = found.grade, found.on, rules.actions[found.grade]
        elif found:
            remarks.append(found.remark)
        assessments.append(
            Assessment(
                asset=asset,
                kind=rules.kind,
                profile=profile,
                reasons=tuple(remark.reason for remark in remarks),
                flags=tuple(dict.fromkeys(remark.flag for remark in remarks if remark.flag)),
                bay=history.bays[index] if history.bays else "",
                phase=history.phases[index] if history.phases else "",
                last_reading=last_reading,
                next_date=next_date(acted_on, since and since[:10]),
                **verdict,
            )
        )
    return assessments


def _obstacle(
    rules: HistoryRules, states: States, case: int, grade: Grade, distrust: Obstacle | None
) -> Obstacle | None:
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
    return distrust if scored else _nothing_usable(rules)


def _distrusted(tracked: Tracked, states: States) -> dict[int, Obstacle]:
    """By case: readings that score well only because they are probably wrong."""
    found: dict[int, Obstacle] = {}
    for name, standing in states.checks.items():
        check = tracked.rules.checks[name]
        quantity = tracked.rules.quantities[check.quantity]
        # A dry surface may well carry a tenth of the current of a wet one.
        if check.compare == "baseline" and quantity.zero_is_failure and quantity.wet != "reveals":
            collapsed = Obstacle(
                f"Its {label(check.quantity)} has fallen below a tenth of its baseline.",
                "Check the sensor and the unit of the reading; mark a repair as replaced.",
            )
            found |= dict.fromkeys(
                np.flatnonzero(standing.measure < _COLLAPSED).tolist(), collapsed
            )
    if (failed := tracked.timeline.history.values.get(FAILED)) is not None:
        found |= dict.fromkeys(np.flatnonzero(failed[states.rows] > 0).tolist(), _MARKED_FAILED)
    return found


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


def _inspected(tracked: Tracked) -> dict[int, _Inspection]:
    """By asset: the last outcome since it was replaced."""
    timeline, history = tracked.timeline, tracked.timeline.history
    if history.outcome is None:
        return {}
    last, found = timeline.last[timeline.last >= 0], {}
    rows = latest(history.outcome >= 0)[last]
    for row, end in np.transpose([rows, last])[rows >= timeline.first[last]]:
        grade, on = _GRADES[history.outcome[row]], timeline.when(row) if history.dated else None
        age_days = (timeline.seconds[end] - timeline.seconds[row]) / DAY_S
        removed = history.replaced is not None and history.replaced[row] and grade >= Grade.D
        text = f"An inspection{f' on {on}' * bool(on)} confirmed {grade}; the grade given here "
        remark = Remark(f"{text}rests on the readings alone.", "inspected")
        stands = age_days <= tracked.rules.history_days and not removed
        found[int(history.asset[row])] = _Inspection(grade, on, stands, remark)
    return found


def _events(tracked: Tracked) -> Iterator[tuple[int, Remark]]:
    """Replacements, failed readings and silences."""
    timeline, history = tracked.timeline, tracked.timeline.history
    last = timeline.last[timeline.last >= 0]
    first = timeline.first[last]
    for row in first[(first > 0) & (history.asset[first - 1] == history.asset[first])]:
        text = f"It was replaced; only its readings from {timeline.when(row)} on count."
        yield history.asset[row], Remark(text, "replaced")
    if FAILED in history.values:
        for asset, count, row in tally(history.asset, history.values[FAILED] > 0):
            when = f", the last on {timeline.when(row)}" * history.dated
            text = f"{count} of its rows have a failed status{when}. They count, as the status "
            yield asset, Remark(f"{text}may be the unit's; remove those that are wrong.", FAILED)
    seconds = timeline.seconds[last]
    for row in last[seconds < seconds.max(initial=0) - tracked.rules.stale_days * DAY_S]:
        text = f"It has not been read since {timeline.when(row)}; the grade is as of then."
        yield history.asset[row], Remark(text, "overdue")
