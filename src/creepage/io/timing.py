"""From the time of each sample to a rate, gaps and segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from creepage.core.recording import Recording
from creepage.core.samples import Samples, spans

Times = NDArray[np.float64]

ASSUMED_SECONDS = {
    "time_assumed_seconds": "The time column states no unit and is taken as seconds; "
    "pass --rate if it is not."
}
_MOST_TIMES_KEPT = 1 << 21  # 16 MB; a longer time axis stays in its file.
_JITTER_STEPS = 0.45
"""How far from an even grid a stamp may lie. One lost sample puts some stamp 0.5 away."""
_LEAST_MEAN_RUN = 8  # Ours: with fewer samples between breaks, the times are uneven.


@dataclass(frozen=True)
class Timing:
    rate_hz: float | None = None
    times_s: Times | None = None
    segment_starts: tuple[int, ...] = ()
    flags: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def flagged(self, flags: dict[str, str]) -> Timing:
        return replace(self, flags=self.flags | flags)

    def recording(self, flags: Mapping[str, str], notes: Sequence[str], **fields: Any) -> Recording:
        """A recording with this timing; `fields` are its other fields."""
        timed = {**vars(self), "flags": {**flags, **self.flags}, "notes": (*notes, *self.notes)}
        return Recording(**timed, **fields)

    def with_gaps(self, starts: NDArray[np.integer], lost_s: Times) -> Timing:
        """`lost_s` is how much time is missing before each of these samples."""
        if not len(starts):
            return self
        sentence = (
            f"Time jumps ahead at {len(starts):,} place(s); the longest gap is "
            f"{lost_s.max():.4g} s, after sample {starts[lost_s.argmax()]:,}."
        )
        return replace(self, segment_starts=tuple(starts.tolist())).flagged({"gaps": sentence})


def timing_of(times_s: Times, stated_hz: float | None = None) -> Timing:
    """The rate, gaps and segments of these times. A stated rate that agrees is preferred."""
    known = np.isfinite(times_s)
    stamps = times_s if known.all() else times_s[known]
    if len(stamps) < 2 or (stamps[0] == stamps[-1] and np.ptp(stamps) == 0):
        return Timing(stated_hz, times_s)
    filled = times_s if stamps is times_s else _filled(times_s, known)
    falls = np.count_nonzero(filled[1:] < filled[:-1]) > np.count_nonzero(filled[1:] > filled[:-1])
    rising, starts = -filled if falls else filled, np.empty(0, np.intp)
    step, slack = _even_step(rising) or _rounded_step(rising) or (0.0, 0.0)
    if not step:
        step, slack, starts = _step_between_breaks(rising)
    if not step:
        return irregular_timing(times_s)
    lost_s = rising[starts] - rising[starts - 1] - step
    timing = _with_stated(Timing(rate_of(step), filled), stated_hz, slack)
    timing, flags = timing.with_gaps(starts[lost_s > 0], lost_s[lost_s > 0]), {}
    if falls:
        flags["time_reversed"] = "Time runs downwards; samples are in file order."
    if len(back := starts[lost_s <= 0]):
        flags["segments"] = (
            f"Time restarts or repeats at {len(back):,} place(s), first after sample "
            f"{back[0]:,}; the parts are kept apart."
        )
    return replace(timing, segment_starts=tuple(starts.tolist())).flagged(flags)


def irregular_timing(times_s: Times) -> Timing:
    steps = np.diff(times_s[np.isfinite(times_s)])
    sentence = f"The time steps range from {steps.min():.4g} to {steps.max():.4g} s."
    return Timing(None, times_s, flags={"irregular_time": sentence})


def timing_of_unitless(times: Samples, stated_hz: float | None, name: str) -> Timing:
    """Time in no stated unit is in seconds, unless it counts in whole numbers."""
    if stated_hz is not None:
        timing = timing_of_stored(times, 1.0, stated_hz)
        return Timing(stated_hz) if "rate_mismatch" in timing.flags else timing
    head = times.read(0, min(len(times), 1 << 16))
    head = head[np.isfinite(head)]
    if len(head) < 3 or (head == np.rint(head)).all():
        return Timing(notes=(f"Time in {name} has no stated unit, so it gives no rate.",))
    return timing_of_stored(times).flagged(ASSUMED_SECONDS)


def timing_of_stored(times: Samples, factor: float = 1.0, stated_hz: float | None = None) -> Timing:
    """As `timing_of`, but a long time axis is checked in blocks and not kept."""
    count = len(times)
    if count <= _MOST_TIMES_KEPT:
        return timing_of(np.multiply(times.read(0, count), factor, dtype=np.float64), stated_hz)
    first = float(times.read(0, 1)[0])
    step = (float(times.read(count - 1, count)[0]) - first) / (count - 1)
    if step > 0 and all(_on_grid(times, a, b, first, step) for a, b in spans(count)):
        return _with_stated(Timing(rate_of(step * factor)), stated_hz, 0.0)
    return _timing_in_parts(times, factor, stated_hz)


def _timing_in_parts(times: Samples, factor: float, stated_hz: float | None) -> Timing:
    """Overlapping parts, which must all show one rate."""
    bounds = np.linspace(0, len(times) - 1, 2 + len(times) // _MOST_TIMES_KEPT, dtype=int).tolist()
    rates_hz: list[float] = []
    starts: list[int] = []
    for start, stop in pairwise(bounds):
        part = timing_of(np.multiply(times.read(start, stop + 1), factor, dtype=np.float64))
        rates_hz.append(part.rate_hz or 0)
        if not rates_hz[-1] or abs(rates_hz[-1] / rates_hz[0] - 1) > 1e-3:
            return Timing(flags={"irregular_time": "The time steps are uneven."})
        starts += [start + offset for offset in part.segment_starts]
    timing = _with_stated(Timing(float(np.median(rates_hz)), None, tuple(starts)), stated_hz, 0.0)
    if not starts:
        return timing
    sentence = f"Time jumps at {len(starts):,} place(s), first after sample {starts[0]:,}."
    return timing.flagged({"gaps": sentence})


def rate_of(step_s: float) -> float:
    """Without the rounding noise that would show 5000 Hz as 4999.999999999999."""
    return float(f"{1 / step_s:.12g}")


def _with_stated(timing: Timing, stated_hz: float | None, slack: float) -> Timing:
    if not (stated_hz and timing.rate_hz):
        return timing
    error = abs(stated_hz / timing.rate_hz - 1)
    if error <= max(slack, 1e-4):
        return replace(timing, rate_hz=stated_hz)
    sentence = f"The times give {timing.rate_hz:.6g} Hz, not the stated {stated_hz:.6g} Hz."
    return timing.flagged({"rate_mismatch": sentence}) if error > 0.01 else timing


def looks_like_seconds(values: NDArray[np.floating]) -> bool:
    """True for evenly rising values that are not whole, which by convention are seconds."""
    values = values[np.isfinite(values)].astype(np.float64, copy=False)
    if len(values) < 3 or (values == np.rint(values)).all():
        return False
    timing = timing_of(values)
    # A slow, coarsely quantised signal also rises in stairs, but seldom in so many even ones.
    stairs = int(np.count_nonzero(np.diff(values))) + 1
    enough = stairs == len(values) or stairs >= 10
    return timing.rate_hz is not None and "time_reversed" not in timing.flags and enough


def is_counter(values: NDArray[np.floating], least: int = 3) -> bool:
    """Whole numbers that rise by one step, but for a few jumps."""
    values = values[np.isfinite(values)]
    if len(values) < least or not (values == np.rint(values)).all():
        return False
    steps = np.diff(values)
    return not len(steps) or bool(np.mean(steps == max(1, np.median(steps[:99]))) >= 0.9)


def _filled(times: Times, known: NDArray[np.bool_]) -> Times:
    """Missing stamps interpolated, and at the ends continued at the mean step."""
    index = np.arange(len(times))
    at, stamps = index[known], times[known]
    step = (stamps[-1] - stamps[0]) / (at[-1] - at[0])
    return np.interp(index, at, stamps - at * step) + index * step


def _on_grid(times: Samples, start: int, stop: int, first: float, step: float) -> bool:
    values = times.read(start, stop)
    slack = _JITTER_STEPS * step + 2 * float(np.spacing(np.abs(values).max()))
    return bool(np.abs(values - (first + step * np.arange(start, stop))).max() <= slack)


def _deviation(times: Times, step: float) -> float:
    """The range of the times about a line of this slope. Small blocks stay in the cache."""
    blocks = (np.arange(a, b, 1.0) * step - times[a:b] for a, b in spans(len(times), cost=8))
    return float(np.ptp([(block.min(), block.max()) for block in blocks]))


def _even_step(times: Times) -> tuple[float, float] | None:
    """The step, and its relative uncertainty, of times on one grid with at most some jitter."""
    span = float(times[-1] - times[0])
    step = span / (len(times) - 1)
    deviation = _deviation(times, step)
    if step > 0 and deviation < _JITTER_STEPS * step:
        return step, deviation / span
    return None


def _rounded_step(times: Times) -> tuple[float, float] | None:
    """The step of even times that were written with too few digits, or as float32."""
    steps = np.diff(times)
    if steps.min() < 0 or np.count_nonzero(steps) < 3:
        return None
    span, largest = float(times[-1] - times[0]), float(steps.max())
    changes = np.flatnonzero(steps)
    repeats = len(changes) < len(steps)
    if 0 < len(steps) - len(changes) <= 2:
        return None
    if repeats:
        # With a fixed count of significant digits, the stairs grow with the time itself.
        resolution = min(largest, max(float(steps[changes].min()), float(np.abs(times).max()) / 99))
        step = _slope(changes + 0.5, (times[changes] + times[changes + 1]) / 2)
    else:
        resolution, step = largest - float(steps.min()), _slope(np.arange(len(times)) * 1.0, times)
        # Steps of one and two may be lost rows. Rounding gives many, and by a digit or a bit.
        many = np.count_nonzero(steps > largest - resolution / 2) > max(2, 0.02 * len(steps))
        powers = np.log(max(resolution, 1e-300)) / np.log([10, 2])
        rounded = many and np.abs(powers - np.rint(powers)).min() < 1e-3
        if resolution > (1.01 if rounded else 0.9) * steps.min():
            return None
    if resolution < span / 2 and _deviation(times, step) <= 1.05 * resolution + repeats * step:
        return step, resolution / span
    return None


def _slope(x: NDArray[np.floating], y: Times) -> float:
    x = x - x.mean()
    return float(x @ (y - y[0]) / (x @ x))


def _step_between_breaks(times: Times) -> tuple[float, float, NDArray[np.intp]]:
    """The step within even runs and where each later run starts; a step of 0 if there is none."""
    steps = np.diff(times)
    typical = float(np.median(steps))
    if typical > 0:
        broken = np.abs(steps - typical) > 0.55 * typical
    else:
        broken = (steps < 0) | (steps > 1.5 * np.median(np.abs(steps[steps != 0])))
    starts = np.flatnonzero(broken) + 1
    # Many breaks in a row are another rate.
    in_a_row = (starts[_LEAST_MEAN_RUN:] - starts[:-_LEAST_MEAN_RUN] == _LEAST_MEAN_RUN).any()
    if in_a_row or len(starts) * _LEAST_MEAN_RUN > len(times):
        return 0.0, 0.0, starts
    step = float(steps[~broken].mean())
    slack = max(step, 1.5 * float(steps[~broken].max()) if typical <= 0 else 0.0)
    drift = np.cumsum(np.where(broken, 0.0, steps - step))
    if step <= 0 or np.ptp(drift) > max(2 * slack, 0.002 * step * len(times)):
        return 0.0, 0.0, starts
    return step, slack * (len(starts) + 1) / (step * len(times)), starts
