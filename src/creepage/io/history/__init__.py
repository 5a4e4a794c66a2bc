"""A table of readings to one history for each kind of asset."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, compress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from creepage.core.errors import InputError, UsageError
from creepage.core.history import FAILED, HUMIDITY, RAIN, History
from creepage.core.kinds import KINDS
from creepage.core.labels import header_label
from creepage.core.options import TableOptions
from creepage.core.profile import HistoryRules, Profile, Quantity
from creepage.core.text import listed
from creepage.io.history import words
from creepage.io.history.assets import identify_assets, kind_by_header, read_labels
from creepage.io.history.columns import Columns, quantity_columns, shared_with_conditions
from creepage.io.history.events import (
    TIME_COLUMNS,
    lists_findings,
    marked_simulated,
    read_events,
    read_times,
)
from creepage.io.history.wide import stacked
from creepage.io.names import key_of
from creepage.io.stored.profile import load_profile
from creepage.io.table import Table, frame_table, read_table

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_LISTED = 5


@dataclass(frozen=True)
class Readings:
    histories: tuple[tuple[Profile, History], ...]
    notes: tuple[str, ...]
    """What was left out or put right, in sentences."""
    left_out: tuple[str, ...] = ()
    """Those of the notes that are about rows which were not read."""


def history_rules(profile: Profile) -> HistoryRules:
    if profile.history is None:
        raise UsageError(f'The profile "{profile.name}" has no [history] table.')
    return profile.history


def find_profile(wanted: str | Path | Profile) -> Profile:
    """A profile that can grade histories."""
    profile = load_profile(wanted)
    history_rules(profile)
    return profile


def read_histories(
    path: str | Path | DataFrame,
    profile: str | Path | Profile | None = None,
    options: TableOptions | None = None,
) -> Readings:
    """`profile` grades the assets of its own kind, and those whose kind is not stated."""
    given = find_profile(KINDS[0] if profile is None else profile)
    if isinstance(path, str | PathLike):
        columns = _with_a_row_per_phase(read_table(path, options), given)
    else:
        columns = _with_a_row_per_phase(frame_table(path, options), given)
    table = columns.table
    if profile is None:
        given = _likely_profile(columns, given)
    # A survey needs neither names nor times, where no check looks at the past.
    timeless = all(c.compare in ("value", "sisters") for c in history_rules(given).checks.values())
    dated = not timeless or columns.find(*TIME_COLUMNS) is not None
    codes, labels = read_labels(columns, required=dated)
    named = np.array([label.name != "" for label in labels])[codes]
    if not named.any():
        raise InputError(f"{table.source} has no row with an asset's name.")
    dated = dated or named.sum() > len({label.name for label in labels} - {""})
    times = read_times(columns) if dated else np.zeros(len(codes), dtype="datetime64[s]")
    codes, assets, notes = identify_assets(columns, codes, labels, times)
    whole = History(
        assets=[asset.name for asset in assets],
        asset=codes.clip(0),
        time=times,
        values={},
        simulated=table.simulated or marked_simulated(table),
        dated=bool(dated),
        **_row_events(columns),
    )
    events, histories = read_events(columns, codes, times), []
    kinds = np.array([asset.kind or history_rules(given).kind for asset in assets])
    for kind in np.unique(kinds).tolist():
        members = list(compress(assets, kinds == kind))
        # The last entry is for the rows without an asset.
        numbers = np.append(np.where(kinds == kind, np.cumsum(kinds == kind) - 1, -1), -1)
        rows = (numbers >= 0)[codes]
        own = _profile_of(kind, given, table, int(rows.argmax()))
        part = replace(whole, **_values(columns, history_rules(own)))
        part = part if rows.all() else part.take(rows)
        history = replace(
            part,
            assets=[asset.name for asset in members],
            asset=numbers[part.asset],
            bays=[asset.bay and f"{asset.site} {asset.bay}".strip() for asset in members],
            sites=[asset.site for asset in members],
            phases=[asset.phase for asset in members],
            events=tuple(e._replace(asset=n) for e in events if (n := int(numbers[e.asset])) >= 0),
        )
        histories.append((own, history))
    if profile is not None and all(own is not given for own, _ in histories):
        raise UsageError(
            f'The profile "{given.name}" is for the kind {history_rules(given).kind}, and no asset '
            f"of {table.source} is of that kind."
        )
    if not lists_findings(table):
        _require_a_quantity(table, histories)
    left_out = (*table.left_out, *_left_out(table, named, times))
    notes += [*_unused(columns, histories), *left_out, *_notes(table, whole, named)]
    return Readings(tuple(histories), tuple(notes), left_out)


def _with_a_row_per_phase(table: Table, given: Profile) -> Columns:
    """The table with a row for each phase, where it has a quantity in a column for each."""
    phased = any(column.key == "phase" and not column.unit for column in table.columns)
    if not (phased or lists_findings(table)) and (long := stacked(table)):
        columns = Columns(long)
        for profile in chain([given], map(find_profile, KINDS)):
            found = quantity_columns(columns, history_rules(profile), strict=False)
            if any(column.parts for column in found.values()):
                return columns
    return Columns(table)


def _likely_profile(columns: Columns, default: Profile) -> Profile:
    """For assets of no stated kind: that of their header, or the only one with a quantity here."""

    def fits(profile: Profile) -> bool:
        return bool(quantity_columns(columns, history_rules(profile), strict=True))

    if (kind := kind_by_header(columns)) and fits(named := find_profile(kind)):
        return named
    others = [] if fits(default) else list(filter(fits, map(find_profile, KINDS[1:])))
    return others[0] if len(others) == 1 else default


def _row_events(columns: Columns) -> dict:
    replaced, outcome, mode = map(columns.find, ("replaced", "outcome", "failure_mode"))
    marks = words.marks(columns.table, replaced) if replaced else None
    return {
        "replaced": marks if marks is not None and marks.dtype == bool else None,
        "outcome": outcome and words.grade_ranks(columns.table, outcome),
        "failure_mode": mode and columns.table.meanings(mode, words.failure_mode, object),
    }


def _profile_of(kind: str, given: Profile, table: Table, row: int) -> Profile:
    if kind == history_rules(given).kind:
        return given
    if kind not in KINDS:
        raise InputError(
            f'{table.place(row, "kind")}: "{kind}" is none of {", ".join(KINDS)}; '
            "correct it, or pass a --profile of that kind."
        )
    return find_profile(kind)


def _values(columns: Columns, rules: HistoryRules) -> dict:
    """The fields of a history that depend on its profile."""
    table, values, units, headers = columns.table, {}, {}, {}
    # Among findings, a magnitude in another unit is another method's, and no mistake.
    for name, found in quantity_columns(columns, rules, lists_findings(table)).items():
        values[name], units[name] = columns.quantity(found, rules.quantities[name])
        if name.partition("_")[0] == "qm":
            values[name] = np.abs(values[name])
        # "It is 830 µA" would not be read as a name.
        if found.key not in (key_of(name), "it") and not lists_findings(table):
            headers[name] = header_label(found.label)
    for name, condition in rules.conditions.items():
        if (column := columns.find(name, *condition.columns)) and condition.unit:
            values[name] = columns.quantity(column, Quantity(units=(condition.unit,)))[0]
        elif column:
            values[name] = table.numbers(column)
    if column := columns.find(HUMIDITY, "relative_humidity", "rh"):
        values[HUMIDITY] = columns.humidity(column)
    if wet := words.wetness(columns):
        values[RAIN] = reduce(np.fmax, wet)
    if column := columns.find("measurement_status", "sensor_status", "status", "quality"):
        values[FAILED] = table.meanings(column, words.has_failed, float)
    return {"values": values, "units": units, "headers": headers}


def _require_a_quantity(table: Table, histories: Sequence[tuple[Profile, History]]) -> None:
    if not any(history.units for _, history in histories):
        rules = history_rules(histories[0][0])
        wanted = ", ".join(f'"{name} ({q.units[0]})"' for name, q in rules.quantities.items())
        raise table.naming_error(
            f"{table.source} has no column that grades the kind {rules.kind}: {wanted}. "
            "Rename yours, map them with --columns FILE, or pass another --profile."
        )


def _unused(columns: Columns, histories: Sequence[tuple[Profile, History]]) -> list[str]:
    table, notes, others = columns.table, [], []
    shared = {
        k: q for p, _ in histories for k, q in shared_with_conditions(history_rules(p)).items()
    }
    for column in () if lists_findings(table) else table.columns:
        written = ", ".join(str(part) for part in column.parts or [column] if part)
        if column in columns.used:
            continue
        if meant := shared.get(column.key):
            notes.append(f'Not used: {written}. If it is the "{meant}", give it that name.')
        else:
            others.append(written)
    return notes + [f"Not used, as no profile asks for it: {', '.join(others)}."] * bool(others)


def _left_out(table: Table, named: NDArray[np.bool_], times: NDArray[np.datetime64]) -> list[str]:
    unnamed = "are of files that failed" if lists_findings(table) else "name no asset"
    notes = []
    for fault, mask in ((unnamed, ~named), ("have no time", named & np.isnat(times))):
        if len(lines := np.unique(table.lines[mask])):
            shown = listed([str(line) for line in lines[: _MOST_LISTED + 1]], _MOST_LISTED)
            notes.append(f"{len(lines)} row(s) {fault} and were left out: line {shown}.")
    return notes


def _notes(table: Table, whole: History, named: NDArray[np.bool_]) -> list[str]:
    notes = [table.notes[0]] if table.format == "workbook" else []
    notes += [text for flag, text in table.flags.items() if flag != "simulated"]
    # Findings come worst first.
    if not lists_findings(table) and (count := len(np.unique(table.lines[_late(whole, named)]))):
        notes.append(f"{count} row(s) were out of order, and were sorted by time.")
    spellings = Counter(name.casefold() for name in whole.assets)
    if alike := sorted(f'"{name}"' for name in whole.assets if spellings[name.casefold()] > 1):
        notes.append(f"These differ only in letter case, and count as different: {listed(alike)}.")
    if whole.failure_mode is not None:
        unconfirmed = (whole.failure_mode != "") & (whole.outcome is None or whole.outcome < 0)
        if unconfirmed.any():
            notes.append(f"{unconfirmed.sum()} failure mode(s) have no outcome, and teach nothing.")
    return notes


def _late(whole: History, named: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The rows that are earlier than the one above them of the same asset."""
    rows = np.flatnonzero(named & ~np.isnat(whole.time))
    kept: Any = rows if len(rows) < len(named) else slice(None)
    asset, time = whole.asset[kept], whole.time[kept]
    # Rows that are grouped by asset already need no sorting.
    if np.count_nonzero(asset[1:] != asset[:-1]) >= np.count_nonzero(np.bincount(asset)):
        # NumPy sorts narrow integers by counting.
        order = np.argsort(asset.astype(np.min_scalar_type(len(whole.assets))), kind="stable")
        rows, asset, time = rows[order], asset[order], time[order]
    return rows[1:][(time[1:] < time[:-1]) & (asset[1:] == asset[:-1])]
