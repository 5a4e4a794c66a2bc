"""A signal's statistics and its minimum-maximum outline, in one pass."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats, Samples, Scaled, spans

_WORKING_BYTES = 24 << 20  # More than the temporaries of a block, and under glibc's 32 MB limit.


@dataclass(frozen=True, eq=False)
class Survey:
    """Statistics of the finite samples, and the range of each tile of `tile` samples."""

    length: int
    missing: int
    first_missing: int | None
    mean: float
    deviation: float
    tile: int
    lows: Floats
    highs: Floats
    holed: NDArray[np.bool_]
    """Tiles that lack two or more samples in a row."""

    @property
    def rms(self) -> float:
        return float(np.hypot(self.mean, self.deviation))

    @property
    def minimum(self) -> float:
        return float(np.fmin.reduce(self.lows, initial=np.nan))

    @property
    def maximum(self) -> float:
        return float(np.fmax.reduce(self.highs, initial=np.nan))

    @property
    def peak(self) -> float:
        return max(abs(self.minimum), abs(self.maximum))

    @property
    def peak_tile(self) -> int:
        return int(np.nanargmax(np.fmax(self.highs, -self.lows)))

    def outline(self, points: int = 600) -> tuple[Floats, Floats, Floats]:
        """Sample index, lowest and highest value of at most `points` stretches."""
        starts = np.arange(0, len(self.lows), -(-len(self.lows) // points))
        return (
            starts * float(self.tile),
            np.fmin.reduceat(self.lows, starts),
            np.fmax.reduceat(self.highs, starts),
        )


def survey(samples: Samples) -> Survey:
    """Statistics of a signal that may hold NaN or infinity. It reads block by block."""
    if isinstance(samples, Scaled):
        return _scaled(survey(samples.source), samples.factor, samples.offset)
    # Once it has freed this much, glibc keeps the blocks' memory and stops faulting it in anew.
    np.empty(_WORKING_BYTES, np.uint8)
    length = len(samples)
    tile = max(1, min(length // 2000, 2048), length // 1_000_000)
    tiles = -(-length // tile)
    lows, highs, holed = np.empty(tiles), np.empty(tiles), np.zeros(tiles, bool)
    count, mean, scatter, first_missing = 0, 0.0, 0.0, None
    for first, last in spans(tiles, cost=tile):
        start = first * tile
        block = samples.read(start, min(last * tile, length))
        starts = np.arange(0, len(block), tile)
        low, high = np.minimum.reduceat(block, starts), np.maximum.reduceat(block, starts)
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            bad = ~np.isfinite(block)
            block = np.where(bad, np.nan, block)
            low, high = np.fmin.reduceat(block, starts), np.fmax.reduceat(block, starts)
            bad_before = start > 0 and not np.isfinite(samples.read(start - 1, start)[0])
            holed[first:last] = np.logical_or.reduceat(
                bad & np.append(bad_before, bad[:-1]), starts
            )
            if first_missing is None:
                first_missing = start + int(bad.argmax())
            block = block[~bad]
        lows[first:last], highs[first:last] = low, high
        if len(block):
            # Chan's update keeps a small ripple on a large offset exact.
            centred = block.astype(np.float64)
            block_mean = float(centred.mean())
            centred -= block_mean
            step, total = block_mean - mean, count + len(block)
            scatter += float(centred @ centred) + step * step * count * len(block) / total
            mean, count = mean + step * len(block) / total, total
    deviation = (scatter / max(count, 1)) ** 0.5
    return Survey(length, length - count, first_missing, mean, deviation, tile, lows, highs, holed)


def _scaled(stats: Survey, factor: float, offset: float) -> Survey:
    """Scaling the statistics spares a pass over the samples."""
    lows, highs = (stats.lows, stats.highs)[:: 1 if factor > 0 else -1]
    return replace(
        stats,
        mean=stats.mean * factor + offset,
        deviation=stats.deviation * abs(factor),
        lows=lows * factor + offset,
        highs=highs * factor + offset,
    )
