"""Compiled loops. They see finite float32 arrays only; their callers have checked them.

`fastmath` lets the compiler fuse and vectorise; no loop here depends on NaN or on exact order.
"""

import numpy as np
from numpy.typing import NDArray

from creepage.core.compiled import kernel

Singles = NDArray[np.float32]
_kernel = kernel(fastmath=True)

# A least-squares fit of arctan(t) / (2 pi t) as a polynomial in t^2, for t from 0 to 1.
_ARCTAN = np.array(
    [0.15915425, -0.05302406, 0.03150770, -0.02100180, 0.01257298, -0.00526866, 0.00105963],
    dtype=np.float32,
)


@_kernel
def _field(trace: Singles, taps: Singles, real: Singles, imag: Singles) -> None:
    """The beat's complex amplitude wherever the whole filter lies on the trace."""
    half, count = taps.shape[1] - 1, len(real)
    centre = trace[half:]
    for i in range(count):
        real[i] = taps[0, 0] * centre[i]
        imag[i] = 0
    for k in range(1, half + 1):
        later, earlier, even, odd = trace[half + k :], trace[half - k :], taps[0, k], taps[1, k]
        for i in range(count):
            real[i] += even * (later[i] + earlier[i])
            imag[i] += odd * (later[i] - earlier[i])


@_kernel
def _turns(real: Singles, imag: Singles, turns: Singles) -> None:
    """The angle in turns. The library's arctan2 does not vectorise."""
    for i in range(len(real)):
        x, y = abs(real[i]), abs(imag[i])
        t = min(x, y) / max(x, y, np.float32(1e-30))
        series = _ARCTAN[6]
        for k in range(5, -1, -1):
            series = series * (t * t) + _ARCTAN[k]
        angle = series * t
        angle = np.float32(0.25) - angle if y > x else angle
        angle = np.float32(0.5) - angle if real[i] < 0 else angle
        turns[i] = -angle if imag[i] < 0 else angle


@_kernel
def mean_power(traces: Singles, taps: Singles) -> Singles:
    count = traces.shape[1] - 2 * (taps.shape[1] - 1)
    real, imag = np.empty(count, np.float32), np.empty(count, np.float32)
    power = np.zeros(count, np.float32)
    for pulse in range(len(traces)):
        _field(traces[pulse], taps, real, imag)
        for i in range(count):
            power[i] += real[i] * real[i] + imag[i] * imag[i]
    power /= np.float32(len(traces))
    return power


@_kernel
def _add_moments(now: Singles, before: Singles, sums: Singles) -> None:
    """Rows of cosine, sine and value: their sums, then the products of their changes."""
    for row in range(3):
        for i in range(now.shape[1]):
            sums[row, i] += now[row, i]
    for row, one, other in ((3, 0, 0), (4, 1, 1), (5, 0, 1), (6, 0, 2), (7, 1, 2), (8, 2, 2)):
        total, a, b, old_a, old_b = sums[row], now[one], now[other], before[one], before[other]
        for i in range(len(total)):
            total[i] += (a[i] - old_a[i]) * (b[i] - old_b[i])


@_kernel
def moments_of(rows: Singles) -> Singles:
    """`_add_moments` over (pulses, 3, columns)."""
    sums = np.zeros((9, rows.shape[2]), np.float32)
    for pulse in range(len(rows)):
        _add_moments(rows[pulse], rows[max(pulse - 1, 0)], sums)
    return sums


@_kernel
def ellipse_moments(traces: Singles, taps: Singles) -> Singles:
    """`_add_moments` of twice the field's angle, and the inverse of its power."""
    count = traces.shape[1] - 2 * (taps.shape[1] - 1)
    real, imag = np.empty(count, np.float32), np.empty(count, np.float32)
    rows, sums = np.empty((2, 3, count), np.float32), np.zeros((9, count), np.float32)
    for pulse in range(len(traces)):
        _field(traces[pulse], taps, real, imag)
        now = rows[pulse % 2]
        cos, sin, inverse = now[0], now[1], now[2]
        for i in range(count):
            inverse[i] = np.float32(1) / (real[i] * real[i] + imag[i] * imag[i] + np.float32(1e-6))
        for i in range(count):
            cos[i] = (real[i] * real[i] - imag[i] * imag[i]) * inverse[i]
            sin[i] = np.float32(2) * real[i] * imag[i] * inverse[i]
        _add_moments(now, rows[max(pulse - 1, 0) % 2], sums)
    return sums


@_kernel
def nearest_bright(
    power: Singles, enough: Singles, offsets: NDArray[np.int64]
) -> NDArray[np.int64]:
    """For each sample, the first at these offsets that has enough power; else the brightest."""
    chosen = np.arange(len(power))
    for i in range(len(power)):
        for offset in offsets:
            if power[chosen[i]] >= enough[i]:
                break
            other = min(max(i + offset, 0), len(power) - 1)
            if power[other] > power[chosen[i]]:
                chosen[i] = other
    return chosen


@_kernel
def follow_gauge_phase(
    traces: Singles,
    taps: Singles,
    images: Singles,
    moved: NDArray[np.uint32],
    last: Singles,
    offset: Singles,
    out: Singles,
) -> None:
    """Unwrap over these pulses. `last` and `offset`, in turns, carry over to the next call.

    A row of `moved` is a column, then the near and the far sample that stand in for its own.
    `images` holds the real and imaginary share of each sample's conjugate to take away.
    """
    samples, columns, half = traces.shape[1], out.shape[1], taps.shape[1] - 1
    real, imag = np.empty(samples - 2 * half, np.float32), np.empty(samples - 2 * half, np.float32)
    turns, across = np.zeros(samples, np.float32), np.empty(columns, np.float32)
    far, along, athwart = turns[samples - columns :], images[0], images[1]
    for pulse in range(len(traces)):
        _field(traces[pulse], taps, real, imag)
        for i in range(len(real)):
            x, y = real[i], imag[i]
            real[i], imag[i] = x - along[i] * x - athwart[i] * y, y + along[i] * y - athwart[i] * x
        _turns(real, imag, turns[half:])
        for i in range(columns):
            across[i] = far[i] - turns[i]
        for k in range(len(moved)):
            across[moved[k, 0]] = turns[moved[k, 2]] - turns[moved[k, 1]]
        row = out[pulse]
        for i in range(columns):
            offset[i] -= np.rint(across[i] - last[i])
            last[i] = across[i]
            row[i] = np.float32(2 * np.pi) * (across[i] + offset[i])


@_kernel
def sum_cells(
    traces: Singles,
    taps: Singles,
    cell: int,
    before: Singles,
    out: NDArray[np.complex64],
    power: Singles,
) -> None:
    """Per pulse and cell, the sum of the field times the conjugate of the pulse before.

    `before` holds that earlier field and carries over to the next call. `power` takes the sums
    of the field's own square.
    """
    count = before.shape[1]
    real, imag = np.empty(count, np.float32), np.empty(count, np.float32)
    dot, cross = np.empty(count, np.float32), np.empty(count, np.float32)
    square = np.empty(count, np.float32)
    old_real, old_imag = before[0], before[1]
    for pulse in range(len(traces)):
        _field(traces[pulse], taps, real, imag)
        for i in range(count):
            dot[i] = real[i] * old_real[i] + imag[i] * old_imag[i]
            cross[i] = imag[i] * old_real[i] - real[i] * old_imag[i]
            square[i] = real[i] * real[i] + imag[i] * imag[i]
        old_real, real, old_imag, imag = real, old_real, imag, old_imag
        for c in range(out.shape[1]):
            dots = crosses = squares = np.float32(0)
            for i in range(c * cell, (c + 1) * cell):
                dots += dot[np.uint64(i)]
                crosses += cross[np.uint64(i)]
                squares += square[np.uint64(i)]
            out[pulse, c], power[pulse, c] = complex(dots, crosses), squares
    before[0], before[1] = old_real, old_imag
