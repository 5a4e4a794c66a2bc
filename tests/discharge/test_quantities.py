import numpy as np
import pytest
from scipy import stats

import creepage
from creepage.core.recording import Recording


def calibrator(rate_hz, seconds):
    return {"time (s)": np.arange(rate_hz * seconds) / rate_hz, "charge (pC)": 100}


def test_100_pc_at_100_a_second(table, diagnosed):
    finding = diagnosed(table(calibrator(100, 1)))
    expected = {
        "pulse_count": 100,
        "repetition_rate": 100,
        "average_current": 10e-9,
        "quadratic_rate": 1e-18,
        "largest_repeated": 100e-12,
        "qm": 100e-12,
        "qm_positive_half": 100e-12,
    }
    assert {name: finding["values"][name] for name in expected} == pytest.approx(
        expected, rel=1e-6, abs=0
    )
    assert finding["candidates"] == []
    assert finding["grade"] is None


@pytest.mark.parametrize(
    ("rate_hz", "low", "high"),
    [(1, 35, 45), (2, 55, 65), (5, 76, 86), (10, 85, 95), (50, 94, 104), (5000, 95, 105)],
)
def test_the_pulse_train_response(table, diagnosed, rate_hz, low, high):
    values = diagnosed(table(calibrator(rate_hz, 10)))["values"]
    assert low <= values["largest_repeated"] * 1e12 <= high
    assert (values["qm"] is None) == (rate_hz < 10)


@pytest.mark.parametrize("noise_v", [0, 0.001])
@pytest.mark.parametrize(("rate_hz", "reading_pc"), [(100, 100), (1, 40)])
def test_a_calibrator_waveform(cli, table, tmp_path, noise_v, rate_hz, reading_pc):
    points = table({"charge (pC)": [50, 100, 200], "amplitude (V)": [0.25, 0.5, 1]})
    assert cli("calibrate", points, "--out", tmp_path / "cal.json").code == 0
    steps, signal = np.arange(60), np.random.default_rng(0).normal(0, noise_v, 600_000)
    for start in range(700, len(signal), 200_000 // rate_hz):
        signal[start : start + 60] += 0.5 * np.exp(-steps / 5) * np.cos(steps)
    recording = Recording.from_arrays(signal, rate_hz=200e3, unit="V")
    finding = creepage.diagnose(recording, "discharge", calibration=tmp_path / "cal.json")
    values = {name: indicator.value for name, indicator in finding.indicators.items()}
    assert values["pulse_count"] == 3 * rate_hz
    assert values["average_current"] * 1e12 == pytest.approx(100 * rate_hz, rel=0.005)
    assert values["largest_repeated"] * 1e12 == pytest.approx(reading_pc, rel=0.01)
    assert (values["qm_negative_half"] is None) == (rate_hz == 1)
    assert not finding.candidates
    assert not {"stuck", "clipped"} & set(finding.flags)

    plain = creepage.diagnose(recording, "discharge")
    assert "pC" not in str(plain.to_json())
    assert not {"C", "C^2/s", "A"} & {indicator.unit for indicator in plain.indicators.values()}


def test_qm_nqn_and_predominance_by_half_cycle(table, diagnosed, clusters):
    times_s, phases = clusters([60, 240], seconds=1, per_cycle=2, spread_deg=10)
    sizes = np.zeros(200)
    sizes[phases < 180], sizes[phases >= 180] = np.arange(1, 101), 160
    path = table({"time (s)": times_s, "magnitude (mV)": sizes, "phase (deg)": phases})
    values = diagnosed(path)["values"]
    assert values["duration"] == pytest.approx(1)
    assert values["qm_positive_half"] == pytest.approx(0.091)
    assert values["qm_negative_half"] == pytest.approx(0.160)
    assert values["polarity_predominance"] == pytest.approx(160 / 91)
    # 100 pulses a second in the last window of 10 mV, which the trapezoid counts by half.
    assert values["nqn_negative_half"] == pytest.approx(0.010 * 2 / 2)
    assert values["mains_frequency"] == pytest.approx(50)


@pytest.mark.parametrize("instantaneous", [True, False])
def test_power_is_charge_times_voltage_with_signs(table, diagnosed, clusters, instantaneous):
    times_s, phases = clusters([15, 195])
    wave = 2**0.5 * 10 * np.sin(np.radians(phases))
    charges = np.where((phases + 60) % 360 < 180, 100, -100)
    columns = {"time (s)": times_s, "charge (pC)": charges, "phase (deg)": phases}
    finding = diagnosed(table(columns | {"voltage (kV)": wave if instantaneous else 10}))
    assert finding["values"]["discharge_power"] == pytest.approx(charges @ wave * 1e-9 / 2)
    assert finding["values"]["test_voltage"] == pytest.approx(10e3)


def test_operators_agree_with_scipy(table, diagnosed):
    rng = np.random.default_rng(0)
    own = np.minimum(10 + rng.gamma(4, 9, 20_000), 170)
    half = np.arange(len(own)) % 2
    sizes = 50 * rng.weibull(1.7, len(own))
    times_s = (np.arange(len(own)) // 10 + (own + 180 * half) / 360) / 50
    path = table({"time (s)": times_s, "charge (pC)": sizes, "phase (deg)": own + 180 * half})
    operators = diagnosed(path)["details"]["operators"]
    for index, name in enumerate(("positive_half", "negative_half")):
        binned = own[half == index] // 5
        assert operators[f"skewness_count_{name}"] == pytest.approx(stats.skew(binned))
        assert operators[f"kurtosis_count_{name}"] == pytest.approx(stats.kurtosis(binned))
        assert operators[f"peaks_{name}"] == 1
    shape, _, scale = stats.weibull_min.fit(sizes, floc=0)
    assert operators["weibull_shape"] == pytest.approx(shape, rel=1e-3)
    assert operators["weibull_scale"] * 1e12 == pytest.approx(scale, rel=1e-3)
    assert operators["asymmetry"] == pytest.approx(sizes[1::2].mean() / sizes[::2].mean())
