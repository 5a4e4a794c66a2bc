"""Sheets from a round of the bays, and what the work list makes of them."""

import pytest

from creepage.assessment import assess_table

HEAD = "asset,time,resistive_current (uA)"
PHASES = [("2023-01-15", 100, 100), ("2024-01-15", 100, 200)]


def by_phase(row):
    return "".join(
        row.format(phase=phase, day=day, value=value)
        for day, *values in PHASES
        for phase, value in zip("AB", values, strict=True)
    )


@pytest.mark.parametrize(
    ("head", "row", "name"),
    [
        ("substation,bay", "North,t1", "North T1 {}"),
        ("asset", "T1", "T1 {}"),
        ("asset", "T1-{phase}", "T1-{}"),
    ],
)
def test_each_phase_is_an_asset_however_it_is_named(graded, head, row, name):
    found = graded(f"{head},phase,date,Ir (uA)\n" + by_phase(row + ",{phase},{day},{value}\n"))
    assert {key: each.grade for key, each in found.items()} == {
        name.format("A"): "A",
        name.format("B"): "D",
    }


@pytest.mark.parametrize("head", ["bay", "asset"])
def test_a_row_that_lacks_part_of_its_name_is_reported(table, head):
    rows = by_phase("T1,{phase},{day},{value}\n") + ",A,2024-02-15,100\n"
    work = assess_table(table(f"{head},phase,date,Ir (uA)\n{rows}"))
    assert [each.asset for each in work.assessments] == ["T1 B", "T1 A"]
    assert "left out: line 6" in work.notes[-1]


@pytest.mark.parametrize("names", [("1A", "2A"), ("1A", "1B"), ("3 V", "4 V")])
def test_a_name_that_looks_like_a_current_is_a_name(rows, graded, names):
    assert set(graded(*(rows(name, resistive=[100] * 3) for name in names))) == set(names)


def test_the_spelling_of_a_substation_does_not_part_sisters(graded):
    places = (("A", "Mühle", 20), ("B", "MÜHLE.", 20), ("C", "Mu\u0308hle", 21.5))
    rows = "".join(f"{phase},{site},1,2024-01-15,{warm}\n" for phase, site, warm in places)
    assert graded(f"asset,site,bay,time,surface_temperature (°C)\n{rows}")["C"].grade == "D"


@pytest.mark.parametrize("name", ["Resistive current peak (uA)", "RMS Ir [uA]"])
def test_a_name_may_state_its_basis(graded, name):
    text = f"asset,time,total (uA),{name}\nX,2023-01-15,900,100\nX,2024-01-15,905,200\n"
    assert graded(text)["X"].grade == "D"


def test_signed_qm_columns_are_two_quantities(graded):
    text = "asset,kind,time,Qm+ (mV),Qm- (mV)\nX,stator,2023-01-15,90,80\nX,,2024-01-15,360,80\n"
    found = graded(text)["X"]
    assert found.grade == "D" and found.reasons[0].startswith("Qm+ is 360 mV")


@pytest.mark.parametrize(
    ("weather", "grade"), [("Light rain", "B"), ("sunny, no rain", "D"), ("windy", "D")]
)
def test_the_weather_may_be_in_words(graded, weather, grade):
    text = f'{HEAD},weather\nX,2023-01-15,100,fine\nX,2024-01-15,200,"{weather}"\n'
    assert graded(text)["X"].grade == grade


@pytest.mark.parametrize(
    ("last", "status", "grade"),
    [(0, "FAILED", None), (90, "failed", None), (90, "no fault", "A"), (200, "Fail", "D")],
)
def test_a_failed_status_rules_out_health_and_softens_nothing(one, last, status, grade):
    assert one(resistive=[100, 101, 99, last], status=["OK"] * 3 + [status]).grade == grade


@pytest.mark.parametrize(("last", "grade"), [(-999, None), (0.1, None), (50, "A")])
def test_a_collapsed_reading_is_not_health(one, last, grade):
    assert one(resistive=[100, 101, 99, last]).grade == grade


@pytest.mark.parametrize(
    ("last", "due"), [(100, "2025-03-01"), (170, "2024-03-31"), (200, "2024-03-08")]
)
def test_the_next_date_follows_the_grade(graded, last, due):
    text = f"{HEAD}\nX,2023-03-01,100\nX,2024-03-01 14:00,{last}\n"
    assert graded(text)["X"].next_date == due


def test_a_thermometers_error_code_is_not_health(graded):
    rows = "".join(f"X,202{year}-03-01,{k}\n" for year, k in enumerate([0.1, 0.0, 0.2, -99]))
    assert graded(f"asset,time,temperature_difference (K)\n{rows}")["X"].grade is None
