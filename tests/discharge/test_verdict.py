import numpy as np
import pytest
from pulse_lists import HZ, Pulses, noise, void

import creepage
from creepage.core.recording import Recording


def half_cycles(rng, seconds):
    """One pulse of size 1 in each half-cycle."""
    turns = np.arange(int(2 * HZ * seconds)) / 2
    return Pulses((turns + rng.normal(45, 9, len(turns)) / 360) / HZ, np.ones(len(turns)))


def under(pulses, kilovolts):
    return pulses.columns() | {"voltage (kV)": kilovolts(pulses.times_s)}


@pytest.mark.parametrize("kv_per_s", [0.1, 0.5, 2, 8])
@pytest.mark.parametrize("top_kv", [11, 14])
def test_the_reading_does_not_depend_on_the_ramp_s_speed(table, diagnosed, kv_per_s, top_kv):
    seconds = 2 * (top_kv - 6) / kv_per_s

    def kilovolts(times_s):
        return top_kv - kv_per_s * np.abs(times_s - seconds / 2)

    pulses = half_cycles(np.random.default_rng(0), seconds)
    path = table(under(pulses * (20 * kilovolts(pulses.times_s) - 110), kilovolts))
    finding = creepage.diagnose(
        creepage.read(path), "discharge", limit="100pC", limit_voltage="11kV"
    )
    test = finding.details["test"]
    assert (test["result"], test["reading"] * 1e12) == ("fail", pytest.approx(110, rel=0.025))
    drawn = max(series.y[series.x <= 11e3].max() for series in finding.evidence[0].series)
    assert drawn == pytest.approx(test["reading"], rel=0.02, abs=0)
    passed = diagnosed(path, "--limit", "114pC", "--limit-voltage", "11kV")
    assert passed["details"]["test"]["result"] == "pass"


def test_a_fast_ramp_that_ends_at_the_limit_voltage_is_read_at_its_top(table, diagnosed):
    pulses = half_cycles(np.random.default_rng(0), 1.51)
    kilovolts = 11 - 4 * (pulses.times_s[-1] - pulses.times_s)
    columns = (pulses * (14 * kilovolts - 51)).columns() | {"voltage (kV)": kilovolts}
    test = diagnosed(table(columns), "--limit", "100pC", "--limit-voltage", "11kV")["details"]
    assert test["test"]["result"] != "pass"
    assert test["test"]["reading"] * 1e12 == pytest.approx(103, rel=0.01)


@pytest.mark.parametrize("kv_per_s", [0.5, 4])
def test_a_sudden_onset_above_the_limit_voltage_fails_nothing(table, diagnosed, kv_per_s):
    pulses = half_cycles(np.random.default_rng(0), 8 / kv_per_s)
    kilovolts = 6 + kv_per_s * pulses.times_s
    columns = (pulses * np.where(kilovolts > 11.1, 900, 20)).columns() | {"voltage (kV)": kilovolts}
    test = diagnosed(table(columns), "--limit", "50pC", "--limit-voltage", "11kV")["details"][
        "test"
    ]
    assert (test["result"], test["reading"] * 1e12) == ("pass", pytest.approx(20, rel=0.02))


@pytest.mark.parametrize("spikes_s", [[4.0], [4.0, 4.0002, 4.003], [2.0, 7.005]])
@pytest.mark.parametrize("size", [170, 5000])
@pytest.mark.parametrize("beside", ["discharge", "noise"])
def test_a_switching_spike_is_inconclusive(table, diagnosed, spikes_s, size, beside):
    rng = np.random.default_rng(0)
    rest = half_cycles(rng, 10) * 90 if beside == "discharge" else noise(rng, 50, 88, 90)
    both = rest + Pulses(np.array(spikes_s), np.full(len(spikes_s), size))
    finding = diagnosed(table(both.columns()), "--limit", "95pC")
    assert finding["details"]["test"]["result"] == "inconclusive"
    assert finding["grade"] == ("B" if beside == "discharge" else None)


@pytest.mark.parametrize("beside", [0, 20])
def test_a_spike_in_a_waveform_is_not_repeatedly_anything(beside):
    rng, times_s = np.random.default_rng(0), np.arange(300_000) / 1e5
    signal = rng.normal(size=len(times_s))
    signal[(half_cycles(rng, 3).times_s * 1e5).astype(int)] += beside
    signal[123_456] = 3000
    voltage = np.sin(2 * np.pi * HZ * times_s)
    recording = Recording.from_arrays(signal, rate_hz=1e5, unit="pC", voltage=voltage)
    finding = creepage.diagnose(recording, "discharge", limit="100pC")
    assert finding.details["test"]["result"] == "inconclusive"
    assert finding.indicators["largest_repeated"].value * 1e12 == pytest.approx(beside, abs=3)


def sweep(times_s):
    return 12 - np.abs(times_s - 10)


def steps(times_s):
    return np.array([3, 5, 7, 9, 11, 11, 9, 7, 5, 3])[(times_s // 2).astype(int)]


@pytest.mark.parametrize(("kilovolts", "on", "off"), [(sweep, 8, 6), (steps, 9, 7)])
@pytest.mark.parametrize("per_second", [0, 20, 200, 3000])
@pytest.mark.parametrize("options", [(), ("--inception-level", "20pC"), ("--limit", "100pC")])
def test_inception_and_extinction_over_a_background(
    table, diagnosed, kilovolts, on, off, per_second, options
):
    rng = np.random.default_rng(0)
    own = half_cycles(rng, 20) * rng.normal(120, 8, 2000)
    own = own[kilovolts(own.times_s) >= np.where(own.times_s < 10, on, off)]
    path = table(under(own + noise(rng, per_second, 15, 30, 20), kilovolts))
    values = diagnosed(path, *options)["values"]
    assert values["inception_voltage"] == pytest.approx(on * 1e3, rel=0.01)
    assert values["extinction_voltage"] == pytest.approx(off * 1e3, rel=0.01)


def test_discharge_on_every_step_shows_neither_voltage(table, diagnosed):
    path = table(under(void(np.random.default_rng(0), 120, 100, seconds=20), steps))
    indicators = diagnosed(path)["indicators"]
    for name in ("inception_voltage", "extinction_voltage"):
        assert indicators[name]["value"] is None
        assert "at or under 3 kV" in indicators[name]["note"]


def test_a_stepped_waveform():
    rng, times_s = np.random.default_rng(0), np.arange(1_000_000) / 5e4
    own = half_cycles(rng, 20)
    own = own[steps(own.times_s) >= np.where(own.times_s < 10, 9, 7)] * 120
    both, signal = own + noise(rng, 100, 15, 30, 20), rng.normal(size=len(times_s))
    signal[(both.times_s * 5e4).astype(int)] += both.sizes
    voltage = 2**0.5 * steps(times_s) * np.sin(2 * np.pi * HZ * times_s)
    recording = Recording.from_arrays(
        signal, rate_hz=5e4, unit="pC", voltage=voltage, voltage_unit="kV"
    )
    finding = creepage.diagnose(recording, "discharge", limit="100pC", limit_voltage="5kV")
    assert finding.indicators["inception_voltage"].value == pytest.approx(9e3, rel=0.005)
    assert finding.indicators["extinction_voltage"].value == pytest.approx(7e3, rel=0.005)
    assert finding.details["test"]["result"] == "pass"


@pytest.mark.parametrize(
    ("size", "background", "result"),
    [
        (80, 20, "pass"),
        (80, 70, "inconclusive"),
        (120, 20, "fail"),
        (120, 110, "inconclusive"),
        (500, 110, "fail"),
    ],
)
def test_a_background_record(table, diagnosed, size, background, result):
    rng = np.random.default_rng(0)
    quiet = table(noise(rng, 300, background, background).columns(), "background.csv")
    path = table((half_cycles(rng, 10) * size).columns())
    finding = diagnosed(path, "--limit", "100pC", "--background", quiet)
    assert finding["details"]["test"]["result"] == result
    assert finding["values"]["background"] * 1e12 == pytest.approx(background, rel=0.02)
    assert finding["values"]["largest_repeated"] * 1e12 == pytest.approx(size, rel=0.01)


def test_a_background_in_another_unit_is_refused(cli, table):
    pulses = half_cycles(np.random.default_rng(0), 2)
    other = table(pulses.columns("mV"), "background.csv")
    done = cli("diagnose", "discharge", table(pulses.columns()), "--background", other)
    assert (done.code, "same unit" in done.stderr) == (1, True)


def test_the_uncertainty_adds_calibrator_fit_and_noise(cli, table, tmp_path):
    from scipy import stats

    heights, charges = np.array([0.1, 0.21, 0.39, 0.8]), np.array([50, 100, 200, 400])
    points = table({"charge (pC)": charges, "amplitude (V)": heights})
    assert cli("calibrate", points, "--out", tmp_path / "cal.json").code == 0
    rng = np.random.default_rng(0)
    signal = rng.normal(0, 0.004, 200_000)
    signal[(half_cycles(rng, 2).times_s * 1e5).astype(int)] += 0.375
    recording = Recording.from_arrays(signal, rate_hz=1e5, unit="V")
    found = creepage.diagnose(recording, "discharge", calibration=tmp_path / "cal.json").indicators
    # At the mean of the points, a line's standard error is that of a mean.
    line = stats.linregress(heights, charges)
    fit_pc = line.stderr * heights.std()
    expected_pc = np.linalg.norm([0.05 * charges.mean(), 2 * fit_pc, 2 * 0.004 * line.slope])
    assert found["uncertainty"].value * 1e12 == pytest.approx(expected_pc, rel=0.03)


@pytest.mark.parametrize(("first_s", "result"), [(0, "inconclusive"), (6, "pass")])
def test_a_list_passes_under_its_first_voltage_only_if_it_began_quietly(
    table, diagnosed, first_s, result
):
    pulses = half_cycles(np.random.default_rng(0), 4) * 500
    columns = under(pulses, lambda times_s: 12 + times_s) | {"time (s)": pulses.times_s + first_s}
    finding = diagnosed(table(columns), "--limit", "100pC", "--limit-voltage", "11kV")
    assert finding["details"]["test"]["result"] == result


def quiet(voltage=None, mains_hz=None, **settings):
    """Two seconds of 1 pC of noise, against a limit of 100 pC."""
    signal = np.random.default_rng(0).normal(size=100_000)
    recording = Recording.from_arrays(
        signal, rate_hz=5e4, unit="pC", voltage=voltage, voltage_unit="kV", mains_hz=mains_hz
    )
    return creepage.diagnose(recording, "discharge", limit="100pC", **settings)


def test_a_quiet_record_passes_only_under_voltage():
    off = quiet()
    assert (off.details["test"]["result"], off.grade) == ("inconclusive", None)
    assert "under voltage" in off.headline
    ripple = np.random.default_rng(1).normal(0, 0.01, 100_000)
    assert quiet(15 * np.sin(2 * np.pi * HZ * np.arange(100_000) / 5e4)).grade == "A"
    assert (quiet(20 + ripple, 0).grade, quiet(0.01 + ripple, 0).grade) == ("A", None)


def test_a_stated_voltage_stands_in_for_a_recorded_one():
    finding = quiet(test_voltage="11kV", limit_voltage="11kV")
    assert (finding.grade, "11 kV, is as you stated" in finding.headline) == ("A", True)
    assert quiet(test_voltage="6kV", limit_voltage="11kV").grade is None
    assert quiet(np.zeros(100_000), test_voltage="11kV").grade is None


def test_a_list_of_noise_does_not_show_the_voltage(table, diagnosed):
    path = table(noise(np.random.default_rng(0), 100, 2, 5).columns())
    assert diagnosed(path, "--limit", "100pC")["details"]["test"]["result"] == "inconclusive"


@pytest.mark.parametrize("per_second", [1, 200])
def test_random_pulses_fail_only_if_they_are_the_specimen_s(table, diagnosed, per_second):
    def written(pulses, name):
        return table({"time (s)": pulses.times_s, "charge (pC)": pulses.sizes}, name)

    def result(*options):
        return diagnosed(path, "--limit", "100pC", *options)["details"]["test"]["result"]

    rng = np.random.default_rng(0)
    path = written(noise(rng, per_second, 400, 600), "test.csv")
    assert result() == result("--background", path) == "inconclusive"
    assert result("--background", written(noise(rng, 100, 2, 5), "empty.csv")) == "fail"
    assert result("--mains", "0") == "fail"
