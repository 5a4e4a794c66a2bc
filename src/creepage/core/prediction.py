"""What a trained model says of one recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Prediction:
    source: str
    label: str | None
    """None where the recording is unlike the training data; the probabilities are then equal."""
    probabilities: Mapping[str, float]
    simulated: bool = False
    """The model learnt from simulated files, or this recording is one."""
    notes: tuple[str, ...] = ()
    """Why it is unfamiliar, and whatever else qualifies the answer."""

    @property
    def familiar(self) -> bool:
        return self.label is not None

    @property
    def summary(self) -> str:
        mark = " (simulated)" if self.simulated else ""
        if self.label is None:
            return f"unfamiliar{mark}"
        return f"{self.label}, probability {self.probabilities[self.label]:.2f}{mark}"

    def to_json(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "label": self.label,
            "probabilities": dict(self.probabilities),
            "familiar": self.familiar,
            "simulated": self.simulated,
            "notes": list(self.notes),
        }
