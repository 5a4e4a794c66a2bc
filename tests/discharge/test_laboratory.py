import numpy as np
import pytest

import creepage
from creepage.core.errors import InputError
from creepage.core.recording import Recording
from creepage.simulate.discharge import EXTINCTION, INCEPTION, simulate


@pytest.fixture(scope="module")
def ramp():
    return simulate("ramp", 0, duration_s=10, rate_hz=250e3)


@pytest.fixture
def void(table, clusters):
    times_s, phases = clusters([45, 225])
    return table({"time (s)": times_s, "charge (pC)": 200, "phase (deg)": phases})


def test_inception_and_extinction_on_a_waveform(ramp):
    finding = creepage.diagnose(ramp.recording(), "discharge")
    top = ramp.voltage_v.max() / 2**0.5
    assert finding.indicators["inception_voltage"].value == pytest.approx(
        INCEPTION * top, rel=0.015
    )
    assert finding.indicators["extinction_voltage"].value == pytest.approx(
        EXTINCTION * top, rel=0.015
    )
    volts = ramp.voltage_v[np.rint(ramp.times_s * ramp.rate_hz).astype(int)]
    power_w = finding.indicators["discharge_power"].value
    assert power_w == pytest.approx(ramp.charges_c @ volts / 10, rel=0.03)


@pytest.mark.parametrize(
    ("up_to", "result", "grade"),
    [("4 kV", "pass", "B"), ("10 kV", "fail", "D"), ("1 kV", "inconclusive", "B")],
)
def test_a_limit_that_holds_up_to_a_voltage(ramp, up_to, result, grade):
    finding = creepage.diagnose(ramp.recording(), "discharge", limit="50 pC", limit_voltage=up_to)
    assert (finding.details["test"]["result"], finding.grade) == (result, grade)


def test_a_ramp_in_a_list_ignores_a_stray_pulse(table, diagnosed, clusters):
    times_s, phases = clusters([45, 225], seconds=20, per_cycle=1)
    kilovolts = 10 - np.abs(times_s - 10)
    sizes = 10 * kilovolts
    sizes[200] = 500
    columns = {"time (s)": times_s, "charge (pC)": sizes, "phase (deg)": phases}
    values = diagnosed(table(columns | {"voltage (kV)": kilovolts}), "--inception-level", "60pC")
    assert values["values"]["inception_voltage"] == pytest.approx(6000, rel=0.005)
    assert values["values"]["extinction_voltage"] == pytest.approx(6000, rel=0.005)


def test_a_record_that_only_rises_has_no_extinction(ramp):
    rising = slice(len(ramp.signal_c) // 2)
    recording = Recording.from_arrays(
        ramp.signal_c[rising], rate_hz=ramp.rate_hz, unit="C", voltage=ramp.voltage_v[rising] / 1000
    )
    indicators = creepage.diagnose(recording, "discharge", voltage_scale=1000).indicators
    assert indicators["inception_voltage"].value == pytest.approx(6600, rel=0.03)
    assert indicators["extinction_voltage"].value is None


@pytest.mark.parametrize(
    ("limit", "result", "grade"), [("0.2nC", "pass", "B"), ("199 pC", "fail", "D")]
)
def test_pass_or_fail(void, diagnosed, limit, result, grade):
    finding = diagnosed(void, "--limit", limit)
    assert (finding["details"]["test"]["result"], finding["grade"]) == (result, grade)


def test_a_limit_under_the_background_cannot_be_passed():
    recording = simulate("healthy", 0).recording()
    assert creepage.diagnose(recording, "discharge", limit="20 pC").grade == "A"
    finding = creepage.diagnose(recording, "discharge", limit="5 pC")
    assert (finding.details["test"]["result"], finding.grade) == ("inconclusive", None)


def test_a_limit_in_picocoulombs_needs_a_calibration():
    recording = Recording.from_arrays(
        np.random.default_rng(0).normal(size=9999), rate_hz=1e6, unit="V"
    )
    with pytest.raises(InputError, match="--calibration"):
        creepage.diagnose(recording, "discharge", limit="10 pC")


def test_gates_remove_and_count(table, diagnosed):
    phases = np.arange(0.5, 360)
    path = table({"time (s)": phases / 360, "charge (pC)": phases + 0.5, "phase (deg)": phases})
    values = diagnosed(path, "--gate-phase", "350-10,100-110", "--gate-above", "300pC")["values"]
    assert (values["gated_count"], values["pulse_count"]) == (80, 280)
    assert diagnosed(path, "--gate-below", "101pC")["values"]["gated_count"] == 100


def test_a_gate_carves_no_pattern_out_of_noise(table, diagnosed):
    rng = np.random.default_rng(0)
    times_s = np.sort(rng.uniform(0, 5, 5000))
    columns = {"time (s)": times_s, "charge (pC)": rng.uniform(5, 50, 5000)}
    path = table(columns | {"phase (deg)": times_s * 50 % 1 * 360})
    assert diagnosed(path, "--gate-phase", "90-180,270-360")["candidates"] == []


def test_a_phase_offset_moves_pulses_to_the_other_half(table, diagnosed, clusters):
    times_s, phases = clusters([90])
    path = table({"time (s)": times_s, "charge (pC)": 20, "phase (deg)": phases})
    values = diagnosed(path, "--phase-offset", 180)["values"]
    assert values["qm_positive_half"] is None
    assert values["qm_negative_half"] * 1e12 == pytest.approx(20)


@pytest.mark.parametrize(
    "wrong",
    [
        ("--limit", "lots"),
        ("--limit", "0pC"),
        ("--limit", "1,5pC"),
        ("--gate-phase", "10"),
        ("--gate-phase", "0-360"),
        ("--sources", "0"),
        ("--rows", "cells"),
        ("--limit-voltage", "10kV"),
    ],
)
def test_wrong_options_are_named(cli, void, wrong):
    done = cli("diagnose", "discharge", void, *wrong)
    assert done.code == 2
    assert wrong[0] in done.stderr
