"""One way to see a ratio: a unit's last readings, held against a level.

All is in logarithms, which are signed so that higher is worse.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from creepage.assess.history.levels import Level, Track, best_level, last_levels, learned, rise
from creepage.assess.history.rows import DAY_S, YEAR_S, Mask, Rows, Values, pick
from creepage.assess.history.series import Series
from creepage.core.grade import Grade
from creepage.core.profile import Check, HistoryRules

UNCONFIRMED = "unconfirmed"
_SUSPECT = 0.7
"""The share of the significance from which a rise withholds A."""
_FAINT = 0.15
"""The standard deviation that the noise floor adds to a level of its own size."""
_COMMISSIONING_S = 100 * DAY_S
"""A first reading that was the only one for so long counts as sustained."""
_WANDERING_S = 20 * DAY_S
"""How long dust and rain take to change a sound level."""
_SETTLED_YEARS = 10
"""A sound unit drifts no further, so that a slow fault is found in the end."""


class Compared(NamedTuple):
    """One check. `measure` goes with the series' readings, and the rest with its assets."""

    measure: Values
    """What the check's numbers apply to; NaN where the reading does not count."""
    at: Rows
    """The reading that stands."""
    seen: Values
    """Its measure before any allowance for noise."""
    against: Rows
    """The earlier reading that it was compared with, or -1."""
    beside_peers: Mask
    """True where it shows against its peers, and not against the lowest of them alone."""


class Ways:
    """What the ways of one check share. It gathers the rises that they suggest but cannot prove."""

    def __init__(self, rules: HistoryRules, series: Series, check: Check) -> None:
        self.series, self.runs, self.significance = series, series.runs, rules.significance
        self.sign, self.healthy = -1 if check.falling else 1, abs(np.log(check.healthy))
        self.watch = abs(np.log(check.limit_for(Grade.B)))
        self.alarm = abs(np.log(check.limit_for(rules.alarm_grade)))
        self.read, self.wet_spread = self.sign * series.logs, series.wet_spread
        # A wet reading is too high for a fall to be measured from.
        self.past = (self.runs.remaining > 0) & ~series.rain & ~(series.wet & check.falling)
        flags = ("wet", "dirty", "lone_first", UNCONFIRMED, "uneven_bay")
        self.suspicions = dict.fromkeys(flags, np.zeros(self.runs.count))

    def logs(self, values: Values) -> Values:
        return self.sign * self.series.log(values)

    def faint(self, logs: Values) -> Values:
        return (_FAINT * self.series.floor / np.exp(self.sign * logs)) ** 2

    def suspect(self, flag: str, size: Values) -> None:
        self.suspicions[flag] = np.fmax(self.suspicions[flag], size)

    def lowest(self, logs: Values) -> Values:
        return self.runs.lowest(np.where(self.series.wet, np.nan, logs))

    def track(self, readings: Level, quiet: Values, first: bool = True) -> Track:
        """Most units never pass `quiet`. The `first` way keeps their ends, and others nothing."""
        runs, wet, (logs, variance, doubts) = self.runs, self.series.wet, readings
        shown = ~np.isnan(logs + variance)
        rows, dry = runs.where(shown & ~wet)
        moved = runs.highest(logs - self.wet_spread * (runs.remaining > 0)) > quiet
        kept = (moved | (dry.size < 3))[runs.asset] | (runs.remaining == 0) & first
        kept[rows[dry.ends(1, 1)]] |= first
        track = Track(np.arange(len(logs)), runs, Level(logs, variance + self.series.noise, doubts))
        track = track.where(shown & kept)
        rows, runs, level = learned(track, (self.past & ~wet)[track.rows])
        return Track(rows, runs, level.widened(self.wet_spread[rows] ** 2))

    def best(self, track: Track, wander: Values) -> tuple[Level, Rows]:
        """Its best level, and where that ends. One that a single reading fell to does not count."""
        is_dry, held = ~self.series.wet[track.rows], track.level.logs.copy()
        rows, dry, readings = track.where(is_dry)
        logs, seconds = readings.logs, self.series.seconds[rows]
        soon = (np.roll(seconds, -1) - seconds < _COMMISSIONING_S) & (dry.remaining > 1)
        before = np.where(dry.position > 0, np.roll(logs, 1), np.where(soon, np.inf, -np.inf))
        # The reading that is being judged must not move what it is judged by.
        after = np.where(np.roll(self.runs.remaining[rows], -1) > 0, np.roll(logs, -1), np.inf)
        after[dry.remaining == 0] = -np.inf
        held[is_dry] = np.maximum(logs, np.minimum(before, after))

        def aged(level: Level, rows: Rows) -> Level:
            faint = self.faint(pick(self.read, rows))
            return level.widened(self._drift(rows) + self.wandered(wander, rows) + faint)

        first = dry.first((dry.position == 0) & (held[is_dry] > logs))
        opening = aged(readings.at(first), pick(rows, first, -1))
        self.suspect("lone_first", rise(readings.at(dry.last), opening, self.significance))
        past = track._replace(level=track.level._replace(logs=held)).where(self.past[track.rows])
        # Only half its drift is held against an old level, so that a slow rise keeps its start.
        today, drift = track.level.at(track.runs.last), self._drift(past.rows) / 4
        level, end = best_level(past, today, drift, self.significance)
        return aged(level, end), end

    def over(
        self,
        level: Level,
        end: Rows,
        track: Track,
        hidden: Values | int = 0,
        flag: str = UNCONFIRMED,
    ) -> Compared:
        """`hidden` is how much higher than it reads the unit may be."""
        events, significance = self.series.events, self.significance
        counted = ~np.isnan(level.logs)[track.runs.asset]
        track = track.where(counted & events.unwashed[track.rows] if events else counted)
        (rows, runs, readings), lately = track, last_levels(track)
        last, rises = readings.at(runs.last), rise(lately, level, significance)
        seen, pooled = last.logs - level.logs, lately.logs - level.logs
        # Earlier readings make the last one surer, but no higher. One event is a poor witness.
        most = np.maximum(seen + 2 * np.sqrt(last.variance) * bool(events), 0)
        sure = np.minimum(rises.max(axis=0), most)
        suspect = pooled + hidden > _SUSPECT * significance * np.sqrt(lately.variance_from(level))
        possible = np.minimum(((pooled + hidden) * suspect).max(axis=0), most + hidden)
        self.suspect(flag, possible)
        if events:
            seen = pooled[np.nan_to_num(rises).argmax(axis=0), range(runs.count)]

        # Before its best level, only a rise counts, and not a level that it was settling from.
        before, measure = level.at(runs.asset), np.full(len(self.read), np.nan)
        settling = np.maximum(before.logs, -runs.highest_so_far(-readings.logs))
        before = before._replace(logs=np.where(rows < end[runs.asset], settling, before.logs))
        borne_out = np.minimum(readings.logs - before.logs, sure[runs.asset])
        measure[rows] = np.maximum(rise(readings, before, significance), borne_out)
        at = pick(rows, runs.last, -1)
        measure[at[at >= 0]] = sure[at >= 0]
        return Compared(measure, at, seen, end, np.zeros(runs.count, bool))

    def dry_and_wet(
        self,
        level: Level,
        end: Rows,
        ratios: Track,
        most: Values,
        hidden: Values | int = 0,
        flag: str = UNCONFIRMED,
    ) -> Iterator[Compared]:
        """A ratio to peers that is high when wet is a fault, until a dry reading shows dirt."""
        asset, wet = self.runs.asset, self.series.wet
        found = self.over(level, end, ratios.where(~wet[ratios.rows]), hidden, flag)
        measure = np.minimum(found.measure, most[asset])
        yield found._replace(measure=measure, beside_peers=found.at >= 0)
        if wet[ratios.rows].any():
            found = self.over(level, end, ratios.where(wet[ratios.rows]), flag="dirty")
            found.measure[np.arange(len(wet)) < self.runs.latest(~wet)[asset]] = np.nan
            yield found._replace(beside_peers=found.at >= 0)

    def wandered(self, wander: Values | float, rows: Rows) -> Values:
        """The variance of a level that wanders, between those readings and the last."""
        return wander**2 * -np.expm1(-pick(self.series.age_s, rows) / _WANDERING_S)

    def _drift(self, rows: Rows) -> Values:
        years = np.minimum(pick(self.series.age_s, rows) / YEAR_S, _SETTLED_YEARS)
        return (self.series.quantity.drift * years) ** 2
