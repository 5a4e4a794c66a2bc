"""When readings were taken; washings, replacements, and the findings of `diagnose --csv`."""

import re

import numpy as np
from numpy.typing import NDArray

from creepage.core.errors import InputError
from creepage.core.grade import Grade
from creepage.core.history import WASHING_S, Event
from creepage.core.units import parse_unit
from creepage.io.history.columns import Columns
from creepage.io.history.words import grade_ranks, marks
from creepage.io.table import Table
from creepage.io.table.cells import MISSING
from creepage.io.table.dates import Times

_OCCASIONS = ("test", "testing", "measurement", "reading", "inspection", "survey", "visit")
_DATES = (
    "date",
    *(name for word in _OCCASIONS for name in (f"{word} date", f"date of {word}")),
    *("date tested", "date measured", "tested on", "measured on"),
)
_TIMES = ("test time", "time of test", "measurement time")
TIME_COLUMNS = ("time", "date", "datetime", "timestamp", "date and time", *_TIMES, *_DATES, "year")
_YEAR = re.compile(r"(19|20)\d\d")
_MOST_ELAPSED_S = 1e10  # About 300 years.


def read_times(columns: Columns) -> Times:
    """Dates, years, a date with a time-of-day column, or elapsed time, counted from 1970."""
    table, column = columns.table, columns.require(*TIME_COLUMNS)
    if table.find(*_DATES) not in (None, column):
        filled = (text for text in table.categories(column)[1] if text.lower() not in MISSING)
        if all(re.match(r"\d\d?:", text) for text in filled):
            return table.times(columns.require(*_DATES), clock=column)
    unit = parse_unit(column.unit)
    if unit and unit.base == "s":
        seconds = table.numbers(column) * unit.factor
        if (far := np.abs(seconds) > _MOST_ELAPSED_S).any():
            raise InputError(f"{table.place(int(far.argmax()), column)} is over 300 years.")
        return np.round(seconds).astype("timedelta64[s]") + np.datetime64(0, "s")
    try:
        return table.times(column)
    except InputError:
        codes, texts = table.categories(column)
        if not all(_YEAR.fullmatch(text) for text in texts if text):
            raise
        return np.array(texts, dtype="datetime64[Y]").astype("datetime64[s]")[codes]


def lists_findings(table: Table) -> bool:
    """True for a table that `diagnose --csv` wrote: it has a method, a grade and a summary."""
    return {"method", "grade", "summary"} <= {column.key for column in table.columns}


def unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return re.sub(r"^'(?=\s*[-=+@])", "", text)


def marked_simulated(table: Table) -> bool:
    flags = table.find("flags") if lists_findings(table) else None
    return bool(flags and any("simulated" in t.split("; ") for t in table.categories(flags)[1]))


def read_events(columns: Columns, asset: NDArray, times: Times) -> list[Event]:
    table, events = columns.table, []
    if column := columns.find("washed", "washing", "last_washed", "washed_on", "wash_date"):
        if (dates := marks(table, column)).dtype == bool:
            dates = np.where(dates, times, np.datetime64("NaT", "s"))
        else:
            dates = dates + (dates == dates.astype("M8[D]")) * np.timedelta64(WASHING_S, "s")
        events += [Event(index, seconds, "washed") for index, seconds in _distinct(asset, dates)]
    # A replacement's yes stays with its row, since it may be filled down.
    if (column := columns.find("replaced")) and (dates := marks(table, column)).dtype != bool:
        events += [Event(index, seconds, "replaced") for index, seconds in _distinct(asset, dates)]
    if lists_findings(table):
        ranks, seconds = grade_ranks(table, table.require("grade")), _seconds(times)
        grades = {grade.rank: grade for grade in Grade}
        summary, method = table.text("summary"), table.text("method")
        action = table.text("action") if table.find("action") else [""] * len(table)
        basis = table.text("basis") if table.find("basis") else [""] * len(table)
        for row in np.flatnonzero(~np.isnat(times)):
            seen_by = f"{method[row]} {basis[row]}".strip()
            texts = unguarded(summary[row]), seen_by, unguarded(action[row])
            grade = grades.get(ranks[row])
            events.append(Event(int(asset[row]), int(seconds[row]), "recorded", grade, *texts))
    return sorted(events, key=lambda event: event.seconds)


def _distinct(asset: NDArray, dates: Times) -> list[list[int]]:
    """Each asset and time, once."""
    rows = ~np.isnat(dates)
    return np.unique(np.column_stack([asset[rows], _seconds(dates[rows])]), axis=0).tolist()


def _seconds(times: Times) -> NDArray[np.int64]:
    return times.astype("M8[s]").view(np.int64)
