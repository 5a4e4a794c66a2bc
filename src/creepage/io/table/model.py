"""A table whose cells are converted only when asked for, so that text stays as written."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from creepage.core.errors import InputError
from creepage.core.options import TableOptions
from creepage.core.text import encoding_hint
from creepage.io.names import key_of, split_unit
from creepage.io.table.cells import BadCell, as_text, to_numbers, to_numpy
from creepage.io.table.dates import Times, is_day_and_clock, to_times


@dataclass(frozen=True, eq=False)
class Column:
    position: int
    """Its place in the file, from 1."""
    cells: pa.ChunkedArray
    name: str | None = None
    """As written, such as `Total current (uA)`; None where the file has no header."""
    label: str = ""
    """The name as written, but without its unit."""
    key: str = ""
    """The name without case, spaces, underscores and unit, such as `totalcurrent`."""
    unit: str | None = None
    parts: tuple[Column | None, ...] = ()
    """Where it joins a column for each phase, one below the other: those columns."""

    def __str__(self) -> str:
        return f'column "{self.name}"' if self.name else f"column {self.position}"

    def named(self, name: str) -> Column:
        """Under this name. It keeps its unit, unless the name has one."""
        name = " ".join(name.split())
        label, unit = split_unit(name)
        unit = unit or self.unit
        return replace(self, name=name or None, label=label, key=key_of(label), unit=unit)


@dataclass(frozen=True, eq=False)
class Table:
    """Wherever a method takes a column, its name will do."""

    source: str
    format: str
    options: TableOptions
    decimal: str | None
    """The decimal mark that the file as a whole shows, if it does."""
    encoding: str | None = None
    columns: tuple[Column, ...] = ()
    lines: NDArray[np.integer] = field(default_factory=lambda: np.empty(0, int))
    """The line or sheet row, from 1, that each row came from. Empty rows are left out."""
    head: tuple[list[str], ...] = ()
    """The filled rows above the data, as written."""
    settings: Mapping[str, float | str] = field(default_factory=dict)
    """The `name: value` pairs among them."""
    notes: tuple[str, ...] = ()
    """How the file was read, for `inspect`. The first names the separator, or the sheet."""
    left_out: tuple[str, ...] = ()
    """Those of the notes that are about rows which are not in the table."""
    flags: Mapping[str, str] = field(default_factory=dict)
    unfinished: bool = False
    """Whether the text ends without a line break, as one that is still being written does."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def simulated(self) -> bool:
        return "simulated" in self.flags

    @property
    def row_word(self) -> str:
        return "line" if self.format == "text" else "row"

    def rows(self, part: slice) -> Table:
        columns = tuple(replace(column, cells=column.cells[part]) for column in self.columns)
        return replace(self, columns=columns, lines=self.lines[part])

    def find(self, *names: str) -> Column | None:
        """The column with the first of these names that the table has, in any spelling."""
        for key in map(key_of, names):
            if found := [c for c in self.columns if c.name and key in (c.key, key_of(c.name))]:
                return self.only(found)
        return None

    def only(self, found: Sequence[Column]) -> Column:
        """The first of the columns found under one name, which must be the only one."""
        if len(found) > 1:
            raise self.naming_error(
                f"{self.source}: columns {found[0].position} and {found[1].position} are both "
                f'named "{found[0].label}"; rename or remove one.'
            )
        return found[0]

    def require(self, *names: str) -> Column:
        if column := self.find(*names):
            return column
        written = ", ".join(f'"{c.name}"' for c in self.columns[:20] if c.name) or "not named"
        raise self.naming_error(
            f'{self.source} has no column "{names[0]}"; its columns are {written}. '
            "Rename one, map your names to ours with --columns FILE, or pass --header-row."
        )

    def naming_error(self, message: str) -> InputError:
        """For a fault in the names or units of columns, which may lie in the encoding."""
        return InputError(message + encoding_hint(self.encoding))

    def numbers(self, column: Column | str) -> NDArray[np.float64]:
        """The values in the column's own unit; NaN where a cell is empty or says n/a."""
        with self._converting(column) as own:
            return to_numbers(own.cells, self.decimal, own.unit)

    def times(
        self, column: Column | str, *, clock: Column | None = None, relative: bool = False
    ) -> Times:
        """As `datetime64[ns]`, NaT where empty. Times with an offset become UTC.

        `clock` holds the times of day. Such a column right beside the dates is found, whichever of
        the two is asked for. With `relative`, only the differences between the times need be right.
        """
        day = self._column(column)
        for left, right in () if clock else pairwise(self.columns):
            for pair in ((left, right), (right, left)):
                if not clock and day in pair and is_day_and_clock(pair[0].cells, pair[1].cells):
                    day, clock = pair
        with self._converting(day):
            times = to_times(day.cells, self.options.date_order, relative=relative)
        if clock is None:
            return times
        with self._converting(clock):
            of_day = to_times(clock.cells, None, relative=True) - np.datetime64(0, "s")
            if (undated := np.isnat(times) & ~np.isnat(of_day)).any():
                raise BadCell(int(undated.argmax()), "is a time of day without a date")
            if (dated := of_day > np.timedelta64(2, "D")).any():
                raise BadCell(int(dated.argmax()), "is not a time of day")
        return times.astype("M8[D]") + np.where(np.isnat(of_day), np.timedelta64(0, "s"), of_day)

    def text(self, column: Column | str) -> NDArray[Any]:
        """An object array of the cells as written, without outer spaces; "" where empty."""
        return self.meanings(column, str, dtype=object)

    def meanings(
        self, column: Column | str, meaning: Callable[[str], Any], dtype: Any, wanted: str = ""
    ) -> NDArray[Any]:
        """What each cell's text means. A meaning of None is an error: it should be `wanted`."""
        codes, texts = self.categories(column)
        meant = list(map(meaning, texts))
        with self._converting(column):
            if None in meant:
                raise BadCell(int(np.argmax(codes == meant.index(None))), f"should be {wanted}")
        values: NDArray[Any] = np.array(meant, dtype)[codes]
        return values

    def categories(self, column: Column | str) -> tuple[NDArray[np.int32], list[str]]:
        """`text` as an index into the distinct texts, which is quicker to group by."""
        encoded = pc.dictionary_encode(self._column(column).cells.cast(pa.string()), "encode")
        written = encoded.chunks[-1].dictionary
        codes = to_numpy(pa.chunked_array([chunk.indices for chunk in encoded.chunks]), np.int32)
        # A no-break space looks like any other, so it must not make a second name.
        plain = pc.dictionary_encode(pc.replace_substring(as_text(written), "\xa0", " "))
        if len(plain.dictionary) < len(written):
            codes = to_numpy(plain.indices, np.int32)[codes]
        return codes, plain.dictionary.to_pylist()

    def place(self, row: int, column: Column | str | None = None) -> str:
        """The file, line and column of a row counted from 0, to begin a message."""
        where = f"{self.source}, {self.row_word} {self.lines[row]}"
        if column is None:
            return where
        parts = (own := self._column(column)).parts or (own,)
        return f"{where}, {parts[row * len(parts) // len(self)] or own}"

    def _column(self, column: Column | str) -> Column:
        return self.require(column) if isinstance(column, str) else column

    @contextmanager
    def _converting(self, column: Column | str) -> Iterator[Column]:
        """Gives a bad cell its place and its value."""
        own = self._column(column)
        try:
            yield own
        except BadCell as bad:
            value = " ".join(str(own.cells[bad.row].as_py()).split())[:60]
            raise InputError(f'{self.place(bad.row, own)}: "{value}" {bad.fault}.') from None
