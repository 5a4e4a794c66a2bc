"""Checks and threading that every transform shares."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from creepage.core.errors import InputError, UsageError
from creepage.core.machine import available_cores


def finite_array(values: ArrayLike, dtype: type[np.floating], least_samples: int) -> NDArray[Any]:
    """Contiguous real numbers whose last axis is time."""
    try:
        given = np.asarray(values)
    except ValueError:
        raise InputError("The windows differ in length; cut them to one length.") from None
    if given.dtype.kind not in "biuf":
        raise InputError(f"The samples must be real numbers, not {given.dtype}.")
    if given.ndim == 0 or given.shape[-1] < least_samples or given.size == 0:
        raise InputError(
            f"Windows of {least_samples} or more samples are needed, not the shape {given.shape}."
        )
    # Sums of squares must stay finite too. NaN fails both comparisons.
    limit = float(np.finfo(dtype).max) ** 0.4
    if not -limit < float(given.min()) <= float(given.max()) < limit:
        position = tuple(np.argwhere(~(np.abs(given, dtype=np.float64) < limit))[0].tolist())
        raise InputError(
            f"The sample at index {', '.join(map(str, position))} is {given[position]}; "
            f"every sample must be a finite number under {limit:.0e}."
        )
    return np.require(given, dtype, ["C", "W"])


def require_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name} must be a whole number from {least}, not {value!r}.")
    return int(value)


def in_threads(work: Callable[[slice], Any], count: int, step: int, n_jobs: int | None) -> None:
    """Call `work` on each `step` of `count` items. The steps do not depend on `n_jobs`."""
    parts = [slice(start, start + step) for start in range(0, count, step)]
    threads = available_cores() if n_jobs == -1 else require_count("n_jobs", n_jobs or 1)
    if min(threads, len(parts)) == 1:
        for part in parts:
            work(part)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, parts))


def rows_per_step(samples: int) -> int:
    """Enough rows to be worth a call, and few enough to stay in the processor's cache."""
    return max(1, 20_000 // samples)
