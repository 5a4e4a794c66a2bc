import numpy as np
import pytest


@pytest.fixture(scope="session")
def currents(tmp_path_factory):
    """Half a second at 2 kHz; the classes differ in their third harmonic and noise."""
    folder, random = tmp_path_factory.mktemp("currents"), np.random.default_rng(0)
    for label, (third, noise) in {"clean": (0, 0.03), "distorted": (1, 0.2)}.items():
        (folder / label).mkdir()
        for number in range(4):
            phase = 2 * np.pi * 50 * np.arange(1000) / 2000 + random.uniform(0, 0.5)
            wave = np.sin(phase) + third * np.sin(3 * phase) + random.normal(0, noise, 1000)
            np.save(folder / label / f"{number}.npy", 1e-6 * wave)
    return folder


@pytest.fixture(scope="session")
def write_bar():
    """A file of sound beside twenty discharges of these charges, taken in turn."""

    def write(path, charges_pc, seed, unit="pC", gain=1):
        random, pulses = np.random.default_rng(seed), np.zeros(2000)
        at = np.arange(20, 1980, 2000 // max(20, len(charges_pc)))
        pulses[at + random.integers(0, 8, len(at))] = np.resize(charges_pc, len(at))
        ring = np.exp(-np.arange(20) / 4) * np.sin(2 * np.arange(20))
        sound = np.convolve(pulses, ring)[:2000] / 2000 + random.normal(0, 0.003, 2000)
        electrical = gain * (pulses + random.normal(0, 1, 2000))
        path.parent.mkdir(parents=True, exist_ok=True)
        header = f"time (s),sound (rad),coupler ({unit})"
        table = np.column_stack([np.arange(2000) / 10_000, sound, electrical])
        np.savetxt(path, table, delimiter=",", header=header, comments="")
        return path

    return write
