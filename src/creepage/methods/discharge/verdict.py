"""Pass or fail against the user's limit, and the conditions for grade A without a limit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from creepage.core.calibration import Calibration
from creepage.core.errors import InputError
from creepage.core.finding import Indicator
from creepage.core.flags import Flag, first_against_pass, inconclusive
from creepage.core.grade import Grade
from creepage.core.units import format_quantity
from creepage.methods.discharge.noise import recurring_size
from creepage.methods.discharge.quantities import METER_S, largest_repeated
from creepage.methods.discharge.settings import Settings
from creepage.methods.discharge.sources import Kind, Separation
from creepage.methods.discharge.train import PulseTrain
from creepage.methods.discharge.voltage import TOLERANCE, VoltageLevel, VoltageProfile

_SHORTEST_S = 0.95 * METER_S  # The meter's averaging time, less a margin for rounding.
_MOST_STRAY_HZ = 1.0  # Ours: a record with no more pulses a second than this is quiet.
_MOST_BACKGROUND = 0.5  # Of the limit, as is usual in acceptance tests.
_LONGER = "Record for at least 1 s, and better for 10 s, with the test voltage beside the signal."
_FIND_STRAYS = (
    "Record the background without the specimen. If the pulses remain, remove or gate them and "
    "test again; if not, they are the specimen's, and it fails."
)
_NOT_ENERGISED = inconclusive(
    "Nothing in the record shows that the insulation was under voltage.",
    "Record the test voltage beside the signal, and pass --voltage. If your instrument cannot, "
    "state it with --test-voltage beside your --limit.",
)
_FIND_ORIGIN = (
    "Record the circuit without the specimen's discharge, and pass it as --background. "
    "If the supply is not 50 or 60 Hz, pass --mains; for DC, pass --mains 0."
)
_QUIETER = "Lower the background or the gate, and test again."


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup:
    """The test circuit: its voltage, calibration and noise. Sizes are in the train's unit."""

    level: VoltageLevel | None
    profile: VoltageProfile | None
    calibration: Calibration | None
    calibrator_percent: float
    noise: float | None
    """RMS between the pulses."""
    background: float | None
    """The largest repeated magnitude of the background record."""
    direct: bool
    """True under DC, where discharge has no rhythm."""
    energised: bool
    """True where a test voltage was recorded or stated."""

    def reading(self, train: PulseTrain, up_to: float = np.inf, *, repeat: bool = True) -> float:
        """The largest repeated magnitude, up to a voltage."""
        if self.profile:
            return self.profile.largest(train, up_to)
        if self.level and up_to < np.inf:
            train = train.only(self.level.at(train.timed()[0]) <= up_to * (1 + TOLERANCE))
        return largest_repeated(train, repeat_short=repeat)

    def uncertainty(self, size: float, unit: str) -> Indicator:
        """Expanded uncertainty (about 95%): calibrator, fit and noise, added in quadrature."""
        terms = {}
        if unit == "C":
            terms[f"a calibrator within {self.calibrator_percent:g}%"] = (
                size * self.calibrator_percent / 100
            )
        if self.calibration and (error_c := self.calibration.fit_error_c(size)):
            terms["the calibration's scatter"] = 2 * error_c
        if self.noise is not None:
            terms["the noise"] = 2 * self.noise
        if not terms:
            return Indicator(None, unit, "needs a calibration or a waveform")
        note = f"at about 95%, from {' and '.join(terms)}"
        return Indicator(float(np.linalg.norm([*terms.values()])), unit, note)


@dataclass(frozen=True)
class Verdict:
    """The result of a test against the user's limit. Sizes are in the train's unit."""

    result: Literal["pass", "fail", "inconclusive"]
    text: str
    limit: float
    reading: float | None = None
    """The largest repeated magnitude of the discharge; `total` is that of all pulses."""
    total: float | None = None
    uncertainty: float | None = None
    remedy: str = ""

    @property
    def floor(self) -> tuple[Grade, str] | None:
        grade = {"pass": Grade.A, "fail": Grade.D}.get(self.result)
        return None if grade is None else (grade, self.text)


def judge(
    separation: Separation, setup: Setup, flags: Sequence[Flag], settings: Settings, source: str
) -> Verdict | None:
    """A verdict needs a tie between the record and the specimen under voltage.

    A fail needs pulses over `--limit` that are shown to be the specimen's. A pass needs all the
    pulses under it, and a sign that the voltage was on.
    """
    train, counted, level = separation.train, separation.counted, setup.level
    if (limit := settings.size("limit", train.unit, source)) is None:
        return None

    def shown(value: float | None, digits: int = 4) -> str:
        return format_quantity(value, train.unit, digits)

    neither = f"Neither pass nor fail against your limit of {shown(limit)}."
    if train.times_s is None:
        text = f"{neither} The largest repeated magnitude needs the time of each pulse."
        return Verdict("inconclusive", text, limit, remedy="Export the pulses with their times.")
    where, up_to = "", np.inf
    doubts = [fault] if (fault := first_against_pass(flags)) else []
    if settings.limit_voltage:
        if level is None:
            raise InputError(f"{source}: --limit-voltage needs the test voltage; see --voltage.")
        up_to = settings.size("limit_voltage", level.unit, source) or 0
        where = f" up to {format_quantity(up_to, level.unit)}"
        doubts += _voltage_doubts(level, up_to)
    # A record too short for the meter fails only on what it really holds.
    if not (long := train.timed()[1] >= _SHORTEST_S):
        doubts.append(inconclusive("The record is shorter than the meter's second.", _LONGER))
    if (train.threshold or 0) > limit:
        reason = f"Pulses under {shown(train.threshold, 3)} cannot be seen."
        doubts.append(inconclusive(reason, _QUIETER))
    if not (setup.energised or separation.discharge.any()):
        doubts.append(_NOT_ENERGISED)
    reading, total, recurring = (
        setup.reading(each, up_to, repeat=long) for each in (counted, train, _recurring(counted))
    )
    # Without a background record, only the tie to the mains shows whose the pulses are.
    own = recurring
    if setup.background is None and not setup.direct:
        own = setup.reading(_recurring(train.only(separation.discharge)), up_to, repeat=long)
    total, highest, background = max(total, reading), limit * (1 + 1e-6), setup.background or 0
    if loud := background > _MOST_BACKGROUND * limit:
        reason = f"The background, {shown(background, 3)}, is over half the limit."
        doubts.insert(0, inconclusive(reason, _QUIETER))
    uncertainty = setup.uncertainty(reading, train.unit).value
    stated = f"the largest repeated magnitude{where} is {shown(reading)}"
    stated += f" ± {shown(uncertainty, 2)}" if uncertainty else ""
    near = " The limit lies within that uncertainty." * (abs(reading - limit) < (uncertainty or 0))
    figures = limit, reading, total, uncertainty
    injected = separation.has(Kind.CALIBRATOR)
    if own > highest and not injected and not (loud and reading < 2 * background):
        return Verdict(
            "fail", f"Fail: {stated}, over your limit of {shown(limit)}.{near}", *figures
        )
    if total > highest and (recurring <= highest or injected):
        what = "Pulses that do not repeat" if reading > highest else "The removed pulses"
        what = "Pulses too regular for discharge" if injected else what
        doubts.insert(0, inconclusive(f"{what} raise the reading to {shown(total)}.", _FIND_STRAYS))
    elif own <= highest < recurring:
        reason = f"Pulses that may come from outside the specimen read {shown(reading)}."
        doubts.insert(0, inconclusive(reason, _FIND_ORIGIN))
    if doubts:
        return Verdict("inconclusive", f"{neither} {doubts[0].text}", *figures, doubts[0].remedy)
    proviso = "" if setup.energised else " The record does not show the test voltage."
    if level and level.stated:
        proviso = f" The voltage, {format_quantity(level.values[0], 'V')}, is as you stated it."
    text = f"Pass: {stated}, within your limit of {shown(limit)}.{near}{proviso}"
    return Verdict("pass", text, *figures)


def quiet_doubt(separation: Separation, level: VoltageLevel | None, recorded: int) -> Flag | None:
    """Why the lack of a discharge pattern does not show sound insulation.

    `recorded` counts the pulses before gating.
    """
    train = separation.train
    duration_s = train.duration_s or 0
    if train.duration_s and duration_s < _SHORTEST_S:
        return inconclusive("So short a record cannot show that there is no discharge.", _LONGER)
    if separation.has(Kind.COUPLED):
        return inconclusive(
            "This phase shows no discharge of its own, but a small one could hide in the coupling.",
            "Attend to the phase where the discharge arises, then measure this one again.",
        )
    # Noise strays just past the threshold now and then; a larger pulse has a cause.
    large = train.sizes.max(initial=0) > 1.5 * (train.threshold or 0)
    if large or len(train) > _MOST_STRAY_HZ * duration_s:
        return inconclusive(
            "The pulses show no discharge pattern, but discharge could hide among them.",
            "Record the background without voltage and remove its cause, or pass --limit. "
            "If the supply is not 50 or 60 Hz, pass --mains.",
        )
    if level is None or not level.continuous:
        return _NOT_ENERGISED
    if train.unit != "C":
        return inconclusive(
            "Without a calibration, a quiet signal cannot be told from a deaf sensor.",
            "Inject calibrator pulses, fit a calibration to them and pass --calibration.",
        )
    if recorded - len(train) > _MOST_STRAY_HZ * duration_s:
        return inconclusive(
            "The gates removed pulses, and discharge could be among them.",
            "Check in a background record that they are noise, then pass --limit.",
        )
    return None


def _recurring(train: PulseTrain) -> PulseTrain:
    """The train with its magnitudes limited to the largest that three separate events reach."""
    return replace(train, magnitudes=np.minimum(train.sizes, recurring_size(train)))


def _voltage_doubts(level: VoltageLevel, voltage: float) -> list[Flag]:
    low, high = float(level.values.min()), float(level.values.max())
    if low <= voltage * (1 + TOLERANCE) and high >= voltage * (1 - TOLERANCE):
        return []
    if level.began_quietly and low > voltage and high > low * (1 + TOLERANCE):
        # A list of a ramp has no rows where there were no pulses.
        return []
    lowest, highest = (format_quantity(value, level.unit, 3) for value in (low, high))
    reason = f"The voltage stayed between {lowest} and {highest}."
    return [inconclusive(reason, "Test at the limit's voltage, and check --voltage-scale.")]
