"""Delimited text.

It is cut into pieces of whole lines, and the first piece shows the layout. Arrow parses every
piece. One that holds more than even rows of data is first tidied, row by row.
"""

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from creepage.core.errors import InputError
from creepage.core.options import TableOptions
from creepage.io.decoding import decode
from creepage.io.lazy import MOST_TABLE_COLUMNS
from creepage.io.limits import MOST_COLUMNS, require_within
from creepage.io.table.cells import (
    AMBIGUOUS,
    MISSING,
    decimal_mark,
    from_numpy,
    is_filled,
    is_number,
    stated_decimal,
)
from creepage.io.table.header import Header, find_header
from creepage.io.table.kinds import NUMBER, Row, cell_at
from creepage.io.table.layout import SAMPLED_ROWS, body_of
from creepage.io.table.model import Table
from creepage.io.table.separator import NAMES, SPACES, find_separator, single_spaced, split_rows

_PIECE_BYTES = 1 << 20  # Of the first, which holds the longest preamble. Later ones are larger.
_TIDIED_BYTES = 1 << 15  # Tidying is slow, so a larger piece is cut up to find what needs it.
_SAMPLED_BYTES = 200_000  # Examined for the layout; this bounds the time.
_MOST_WRAPS = 20  # Lines by which a piece grows to end outside a quoted cell.
_LEAST_COMPARED_ROWS = 8  # Fewer last rows show no format by which to tell a cut one.
_SPLIT_NUMBER = "Write decimals with a point, or quote them"
_QUOTED = re.compile(rb'(?<![^\s,;|])"(?:[^"]|""){0,300}+"')
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_FILLED = re.compile(rb"[^\s,;].*")
# There, a logger that lost power may have lost digits too, or joined two lines.
_NUL_IN_NUMBER = re.compile(rb"(?m)^.*[\d.]\0++[\d.].*")
_ROW_NAME = re.compile(rb"(?![-+.\d ]|(?i:nan|inf)\b)[^,;\t\n]{1,80}[,;\t]")
_LONG_ROW = re.compile(rb"(?:%b)? *(?:[-+.\deE]++[,;\t ] *+){128}" % _ROW_NAME.pattern)

_Rows = tuple[pa.Table | None, np.ndarray]
"""The data in a piece, and for each of its lines whether it gave a row."""


def read_text(path: Path, options: TableOptions, recorded: bool) -> Table:
    """A long file of plain rows is parsed straight from disk. Any other is decoded whole."""
    with path.open("rb") as file, suppress(InputError, ValueError):
        file.seek(-1, io.SEEK_END)
        if file.tell() > _PIECE_BYTES and file.read(1) == b"\n":
            file.seek(0)
            top = next(_pieces(file, _PIECE_BYTES))
            text, encoding = decode(top, options.encoding, path)
            if not _LONG_ROW.match(top.removeprefix(codecs.BOM_UTF8)):
                rest = (_plain(piece, encoding) for piece in _pieces(file))
                return parse_text(text, encoding, str(path), options, recorded, rest)
    text, encoding = decode(path.read_bytes(), options.encoding, path)
    return parse_text(text, encoding, str(path), options, recorded)


def _plain(piece: bytes, encoding: str) -> bytes:
    """Raises `ValueError` unless it can be parsed as it is."""
    if not piece.isascii():
        piece.decode("utf-8" if encoding.startswith("utf-8") else "ascii")
    if b"\0" in piece:
        raise ValueError("it holds NUL bytes")
    return piece


def parse_text(
    text: str,
    encoding: str | None,
    place: str,
    options: TableOptions,
    recorded: bool = False,
    rest: Iterable[bytes] = (),
) -> Table:
    """`rest` are the pieces that follow `text`, in UTF-8."""
    data, flags = _without_nuls(_unix(text.encode(errors="replace")).rstrip(b"\0\x1a"), place)
    data = _transposed(data) or data
    parser = _find_layout(data, place, options, recorded)
    # Only a long file gains by it, and one that fails is read again as text.
    parser, header = parser if rest else replace(parser, numbers=()), parser.header
    if (unfinished := not data.endswith(b"\n")) and recorded and parser.is_cut(data):
        data = data[: data.rfind(b"\n") + 1]
        line = _count(data) + 1
        flags["truncated"] = f"The file ends within line {line:,}, which is left out."
    cells, lines = parser.parse(chain(_pieces(_below(data, header.lines)), rest))
    how = f"Cells are separated by {NAMES[parser.separator]}"
    how = how if header.body.width > 1 else "One column"
    notes = (how + (", with decimal commas." if parser.decimal == "," else "."),)
    empty = Table(place, "text", options, parser.decimal, encoding, flags=flags, notes=notes)
    return replace(header.filled(empty, cells, lines), unfinished=unfinished)


def _find_layout(top: bytes, place: str, options: TableOptions, recorded: bool) -> _Parser:
    # Under --header-row, whatever stands above it has no say in the layout.
    below = next(_pieces(_below(top, (options.header_row or 1) - 1), _PIECE_BYTES), b"")
    lines = _sample(below)
    if any(line.count(b'"') % 2 for line in lines):
        lines = _sample(_QUOTED.sub(lambda cell: cell[0].replace(b"\n", b" "), below))
    decimal = stated_decimal(options)
    separator = find_separator(lines, below, decimal, place)
    widest = max((line.count(separator.encode()) for line in lines), default=0)
    if separator != SPACES:
        require_within(widest, MOST_COLUMNS, "columns", place, "save each signal as one column")
    sample = [row for line in lines for row in split_rows(line, separator)]
    if (body := body_of(sample)) is None:
        raise InputError(f"{place} has no rows of data.")
    rows = split_rows(top, separator, place)
    header = find_header(rows, body, options.header_row, place, spaced=separator == SPACES)
    data = list(filter(body.is_data, sample))
    values = {i: [cell_at(row, i) for row in data] for i, k in body.typed.items() if k == NUMBER}
    written = list(chain.from_iterable(islice(values.values(), 50)))
    decimal = decimal or decimal_mark(written)
    # Semicolons go with decimal commas, so there a point needs proof too.
    doubtful = next(filter(_THOUSANDS.fullmatch, written), None)
    if separator == ";" and doubtful and not decimal:
        raise InputError(f'{place}: "{doubtful}" {AMBIGUOUS}.')
    # Names such as 007 must stay as written, and serial dates and Unix times need every digit.
    numbers = tuple(
        index
        for index, cells in values.items()
        if header.unit_of(index) or (recorded and not re.match(r"\d{5}", "".join(cells[:1])))
    )
    return _Parser(place, header, separator, decimal, numbers)


@dataclass(frozen=True)
class _Parser:
    place: str
    header: Header
    separator: str
    decimal: str | None
    numbers: tuple[int, ...]
    """The columns that Arrow converts at once, which is quicker. The others stay text."""

    @property
    def width(self) -> int:
        """Rows may lack their last cells. Split at spaces, a title has any number of them."""
        named, usual = len(self.header.names), self.header.body.width
        return max(usual, named if self.separator != SPACES else min(named, usual + 20))

    def parse(self, pieces: Iterable[bytes]) -> tuple[list[pa.ChunkedArray], np.ndarray]:
        """The columns of the pieces below the header, and the line of each row."""
        tables, masks, line = [], [], self.header.lines + 1
        for piece, rows in self._parsed(pieces):
            if line == self.header.lines + 1 and self.header.names:
                first = next(split_rows(_unix(next(io.BytesIO(piece))), self.separator))
                self._require_fit(first, len(self.header.names), line)
            table, kept = rows or self._tidied(_unix(piece), line)
            tables += [table] if table else []
            masks.append(kept)
            line += len(kept)
        if not tables:
            raise InputError(f"{self.place} has no rows of data.")
        lines, kept = np.arange(self.header.lines + 1, line, dtype=np.uint32), np.concatenate(masks)
        return pa.concat_tables(tables).columns, lines if kept.all() else lines[kept]

    def is_cut(self, data: bytes) -> bool:
        """Whether the last cell stops short of the format of those above, as 1.5 for 1.5e-06."""
        lines = filter(bytes.strip, data[-_PIECE_BYTES:].rsplit(b"\n", SAMPLED_ROWS)[1:])
        rows = [row for line in lines for row in split_rows(line, self.separator)]
        rows = [*filter(self.header.body.is_data, rows[:-1]), *rows[-1:]]
        if len(rows) < _LEAST_COMPARED_ROWS or self.header.body.is_footer(rows[-1]):
            return False
        columns = ([cell_at(row, i) for row in rows] for i in reversed(range(self.width)))
        *above, last = next(
            (cells for cells in columns if all(cells[-_LEAST_COMPARED_ROWS:-1])), ["0"]
        )
        if re.fullmatch(r"[-+]?|[-+\d.,]+[eE][-+]?", last):
            return True
        for ending in (r"[eE][-+]?\d+$", r"[.,]\d\d+$"):
            cells = (*filter(lambda cell: cell.lower() not in MISSING, above), last)
            *lengths, own = (len("".join(re.findall(ending, cell))) for cell in cells)
            if len(set(lengths)) == 1 and own < lengths[0]:
                return "e" not in last.lower() or "E" in ending
        return False

    def _parsed(self, pieces: Iterable[bytes]) -> Iterator[tuple[bytes, _Rows | None]]:
        """Each piece with its rows, or else small parts of it, of which some need tidying."""
        for piece in pieces:
            if self.width == 1 and b'"' in piece:
                # pandas writes a missing value in a single column as "", and it is a sample.
                piece = re.sub(rb'(?m)^""\r?$', b"nan", piece)
            if rows := self._even(piece):
                yield piece, rows
            elif (parts := [*_pieces(io.BytesIO(piece), max(len(piece) // 8, _TIDIED_BYTES))])[1:]:
                yield from self._parsed(parts)
            else:
                yield piece, None

    def _even(self, piece: bytes) -> _Rows | None:
        """None unless each line is empty or an even row of data."""
        spaced = single_spaced(_unix(piece)) if self.separator == SPACES else piece
        try:
            table = self._arrow(spaced, self.header.body.width)
        except pa.ArrowInvalid:
            return None
        # Arrow takes a quotation mark after a space as part of the cell.
        if b'"' in piece and ((b" " in piece and b' "' in piece) or len(table) != _count(piece)):
            return None
        if self._is_all_data(table):
            return table, np.ones(len(table), bool)
        kept = np.any([is_filled(cells) for cells in table.columns], axis=0)
        table = table.take(from_numpy(np.flatnonzero(kept)))
        return (table, kept) if self._is_all_data(table) else None

    def _is_all_data(self, table: pa.Table) -> bool:
        """Whether each row has a value where the data is told from titles and comments."""
        if not (deciding := list(self.header.body.deciding)):
            return False
        if (cells := table[deciding[0]]).type == pa.float64():
            return not cells.null_count
        # In the order of text, empty cells and comments come first, and words last.
        return all(re.match(r" *[-+.]?\d", end or "") for end in pc.min_max(cells).as_py().values())

    def _tidied(self, piece: bytes, line: int) -> _Rows:
        text, kept, width = io.StringIO(), [], self.width
        writer = csv.writer(text, delimiter=self.separator)
        for number, row in enumerate(split_rows(piece, self.separator, self.place, line), line):
            kept.append(self.header.is_data(row[:width]))
            if kept[-1]:
                self._require_fit(row, width, number)
                writer.writerow(row[:width] + [""] * (width - len(row)))
        return self._arrow(text.getvalue().encode(), width) if any(kept) else None, np.array(kept)

    def _arrow(self, piece: bytes, width: int) -> pa.Table:
        """Rows of `width` cells. Further columns are left empty."""
        names, numbers = list(map(str, range(self.width))), set(map(str, self.numbers))
        mark, many = b'"' in piece and '"', pa.cpu_count() > 1
        size = max(_PIECE_BYTES, len(piece) // pa.cpu_count() + 1)
        return pyarrow.csv.read_csv(
            pa.BufferReader(piece),
            pyarrow.csv.ReadOptions(column_names=names[:width], use_threads=many, block_size=size),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                quote_char=mark,
                newlines_in_values=bool(mark),
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types={n: pa.float64() if n in numbers else pa.string() for n in names},
                null_values=[""],
                decimal_point=self.decimal or ".",
                include_columns=names,
                include_missing_columns=True,
            ),
        )

    def _require_fit(self, row: Row, width: int, line: int) -> None:
        """Refuse a row with a number beyond the last column, since its cells may have shifted."""
        if not cell_at(row, width) or row[0].startswith("#"):
            return
        split_number = self.separator == "," and any(
            re.fullmatch(r"[-+]?\d+", whole) and re.match(r"(?i)\d+(\.\d+)?(e|$)", part)
            for whole, part in pairwise(row)
        )
        if split_number or (is_number(row[width]) and any(map(is_number, row[:width]))):
            hint = _SPLIT_NUMBER if split_number else "Correct the line"
            fault = f"has {len(row)} cells where {width} are expected"
            raise InputError(f"{self.place}, line {line} {fault}. {hint}.")


def _pieces(file: BinaryIO, size: int = 0) -> Iterator[bytes]:
    """Whole lines of about `size` bytes, that end outside a quoted cell."""
    while piece := file.read(size or 4 * _PIECE_BYTES * pa.cpu_count()) + file.readline():
        for _ in range(_MOST_WRAPS):
            if b'"' not in piece or _count(piece, '"') % 2 == 0:
                break
            piece += file.readline()
        yield piece if piece.endswith(b"\n") else piece + b"\n"


def _count(data: bytes, mark: str = "\n") -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(mark)))


def _below(data: bytes, lines: int) -> BinaryIO:
    deque(islice(file := io.BytesIO(data), lines), maxlen=0)
    return file


def _unix(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _without_nuls(data: bytes, place: str) -> tuple[bytes, dict[str, str]]:
    """Also a flag, if lines had to be emptied."""
    if b"\0" not in data:
        return data, {}
    top, flags = data[:_SAMPLED_BYTES], {}
    if len(re.findall(rb"\0+", top)) > top.count(b"\n") + 1:
        raise InputError(
            f"{place} is neither plain text nor of a known kind. "
            "If it is UTF-16 text, pass --encoding utf-16-le."
        )
    if first := _NUL_IN_NUMBER.search(data):
        line = data.count(b"\n", 0, first.start()) + 1
        data, count = _NUL_IN_NUMBER.subn(b"", data)
        flags["damaged_rows"] = (
            f"{count:,} line(s) with NUL bytes in a number are left out, from line {line:,}."
        )
    return data.replace(b"\0", b""), flags


def _transposed(data: bytes) -> bytes | None:
    """A few rows of many numbers, all with a name in front or none, as columns."""
    lines = data.strip().split(b"\n", MOST_TABLE_COLUMNS) if _LONG_ROW.match(data) else []
    if not 0 < len(lines) <= MOST_TABLE_COLUMNS:
        return None
    marks = b";\t" if re.search(rb"[;\t]", data) else b","
    spaces = bytes.maketrans(marks, b" " * len(marks))
    names = [found[0] if (found := _ROW_NAME.match(line)) else b"" for line in lines]
    rows = [
        [name[:-1]] * bool(name) + line[len(name) :].translate(spaces).split()
        for name, line in zip(names, lines, strict=True)
    ]
    if len(set(map(len, rows))) > 1 or any(names) != all(names):
        return None
    return b"".join(b";".join(cells) + b"\n" for cells in zip(*rows, strict=True))


def _sample(data: bytes) -> list[bytes]:
    """Filled lines from all over the data, in order; every line if they are few."""
    if len(data) < _SAMPLED_BYTES and data.count(b"\n") <= 2 * SAMPLED_ROWS:
        return [line for line in data.split(b"\n") if line.strip()]
    lines: list[bytes] = []
    start, count = 0, SAMPLED_ROWS
    while len(lines) < count and (found := _FILLED.search(data, start)):
        lines.append(data[data.rfind(b"\n", 0, found.start()) + 1 : found.end()])
        count = min(count, max(4, _SAMPLED_BYTES // len(lines[-1])))
        start = data.find(b"\n", max(found.end(), len(data) * len(lines) // count)) + 1 or len(data)
    return lines
