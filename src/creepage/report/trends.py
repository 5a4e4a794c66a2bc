"""One asset's readings over time: as plots, beside its peers, and as the numbers of its row."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from creepage.assess.history import wetting
from creepage.assess.history.grading import Graded, Result
from creepage.assess.history.reasons import value_format
from creepage.assess.history.rows import DAY_S
from creepage.assess.history.screening import is_wet, set_aside
from creepage.core.evidence import Axis, Evidence, Plot, Series, Table
from creepage.core.history import History
from creepage.core.labels import capital
from creepage.report.entries import Number, ratio
from creepage.report.sketches import Sketch, trend_sketch

_MOST_POINTS, _MOST_EVENTS = 300, 4
_WIDE = 30
"""Values that span this ratio are drawn on a logarithmic axis."""
_YEAR_S, _SEASON_S = 365 * DAY_S, 75 * DAY_S
_LAST, _YEAR_BEFORE = "Value", "Against a year before"
_RATIOS = {"baseline": "Against baseline", "peers": "Against peers"}


class Trends:
    """`history` is in order, and has the same assets as what was graded."""

    def __init__(self, history: History, graded: Graded) -> None:
        self.history, self.graded = history, graded
        self.index = {name: at for at, name in enumerate(history.assets)}
        self.results: dict[str, list[Result]] = {}
        for result in graded.results.values():
            self.results.setdefault(result.series.name, []).append(result)
        self._events = defaultdict(list)
        for event in sorted({*history.events, *graded.summary.events}, key=lambda e: e.seconds):
            self._events[event.asset].append(event)
        self._over_others = cache(self._ratios_within_visits)
        self._shown = cache(lambda name: value_format(graded, self.results[name][0]))

    def first_quantity(self, asset: int) -> str | None:
        return next((n for n, (r, *_) in self.results.items() if r.series.runs.size[asset]), None)

    def numbers(self, asset: int, name: str) -> dict[str, Number | None]:
        """The ratios are those that the checks saw: less coupling, and under like conditions."""
        found: dict[str, Number | None] = dict.fromkeys((_LAST, *_RATIOS.values(), _YEAR_BEFORE))
        series, rows = self.results[name][0].series, self._rows(asset, name)
        if rows.start == rows.stop:
            return found
        # A monitor is judged by the wetting event that stands, not by last night's.
        standing = self.results[name][0].compared.at[asset] if bool(series.events) else -1
        row = standing if standing >= 0 else rows.stop - 1
        last = float(series.read[row])
        found[_LAST] = Number(self._shown(name)(last), last, name)
        if series.quantity.difference or series.quantity.si_unit().offset:
            return found
        for result in self.results[name]:
            title, seen = _RATIOS.get(result.check.compare), result.compared.seen[asset]
            if title and np.isfinite(seen) and result.compared.at[asset] == row:
                # A check does not say how far a unit lies under its peers.
                under = result.check.compare == "peers" and seen <= 1
                seen = self._over_others(name)[row] if under else seen
                found[title] = ratio(float(seen)) if np.isfinite(seen) else None
        if (before := self._year_before(rows, name)) is not None and series.values[before] > 0:
            found[_YEAR_BEFORE] = ratio(float(series.values[rows.stop - 1] / series.values[before]))
        return found

    def sketch(self, asset: int, name: str) -> Sketch | None:
        series, rows = self.results[name][0].series, self._rows(asset, name)
        dry = ~series.wet[rows]
        if dry.sum() < 2:
            return None
        values = series.read[rows][dry] - series.quantity.si_unit().offset
        return trend_sketch(capital(self.label(name)), series.seconds[rows][dry], values)

    def evidence(self, asset: int, deciding: str | None) -> list[Evidence]:
        """A plot for each quantity that has a usable reading, the one that decides first."""
        table = self._beside_peers(asset, deciding) if deciding else []
        if not self.history.dated:
            return [*table]
        own = self._history_of([asset])
        results = sorted(
            (r for r in self.graded.results.values() if r.check.group or r.floor[asset]),
            key=lambda r: (r.series.name != deciding, np.nan_to_num(r.current[asset], nan=2)),
        )
        names = [
            name for name in dict.fromkeys(r.series.name for r in results) if name in own.values
        ]
        plots = [plot for name in names for plot in self._plots(own, asset, name)]
        return [*(self._with_events(plot, asset) for plot in plots[:1]), *table, *plots[1:]]

    def _with_events(self, plot: Plot, asset: int) -> Plot:
        events = self._events[asset]
        marks = tuple(
            (e.kind.capitalize() + f": {e.grade}" * bool(e.grade), np.datetime64(e.seconds, "s"))
            for e in events[-_MOST_EVENTS:]
        )
        more = f" The last {len(marks)} of {len(events)} events are marked."
        return replace(plot, marks=marks, caption=plot.caption + more * (len(events) > len(marks)))

    def label(self, name: str) -> str:
        return self.graded.summary.label(name, self.graded.rules.kind)

    def _ratios_within_visits(self, name: str) -> NDArray[np.float64]:
        """Each reading over the mean of the others of its visit."""
        series = self.results[name][0].series
        visit, values = series.visits.number, series.values
        with np.errstate(all="ignore"):
            others = (np.bincount(visit, values)[visit] - values) / (np.bincount(visit)[visit] - 1)
            return np.asarray(values / others)

    def _rows(self, asset: int, name: str) -> slice:
        runs = self.results[name][0].series.runs
        return slice(runs.start[asset], runs.start[asset] + runs.size[asset])

    def _year_before(self, rows: slice, name: str) -> int | None:
        """Its dry reading of the same season. Wetting events differ too much to have one."""
        series = self.results[name][0].series
        if bool(series.events) or series.wet[rows.stop - 1]:
            return None
        off_s = np.abs(series.seconds[rows] - (series.seconds[rows.stop - 1] - _YEAR_S))
        nearest = int(np.where(series.wet[rows], _YEAR_S, off_s).argmin())
        near = off_s[nearest] <= _SEASON_S and not series.wet[rows][nearest]
        return rows.start + nearest if near else None

    def _peers(self, asset: int) -> list[int]:
        group = self.graded.peers.group
        return [peer for peer in np.flatnonzero(group == group[asset]).tolist() if peer != asset]

    def _history_of(self, assets: list[int]) -> History:
        ends = np.searchsorted(self.history.asset, np.add.outer(assets, [0, 1]))
        return self.history.take(np.concatenate([np.arange(0), *(np.arange(*end) for end in ends)]))

    def _usable(self, history: History, name: str) -> NDArray[np.bool_]:
        faults = set_aside(history, self.graded.rules, name)
        return np.asarray(~np.isnan(history.values[name]) & ~np.any([*faults.values()], axis=0))

    def _beside_peers(self, asset: int, name: str) -> list[Table]:
        series, shown, table = self.results[name][0].series, self._shown(name), []
        peers = self._peers(asset) if self.graded.peers.in_bay[asset] else []
        for each in sorted([asset, *peers]):
            if (rows := self._rows(each, name)).start == rows.stop:
                continue
            numbers, before = self.numbers(each, name), self._year_before(rows, name)
            texts = {title: number.text if number else None for title, number in numbers.items()}
            then = None if before is None else shown(series.read[before])
            own = self.history.assets[each]
            table.append((own, texts[_LAST], texts[_RATIOS["peers"]], then, texts[_YEAR_BEFORE]))
        if len(table) < 2 and not any(row[3] for row in table):
            return []
        titles = ("Asset", _LAST, _RATIOS["peers"], "A year before", "Now against then")
        caption = "Values are as read. Ratios leave out coupling between phases."
        caption = caption if series.quantity.coupling_deg else ""
        title = f"{capital(self.label(name))}, side by side"
        used = [column for column in zip(titles, *table, strict=True) if any(column[1:])]
        heads, *body = zip(*used, strict=True)
        return [Table(title, tuple(map(Axis, heads)), tuple(body), caption)]

    def _plots(self, own: History, asset: int, name: str) -> Iterator[Plot]:
        graded, series, values = self.graded, self.results[name][0].series, own.values[name]
        unit, usable = series.quantity.si_unit(), self._usable(own, name)
        if not usable.any():
            return

        def points(title: str, time: NDArray, y: NDArray, muted: bool = False) -> Series:
            kept = _thinned(y)
            return Series(title, time[kept], y[kept] - unit.offset, "points", muted=muted)

        wet = is_wet(own, graded.rules) & (series.quantity.wet == "misleads")
        in_bay = graded.peers.in_bay[asset]
        alike = in_bay or series.quantity.like_spread is not None
        others = self._history_of(self._peers(asset) if alike else [])
        others = others.take(self._usable(others, name))
        peers = "Other phases" if in_bay else "Like units"
        drawn = [
            points(peers, others.time, others.values[name], muted=True),
            points("Readings", own.time[usable & ~wet], values[usable & ~wet]),
            points("When wet", own.time[usable & wet], values[usable & wet]),
        ]
        drawn = [each for each in drawn if np.size(each.y)]
        levels, caption = self._levels(asset, name)
        heights = np.concatenate([np.asarray(each.y) for each in drawn])
        low, high = heights.min(), max([heights.max(), *(level for _, level in levels)])
        shown = "°C" if unit.offset else own.units.get(name, unit.base)
        title = capital(self.label(name))
        axis = Axis(title, shown, log=bool(low > 0 and high > _WIDE * low))
        yield Plot(title, Axis(""), axis, tuple(drawn), levels=levels, caption=caption)

        wetness = wetting.tally(graded.summary, name, wetting.WETNESS)[series.rows]
        if (wetted := (series.runs.asset == asset) & ~np.isnan(wetness)).any():
            each = Series("Wetting events", 100 * wetness[wetted], series.read[wetted], "points")
            caption = "The highest sustained value of each event. It rises as pollution builds up."
            humidity = Axis("Humidity (%)")
            yield Plot(f"{title} against humidity", humidity, axis, (each,), caption=caption)

    def _levels(self, asset: int, name: str) -> tuple[tuple[tuple[str, float], ...], str]:
        levels: list[tuple[str, float]] = []
        caption = ""
        for result in self.results[name]:
            check, series, at = result.check, result.series, result.compared.at[asset]
            if not check.group or check.share_of or at < 0:
                continue
            if check.compare == "value":
                factor = series.quantity.si_unit().factor
                levels += [(f"Limit for {g}", limit * factor) for g, limit in check.limits.items()]
            elif check.compare == "baseline":
                # Drawn against the readings as they were read, so with their coupling.
                baseline = max(series.values[at], series.floor / 2) / result.compared.seen[asset]
                offset = (series.read[at] - series.values[at]) * bool(series.quantity.coupling_deg)
                levels += [("Baseline", baseline + offset)]
                levels += [
                    (f"Limit for {g}", baseline * v + offset) for g, v in check.limits.items()
                ]
                caption = "The baseline and its limits hold for the conditions of the last reading."
        return tuple(levels), caption


def _thinned(values: NDArray) -> NDArray[np.intp]:
    """The highest of each stretch, and both ends."""
    if len(values) <= _MOST_POINTS:
        return np.arange(len(values))
    stretches = np.array_split(np.arange(len(values)), _MOST_POINTS)
    return np.unique([0, *(rows[np.argmax(values[rows])] for rows in stretches), len(values) - 1])
