"""One quantity's usable readings, less coupling, and what their conditions did to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history import wetting
from creepage.assess.history.coupling import coupling_of
from creepage.assess.history.peers import Peers, Visits
from creepage.assess.history.rows import DAY_S, Mask, Rows, Runs, Values
from creepage.assess.history.screening import is_wet, set_aside
from creepage.assess.history.timeline import last_event
from creepage.core.history import HUMIDITY, RAIN, History, time_keys
from creepage.core.profile import Condition, Effect, HistoryRules, Quantity

_OPENING = 3
"""The fewest first readings whose median survives one bad reading."""
_COLLAPSED = 0.1
"""Ours: a fall to a tenth of the first level points to the circuit, not the unit."""
_SHOWER_DAYS = 3
"""Ours: a wet housing dries within days, and a fault stays."""
_SAME_WEATHER, _AS_A_RULE = 0.05, 0.8
"""Like units whose humidity differs by more were not wetted alike."""
_ANGLE_NOISE = np.radians(0.15)
"""Ours: an instrument's phase error moves this share of the whole into the part."""
_MAKERS_ERROR = 0.15
"""The share of an instrument's own correction that may be wrong."""
_SETTLED_YEARS = 10
"""Ours: a sound unit drifts no further, so that a slow fault is found in the end."""
_YEAR_S = 365.25 * DAY_S


class Change(NamedTuple):
    """Between two readings, in logarithms."""

    expected: Values
    """What the recorded conditions account for."""
    random: Values
    """The variance from conditions that were not recorded and differ at every visit."""
    systematic: Values
    """The variance from an unsure correction, or from the season where there is none."""
    hidden: Values
    """The variance that a steady past cannot rule out: from the hour, and from harmless drift."""


class Influence(NamedTuple):
    condition: Condition
    effect: Effect
    setting: Values
    """The condition at each reading, in its unit or as a logarithm; NaN where not recorded."""
    recorded: bool

    def of(self, setting: NDArray) -> Values:
        """Its effect on the quantity's logarithm, up to a constant."""
        if not self.effect.curve:
            return self.effect.slope * setting
        points, factors = np.transpose(self.effect.curve)
        points = points if self.condition.unit else np.log(points)
        beyond = setting - np.clip(setting, points[0], points[-1])
        return np.asarray(self.effect.slope * beyond - np.interp(setting, points, np.log(factors)))


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What a bay shares at a visit holds for all its rows, on whichever it was written."""

    peers: Peers
    visits: Visits
    wet: Mask
    rain: Mask
    conditions: dict[str, Values]

    @classmethod
    def of(cls, history: History, rules: HistoryRules) -> Surroundings:
        peers = Peers.of(history)
        visits, in_bay = Visits.of(peers, history), peers.in_bay[history.asset]
        wet, rain = (
            mask | (in_bay & (visits.count(mask) > 0))
            for mask in (is_wet(history, rules), history.column(RAIN) > 0)
        )
        conditions = {
            name: np.where(in_bay, visits.median(history.values[name]), history.values[name])
            for name in rules.conditions.keys() & history.values.keys()
        }
        # Like units may stand apart, one in the rain and one in the dry.
        visits = Visits.of(peers, history, wet) if (wet & ~in_bay).any() else visits
        return cls(peers, visits, wet, rain, conditions)


@dataclass(frozen=True, eq=False)
class Series:
    """Arrays have an entry for each reading, or for each wetting event, unless they say not."""

    name: str
    quantity: Quantity
    rows: Rows
    runs: Runs
    seconds: NDArray[np.int64]
    visits: Visits
    read: Values
    values: Values
    """Less coupling, and no lower than the noise floor."""
    floor: float
    faint: Values
    """The logarithm of how far the floor raised it, up to twice."""
    whole: Values
    wet: Mask
    """True where a wet surface may have added to the reading."""
    passing: Values
    """Where the weather is not known: the logarithm of a rise that may be a shower."""
    wet_variance: Values
    """What a wet surface adds to the variance of its ratio to a peer."""
    rain: Mask
    humidity: Values
    """Of each event. This and the next three are empty unless it is judged by event."""
    dry: Values
    """What the surface of a monitor passes when dry."""
    unwashed: Mask
    """Of each event: true since the last washing."""
    standing: Mask
    """The events that nothing has answered."""
    noise: Values
    """By asset: the standard deviation of one reading's logarithm, before its past is seen."""
    coupling: Values
    """By asset: a row for how much lower, and one for how much higher, its values may truly be."""
    leverage: Values
    """By asset: how unsure its coupling is, as a share of its level."""
    influences: tuple[Influence, ...]
    stated: Values | None
    """The logarithm of what the instrument divided by to correct it."""
    faults: dict[str, Mask]
    """By flag: the history's rows that were set aside."""

    @property
    def by_event(self) -> bool:
        return self.quantity.wet == "reveals"

    @cached_property
    def over_peers(self) -> Values:
        """The logarithm of each reading, less its unit's level and what its peers shared then."""
        logs, runs, visits = np.log(np.maximum(self.values, 1e-30)), self.runs, self.visits
        # Levels come from the past, so that a new fault cannot move them.
        settled = np.where(runs.remaining > 0, logs, np.nan)
        own = logs - runs.median(settled - visits.median(settled))[runs.asset]
        return np.where(visits.count(~np.isnan(own)) > 1, own - visits.median(own), np.nan)

    @cached_property
    def monitored(self) -> Mask:
        """By asset: it is read by day and by night, where a crew comes in working hours."""
        soon = np.diff(self.seconds, prepend=0) <= DAY_S / 2
        return self.runs.total(soon & (self.runs.position > 0)) > _OPENING

    def reach(self) -> Values:
        """By asset: the most that its recorded conditions can account for."""
        effects = [each.of(each.setting) for each in self.influences if each.recorded]
        effects += [] if self.stated is None else [self.stated]
        spans = [self.runs.highest(effect) + self.runs.highest(-effect) for effect in effects]
        return np.asarray(np.nansum([np.zeros(self.runs.count), *spans], axis=0))

    def change(self, to: Rows, since: Rows) -> Change:
        expected, random, systematic = np.zeros((3, len(to)))
        elapsed_s = self.seconds[to] - self.seconds[since]
        hidden = (self.quantity.drift * np.minimum(abs(elapsed_s) / _YEAR_S, _SETTLED_YEARS)) ** 2
        leverage = self.leverage[self.runs.asset[to]] ** 2
        for influence in self.influences:
            condition, effect = influence.condition, influence.effect
            unsure, unknown = effect.unsure**2 + leverage * effect.slope**2, np.array(True)
            if influence.recorded:
                now, then = influence.setting[to], influence.setting[since]
                unknown = np.isnan(now - then)
                now[unknown] = then[unknown] = 0
                expected += influence.of(now) - influence.of(then)
                systematic += unsure * (now - then) ** 2
            if unknown.any():
                size = unknown * (unsure + effect.slope**2)
                random += size * condition.within**2
                for variance, swing, period_s in (
                    (systematic, condition.season, _YEAR_S),
                    (hidden, condition.day, DAY_S),
                ):
                    if swing and (period_s > DAY_S or self.monitored.any()):
                        counts = period_s > DAY_S or self.monitored[self.runs.asset[to]]
                        turn = (elapsed_s * counts % period_s).astype(np.float32) * (
                            np.pi / period_s
                        )
                        variance += size * (swing * np.sin(turn)) ** 2
        if self.stated is not None:
            own = self.stated[to] - self.stated[since]
            known = ~np.isnan(own)
            expected[known], random[known], hidden[known] = own[known], 0, 0
            systematic[known] = (_MAKERS_ERROR**2 + leverage[known]) * own[known] ** 2
        return Change(expected, random, systematic, hidden)

    def corrected(self, sure: float) -> Values:
        """At the reference conditions, less `sure` standard deviations of the correction."""
        logs = np.zeros(len(self.rows))
        for each in self.influences:
            if each.recorded and (reference := each.condition.reference) is not None:
                reference = reference if each.condition.unit else np.log(reference)
                shift = each.of(each.setting) - each.of(np.array(reference))
                doubt = sure * each.effect.unsure * np.abs(each.setting - reference)
                logs += np.nan_to_num(shift + doubt)
        if self.stated is not None:
            logs = np.where(np.isnan(self.stated), logs, self.stated)
        return np.exp(-logs)


def series_of(history: History, rules: HistoryRules, around: Surroundings, name: str) -> Series:
    quantity, count, peers = rules.quantity(name), len(history.assets), around.peers
    faults = set_aside(history, rules, name)
    if by_event := quantity.wet == "reveals":
        read = np.full(len(history.asset), np.nan)
        ends = wetting.event_ends(history, name)
        read[ends] = wetting.tally(history, name, wetting.SUSTAINED)[ends]
        faults["zero"] = ~np.isnan(read) & (wetting.tally(history, name, wetting.HIGHEST) == 0)
        faults["zero"] &= quantity.zero_is_failure
    else:
        read = history.values[name]
    rows = np.flatnonzero(~np.isnan(read) & ~faults["zero"] & ~faults["impossible"])
    runs, whole = Runs(history.asset[rows], count), history.column(quantity.part_of or "")
    whole = np.where(whole > 0, whole, np.nan)
    unit = quantity.si_unit(quantity.unit_in(history.units.get(name)))
    floor = (quantity.least_scale or 0) * unit.factor

    offset, less, more = np.zeros((3, count))
    level, usual_whole = runs.median(read[rows], _OPENING), runs.median(whole[rows], _OPENING)
    if quantity.coupling_deg:
        visit = np.where(around.wet[rows], -1, around.visits.number[rows])
        offset, less, more = coupling_of(
            quantity, peers, runs, visit, read[rows], level, usual_whole, floor
        )
    level = np.maximum(level - offset, floor)
    if quantity.zero_is_failure and not by_event and not rules.falls(name):
        collapsed = read[rows] - offset[runs.asset] < _COLLAPSED * level[runs.asset]
        collapsed &= level[runs.asset] > floor
        faults["collapsed"] = np.zeros(len(read), dtype=bool)
        faults["collapsed"][rows[collapsed]] = True
        rows = rows[~collapsed]
        runs = Runs(history.asset[rows], count)

    seconds, visits = history.seconds[rows], around.visits.take(rows)
    own = read[rows] - offset[runs.asset]
    values = np.maximum(own, floor or -np.inf)
    (humidity, dry), (standing, unwashed) = np.zeros((2, 0)), np.zeros((2, 0), bool)
    wet, (wet_variance, passing) = np.zeros(len(rows), bool), np.zeros((2, len(rows)))
    if quantity.wet == "misleads":
        unknown = np.isnan(history.column(HUMIDITY)[rows]) & np.isnan(history.column(RAIN)[rows])
        wet, (shared, passing) = around.wet[rows], _showers(runs, visits, seconds, values, quantity)
        passing *= unknown
        # The more surface current its peers show, the more their housings can differ.
        surface = np.clip(1 - visits.median(level[runs.asset] / np.maximum(values, 1e-30)), 0, 1)
        wet_variance = np.where(
            wet | (shared & unknown), 2 * (rules.wet_spread * (1 + surface)) ** 2, 0
        )
    if by_event:
        humidity = wetting.tally(history, name, wetting.WETNESS)[rows]
        visits = _wetted_together(history, peers, runs, seconds, humidity)
        # An event ends at noon, when most surfaces are dry.
        at_noon = np.maximum(runs.median(history.values[name][rows]), floor)
        dry = np.minimum(at_noon, runs.lowest(values))[runs.asset]
        unwashed = seconds >= last_event(history, "washed")[runs.asset]
        standing = wetting.still_standing(history, rules, name, rows) & unwashed
    stated = None
    for other in history.values.keys() & rules.quantities.keys():
        if rules.quantities[other].corrects == name:
            with np.errstate(all="ignore"):
                logs = np.log(read[rows] / history.values[other][rows])
            logs[~np.isfinite(logs)] = np.nan
            stated = np.where(peers.in_bay[runs.asset] & ~np.isnan(logs), visits.median(logs), logs)
    scale = np.where(level > 0, level, np.inf)
    angle = np.nan_to_num(_ANGLE_NOISE * usual_whole / scale) * bool(quantity.coupling_deg)
    return Series(
        name=name,
        quantity=quantity,
        rows=rows,
        runs=runs,
        seconds=seconds,
        visits=visits,
        read=read[rows],
        values=values,
        floor=floor,
        faint=np.log(floor / np.clip(own, floor / 2, floor)) if floor else np.zeros(len(rows)),
        whole=whole[rows],
        wet=wet,
        passing=passing,
        wet_variance=wet_variance,
        rain=around.rain[rows] & (quantity.wet == "misleads"),
        humidity=humidity,
        dry=dry,
        unwashed=unwashed,
        standing=standing,
        noise=np.hypot(quantity.stable / 4, angle),
        coupling=np.array([less, more]),
        leverage=np.minimum(np.maximum(less, more) / 2 / scale, 1),
        influences=tuple(
            Influence(condition, effect, _setting(condition, column, rows), column is not None)
            for key, (condition, effect) in rules.effects_on(name).items()
            for column in [around.conditions.get(key)]
        ),
        stated=stated,
        faults=faults,
    )


def _wetted_together(
    history: History, peers: Peers, runs: Runs, seconds: NDArray, wetness: Values
) -> Visits:
    """Units that name no bay or site share an event where their humidity agrees, as a rule."""
    visits = Visits.by_day(peers, runs.asset, wetting.event_days(seconds))
    agrees = np.abs(wetness - visits.median(wetness)) <= _SAME_WEATHER
    agrees &= (runs.total(agrees) >= _AS_A_RULE * runs.size)[runs.asset]
    placed = peers.in_bay | np.array([*map(bool, history.sites or [""])])
    apart = ~placed[runs.asset] & ~agrees
    return Visits(
        peers,
        runs.asset,
        visits.number * (peers.slot.max(initial=0) + 2) + apart * (visits.slot + 1),
    )


def _showers(
    runs: Runs, visits: Visits, seconds: NDArray, values: Values, quantity: Quantity
) -> tuple[Mask, Values]:
    """Where its peers rose within days, and the logarithm of its own rise that may yet pass.

    Peers do not fail all at once. Alone, a unit is excused only if such a rise has passed before.
    """
    keys, (lowest, highest) = time_keys(runs.asset, seconds), (values, values)
    if (np.diff(keys) <= (_SHOWER_DAYS + 1) * DAY_S).any():
        since = np.searchsorted(keys, keys - (_SHOWER_DAYS + 1) * DAY_S)
        spans = np.column_stack([since, np.arange(len(keys))]).ravel()
        lowest = np.minimum(np.minimum.reduceat(values, spans)[::2], values)
        highest = np.maximum.reduceat(values, spans)[::2]
    rose = values > (1 + quantity.stable) * lowest
    if not rose.any():
        return rose, np.zeros(len(values))
    others, fell = visits.count(values > 0) - 1, highest > (1 + 2 * quantity.stable) * values
    shared = (others > 0) & (visits.count(rose) - rose >= others / 2)
    excused = rose & (lowest > 0) & (shared | ((others == 0) & (runs.so_far(fell) >= 0)))
    return shared, np.log(
        np.where(excused, values / np.maximum(lowest, 1e-30) / (1 + quantity.stable), 1)
    )


def _setting(condition: Condition, values: Values | None, rows: Rows) -> Values:
    if values is None:
        return np.full(len(rows), np.nan)
    unit = Quantity(units=(condition.unit,)).si_unit()
    with np.errstate(all="ignore"):
        setting = (
            (values[rows] - unit.offset) / unit.factor if condition.unit else np.log(values[rows])
        )
    return np.where(np.abs(setting) < 1e6, setting, np.nan)


def with_corrected(history: History, rules: HistoryRules) -> dict[str, Values]:
    """Where only the corrected value is given, it stands in for the reading."""
    values = dict(history.values)
    for name, quantity in rules.quantities.items():
        if quantity.corrects and name in values:
            raw = history.column(quantity.corrects)
            values[quantity.corrects] = np.where(np.isnan(raw), values[name], raw)
    return values
