"""LabVIEW measurement files: headers of their own around blocks of delimited text."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from creepage.core.errors import InputError
from creepage.core.options import ReadOptions
from creepage.core.recording import Channel, Recording
from creepage.core.samples import ArraySamples
from creepage.io.decoding import decode
from creepage.io.formats.rates import of_one_rate
from creepage.io.formats.table import filled_length, read_table_recording
from creepage.io.limits import whole_file
from creepage.io.metadata import simulated_flag, stated_rate_hz
from creepage.io.names import split_unit, stated_unit
from creepage.io.table import Table
from creepage.io.table.kinds import NUMBER, cell_at, column_kind
from creepage.io.table.text import parse_text
from creepage.io.timing import Timing, timing_of

_SPECIAL = re.compile(r"(?s)\*\*\*Start_Special\*\*\*.*?\*\*\*End_Special\*\*\*[^\n]*")
_NAMES_ROW = re.compile(r"\nX_Value([\t,])[^\n]*")
_NEXT_HEADER = re.compile(r"\n[A-Za-z*][\w*]{3,}[\t,]")
_DAY_S = 86400
_COARSE_STEP = 0.001
"""The share by which a rounded `Delta_X` may be off before that is flagged."""

Fields = dict[str, list[str]]


def read_lvm(path: Path, options: ReadOptions) -> Recording:
    text, encoding = decode(whole_file(path), options.encoding, path)
    text = _SPECIAL.sub(lambda found: "\n" * found[0].count("\n"), text.replace("\r\n", "\n"))
    if not (first := _NAMES_ROW.search(text)):
        return read_table_recording(path, options)
    separator = first[1]
    headers, bodies, plain = _segments(text, separator, path)
    marks = "".join(headers[0].get("Decimal_Separator", []) + headers[0].get("Delta_X", []))
    options = replace(options, decimal="," if "," in marks else ".", header_row=None)
    table = parse_text(plain, encoding, str(path), options, recorded=True)
    names = first[0].strip("\n").split(separator)
    channels, rates_hz, clocks = _channels(table, names, headers[0])
    if not channels:
        raise InputError(f"{path} holds no samples.")
    kept, rate_hz, flags = of_one_rate(channels, rates_hz, options)
    length = max(len(channels[i]) for i in kept)
    if clocks[kept[0]] is not None:
        timing = timing_of(clocks[kept[0]][:length], rate_hz)
    else:
        timing = _segment_timing(headers, bodies, rate_hz)
    promised = max((int(n) for n in headers[-1].get("Samples", []) if n.isdecimal()), default=0)
    if len(headers) > 1 and bodies[-1] < promised:
        flags["truncated"] = f"The last segment promises {promised:,} rows and has {bodies[-1]:,}."
    return timing.recording(
        channels=tuple(channels[i] for i in kept),
        format="LVM",
        encoding=encoding,
        flags={**table.flags, **flags, **simulated_flag([text[: first.start()]])},
        notes=(f"{len(headers):,} segment header(s).", table.notes[0]),
    )


def _segments(text: str, separator: str, path: Path) -> tuple[list[Fields], list[int], str]:
    """Each segment's header and row count, and the text with only one row of names left."""
    headers, counts, parts, at = [], [], [], 0
    names = list(_NAMES_ROW.finditer(text))
    for row, following in zip(names, [*names[1:], None], strict=True):
        rows = (line.split(separator) for line in text[at : row.start()].split("\n"))
        headers.append({cells[0]: cells[1:] for cells in rows})
        changed = (headers[-1].get(k) != headers[0].get(k) for k in ("Delta_X", "Y_Unit_Label"))
        if row[0] != names[0][0] or any(changed):
            raise InputError(
                f"{path}: segment {len(headers)} has other channels, units or another rate than "
                "the first; save them as separate files."
            )
        # Header lines are emptied and not removed, so that messages give true line numbers.
        parts.append("\n" * text.count("\n", at, row.start()) + ("\n" if at else row[0]))
        end = following.start() if following else len(text)
        header = _NEXT_HEADER.search(text, row.end(), end) if len(names) > 1 else None
        at = header.start() if header else end
        parts.append(text[row.end() : at])
        counts.append(parts[-1].rstrip("\n\t,").count("\n"))
    return headers, counts, "".join(parts)


def _channels(table: Table, names: list[str], fields: Fields) -> tuple[list, list, list]:
    """The filled channels, the stated rate of each, and its times if it has a column of them."""
    channels, rates_hz, clocks, starts_s, clock = [], [], [], [], None
    keys = ("Y_Unit_Label", "Delta_X", "X_Dimension", "X0", "Time")
    for column in table.columns:
        name, filled = cell_at(names, column.position - 1), column_kind(column.cells) == NUMBER
        if name == "X_Value":
            clock = table.numbers(column) if filled else None
        elif filled and name != "Comment":
            unit, step, axis, x0, time = (
                cell_at(fields.get(key, []), column.position - 2).replace(",", ".") for key in keys
            )
            if axis == "Frequency":
                raise InputError(f"{table.source} holds a spectrum, not a waveform.")
            values, unit_text = table.numbers(column), stated_unit(unit) or split_unit(name)[1]
            samples = ArraySamples(values[: filled_length(values)])
            channels.append(Channel(name or None, unit_text, samples))
            rates_hz.append(stated_rate_hz({"delta x": step}))
            clocks.append(clock)
            starts_s.append((0 if clock is None else clock[0], float(x0 or "nan"), _seconds(time)))
    # All three may state the same offset, so the first that tells the channels apart is taken.
    for own_s in np.transpose(starts_s):
        if np.ptp(own_s) > 0:
            own_s = (own_s - own_s[0] + _DAY_S / 2) % _DAY_S - _DAY_S / 2
            channels = [
                replace(c, start_s=s) for c, s in zip(channels, own_s.tolist(), strict=True)
            ]
            break
    return channels, rates_hz, clocks


def _seconds(time_of_day: str) -> float:
    parts = time_of_day.replace(",", ".").split(":")
    return float(np.array(parts, dtype=float) @ [3600, 60, 1]) if len(parts) == 3 else np.nan


def _segment_timing(headers: list[Fields], counts: list[int], rate_hz: float | None) -> Timing:
    """Without a column of times, only the clock in each header shows a pause."""
    timing, step = Timing(rate_hz), cell_at(headers[0].get("Delta_X", []), 0)
    if rate_hz is None:
        return timing
    digits = re.fullmatch(r"0[.,]0*([1-9]\d*)", step)
    rounded = digits and len(step) == 8 and 0.5 / int(digits[1]) > _COARSE_STEP
    if rounded and 10**6 % int(digits[1]):  # type: ignore[index]
        sentence = f"Delta_X is rounded to {step} s, so the rate is approximate; pass --rate."
        timing = timing.flagged({"rate_approximate": sentence})
    times_s = [_seconds(cell_at(header.get("Time", []), 0)) for header in headers]
    durations_s = np.array(counts[:-1]) / rate_hz
    lost_s = np.diff(times_s) % _DAY_S - durations_s
    gaps = lost_s > np.maximum(0.01, 0.05 * durations_s)
    return timing.with_gaps(np.cumsum(counts[:-1], dtype=int)[gaps], lost_s[gaps])
