"""What a method measured, and the graded finding made from it."""

# Users inspect these signatures, which name types that are not imported at run time.
from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from creepage.core.evidence import Evidence
from creepage.core.flags import Flag
from creepage.core.grade import Grade
from creepage.core.prediction import Prediction

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

# Ours: a second cause with this share of the first's weight makes the cause unclear.
_RIVAL_SHARE = 0.6

Basis = Literal["", "third harmonic", "reference voltage"]
"""The measuring principle behind a grade, where it covers only some of the method's faults."""


@dataclass(frozen=True)
class Indicator:
    """A quantity in SI without prefix (angles in `deg`); None where it could not be measured."""

    value: float | None
    unit: str = ""
    note: str = ""
    """Its convention (peak or RMS, which method), or why it has no value."""

    def __post_init__(self) -> None:
        if self.value is not None and type(self.value) is not int:
            finite = math.isfinite(self.value)
            object.__setattr__(self, "value", float(self.value) if finite else None)

    def to_json(self) -> dict[str, Any]:
        return {"value": self.value, "unit": self.unit} | ({"note": self.note} if self.note else {})


@dataclass(frozen=True)
class Candidate:
    """A possible cause. Weights rank the candidates and add up to 1; they are not probabilities."""

    cause: str
    weight: float


def linear_support(value: float | None, none_at: float, full_at: float) -> float:
    """Support for a cause: 0 at `none_at`, rising linearly to 1 at `full_at`; 0 if unmeasured."""
    if value is None:
        return 0.0
    return min(1.0, max(0.0, (value - none_at) / (full_at - none_at)))


def rank_candidates(support: Mapping[str, float], least: float = 0.05) -> tuple[Candidate, ...]:
    """Candidates from each cause's support, heaviest first, dropping shares under `least`."""
    total = sum(support.values())
    kept = {cause: s for cause, s in support.items() if s > 0 and s >= least * total}
    ranked = sorted(kept, key=lambda cause: -kept[cause])
    return tuple(Candidate(cause, float(kept[cause] / sum(kept.values()))) for cause in ranked)


def rival_causes(candidates: Sequence[Candidate]) -> tuple[str, ...]:
    """The first cause, and any whose weight is too close to it to be ruled out."""
    return tuple(c.cause for c in candidates if c.weight >= _RIVAL_SHARE * candidates[0].weight)


# Not frozen, as a fleet makes many thousands, and freezing is slow.
@dataclass(slots=True)
class Comparison:
    """One rule as it was applied: the value, the limit and its origin, as texts for a table."""

    name: str
    """Of the indicator or the quantity."""
    measure: str
    value: str
    against: str
    """Its baseline or its peers, with the ratio; empty where the limit is on the value itself."""
    limit: str
    origin: str
    reached: Grade | None
    reason: str
    """The same comparison as a sentence, as it stands in the result's `reasons`."""


@dataclass(frozen=True)
class Obstacle:
    """Why no grade can be given, and what would allow one."""

    reason: str
    remedy: str


@dataclass(frozen=True)
class Margin:
    """The range over which an unknown, such as the coupling in a bay, may move indicators."""

    ranges: Mapping[str, tuple[float, float]]
    flag: Flag
    """Raised only where the grade differs within the ranges."""


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A method's answer before grading."""

    summary: str
    extent: str = ""
    """The size of the fault, as a clause for the headline: "Qm is 490 mV"."""
    causes: tuple[tuple[str, ...], ...] = ()
    """For each source, the causes that the headline names. By default, the leading candidates."""
    verdict: str = ""
    """Pass or fail against the user's own limit. It replaces the usual headline."""
    indicators: Mapping[str, Indicator] = field(default_factory=dict)
    candidates: tuple[Candidate, ...] = ()
    reasons: tuple[str, ...] = ()
    """What was observed, in sentences."""
    flags: tuple[Flag, ...] = ()
    """Those of the signal and of the method. The recording's own are added in grading."""
    inapplicable_flags: tuple[str, ...] = ()
    """Names of the recording's flags that say nothing of this kind of data."""
    evidence: tuple[Evidence, ...] = ()
    obstacle: Obstacle | None = None
    """Set where no grade at all may be given."""
    floor: tuple[Grade, str] | None = None
    """The best grade allowed, with its reason: D after a failed limit, A after a passed one."""
    ceiling: tuple[Grade, Flag] | None = None
    """The worst grade allowed where something harmless gives the same signal, with the check."""
    margins: tuple[Margin, ...] = ()
    """Only the first that can change the grade is reported."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further results as plain JSON values, such as a list of episodes."""
    channel: str | None = None
    """The phase's name, where the recording holds several."""
    severity: float | None = None
    """Ranks findings of one method and grade; higher is worse."""
    basis: Basis = ""

    def flagged(self, *more: Flag | None) -> Self:
        """With these flags after its own."""
        return replace(self, flags=(*self.flags, *filter(None, more)))


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The graded result for one recording, one of its phases, or one position along a fibre."""

    source: str
    method: str
    grade: Grade | None
    headline: str
    """One sentence of what is wrong and how much, or of why there is no grade."""
    summary: str
    """What was measured."""
    reasons: tuple[str, ...]
    action: str
    within_days: int | None = None
    """The days within which the action is due."""
    comparisons: tuple[Comparison, ...] = ()
    causes: tuple[str, ...] = ()
    """The causes that the headline names."""
    candidates: tuple[Candidate, ...]
    indicators: Mapping[str, Indicator]
    flags: tuple[str, ...]
    profile: str
    details: Mapping[str, Any] = field(default_factory=dict)
    evidence: tuple[Evidence, ...] = field(default=(), compare=False, repr=False)
    prediction: Prediction | None = None
    """A trained model's answer. It stands beside the grade and never changes it."""
    channel: str | None = None
    """The phase's name, where the recording holds several."""
    severity: float | None = None
    """Ranks findings of one method and grade; higher is worse."""
    basis: Basis = ""
    """A later finding supersedes an earlier one only where method and basis are the same."""

    @property
    def simulated(self) -> bool:
        return "simulated" in self.flags

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Without its evidence. An earlier release stored no headline and no comparisons."""
        said = stored["prediction"]
        return cls(
            **{name: stored[name] for name in ("source", "method", "summary", "action", "profile")},
            grade=stored["grade"] and Grade(stored["grade"]),
            headline=stored.get("headline", stored["summary"]),
            reasons=tuple(stored["reasons"]),
            within_days=stored.get("within_days"),
            comparisons=tuple(Comparison(**each) for each in stored.get("comparisons", ())),
            candidates=tuple(Candidate(**each) for each in stored["candidates"]),
            indicators={name: Indicator(**each) for name, each in stored["indicators"].items()},
            flags=tuple(stored["flags"]),
            details=stored["details"],
            channel=stored.get("channel"),
            prediction=said and Prediction.from_json(said),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "channel": self.channel,
            "method": self.method,
            "basis": self.basis,
            "grade": self.grade and self.grade.value,
            "severity": self.severity,
            "headline": self.headline,
            "summary": self.summary,
            "reasons": list(self.reasons),
            "comparisons": [asdict(comparison) for comparison in self.comparisons],
            "action": self.action,
            "within_days": self.within_days,
            "candidates": [{"cause": c.cause, "weight": c.weight} for c in self.candidates],
            "indicators": {name: value.to_json() for name, value in self.indicators.items()},
            "flags": list(self.flags),
            "prediction": self.prediction and self.prediction.to_json(),
            "profile": self.profile,
            "details": dict(self.details),
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for each indicator, with its SI value, its unit and its note."""
        import pandas as pd

        rows = [(name, each.value, each.unit, each.note) for name, each in self.indicators.items()]
        frame = pd.DataFrame(rows, columns=["indicator", "value", "unit", "note"])
        return frame.astype({"value": float}).set_index("indicator")

    def plot(self, which: int | str = 0) -> go.Figure:
        """One of the report's plots, by its number from 0 or its title, as a Plotly figure."""
        from creepage.report import notebook

        return notebook.plot(self.evidence, which)

    def _repr_html_(self) -> str:
        from creepage.report import notebook

        return notebook.finding_html(self)
