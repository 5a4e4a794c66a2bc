"""Cells to times. Each spelling of a day is rewritten as ISO 8601, which pandas then reads.

Left to itself, pandas would guess day and month, cell by cell; here they are never guessed.
"""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from creepage.io.table.cells import BadCell, first_true, to_array, without_missing

Times = NDArray[np.datetime64]

# Understood alike by Python and by Arrow's RE2.
_STAMP = (
    r"(?is)^'?(?P<day>.*?)(?:(?:^|[\sT,_@;-]+)(?P<hour>\d{1,2})[:h](?P<minute>\d{2})"
    r"(?::(?P<second>\d{2}))?(?:[.,:](?P<fraction>\d{1,9})\d*)?\s*(?P<half>[ap])?(?:\.?m\.?)?"
    r"\s*(?:z|utc|gmt|uhr)?\s*(?:(?P<sign>[-+])(?P<zone>\d{2})(?::?(?P<zone_minute>\d{2}))?)?"
    r"(?:\s(?P<year>\d{4}))?)?$"
)
_MONTH_NAMES = """
    january januar janvier enero janeiro gennaio jänner, february februar février febrero fevereiro
    febbraio, march märz mrz mars marzo março, april avril abril aprile, may mai mayo maio maggio,
    june juni juin junio junho giugno, july juli juillet julio julho luglio, august août agosto,
    september septembre septiembre setembro settembre, october oktober octobre octubre outubro
    ottobre, november novembre noviembre novembro, december dezember décembre diciembre dezembro
    dicembre
"""
_MONTHS = {
    name[:length]: str(month)
    for month, names in enumerate(_MONTH_NAMES.split(","), 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_FILLER = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(of|de|at)\b|[年月日]"
)
_ISO_DAY = re.compile(r"(19|2[01])\d\d-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])")
_ELAPSED_DAYS = re.compile(r"(\d{1,4} days?)?")
_ORDERS = ("dmy", "mdy", "ymd")
_NOT_A_DATE = "is not a date; write it as 2024-01-31 or 2024-01-31 14:30"


def is_date(cell: str) -> bool:
    found = re.match(_STAMP, unicodedata.normalize("NFKC", cell))
    if found is None or (found["hour"] and _ELAPSED_DAYS.fullmatch(found["day"])):
        return found is not None
    return bool(_interpretations(f"{found['day']} {found['year'] or ''}".strip()))


def days_meant(text: str) -> set[datetime]:
    """The midnight of each day that a date could mean."""
    days = set()
    for day in _interpretations(text).values():
        with suppress(ValueError):
            days.add(datetime.fromisoformat(day))
    return days


def time_meant(text: str) -> datetime | None:
    """To the second, if it is beyond doubt."""
    try:
        time: datetime = to_times(pa.chunked_array([to_array([text])]), None).astype("M8[s]").item()
    except BadCell, ValueError:
        return None
    return time


def is_day_and_clock(days: pa.ChunkedArray, clocks: pa.ChunkedArray) -> bool:
    """Whether these columns begin with a date alone and a time of day alone."""
    day, clock = (str(cells[0].as_py()).strip()[:100] for cells in (days, clocks))
    found = re.match(_STAMP, clock)
    return bool(found and found["hour"] and not found["day"] and ":" not in day and is_date(day))


def to_times(cells: pa.ChunkedArray, order: str | None, *, relative: bool = False) -> Times:
    """As `datetime64[ns]`. `relative` is for a caller that needs only differences.

    A time of day alone is then enough, and so is a date whose order makes no difference.
    """
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return np.asarray(cells.cast(pa.timestamp("ns")))
    # Arrow reads what is ISO already, several times as fast.
    for prepare in (lambda same: same.cast(pa.string()), without_missing):
        text = prepare(cells)
        zoned = len(text) and re.search(r":.*[-+Z]", str(text[first_true(text.is_valid()) or 0]))
        with suppress(pa.ArrowInvalid):
            return np.asarray(text.cast(pa.timestamp("ns", "UTC" if zoned else None)))
    return _for_each_distinct(
        text.combine_chunks(), lambda each: _spelt_times(each, order, relative)
    )


def _for_each_distinct(texts: pa.Array, convert: Callable[[pa.Array], Times]) -> Times:
    """Converts each text once, however many rows have it."""
    encoded = pc.dictionary_encode(pc.utf8_trim_whitespace(texts))
    codes = np.asarray(encoded.indices.fill_null(-1))
    try:
        times = convert(encoded.dictionary)
    except BadCell as bad:
        raise BadCell(int(np.argmax(codes == bad.row)), bad.fault) from None
    return np.append(times.astype("M8[ns]"), np.datetime64("NaT", "ns"))[codes]


def _spelt_times(texts: pa.Array, order: str | None, relative: bool) -> Times:
    if pc.all(pc.match_substring_regex(texts, r"^(\d{5}|\d{9,19})([.,]\d*)?(e\+\d+)?$")).as_py():
        return _counted_times(np.asarray(pc.replace_substring(texts, ",", ".").cast(pa.float64())))
    stamps = pc.extract_regex(pc.utf8_normalize(texts, "NFKC"), _STAMP)

    def number(part: str) -> NDArray[np.int64]:
        return np.asarray(pc.utf8_lpad(stamps.field(part), 1, "0").cast(pa.int64()))

    def says(part: str, pattern: str) -> NDArray[np.bool_]:
        return np.asarray(pc.match_substring_regex(stamps.field(part), pattern))

    days = pc.binary_join_element_wise(stamps.field("day"), stamps.field("year"), " ")
    midnights = _for_each_distinct(days, lambda each: _midnights(each.to_pylist(), order, relative))
    clock = np.array([number("hour"), number("minute"), number("second")])
    # A spreadsheet shows 18:15:21.5 as 15:21.5.
    short = says("second", "^$") & says("fraction", ".")
    hours, minutes, seconds = np.where(short, np.roll(clock, 1, axis=0), clock)
    # Leap seconds, and loggers that round, write a 60th second.
    if (wrong := (hours > 24) | (minutes > 59) | (seconds > 60) | (number("zone") > 23)).any():
        raise BadCell(int(wrong.argmax()), "is not a time of day")
    hours = np.where(
        says("half", ".") & (hours <= 12), hours % 12 + 12 * says("half", "[pP]"), hours
    )
    ahead = (60 * number("zone") + number("zone_minute")) * np.where(says("sign", "-"), -1, 1)
    seconds += 60 * (60 * hours + minutes - ahead)
    nanoseconds = np.asarray(pc.utf8_rpad(stamps.field("fraction"), 9, "0").cast(pa.int64()))
    return midnights + seconds.astype("m8[s]") + nanoseconds.astype("m8[ns]")


def _counted_times(counts: NDArray[np.float64]) -> Times:
    """Excel's days, or Unix time in s, ms, µs or ns: for our century their sizes are far apart."""
    for zero, tick_s in ((25569, 86400), (0, 1), (0, 1e-3), (0, 1e-6), (0, 1e-9)):
        seconds = (counts - zero) * tick_s
        if ((seconds > 3e8) & (seconds < 4e9)).all():
            per_second, kind = (1e3, "M8[ms]") if zero else (1e6, "M8[us]")
            return np.rint(seconds * per_second).astype(np.int64).view(kind)
    raise BadCell(0, _NOT_A_DATE)


def _midnights(texts: list[str], order: str | None, relative: bool) -> Times:
    """In the one order of day and month that fits the whole column."""
    import pandas as pd

    if relative and all(map(_ELAPSED_DAYS.fullmatch, texts)):
        return np.array([int(text.partition(" ")[0] or 0) for text in texts], "M8[D]")
    meant, orders = list(map(_interpretations, texts)), [order] if order else list(_ORDERS)
    for row, (text, own) in enumerate(zip(texts, meant, strict=True)):
        if not own:
            raise BadCell(row, _NOT_A_DATE if text else "is a time of day without a date")
        if not (orders := [o for o in orders if o in own]):
            against = f"--date-order {order}" if order else "the dates above it"
            raise BadCell(row, f"has its day and month in another order than {against}")
    short = [text for text, own in zip(texts, meant, strict=True) if len(set(own.values())) > 1]
    # Dates with dots lead with the day, and those with slashes end in the year, if they can.
    if "dmy" in orders and all("." in text for text in short):
        orders = ["dmy"]
    elif len(orders) > 1 and all("/" in text for text in short):
        orders = [o for o in orders if o != "ymd"]
    spelt = ([own[o] for own in meant] for o in orders)
    choices = np.array([pd.to_datetime(iso, format="ISO8601", errors="coerce") for iso in spelt])
    if (impossible := np.isnat(choices).all(axis=0)).any():
        raise BadCell(int(impossible.argmax()), _NOT_A_DATE)
    days: Times = min(choices, key=np.ptp)
    next_day = relative and np.ptp(days) < np.timedelta64(len(texts), "D") and len(texts) <= 2
    if (doubtful := (choices != days).any(axis=0)).any() and not next_day:
        options = " or ".join(f"--date-order {o}" for o in orders)
        fault = f"is ambiguous: which is the day, which the month? Pass {options}"
        raise BadCell(int(doubtful.argmax()), fault)
    return days


def _interpretations(text: str) -> dict[str, str]:
    """The ISO day that `text` means under each order that it allows."""
    text = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1 \2 \3", _FILLER.sub(" ", text.lower()))
    numbers, words = re.findall(r"[0-9]+", text), re.findall(r"[^\W\d_]+", text)
    if len(text) > 40 or re.search(r"[^\w\s./,-]", text) or words[1:] or {*words} - _MONTHS.keys():
        return {}
    month_alone = re.fullmatch(r"\d{4}[-/]\d\d|\d\d?[-/]\d{4}", text)
    if month_alone or (words and len(numbers) == 2):
        numbers.sort(key=lambda number: len(number) == 4)
    if words:
        numbers.insert(-1, _MONTHS[words[0]])
    if (words or month_alone) and len(numbers) == 2 and len(numbers[1]) == 4:
        numbers.insert(0, "1")
    if len(numbers) != 3 or (not words and "," in text):
        return {}
    fixed = "dmy" if words or month_alone else "ymd" if len(numbers[0]) == 4 else None
    days = {o: _iso_day(**dict(zip(fixed or o, numbers, strict=True))) for o in _ORDERS}
    return {o: day for o, day in days.items() if _ISO_DAY.fullmatch(day)}


def _iso_day(d: str, m: str, y: str) -> str:
    century = "" if len(y) != 2 else "20" if y < "69" else "19"
    return f"{century}{y}-{m:0>2}-{d:0>2}"
