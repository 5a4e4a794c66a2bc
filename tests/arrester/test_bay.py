"""Three arresters in a row, each with a capacitance to its neighbours."""

import csv

import numpy as np
import pytest
from pytest import approx
from signals import causes, noise, phase_of, values, write_table

import creepage

CAPACITIVE_A = 1.2e-3
BAY = {"channel": "Ia,Ib,Ic", "voltage": "Ua,Ub,Uc"}


def write_bay(path, resistive_a, coupling_deg, *, sequence=1, capacitances=1, cubic_a=0):
    angles = phase_of(0.3, 5000) - sequence * 2 * np.pi / 3 * np.arange(3)[:, None]
    volts, slopes = np.sin(angles), np.cos(angles)
    # Of a neighbour's capacitive current, cos 30° lies in phase with this unit's voltage.
    mutual_a = CAPACITIVE_A * np.sin(np.radians(coupling_deg)) / np.cos(np.pi / 6)
    currents = (
        CAPACITIVE_A * np.reshape(capacitances, (-1, 1)) * slopes
        + mutual_a * np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]) @ slopes
        + np.reshape(resistive_a, (3, 1)) * volts
        + np.reshape(cubic_a, (-1, 1)) * volts**3
        + noise(volts.size, 2e-6).reshape(3, -1)
    )
    columns = {"time_s": np.arange(volts.shape[1]) / 5000}
    for phase, current, voltage, slope in zip("abc", currents, volts, slopes, strict=True):
        columns |= {
            f"I{phase}_A": current,
            f"U{phase}_kV": 190 * voltage,
            f"P{phase}_uA": 9 * slope,
        }
    return write_table(path, **columns)


def diagnose(path, options=BAY, **settings):
    return creepage.diagnose_all(creepage.read(path, **options), "arrester", **settings)


def resistive(findings, name="resistive_fundamental"):
    return [values(finding)[name] for finding in findings]


@pytest.mark.parametrize("coupling_deg", [0, 1.5, 3, 5])
@pytest.mark.parametrize("faulty", range(3))
@pytest.mark.parametrize(("sound_a", "times"), [(1.8e-4, 2), (1.2e-4, 2), (6e-5, 4), (1.8e-4, 1.6)])
def test_the_fault_is_found_on_any_phase(tmp_path, sound_a, times, faulty, coupling_deg):
    true_a = sound_a * np.where(np.arange(3) == faulty, times, 1)
    path = write_bay(tmp_path / "bay.csv", true_a, coupling_deg, capacitances=[1.01, 1, 0.98])
    found = diagnose(path)
    assert resistive(found) == approx(true_a, rel=0.1)
    assert [f.grade in ("B", "C", "D") for f in found] == [at == faulty for at in range(3)]
    assert causes(found[faulty])[0] == "moisture"


@pytest.mark.parametrize("coupling_deg", [0, 2, 5])
@pytest.mark.parametrize("sound_a", [3e-5, 1.2e-4, 2.2e-4])
def test_a_sound_bay_is_normal(tmp_path, sound_a, coupling_deg):
    found = diagnose(write_bay(tmp_path / "bay.csv", [sound_a] * 3, coupling_deg))
    assert [(f.grade, f.candidates) for f in found] == [("A", ())] * 3
    assert resistive(found) == approx([sound_a] * 3, rel=0.1)
    added_a = CAPACITIVE_A * np.sin(np.radians(coupling_deg)) * np.array([1, 0, -1])
    assert resistive(found, "resistive_with_coupling") == approx(sound_a + added_a, abs=1e-6)
    assert resistive(found, "power_loss") == approx([190e3 * sound_a / 2] * 3, rel=0.1)


@pytest.mark.parametrize("sequence", [1, -1])
@pytest.mark.parametrize("voltage", ["Ua,Ub,Uc", "Ua", "Ub", "Uc"])
def test_one_voltage_serves_in_either_sequence(tmp_path, voltage, sequence):
    true_a = [1.8e-4, 1.8e-4, 3.8e-4]
    path = write_bay(tmp_path / "bay.csv", true_a, 4, sequence=sequence)
    found = diagnose(path, BAY | {"voltage": voltage})
    assert resistive(found) == approx(true_a, rel=0.03)
    assert [finding.grade for finding in found] == ["A", "A", "C"]


@pytest.mark.parametrize(
    "options", [{"voltage": "Ub,Uc,Ua"}, {"scale": -1}, {"scale": -1, "voltage": "Ua"}]
)
def test_wrong_wiring_gets_no_grade(tmp_path, options):
    found = diagnose(write_bay(tmp_path / "bay.csv", [1.5e-4] * 3, 2), BAY | options)
    assert [finding.grade for finding in found] == [None] * 3


def test_a_dead_phase_leaves_the_others_single(tmp_path):
    path = write_bay(tmp_path / "bay.csv", [1e-4, 0, 1e-4], 0, capacitances=[1, 0, 1])
    found = diagnose(path)
    assert [finding.grade for finding in found] == ["A", None, "A"]
    assert resistive(found[::2], "coupling_current") == [None] * 2


def test_a_small_fault_that_could_be_on_either_side_clears_neither(tmp_path):
    # These readings fit 60, 60 and 110 µA under 3.8° just as well.
    path = write_bay(tmp_path / "bay.csv", [1.1e-4, 6e-5, 6e-5], 1.4, capacitances=[1, 0.99, 1])
    first, middle, third = diagnose(path)
    assert middle.grade == "A" and "A" not in (first.grade, third.grade)
    assert "coupling_unsure" in first.flags and "coupling_unsure" in third.flags


@pytest.mark.parametrize(
    ("share", "grade", "asks"),
    [
        (0.1, "A", False),
        (0.19, "A", True),
        (0.23, None, True),
        (0.27, "C", True),
        (0.6, "D", False),
    ],
)
def test_a_single_phase_asks_for_its_bay_where_that_matters(tmp_path, share, grade, asks):
    path = write_bay(tmp_path / "bay.csv", [CAPACITIVE_A * np.tan(np.arcsin(share))] * 3, 0)
    (single,) = diagnose(path, {"channel": "Ia", "voltage": "Ua"})
    assert (single.grade, "whole bay" in single.action) == (grade, asks)
    (lone,) = diagnose(path, {"channel": "Ia", "voltage": "Ua"}, coupling_deg=0)
    assert (lone.grade, "whole bay" in lone.action) == (grade or "A", False)


def test_a_survey_with_probes_grades_what_it_can_see(tmp_path):
    path = write_bay(tmp_path / "bay.csv", [1e-4, 6e-4, 1e-4], 2, cubic_a=[0, 0, 9e-4])
    found = diagnose(path, {"channel": "Ia,Ib,Ic"}, probe="Pa,Pb,Pc")
    assert [finding.grade for finding in found] == ["A", None, "C"]
    for finding in found:
        assert finding.basis == "third harmonic"
        assert "moisture would not show" in finding.summary
        assert values(finding)["resistive_fundamental"] is values(finding)["power_loss"] is None


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("share", "neighbours", "grade"),
    [
        (0.12, (0.14, 0.05), "A"),
        (0.12, (0.05, 0.14), "A"),
        (0.4, (0.14, 0.05), None),
        (0.4, (0.05, 0.14), None),
        (0.3, (0.1, 0.1), None),
    ],
)
def test_a_field_probe_s_phase_shows_a_moist_arrester(tmp_path, share, neighbours, grade, sign):
    angle, (behind, ahead) = phase_of(0.3, 5000), neighbours
    current = CAPACITIVE_A * np.cos(angle - np.arcsin(share))
    field = 1 + behind * np.exp(-2j * np.pi / 3) + ahead * np.exp(2j * np.pi / 3)
    probe = sign * 9 * (field * np.exp(1j * angle)).real
    path = write_table(tmp_path / "a.csv", current_A=current, probe_uA=probe)
    (finding,) = diagnose(path, {"rate_hz": 5000}, probe="probe")
    assert (finding.grade, "probe_angle" in finding.flags) == (grade, grade is None)
    expected = np.degrees(np.arcsin(share) + np.angle(field))
    assert values(finding)["probe_loss_angle"] == approx(expected, abs=0.05)


def test_a_later_survey_does_not_clear_moisture(cli, tmp_path):
    rows, table = [], tmp_path / "findings.csv"
    visits = ("01-10", "--voltage=Ua,Ub,Uc", 4e-4), ("03-10", "--probe=Pa,Pb,Pc", 2.8e-4)
    for day, options, middle_a in visits:
        path = write_bay(tmp_path / f"bay 2024-{day}.csv", [1.5e-4, middle_a, 1.5e-4], 3)
        cli("diagnose", "arrester", path, "--channel=Ia,Ib,Ic", options, "--csv", table)
        rows += csv.DictReader(table.read_text("utf-8-sig").splitlines())
    # The first phase reads high too, as a second fault without coupling would.
    assert [row["grade"] for row in rows] == ["", "C", "A", *"AAA"]
    with (both := tmp_path / "both.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    worst = cli("assess", both, "--json").json[0]
    assert worst["asset"] == "bay B" and worst["grade"] in ("C", "D") and worst["alarm"]


def test_the_shared_cases(cli, shared):
    folder = shared / "cases/arrester"
    found = diagnose(folder / "bay.csv")
    assert resistive(found) == approx([183e-6, 183e-6, 362e-6], rel=0.03)
    assert [finding.grade for finding in found] == ["A", "A", "C"]
    path = folder / "healthy-with-probe.csv"
    assert cli("diagnose", "arrester", path, "--probe=Probe", "--json").json[0]["grade"] == "A"


@pytest.mark.parametrize("true_ua", [(330, 330, 130), (130, 330, 330), (140, 270, 410)])
def test_two_faults_do_not_pass_for_coupling(tmp_path, true_ua):
    found = diagnose(write_bay(tmp_path / "bay.csv", np.multiply(true_ua, 1e-6), 0))
    assert "A" not in [f.grade for f, own in zip(found, true_ua, strict=True) if own > 300]


@pytest.mark.parametrize("true_ua", [(240, 240, 100), (240, 100, 240), (100, 240, 240)])
@pytest.mark.parametrize("coupling_deg", [0, 2])
def test_neither_of_two_faulty_units_is_normal(tmp_path, true_ua, coupling_deg):
    found = diagnose(write_bay(tmp_path / "bay.csv", np.array(true_ua) * 1e-6, coupling_deg))
    assert "A" not in [f.grade for f, ua in zip(found, true_ua, strict=True) if ua > 100]


@pytest.mark.parametrize(("order", "normal"), [("bac", False), ("bca", False), ("cba", True)])
def test_an_outer_phase_named_second_earns_no_a(tmp_path, order, normal):
    path = write_bay(tmp_path / "bay.csv", [1.8e-4] * 3, 3)
    named = {
        key: ",".join(kind + phase for phase in order)
        for key, kind in (("channel", "I"), ("voltage", "U"))
    }
    assert [f.grade == "A" for f in diagnose(path, named)] == [normal] * 3
