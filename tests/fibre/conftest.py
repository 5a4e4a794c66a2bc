"""Beat traces written from the formula, apart from the product's simulator."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d


class Bench:
    """250 MS/s, a beat of 80 MHz, and a hundred thousand square probe pulses a second."""

    metres_per_sample = 299_792_458 / (2 * 1.468 * 250e6)
    options = ("--rate", 250e6, "--beat", 80e6, "--pulse-rate", 100e3, "--gauge", 20)

    @staticmethod
    def traces(sources=(), *, pulses=2000, samples=800, width=15, noise=0.1, laser=0.05, seed=0):
        """`sources` maps a sample to the phase added from there on. Width 0 has no fading."""
        rng, places = np.random.default_rng(seed), np.arange(samples)
        pulses = len(next(iter(sources.values()))) if sources else pulses
        phase = np.outer(np.linspace(0, 3, pulses), places / samples)  # warming
        phase += np.cumsum(rng.normal(0, laser, pulses))[:, None]
        for place, course in dict(sources).items():
            phase[:, place:] += course[:, None]
        phase = phase.astype(np.float32)
        field = np.cos(phase) + 1j * np.sin(phase)
        if width:
            scatterers = (rng.normal(size=(samples, 2)) @ [1, 1j]).astype(np.complex64)
            field = uniform_filter1d(field * scatterers, width, axis=1) * (width / 2) ** 0.5
        beat = (field * np.exp(2j * np.pi * 0.32 * places).astype(np.complex64)).real
        return beat + noise * rng.standard_normal(beat.shape, np.float32)

    @staticmethod
    def tone(amplitude, frequency_hz=25e3, pulses=2000):
        return amplitude * np.sin(2 * np.pi * frequency_hz * np.arange(pulses) / 100e3 + 0.4)

    @staticmethod
    def bursts(times_s, amplitudes, pulses, frequency_hz=25e3):
        since_s = np.arange(200) / 100e3
        ring = np.exp(-since_s / 200e-6) * np.sin(2 * np.pi * frequency_hz * since_s)
        sizes = np.broadcast_to(amplitudes, np.shape(times_s))
        strikes = np.bincount(np.rint(np.multiply(times_s, 100e3)).astype(int), sizes, pulses)
        return np.convolve(strikes, ring)[:pulses]

    @staticmethod
    def discharge_times(duration_s, mains_hz=50, seed=0, scatter_deg=15):
        """One discharge in each half-cycle, near 45 degrees."""
        halves = np.arange(int(2 * mains_hz * duration_s))
        degrees = np.random.default_rng(seed).normal(45, scatter_deg, len(halves)).clip(5, 100)
        return (halves + degrees / 180) / (2 * mains_hz)


@pytest.fixture(scope="session")
def bench():
    return Bench


@pytest.fixture
def diagnose(cli, tmp_path):
    """The findings of an array, or of named arrays, with each indicator's value as a key."""

    def run(array, *options, code=0):
        if isinstance(array, dict):
            np.savez(path := tmp_path / "fibre.npz", **array)
        else:
            np.save(path := tmp_path / "fibre.npy", array)
        result = cli("diagnose", "fibre", path, "--json", *options)
        assert result.code == code, result.stderr
        if code:
            return " ".join(result.stderr.split())
        return [f | {name: i["value"] for name, i in f["indicators"].items()} for f in result.json]

    return run
