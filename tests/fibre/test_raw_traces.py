import tracemalloc

import numpy as np
import pytest

import creepage
from creepage.core.samples import block_size
from creepage.simulate.fibre import Interrogator, Source, save, simulate


@pytest.mark.parametrize("laser", [0, 0.05, 3])
@pytest.mark.parametrize("seed", range(3))
def test_a_tone_is_located_and_measured_but_is_not_discharge(bench, diagnose, laser, seed):
    traces = bench.traces({400: bench.tone(0.5)}, laser=laser, seed=seed)
    (finding,) = diagnose(traces, *bench.options)
    assert finding["event_position"] == pytest.approx(400 * bench.metres_per_sample, abs=10)
    assert finding["phase_peak"] == pytest.approx(0.5, rel=0.05)
    assert finding["dominant_frequency"] == pytest.approx(25e3, rel=0.002)
    assert (finding["candidates"], finding["grade"]) == ([], None)


@pytest.mark.parametrize("second_hz", [25e3, 11e3])
def test_two_sources_give_two_findings(bench, diagnose, second_hz):
    sources = {250: bench.tone(0.3, second_hz), 550: bench.tone(0.7)}
    strong, weak = diagnose(np.int16(3000 * bench.traces(sources)), *bench.options)
    for finding, (place, peak) in ((strong, (550, 0.7)), (weak, (250, 0.3))):
        assert finding["event_position"] == pytest.approx(place * bench.metres_per_sample, abs=10)
        assert finding["phase_peak"] == pytest.approx(peak, rel=0.05)
    assert weak["dominant_frequency"] == pytest.approx(second_hz, rel=0.002)


@pytest.mark.parametrize(("noise", "laser"), [(0, 0.05), (0.1, 0), (0.1, 3), (0.4, 0.3)])
def test_fading_is_no_source(bench, diagnose, noise, laser):
    (finding,) = diagnose(bench.traces(noise=noise, laser=laser), *bench.options)
    assert (finding["event_position"], finding["candidates"]) == (None, [])
    assert finding["grade"] is None
    assert "short_record" in finding["flags"]


def test_discharge_at_60_hz_is_found_without_a_voltage(bench, diagnose):
    times_s = bench.discharge_times(0.3, 60)
    sound = bench.bursts(times_s, np.random.default_rng(0).uniform(0.4, 1, len(times_s)), 30_000)
    (finding,) = diagnose(bench.traces({150: sound}, samples=300), *bench.options)
    assert finding["candidates"]
    assert finding["grade"] in "BC"
    assert finding["pulse_count"] == len(times_s)
    assert finding["mains_frequency"] == pytest.approx(60, abs=0.3)
    assert finding["phase_peak"] == pytest.approx(np.abs(sound).max(), rel=0.15)
    assert "relative_phase" in finding["flags"]
    assert all(i["unit"] != "C" for i in finding["indicators"].values())


@pytest.mark.parametrize("condition", ["healthy", "void", "slot", "vibration"])
def test_the_simulated_truth_is_recovered(tmp_path, condition):
    truth = simulate(condition, 11)
    (finding,) = creepage.diagnose_all(creepage.read(save(tmp_path / "a", condition, 11)), "fibre")
    values = {name: indicator.value for name, indicator in finding.indicators.items()}
    assert finding.simulated
    if condition == "healthy":
        assert (finding.grade, values["event_position"]) == ("A", None)
        return
    assert values["event_position"] == pytest.approx(truth.source.position_m, abs=10)
    assert values["phase_peak"] == pytest.approx(np.abs(truth.source.phase_rad).max(), rel=0.1)
    if condition == "vibration":
        assert not finding.candidates
    else:
        assert finding.candidates[0].cause == condition
        assert values["lag"] == pytest.approx(truth.lag_s, abs=13e-6)


def test_the_simulated_fibre_fades_as_rayleigh_scattering_does():
    from scipy.signal import hilbert

    trace = Interrogator(noise=0).traces(1, 4000, [], seed=0)[0]
    power = np.abs(hilbert(trace)) ** 2
    assert np.mean(power < 0.1 * power.mean()) == pytest.approx(1 - np.exp(-0.1), abs=0.03)


def test_block_size_changes_nothing(tmp_path):
    recording = creepage.read(save(tmp_path / "a", "slot", 0))
    expected = creepage.diagnose(recording, "fibre").indicators
    with block_size(3001):
        found = creepage.diagnose(recording, "fibre").indicators
    for name, indicator in expected.items():
        assert found[name].value == pytest.approx(indicator.value, rel=1e-4), name


def test_memory_does_not_follow_the_record(bench, tmp_path):
    piece = np.int16(3000 * bench.traces({200: bench.tone(0.5, pulses=5000)}, samples=400, laser=0))
    np.save(tmp_path / "long.npy", np.tile(np.vstack([piece, piece[::-1]]), (10, 1)))  # 80 MB
    recording = creepage.read(tmp_path / "long.npy", rate_hz=250e6)
    settings = {"beat_hz": 80e6, "pulse_rate_hz": 100e3, "gauge_m": 20}
    tracemalloc.start()
    finding = creepage.diagnose(recording, "fibre", **settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert finding.indicators["event_position"].value == pytest.approx(82, abs=10)
    assert peak < 60e6


def test_the_fibres_length_limits_the_probe_rate(bench, diagnose):
    traces = bench.traces(pulses=128, samples=4897)  # 2 km
    (fast,) = diagnose(traces, *bench.options)
    assert "fibre_too_long" in fast["flags"]
    (slow,) = diagnose(traces, *bench.options, "--pulse-rate", 40e3)
    assert "band_limited" in slow["flags"]
    assert "fibre_too_long" not in slow["flags"]
    assert any("probe rate of 51.1 kHz" in reason for reason in slow["reasons"])


def test_a_break_is_named_and_is_no_source(bench, diagnose):
    traces = bench.traces()
    traces[:, 500:] = np.random.default_rng(0).normal(0, 0.1, (2000, 300))
    (finding,) = diagnose(traces, *bench.options)
    assert finding["event_position"] is None
    assert "dark_end" in finding["flags"]


@pytest.mark.parametrize(
    ("traces", "flag"),
    [
        (np.zeros((300, 400)), "silent"),
        (np.random.default_rng(0).normal(size=(300, 400)), "no_light"),
        (np.random.default_rng(0).normal(size=(20, 400)), "too_short"),
    ],
)
def test_a_dead_fibre_cannot_be_assessed(bench, diagnose, traces, flag):
    (finding,) = diagnose(traces, *bench.options)
    assert (finding["grade"], finding["flags"]) == (None, [flag])


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda x: x[0], (), "wrong shape"),
        (lambda x: x.T, (), "transpose"),
        (lambda x: x[:, :30], (), "shape is (pulses, samples)"),
        (lambda x: x, ("--beat", 130e6), "Nyquist"),
        (lambda x: x, ("--beat", 30e6), "strongest near"),
        (lambda x: np.where(np.arange(300)[:, None] == 200, np.nan, x), (), "Row 201"),
    ],
)
def test_errors_name_the_cause(bench, diagnose, change, options, cause):
    assert cause in diagnose(change(bench.traces(pulses=300)), *bench.options, *options, code=1)


@pytest.mark.parametrize("omitted", range(0, 8, 2))
def test_nothing_is_guessed(bench, diagnose, omitted):
    options = bench.options[:omitted] + bench.options[omitted + 2 :]
    assert bench.options[omitted] in diagnose(bench.traces(pulses=100), *options, code=1)


def test_steady_white_sound_is_not_taken_for_a_fade(bench, diagnose):
    hiss = np.random.default_rng(0).normal(0, 0.4, 4000)
    (finding,) = diagnose(bench.traces({400: hiss}, width=0), *bench.options)
    assert finding["event_position"] == pytest.approx(400 * bench.metres_per_sample, abs=10)
    assert finding["level"] == pytest.approx(0.4, rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_short_square_pulse_and_a_still_laser_leave_the_amplitude_true(bench, diagnose, seed):
    traces = bench.traces({400: bench.tone(0.5, pulses=600)}, width=10, laser=0, seed=seed)
    (finding,) = diagnose(traces, *bench.options, "--gauge", 10)
    assert finding["event_position"] == pytest.approx(400 * bench.metres_per_sample, abs=10)
    assert finding["phase_peak"] == pytest.approx(0.5, rel=0.04)


@pytest.mark.parametrize("seed", range(4))
def test_a_laser_off_its_frequency_is_no_source(bench, diagnose, seed):
    offset = {0: 2 * np.pi * 0.07 * np.arange(600)}
    traces = bench.traces(offset, width=10, laser=0, noise=0.01, seed=seed)
    (finding,) = diagnose(traces, *bench.options, "--gauge", 10)
    assert finding["event_position"] is None


@pytest.mark.parametrize("laser", [0, 0.5])
def test_neighbours_in_opposite_phase_do_not_hide_each_other(bench, diagnose, laser):
    traces = bench.traces({350: bench.tone(0.5), 450: bench.tone(-0.5)}, width=0, laser=laser)
    findings = diagnose(traces, *bench.options)
    places = sorted(finding["event_position"] / bench.metres_per_sample for finding in findings)
    assert places == pytest.approx([350, 450], abs=10)
    assert [finding["phase_peak"] for finding in findings] == pytest.approx([0.5, 0.5], rel=0.05)


def test_a_long_sensor_that_is_too_loud_is_located_and_flagged(bench, diagnose):
    sensor = dict.fromkeys(range(390, 415), bench.tone(3 / 25))
    finding, *_ = diagnose(bench.traces(sensor, laser=0), *bench.options, "--gauge", 10)
    assert finding["event_position"] == pytest.approx(402 * bench.metres_per_sample, abs=10)
    assert "phase_too_fast" in finding["flags"]


def test_the_skirt_of_a_smooth_pulse_is_no_second_source(bench, diagnose):
    rig, step_m = Interrogator(250e6, 80e6, 100e3, 20, 10, 0.1), bench.metres_per_sample
    traces = rig.traces(2000, 800 * step_m, [Source(399.5 * step_m, bench.tone(0.5))], seed=109)
    (finding,) = diagnose(traces, *bench.options)
    assert finding["phase_peak"] == pytest.approx(0.5, rel=0.02)


def test_a_pulse_too_short_to_carry_a_beat_cannot_be_assessed(bench, diagnose):
    (finding,) = diagnose(bench.traces({400: bench.tone(0.5)}, width=1), *bench.options)
    assert (finding["grade"], finding["flags"]) == (None, ["no_beat"])
