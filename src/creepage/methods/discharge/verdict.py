"""Pass or fail against the user's limit, and what a quiet record can prove."""

from dataclasses import dataclass
from functools import partial

from creepage.core.errors import InputError
from creepage.core.finding import INCOMPLETE, Obstacle
from creepage.core.grade import Grade
from creepage.core.units import format_quantity
from creepage.methods.discharge.quantities import METER_S, largest_repeated
from creepage.methods.discharge.settings import Settings
from creepage.methods.discharge.stray import without_strays
from creepage.methods.discharge.train import PulseTrain
from creepage.methods.discharge.voltage import Level

_VOLTAGE_TOLERANCE = 0.02
_SHORTEST_S = 0.95 * METER_S
_MOST_STRAY_HZ = 1.0
_LONGER = "Record for at least 1 s, and better for 10 s, with the test voltage beside the signal."
_FIND_STRAYS = (
    "Record the background without the specimen. If the pulses remain, remove or gate them and "
    "test again; if not, they are the specimen's, and it fails."
)
_HIDING = INCOMPLETE | {
    "clipped": "Lower the gain and record again.",
    "stuck": "Check the sensor and its cable, and record again.",
    "missing_samples": "Record again without losing samples.",
    "no_ac_voltage": "Check the test voltage and its probe; for a DC test, pass --mains 0.",
}


@dataclass(frozen=True)
class Verdict:
    result: str
    """pass, fail or inconclusive."""
    text: str
    limit: float
    reading: float
    remedy: str = ""

    @property
    def floor(self) -> tuple[Grade, str] | None:
        grade = {"pass": Grade.A, "fail": Grade.D}.get(self.result)
        return None if grade is None else (grade, self.text)


def judge(
    train: PulseTrain, level: Level | None, flags: dict[str, str], settings: Settings, source: str
) -> Verdict | None:
    """The largest repeatedly occurring magnitude against `--limit`, if that was given."""
    if (limit := settings.size("limit", train.unit, source)) is None:
        return None
    where, doubts = "", [Obstacle(flags[f], fix) for f, fix in _HIDING.items() if f in flags]
    if settings.limit_voltage:
        if level is None:
            raise InputError(f"{source}: --limit-voltage needs the test voltage; see --voltage.")
        voltage = settings.size("limit_voltage", level.unit, source) or 0
        where = f" up to {format_quantity(voltage, level.unit)}"
        doubts += _voltage_doubts(level, voltage)
        train = train.only(level.at(train.times_s) <= voltage * (1 + _VOLTAGE_TOLERANCE))
    if train.duration_s < _SHORTEST_S:
        doubts.append(Obstacle("The record is shorter than the meter's second.", _LONGER))
    if (train.threshold or 0) > limit:
        reason = f"Pulses under {format_quantity(train.threshold, train.unit, 3)} cannot be seen."
        doubts.append(Obstacle(reason, "Lower the background or the gate, and test again."))
    # A record too short for the meter fails only on what it really holds.
    meter = partial(largest_repeated, repeat_short=train.duration_s >= _SHORTEST_S)
    reading, highest = meter(train), limit * (1 + 1e-6)
    shown, allowed = (format_quantity(value, train.unit) for value in (reading, limit))
    stated = f"the largest repeated magnitude{where} is {shown}"
    if reading > highest:
        if meter(without_strays(train, settings.source_count)) > highest:
            return Verdict("fail", f"Fail: {stated}, over your limit of {allowed}.", limit, reading)
        reason = f"Pulses too regular for discharge raise the reading to {shown}."
        doubts.insert(0, Obstacle(reason, _FIND_STRAYS))
    if doubts:
        text = f"Neither pass nor fail against your limit of {allowed}. {doubts[0].reason}"
        return Verdict("inconclusive", text, limit, reading, doubts[0].remedy)
    proviso = "" if level else " The record does not show the test voltage."
    return Verdict(
        "pass", f"Pass: {stated}, within your limit of {allowed}.{proviso}", limit, reading
    )


def quiet_doubt(train: PulseTrain, level: Level | None, recorded: int) -> Obstacle | None:
    """Why the lack of a discharge pattern does not show sound insulation.

    `recorded` counts the pulses before gating.
    """
    if train.duration_s < _SHORTEST_S:
        return Obstacle("So short a record cannot show that there is no discharge.", _LONGER)
    # Noise strays just past the threshold now and then; a larger pulse has a cause.
    large = train.sizes.max(initial=0) > 1.5 * (train.threshold or 0)
    if large or len(train) > _MOST_STRAY_HZ * train.duration_s:
        return Obstacle(
            "The pulses show no discharge pattern, but discharge could hide among them.",
            "Record the background without voltage and remove its cause, or pass --limit. "
            "If the supply is not 50 or 60 Hz, pass --mains.",
        )
    if level is None or not level.continuous:
        return Obstacle(
            "Nothing in the record shows that the insulation was under voltage.",
            "Record the test voltage beside the signal, and pass --voltage.",
        )
    if train.unit != "C":
        return Obstacle(
            "Without a calibration, a quiet signal cannot be told from a deaf sensor.",
            "Inject calibrator pulses, run `creepage calibrate` and pass --calibration.",
        )
    if recorded - len(train) > _MOST_STRAY_HZ * train.duration_s:
        return Obstacle(
            "The gates removed pulses, and discharge could be among them.",
            "Check in a background record that they are noise, then pass --limit.",
        )
    return None


def _voltage_doubts(level: Level, voltage: float) -> list[Obstacle]:
    low, high = float(level.values.min()), float(level.values.max())
    if low <= voltage * (1 + _VOLTAGE_TOLERANCE) and high >= voltage * (1 - _VOLTAGE_TOLERANCE):
        return []
    if not level.continuous and low > voltage:
        # A list has no rows where there were no pulses.
        return []
    lowest, highest = (format_quantity(value, level.unit, 3) for value in (low, high))
    reason = f"The voltage stayed between {lowest} and {highest}."
    return [Obstacle(reason, "Test at the limit's voltage, and check --voltage-scale.")]
