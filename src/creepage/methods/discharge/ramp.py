"""Magnitude against voltage, with inception and extinction, where the voltage was varied."""

from dataclasses import dataclass

import numpy as np

from creepage.core.evidence import Axis, Plot, Series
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
# A discharge repeats once 6 pulses fall within 0.6 s, the first three within 0.2 s.
_REPEATS = ((2, 0.2), (5, 0.6))
_QUIET_S = 0.1


@dataclass(frozen=True)
class Ramp:
    indicators: dict[str, Indicator]
    reason: str
    plots: tuple[Plot, ...]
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
    steps = _steps(train, level)
    return Ramp(
        {"inception_voltage": inception, "extinction_voltage": extinction},
        f"{'; '.join(said)}.",
        _plots(train, level, steps, float(near_top[-1]), mark),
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


def _steps(train: PulseTrain, level: Level) -> list[dict[str, float | None]]:
    """Each stretch is read on its own, since a meter would lag behind the ramp."""
    count = int(np.clip(train.duration_s / 0.1, 1, _MOST_STEPS))
    edges_s = np.linspace(0, train.duration_s, count + 1)
    firsts, length_s = np.searchsorted(train.times_s, edges_s), train.duration_s / count
    steps = []
    for start_s, first, last in zip(edges_s, firsts, firsts[1:], strict=False):
        part = PulseTrain(
            times_s=train.times_s[first:last] - start_s,
            magnitudes=train.magnitudes[first:last],
            unit=train.unit,
            duration_s=length_s,
        )
        steps.append(
            {
                "time_s": float(start_s + length_s / 2),
                "voltage": float(level.at(start_s + length_s / 2)),
                "magnitude": largest_repeated(part),
                "qm": qm(part.sizes, length_s),
            }
        )
    return steps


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
    return (
        Plot("Magnitude against voltage", voltage, axis, series, levels=levels),
        Plot("Voltage against time", Axis("Time", "s"), voltage, (Series("", times_s, voltages),)),
    )
