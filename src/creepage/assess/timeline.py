"""A history put in order: one row per asset and time, in lives and rounds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from creepage.assess.runs import Mask, Rows, changes, first_rows, group_medians, latest, numbered
from creepage.core.grade import Grade
from creepage.core.history import HUMIDITY, RAIN, History, Note, time_keys
from creepage.core.profile import HistoryRules

DAY_S = 86_400
_ROUND_S = 3_600
_GAP_INTERVALS = 1.9


@dataclass(frozen=True, eq=False)
class Timeline:
    """A life is one physical unit, up to its replacement. A round is one visit to a bay."""

    history: History
    seconds: NDArray[np.int64]
    first: Rows
    """The first row of each row's life."""
    wet: Mask
    dry: Mask
    """Neither holds where the weather is not known."""

    @cached_property
    def clock(self) -> NDArray[np.int64]:
        """Seconds that keep rising from one life to the next, for one search over all of them."""
        return time_keys(self.first, self.seconds)

    @cached_property
    def last(self) -> Rows:
        """Each asset's last row, or -1."""
        last = np.full(len(self.history.assets), -1)
        ends = np.flatnonzero(np.roll(changes(self.history.asset), -1))
        last[self.history.asset[ends]] = ends
        return last

    @cached_property
    def in_bay(self) -> Mask:
        return self._bay > 0

    @cached_property
    def rounds(self) -> Rows:
        """A number that rows read together share. Assets without a bay count as one bay."""
        rounds = numbered(time_keys(self._bay, self.seconds))
        alone = np.flatnonzero((np.bincount(rounds)[rounds] == 1) & self.in_bay)
        # On a walk round, the phases are read some minutes apart.
        days = numbered(time_keys(self._bay[alone], self.seconds[alone] // DAY_S))
        visit = np.arange(len(alone)) - first_rows(days * len(self.first) + self.first[alone])
        walks = numbered(days * len(alone) + visit)
        times = self.seconds[alone].astype(np.float64)
        near = np.abs(times - group_medians(walks, times)) <= _ROUND_S
        rounds[alone[near]] = len(rounds) + walks[near]
        return rounds

    def sisters(self, rows: Rows) -> Rows:
        """The rounds of these rows, with -1 for an asset that has no bay."""
        if not self.in_bay.any():
            return np.full(len(rows), -1)
        return np.where(self.in_bay[rows], self.rounds[rows], -1)

    def when(self, row: int) -> str:
        return self.dates([row])[0]

    def dates(self, rows: Rows | list[int]) -> list[str]:
        texts = np.datetime_as_string(self.history.time[rows]).tolist()
        return [text.removesuffix("T00:00:00") for text in texts]

    @cached_property
    def _bay(self) -> NDArray[np.int64]:
        bays = self.history.bays or [""] * len(self.history.assets)
        numbers = {bay: number for number, bay in enumerate(dict.fromkeys(["", *bays]))}
        return np.array([numbers[bay] for bay in bays], dtype=np.int64)[self.history.asset]


def make_timeline(history: History, rules: HistoryRules) -> tuple[Timeline, list[Note]]:
    """The result does not depend on the order of the rows. Times count to the second."""
    undated = np.isnat(history.time)
    notes = [
        Note(asset, "no_time", f"{count} of its rows had no time and could not be used.")
        for asset, count, _ in tally(history.asset, undated)
    ]
    ordered = replace(history, time=history.time.astype("datetime64[s]"))
    if undated.any():
        ordered = ordered.take(~undated)
    keys = time_keys(ordered.asset, ordered.time.view(np.int64))
    if (keys[1:] < keys[:-1]).any():
        ordered = ordered.take(np.argsort(keys))
    tidy, repeats = _merge_repeats(ordered, rules)
    nothing = np.full(len(tidy.asset), np.nan)
    humidity, rain = tidy.values.get(HUMIDITY, nothing), tidy.values.get(RAIN, nothing)
    # Sensors read a little over 100% in fog.
    impossible = (humidity < 0) | (humidity > 1.1)
    notes += [
        Note(asset, "impossible", f"{count} of its humidities were impossible, and set aside.")
        for asset, count, _ in tally(tidy.asset, impossible)
    ]
    humidity = np.where(impossible, np.nan, humidity)
    wet = (humidity >= rules.wet_percent / 100 - 1e-9) | (rain > 0)
    timeline = Timeline(
        history=tidy,
        seconds=tidy.time.view(np.int64),
        first=latest(_new_lives(tidy)),
        wet=wet,
        dry=~wet & ~(np.isnan(humidity) & np.isnan(rain)),
    )
    return timeline, [*history.notes, *notes, *repeats, *_gaps(timeline)]


def tally(asset: NDArray, mask: Mask) -> Iterator[tuple[int, int, int]]:
    """For each asset with rows in `mask`: its index, how many, and the last of them."""
    rows = np.flatnonzero(mask)[::-1]
    assets, last, counts = np.unique(asset[rows], return_index=True, return_counts=True)
    return zip(assets.tolist(), counts.tolist(), rows[last].tolist(), strict=True)


def _merge_repeats(history: History, rules: HistoryRules) -> tuple[History, list[Note]]:
    """Rows of one asset and time become one. Where they disagree, the worse value stands."""
    new = changes(history.asset) | changes(history.time)
    if new.all():
        return history, []
    starts = np.flatnonzero(new)
    merged, conflict = {}, np.zeros(len(starts), dtype=bool)
    for name, values in history.values.items():
        high, low = np.fmax.reduceat(values, starts), np.fmin.reduceat(values, starts)
        conflict |= high > low
        # A reading that may have been dry is not excused as wet.
        merged[name] = low if falls(rules, name) or name in (HUMIDITY, RAIN) else high
    tidy = replace(history.take(starts), values=merged)
    if history.replaced is not None:
        tidy = replace(tidy, replaced=np.logical_or.reduceat(history.replaced, starts))
    if history.outcome is not None:
        worst = np.maximum.reduceat(history.outcome, starts)
        best = np.minimum.reduceat(np.where(history.outcome < 0, 5, history.outcome), starts)
        conflict |= worst > best
        tidy = replace(tidy, outcome=worst)
    if history.failure_mode is not None:
        tidy = replace(tidy, failure_mode=np.maximum.reduceat(history.failure_mode, starts))
    notes = [
        Note(asset, "repeated", f"{count} of its rows repeated a time; each time counts once.")
        for asset, count, _ in tally(history.asset, ~new)
    ]
    for asset, count, row in tally(tidy.asset, conflict):
        text = (
            f"Rows with the same time conflict on {count} occasion(s), last at "
            f"{tidy.time[row]}; the worse values were kept."
        )
        notes.append(Note(asset, "conflicting", text))
    return tidy, notes


def falls(rules: HistoryRules, quantity: str) -> bool:
    """Whether lower values of a quantity are the worse ones."""
    checks = [check for check in rules.checks.values() if check.quantity == quantity]
    return bool(checks) and all(check.falling for check in checks)


def _new_lives(history: History) -> Mask:
    new = changes(history.asset)
    if history.replaced is None:
        return new
    # A mark that is filled down means one replacement.
    marked = history.replaced & (changes(history.replaced) | new)
    if history.outcome is not None:
        # A row that condemns a unit describes the old one; the next row describes the new.
        condemned = marked & (history.outcome >= Grade.D.rank)
        marked = (marked & ~condemned) | np.roll(condemned, 1)
    return new | marked


def _gaps(timeline: Timeline) -> list[Note]:
    """Long waits between readings, judged by the intervals on both sides."""
    asset = timeline.history.asset
    waits = np.where(changes(asset), np.nan, np.diff(timeline.seconds, prepend=0))
    usual = np.fmax(np.roll(waits, 1), np.where(np.isnan(waits), np.nan, np.roll(waits, -1)))
    return [
        Note(
            index,
            "gaps",
            f"Readings are missing in {count} gap(s), the last from {timeline.when(row - 1)} "
            f"to {timeline.when(row)}.",
        )
        for index, count, row in tally(asset, waits >= _GAP_INTERVALS * usual)
    ]
