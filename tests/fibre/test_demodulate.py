import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import hilbert

from creepage.core.errors import InputError
from creepage.core.samples import block_size
from creepage.methods.fibre import demodulate


def gain(phase, course):
    """Of each column on the course, from their steps, which drift does not move."""
    steps = np.diff(course)
    return steps @ np.diff(phase, axis=0) / (steps @ steps)


def test_agrees_with_the_analytic_signal(bench):
    traces = bench.traces({400: bench.tone(1.0, pulses=300)}, width=0, noise=0)
    analytic = hilbert(traces.astype(float), axis=1)
    expected = np.unwrap(np.angle(analytic[:, 50:] * analytic[:, :-50].conj()), axis=0)
    phase = demodulate(traces, rate_hz=250e6, beat_hz=80e6, gauge_samples=50)
    assert phase.shape == (300, 750)
    difference = (phase - expected)[:, [150, 250, 370, 375, 380, 500, 600]]
    assert np.std(difference, axis=0).max() < 0.02


@pytest.mark.parametrize("width", [10, 25])
@pytest.mark.parametrize("laser", [0, 0.05, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_tone_is_recovered_from_noisy_fading_traces(bench, width, laser, seed):
    tone = bench.tone(0.8)
    traces = bench.traces({400: tone}, width=width, laser=laser, seed=seed)
    gains = gain(demodulate(traces, 250e6, 80e6, 50), tone)
    assert np.median(gains[362:388]) == pytest.approx(1, abs=0.05)
    assert np.mean(np.flatnonzero(gains > 0.5)) + 25 == pytest.approx(400, abs=15)


def test_deep_fades_do_not_slip(bench):
    phase = demodulate(bench.traces(width=25, laser=3), 250e6, 80e6, 50)
    assert np.ptp(phase, axis=0).max() < np.pi


def test_steps_of_nearly_pi_are_followed(bench):
    course = np.cumsum(np.random.default_rng(0).choice([-3.05, 3.05, 3.05], 600))
    phase = demodulate(bench.traces({400: course}, width=0, noise=0.01), 250e6, 80e6, 50)
    assert np.ptp(phase[:, 375] - course) < 0.3  # of which warming gives 0.19


@given(
    cycles=st.floats(0.05, 0.44),
    gauge=st.integers(1, 150),
    samples=st.integers(200, 333),
    scale=st.sampled_from([1e-9, 1, 3e4]),
)
def test_a_uniform_stretch_gives_gauge_times_its_slope(cycles, gauge, samples, scale):
    places, slopes = np.arange(samples), np.linspace(0, 2e-3, 20)
    traces = scale * (0.3 + np.cos((2 * np.pi * cycles + slopes[:, None]) * places + 1))
    phase = demodulate(traces, 1e8, cycles * 1e8, gauge)
    assert phase.shape == (20, samples - gauge)
    middle = phase[:, (samples - gauge) // 2]
    assert middle - middle[0] == pytest.approx(slopes * gauge, abs=0.01)


def test_types_files_and_blocks_change_nothing(bench, tmp_path):
    counts = np.rint(2000 * bench.traces({90: bench.tone(1, pulses=700)}, samples=201)).astype("i2")
    expected = demodulate(counts, 250e6, 80e6, 30)
    with h5py.File(tmp_path / "traces.h5", "w") as file, block_size(1000):
        for same in (np.asfortranarray(counts, ">f8"), file.create_dataset("x", data=counts)):
            assert np.array_equal(demodulate(same, 250e6, 80e6, 30), expected)


@pytest.mark.parametrize(
    ("traces", "beat_hz", "gauge", "cause"),
    [
        (np.ones(500), 80e6, 50, "shape"),
        (np.ones((4, 5, 500)), 80e6, 50, "shape"),
        (np.ones((4, 500)), 130e6, 50, "Nyquist"),
        (np.ones((500, 40)), 80e6, 50, "gauge of 50"),
        (np.ones((4, 500)), 80e6, 2.5, "whole number"),
        (np.ones((4, 500), complex), 80e6, 50, "real numbers"),
        (np.pad([[np.nan]], (2, 99)), 80e6, 50, "Row 3, column 3"),
    ],
)
def test_errors_name_the_cause(traces, beat_hz, gauge, cause):
    with pytest.raises(InputError, match=cause):
        demodulate(traces, 250e6, beat_hz, gauge)


@pytest.mark.parametrize("seed", [1002, 1136, 1167])
def test_a_long_fade_does_not_draw_the_gauge_into_the_source(bench, seed):
    tone = bench.tone(0.5)
    traces = bench.traces({150: tone}, samples=300, width=25, seed=seed)
    gains = gain(demodulate(traces, 250e6, 80e6, 50), tone)
    assert np.median(gains[112:138]) == pytest.approx(1, abs=0.05)
