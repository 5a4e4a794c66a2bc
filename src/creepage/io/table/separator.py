"""Which mark separates the cells of a text file, and its lines as cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from creepage.core.errors import InputError
from creepage.io.table.cells import is_number
from creepage.io.table.kinds import TEXT, TYPED, Row, kind_of
from creepage.io.table.layout import SAMPLED_ROWS

SPACES = " "
NAMES = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", SPACES: "spaces"}

_INTEGER_PAIR = re.compile(r"\s*([-+]?\d+),(\d+)(?:[eE][-+]?\d+)?\s*")


def split_rows(data: bytes, separator: str, place: str = "", line: int = 1) -> Iterator[Row]:
    """A row for each line. Where a quoted cell holds line breaks, the later lines give empty rows.

    A stray quotation mark would swallow rows, so it is refused. `data` starts at this `line`.
    """
    lines = io.BytesIO(single_spaced(data) if separator == SPACES else data)
    texts = (line.decode(errors="ignore") for line in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    stray = '{}, line {}: a quotation mark (") is not closed; remove or close it.'
    done = 0
    try:
        for row in reader:
            wraps = reader.line_num - done - 1
            if wraps and any(_holds_rows(cell, separator, len(row)) for cell in row):
                raise InputError(stray.format(place, line + done))
            yield [cell.strip() for cell in row] or [""]
            yield from [[""]] * wraps
            done = reader.line_num
    except csv.Error:
        raise InputError(stray.format(place, line + done)) from None


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell of several lines is more than a wrapped name or remark."""
    lines = [[part.strip() for part in line.split(separator)] for line in cell.split("\n")[1:]]
    # A remark may hold the separator too, but seldom as often as a row does.
    parted = any(len(parts) >= (2 if '"' in cell else max(2, width)) for parts in lines[:2])
    numeric = any(is_number(part) for parts in lines[:2] for part in parts)
    return (numeric and (parted or cell.endswith("\n"))) or ((parted or numeric) and len(lines) > 5)


def single_spaced(data: bytes) -> bytes:
    """One space between cells, and none around them."""
    codes = np.frombuffer(b"\n" + data.replace(b"\t", b" "), np.uint8)
    codes = codes[1:][(codes[1:] != 32) | (codes[:-1] > 32)]
    return codes.tobytes().replace(b" \n", b"\n").rstrip(b" ")


def find_separator(lines: list[bytes], top: bytes, decimal: str | None, place: object) -> str:
    """The separator under which most of `lines` reads as numbers and dates, in even rows.

    A single column gets a separator that it does not hold. `top` is the start of the file.
    """
    text = b"".join(lines).decode(errors="ignore")
    absent = next((mark for mark in NAMES if mark not in text), "\t")
    candidates = [absent, *(mark for mark in NAMES if mark in text)]
    best = max(candidates, key=lambda mark: _score(lines, mark))
    return absent if best == "," and _commas_are_decimal(lines, top, decimal, place) else best


def _score(lines: list[bytes], separator: str) -> float:
    rows = [row for line in lines for row in split_rows(line[:2000], separator)]
    typed = sum(len(cell) + 1 for row in rows for cell in row if kind_of(cell) in TYPED)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    even = max(widths.values(), default=0)
    if separator != SPACES:
        return typed + even
    # Spaces also stand within names and dates, so they must explain most of the text.
    later = [cell for row in rows[len(rows) // 2 :] for cell in row]
    words = sum(len(cell) + 1 for cell in later)
    values = sum(len(cell) + 1 for cell in later if kind_of(cell) in TYPED)
    marked = sum(bool(re.search(rb"[;|]|,\s|\s,|,\D", line)) for line in lines)
    # Rows that begin with a value must split too, and not only the titles above them.
    split = [len(row) > 1 for row in rows if kind_of(row[0]) in TYPED]
    if 2 * values <= words or 2 * marked > len(lines) or 2 * sum(split) < len(split):
        return 0
    # Spaces would close up the empty cells between tabs, so they win only if tabs leave too much.
    cells = next(split_rows(lines[-1][:2000], "\t"), [])
    crowded = any(" " in c and kind_of(c) == TEXT and all(map(is_number, c.split())) for c in cells)
    return typed + even / 2 if len(cells) == 1 or crowded else 0


def _commas_are_decimal(lines: list[bytes], top: bytes, decimal: str | None, place: object) -> bool:
    """Whether lines such as `12,5` are one number each and not two."""
    numeric = [line.decode(errors="ignore") for line in lines if re.match(rb"\s*[-+]?\d", line)]
    pairs = [found for line in numeric if (found := _INTEGER_PAIR.fullmatch(line))]
    if not pairs or any("," in line and not _INTEGER_PAIR.fullmatch(line) for line in numeric):
        return False
    if decimal:
        return decimal == ","
    padded = any(re.match(r"0\d", pair[2]) or pair[1] == "-0" for pair in pairs)
    if padded or len(pairs) < 0.9 * len(numeric):
        return True
    heads = [line.decode() for line in islice(io.BytesIO(top), SAMPLED_ROWS)]
    first = next((i for i, line in enumerate(heads) if _INTEGER_PAIR.fullmatch(line)), 0)
    if above := [line for line in heads[:first] if line.strip()]:
        return "," not in above[-1]
    wholes = [int(found[1]) for line in heads if (found := _INTEGER_PAIR.fullmatch(line))]
    counts = len({b - a for a, b in pairwise(wholes)} - {0}) == 1
    if (counts and len(set(wholes)) == len(wholes)) or sum(len(p[2]) > 1 for p in pairs) >= 50:
        return False
    raise InputError(
        f'{place}: "{pairs[0][0].strip()}" may be one number or two; '
        "pass --decimal comma for one, or --decimal point for two."
    )
