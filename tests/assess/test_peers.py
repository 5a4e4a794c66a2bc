"""Bays: what the phases share, what coupling does, and faults that were there from the start."""

import numpy as np
import pytest

from creepage.dsp.coupling import estimate_coupling
from creepage.io.stored.profile import BUILT_IN


@pytest.fixture
def bay(rows, graded):
    """Grades of the phases A, B and C, from a column of values for each."""

    def grade(name, values, days=365, bay="1", profile=None, **shared):
        parts = [
            rows(phase, days, bay=bay, phase=phase if bay else "", **{name: each}, **shared)
            for phase, each in zip("ABC", values, strict=True)
        ]
        found = graded(*parts, profile=profile)
        return "".join(found[phase].grade or "-" for phase in "ABC")

    return grade


def coupled(own_ua, degrees, total_ua=1200):
    return np.asarray(own_ua, float) + np.c_[[1, 0, -1]] * total_ua * np.sin(np.radians(degrees))


@pytest.mark.parametrize("degrees", [0, 2.5, 5])
@pytest.mark.parametrize("faulty", [0, 1, 2])
def test_coupling_is_found_beside_a_fault_on_any_phase(degrees, faulty):
    own = np.where(np.arange(3) == faulty, 360.0, 120.0)
    found = estimate_coupling(
        coupled(own[:, None], degrees).T, np.array([1200 * np.sin(np.radians(5))]), 0.12
    )
    assert found.likeliest == pytest.approx(1200 * np.sin(np.radians(degrees)), abs=6)


@pytest.mark.parametrize("degrees", [0, 2, 5, -3])
def test_coupling_blames_no_sound_phase(bay, degrees):
    assert bay("resistive", coupled([[90] * 3] * 3, degrees), total=1200) == "AAA"


@pytest.mark.parametrize("degrees", [0, 2, 5])
@pytest.mark.parametrize("faulty", [0, 1, 2])
@pytest.mark.parametrize("visits", [1, 4])
def test_a_fault_from_the_start_is_found_on_any_phase(bay, degrees, faulty, visits):
    own = np.full((3, visits), 100) * np.where(np.c_[:3] == faulty, 2.6, 1)
    grades = bay("resistive", coupled(own, degrees), total=1200)
    assert grades[faulty] >= "C"
    # At either end of coupling, a fault on one outer phase reads much like a fault on the other.
    ambiguous = (degrees, faulty) in ((0, 0), (5, 2))
    allowed = {"A" if visits > 1 else "-"} | ({"B"} if ambiguous else set())
    assert set(grades[:faulty] + grades[faulty + 1 :]) <= allowed


def test_where_coupling_hides_which_outer_phase_is_high_both_are_watched(bay):
    # 2.5 times on A without coupling, or on C with 3.6°.
    assert bay("resistive", [[250] * 3, [100] * 3, [100] * 3], total=2400) == "BAB"


@pytest.mark.parametrize(("days", "times"), [(365, 1.6), (182, 2.1), (182, 2.6)])
def test_a_rise_that_the_weather_might_explain_earns_no_a(bay, days, times):
    assert min(bay("resistive", [[100, 100 * times]] * 3, days)) >= "B"


def test_a_season_that_was_seen_before_is_no_rise(bay):
    assert bay("resistive", [[210, 100, 210]] * 3, 182) == "AAA"


def test_a_weak_sensor_does_not_condemn_its_sisters(bay):
    assert max(bay("qm", [[3] * 3, [120] * 3, [110] * 3], kind="stator")) <= "B"
    assert bay("qm", [[40] * 3, [400] * 3, [420] * 3], kind="stator") == "ACC"


def test_two_phases_at_well_over_twice_the_third_earn_no_a(bay):
    assert bay("qm", [[140] * 3, [400] * 3, [345] * 3], kind="stator") == "ABB"


@pytest.mark.parametrize("sound", [0, 1, 2])
def test_two_arresters_that_were_high_from_the_start_earn_no_a(bay, sound):
    own = np.full((3, 4), 330) / np.where(np.c_[:3] == sound, 3, 1)
    grades = bay("resistive", coupled(own, 2), total=950)
    assert min(grades[:sound] + grades[sound + 1 :]) >= "B"
    assert grades[sound] == "A"


@pytest.mark.parametrize(
    ("qm", "unit", "grades"), [(900, "mV", "BBB"), (1600, "mV", "CCC"), (1600, "pC", "AAA")]
)
def test_a_machine_that_is_high_on_every_phase_earns_no_a(bay, qm, unit, grades):
    assert bay(f"qm ({unit})", [[qm] * 3] * 3, kind="stator") == grades


def test_a_faint_machine_that_triples_earns_no_a_and_no_alarm(bay):
    assert bay("qm", [[6, 6, 7, 6, 18]] * 3, kind="stator") == "BBB"
    assert bay("qm", [[2, 3, 2, 4, 9]] * 3, kind="stator") == "AAA"


def test_a_rise_to_over_ten_times_does_not_set_the_first_reading_aside(bay):
    assert min(bay("qm", [[30, 400, 400]] * 3, kind="stator")) >= "D"


def test_a_fault_shows_on_a_cold_day_without_any_temperature(bay):
    sound = [150, 148, 152, 60]
    assert bay("resistive", [sound, [150, 151, 149, 150], sound], days=425)[1] >= "C"


@pytest.mark.parametrize("air", [{}, {"air": 20}])
def test_a_whole_bay_that_rises_in_the_same_season_is_faulty(bay, air):
    once, twice = [[100, 102, 99, 250]] * 3, [[100, 102, 250, 255]] * 3
    assert min(bay("resistive", once, humidity=50, **air)) >= "D"
    # Without the weather, one visit may have been in rain.
    assert bay("resistive", once, **air) == "CCC"
    assert min(bay("resistive", twice, **air)) >= "D"


@pytest.mark.parametrize(("total", "grades"), [({}, "BCC"), ({"total": 7000}, "AAA")])
def test_without_a_total_a_high_resistive_current_earns_no_a(bay, total, grades):
    assert bay("resistive", [[900] * 3] * 3, **total) == grades


def test_summer_is_no_fault_with_or_without_temperatures(bay):
    air = np.array([3, 30, 5, 28, 2, 33])
    sound = [100 * 2 ** ((air - 20) / 25)] * 3
    assert (
        bay("resistive", sound, days=182.6, air=air) == bay("resistive", sound, days=182.6) == "AAA"
    )


def test_the_makers_curve_corrects_what_the_default_cannot(bay, table):
    air = np.array([0, 1, 0, 30])
    steep = [100 * 2 ** (air / 12)] * 3
    default = "{ slope = 0.022, unsure = 0.008 }"
    curve = "{ slope = 0.058, unsure = 0.003, curve = [[0, 3.17], [20, 1], [40, 0.315]] }"
    own = table(BUILT_IN["arrester"].read_text("utf-8").replace(default, curve), name="own.toml")
    assert min(bay("resistive", steep, air=air)) > "B"
    assert bay("resistive", steep, air=air, profile=own) == "AAA"
    assert bay("resistive", steep, air=air, **{"Ir corr (uA)": 317}) == "AAA"
    assert min(bay("resistive", [2.5 ** (air > 9) * steep[0]] * 3, air=air, profile=own)) >= "C"


def test_like_units_stand_in_for_a_bay(rows, graded):
    sizes = {f"u{n}": 400 * 1.2**n for n in range(9)}
    shares = dict.fromkeys(sizes, 0.05) | {"u2": 0.25}
    found = graded(*(rows(k, resistive=[shares[k] * v], total=v) for k, v in sizes.items()))
    assert {name: a.grade for name, a in found.items() if a.grade} == {"u2": "C"}


@pytest.mark.parametrize(("temps", "grades"), [((27, 28, 30), "AAA"), ((27, 41, 28), "ABA")])
def test_a_bare_temperature_asks_for_a_check_at_most(rows, graded, temps, grades):
    parts = (
        rows(p, 365, bay="1", resistive=[100] * 4, **{"Temp (°C)": t})
        for p, t in zip("ABC", temps, strict=True)
    )
    found = graded(*parts)
    assert "".join(found[phase].grade for phase in "ABC") == grades


def test_a_profile_of_the_first_release_gains_the_comparison_with_peers(bay, table):
    released = table(
        """[history]
kind = "arrester"
compared_wet_days = 4
actions = { A = "a", B = "b", C = "c", D = "d", E = "e" }
quantities.resistive_current = { units = ["uA"], wet = "misleads", least_scale = 20 }
conditions.ambient_temperature = { unit = "°C", within = 5 }
[history.checks.rise]
quantity = "resistive_current"
compare = "baseline"
healthy = 1.2
limits = { C = 1.5, D = 2 }
group = "electrical"
origin = "ours"
""",
        name="released.toml",
    )
    assert bay("resistive", [[60] * 3, [880] * 3, [60] * 3], profile=released) in ("ADA", "AEA")
    assert bay("resistive", [[60, 62, 150]] * 3, air=[2, 3, 33], profile=released) == "AAA"
