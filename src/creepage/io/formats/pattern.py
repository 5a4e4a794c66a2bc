"""A table that counts pulses by magnitude and phase, with or without labels on its axes."""

import re
from dataclasses import dataclass

import numpy as np

from creepage.core.errors import InputError
from creepage.core.pulses import Pattern
from creepage.core.recording import Channel, Recording
from creepage.core.samples import ArraySamples, Floats
from creepage.io.names import is_time_name, is_unit, split_unit
from creepage.io.table import Column, Table

_FEWEST_WINDOWS = 8  # Ours: a coarser table shows no pattern.
_MOST_WINDOWS = 2049  # 2,048 windows and their labels.
_NUMBER = r"\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_LABEL = re.compile(rf"[^\d-]*(-?{_NUMBER})(?:\s*(?:[-–]|to|\.\.)\s*({_NUMBER}))?\s*(\D*)")
_RATE = re.compile(r"(?i)\bpps\b|(pulses?|counts?|n) ?(/|per|a) ?s(ec(ond)?)?\b")


@dataclass(frozen=True, eq=False)
class _Axis:
    values: Floats
    unit: str = ""

    @property
    def is_cycle(self) -> bool:
        """Even steps over 360 degrees; the last label may repeat the first."""
        steps = np.diff(self.values)
        even = bool(np.ptp(steps) < 0.5 * steps.mean())
        return bool(even and -1.5 * steps.mean() < np.ptp(self.values) - 360 < 0.5 * steps.mean())


def pattern_in(table: Table) -> Pattern | None:
    """The table as a pattern, if it can be one: a block of numbers, none of them negative."""
    shape = len(table), len(table.columns)
    if not min(shape) >= 3 or not _FEWEST_WINDOWS <= max(shape) <= _MOST_WINDOWS:
        return None
    if is_time_name(table.columns[0].name or ""):
        return None
    titles = [" ".join(row) for row in table.head]
    corner, top, table = _header(table, titles)
    rows = [*map(str.split, titles), [column.name or "" for column in table.columns]]
    rows.append([str(column.cells[0].as_py()) for column in table.columns])
    if top is None and any(_are_damaged_labels(row, len(table.columns)) for row in rows):
        # To go on without them could shift the phase.
        return None
    first, *others = table.columns
    try:
        body = np.column_stack([table.numbers(column) for column in others])
    except InputError:
        return None
    side, leading = _side(table, first, titled=bool(corner))
    if side is None and leading is not None:
        body = np.column_stack([leading, body])
    counts = np.nan_to_num(body, posinf=-1)
    if (side is None and leading is None) or counts.min() < 0:
        return None
    if top is not None:
        top = _Axis(top.values[-counts.shape[1] :], top.unit)
        if len(top.values) < counts.shape[1]:
            return None
    phase_first = re.match(r"(?i)\W*(phase|angle|deg)", corner)
    if side and side.is_cycle and (phase_first or not (top and top.is_cycle)):
        counts, top, side = counts.T, side, top
    if counts.shape[1] < _FEWEST_WINDOWS:
        return None
    return _pattern(counts, top, side, _unit(corner), (corner, *titles))


def pattern_recording(pattern: Pattern, table: Table) -> Recording:
    """A row for each cell, so that `inspect` shows the ranges."""
    columns = {
        "magnitude": (pattern.unit or None, (pattern.lows + pattern.highs) / 2),
        "phase": ("deg", pattern.phases_deg),
        "count": (None, pattern.counts),
    }
    return Recording(
        channels=tuple(Channel(name, u, ArraySamples(v)) for name, (u, v) in columns.items()),
        rate_hz=None,
        format=table.format,
        pattern=pattern,
        flags=table.flags,
        notes=("It is a phase-resolved pattern: pulses counted by magnitude and phase.",),
        signal_index=0,
    )


def _pattern(
    counts: Floats, phase: _Axis | None, size: _Axis | None, unit: str, titles: tuple[str, ...]
) -> Pattern:
    rows, columns = counts.shape
    width_deg = 360 / columns
    phases = (np.arange(columns) + 0.5) * width_deg
    if phase and phase.is_cycle:
        width_deg, phases = float(np.diff(phase.values).mean()), phase.values
        # Labels on whole windows name their edges: the first if they begin at zero, else the last.
        if abs((phases[0] / width_deg + 0.5) % 1 - 0.5) < 0.25:
            phases = phases + width_deg / 2 * (-1 if abs(phases[0] / width_deg - 1) < 0.25 else 1)
    middles = np.arange(rows) + 0.5 if size is None else size.values
    order = np.argsort(middles)
    middles, counts = middles[order], counts[order]
    steps = np.diff(middles)
    edges = np.r_[middles[0] - steps[0] / 2, middles[:-1] + steps / 2, middles[-1] + steps[-1] / 2]
    if middles[0] == 0:
        edges = np.append(middles, middles[-1] + steps[-1])
    lows, highs = np.sort(np.abs([edges[:-1], edges[1:]]), axis=0)
    return Pattern(
        counts=counts.ravel(),
        phases_deg=np.tile(phases % 360, rows),
        width_deg=width_deg,
        lows=np.repeat(np.where(edges[:-1] * edges[1:] < 0, 0, lows), columns),
        highs=np.repeat(highs, columns),
        unit=(size.unit or unit) if size else "",
        per_second=any(map(_RATE.search, titles)),
        labelled=bool(size and phase and phase.is_cycle),
    )


def _header(table: Table, titles: list[str]) -> tuple[str, _Axis | None, Table]:
    """The corner's text, the labels beside it, and the table under them.

    A row of numbers may have been read as names, as a title or as data.
    """
    if table.columns[1].name:
        names = [column.name or "" for column in table.columns]
        return _corner(names[0]), _axis(names) or _axis(names[1:]), table
    count = len(table.columns) - 1
    for words in map(str.split, reversed(titles)):
        if len(words) >= count and (axis := _axis(words[-count:])):
            return " ".join(words[:-count]), axis, table
    cells = [str(column.cells[0].as_py()).strip() for column in table.columns]
    axis = _axis(cells) or _axis(cells[1:])
    if axis is None or len(table) < 4 or not _are_labels(axis.values):
        return "", None, table
    return _corner(cells[0]), axis, table.rows(slice(1, None))


def _are_damaged_labels(cells: list[str], columns: int) -> bool:
    """True for a row of numbers that rise or fall nearly throughout, as counts do not."""
    numbers = [float(c.replace(",", ".")) for c in cells if re.fullmatch(f"-?{_NUMBER}", c)]
    return bool(abs(np.sign(np.diff(numbers)).sum()) > 0.6 * columns)


def _corner(text: str) -> str:
    return "" if _LABEL.fullmatch(text) else text


def _side(table: Table, column: Column, *, titled: bool) -> tuple[_Axis | None, Floats | None]:
    """The first column as labels, or else as counts."""
    try:
        values = table.numbers(column)
    except InputError:
        return _axis(list(table.text(column))), None
    steps = np.diff(values)
    ordered = (steps > 0).all() or (steps < 0).all()
    if _are_labels(values) or _are_labels(values[::-1]) or (titled and ordered):
        return _Axis(values, column.unit or ""), None
    return None, values


def _axis(labels: list[str]) -> _Axis | None:
    """Labels such as `3.6`, `10 mV` or `0-5°`; a range stands for its middle."""
    values, unit = [], ""
    for label in labels:
        if not (found := _LABEL.fullmatch(label)):
            return None
        ends = [float(text.replace(",", ".")) for text in found.groups()[:2] if text]
        values.append(sum(ends) / len(ends))
        unit = found[3].strip(" ()[]")
    steps = np.diff(values)
    ordered = len(steps) > 1 and ((steps > 0).all() or (steps < 0).all())
    return _Axis(np.array(values), unit if is_unit(unit) else "") if ordered else None


def _are_labels(values: Floats) -> bool:
    """True for values that rise by even steps or by an even ratio, as counts do not."""
    steps = np.diff(values)
    if not (steps > 0).all():
        return False
    ratios = np.diff(np.log(values)) if values[0] > 0 else steps
    return any(np.ptp(each) < 0.4 * each.mean() for each in (steps, ratios))


def _unit(corner: str) -> str:
    """The magnitude's unit, from a corner such as `Magnitude (mV) \\ Phase (deg)`."""
    parts = [corner, *re.split(r"[\\/|]", corner), *re.findall(r"[(\[][^()\[\]]*[)\]]", corner)]
    units = (split_unit(part)[1] for part in parts)
    return next((u for u in units if (u and u[-1] in "VCA") or (u and u.startswith("dB"))), "")
