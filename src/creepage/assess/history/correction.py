"""What the conditions did to each reading, and how unsure that is. In logarithms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history.rows import DAY_S, OPENING, YEAR_S, Runs, Values
from creepage.assess.history.wetting import Events
from creepage.core.history import History
from creepage.core.profile import Condition, Effect, HistoryRules, Quantity

_MAKERS_ERROR = 0.15
"""The share of an instrument's own correction that may be wrong."""
_IMPLAUSIBLE = 14
"""A condition so many of its `within` from the usual is an error code, such as -99 °C."""
_STEEPNESS = 1.0
"""How unsure the power is with which a surface's conduction follows its wetness."""
_TELLING = 0.1
"""The least wetness at which an event shows pollution."""


class Correction(NamedTuple):
    effect: Values
    variance: Values
    """From conditions that were not recorded, and differ at every visit."""
    recorded: Values
    """A row for each condition: what one standard deviation of its slope does to the reading."""
    periodic: Values
    """The same for the season and the hour, which stand in for a condition that is missing."""


def for_conditions(
    history: History,
    rules: HistoryRules,
    name: str,
    runs: Runs,
    seconds: NDArray,
    of_series: Callable[[Values], Values],
) -> Correction:
    """By the instrument's own corrected value, or else by the profile's effects.

    `of_series` takes a column of the history to the readings that are corrected.
    """
    stated = np.full(len(seconds), np.nan)
    for other in history.values.keys() & rules.quantities.keys():
        if rules.quantities[other].corrects == name:
            with np.errstate(all="ignore"):
                logs = np.log(history.values[name] / history.values[other])
            stated = of_series(np.where(np.isfinite(logs), logs, np.nan))
    total, ours = np.nan_to_num(stated), np.isnan(stated)
    variance, recorded, periodic = np.zeros(len(total)), [_MAKERS_ERROR * total], []
    # A monitor reads by day and by night, where a crew comes in working hours.
    soon = (np.diff(seconds, prepend=0) <= DAY_S / 2) & (runs.position > 0)
    monitored = (runs.total(soon) > OPENING)[runs.asset]
    for key, (condition, effect) in rules.effects_on(name).items():
        unknown = ours
        if key in history.values:
            setting = _setting(condition, of_series(history.values[key]))
            if (reference := condition.reference) is None:
                usual = runs.median(setting)[runs.asset]
            else:
                usual = np.array(reference if condition.unit else np.log(reference))
            setting[abs(setting - usual) > _IMPLAUSIBLE * condition.within] = np.nan
            known, unknown = ours & ~np.isnan(setting), ours & np.isnan(setting)
            shift = _effect(condition, effect, setting) - _effect(condition, effect, usual)
            total = total + np.where(known, shift, 0)
            recorded.append(np.where(known, effect.unsure * (setting - usual), 0))
        size = unknown * np.hypot(effect.slope, effect.unsure)
        variance += (size * condition.within) ** 2 / 2
        for swing, period_s in ((condition.season, YEAR_S), (condition.day * monitored, DAY_S)):
            if (size * swing).any():
                turn = (seconds % period_s * (2 * np.pi / period_s)).astype(np.float32)
                periodic += [size * swing / 2 * wave(turn) for wave in (np.cos, np.sin)]
    rows = ([row for row in each if row.any()] for each in (recorded, periodic))
    return Correction(total, variance, *(np.reshape(r, (len(r), len(total))) for r in rows))


def for_wetness(rules: HistoryRules, events: Events, wetness: Values) -> Correction:
    """To the wettest that the unit has been. What a surface conducts is pollution times wetness.

    The variance is NaN where an event was too dry to show anything.
    """
    telling = wetness >= _TELLING
    wetness = np.where(telling, wetness, 1)
    read, soaked = (np.hypot(events.dry, events.conduction / each) + 1e-30 for each in (1, wetness))
    variance = np.where(telling, rules.wet_spread**2 / wetness**1.5, np.nan)
    steepness = _STEEPNESS * np.log(wetness)[None]
    return Correction(np.log(read / soaked), variance, steepness, steepness[:0])


def _effect(condition: Condition, effect: Effect, setting: Values) -> Values:
    """Up to a constant. The slope extends the maker's curve."""
    if not effect.curve:
        return effect.slope * setting
    points, factors = np.transpose(effect.curve)
    points = points if condition.unit else np.log(points)
    beyond = setting - np.clip(setting, points[0], points[-1])
    return np.asarray(effect.slope * beyond - np.interp(setting, points, np.log(factors)))


def _setting(condition: Condition, values: Values) -> Values:
    """In the condition's unit, or else as a logarithm."""
    unit = Quantity(units=(condition.unit,)).si_unit()
    with np.errstate(all="ignore"):
        setting = (values - unit.offset) / unit.factor if condition.unit else np.log(values)
    return np.where(np.isfinite(setting), setting, np.nan)
