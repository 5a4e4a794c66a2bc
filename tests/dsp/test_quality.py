"""Every waveform method meets bad signals in the same way."""

import numpy as np
import pytest
from signals import diagnose, noise, phase_of

from creepage import Recording
from creepage.dsp.quality import Needs, check_signal

PHASE = phase_of()
HEALTHY = 5e-4 * np.cos(PHASE) + noise(len(PHASE), 1e-6)


def flags_of(signal):
    recording = Recording.from_arrays(signal, rate_hz=10_000)
    return set(check_signal(recording, recording.signal(), Needs(0.1, 1000)).flags)


def with_stretch(value, start=5000, stop=8000):
    signal = HEALTHY.copy()
    signal[start:stop] = value
    return signal


@pytest.mark.parametrize("method", ["leakage", "ultrasound", "arrester"])
@pytest.mark.parametrize(
    ("signal", "rate_hz", "flag"),
    [
        (np.zeros(20_000), 10_000, "silent"),
        (np.full(20_000, 2e-3), 10_000, "stuck"),
        (np.full(20_000, np.nan), 10_000, "missing_samples"),
        (HEALTHY[:100], 10_000, "too_short"),
        (HEALTHY[:0], 10_000, "too_short"),
        (HEALTHY[::100], 100, "rate_too_low"),
        (with_stretch(9.9e37, stop=5001), 10_000, "impossible_value"),
    ],
)
def test_an_unusable_signal_gets_no_grade(method, signal, rate_hz, flag):
    finding = diagnose(method, signal, rate_hz)
    assert (finding.grade, finding.candidates) == (None, ())
    assert flag in finding.flags
    assert finding.summary.startswith("Cannot assess")
    assert finding.action


@pytest.mark.parametrize("method", ["leakage", "arrester"])
@pytest.mark.parametrize(
    ("signal", "flag"),
    [
        (HEALTHY.clip(-4.8e-4, 4.8e-4), "clipped"),
        (with_stretch(np.nan), "missing_samples"),
        (with_stretch(np.inf, stop=5001), "missing_samples"),
        (with_stretch(0), "stuck"),
    ],
)
def test_a_blemish_forbids_grade_a_and_invents_no_fault(method, signal, flag):
    assert diagnose(method, HEALTHY, voltage=np.sin(PHASE)).grade == "A"
    finding = diagnose(method, signal, voltage=np.sin(PHASE))
    assert flag in finding.flags
    assert finding.grade is None


def test_the_first_missing_sample_is_named():
    assert "sample 5,001" in " ".join(diagnose("leakage", with_stretch(np.nan)).reasons)


@pytest.mark.parametrize("mains_hz", [49.8, 50, 60, 1000])
@pytest.mark.parametrize("steps", [30, 127, 32_767, 1e9])
def test_a_quantised_sine_is_not_clipped(mains_hz, steps):
    assert flags_of(np.round(steps * np.sin(phase_of(mains_hz=mains_hz)))) == set()


def test_the_resting_level_of_a_one_sided_signal_is_not_clipping():
    assert flags_of(np.sin(PHASE).clip(0)) == set()


def test_clipping_on_one_side_is_found():
    assert flags_of(noise(20_000).clip(max=2.5)) == {"clipped"}
