"""Histories as engineers would describe them, with the grade that each deserves."""

import re

import numpy as np
import pytest

from creepage.core.assessment import AssessOptions

SPACINGS = pytest.mark.parametrize("days", [1 / 24, 1, 30, 365])


@SPACINGS
@pytest.mark.parametrize("count", [2, 3, 8, 60])
@pytest.mark.parametrize("size", [0, 0.03])
def test_steady_is_a_and_doubled_is_d_or_worse(rows, graded, noise, days, count, size):
    level = 100 * noise(count, size)
    doubled = np.append(level[:-1], 200)
    found = graded(
        rows("steady", days, resistive=level, total=800 * noise(count, size / 3), warmer=0.1),
        rows("doubled", days, resistive=doubled, total=800, warmer=0.1),
    )
    assert list(found) == ["doubled", "steady"]
    assert (found["steady"].grade, found["steady"].alarm) == ("A", False)
    assert found["doubled"].grade >= "D"
    assert not found["doubled"].alarm
    assert "profile arrester" in found["doubled"].reasons[0]
    assert "ours" in found["doubled"].reasons[0]


def test_a_limit_is_a_floor_under_the_probabilities(one):
    found = one(resistive=[100] * 40 + [150])
    assert found.scores.history == 1
    assert found.scores.current == pytest.approx(0.625)
    assert found.grade == "C"
    assert found.probabilities["A"] == found.probabilities["B"] == 0
    assert sum(found.probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    "resistive",
    [
        [100, 150, 200],
        [100, 200, 200],
        [100, 145, 150, 155, 160, 165, 200],
        [100, 100] + [200] * 60,
        [*range(100, 200, 10)] + [200] * 20,
        np.linspace(100, 200, 40),
    ],
)
def test_the_rise_does_not_become_the_baseline(one, resistive):
    found = one(days=365, resistive=resistive)
    assert found.grade >= "D"
    assert re.search("baseline of 10[01] µA", found.reasons[0])


def test_a_rise_that_was_sure_is_not_excused_by_a_later_season(one):
    assert one(resistive=[100] * 5 + [200] * 40).grade == "E"
    assert one(resistive=[100, 100, 210, 210, 210]).alarm


def test_a_limit_that_is_reached_within_the_noise_asks_for_another_reading(one):
    found = one(days=365, resistive=[100, 150])
    assert found.grade == "B" and "unconfirmed" in found.flags


@pytest.mark.parametrize(("last", "grade"), [(152, "B"), (165, "C")])
def test_drift_over_many_years_makes_a_limit_less_sure(one, last, grade):
    assert one(days=365, resistive=np.linspace(100, last, 13), air=20).grade == grade


def test_a_rise_since_commissioning_a_year_before_counts(one):
    assert one(days=365, resistive=[100] + [200] * 8).grade >= "D"


@pytest.mark.parametrize("first", [10, 45])
def test_a_lone_low_first_reading_asks_to_be_checked(one, noise, first):
    resistive = np.append(first, 100 * noise(20))
    found = one(resistive=resistive, total=800)
    assert (found.grade, found.alarm) == ("B", False)
    assert "first reading" in found.reasons[0]
    assert one(resistive=[*resistive, 210], total=800).grade >= "D"


@pytest.mark.parametrize("count", [2, 40])
def test_only_a_limit_for_d_can_lead_to_withdrawal(one, count):
    assert one(resistive=[100] * 5 + [199] * count).grade == "D"
    assert one(warmer=[0] * 5 + [0.95] * count).grade == "D"
    assert one(resistive=[100] * 5 + [200] * 40).grade == "E"


@pytest.mark.parametrize(
    ("resistive", "said", "unsaid"),
    [
        ([100] * 9 + [155], "the limit for C", "likeliest"),
        (np.linspace(100, 186, 20), "No single limit gives D", "limit for D"),
        ([100] * 9 + [200], "the limit for D", "likeliest"),
        ([100] * 5 + [200] * 20, "No single limit gives E", "-0.00"),
        ([100] * 9 + [160] * 3 + [135], "raised the alarm", "likeliest"),
    ],
)
def test_the_first_reasons_name_what_decided_the_grade(one, resistive, said, unsaid):
    text = " ".join(one(days=365, resistive=resistive, total=800).reasons[:2])
    assert said in text
    assert unsaid not in text


def test_a_last_reading_that_was_set_aside_is_to_be_repeated(one):
    glitch = {"resistive": [100] * 9 + [0]}
    found = [one(days=1, **glitch), one(total=800, **glitch), one(**glitch)]
    assert [a.grade for a in found] == [None] * 3
    assert all("read it again" in a.action for a in found)


def test_within_a_grade_the_lower_score_comes_first(rows, graded):
    lasts = {"a": 100, "b": 125, "c": 130}
    found = graded(
        *(rows(k, resistive=[100] * 9 + [v], air=20, total=800) for k, v in lasts.items())
    )
    assert list(found) == ["c", "b", "a"]


def test_one_odd_early_reading_does_not_become_the_baseline(one):
    assert one(resistive=[190] + [100] * 20 + [200]).grade >= "D"
    assert one(resistive=[100, 50] + [100] * 20).grade == "A"


@SPACINGS
@pytest.mark.parametrize("count", [12, 40])
def test_a_steady_rise_forecasts_worse_than_today(one, days, count):
    scores = one(days=days, resistive=np.linspace(100, 170, count), air=20).scores
    assert scores.history > scores.current > scores.forecast


def test_the_forecast_is_the_trend_a_year_on(one):
    # 0.1 K a year: 0.65 K today and 0.75 K next year, on a scale from 0.3 to 1 K.
    scores = one(days=365, warmer=[0.35, 0.45, 0.55, 0.65]).scores
    assert (scores.current, scores.forecast) == pytest.approx((0.5, 2.5 / 7))


def test_one_spike_does_not_bend_the_forecast(one, noise):
    resistive = 100 * noise(30)
    resistive[-2] = 400
    found = one(resistive=resistive)
    assert (found.grade, found.scores.forecast) == ("A", 1)


def test_the_papers_forecast_is_an_option(rows, graded):
    rising = rows(resistive=np.linspace(100, 140, 9))
    scores = graded(rising, options=AssessOptions(forecast="mean"))["X"].scores
    assert scores.forecast == pytest.approx((scores.history + scores.current) / 2, abs=1e-6)


def test_the_grade_never_improves_as_the_last_reading_worsens(rows, graded):
    found = graded(*(rows(f"{n:03}", resistive=[100] * 9 + [n]) for n in range(90, 260, 2)))
    ordered = [found[name] for name in sorted(found)]
    assert [a.grade for a in ordered] == sorted(a.grade for a in ordered)
    assert (np.diff([a.expected for a in ordered]) >= -1e-9).all()
    assert all(a.grade == max(a.probabilities, key=a.probabilities.get) for a in ordered)


@pytest.mark.parametrize("last", [100, 145, 175, 200])
def test_missing_quantities_widen_the_answer(one, last):
    resistive = [100] * 9 + [last]
    answers = [
        one(resistive=resistive, total=800, warmer=0.1),
        one(resistive=resistive, total=800),
        one(resistive=resistive),
    ]
    assert answers[0].spread < answers[1].spread < answers[2].spread
    assert "missing" in answers[2].flags


@pytest.mark.parametrize("count", [1, 12])
def test_a_unit_warmer_than_its_neighbours_is_flagged(rows, graded, one, count):
    assert one(warmer=[0.0] * (count - 1) + [1.5], resistive=100).grade >= "D"
    season = 15 + 10 * np.sin(np.arange(count))
    hot = season + np.append(np.zeros(count - 1), 1.5)
    found = graded(
        rows("a", surface=season, bay="1"),
        rows("b", surface=hot, bay="1", start="2015-01-01 00:10"),
        rows("c", surface=season + 0.1, bay="1", start="2015-01-01 00:20"),
        rows("elsewhere", surface=season + 9, bay="2"),
    )
    assert found["b"].grade >= "D"
    assert (found["a"].grade, found["c"].grade, found["elsewhere"].grade) == ("A", "A", None)


def test_sisters_read_hours_apart_are_not_compared(rows, graded):
    found = graded(
        rows("a", surface=[10], bay="1", start="2015-01-01 06:00"),
        rows("b", surface=[18], bay="1", start="2015-01-01 14:00"),
    )
    assert found["b"].grade is None


@pytest.mark.parametrize("lead_deg", [80, 85, 87.5, 88, 89])
@pytest.mark.parametrize("bay", ["1", ""])
def test_two_degrees_of_coupling_raise_no_alarm(rows, graded, noise, lead_deg, bay):
    def phase(name, shift_deg, added=0):
        angle = np.radians(lead_deg + shift_deg + noise(40, 0.05) - 1)
        return rows(name, total=800, resistive=800 * np.cos(angle) + added, bay=bay, phase=name)

    found = graded(phase("A", -2), phase("B", 0), phase("C", 2))
    assert [(a.grade, a.alarm) for a in found.values()] == [("A", False)] * 3
    fault = np.repeat([0, 150], [35, 5])
    found = graded(phase("A", -2), phase("B", 0), phase("C", 2, fault))
    assert found["C"].alarm
    assert found["C"].grade >= "D"


def test_a_negative_phase_needs_neither_sisters_nor_a_total(one, noise):
    assert one(resistive=-3 + noise(30, 1.0)).grade == "A"


def test_a_unit_that_was_poor_from_the_start_is_not_a(rows, graded, one):
    assert one(resistive=[400] * 5, total=700).grade == "C"
    levels = {"a": 80, "b": 85, "c": 280}
    found = graded(*(rows(k, resistive=[v] * 3, total=900, bay="1") for k, v in levels.items()))
    assert [found[name].grade for name in levels] == ["A", "A", "D"]


def test_the_alarm_waits_for_persistence_and_clears_with_hysteresis(one):
    after = [160, 160, 160, 145, 140, 135, 100, 100, 100]
    found = [one(air=20, resistive=[100] * 12 + after[:count]) for count in range(1, 10)]
    assert [a.alarm for a in found] == [False] * 2 + [True] * 6 + [False]
    assert found[0].grade == "C"
    assert found[7].grade == "B"
    assert not one(resistive=[100] * 12 + [160, 160, 100] * 4 + [160]).alarm


@pytest.mark.parametrize(
    "marks",
    [
        [""] * 10 + ["yes", "", "", ""],
        [0] * 10 + [1] * 4,
        [False] * 10 + [True, False, False, False],
        "2015-10-20",
        ["2015-02-10"] * 10 + ["2015-10-20"] * 4,
    ],
)
def test_replacement_resets_baseline_history_and_alarm(one, marks):
    old = [100] * 5 + [220] * 5
    found = one(resistive=[*old, 180, 181, 179, 180], replaced=marks)
    assert (found.grade, found.alarm, found.scores.history) == ("A", False, 1)
    assert "replaced" in found.flags
    assert one(resistive=[*old, 50, 50, 50, 100], air=20, replaced=marks).grade >= "D"


def test_a_row_that_condemns_a_unit_is_not_the_new_units_baseline(one):
    marks = {"replaced": ["", "", "yes", "", ""], "outcome": ["", "", "E", "", ""]}
    assert one(resistive=[100, 100, 250, 100, 200], **marks).grade >= "D"


@pytest.mark.parametrize(
    "columns",
    [
        {"resistive": [100]},
        {"resistive": [100], "total": [800], "warmer": [0.1]},
        {"resistive": [np.nan] * 4},
        {"resistive": [0] * 4, "total": 0, "warmer": 0},
        {"resistive": [100, 100, 100], "replaced": ["", "", "yes"]},
    ],
)
def test_no_baseline_or_no_usable_reading_gives_no_grade(one, columns):
    found = one(**columns)
    assert (found.grade, found.alarm, found.expected) == (None, False, None)
    assert found.action


def test_readings_are_compared_at_like_temperature(one, noise):
    air = 15 - 15 * np.cos(np.arange(43) * np.pi / 6)
    seasonal = 100 * np.exp(0.025 * air) * noise(43, 0.01)
    assert one(resistive=seasonal).grade == "A"
    found = one(resistive=seasonal, air=air)
    assert (found.grade, found.alarm) == ("A", False)
    seasonal[-1] *= 2
    assert one(resistive=seasonal, air=air).grade >= "D"


@pytest.mark.parametrize("code", [-999, -99, 99, 9999, 1e5])
def test_an_error_code_for_the_air_makes_no_fault_and_hides_none(one, code):
    air = [20, 21, 19, 20, code]
    assert one(days=365, resistive=[100] * 5, air=air).grade == "A"
    assert one(days=365, resistive=[100] * 4 + [300], air=air).grade >= "D"


def test_a_fault_that_starts_with_the_first_summer_is_not_excused(one):
    found = one(resistive=[100] * 5 + [420] * 5, air=[5] * 5 + [28] * 5)
    assert found.alarm


def test_a_stator_is_compared_at_like_load(one, noise):
    load = np.tile([100, 100, 300], 8)
    qm = np.where(load > 200, 90, 40) * noise(24)
    assert one(kind="stator", qm=qm, load=load).grade == "A"
    qm[-1] *= 2.2
    assert one(kind="stator", qm=qm, load=load).grade == "D"


def test_a_stator_that_doubles_quickly_is_worse_than_one_that_doubles_slowly(one):
    assert one(kind="stator", qm=[50] * 24 + [60, 70, 80, 90, 100, 105]).grade == "D"
    assert one(kind="stator", qm=np.linspace(50, 105, 120)).grade == "C"
    assert one(kind="stator", days=3650, qm=[50, 130]).grade == "C"


@pytest.mark.parametrize(
    ("peak", "grade"), [(1, "A"), (20, "B"), (90, "C"), (160, "D"), (400, "E")]
)
def test_an_insulator_is_graded_by_its_current(one, peak, grade):
    assert one(kind="insulator", peak=[peak] * 4).grade == grade


def test_dry_weather_does_not_clear_a_dirty_insulator(one):
    dirty = {"kind": "insulator", "days": 1, "humidity": [50] * 5 + [95] * 3 + [50] * 5}
    found = one(peak=[1] * 5 + [170] * 3 + [1] * 5, **dirty)
    assert (found.grade, found.alarm) == ("D", True)
    assert one(peak=[0.3] * 5 + [1.9] * 3 + [0.3] * 5, **dirty).grade == "A"
