"""Cells to numbers, however people and programs spell them."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MISSING = (
    "",
    "-",
    "--",
    "---",
    "–",
    "—",
    "?",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "nan",
    "-nan",
    "null",
    "none",
    "nat",
)
"""Cells that say "no value", in lower case."""

_GROUPS = "['’ \u00a0\u202f\u2009]"
_NUMBER = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{other}]|{_GROUPS})\d{{2,3}})*(?:[{other}]|{_GROUPS})\d{{3}})"
    rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, other in (".,", ",.")
}
_INFINITE = r"[-+]?(?i:inf|infinity|∞)"
_ANY_NUMBER = re.compile("|".join([*_NUMBER.values(), _INFINITE, "(?i:-?nan)"]), re.ASCII)
_POINT, _COMMA = (re.compile(_NUMBER[mark], re.ASCII) for mark in ".,")


class BadCell(Exception):
    """A cell that cannot be converted. The table adds the place and the value."""

    def __init__(self, row: int, fault: str) -> None:
        self.row, self.fault = row, fault


def is_number(cell: str) -> bool:
    return len(cell) < 400 and _ANY_NUMBER.fullmatch(cell.replace("−", "-")) is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the unambiguous cells show; `1,234` shows none."""
    votes = sum(bool(_POINT.fullmatch(cell)) - bool(_COMMA.fullmatch(cell)) for cell in cells)
    return None if not votes else "." if votes > 0 else ","


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")


def first_true(mask: pa.ChunkedArray) -> int | None:
    row: int = pc.index(mask, True).as_py()
    return None if row < 0 else row


def without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = as_text(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(MISSING)), None, text)


def to_numbers(
    cells: pa.ChunkedArray, decimal: str | None, unit: str | None
) -> NDArray[np.float64]:
    if pa.types.is_temporal(cells.type):
        raise BadCell(first_true(cells.is_valid()) or 0, "is a date or a time, not a number")
    if not pa.types.is_string(cells.type):
        return _floats(cells)
    try:
        if decimal != ",":
            return _floats(cells)
        if not pc.any(pc.match_substring(cells, ".")).as_py():
            return _floats(pc.replace_substring(cells, ",", "."))
    except pa.ArrowInvalid:
        pass
    return _spelt_numbers(without_missing(cells), decimal, unit)


def _floats(cells: pa.ChunkedArray) -> NDArray[np.float64]:
    floats = cells.cast(pa.float64(), safe=False).fill_null(np.nan)
    return np.concatenate([np.empty(0), *(np.from_dlpack(chunk) for chunk in floats.chunks)])


def _spelt_numbers(
    text: pa.ChunkedArray, decimal: str | None, unit: str | None
) -> NDArray[np.float64]:
    """The slow path: stray spaces, grouped digits, a true minus, the column's unit repeated."""
    text = pc.replace_substring(pc.replace_substring(text, "−", "-"), "∞", "inf")
    if unit:
        text = pc.replace_substring_regex(text, rf"\s*\Q{unit}\E$", "")
    text = pc.utf8_ltrim(text, "'")
    point, comma = (pc.match_substring_regex(text, f"^(?:{_NUMBER[m]}|{_INFINITE})$") for m in ".,")
    if (row := first_true(pc.invert(pc.or_(point, comma)))) is not None:
        raise BadCell(row, "is not a number; correct it or leave the cell empty")
    only_point, only_comma = (
        first_true(pc.and_not(point, comma)),
        first_true(pc.and_not(comma, point)),
    )
    either = first_true(pc.and_(pc.and_(point, comma), pc.match_substring_regex(text, "[.,]")))
    mixed = only_point is not None and only_comma is not None
    if either is not None and (
        mixed or (decimal is None and only_point is None and only_comma is None)
    ):
        if mixed or first_true(pc.match_substring(text, ",")) is not None:
            raise BadCell(
                either,
                "may hold a decimal mark or a thousands mark; pass --decimal point or --decimal comma",
            )
    prefer_comma = (
        only_comma is not None if (only_point is None) != (only_comma is None) else decimal == ","
    )
    with_comma = comma if prefer_comma else pc.invert(point)
    text = pc.replace_substring_regex(text, _GROUPS, "")
    from_comma = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    return _floats(pc.if_else(with_comma, from_comma, pc.replace_substring(text, ",", "")))
