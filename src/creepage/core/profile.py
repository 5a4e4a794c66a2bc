"""Grading rules as users edit them in TOML."""

from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from creepage.core.grade import Grade
from creepage.core.units import Unit, parse_unit

Positive = Annotated[FiniteFloat, Field(gt=0)]
NotNegative = Annotated[FiniteFloat, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    """A table of a profile. A misspelt key is an error, never a silently missing limit."""

    model_config = ConfigDict(frozen=True, extra="forbid")


def _require_order(limits: dict[Grade, float], falling: bool) -> None:
    if Grade.A in limits:
        raise ValueError("A has no limit: it is what remains under the others")
    ordered = [(-1 if falling else 1) * limits[grade] for grade in sorted(limits)]
    if any(later <= earlier for earlier, later in pairwise(ordered)):
        raise ValueError(f"limits must {'fall' if falling else 'rise'} from B to E")


class Rule(Section):
    """Limits on one indicator: reaching a grade's limit earns that grade."""

    indicator: str
    unit: str = ""
    limits: dict[Grade, FiniteFloat] = Field(min_length=1)
    falling: bool = False
    """True where lower values are worse."""
    origin: str = Field(min_length=1)
    action: str = ""
    """Where this rule gives the grade, B to E, it replaces that grade's action."""

    @property
    def si_unit(self) -> Unit:
        """How the limits convert to the indicator's unit. Indicators keep angles in degrees."""
        unit = parse_unit(self.unit)
        return Unit(self.unit) if unit is None or self.unit == "deg" else unit

    @model_validator(mode="after")
    def _limits_follow_the_grades(self) -> Self:
        _require_order(self.limits, self.falling)
        return self


class MethodRules(Section):
    """How one method's findings are graded."""

    rules: tuple[Rule, ...] = Field(min_length=1)
    actions: dict[Grade, str] = Field(min_length=len(Grade))
    needs: str = "Measure an indicator that this profile has a limit for."
    """The action where no rule could be applied."""
    borders: dict[str, Positive] = {}
    """Thresholds between causes. The built-in profile supplies those that are not stated."""


class Effect(Section):
    """The slope of a quantity's logarithm against a condition, such as air temperature.

    A condition without a unit enters by its own logarithm, so that `slope` is an exponent.
    """

    slope: FiniteFloat = 0
    unsure: NotNegative = 0
    """The standard deviation of the slope between units."""
    curve: tuple[tuple[FiniteFloat, Positive], ...] = ()
    """The maker's points of condition and correction factor. `slope` extends them."""

    @model_validator(mode="after")
    def _curve_is_in_order(self) -> Self:
        if any(later[0] <= earlier[0] for earlier, later in pairwise(self.curve)):
            raise ValueError("the points of a curve must be in rising order of the condition")
        if self.curve and self.slope * (self.curve[-1][1] - self.curve[0][1]) > 0:
            raise ValueError("a correction factor must fall where the quantity rises")
        return self


class Quantity(Section):
    """A quantity that is read at each visit. Its numbers here are in the first of its `units`."""

    units: tuple[str, ...] = Field(min_length=1)
    """A column may have any unit that converts to one of these."""
    columns: tuple[str, ...] = ()
    """Other names for its column."""
    beside: dict[str, tuple[str, ...]] = {}
    """Names that its column has only in a table that has this other quantity."""
    unless: str | None = None
    """Its column is not read from a table that has this other quantity."""
    difference: bool = False
    """True where only differences matter: a counter, or a temperature where 1 °C is 1 K."""
    least: FiniteFloat | None = None
    most: FiniteFloat | None = None
    zero_is_failure: bool = False
    part_of: str | None = None
    """A quantity that it cannot exceed."""
    corrects: str | None = None
    """A quantity of which it is the instrument's own corrected value."""
    occasional: bool = False
    """True for a test that is not made at every visit."""
    wet: Literal["misleads", "reveals"] | None = None
    """Whether the rise on a wet surface hides the asset's state or shows it."""
    stable: Positive = 0.2
    """The relative scatter between readings that is assumed until a unit's own is known."""
    drift: NotNegative = 0
    """The standard deviation of the share by which a sound unit changes in a year."""
    wander: NotNegative = 0
    """The standard deviation of the logarithm by which sound peers move together, unexplained."""
    least_scale: Positive | None = None
    """The noise floor, in whichever of `units` is read. Lower values count as this."""
    spread: Positive = 0.15
    """The standard deviation of its logarithm between the sound phases of a bay."""
    like_spread: Positive | None = None
    """The same between units that have no bay. Without it, their levels are not compared."""
    coupling_deg: Annotated[float, Field(ge=0, le=20)] = 0
    """The largest phase error that the neighbouring phases can cause."""
    effects: dict[str, Effect] = {}
    """By condition."""

    def si_unit(self, text: str | None = None) -> Unit:
        """A unit that has no SI form, such as ppm, stands for itself."""
        text = self.units[0] if text is None else text
        unit = parse_unit(text or "1") or Unit(text)
        return Unit(unit.base, unit.factor) if self.difference else unit

    def unit_in(self, base: str | None) -> str:
        """The first of `units` that converts to an SI unit."""
        return next((text for text in self.units if self.si_unit(text).base == base), self.units[0])


class Condition(Section):
    """Something that readings are compared under, such as air temperature or load."""

    columns: tuple[str, ...] = ()
    unit: str = ""
    within: Positive
    """The usual difference between like visits: in `unit`, or as a share where there is none."""
    reference: FiniteFloat | None = None
    """What a reading is corrected to before it meets an absolute limit."""
    season: NotNegative = 0
    day: NotNegative = 0
    """Where it is not recorded: the usual difference half a year, and half a day, apart."""


class Check(Section):
    """One comparison, scored from 1 at `healthy` to 0 at `failed`, or along its `limits`."""

    quantity: str
    compare: Literal["value", "baseline", "earlier", "peers", "sisters", "surging"] = "value"
    share_of: str | None = None
    """Divide the value, or its excess over the sisters, by this quantity."""
    unless: str | None = None
    """A quantity beside which a value is not judged."""
    days: Positive = 183
    """How far back "earlier" looks."""
    above: FiniteFloat = 0
    """The level, in the quantity's unit, from which surging is judged."""
    healthy: FiniteFloat
    failed: FiniteFloat | None = None
    limits: dict[Grade, FiniteFloat] = {}
    """Hard limits: the grade cannot be better than the last one reached."""
    group: str | None = None
    """Its parent in the hierarchy of scores. A check without one only sets a floor."""
    origin: str = Field(min_length=1)

    @property
    def falling(self) -> bool:
        """True where lower values are worse."""
        return (
            self.limits[min(self.limits)] if self.failed is None else self.failed
        ) < self.healthy

    def limit_for(self, grade: Grade) -> float:
        """The stated one; else where the score reaches that grade, or the nearest limit."""
        if self.failed is None:
            return self.limits[min(self.limits, key=lambda g: abs(g.rank - grade.rank))]
        return self.limits.get(grade, self.healthy + grade.rank / 5 * (self.failed - self.healthy))

    @model_validator(mode="after")
    def _has_a_scale(self) -> Self:
        if not self.limits and (self.failed is None or self.group is None):
            raise ValueError("a check needs limits, or else both failed and group")
        _require_order(self.limits, self.falling)
        ends = [*self.limits.values(), *([] if self.failed is None else [self.failed])]
        if any(end == self.healthy or (end < self.healthy) != self.falling for end in ends):
            raise ValueError("failed and every limit must lie on one side of healthy")
        if self.share_of and self.compare not in ("value", "sisters"):
            raise ValueError('share_of goes with compare = "value" or "sisters"')
        return self


class HistoryRules(Section):
    """How the readings of one kind of asset are graded."""

    kind: str = Field(min_length=1)
    quantities: dict[str, Quantity] = Field(min_length=1)
    conditions: dict[str, Condition] = {}
    checks: dict[str, Check] = Field(min_length=1)
    expected: tuple[tuple[str, ...], ...] = ()
    """Sets of checks. Where no check of a set can be made, the grade is less certain."""
    actions: dict[Grade, str] = Field(min_length=len(Grade))
    next_days: dict[Grade, Annotated[int, Field(ge=0, le=36_500)]] = {}
    """From the last reading to the date by which the action is due. No grade counts as B."""
    alarm_grade: Grade = Grade.C
    persistence: int = Field(3, ge=1)
    clear_score: Share = 0.85
    wet_percent: float = Field(85, ge=0, le=100)
    wet_days: Positive = 14
    wet_spread: Positive = 0.3
    """The standard deviation of the logarithm between damp units; up to twice that in rain."""
    significance: Positive = 2.3
    """The standard deviations within which a change is noise. From 1.5 times it counts in full."""
    history_days: Positive = 365
    forecast_days: Positive = 365
    stale_days: Positive = 1100

    def next_date(self, grade: Grade | None, since: str | None) -> str | None:
        """When the action for a grade is due, after an ISO time."""
        days = self.next_days.get(grade or Grade.B)
        if days is None or since is None:
            return None
        return str(np.datetime64(since.partition("T")[0]) + np.timedelta64(days, "D"))

    def quantity(self, name: str) -> Quantity:
        """A check may also be made on a condition."""
        return self.quantities.get(name) or Quantity(units=(self.conditions[name].unit,))

    def effects_on(self, name: str) -> dict[str, tuple[Condition, Effect]]:
        """The conditions that affect a quantity, each with its effect.

        Where the profile states none and its past is compared, each condition gets a slope of
        zero, with an uncertainty of half the quantity's `stable` between like visits.
        """
        quantity, conditions = self.quantity(name), self.conditions
        compares = {check.compare for check in self.checks.values() if check.quantity == name}
        unstated = {
            key: Effect(unsure=quantity.stable / 2 / condition.within)
            for key, condition in self.conditions.items()
            if compares & {"baseline", "earlier"} and not quantity.difference
        }
        return {k: (conditions[k], effect) for k, effect in (quantity.effects or unstated).items()}

    def falls(self, quantity: str) -> bool:
        """Whether lower values of a quantity are the worse ones."""
        checks = [check for check in self.checks.values() if check.quantity == quantity]
        return bool(checks) and all(check.falling for check in checks)

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        named = [n for q in self.quantities.values() for n in (q.part_of, q.unless, q.corrects)]
        named += [n for check in self.checks.values() for n in (check.share_of, check.unless)]
        named += {check.quantity for check in self.checks.values()} - self.conditions.keys()
        if unknown := set(filter(None, named)) - self.quantities.keys():
            raise ValueError(f'"{min(unknown)}" is none of the quantities')
        affected = {name for quantity in self.quantities.values() for name in quantity.effects}
        if unknown := affected - self.conditions.keys():
            raise ValueError(f'"{min(unknown)}" is none of the conditions')
        if unknown := {name for names in self.expected for name in names} - self.checks.keys():
            raise ValueError(f'"{min(unknown)}" is none of the checks')
        if not any(check.group for check in self.checks.values()):
            raise ValueError("at least one check needs a group")
        for name, check in self.checks.items():
            quantity = self.quantity(check.quantity)
            if check.compare in ("sisters", "surging") and len(quantity.units) > 1:
                raise ValueError(f'the check "{name}" needs a quantity with a single unit')
            if check.compare == "surging" and quantity.wet != "reveals":
                raise ValueError(f'the check "{name}" needs a quantity with wet = "reveals"')
        return self


class Profile(Section):
    name: str
    recording: dict[str, MethodRules] = {}
    """Rules for single recordings, by method."""
    history: HistoryRules | None = None
    """Rules for the readings of an asset over time."""
