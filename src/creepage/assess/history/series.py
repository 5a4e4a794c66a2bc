"""One quantity's usable readings, less coupling, with their weather and their correction."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history import wetting
from creepage.assess.history.correction import Correction, for_conditions, for_wetness
from creepage.assess.history.coupling import coupling_of
from creepage.assess.history.peers import Peers, Visits
from creepage.assess.history.rows import DAY_S, OPENING, Mask, Rows, Runs, Values
from creepage.assess.history.screening import is_wet, set_aside
from creepage.core.history import HUMIDITY, RAIN, History, time_keys
from creepage.core.profile import HistoryRules, Quantity

_COLLAPSED = 0.1
"""A fall to a tenth of the first level points to the circuit, not the unit."""
_SHOWER_S = 4 * DAY_S
"""A wet housing dries within days, and a fault stays."""
_ANGLE_NOISE = np.radians(0.15)
"""An instrument's phase error moves this share of the whole into the part."""
_SAME_HUMIDITY, _AS_A_RULE = 0.05, 0.8
"""Units without a bay were wetted together if their humidity agrees so well, so often."""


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
    """Less coupling."""
    whole: Values
    floor: float
    noise: Values
    """The variance of its logarithm, before the unit's past is seen."""
    unshared: Values
    """What the conditions add to that in its ratio to a peer."""
    coupling: Values
    """By asset: a row for how much lower, and one for how much higher, its values may truly be."""
    correction: Correction
    wet: Mask
    """True where a wet surface may have added to the reading."""
    wet_spread: Values
    """The standard deviation that it adds to the logarithm."""
    rain: Mask
    weather_unknown: Mask
    """True where a wet surface would mislead, and no column says that it was dry."""
    events: wetting.Events | None
    faults: dict[str, Mask]
    """By flag: the history's rows that were set aside."""

    @cached_property
    def age_s(self) -> NDArray[np.int64]:
        return self.seconds[self.runs.last[self.runs.asset]] - self.seconds

    @cached_property
    def logs(self) -> Values:
        return self.log(self.values)

    def log(self, values: Values) -> Values:
        """Far under the noise floor, one value is as good as another."""
        return np.log(np.maximum(values, self.floor / 2))

    @cached_property
    def over_peers(self) -> Values:
        """The logarithm of each reading, less its unit's level and what its peers shared then."""
        logs, runs, visits = self.logs, self.runs, self.visits
        # Levels come from the past, so that a new fault cannot move them.
        settled = np.where(runs.remaining > 0, logs, np.nan)
        own = logs - runs.median(settled - visits.median(settled))[runs.asset]
        return np.where(visits.total(~np.isnan(own)) > 1, own - visits.median(own), np.nan)

    @cached_property
    def dry_lately(self) -> Mask:
        """By asset: it has a dry reading within a day of its last one."""
        return self.runs.total(~self.wet & (self.age_s < DAY_S)) > 0


def series_of(
    history: History, rules: HistoryRules, peers: Peers, visits: Visits, name: str
) -> Series:
    quantity, count, read = rules.quantity(name), len(history.assets), history.values[name]
    faults, by_event = set_aside(history, rules, name), quantity.wet == "reveals"
    if by_event:
        read, dead = wetting.sustained_peaks(history, name)
        faults["zero"] = dead & quantity.zero_is_failure
    usable = ~np.isnan(read) & ~faults["zero"] & ~faults["impossible"]
    (rows, runs), in_bay = Runs(history.asset, count).where(usable), peers.in_bay[history.asset]
    whole = history.column(quantity.part_of or "")
    whole = np.where(whole > 0, whole, np.nan)
    unit = quantity.si_unit(quantity.unit_in(history.units.get(name)))
    floor = (quantity.least_scale or 0) * unit.factor or 1e-30
    wet, rain = np.zeros((2, len(read)), bool)
    if quantity.wet == "misleads":
        wet, rain = is_wet(history, rules), history.column(RAIN) > 0
        wet, rain = (mask | (in_bay & (visits.total(mask) > 0)) for mask in (wet, rain))
        # Like units may stand apart, one in the rain and one in the dry.
        visits = visits.apart(wet) if (wet & ~in_bay).any() else visits

    offset, less, more, angle = np.zeros((4, count))
    level = runs.median(read[rows], OPENING)
    if quantity.coupling_deg:
        visit, size = np.where(wet, -1, visits.number)[rows], runs.median(whole[rows], OPENING)
        offset, less, more = coupling_of(quantity, peers, runs, visit, read[rows], level, size)
        angle = np.nan_to_num(_ANGLE_NOISE * size / np.maximum(level - offset, floor)).clip(0, 1)
    values, level = read - offset[history.asset], (level - offset)[history.asset]
    if quantity.zero_is_failure and not by_event and not rules.falls(name):
        level[rows] = np.minimum(level[rows], runs.highest_so_far(values[rows]))
        faults["collapsed"] = usable & (values < _COLLAPSED * level) & (level > floor)
        rows, runs = Runs(history.asset, count).where(usable & ~faults["collapsed"])
    seconds, visits, wet, events = history.seconds[rows], visits.take(rows), wet[rows], None

    if by_event:
        events = wetting.events_of(history, rules, name, rows, runs)
        visits = _wetted_together(peers, runs, seconds, events.humidity)
        correction = for_wetness(rules, events, events.wetness)
        # Without a hygrometer, what its peers conduct shows how wet it was.
        shown = np.where(
            visits.total(rows >= 0) > 1, visits.median(events.conduction) + 1e-30, np.nan
        )
        shown = np.where(
            np.isnan(events.wetness), shown / runs.highest(shown)[runs.asset], events.wetness
        )
        unshared = for_wetness(rules, events, shown).variance
    else:
        # What a bay shares at a visit holds for all its rows, on whichever it was written.
        correction = for_conditions(
            history,
            rules,
            name,
            runs,
            seconds,
            lambda column: np.where(in_bay[rows], visits.median(column[rows]), column[rows]),
        )
        unshared = correction.variance * peers.unshared[runs.asset] ** 2
    unknown = np.isnan(np.fmax(history.column(HUMIDITY), history.column(RAIN))[rows])
    if (unknown := unknown & (quantity.wet == "misleads")).any():
        corrected = np.maximum(values[rows] / np.exp(correction.effect), floor)
        wet |= unknown & _showers(runs, visits, seconds, corrected, quantity.stable)
    # The more surface current its peers show, the more their housings can differ.
    surface = (
        1 - visits.median(level[rows] / np.maximum(values[rows], floor)) if wet.any() else 0 * wet
    )
    return Series(
        name=name,
        quantity=quantity,
        rows=rows,
        runs=runs,
        seconds=seconds,
        visits=visits,
        read=read[rows],
        values=values[rows],
        whole=whole[rows],
        floor=floor,
        noise=((quantity.stable / 4) ** 2 + angle**2)[runs.asset],
        unshared=unshared,
        coupling=np.array([less, more]),
        correction=correction,
        wet=wet,
        wet_spread=wet * rules.wet_spread * (1 + 2 * surface.clip(0, 0.5)),
        rain=rain[rows],
        weather_unknown=unknown,
        events=events,
        faults=faults,
    )


def _wetted_together(peers: Peers, runs: Runs, seconds: NDArray, humidity: Values) -> Visits:
    visits = Visits.by_day(peers, runs.asset, wetting.event_days(seconds))
    off = humidity - visits.median(humidity)
    # Each hygrometer has an offset of its own.
    agrees = np.abs(off - runs.median(off)[runs.asset]) <= _SAME_HUMIDITY
    agrees &= (runs.total(agrees) >= _AS_A_RULE * runs.size)[runs.asset]
    agrees |= (peers.in_bay | peers.placed & (runs.total(~np.isnan(humidity)) == 0))[runs.asset]
    return visits.apart(np.where(agrees, 0, visits.slot + 1))


def _showers(runs: Runs, visits: Visits, seconds: NDArray, values: Values, noise: float) -> Mask:
    """A rise within days is taken for rain if its peers share it, as they do not fail all at once.

    Alone, a unit is excused only if such a rise has passed before.
    """
    keys = time_keys(runs.asset, seconds)
    spans = np.column_stack([np.searchsorted(keys, keys - _SHOWER_S), np.arange(len(keys))]).ravel()
    rose = values > (1 + noise) * np.minimum.reduceat(values, spans)[::2]
    fell = np.maximum.reduceat(values, spans)[::2] > (1 + 2 * noise) * values
    others, passes = visits.total(values > 0) - 1, rose & (runs.so_far(fell) >= 0)
    return np.where(others > 0, visits.total(rose) - rose >= others / 2, passes)
