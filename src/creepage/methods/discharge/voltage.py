"""The test voltage: its value at each pulse, its level in time, and its steps and sweeps.

The constants are ours, and were checked on simulated ramps and stepped tests.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from creepage.core.recording import Recording
from creepage.core.samples import Floats, spans
from creepage.dsp.mains import Mains
from creepage.dsp.quality import CheckedSignal
from creepage.dsp.streams import decimate, frames, read_padded
from creepage.dsp.survey import survey
from creepage.methods.discharge.quantities import METER_S, detector_readings, largest_repeated
from creepage.methods.discharge.train import PulseTrain

_SAMPLES_PER_CYCLE = 128  # Kept after decimation; the peak is then right to 0.1%.
_LIST_WINDOW_S = 0.1  # Over which a list's instantaneous voltages give one level.
_MOST_RIPPLE = 0.1  # Of a direct voltage, peak to peak. A dead channel's offset has more noise.

TOLERANCE = 0.02
"""A voltage within this share of a stated one counts as that voltage."""
_LEAST_SWING = 0.1  # Of the highest voltage. A smaller range is a steady test.
_SHORTEST_S = 0.5  # A shorter record is no ramp.
_MOST_LEVELS = 20_000  # Examined for steps; this bounds the time.
_HELD_WITHIN = 0.01  # Of the highest voltage: the scatter within a step.
_TURN = 0.05  # Of the highest voltage: the least reversal that ends a sweep.
_SHORTEST_HOLD_S = 0.8  # Nearly the meter's averaging time.
_STEP_S = 0.01  # Between the readings on a sweep.
_CYCLE_S = 0.02  # At 50 Hz.
_LONGEST_SWEEP_S = 1000  # A longer sweep is read as 200 steps.


@dataclass(frozen=True, eq=False)
class VoltageLevel:
    """The voltage's peak over √2, against time."""

    times_s: Floats
    values: Floats
    unit: str
    continuous: bool
    """False where the voltage is known at the pulses only."""
    began_quietly: bool = False
    """True where a list's times show that the record began well before its first pulse."""
    stated: bool = False
    """True where the user gave the voltage, and the record does not show it."""

    def at(self, times_s: Floats | float) -> Floats:
        return np.asarray(np.interp(times_s, self.times_s, self.values))


def sampled_voltage(
    voltage: CheckedSignal, mains: Mains, times_s: Floats, scale: float
) -> tuple[Floats, VoltageLevel]:
    """A voltage channel at these times, and its level in each cycle."""
    factor = max(1, int(voltage.rate_hz / (_SAMPLES_PER_CYCLE * mains.frequency_hz)))
    slow, slow_hz = decimate(voltage.samples, factor), voltage.rate_hz / factor
    cycle = min(len(slow), int(np.ceil(slow_hz / mains.frequency_hz)))
    extremes = [(rows.min(axis=1), rows.max(axis=1)) for _, rows in frames(slow, cycle, cycle)]
    lows, highs = np.concatenate(extremes, axis=1)
    middles_s = (np.arange(len(lows)) + 0.5) * cycle / slow_hz
    level = VoltageLevel(middles_s, scale * (highs - lows) / 8**0.5, voltage.unit, continuous=True)
    places = np.clip((times_s * voltage.rate_hz - (factor - 1) / 2) / factor, 0, len(slow) - 1)
    volts = np.empty(len(places))
    for start, stop in spans(len(slow)):
        inside = slice(*np.searchsorted(places, [start, stop]))
        values = read_padded(slow, start, stop + 1)
        volts[inside] = np.interp(places[inside], np.arange(start, stop + 1), values)
    return scale * (volts - np.median(highs + lows) / 2), level


def has_direct_voltage(recording: Recording) -> bool:
    """True for a DC test whose voltage channel stands far above its own noise and ripple."""
    if recording.mains_hz != 0 or (channel := recording.voltage()) is None:
        return False
    _, lows, highs = survey(channel.samples).outline(100)
    steady = highs - lows < _MOST_RIPPLE * np.abs(highs + lows) / 2
    return bool(steady.mean() > 0.5)


def listed_voltage(
    times_s: Floats | None, voltages: Floats, phases_deg: Floats | None, unit: str
) -> tuple[Floats | None, VoltageLevel | None]:
    """The voltage at each pulse and its level, from a list's column of RMS or instant values.

    The column is instantaneous if it is ever negative, or jumps from row to row.
    """
    known = np.isfinite(voltages)
    if not known.any() or not voltages[known].any():
        return None, None
    # Without times the rows stand in for them, which serves to find a steady level.
    times_s = np.arange(len(voltages)) * _LIST_WINDOW_S / 20 if times_s is None else times_s
    wave = None if phases_deg is None else 2**0.5 * np.sin(np.radians(phases_deg))
    steps = np.abs(np.diff(voltages[known]))
    jumpy = len(steps) >= 20 and np.median(steps) > 0.02 * np.median(voltages[known])
    if voltages[known].min() >= 0 and not jumpy:
        level = VoltageLevel(times_s[known], voltages[known], unit, continuous=False)
        return None if wave is None else level.at(times_s) * wave, level
    if not known.all():
        return None, None
    if wave is None:
        return voltages, None
    windows = np.unique(times_s // _LIST_WINDOW_S, return_inverse=True)[1]
    weights = np.bincount(windows, wave**2)
    # Pulses at the zero crossing say nothing of the amplitude.
    telling = weights > 0.3
    values = np.abs(np.bincount(windows, wave * voltages))[telling] / weights[telling]
    middles_s = np.bincount(windows, times_s * wave**2)[telling] / weights[telling]
    return voltages, VoltageLevel(
        middles_s, values, unit, continuous=False
    ) if telling.any() else None


@dataclass(frozen=True)
class Stretch:
    """A voltage step, if `held`; otherwise a sweep in one direction."""

    start_s: float
    stop_s: float
    held: bool
    """Otherwise the voltage sweeps one way."""


@dataclass(frozen=True, eq=False)
class Curve:
    """The largest repeated magnitude against voltage in one stretch. A step has one point."""

    stretch: Stretch
    times_s: Floats
    voltages: Floats
    magnitudes: Floats


@dataclass(frozen=True, eq=False)
class VoltageProfile:
    """A varying test voltage, divided into steps and sweeps."""

    level: VoltageLevel
    stretches: tuple[Stretch, ...]

    @classmethod
    def of(cls, level: VoltageLevel | None, train: PulseTrain) -> VoltageProfile | None:
        """None where the voltage is steady or unknown."""
        if level is None or train.times_s is None or len(level.values) < 3:
            return None
        (low, high), duration_s = np.quantile(level.values, (0.02, 0.98)), train.timed()[1]
        if duration_s < _SHORTEST_S or high - low <= _LEAST_SWING * high:
            return None
        return cls(level, tuple(_stretches(level, duration_s)))

    def curves(self, train: PulseTrain) -> list[Curve]:
        return [self._curve(part_of(train, s.start_s, s.stop_s), s) for s in self.stretches]

    def largest(self, train: PulseTrain, up_to: float = np.inf) -> float:
        """The largest repeated magnitude up to a voltage. A sweep is read exactly up to there."""
        largest = 0.0
        for curve in self.curves(train):
            reach = up_to * (1 + TOLERANCE)
            within = curve.voltages <= (
                reach if curve.voltages.max() <= reach else up_to * (1 + 1e-9)
            )
            largest = max(largest, float(curve.magnitudes[within].max(initial=0)))
        return largest

    def _curve(self, part: PulseTrain, stretch: Stretch) -> Curve:
        (times_s, length_s), sizes = part.timed(), part.sizes
        at_s = np.linspace(0, length_s, int(length_s / _STEP_S) + 2)
        voltages = self.level.at(stretch.start_s + at_s)
        if stretch.held:
            reading = largest_repeated(part, repeat_short=False)
            point = np.array([[stretch.start_s + length_s / 2], [np.median(voltages)], [reading]])
            return Curve(stretch, *point)
        # The detector rises at once, so it has no lag if it runs towards the higher voltage.
        forward = 1 if voltages[-1] >= voltages[0] else -1
        pulses_s, read_s = forward * times_s[::forward], forward * at_s
        if len(part) and read_s.max() - pulses_s[-1] < _CYCLE_S:
            # The top has no later pulses to keep the detector up, so it is read at the last one.
            read_s = np.minimum(read_s, pulses_s[-1])
        readings = detector_readings(pulses_s, sizes[::forward], read_s)
        return Curve(stretch, stretch.start_s + at_s, voltages, _centred_median(readings))


def part_of(train: PulseTrain, start_s: float, stop_s: float) -> PulseTrain:
    part = train.only(slice(*np.searchsorted(train.timed()[0], [start_s, stop_s])))
    return replace(part, times_s=part.timed()[0] - start_s, duration_s=stop_s - start_s)


def _centred_median(readings: Floats) -> Floats:
    """The median over the meter's second, which unlike its mean does not lag on a sweep."""
    half = round(METER_S / _STEP_S / 2)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(readings, half, "edge"), 2 * half + 1)
    return np.median(windows, axis=1)


def _stretches(level: VoltageLevel, duration_s: float) -> Iterator[Stretch]:
    stride = len(level.values) // _MOST_LEVELS + 1
    times_s, values = level.times_s[::stride], level.values[::stride]
    holds = dict(_holds(times_s, values))
    turns = [t for t in _turns(times_s, values) if not any(a <= t <= b for a, b in holds.items())]
    edges = sorted({0.0, *holds, *holds.values(), *turns, duration_s})
    for start_s, stop_s in pairwise(edges):
        held = start_s in holds
        if held or stop_s - start_s <= _LONGEST_SWEEP_S:
            yield Stretch(start_s, stop_s, held)
        else:
            # So slow a sweep is steady for the meter.
            pieces = pairwise(np.linspace(start_s, stop_s, 201).tolist())
            yield from (Stretch(*piece, held=True) for piece in pieces)


def _holds(times_s: Floats, values: Floats) -> Iterator[tuple[float, float]]:
    within, first = _HELD_WITHIN * values.max(), 0
    while first < len(values):
        left = np.abs(values[first:] - values[first]) > 2 * within
        stop = first + int(left.argmax()) if left.any() else len(values)
        # A slow ramp fills the band evenly, and a held voltage keeps to one place in it.
        held = values[first:stop]
        steady = np.flatnonzero(np.abs(held - np.median(held)) <= within / 2)
        if len(steady) >= 0.8 * len(held) and abs(held[0] - held[-1]) <= 2 * within:
            start_s, stop_s = times_s[first + steady[[0, -1]]].tolist()
            if stop_s - start_s >= _SHORTEST_HOLD_S:
                # In a list, the last row of a step is one of its pulses.
                yield start_s, float(np.nextafter(stop_s, np.inf))
        first = stop


def _turns(times_s: Floats, values: Floats) -> Iterator[float]:
    """The times at which the voltage turns back by more than its own scatter."""
    least, direction, low, high = _TURN * values.max(), 0, 0, 0
    for index, value in enumerate(values):
        low, high = min(low, index, key=values.item), max(high, index, key=values.item)
        if direction >= 0 and values[high] - value > least:
            yield from [float(times_s[high])] * (direction > 0)
            direction, low = -1, index
        elif direction <= 0 and value - values[low] > least:
            yield from [float(times_s[low])] * (direction < 0)
            direction, high = 1, index
