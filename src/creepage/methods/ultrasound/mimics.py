"""Sounds that swell near the mains' rhythm, but do not come from the insulation."""

import numpy as np

from creepage.core.finding import Obstacle
from creepage.dsp.mains import Mains
from creepage.dsp.mains_line import Search
from creepage.dsp.quality import CheckedSignal
from creepage.dsp.spectrum import amplitude_spectrum
from creepage.methods.ultrasound.pattern import Pattern

_GRID_TOLERANCE = 0.015
# Even the narrowest bursts give the first two lines over half the strength of any other.
_LEAST_LOW_LINE = 0.15
_HUM_LINE_HZ = 5.0
_LISTEN = "Listen to the clip, and record again closer to the insulation"
ABOVE_HUM_HZ = 2500.0
HUM = Obstacle(
    "Only the overtones of a hum follow the mains, as from a transformer or the cable.",
    f"{_LISTEN}.",
)


def mimic(sound: CheckedSignal, mains: Mains, pattern: Pattern) -> Obstacle | None:
    """Why this rhythm names no cause."""
    grid, hz = Search(sound.recording.mains_hz, _GRID_TOLERANCE), mains.frequency_hz
    if not (mains.from_voltage or grid.allows(np.array([hz]))[0]):
        return Obstacle(
            f"The sound keeps time with {hz:.1f} Hz, too far from the mains; a machine or "
            "an insect may do so.",
            f"{_LISTEN}. If the supply does run at that, pass --mains {hz:.1f}.",
        )
    lines = pattern.lines
    if lines[1:3].max() < _LEAST_LOW_LINE * lines[3:].max():
        return Obstacle(
            f"The sound swells {3 + lines[3:].argmax()} times a cycle, and discharge on one phase "
            "does so once or twice.",
            f"{_LISTEN} of each phase.",
        )
    return None


def hums(sound: CheckedSignal, low_hz: float, mains_hz: float) -> bool:
    """True where a stronger hum under the band reaches into it with its overtones."""
    hz, amplitudes = amplitude_spectrum(sound.samples, sound.rate_hz, round(sound.rate_hz / 2), 8)
    power, low = amplitudes**2, (hz >= low_hz) & (hz < ABOVE_HUM_HZ)
    on_lines = np.abs((hz + mains_hz / 2) % mains_hz - mains_hz / 2) <= _HUM_LINE_HZ
    overtones, between = power[low & on_lines], power[low & ~on_lines]
    under = power[(hz < low_hz) & on_lines].sum()
    return bool(
        len(between) and under > power[low].sum() and overtones.mean() > 1.5 * between.mean()
    )
