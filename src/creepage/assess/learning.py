"""The network's table and the failure modes' rules, from confirmed outcomes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from creepage.assess.associations import THRESHOLDS, mine, relaxed
from creepage.assess.fuzzy import memberships
from creepage.assess.network import PARENTS, starting_table
from creepage.assess.outcomes import distinct
from creepage.assess.scores import BORDERS, grade_rank
from creepage.core.grade import Grade
from creepage.core.learned import ROWS, Association, Learned, Outcome

PRIOR_WEIGHT = 10.0
MODE = "mode: "
"""What an item starts with where it names a failure mode."""
_ABSENT = " normal"
_UNSEEN = 0.1
"""The share of inspections that the prior expects to find what no reading shows."""
_GRADES = tuple(Grade)


def learn(
    outcomes: Iterable[Outcome],
    *,
    fingerprint: str,
    simulated: bool = False,
    prior_weight: float = PRIOR_WEIGHT,
    item_quantile: float | None = None,
) -> Learned:
    kept = distinct(outcomes)
    rules = grade_rules(kept)
    table = update(rule_prior(rules, prior_weight), kept, prior_weight)
    thresholds = {} if item_quantile is None else _quantiles(kept, item_quantile)
    return Learned(
        fingerprint=fingerprint,
        simulated=simulated,
        prior_weight=prior_weight,
        item_quantile=item_quantile,
        thresholds=thresholds,
        table={name: tuple(row) for name, row in zip(ROWS, table.reshape(-1, 5), strict=True)},
        grade_rules=rules,
        failure_rules=failure_rules(kept, thresholds),
        outcomes=kept,
    )


def table_of(learned: Learned | None) -> NDArray[np.float64]:
    if learned is None:
        return starting_table()
    return np.array([learned.table[row] for row in ROWS]).reshape(5, 5, 5, 5)


def parent_scores(outcomes: Sequence[Outcome]) -> NDArray[np.float64]:
    """A row each for history, current and forecast."""
    return np.array([[getattr(outcome, parent) for outcome in outcomes] for parent in PARENTS])


def update(prior: NDArray, outcomes: Sequence[Outcome], weight: float) -> NDArray[np.float64]:
    """Equation 9, (N_ijk + M d_k) / (N_ij + M). An outcome is shared among its fuzzy rows."""
    confirmed = np.eye(5)[[outcome.grade.rank for outcome in outcomes]]
    counts = np.einsum("nh,nc,nf,nk->hcfk", *memberships(parent_scores(outcomes)), confirmed)
    table: NDArray[np.float64] = (counts + weight * prior) / (
        counts.sum(-1, keepdims=True) + weight
    )
    return table


def grade_rules(outcomes: Sequence[Outcome]) -> tuple[Association, ...]:
    """Rules from the parents' grades to the confirmed grade.

    Each must name the current grade: "history A gives A" holds in any fleet, and would excuse an
    emergency in a row that no outcome has reached yet.
    """
    ranks = grade_rank(parent_scores(outcomes)).T
    records = [
        {f"grade {outcome.grade}", *map("{} {}".format, PARENTS, (_GRADES[r] for r in row))}
        for outcome, row in zip(outcomes, ranks, strict=True)
    ]
    return relaxed(
        [
            rule
            for rule in mine(records, *THRESHOLDS[-1])
            if rule.then.startswith("grade") and any(i.startswith("current") for i in rule.when)
        ]
    )


def rule_prior(rules: Iterable[Association], weight: float) -> NDArray[np.float64]:
    """Each row's d: the mean confidence of the rules that hold in it, else the starting table.

    A parent that a rule leaves open must be within one grade of the current one: rows borrow from
    neighbours only. The confidence that no rule claims is shared out as in the starting table, and
    rules that rest on few records are drawn towards it, so that no grade becomes impossible.
    """
    by_condition: dict[tuple[str, ...], list[Association]] = {}
    for rule in rules:
        by_condition.setdefault(rule.when, []).append(rule)
    start = (1 - _UNSEEN) * starting_table() + _UNSEEN / len(Grade)
    total, holding = np.zeros_like(start), np.zeros((5, 5, 5, 1))
    for when, alike in by_condition.items():
        named = {parent: Grade(grade).rank for parent, grade in map(str.split, when)}
        near = slice(max(named["current"] - 1, 0), named["current"] + 2)
        rows = tuple(named.get(parent, near) for parent in PARENTS)
        confidence = np.zeros(5)
        confidence[[Grade(rule.then[-1]).rank for rule in alike]] = [r.confidence for r in alike]
        rest = start[rows] * (confidence == 0)
        ruled = confidence + (1 - confidence.sum()) * rest / rest.sum(axis=-1, keepdims=True)
        trust = alike[0].records / (alike[0].records + weight)
        total[rows] += trust * ruled + (1 - trust) * start[rows]
        holding[rows] += 1
    return np.where(holding > 0, total / np.maximum(holding, 1), start)


def symptoms(
    checks: Mapping[str, float], measures: Mapping[str, float], thresholds: Mapping[str, float]
) -> set[str]:
    """The checks at B or worse; or, with thresholds, those above theirs."""
    return {
        name
        for name, score in checks.items()
        if (measures[name] > thresholds[name] if name in thresholds else score <= BORDERS[Grade.B])
    }


def with_absences(shown: set[str], made: Iterable[str]) -> set[str]:
    """Heating with no rise in current is another fault than heating with one."""
    return shown | {name + _ABSENT for name in made if name not in shown}


def fault_records(outcomes: Iterable[Outcome], thresholds: Mapping[str, float]) -> list[set[str]]:
    """The paper's transactions: the symptoms and failure mode of each outcome that was a fault."""
    return [
        symptoms(outcome.checks, outcome.measures, thresholds)
        | ({MODE + outcome.failure_mode} if outcome.failure_mode else set())
        for outcome in outcomes
        if outcome.failure_mode or outcome.grade is not Grade.A
    ]


def failure_rules(
    outcomes: Iterable[Outcome], thresholds: Mapping[str, float]
) -> tuple[Association, ...]:
    """Rules from at least one symptom, and the absence of common ones, to a failure mode."""
    named = [outcome for outcome in outcomes if outcome.failure_mode]
    records = fault_records(named, thresholds)
    seen = Counter(item for record in records for item in record)
    common = {item for item, count in seen.items() if count >= THRESHOLDS[-1][0] * len(records)}
    records = [
        with_absences(record, common & outcome.checks.keys())
        for record, outcome in zip(records, named, strict=True)
    ]
    return relaxed(
        [
            rule
            for rule in mine(records, *THRESHOLDS[-1])
            if rule.then.startswith(MODE) and not all(i.endswith(_ABSENT) for i in rule.when)
        ]
    )


def likely_mode(rules: Iterable[Association], shown: set[str]) -> Association | None:
    """The most confident of the rules that hold; in a tie, the one that explains most."""
    holding = (rule for rule in rules if shown.issuperset(rule.when))
    return max(holding, key=lambda r: (r.confidence, len(r.when), r.support), default=None)


def _quantiles(outcomes: Sequence[Outcome], quantile: float) -> dict[str, float]:
    names = sorted({name for outcome in outcomes for name in outcome.measures})
    return {
        name: float(
            np.quantile([o.measures[name] for o in outcomes if name in o.measures], quantile)
        )
        for name in names
    }
