"""Confirmed outcomes, each with what was known when it was confirmed."""

import hashlib
import json
from collections.abc import Iterable

import numpy as np

from creepage.assess.states import States, states_at
from creepage.assess.tracks import Tracked
from creepage.core.grade import Grade
from creepage.core.learned import Outcome
from creepage.core.profile import HistoryRules


def confirmed_outcomes(tracked: Tracked, forecast: str = "trend") -> tuple[list[Outcome], int]:
    """Those that the readings up to them can be scored for, and how many others there are."""
    timeline = tracked.timeline
    history = timeline.history
    if history.outcome is None:
        return [], 0
    rows = np.flatnonzero(history.outcome >= 0)
    states = states_at(tracked, rows, forecast)
    past, current, coming = states.parents()
    outcomes = []
    for case in np.flatnonzero(~np.isnan(states.current) & ~states.no_baseline).tolist():
        row = rows[case]
        checks, measures = symptoms_of(tracked.rules, states, case)
        outcomes.append(
            Outcome(
                asset=history.assets[history.asset[row]],
                time=timeline.when(row),
                grade=list(Grade)[history.outcome[row]],
                failure_mode="" if history.failure_mode is None else history.failure_mode[row],
                history=_rounded(past[case]),
                current=_rounded(current[case]),
                forecast=_rounded(coming[case]),
                checks=checks,
                measures=measures,
                readings=int(row - timeline.first[row] + 1),
            )
        )
    return outcomes, len(rows) - len(outcomes)


def symptoms_of(
    rules: HistoryRules, states: States, case: int
) -> tuple[dict[str, float], dict[str, float]]:
    """The scores, and the measures signed so that higher is worse, of the checks that were made."""
    made = {name: standing for name, standing in states.checks.items() if standing.at[case] >= 0}
    checks = {name: _rounded(standing.current[case]) for name, standing in made.items()}
    measures = {
        name: _rounded(standing.measure[case] * (-1 if rules.checks[name].falling else 1))
        for name, standing in made.items()
    }
    if states.dirty[case]:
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
    """Differs between settings that score differently. Names and impossible values do not count."""
    wording = {
        "actions": True,
        "next_days": True,
        "checks": {"__all__": {"origin"}},
        "quantities": {"__all__": {"columns", "least", "most"}},
        "conditions": {"__all__": {"columns"}},
    }
    numbers = rules.model_dump(mode="json", exclude=wording, exclude_defaults=True)  # type: ignore[arg-type]
    return hashlib.sha256(json.dumps([numbers, forecast], sort_keys=True).encode()).hexdigest()[:16]


def _rounded(value: float) -> float:
    return round(float(value), 6)
