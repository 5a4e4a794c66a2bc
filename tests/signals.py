"""Signals whose answers are known in closed form."""

import numpy as np

import creepage
from creepage import Recording


def phase_of(duration_s=2.0, rate_hz=10_000.0, mains_hz=49.8, start_rad=0.7):
    return 2 * np.pi * mains_hz * np.arange(round(duration_s * rate_hz)) / rate_hz + start_rad


def noise(count, rms=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, rms, count)


def diagnose(
    method, signal, rate_hz=10_000.0, *, unit="A", voltage=None, mains_hz=None, **settings
):
    recording = Recording.from_arrays(
        signal, rate_hz=rate_hz, unit=unit, voltage=voltage, voltage_unit="V", mains_hz=mains_hz
    )
    return creepage.diagnose(recording, method, **settings)


def values(finding):
    return {name: indicator.value for name, indicator in finding.indicators.items()}


def causes(finding):
    return [candidate.cause for candidate in finding.candidates]


def write_table(path, **columns):
    """Keywords become titles: `current_mA` is `current (mA)`."""
    titles = ["{} ({})".format(*name.rsplit("_", 1)) for name in columns]
    table = np.column_stack(list(columns.values()))
    np.savetxt(path, table, delimiter=",", header=",".join(titles), comments="", encoding="utf-8")
    return path
