"""Which asset each row of a table of readings belongs to, and where that asset stands.

Rows repeat a few labels, so all work is done on the distinct ones.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from creepage.core.errors import InputError
from creepage.core.text import listed
from creepage.io.history.columns import Columns
from creepage.io.history.events import lists_findings, unguarded
from creepage.io.names import key_of
from creepage.io.phases import PHASE_SETS, phase_of, phases_in
from creepage.io.table import Column, Table
from creepage.io.table.cells import MISSING, from_numpy, to_numpy
from creepage.io.table.dates import Times
from creepage.io.table.kinds import DATE, TEXT, column_kind

_KIND_BY_WORD = {
    **dict.fromkeys(("arrester", "arrestor", "surge arrester", "la"), "arrester"),
    **dict.fromkeys(("insulator", "string"), "insulator"),
    **dict.fromkeys(("machine", "generator", "motor", "stator"), "stator"),
}
_ENDINGS = ("id", "name", "no", "number", "tag")
_KIND_BY_COLUMN = {
    key_of(word + ending): kind
    for ending in (*_ENDINGS, "")
    for word, kind in _KIND_BY_WORD.items()
}
_SURE_COLUMNS = ("asset", "asset_id", "asset_name", "equipment", "equipment_id")
_ASSET_COLUMNS = (
    *_SURE_COLUMNS,
    *("id", "name"),
    *_KIND_BY_COLUMN,
    *(f"{word} {ending}" for word in ("asset", "equipment") for ending in _ENDINGS),
)
_SITE_COLUMNS = ("substation", "site", "station", "substation_name", "site_name", "plant")
_BAY_COLUMNS = ("bay", "bay_name", "bay_no", "feeder", "feeder_name")
_PHASE_COLUMNS = ("phase", "ph")
_JOINTS = " _-./:"
_BY_SITE = "One name occurs at several sites, so such assets are named with their site."
_BY_PHASE = "One name covers several phases, so each asset is named with its phase."


class Label(NamedTuple):
    """What a row says of its asset, or what all of an asset's rows say; "" where nothing."""

    name: str
    site: str
    bay: str
    phase: str
    kind: str

    def named(self, *words: str) -> Label:
        """Without a name, if it lacks one of the words."""
        return self._replace(name=" ".join(words) if all(words) else "")


def lists_assets(table: Table) -> bool:
    """True for a table of readings. A column "id" or "name" is not enough: recordings have them."""
    keys = {column.key for column in table.columns}
    if {"bay", "phase"} <= keys or not keys.isdisjoint(map(key_of, _SURE_COLUMNS)):
        return True
    bays = {*map(key_of, _BAY_COLUMNS)}
    worded = (c for c in table.columns if c.key in _KIND_BY_COLUMN and column_kind(c.cells) == TEXT)
    named = not keys.isdisjoint(bays) or any(worded)
    return named and any(column_kind(column.cells) == DATE for column in table.columns)


def kind_by_header(columns: Columns) -> str | None:
    """What a column such as `Generator` says that its assets are."""
    column = _labelling_columns(columns)[0]
    return _KIND_BY_COLUMN.get(column.key) if column else None


def read_labels(columns: Columns, required: bool) -> tuple[NDArray[np.integer], list[Label]]:
    """Each row's label. Without a column of names, site, bay and phase name it, or its line."""
    table, found = columns.table, _labelling_columns(columns)
    name, _, bay, phase, _ = found
    if (by_line := not (name or (bay and phase))) and required:
        table.require(*_ASSET_COLUMNS)
    coded = {column: table.categories(column) for column in found if column}
    codes = np.arange(len(table)) if by_line else _combined([own for own, _ in coded.values()])
    examples = np.empty(codes.max() + 1, np.intp)
    examples[codes] = np.arange(len(codes))
    fields = []
    for field, column in zip(Label._fields, found, strict=True):
        own, texts = coded[column] if column else (np.zeros(len(codes), np.int8), [""])
        fields.append(np.array(_spelt_alike(field, texts, table), object)[own[examples]].tolist())
    labels = list(map(Label, *fields, strict=True))
    if by_line:
        return codes, [a.named(f"line {line}") for a, line in zip(labels, table.lines, strict=True)]
    sited = any(label.site for label in labels)
    return codes, labels if name else [a.named(*[a.site] * sited, a.bay, a.phase) for a in labels]


def identify_assets(
    columns: Columns, codes: NDArray[np.integer], labels: list[Label], times: Times
) -> tuple[NDArray[np.intp], list[Label], list[str]]:
    """Each row's asset or -1, the assets by name, and notes on how they were told apart."""
    notes, sets = [], {}
    try:
        assets = _agreed(columns, codes, labels)
    except InputError:
        if shared := _at_several_sites(labels):
            labels = [a.named(a.site, a.name) if a.name in shared else a for a in labels]
            notes.append(_BY_SITE)
        phased = [label.named(label.name, label.phase) for label in labels]
        if _covers_phases(labels, phased, codes, times):
            labels, sets = phased, {a.name: b.name for a, b in zip(phased, labels, strict=True)}
            notes.append(_BY_PHASE)
        assets = _agreed(columns, codes, labels)
    for own in assets.values() if sets else ():
        assets[own.name] = own._replace(bay=own.bay or _bay_name(sets[own.name], own.site))
    if not sets and (bays := _join_sisters(assets)):
        notes.append(f"Sisters were found by their names, in {len(bays):,} bay(s): {listed(bays)}.")
    numbers = {name: number for number, name in enumerate(sorted(assets))}
    by_label = np.array([numbers.get(label.name, -1) for label in labels])
    return by_label[codes], [assets[name] for name in numbers], notes


def _labelling_columns(columns: Columns) -> tuple[Column | None, ...]:
    """One for each field of a label."""
    # "phase (deg)" is an angle, and "Generator (MW)" a load.
    find, sites = partial(columns.find, unitless=True), [*_SITE_COLUMNS, "location"]
    asset, bay, phase = find(*_ASSET_COLUMNS), find(*_BAY_COLUMNS), find(*_PHASE_COLUMNS)
    if not asset and not (bay and phase):
        if asset := find("feeder"):
            bay = None if bay is asset else bay
        elif asset := find("location"):
            sites.remove("location")
    return asset, find(*sites), bay, phase, columns.find("kind")


def _combined(codes: Sequence[NDArray[np.integer]]) -> NDArray[np.int64]:
    """One code for each combination that occurs, in the order of the rows."""
    keys = np.ravel_multi_index(codes, [own.max() + 1 for own in codes])
    return to_numpy(pc.dictionary_encode(from_numpy(keys)).indices, np.int64)


def _spelt_alike(field: str, texts: list[str], table: Table) -> list[str]:
    """One spelling for the texts of a field that mean the same."""
    if field == "name":
        # An accent may be one character or two.
        names = map(unguarded, texts) if lists_findings(table) else texts
        return [unicodedata.normalize("NFC", name) for name in names]
    texts = ["" if text.lower() in MISSING else text for text in texts]
    if field == "site":
        first: dict[str, str] = {}
        keys = (unicodedata.normalize("NFKC", text).casefold().rstrip(".,;") for text in texts)
        return list(map(first.setdefault, keys, texts, strict=True))
    if field == "phase":
        return [phase_of(text) or text.upper() for text in texts]
    return [text.upper() if field == "bay" else text.lower() for text in texts]


def _agreed(columns: Columns, codes: NDArray[np.integer], labels: list[Label]) -> dict[str, Label]:
    """The assets by name. Any of an asset's rows may state a field, and all must agree."""
    assets, found = dict[str, Label](), _labelling_columns(columns)
    for code, label in enumerate(labels):
        if not label.name or (known := assets.setdefault(label.name, label)) is label:
            continue
        for text, other, column in zip(label, known, found, strict=True):
            if text and other not in ("", text):
                place = columns.table.place(int(np.argmax(codes == code)), column)
                raise InputError(
                    f'{place}: "{text}" is given for the asset "{label.name}", '
                    f'and "{other}" on another row. Give each unit a name of its own.'
                )
        assets[label.name] = Label(*map(max, known, label, strict=True))
    return assets


def _at_several_sites(labels: list[Label]) -> set[str]:
    """Such names, provided that each of their rows says at which."""
    sites = defaultdict(set)
    for label in labels:
        sites[label.name].add(label.site)
    shared = {name for name, each in sites.items() if name and len(each - {""}) > 1}
    return set() if any("" in sites[name] for name in shared) else shared


def _covers_phases(labels: list[Label], phased: list[Label], codes: NDArray, times: Times) -> bool:
    """True where one name has several phases on one day, so that it names a set of units."""
    rows = np.array([label.name != "" for label in phased])[codes]
    days = np.unique(times[rows].astype("M8[D]"), return_inverse=True)[1] * len(labels)

    def visits(named: list[Label]) -> int:
        numbers = np.unique([label.name for label in named], return_inverse=True)[1]
        return len(np.unique(days + numbers[codes[rows]]))

    return visits(phased) > visits(labels)


def _join_sisters(assets: dict[str, Label]) -> list[str]:
    """Where no bay is stated, assets whose names differ only in their phase form one."""
    sets: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name, own in assets.items():
        for before, phase, after in () if own.bay else phases_in(name):
            stem = f"{before.rstrip(_JOINTS)} {after.lstrip(_JOINTS)}".strip()
            if stem and (not after or phase == own.phase):
                sets[own.site, own.kind, stem.upper()][phase] = name
    bays, known, stated = [], set(map(str.upper, assets)), dict(assets)
    for (site, _, stem), members in sets.items():
        phased = len(members) > 1 and all(stated[name].phase == p for p, name in members.items())
        whole = any(members.keys() == {*each} for each in PHASE_SETS)
        # Towers A to D and lines L1 to L4 are merely counted.
        last = members[max(members)].upper()
        counted = last.endswith(("C", "L3")) and last[:-1] + chr(ord(last[-1]) + 1) in known
        if phased or (whole and not counted):
            bays.append(_bay_name(stem, site))
            for phase, name in members.items():
                assets[name] = assets[name]._replace(
                    bay=bays[-1], phase=assets[name].phase or phase
                )
    return bays


def _bay_name(name: str, site: str) -> str:
    return name.upper().removeprefix(f"{site.upper()} ")
