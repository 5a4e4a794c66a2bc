import numpy as np
import pytest

from creepage.assessment import assess_table


@pytest.fixture
def wet_month():
    """A year of days with showers, the last 30 all wet; and how hard it rained on each."""
    random = np.random.default_rng(3)
    wet = (random.random(365) < 0.2) | (np.arange(365) >= 335)
    return np.where(wet, 95, 55), wet * random.uniform(0.5, 2, 365)


@pytest.mark.parametrize("count", [1, 3, 7])
@pytest.mark.parametrize("column", ["humidity", "rain"])
def test_the_first_rainy_days_raise_no_alarm(one, count, column):
    weather = {"humidity": [50] * 30 + [97] * count, "rain": ["no"] * 30 + ["yes"] * count}
    raised = np.repeat([1, 3], [30, count])
    found = one(days=1, resistive=100 * raised, total=800 * raised, **{column: weather[column]})
    assert (found.grade, found.alarm) == ("B", False)
    assert "wet" in found.flags


def test_a_humid_night_leaves_a_monitor_its_a(one):
    wet = np.arange(240) >= 234
    assert one(days=1 / 24, resistive=100 + 150 * wet, humidity=50 + 45 * wet).grade == "A"


def test_a_normal_reading_counts_in_humid_air_but_not_in_rain(one):
    assert one(resistive=[100] * 4, humidity=92).grade == "A"
    assert one(resistive=[100] * 4, rain=["no"] * 3 + ["yes"]).grade is None
    assert one(resistive=[250, 250], rain=["yes", "no"]).grade is None


def test_a_yearly_reading_in_the_rain_asks_for_a_dry_one(one):
    found = one(days=365, resistive=[100, 100, 100, 300], humidity=[50, 50, 50, 97])
    assert (found.grade, found.alarm) == ("B", False)
    assert "dry reading" in found.reasons[0]


@pytest.mark.parametrize("bay", ["1", ""])
@pytest.mark.parametrize("began", [335, 350])
def test_a_wet_month_hides_no_gross_fault(rows, table, noise, wet_month, bay, began):
    humidity, rain = wet_month
    fault = 25 * (np.arange(365) >= began)

    def unit(name, added=0):
        resistive = 100 * (1 + rain * noise(365, 0.1) + added) * noise(365)
        return rows(name, 1, resistive=resistive, total=700 + resistive, humidity=humidity, bay=bay)

    work = assess_table(table(unit("a"), unit("b"), unit("faulty", fault)))
    assert [a.alarm for a in work.assessments] == [True, False, False]
    assert work.assessments[0].grade >= "C"
    assert [a.grade for a in work.assessments[1:]] == ["B", "B"]


def test_rain_does_not_wash_out_a_dry_finding(one):
    found = one(resistive=[100, 250, 100, 100, 200, 240], humidity=[50, 95, 50, 50, 50, 95])
    assert found.grade >= "D"


def test_a_wet_first_reading_is_not_the_baseline(one):
    assert one(resistive=[250, 100, 200], humidity=[95, 50, 50]).grade >= "D"


def test_heating_counts_in_any_weather(one):
    found = one(days=1, warmer=[0] * 9 + [1.5] * 3, humidity=95)
    assert found.alarm


@pytest.mark.parametrize("air", [-10, 20, 40])
def test_the_air_takes_nothing_from_heating(one, air):
    assert one(warmer=[0, 0, 1.05], air=air).grade == "D"


@pytest.mark.parametrize("humidity", [np.nan, 50, 950])
def test_one_reading_not_known_to_be_wet_sets_the_floor_but_no_alarm(one, humidity):
    found = one(days=1, resistive=[100] * 20 + [200], humidity=[50] * 20 + [humidity])
    assert found.grade >= "D"
    assert not found.alarm


@pytest.mark.parametrize(("count", "alarm"), [(2, False), (20, True)])
def test_without_humidity_a_whole_bay_rising_must_outlast_a_shower(rows, graded, count, alarm):
    found = graded(*(rows(n, 1, resistive=[100] * 20 + [210] * count, bay="1") for n in "abc"))
    assert [(a.grade >= "D", a.alarm) for a in found.values()] == [(alarm, alarm)] * 3


def test_a_housing_that_leaks_far_more_than_its_sisters_is_called_dirty(rows, graded):
    wet = np.arange(41) % 4 == 3
    gains = {"a": 0.5, "b": 0.6, "dirty": 7}
    weather = {"humidity": np.where(wet, 95, 50), "bay": "1"}
    found = graded(*(rows(k, resistive=100 * (1 + g * wet), **weather) for k, g in gains.items()))
    assert [(found[k].grade, found[k].alarm) for k in gains] == [("A", 0), ("A", 0), ("B", 0)]
    assert "dirty" in found["dirty"].flags


@pytest.mark.parametrize(("gains", "dirty"), [((0.5, 0.6, 7), True), ((3, 3.5, 5), False)])
def test_one_wet_round_can_show_dirt_unless_heavy_rain_explains_it(rows, graded, gains, dirty):
    wet = np.arange(12) == 9
    weather = {"humidity": np.where(wet, 95, 50), "bay": "1"}
    found = graded(*(rows(str(g), resistive=100 * (1 + g * wet), **weather) for g in gains))
    assert ("dirty" in found[str(gains[-1])].flags) is dirty


def test_a_fault_that_shows_when_dry_is_not_called_dirt(rows, graded):
    wet = np.arange(41) % 4 == 3
    added = {"a": 0, "b": 0, "faulty": 2 * (np.arange(41) > 20)}
    weather = {"humidity": np.where(wet, 95, 50), "bay": "1"}
    found = graded(*(rows(k, resistive=100 * (1 + wet + a), **weather) for k, a in added.items()))
    assert found["faulty"].alarm
    assert "dirty" not in found["faulty"].flags


def test_healthy_simulated_units_stay_quiet_and_failing_ones_are_found(fleet, fleet_file):
    work = assess_table(fleet_file)
    truth = fleet.truth.set_index("asset")
    healthy = set(truth.index[truth.fault == ""])
    assert not any(a.alarm for a in work.assessments if a.asset in healthy)
    failing = truth.index[(truth.grade == "E") & (truth.fault != "surface pollution")]
    grades = {a.asset: a.grade for a in work.assessments}
    assert len(failing) > 5
    assert all(grades[name] >= "D" for name in failing)
