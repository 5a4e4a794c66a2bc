"""Cells to numbers, however people and programs spell them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from creepage.core.options import TableOptions

MISSING = (
    *("", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "null"),
    *("none", "nat", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
"""Cells that say "no value", in lower case."""

_GROUPS = "'\u2019 \u00a0\u202f\u2009"
_NUMBER = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})(?:[{mark}]\d*)?"
    rf"|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, group in ((".", f"[,{_GROUPS}]"), (",", f"[.{_GROUPS}]"))
}
_INFINITE = r"[-+]?(?i:inf|infinity|∞)"
_ANY_NUMBER = re.compile("|".join([*_NUMBER.values(), _INFINITE, "(?i:-?nan)"]), re.ASCII)
_POINT, _COMMA = (re.compile(_NUMBER[mark], re.ASCII) for mark in ".,")
AMBIGUOUS = "may hold a decimal or a thousands mark; pass --decimal point or --decimal comma"


class BadCell(Exception):
    """A cell that cannot be converted. The table adds the place and the value."""

    def __init__(self, row: int, fault: str) -> None:
        self.row, self.fault = row, fault


def is_number(cell: str) -> bool:
    plain = unicodedata.normalize("NFKC", cell[:400]).replace("−", "-")
    return _ANY_NUMBER.fullmatch(plain) is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the unambiguous cells show; `1,234` shows none."""
    votes = sum(bool(_POINT.fullmatch(cell)) - bool(_COMMA.fullmatch(cell)) for cell in cells)
    return None if not votes else "." if votes > 0 else ","


def stated_decimal(options: TableOptions) -> str | None:
    return {"point": ".", "comma": ","}.get(options.decimal or "", options.decimal)


# Arrow's own conversions import pandas, which takes longer than reading most files.
def from_numpy(values: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def to_numpy(cells: pa.ChunkedArray | pa.Array, dtype: type[np.number]) -> NDArray[Any]:
    """A copy of numbers among which there is no null."""
    chunks = (np.from_dlpack(chunk) for chunk in getattr(cells, "chunks", [cells]) if len(chunk))
    return np.concatenate([np.empty(0, dtype), *chunks], dtype=dtype)


def to_array(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, (offsets, b"".join(encoded))))


def to_mask(flags: pa.ChunkedArray) -> NDArray[np.bool_]:
    """False where null."""
    return to_numpy(pc.and_kleene(flags, flags.is_valid()).cast(pa.uint8()), np.uint8).view(bool)


def first_true(flags: pa.ChunkedArray) -> int | None:
    mask = to_mask(flags)
    return int(mask.argmax()) if mask.any() else None


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.coalesce(pc.utf8_trim_whitespace(cells.cast(pa.string())), to_array([""])[0])


def is_filled(cells: pa.ChunkedArray) -> NDArray[np.bool_]:
    if not pa.types.is_string(cells.type):
        return to_mask(cells.is_valid())
    return to_mask(pc.binary_length(as_text(cells)).cast(pa.bool_()))


def without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = as_text(cells)
    missing = pc.is_in(pc.utf8_lower(text), to_array(MISSING))
    return pc.if_else(missing, pa.nulls(1, pa.string())[0], text)


def to_numbers(
    cells: pa.ChunkedArray, decimal: str | None, unit: str | None
) -> NDArray[np.float64]:
    if pa.types.is_temporal(cells.type):
        raise BadCell(first_true(cells.is_valid()) or 0, "is a date or a time, not a number")
    if not pa.types.is_string(cells.type):
        return _floats(cells)
    for prepare in (lambda same: same, without_missing):
        text = prepare(cells)
        with suppress(pa.ArrowInvalid):
            if decimal != ",":
                return _floats(text)
            if first_true(pc.match_substring(text, ".")) is None:
                return _floats(pc.replace_substring(text, ",", "."))
    return _spelt_numbers(text, decimal, unit)


def _floats(cells: pa.ChunkedArray) -> NDArray[np.float64]:
    if cells.type != pa.float32() or cells.null_count:
        cells = cells.cast(pa.float64(), safe=False)
    if cells.null_count:
        cells = pc.coalesce(cells, from_numpy(np.array([np.nan]))[0])
    return to_numpy(cells, np.float64)


def _spelt_numbers(
    text: pa.ChunkedArray, decimal: str | None, unit: str | None
) -> NDArray[np.float64]:
    """The slow path: stray spaces, grouped digits, a true minus, the column's unit repeated."""
    text = pc.utf8_normalize(text, "NFKC")
    text = pc.replace_substring(pc.replace_substring(text, "−", "-"), "∞", "inf")
    if unit:
        spellings = re.sub("[uµμ]", "[uµμ]", re.escape(unit))
        text = pc.replace_substring_regex(text, rf"\s*(?:{spellings})$", "")
    text = pc.replace_substring_regex(text, r"""^'|^="(.*)"$""", r"\1")
    point, comma = (pc.match_substring_regex(text, f"^(?:{_NUMBER[m]}|{_INFINITE})$") for m in ".,")
    if (row := first_true(pc.invert(pc.or_(point, comma)))) is not None:
        wanted = f"a number in {unit}" if unit else "a number"
        raise BadCell(row, f"is not {wanted}; correct it or leave the cell empty")
    only_point, only_comma = to_mask(pc.invert(comma)), to_mask(pc.invert(point))
    # The column's own cells show its mark better than the rest of the file does.
    if only_point.any() != only_comma.any():
        decimal = "." if only_point.any() else ","
    if decimal is None:
        marked = to_mask(pc.match_substring_regex(text, "[.,]" if only_point.any() else ","))
        if (doubtful := marked & ~only_point & ~only_comma).any():
            raise BadCell(int(doubtful.argmax()), AMBIGUOUS)
    text = pc.replace_substring_regex(text, f"[{_GROUPS}]", "")
    from_comma = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    with_comma = comma if decimal == "," else pc.invert(point)
    return _floats(pc.if_else(with_comma, from_comma, pc.replace_substring(text, ",", "")))
