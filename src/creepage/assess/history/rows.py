"""Arithmetic on rows that are sorted by asset, for all assets at once."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Values = NDArray[np.float64]

DAY_S = 86_400
YEAR_S = 365.25 * DAY_S
OPENING = 3
"""The fewest first readings whose median survives one bad reading."""


class Runs:
    """Each asset's run of rows. A result by asset is -1, or NaN, where the asset has no row."""

    def __init__(self, asset: NDArray, count: int) -> None:
        self.asset, self.count = asset, count
        if len(asset) < 10 * count:
            self.size = np.bincount(asset, minlength=count)
        else:
            self.size = np.diff(np.searchsorted(asset, np.arange(count + 1)))
        self.start = self.size.cumsum() - self.size
        self.last = np.where(self.size > 0, self.start + self.size - 1, -1)

    @cached_property
    def position(self) -> Rows:
        """How many of its asset's rows come before each row."""
        return np.arange(len(self.asset)) - np.repeat(self.start, self.size)

    @cached_property
    def remaining(self) -> Rows:
        """How many come after it."""
        return np.repeat(self.last, self.size) - np.arange(len(self.asset))

    def where(self, mask: Mask) -> tuple[Rows, Runs]:
        """Those rows, and their runs."""
        rows = np.flatnonzero(mask)
        return rows, Runs(self.asset[rows], self.count)

    def ends(self, first: int, last: int) -> Rows:
        """So many of each asset's first and last rows; one may be named twice."""
        steps = np.arange(-last, first)
        rows = np.where(steps < 0, self.last[:, None] + 1, self.start[:, None]) + steps
        return rows[(rows >= self.start[:, None]) & (rows <= self.last[:, None])]

    def latest(self, mask: Mask) -> Rows:
        rows = np.flatnonzero(mask)
        found = pick(rows, np.searchsorted(rows, self.last, "right") - 1, -1)
        return np.where(found >= self.start, found, -1)

    def first(self, mask: Mask) -> Rows:
        rows = np.append(np.flatnonzero(mask), len(mask))
        found = rows[np.searchsorted(rows, self.start)]
        return np.where(found <= self.last, found, -1)

    def so_far(self, mask: Mask) -> Rows:
        """For each row, the last row of its asset up to it where `mask` held, or -1."""
        rows = np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))
        return np.where(rows >= self.start[self.asset], rows, -1)

    def streak(self, mask: Mask) -> Rows:
        """For how many rows `mask` has held without a break."""
        return np.arange(len(mask)) - np.maximum(self.so_far(~mask), self.start[self.asset] - 1)

    def highest(self, values: Values) -> Values:
        return self._reduced(np.fmax, values, np.nan)

    def lowest(self, values: Values) -> Values:
        return -self.highest(-values)

    def peak(self, values: Values) -> Rows:
        """The last row that has the highest value."""
        return self.latest(values == self.highest(values)[self.asset])

    def highest_so_far(self, values: Values) -> Values:
        """Complex numbers are ordered by their real part first, which keeps the assets apart."""
        pairs = np.column_stack([self.asset, np.fmax(values, -np.inf)]).view(np.complex128)
        found = np.maximum.accumulate(pairs[:, 0]).imag
        return np.where(found > -np.inf, found, np.nan)

    def total(self, values: NDArray) -> Values:
        return self._reduced(np.add, values, 0)

    def _reduced(self, how: np.ufunc, values: NDArray, empty: float) -> Values:
        found = np.full((*values.shape[:-1], self.count), empty, np.float64)
        found[..., self.size > 0] = how.reduceat(values, self.start[self.size > 0], axis=-1)
        return found

    def median(self, values: Values, most: int | None = None) -> Values:
        """Of all its rows, or of the first `most`."""
        if most is None:
            return medians(self.asset, self.position, values, self.count)
        asset = self.asset[rows := self.ends(most, 0)]
        return medians(asset, rows - self.start[asset], values[rows], self.count)


def medians(groups: NDArray, slots: NDArray, values: Values, count: int = 0) -> Values:
    """The lower median of each group, whose values each have a slot of their own."""
    table = np.full((slots.max(initial=0) + 1, max(count, groups.max(initial=-1) + 1)), np.nan)
    table[slots, groups] = values
    if len(table) != 3:
        return lower_median(table.T)
    # Most groups are the three phases of a bay, which need no sorting.
    one, two, three = table
    low = np.fmin(one, two)
    middle = np.maximum(low, np.minimum(np.maximum(one, two), three))
    return np.where(np.isnan(middle), np.fmin(low, three), middle)


def lower_median(table: Values) -> Values:
    """Of each row, ignoring NaN. It is always one of the values."""
    middle = np.maximum(table.shape[1] - np.count_nonzero(np.isnan(table), axis=1) - 1, 0) // 2
    return np.sort(table, axis=1)[np.arange(len(table)), middle]


def changes(*keys: NDArray) -> Mask:
    """True on the first row, and wherever any key differs from that of the row before."""
    changed = np.zeros(len(keys[0]), dtype=bool)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return changed


def runs_of(*keys: NDArray) -> Runs:
    """A run for each stretch of rows with equal keys."""
    starts = changes(*keys)
    return Runs(np.cumsum(starts) - 1, int(starts.sum()))


def indices(mask: Mask) -> list[int]:
    found: list[int] = np.flatnonzero(mask).tolist()
    return found


def pick(values: NDArray, rows: Rows, default: float = np.nan) -> NDArray:
    """`values[rows]`, with `default` where a row is -1."""
    if not values.shape[-1]:
        return np.full((*values.shape[:-1], *rows.shape), default)
    return np.where(rows >= 0, values.take(rows, axis=-1), default)
