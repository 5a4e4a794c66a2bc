"""What people write beside their readings: weather, status, yes and no, grades and causes."""

import re
from math import nan

import numpy as np
from numpy.typing import NDArray

from creepage.core.errors import InputError
from creepage.core.grade import Grade
from creepage.io.history.columns import Columns
from creepage.io.table import Column, Table
from creepage.io.table.cells import MISSING

_REMARKS = ("remarks", "remark", "comments", "comment", "notes", "note", "observations")
_YES = ("yes", "y", "true", "t", "1", "1.0", "x", "✓", "replaced", "washed", "new", "wet", "rain")
_NO = (*MISSING, "no", "n", "false", "f", "0", "0.0", "dry")
_MARKS = dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, 0)
_FAILED = re.compile(r"\b(fail|invalid|error|bad|fault|over ?range|overload|overflow)")
_PAPERS_WORDS = ("normal", "attention", "slight", "abnormal", "emergency")
_RANKS = dict.fromkeys(MISSING, -1) | {
    spelling.lower(): grade.rank
    for grade in Grade
    for word in (grade.label, _PAPERS_WORDS[grade.rank])
    for spelling in (grade, word, f"{grade} {word}")
}
_WET = re.compile(r"\b(rain|drizzl|shower|storm|thunder|fog|mist|snow|sleet|dew|wet|damp)")
_DRY = re.compile(r"\b(dry|sun|clear|fine|fair|cloud|overcast)")
_DENIED = re.compile(r"\b(no|not|without) \w+")
_WET_WORD = re.compile(
    r"\b(rain(s|y|ing|ed|fall)?|drizzl\w+|showers?|(thunder|rain|snow)storms?|stormy|fog(gy)?"
    r"|misty?|snow(y|ing|fall)?|sleet|dew|wet|damp|downpour)\b"
)
_NOT_NOW_OR_NOT_WEATHER = re.compile(
    r"\b(no|not|\w+n t|never|nil|none|without|free|after|before|since|until|prior|post|pre|earlier"
    r"|later|ago|last|previous|yesterday|overnight|tomorrow|next|if|when|expected|forecast|likely"
    r"|possibl[ey]|maybe|risk|suspect\w*|stopped|ended|postponed|delayed|cancell?ed|season|sheds?"
    r"|caps?|covers?|guards?|shields?|hoods?|gauge|point|type|damaged?|ingress|inside|internal\w*"
    r"|water|cloth|rag|paint|wash\w*|clean\w*)\b|\?|\b(wet|fog|rain) test"
)
_DRY_WORD = r"(dry|sunny|clear|fine|fair|cloudy|overcast)"
_DRY_CLAUSE = re.compile(
    rf"((weather|sky|partly|hot|cold|warm|and) )*{_DRY_WORD}"
    rf"( ({_DRY_WORD}|weather|sky|day|and|hot|cold|warm|windy))*"
)


def marks(table: Table, column: Column) -> NDArray:
    """Yes and no as booleans, or else dates."""
    texts = {text.lower() for text in table.categories(column)[1]}
    if texts <= _MARKS.keys() or not all(len(text) >= 6 for text in texts - set(MISSING)):
        wanted = "yes, no, or a date in every filled cell"
        return table.meanings(column, lambda text: _MARKS.get(text.lower()), bool, wanted)
    return table.times(column)


def grade_ranks(table: Table, column: Column) -> NDArray[np.int8]:
    """-1 where a cell is empty."""
    wanted = "a grade from A to E, or empty"
    return table.meanings(column, lambda text: _RANKS.get(text.lower()), np.int8, wanted)


def failure_mode(text: str) -> str:
    mode = " ".join(text.lower().replace("_", " ").split())
    return "" if mode in (*_NO, "healthy", "normal", "ok") else mode


def has_failed(status: str) -> float:
    return 1.0 if _FAILED.search(_plain_words(status)) else nan


def wetness(columns: Columns) -> list[NDArray[np.float64]]:
    """From each column that tells: above 0 if the surface was wet, 0 if dry, NaN if unclear."""
    table, wet = columns.table, []
    if column := columns.find("rain", "rainfall", "precipitation", "wet"):
        try:
            wet.append(table.numbers(column))
        except InputError:
            known, wanted = _MARKS | dict.fromkeys(MISSING, nan), "yes, no or an amount"
            wet.append(table.meanings(column, lambda text: known.get(text.lower()), float, wanted))
    if column := columns.find("weather", "weather_condition", "weather_conditions"):
        wet.append(table.meanings(column, _wet_by_weather, float))
    for column in (column for name in _REMARKS for column in columns.named(name)):
        if not np.isnan(told := table.meanings(column, _wet_by_remark, float)).all():
            columns.used.add(column)
            wet.append(told)
    return wet


def _plain_words(text: str) -> str:
    """In lower case, without punctuation, and without what is denied."""
    return _DENIED.sub("", re.sub(r"[\W_]+", " ", text.lower()))


def _wet_by_weather(text: str) -> float:
    words = _plain_words(text)
    return 1.0 if _WET.search(words) else 0.0 if _DRY.search(words) else nan


def _wet_by_remark(text: str) -> float:
    """From a free remark, in which only a clause that states the present weather counts."""
    text = text.lower()
    if not (_WET_WORD.search(text) or _DRY.search(text)):
        return nan
    clauses = [re.sub(r"[^\w?]+", " ", part).strip() for part in re.split(r"[,;.()]| - ", text)]
    wet = [clause for clause in clauses if _WET_WORD.search(clause)]
    if any(not _NOT_NOW_OR_NOT_WEATHER.search(clause) for clause in wet):
        return nan if re.search(r"\bdr(y|ied|ying)\b", _plain_words(text)) else 1.0
    return 0.0 if any(map(_DRY_CLAUSE.fullmatch, clauses)) else nan
