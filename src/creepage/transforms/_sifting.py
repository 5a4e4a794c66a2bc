"""The compiled sifting of empirical mode decomposition.

Mirrored ends and the stopping rule follow Rilling, Flandrin and Gonçalvès (2003). Rows of the knot
arrays are the maxima (0) and the minima (1). A spline's `work` has a column for each piece, and
rows for its width, its slope, the solver's ratio, and half its second derivative.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from creepage.core.compiled import kernel
from creepage.transforms._lanes import bits_above, load, store, trailing_zeros

_MOST_SIFTINGS = 1000
_FLAT = 1e-12
"""A step under this share of the largest sample is rounding, not a slope."""
_MIRRORED = 2
_WORD = 64
_STRIDE = 8
_CHECKED_AT_ONCE = 32
_OFFSETS = np.arange(_STRIDE, dtype=np.float64)
_NOTHING = np.zeros(_WORD)
_ONE = np.uint64(1)
_Pair = tuple[float, float]
# Counting references to the arrays would cost a short window as much as its arithmetic.
_inner = partial(kernel, _nrt=False)


@_inner()
def _find_extrema(
    x: NDArray, n: int, flat: float, at: NDArray, value: NDArray, count: NDArray
) -> bool:
    """Store the extrema after room for mirrored ones. True where the first is a maximum.

    A flat top counts once, at its middle. `x` repeats its last sample for a word past `n`.
    """
    start = 0
    while start < n - 1 and abs(x[start + 1] - x[start]) <= flat:
        start += 1
    rising_first = x[start + 1] > x[start]
    carry, side, found = np.uint64(rising_first), 0 if rising_first else 1, 0
    for base in range(0, n - 1, _WORD):
        steps = load(x, base + 1, _WORD) - load(x, base, _WORD)
        up = bits_above(steps, flat)
        level = ~(up | bits_above(-flat, steps))
        # Adding its first bit clears a level run, which thereby inherits the rise before it.
        up |= level & ~(level + ((up << _ONE | carry) & level))
        turns = up ^ (up << _ONE | carry)
        carry = up >> np.uint64(_WORD - 1)
        while turns:
            first = last = np.uintp(base) + trailing_zeros(turns)
            turns &= turns - _ONE
            while abs(x[first] - x[first - _ONE]) <= flat:
                first -= _ONE
            slot = np.uintp(_MIRRORED + (found >> 1))
            at[np.uintp(side), slot] = np.intp(first + last) * 0.5
            value[np.uintp(side), slot] = x[last]
            side, found = side ^ 1, found + 1
    count[0], count[1] = (found + rising_first) // 2, (found + 1 - rising_first) // 2
    return rising_first


@_inner()
def _mirror(
    end: float, height: float, near: int, inward: int, at: NDArray, value: NDArray, ends: NDArray
) -> None:
    """Add knots beyond one end, whose nearest extremum is on side `near`.

    `ends` holds each side's outermost and innermost slots, and the outermost are moved outward.
    """
    far = 1 - near
    outer = (ends[0, 0], ends[1, 0])
    axis, skipped = at[near, outer[near]], 1
    beyond = (height - value[far, outer[far]]) * (1 if near == 0 else -1) <= 0
    for side in range(2):
        spare = (ends[side, 1] - outer[side]) * inward
        deepest = min(_MIRRORED - 1 + (side == near), spare)
        if beyond or (2 * axis - at[side, outer[side] + deepest * inward] - end) * inward > 0:
            # The end is an extremum itself, or images in the nearest would not reach past it.
            axis, skipped = end, 0
            break
    for side in range(2):
        slot, source = outer[side], outer[side] + inward * (skipped if side == near else 0)
        wanted = _MIRRORED
        if beyond and side == far:
            slot, wanted = slot - inward, wanted - 1
            at[side, slot], value[side, slot] = end, height
        while wanted and (ends[side, 1] - source) * inward >= 0:
            slot, wanted = slot - inward, wanted - 1
            at[side, slot], value[side, slot] = 2 * axis - at[side, source], value[side, source]
            source += inward
        ends[side, 0] = slot


@_inner(inline="always")
def _eliminate(work: NDArray, i: int, ratio: float, bend: float) -> _Pair:
    """A forward step of Thomas's algorithm, at knot `i` + 1."""
    knot = np.uintp(i)
    before, after = work[0, knot], work[0, knot + _ONE]
    pivot = 1 / (2 * (before + after) - before * ratio)
    bend = (3 * (work[1, knot + _ONE] - work[1, knot]) - before * bend) * pivot
    work[2, knot + _ONE], work[3, knot + _ONE] = after * pivot, bend
    return after * pivot, bend


@_inner(inline="always")
def _substitute(work: NDArray, i: int, following: float) -> float:
    bend = work[3, np.uintp(i)] = work[3, np.uintp(i)] - work[2, np.uintp(i)] * following
    return float(bend)


@_inner()
def _prepare(at: NDArray, value: NDArray, work: NDArray) -> None:
    for i in range(len(at) - 1):
        work[0, i] = at[i + 1] - at[i]
        work[1, i] = (value[i + 1] - value[i]) / work[0, i]
    work[2, 0] = work[3, 0] = work[3, len(at) - 1] = 0.0


@_inner(fastmath={"contract"})
def _solve(upper: NDArray, upper_pieces: int, lower: NDArray, lower_pieces: int) -> None:
    """Both natural splines at once: each step waits for a division, and two wait as long as one."""
    most = max(upper_pieces, lower_pieces)
    upper_ratio = upper_bend = lower_ratio = lower_bend = 0.0
    for i in range(most - 1):
        if i < upper_pieces - 1:
            upper_ratio, upper_bend = _eliminate(upper, i, upper_ratio, upper_bend)
        if i < lower_pieces - 1:
            lower_ratio, lower_bend = _eliminate(lower, i, lower_ratio, lower_bend)
    upper_bend = lower_bend = 0.0
    for i in range(most - 1, 0, -1):
        if i < upper_pieces:
            upper_bend = _substitute(upper, i, upper_bend)
        if i < lower_pieces:
            lower_bend = _substitute(lower, i, lower_bend)


@_inner(fastmath={"contract"})
def _draw(at: NDArray, value: NDArray, work: NDArray, n: int, curve: NDArray) -> None:
    """A solved spline at samples 0 to `n`."""
    width, linear, cubic, bend = work[0], work[1], work[2], work[3]
    for i in range(len(at) - 1):
        linear[i] -= width[i] * (2 * bend[i] + bend[i + 1]) * (1 / 3)
        cubic[i] = (bend[i + 1] - bend[i]) / (3 * width[i])
    offsets, start = load(_OFFSETS, 0, _STRIDE), 0
    for i in range(len(at) - 1):
        stop = min(int(at[i + 1] + 1), n)
        # What runs past a piece's end is overwritten by the next piece.
        while start < stop:
            u = offsets + (start - at[i])
            store(curve, start, ((u * cubic[i] + bend[i]) * u + linear[i]) * u + value[i])
            start += _STRIDE
        start = max(stop, 0)


@_inner()
def _envelopes(
    at: NDArray,
    value: NDArray,
    left: NDArray,
    right: NDArray,
    work: NDArray,
    n: int,
    curves: NDArray,
) -> None:
    for side in range(2):
        knots = slice(left[side, 0], right[side, 0] + 1)
        _prepare(at[side, knots], value[side, knots], work[side])
    _solve(work[0], right[0, 0] - left[0, 0], work[1], right[1, 0] - left[1, 0])
    for side in range(2):
        knots = slice(left[side, 0], right[side, 0] + 1)
        _draw(at[side, knots], value[side, knots], work[side], n, curves[side])


@_inner()
def _is_balanced(upper: NDArray, lower: NDArray, n: int) -> bool:
    """The envelopes' mean is under 5% of their half-distance at 95% of samples, and 50% at all."""
    somewhat = 0
    for start in range(0, n, _CHECKED_AT_ONCE):
        far = 0
        for i in range(np.uintp(start), np.uintp(min(start + _CHECKED_AT_ONCE, n))):
            mean, amplitude = abs(upper[i] + lower[i]), abs(upper[i] - lower[i])
            somewhat += mean > 0.05 * amplitude
            far += mean > 0.5 * amplitude
        if far or somewhat > 0.05 * n:
            return False
    return True


@kernel()
def sift_rows(
    signals: NDArray, scales: NDArray, siftings: int, most: int, modes: NDArray, found: NDArray
) -> None:
    """Take modes from each row in turn, leaving its residue; `siftings` 0 stops by the rule."""
    n = signals.shape[1]
    slots = n // 2 + 2 * _MIRRORED + 2
    x, curves = np.empty(n + _WORD + 1), np.empty((2, n + _STRIDE))
    at, value, work = np.empty((2, slots)), np.empty((2, slots)), np.empty((2, 4, slots))
    count, left, right = np.empty(2, np.intp), np.empty((2, 2), np.intp), np.empty((2, 2), np.intp)
    upper, lower = curves[0], curves[1]
    for row in range(len(signals)):
        residue, flat = signals[row], _FLAT * scales[row]
        found[row] = 0
        while found[row] < most:
            for i in range(n):
                x[i] = residue[i]
            is_mode = False
            for _ in range(siftings or _MOST_SIFTINGS):
                store(x, n, load(_NOTHING, 0, _WORD) + x[n - 1])
                first = 0 if _find_extrema(x, n, flat, at, value, count) else 1
                if count[0] + count[1] < 3:
                    break
                is_mode = True
                for side in range(2):
                    left[side, 0] = right[side, 1] = _MIRRORED
                    left[side, 1] = right[side, 0] = _MIRRORED + count[side] - 1
                _mirror(0.0, x[0], first, 1, at, value, left)
                last = (first + count[0] + count[1] - 1) % 2
                _mirror(n - 1.0, x[n - 1], last, -1, at, value, right)
                _envelopes(at, value, left, right, work, n, curves)
                if not siftings and _is_balanced(upper, lower, n):
                    break
                for i in range(n):
                    x[i] -= 0.5 * (upper[i] + lower[i])
            if not is_mode:
                break
            mode = modes[row, found[row]]
            for i in range(n):
                mode[i] = x[i]
                residue[i] -= x[i]
            found[row] += 1
