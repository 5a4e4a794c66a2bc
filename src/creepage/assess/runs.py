"""Counting along rows that are sorted into groups, for all groups at once."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Values = NDArray[np.float64]


def changes(values: NDArray) -> Mask:
    """True on the first row, and wherever a row differs from the one before."""
    changed = np.ones(len(values), dtype=bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def latest(mask: Mask) -> Rows:
    """The last row so far where `mask` held, or -1."""
    # In place: fresh arrays of a million rows cost more than the arithmetic.
    rows = np.arange(1, len(mask) + 1)
    rows *= mask
    np.maximum.accumulate(rows, out=rows)
    rows -= 1
    return rows


def first_rows(groups: NDArray) -> Rows:
    """The first row of each row's group."""
    starts = np.flatnonzero(changes(groups))
    return np.repeat(starts, np.diff(starts, append=len(groups)))


def streak(mask: Mask, first: Rows) -> Rows:
    """For how many rows of its group `mask` has held without a break."""
    rows, lengths = np.flatnonzero(mask), np.zeros(len(mask), dtype=np.intp)
    # This is the same all along an unbroken run, and larger in every later one.
    runs = rows - np.arange(len(rows)) + first[rows]
    lengths[rows] = rows - rows[first_rows(runs)] + 1
    return lengths


def totals_before(values: NDArray) -> NDArray:
    """`totals[stop] - totals[start]` is the sum of `values[start:stop]`."""
    return np.cumulative_sum(values, include_initial=True)


def pick(values: NDArray, rows: Rows, default: float = np.nan) -> NDArray:
    """`values[rows]`, with `default` where a row is -1."""
    return np.where(rows >= 0, values[rows] if len(values) else default, default)


def last_in_group(rows: Rows, at: Rows, first: Rows) -> Rows:
    """The position in sorted `rows` of the last one from `first` to `at`, or -1."""
    found = np.searchsorted(rows, at, side="right") - 1
    return np.where(pick(rows, found, -1) >= first, found, -1)


def last_so_far(mask: Mask, first: Rows) -> Rows:
    """`last_in_group` at every row, for the rows where `mask` holds."""
    totals = totals_before(mask)
    return np.where(totals[1:] > totals[first], totals[1:] - 1, -1)


def numbered(keys: NDArray) -> Rows:
    """A number from 0 for each distinct key. Hashing is several times quicker than sorting."""
    keys = np.ascontiguousarray(keys, dtype=np.int64)
    column = pa.Array.from_buffers(pa.int64(), len(keys), [None, pa.py_buffer(keys)])
    return np.from_dlpack(column.dictionary_encode().indices).astype(np.intp)


def only_with(groups: Rows, wanted: Mask) -> Rows:
    """The groups that have a wanted row; the others become -1."""
    kept = np.zeros(groups.max(initial=0) + 2, dtype=bool)
    kept[groups[wanted]] = True
    return np.where(kept[groups], groups, -1)


def lower_median(table: Values) -> Values:
    """Of each row, ignoring NaN. It is always one of the values."""
    ordered = np.sort(table, axis=1)
    middle = np.maximum((~np.isnan(table)).sum(axis=1) - 1, 0) // 2
    return ordered[np.arange(len(table)), middle]


def group_medians(groups: NDArray, values: Values, least: int = 2) -> Values:
    """The lower median of each row's group; NaN in group -1 and in groups under `least` rows."""
    medians = np.full(len(values), np.nan)
    rows = np.flatnonzero(groups >= 0)
    if not len(rows):
        return medians
    # Two quick sorts take less than half the time of one lexical sort.
    rows = rows[np.argsort(values[rows])]
    rows = rows[np.argsort(groups[rows] * len(rows) + np.arange(len(rows)))]
    starts = np.flatnonzero(changes(groups[rows]))
    sizes = np.diff(starts, append=len(rows))
    middle = values[rows[starts + (sizes - 1) // 2]]
    medians[rows] = np.repeat(np.where(sizes >= least, middle, np.nan), sizes)
    return medians
