"""Confirmed outcomes, each with what the readings showed when it was confirmed."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from math import isnan

import numpy as np

from creepage.assess.history.grading import Graded, grade_summary
from creepage.assess.history.peers import Peers
from creepage.assess.history.rows import DAY_S
from creepage.assess.history.summary import summarise
from creepage.assess.history.timeline import clock_errors, when
from creepage.core.history import Event, History
from creepage.core.learned import Outcome
from creepage.core.profile import HistoryRules


def confirmed_outcomes(
    history: History, rules: HistoryRules, horizon_s: int, forecast: str = "trend"
) -> tuple[list[Outcome], int]:
    """Those that the readings up to them can be scored for, and how many others there are.

    `history` is in order. Each group of peers is graded as of each of its inspections in turn.
    """
    history = history.take(clock_errors(history, horizon_s) == 0)
    group = Peers.of(history).group
    inspected: dict[int, dict[int, list[Event]]] = defaultdict(lambda: defaultdict(list))
    for event in history.events:
        if event.kind == "inspected":
            inspected[group[event.asset]][event.seconds].append(event)
    outcomes, count = [], 0
    for turn in zip_longest(*(sorted(times.items()) for times in inspected.values())):
        events = [event for _, same_time in filter(None, turn) for event in same_time]
        until_s = np.full(group.max() + 1, np.iinfo(np.int64).min)
        for event in events:
            until_s[group[event.asset]] = event.seconds
        until_s = until_s[group]
        before = tuple(e for e in history.events if not e.grade and e.seconds <= until_s[e.asset])
        # A date alone stands for its whole day.
        until_s += np.where(until_s % DAY_S, 0, DAY_S - 1)
        past = replace(history.take(history.seconds <= until_s[history.asset]), events=before)
        graded = grade_summary(summarise(past, rules, horizon_s), rules, forecast)
        unscored = {remark.asset for remark in graded.remarks if remark.flag == "no_baseline"}
        parents, readings = graded.parents().round(6), np.bincount(past.asset, minlength=len(group))
        count += len(events)
        for event in events:
            if (
                event.asset not in unscored
                and event.grade
                and not isnan(graded.current[event.asset])
            ):
                checks, measures = symptoms_of(graded, event.asset)
                outcomes.append(
                    Outcome(
                        asset=history.assets[event.asset],
                        time=when(event.seconds),
                        grade=event.grade,
                        failure_mode=event.text,
                        history=parents[0, event.asset],
                        current=parents[1, event.asset],
                        forecast=parents[2, event.asset],
                        checks=checks,
                        measures=measures,
                        readings=readings[event.asset],
                    )
                )
    return outcomes, count - len(outcomes)


def symptoms_of(graded: Graded, asset: int) -> tuple[dict[str, float], dict[str, float]]:
    """The scores, and the measures signed so that higher is worse, of the checks that were made."""
    checks, measures = {}, {}
    for name, result in graded.results.items():
        if not isnan(score := float(result.current[asset])):
            checks[name] = round(score, 6)
            measures[name] = round(float(result.measure[asset]) * (-1) ** result.check.falling, 6)
        if "dirty" in result.suspicions and not isnan(result.suspicions["dirty"][asset]):
            checks["dirty_surface"] = 0.0
    return checks, measures


def distinct(outcomes: Iterable[Outcome]) -> tuple[Outcome, ...]:
    """One per asset and time, in that order.

    The grade given last stands, with the scores that rest on the most readings.
    """
    kept: dict[tuple[str, str], Outcome] = {}
    for outcome in outcomes:
        earlier = kept.get((outcome.asset, outcome.time), outcome)
        if earlier.readings > outcome.readings:
            verdict = {"grade": outcome.grade, "failure_mode": outcome.failure_mode}
            outcome = earlier.model_copy(update=verdict)
        kept[outcome.asset, outcome.time] = outcome
    return tuple(kept[key] for key in sorted(kept))


def fingerprint(rules: HistoryRules, forecast: str) -> str:
    """Differs between settings that give a score another meaning."""
    checks = {
        name: check.model_dump(mode="json", exclude={"origin"}, exclude_defaults=True)
        for name, check in rules.checks.items()
    }
    return hashlib.sha256(json.dumps([checks, forecast], sort_keys=True).encode()).hexdigest()[:16]
