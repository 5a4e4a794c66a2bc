import numpy as np
import pytest

from creepage.methods.fibre import demodulate

PHASE = ("--rate", 100e3, "--unit", "rad", "--spacing", 2)


def fibre(sound=None, *, times=30_000, columns=40, seed=0):
    """Uneven noise, drift and machine hum; and the sound, centred on 50 m."""
    rng, times = np.random.default_rng(seed), times if sound is None else len(sound)
    phase = rng.normal(0, rng.uniform(0.01, 0.04, columns), (times, columns))
    seconds = np.arange(times) / 100e3
    phase += np.outer(30 * seconds + np.sin(2 * np.pi * 100 * seconds), rng.normal(size=columns))
    if sound is not None:
        phase += np.outer(sound, np.exp(-0.5 * ((np.arange(columns) - 25) / 2) ** 2))
    return phase


def test_a_quiet_fibre_is_normal(diagnose):
    (finding,) = diagnose(fibre(), *PHASE)
    assert (finding["grade"], finding["candidates"], finding["phase_peak"]) == ("A", [], None)


def test_spikes_slips_and_passing_fades_are_no_sources(diagnose):
    phase, rng = fibre(), np.random.default_rng(1)
    for column in (3, 11, 12, 30):
        phase[rng.integers(0, 30_000, 40), column] += rng.uniform(-3, 3, 40)
    for column, step in ((7, 2 * np.pi), (18, 2.5)):
        phase[:, column] += np.cumsum(step * rng.choice([-1, 0, 1], 30_000, p=[1e-3, 0.998, 1e-3]))
    phase[9000:9600, 35] += rng.normal(0, 0.5, 600)
    (finding,) = diagnose(phase, *PHASE)
    assert (finding["event_position"], finding["candidates"]) == (None, [])
    assert "glitches" in finding["flags"]


@pytest.mark.parametrize("frequency_hz", [25e3, 1.3e3, 41_234])
def test_a_tone_is_measured(bench, diagnose, frequency_hz):
    (finding,) = diagnose(fibre(bench.tone(0.3, frequency_hz, 30_000)), *PHASE)
    assert finding["event_position"] == pytest.approx(50, abs=1)
    assert finding["phase_peak"] == pytest.approx(0.3, rel=0.02)
    assert finding["dominant_frequency"] == pytest.approx(frequency_hz, rel=0.005)
    assert (finding["candidates"], finding["grade"]) == ([], None)


def test_the_output_of_demodulate_is_accepted(bench, diagnose):
    phase = demodulate(bench.traces({400: bench.tone(0.5)}, laser=3), 250e6, 80e6, 50)
    (finding,) = diagnose(phase, "--rate", 100e3, "--unit", "rad")
    assert finding["event_position"] is None
    assert finding["details"]["column"] == pytest.approx(375, abs=15)
    assert finding["phase_peak"] == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_noise_free_square_pulses_give_one_source_through_demodulate(bench, diagnose, seed):
    traces = bench.traces({400: bench.tone(0.5)}, width=10, noise=0, seed=seed)
    (finding,) = diagnose(demodulate(traces, 250e6, 80e6, 50), *PHASE)
    assert finding["event_position"] == pytest.approx(2 * 375, abs=30)
    assert finding["phase_peak"] == pytest.approx(0.5, rel=0.05)


def test_noise_free_wrapped_and_holed_phase(bench, diagnose):
    phase = np.zeros((2000, 30))
    phase[:, 10:14] = (bench.tone(0.5)[:, None] + 3 + np.pi) % (2 * np.pi) - np.pi
    phase[:, 20], phase[500, 11] = np.nan, np.inf
    (finding,) = diagnose(phase, *PHASE)
    assert finding["event_position"] == pytest.approx(23, abs=1)
    assert finding["phase_peak"] == pytest.approx(0.5, rel=0.02)
    assert "missing_samples" in finding["flags"]


@pytest.mark.parametrize("unit", [(), ("--unit", "strain/s")])
def test_only_phase_has_a_phase_peak(bench, diagnose, unit):
    (finding,) = diagnose(1e-7 * fibre(bench.tone(0.3)), "--rate", 100e3, *unit)
    assert finding["phase_peak"] is None
    assert finding["peak"] == pytest.approx(0.3e-7, rel=0.03)


def test_knocks_at_random_are_located_but_are_not_discharge(bench, diagnose):
    times_s = np.random.default_rng(2).uniform(0, 0.49, 50)
    (finding,) = diagnose(fibre(bench.bursts(times_s, 0.6, 50_000)), *PHASE)
    assert finding["event_position"] == pytest.approx(50, abs=1)
    assert finding["dominant_frequency"] == pytest.approx(25e3, rel=0.03)
    assert (finding["candidates"], finding["grade"]) == ([], None)


def test_one_knock_is_located(bench, diagnose):
    (finding,) = diagnose(fibre(bench.bursts([0.11], 0.6, 30_000, 18e3)), *PHASE)
    assert finding["event_position"] == pytest.approx(50, abs=1)
    assert finding["dominant_frequency"] == pytest.approx(18e3, rel=0.05)


@pytest.mark.parametrize(("frequency_hz", "scatter_deg"), [(25e3, 0), (4e3, 15)])
def test_fixed_or_low_bursts_may_be_a_rattle(bench, diagnose, frequency_hz, scatter_deg):
    times_s = bench.discharge_times(0.3, scatter_deg=scatter_deg)
    (finding,) = diagnose(fibre(bench.bursts(times_s, 0.8, 30_000, frequency_hz)), *PHASE)
    assert finding["candidates"][0]["cause"] == "mechanical"
    assert finding["grade"] in "BC"


def test_discharge_too_dense_for_single_bursts_is_found(bench, diagnose):
    rng, seconds = np.random.default_rng(0), np.arange(60_000) / 100e3
    hiss = bench.bursts(seconds, rng.normal(0, 0.03, 60_000), 60_000)
    (finding,) = diagnose(fibre(hiss * (1.3 + np.sin(2 * np.pi * 100 * seconds))), *PHASE)
    assert finding["candidates"]
    assert finding["mains_frequency"] == pytest.approx(50, abs=0.2)


def test_discharge_under_a_tone_is_found(bench, diagnose):
    sound = bench.bursts(bench.discharge_times(0.3), 0.6, 30_000) + bench.tone(0.5, 7.1e3, 30_000)
    (finding,) = diagnose(fibre(sound), *PHASE)
    assert finding["pulse_count"] == 30
    assert finding["candidates"][0]["cause"] != "mechanical"


def test_the_lag_is_measured_and_taken_out_of_the_pattern(bench, diagnose):
    times_s, seconds = bench.discharge_times(0.4), np.arange(40_000) / 100e3
    electrical = np.random.default_rng(0).normal(0, 0.01, 40_000)
    electrical[np.rint(times_s * 100e3).astype(int)] += 1
    arrays = {
        "phase": fibre(bench.bursts(times_s + 0.002, 0.8, 40_000)),
        "voltage": np.sin(2 * np.pi * 50 * seconds),
        "coupler": electrical,
    }
    (finding,) = diagnose(arrays, *PHASE, "--electrical", "coupler")
    assert finding["lag"] == pytest.approx(0.002, abs=2e-5)
    assert finding["details"]["phase"] == "absolute"
    mean_deg = np.mean(times_s * 50 * 360 % 180)
    assert any(
        f"{mean_deg + d:.0f}° after" in " ".join(finding["reasons"]) for d in (-2, -1, 0, 1, 2)
    )


def test_a_table_holds_one_sensor_a_column(bench, cli, tmp_path):
    table = fibre(bench.tone(0.3), columns=26)[:, [0, 25, 1]]
    columns = np.column_stack([np.arange(2000) / 100e3, 1e3 * table])
    header = "time (s),bar 1 (mrad),bar 2 (mrad),bar 3 (mrad)"
    np.savetxt(tmp_path / "bars.csv", columns, delimiter=",", header=header, comments="")
    (finding,) = cli("diagnose", "fibre", tmp_path / "bars.csv", "--json").json
    assert "bar 2" in finding["summary"]
    assert finding["indicators"]["phase_peak"]["value"] == pytest.approx(0.3, rel=0.03)


def test_a_real_interrogators_strain_rate(cli, shared, tmp_path):
    report = tmp_path / "report.html"
    result = cli("diagnose", "fibre", shared / "data/fibre/idas.h5", "--json", "--report", report)
    assert result.code == 0
    assert result.json
    for finding in result.json:
        assert finding["indicators"]["phase_peak"]["value"] is None
        assert (finding["grade"], finding["candidates"]) == (None, [])
        assert "band_limited" in finding["flags"]
    assert "Waterfall" in report.read_text("utf-8")


def test_random_knocks_do_not_count_in_a_discharge_s_qm(bench, diagnose):
    own_s = bench.discharge_times(1.0)
    knocks_s = np.random.default_rng(1).uniform(0, 0.99, 50)
    alone = bench.bursts(own_s, 0.4, 100_000)
    (finding,) = diagnose(fibre(alone + bench.bursts(knocks_s, 1.2, 100_000)), *PHASE)
    assert finding["qm"] == pytest.approx(np.abs(alone).max(), rel=0.2)
    assert finding["total_qm"] > 2 * finding["qm"]
    assert finding["severity"] == finding["qm"]


@pytest.mark.parametrize(
    ("rms", "columns", "options", "grade"),
    [
        (0.4, [25], PHASE, None),
        (1.0, [39], PHASE, None),
        (0.4, range(23, 28), (*PHASE, "--gauge", 10), None),
        # The other columns of its gauge would hear a sound, so this is a fade.
        (0.4, [25], (*PHASE, "--gauge", 10), "A"),
    ],
)
def test_white_noise_far_above_the_rest_is_not_normal(diagnose, rms, columns, options, grade):
    phase = fibre(times=20_000)
    phase[:, columns] += np.random.default_rng(1).normal(0, rms, (20_000, 1))
    (finding,) = diagnose(phase, *options)
    assert (finding["grade"], "noisy_place" in finding["flags"]) == (grade, grade is None)
    assert grade or f"{2 * columns[0]}.0 m" in finding["headline"]


def test_rayleigh_fading_alone_is_normal(diagnose):
    rng = np.random.default_rng(0)
    power = rng.permutation(-np.log((np.arange(41) + 0.5) / 41))
    noise = 0.015 * np.sqrt(1 / power[1:] + 1 / power[:-1])
    assert noise.max() > 4 * np.median(noise)
    assert diagnose(noise * rng.normal(size=(20_000, 40)), *PHASE)[0]["grade"] == "A"


def loud(tone, wrapped):
    phase = fibre(times=len(tone))
    phase[:, 20:25] += tone[:, None]
    return (phase + np.pi) % (2 * np.pi) - np.pi if wrapped else phase


@pytest.mark.parametrize(
    ("amplitude", "frequency_hz", "wrapped"),
    [(5, 25e3, False), (5, 24.3e3, False), (3, 12e3, True)],
)
def test_a_loud_tone_is_measured_where_the_data_holds_it(
    bench, diagnose, amplitude, frequency_hz, wrapped
):
    (finding,) = diagnose(loud(bench.tone(amplitude, frequency_hz), wrapped), *PHASE)
    assert finding["phase_peak"] == pytest.approx(amplitude, rel=0.02)


@pytest.mark.parametrize(
    ("frequency_hz", "flag"), [(24.3e3, "phase_too_fast"), (25e3, "tone_in_step")]
)
def test_a_tone_that_wrapping_has_aliased_is_flagged(diagnose, frequency_hz, flag):
    # At a quarter of the rate, the phases 0, 5, 0, -5 are those of a tone of 2 pi - 5.
    tone = 5 * np.sin(2 * np.pi * frequency_hz * np.arange(2000) / 100e3)
    assert flag in diagnose(loud(tone, wrapped=True), *PHASE)[0]["flags"]
