"""Magnitude against voltage, with inception and extinction, where the voltage was varied."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from creepage.core.evidence import Axis, Evidence, Plot, Series, Table
from creepage.core.finding import Indicator
from creepage.core.samples import Floats
from creepage.core.units import format_quantity
from creepage.methods.discharge.evidence import magnitude_axis
from creepage.methods.discharge.quantities import largest_repeated, qm
from creepage.methods.discharge.train import PulseTrain
from creepage.methods.discharge.voltage import Level

_LEAST_SWING = 0.15
_SHORTEST_S = 0.5
_MOST_STEPS = 80
_MOST_LEVELS = 20_000
# A discharge repeats once 6 pulses fall within 0.6 s, the first three within 0.2 s.
_REPEATS = ((2, 0.2), (5, 0.6))
_QUIET_S = 0.1
_HELD_WITHIN = 0.01
"""Of the highest voltage."""
_SHORTEST_HOLD_S = 0.8


@dataclass(frozen=True)
class Ramp:
    indicators: dict[str, Indicator]
    reason: str
    evidence: tuple[Evidence, ...]
    steps: list[dict[str, float | None]]


def is_ramp(level: Level | None, duration_s: float) -> bool:
    if level is None or duration_s < _SHORTEST_S or len(level.values) < 3:
        return False
    low, high = np.quantile(level.values, (0.02, 0.98))
    return bool(high - low > _LEAST_SWING * high)


def analyse_ramp(
    train: PulseTrain, level: Level, mark: float | None, discharge_times_s: Floats
) -> Ramp:
    """`mark` is the magnitude that counts as discharge; without it, `discharge_times_s` do."""
    times_s = train.times_s[train.sizes >= mark * (1 - 1e-9)] if mark else discharge_times_s
    near_top = level.times_s[level.values >= 0.97 * level.values.max()]
    began_s, ended_s = _first_repeating(times_s), _first_repeating(-times_s[::-1])
    reached = f"pulses of {format_quantity(mark, train.unit)}" if mark else "discharges"
    note = f"peak over √2, where {reached} {{}} to repeat"
    inception = extinction = Indicator(None, level.unit, f"{reached} never repeat")
    if began_s is not None and ended_s is not None:
        ended_s = -ended_s
        inception = Indicator(float(level.at(began_s)), level.unit, note.format("begin"))
        extinction = Indicator(float(level.at(ended_s)), level.unit, note.format("cease"))
        if (level.continuous and began_s < _QUIET_S) or near_top[0] <= max(level.times_s[0], 0):
            inception = Indicator(None, level.unit, "the record does not begin under inception")
        lasting = level.continuous and ended_s > train.duration_s - _QUIET_S
        if lasting or ended_s <= near_top[-1]:
            extinction = Indicator(None, level.unit, "not seen on a falling voltage")
    found = {"Inception": inception, "extinction": extinction}
    said = (
        f"{name}: {i.note if i.value is None else format_quantity(i.value, i.unit, 3)}"
        for name, i in found.items()
    )
    holds = _holds(level)
    steps = [_step(train, level, *span) for span in holds or _even_spans(train.duration_s)]
    tables = (_hold_table(steps, train.unit, level.unit),) if holds else ()
    return Ramp(
        {"inception_voltage": inception, "extinction_voltage": extinction},
        f"{'; '.join(said)}.",
        (*_plots(train, level, steps, float(near_top[-1]), mark), *tables),
        steps,
    )


def _first_repeating(times_s: Floats) -> float | None:
    """The first pulse that others follow closely, so that a stray one sets no voltage."""
    count = len(times_s) - _REPEATS[-1][0]
    if count <= 0:
        return None
    repeating = np.all(
        [times_s[n : n + count] - times_s[:count] <= within_s for n, within_s in _REPEATS], axis=0
    )
    return float(times_s[repeating.argmax()]) if repeating.any() else None


def _holds(level: Level) -> list[tuple[float, float]]:
    """Start and stop of each step of a stepped test; none where the voltage mostly moves."""
    stride = len(level.values) // _MOST_LEVELS + 1
    times_s, values = level.times_s[::stride], level.values[::stride]
    within, holds, first = _HELD_WITHIN * values.max(), [], 0
    while first < len(values):
        left = np.abs(values[first:] - values[first]) > 2 * within
        stop = first + int(left.argmax()) if left.any() else len(values)
        # A slow ramp fills the band evenly, and a held voltage keeps to one place in it.
        held = values[first:stop]
        steady = np.flatnonzero(np.abs(held - np.median(held)) <= within / 2)
        if len(steady) >= 0.8 * len(held):
            start_s, stop_s = times_s[first + steady[[0, -1]]].tolist()
            holds += [(start_s, stop_s)] if stop_s - start_s >= _SHORTEST_HOLD_S else []
        first = stop
    held_s = sum(stop_s - start_s for start_s, stop_s in holds)
    return holds if len(holds) > 1 and held_s > 0.5 * np.ptp(times_s) else []


def _even_spans(duration_s: float) -> list[tuple[float, float]]:
    count = int(np.clip(duration_s / 0.1, 1, _MOST_STEPS))
    return list(pairwise(np.linspace(0, duration_s, count + 1).tolist()))


def _step(
    train: PulseTrain, level: Level, start_s: float, stop_s: float
) -> dict[str, float | None]:
    """Each stretch is read on its own, since a meter would lag behind the ramp."""
    inside = slice(*np.searchsorted(train.times_s, [start_s, stop_s]))
    part = PulseTrain(
        times_s=train.times_s[inside] - start_s,
        magnitudes=train.magnitudes[inside],
        unit=train.unit,
        duration_s=stop_s - start_s,
    )
    middle_s = (start_s + stop_s) / 2
    return {
        "time_s": middle_s,
        "duration_s": part.duration_s,
        "voltage": float(level.at(middle_s)),
        "magnitude": largest_repeated(part),
        "qm": qm(part.sizes, part.duration_s),
    }


def _hold_table(steps: list[dict[str, float | None]], unit: str, voltage_unit: str) -> Table:
    columns = {
        "voltage": Axis("Voltage", voltage_unit),
        "duration_s": Axis("Held for", "s"),
        "magnitude": Axis("Largest repeated", unit),
        "qm": Axis("Qm", unit),
    }
    rows = tuple(tuple(step[name] for name in columns) for step in steps)
    return Table("Voltage steps", tuple(columns.values()), rows)


def _plots(
    train: PulseTrain,
    level: Level,
    steps: list[dict[str, float | None]],
    turn_s: float,
    mark: float | None,
) -> tuple[Plot, ...]:
    times_s, voltages, magnitudes = (
        np.array([step[name] for step in steps]) for name in ("time_s", "voltage", "magnitude")
    )
    turn = int(np.searchsorted(times_s, turn_s, side="right"))
    branches = {"Rising": slice(turn), "Falling": slice(max(turn - 1, 0), None)}
    series = tuple(
        Series(name, voltages[part], magnitudes[part])
        for name, part in branches.items()
        if len(times_s[part]) > 1
    )
    voltage = Axis("Voltage, peak over √2", level.unit)
    axis = magnitude_axis(train, max(float(magnitudes.max()), mark or 0))
    levels = (("level", mark),) if mark else ()
    shown = slice(None, None, len(level.values) // 600 + 1)
    course = Series("", level.times_s[shown], level.values[shown])
    return (
        Plot("Magnitude against voltage", voltage, axis, series, levels=levels),
        Plot("Voltage against time", Axis("Time", "s"), voltage, (course,)),
    )
