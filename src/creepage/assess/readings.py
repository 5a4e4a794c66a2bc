"""Each asset's grade from its readings alone: the checks' scores through the network."""

from dataclasses import replace

import numpy as np

from creepage.assess.bayes.learning import likely_mode, table_of
from creepage.assess.bayes.network import (
    likeliest,
    no_better_than,
    posterior,
    starting_table,
    widened,
)
from creepage.assess.bayes.outcomes import symptoms_of
from creepage.assess.history.grading import Graded, grade_summary
from creepage.assess.history.reasons import Reason, explain
from creepage.assess.history.rows import Values
from creepage.assess.history.screening import Doubt
from creepage.assess.history.summary import summarise
from creepage.assess.history.timeline import as_latest, clock_errors, in_order
from creepage.assess.history.wash import wash_days
from creepage.assess.scores import BORDERS, grade_rank, memberships
from creepage.core.assessment import Alarm, Assessment, Scores
from creepage.core.grade import Grade
from creepage.core.history import History
from creepage.core.labels import counted
from creepage.core.learned import ROWS, Learned
from creepage.core.profile import HistoryRules

_GRADES = tuple(Grade)
_CLOCK = {
    1: ("future", "Some of its readings are dated in the future."),
    -1: ("clock_reset", "Some of its readings are dated ten years or more before the others."),
}
_BOTH_WAYS = " It was graded without them and with them as the latest; the worse grade stands."


def assess_readings(
    summary: History,
    rules: HistoryRules,
    profile: str,
    horizon_s: int,
    learned: Learned | None = None,
    forecast: str = "trend",
) -> tuple[Graded, list[Assessment]]:
    """In the order of the assets. Rows from a wrong clock may be the latest, or may not."""
    errors = clock_errors(summary, horizon_s)
    if not errors.any():
        graded = grade_summary(summary, rules, forecast)
        return graded, _assessments(graded, profile, learned)
    remedy = "Correct those dates or the clock, and read it again."
    doubts = [
        Doubt(asset, flag, text + _BOTH_WAYS, True, remedy)
        for error, (flag, text) in _CLOCK.items()
        for asset in np.unique(summary.asset[errors == error]).tolist()
    ]
    # Moved rows may pass the calendar, and must not be doubted for that again.
    moved = summarise(
        in_order(as_latest(summary, errors), rules), rules, np.iinfo(np.int64).max // 2
    )
    both = [grade_summary(each, rules, forecast) for each in (summary.take(errors == 0), moved)]
    found, latest = (
        _assessments(replace(graded, remarks=doubts + graded.remarks), profile, learned)
        for graded in both
    )
    for asset in {doubt.asset for doubt in doubts}:
        found[asset] = max(found[asset], latest[asset], key=lambda a: (a.grade or "", a.alarm))
    return both[0], found


def probabilities_of(graded: Graded, learned: Learned | None) -> Values:
    """The posterior, given the floor. No learned table moves a unit whose readings are normal."""
    parents = graded.parents()
    network = posterior(starting_table(), *memberships(parents))
    if learned:
        taught = posterior(table_of(learned), *memberships(parents))
        normal = parents.min(axis=0) > BORDERS[Grade.B]
        network = np.where(normal[:, None], network, taught)
    return no_better_than(widened(network, graded.doubt()), graded.floor)


def _assessments(graded: Graded, profile: str, learned: Learned | None) -> list[Assessment]:
    summary, rules = graded.summary, graded.rules
    posteriors, explained = probabilities_of(graded, learned), explain(graded, profile)
    rounded = np.round([graded.history, graded.current, graded.forecast], 6).T
    obstacles, common = _obstacles(graded), _of_all(summary, learned)
    blank, washing, found = [""] * len(summary.assets), wash_days(graded), []
    for index, (name, reasons, rank, floor, chances, scores, row, alarm, bay, phase) in enumerate(
        zip(
            summary.assets,
            explained,
            likeliest(posteriors).tolist(),
            graded.floor.tolist(),
            posteriors.tolist(),
            np.where(np.isnan(rounded), np.array(None), rounded).tolist(),
            (grade_rank(graded.parents()).T.clip(0, 4) @ [25, 5, 1]).tolist(),
            graded.alarm.tolist(),
            summary.bays or blank,
            summary.phases or blank,
            strict=True,
        )
    ):
        obstacle, mode, scored = obstacles.get(index), None, scores[1] is not None
        grade: Grade | None = _GRADES[rank]
        action = rules.actions[_GRADES[rank]]
        # Doubt about the data can withhold A, but never softens B to E.
        if obstacle and not floor and not (rank and scored):
            grade, action = None, obstacle.remedy
            reasons.insert(0, Reason(obstacle.text, "not_assessed"))
        elif rank:
            action += f" {obstacle.remedy}" if obstacle and obstacle.flag != "no_baseline" else ""
            if scored and rank > floor:
                reasons.insert(1, Reason(_weighed(scores, rank)))
            if learned and (likely := likely_mode(learned, *symptoms_of(graded, index))):
                mode = likely[0]
                reasons.append(Reason(f"The likely failure mode is {mode}: {likely[1]}."))
        texts, flags, comparisons = {}, [], []
        for text, flag, _, basis, comparison in reasons + common:
            if flag and flag not in flags:
                flags.append(flag)
            if text not in texts:
                texts[text] = f"{text} {basis}" if basis else text
                comparisons += [comparison] if comparison else []
        found.append(
            Assessment(
                asset=name,
                kind=rules.kind,
                profile=profile,
                grade=grade,
                readings_grade=grade,
                summary=reasons[0].text,
                reasons=tuple(texts.values()),
                comparisons=tuple(comparisons),
                flags=tuple(flags),
                action=action,
                probabilities=dict(zip("ABCDE", chances, strict=False)) if grade else {},
                scores=Scores(*scores) if grade else Scores(),
                table_row=ROWS[row] if grade and scored else None,
                alarms=(Alarm(grade, reasons[0].text),) if grade and alarm else (),
                failure_mode=mode,
                wash_by=washing.get(index) if grade and rank else None,
                bay=bay,
                phase=phase,
            )
        )
    return found


def _obstacles(graded: Graded) -> dict[int, Doubt]:
    """By asset: the first thing that keeps it from A."""
    summary, rules = graded.summary, graded.rules
    wanted = {summary.label(c.quantity, rules.kind): None for c in rules.checks.values() if c.group}
    text, remedy = "It has no usable reading that can be judged.", "Read at least one of: {}."
    nothing = Doubt(0, "", text, True, remedy.format(", ".join(wanted)))
    unread = dict.fromkeys(np.flatnonzero(np.isnan(graded.current)).tolist(), nothing)
    return unread | {doubt.asset: doubt for doubt in reversed(graded.remarks) if doubt.forbids_a}


def _of_all(summary: History, learned: Learned | None) -> list[Reason]:
    reasons = []
    if learned:
        outcomes = counted(len(learned.outcomes), "confirmed outcome")
        reasons.append(Reason(f"Graded with a table learned from {outcomes}.", "learned"))
    if learned and learned.simulated:
        reasons.append(Reason("The table was learned from simulated outcomes.", "simulated"))
    if summary.simulated:
        reasons.append(Reason("These readings were simulated, not measured.", "simulated"))
    return reasons


def _weighed(scores: list[float], rank: int) -> str:
    """What decided a grade that is worse than every limit reached."""
    past, now, ahead = scores
    signs = {
        "its last reading is well outside the healthy range": now <= BORDERS[Grade.B],
        "its earlier readings were poor": past is not None and past <= BORDERS[Grade.B],
        "the trend is for the worse": ahead < now - 0.05,
    }
    seen = " and ".join(sign for sign, holds in signs.items() if holds)
    why = f"because {seen}" if seen else "when all that is known is weighed"
    return f"No single limit gives {_GRADES[rank]}. It is the likeliest grade {why}."
