"""Airborne ultrasound: noise around a microphone's resonance, shaped by its source."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from creepage.simulate import require_condition
from creepage.simulate.files import write_wav
from creepage.simulate.supply import Supply, supply, wandering

CONDITIONS = ("healthy", "corona", "tracking", "arcing", "loose_hardware", "wind", "air_leak")
RATE_HZ = 192_000


def simulate(
    condition: str, seed: int, *, duration_s: float = 3.0, rate_hz: float = RATE_HZ
) -> tuple[Supply, NDArray[np.float64]]:
    """The supply and the sound, in fractions of full scale, of one specimen."""
    require_condition(condition, CONDITIONS)
    rng = np.random.default_rng(seed)
    mains = supply(rng, duration_s, rate_hz)
    count = len(mains.times_s)
    frequencies = np.fft.rfftfreq(count, 1 / rate_hz)
    response = np.exp(-0.5 * ((frequencies - rng.uniform(34e3, 46e3)) / rng.uniform(4e3, 9e3)) ** 2)
    hiss = np.fft.irfft(np.fft.rfft(rng.normal(size=count)) * response, count)
    sound = rng.uniform(0.01, 0.04) * loudness(condition, mains, rng) * hiss / hiss.std()
    return mains, sound + rng.normal(0, rng.uniform(0.001, 0.003), count)


def save(stem: Path, condition: str, seed: int) -> Path:
    return write_wav(stem, simulate(condition, seed)[1], RATE_HZ)


def loudness(condition: str, mains: Supply, rng: np.random.Generator) -> NDArray[np.float64]:
    """The envelope of a source's sound, of the order of 1."""
    voltage, times_s = mains.voltage, mains.times_s
    inception = rng.uniform(0.55, 0.85)
    overvoltage = (np.abs(voltage) - inception).clip(0) / (1 - inception)

    match condition:
        case "corona":
            # Corona starts on the negative half-cycle, and the positive follows weakly.
            return overvoltage * np.where(voltage < 0, 1, rng.uniform(0, 0.4))
        case "tracking":
            half_cycle = (mains.phase_rad // np.pi).astype(int)
            crackle = rng.lognormal(-0.5, rng.uniform(0.4, 0.7), half_cycle[-1] + 1)
            return overvoltage * crackle[half_cycle] * (0.6 + 0.6 * wandering(rng, times_s, 0.4))
        case "arcing":
            return 3 * np.abs(voltage) * np.clip(20 * (wandering(rng, times_s, 0.25) - 0.55), 0, 1)
        case "loose_hardware":
            # The force goes with the square of the field.
            return rng.uniform(0.1, 0.4) + voltage**2
        case "wind":
            return wandering(rng, times_s, rng.uniform(0.3, 0.8)) ** 2
        case "air_leak":
            return np.ones(len(voltage))
    return np.zeros(len(voltage))
