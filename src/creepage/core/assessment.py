"""The graded state of one asset."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from creepage.core.errors import UsageError
from creepage.core.grade import Grade, urgency
from creepage.core.options import Options, option

INSPECTED_WORSE = "inspected_worse"


@dataclass(frozen=True, kw_only=True)
class AssessOptions(Options):
    """The defaults are ours; the paper's own choices are the alternatives."""

    forecast: str = option(
        "trend",
        "--forecast",
        "Extrapolate the trend, or take the paper's mean of history and current.",
        metavar="trend|mean",
    )
    prior_weight: float | None = option(
        None,
        "--prior-weight",
        "With --learn: how many outcomes the prior is worth in each row; 10 in a new table.",
        metavar="M",
        positive=True,
    )
    item_quantile: float | None = option(
        None,
        "--item-quantile",
        "With --learn: mine symptoms above this quantile (the paper's is 0.8), not past limits.",
        metavar="Q",
        positive=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.forecast not in ("trend", "mean"):
            raise UsageError(f'--forecast must be trend or mean, not "{self.forecast}".')
        if self.item_quantile is not None and self.item_quantile >= 1:
            raise UsageError(f"--item-quantile must be under 1, not {self.item_quantile}.")


@dataclass(frozen=True)
class Scores:
    """From 1, healthy, to 0; None where there is nothing to score."""

    history: float | None = None
    current: float | None = None
    forecast: float | None = None


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """Without a grade there are no probabilities either."""

    asset: str
    kind: str
    profile: str
    grade: Grade | None
    reasons: tuple[str, ...]
    """The one that decides comes first."""
    action: str
    next_date: str | None = None
    """When the action is due."""
    probabilities: Mapping[str, float] = field(default_factory=dict)
    expected: float | None = None
    """The mean grade, with A as 1 and E as 5."""
    spread: float | None = None
    scores: Scores = Scores()
    alarm: bool = False
    failure_mode: str | None = None
    flags: tuple[str, ...] = ()
    bay: str = ""
    phase: str = ""
    last_reading: str | None = None

    @property
    def simulated(self) -> bool:
        return "simulated" in self.flags

    def to_json(self) -> dict[str, Any]:
        return {
            "asset": self.asset,
            "grade": self.grade and self.grade.value,
            "probabilities": {grade.value: self.probabilities.get(grade) for grade in Grade},
            "expected": self.expected,
            "spread": self.spread,
            "scores": asdict(self.scores),
            "alarm": self.alarm,
            "reasons": list(self.reasons),
            "action": self.action,
            "next_date": self.next_date,
            "failure_mode": self.failure_mode,
            "flags": list(self.flags),
            "kind": self.kind,
            "profile": self.profile,
            "bay": self.bay or None,
            "phase": self.phase or None,
            "last_reading": self.last_reading,
        }


def by_risk(assessments: Iterable[Assessment]) -> list[Assessment]:
    """The work list: by grade, then expected grade, alarms, today's score and name."""

    def place(a: Assessment) -> tuple:
        return -urgency(a.grade), -(a.expected or 0), not a.alarm, a.scores.current or 0, a.asset

    return sorted(assessments, key=place)
