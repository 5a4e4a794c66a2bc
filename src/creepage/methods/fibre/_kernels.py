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
    moved: NDArray[np.uint32],
    last: Singles,
    offset: Singles,
    out: Singles,
) -> None:
    """Unwrap over these pulses. `last` and `offset`, in turns, carry over to the next call.

    A row of `moved` is a column, then the near and the far sample that stand in for its own.
    """
    samples, columns, half = traces.shape[1], out.shape[1], taps.shape[1] - 1
    real, imag = np.empty(samples - 2 * half, np.float32), np.empty(samples - 2 * half, np.float32)
    turns, across = np.zeros(samples, np.float32), np.empty(columns, np.float32)
    far = turns[samples - columns :]
    for pulse in range(len(traces)):
        _field(traces[pulse], taps, real, imag)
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
    traces: Singles, taps: Singles, cell: int, before: Singles, out: NDArray[np.complex64]
) -> None:
    """Per pulse and cell, the sum of the field times the conjugate of the pulse before.

    `before` holds that earlier field and carries over to the next call.
    """
    count = before.shape[1]
    real, imag = np.empty(count, np.float32), np.empty(count, np.float32)
    dot, cross = np.empty(count, np.float32), np.empty(count, np.float32)
    old_real, old_imag = before[0], before[1]
    for pulse in range(len(traces)):
        _field(traces[pulse], taps, real, imag)
        for i in range(count):
            dot[i] = real[i] * old_real[i] + imag[i] * old_imag[i]
            cross[i] = imag[i] * old_real[i] - real[i] * old_imag[i]
        old_real, real, old_imag, imag = real, old_real, imag, old_imag
        for c in range(out.shape[1]):
            dots = crosses = np.float32(0)
            for i in range(c * cell, (c + 1) * cell):
                dots += dot[np.uint64(i)]
                crosses += cross[np.uint64(i)]
            out[pulse, c] = complex(dots, crosses)
    before[0], before[1] = old_real, old_imag
