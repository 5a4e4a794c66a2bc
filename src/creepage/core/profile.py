"""Grading rules as users edit them in TOML."""

from itertools import pairwise
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from creepage.core.grade import Grade
from creepage.core.units import Unit, parse_unit


class Section(BaseModel):
    """A table of a profile. A misspelt key is an error, never a silently missing limit."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Rule(Section):
    """Limits on one indicator: reaching a grade's limit earns that grade."""

    indicator: str
    unit: str = ""
    limits: dict[Grade, FiniteFloat] = Field(min_length=1)
    falling: bool = False
    """True where lower values are worse."""
    origin: str = Field(min_length=1)

    @property
    def si_unit(self) -> Unit:
        """How the limits convert to the indicator's unit. Indicators keep angles in degrees."""
        unit = parse_unit(self.unit)
        return Unit(self.unit) if unit is None or self.unit == "deg" else unit

    @model_validator(mode="after")
    def _limits_follow_the_grades(self) -> Self:
        if Grade.A in self.limits:
            raise ValueError("A has no limit: it is what remains under the others")
        sign = -1 if self.falling else 1
        ordered = [sign * self.limits[grade] for grade in sorted(self.limits)]
        if any(later <= earlier for earlier, later in pairwise(ordered)):
            raise ValueError(f"limits must {'fall' if self.falling else 'rise'} from B to E")
        return self


class MethodRules(Section):
    """How one method's findings are graded."""

    rules: tuple[Rule, ...] = Field(min_length=1)
    actions: dict[Grade, str] = Field(min_length=len(Grade))
    needs: str = "Measure an indicator that this profile has a limit for."
    """The action where no rule could be applied."""


class Profile(Section):
    name: str
    recording: dict[str, MethodRules] = {}
    """Rules for single recordings, by method."""
