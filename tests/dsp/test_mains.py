import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signals import noise, phase_of

from creepage.core.samples import ArraySamples
from creepage.dsp.mains import track_mains
from creepage.dsp.mains_line import Search


def track(signal, rate_hz, search=None):
    return track_mains(ArraySamples(signal), rate_hz, search or Search())


def worst_phase_error_deg(mains, phase_rad, rate_hz):
    cycles = mains.cycles_at(np.arange(len(phase_rad)) / rate_hz)
    return np.abs(np.angle(np.exp(1j * (2 * np.pi * cycles - phase_rad)), deg=True)).max()


@given(
    mains_hz=st.floats(49, 51) | st.floats(59, 61),
    rate_hz=st.sampled_from([667.0, 2000.0, 44_100.0]),
    duration_s=st.floats(0.1, 3),
    start_rad=st.floats(0, 6.28),
)
def test_frequency_and_phase_of_a_distorted_voltage(mains_hz, rate_hz, duration_s, start_rad):
    phase = phase_of(duration_s, rate_hz, mains_hz, start_rad)
    mains = track(np.sin(phase) + 0.05 * np.sin(3 * phase + 1) + 0.1, rate_hz)
    assert mains.frequency_hz == pytest.approx(mains_hz, abs=0.02)
    assert worst_phase_error_deg(mains, phase, rate_hz) < 0.5


def test_phase_follows_a_drifting_mains():
    times_s = np.arange(60_000) / 1000
    phase = 2 * np.pi * np.cumsum(50 + 0.1 * np.sin(2 * np.pi * times_s / 40)) / 1000
    mains = track(np.sin(phase) + noise(len(phase), 0.01), 1000)
    assert worst_phase_error_deg(mains, phase, 1000) < 1


def test_a_line_under_the_noise_is_found():
    phase = phase_of(10, 5000, 60.1)
    mains = track(0.3 * np.sin(phase) + noise(len(phase)), 5000)
    assert mains.frequency_hz == pytest.approx(60.1, abs=0.02)


@pytest.mark.parametrize("duration_s", [0.05, 0.3, 1, 10])
@pytest.mark.parametrize("search", [Search(), Search.in_envelope(None)])
def test_noise_is_never_mains(duration_s, search):
    for seed in range(15):
        white = noise(round(duration_s * 4000), seed=seed)
        assert track(white, 4000, search) is None
        assert track(np.cumsum(white), 4000, search) is None


def test_a_little_hum_on_direct_current_is_not_mains():
    assert track(1 + 0.02 * np.sin(phase_of()), 10_000) is None


def test_another_supply_frequency_must_be_named():
    railway = np.sin(phase_of(4, 1000, 16.7))
    assert track(railway, 1000) is None
    assert track(railway, 1000, Search(16.7)).frequency_hz == pytest.approx(16.7, abs=0.02)
