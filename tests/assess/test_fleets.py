"""Whole tables: the known cases, fleets made from physics, and properties of any history."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import physical_fleets
import pytest
from hypothesis import given
from hypothesis import strategies as st

from creepage.assess.history.summary import summarise
from creepage.assess.history.timeline import in_order
from creepage.assessment import assess_histories, assess_table
from creepage.core.history import Event, History
from creepage.io.history import find_profile, read_histories

HORIZON_S = 1_800_000_000


def test_each_known_case_gets_a_grade_that_it_allows(shared):
    folder = shared / "cases/histories"
    for name, allowed in json.loads((folder / "expected.json").read_text()).items():
        for found in assess_table(folder / name).assessments:
            place = f"{found.bay.split()[-1] if found.bay else ''}/{found.phase}"
            grades = allowed.get(found.asset) or allowed.get(place) or allowed["others"]
            assert (found.grade or "-") in grades, (name, found.asset)


@pytest.fixture(scope="module")
def fleets():
    parts = []
    for name, seeds in (
        ("arresters", 3),
        ("stators", 3),
        ("insulator_monitors", 4),
        ("arrester_monitors", 4),
    ):
        for seed in range(seeds):
            readings, truth = getattr(physical_fleets, name)(seed)
            grades = {a.asset: str(a.grade or "-") for a in assess_table(readings).assessments}
            parts.append(truth.assign(grade=truth.asset.map(grades), fleet=name))
    return pd.concat(parts)


def test_plain_faults_are_found(fleets):
    plain = fleets[fleets.state == "plain"]
    assert len(plain) > 200
    assert (plain.grade >= "C").mean() >= 0.95
    assert not (plain.grade == "A").any()


def test_sound_units_are_left_alone(fleets):
    sound = fleets[fleets.state == "sound"]
    assert (sound.grade >= "C").mean() <= 0.01
    assert (sound[sound.usable & (sound.visits > 1)].grade == "A").mean() >= 0.9


@pytest.mark.parametrize(
    ("make", "bays", "name"),
    [
        (physical_fleets.arresters, 60, "resistive_current"),
        (physical_fleets.stators, 60, "qm_negative_half"),
        (physical_fleets.arrester_monitors, 6, "resistive_current"),
        (physical_fleets.insulator_monitors, 6, "peak"),
    ],
)
def test_a_worse_last_reading_never_improves_the_grade(make, bays, name):
    readings, truth = make(11, bays)
    ((profile, history),) = read_histories(readings).histories
    history = in_order(history, profile.history)
    values, owner = history.values[name], np.array(history.assets)[history.asset]
    step = pd.Series(np.abs(values)).groupby(history.asset).transform("median").to_numpy()
    for phase in range(3):
        names, before = set(truth.asset[phase::3]), {}
        last = np.isin(owner, list(names)) & (np.diff(history.asset, append=-1) != 0)
        for times in (0, 0.2, 0.4, 0.7, 1, 1.5, 2.5, 5, 10, 30):
            worse = replace(history, values=history.values | {name: values + last * times * step})
            for found in assess_histories([(profile, worse)]).assessments:
                if found.asset in names and found.grade:
                    assert found.grade >= before.get(found.asset, "A"), (found.asset, times)
                    before[found.asset] = found.grade
                elif found.asset in before:
                    assert before[found.asset] == "A"


def test_row_order_units_and_layout_change_nothing():
    readings = physical_fleets.arresters(12, 40)[0].dropna(subset="bay").drop(columns="asset")
    readings["time"] = readings.time.dt.floor("D")
    readings = readings[
        ["substation", "bay", "phase", "time", "resistive_current (uA)", "total_current (uA)"]
    ]
    milliamps = readings.rename(columns=lambda name: name.replace("uA", "mA"))
    milliamps.iloc[:, -2:] /= 1000
    wide = readings.pivot(index=["substation", "bay", "time"], columns="phase")
    wide.columns = [f"{phase} {name}" for name, phase in wide.columns]

    def graded(frame):
        found = assess_table(frame).assessments
        return {a.asset: (a.grade, a.alarm, a.flags, round(a.expected or 0, 6)) for a in found}

    expected = graded(readings)
    assert len({grade for grade, *_ in expected.values()}) >= 4
    for other in (readings.sample(frac=1, random_state=0), milliamps, wide.reset_index()):
        assert graded(other) == expected


def test_a_bay_is_graded_alike_alone_and_in_its_fleet():
    readings = physical_fleets.arresters(13, 30)[0]
    together = {a.asset: (a.grade, a.scores) for a in assess_table(readings).assessments}
    for _, site in readings.groupby("substation"):
        for found in assess_table(site).assessments:
            assert (found.grade, found.scores) == together[found.asset]


def assert_same(found, expected):
    assert found.time.tolist() == expected.time.tolist()
    for name in expected.values:
        np.testing.assert_array_equal(found.column(name), expected.values[name])


@pytest.mark.parametrize(
    "make",
    [
        physical_fleets.arresters,
        physical_fleets.insulator_monitors,
        physical_fleets.arrester_monitors,
    ],
)
def test_a_summary_and_later_rows_give_the_summary_of_all(make):
    ((profile, history),) = read_histories(make(14, 4)[0]).histories
    rules = profile.history
    history = in_order(history, rules)
    history = replace(history, events=(Event(0, int(np.median(history.seconds)), "washed"),))
    turns = np.searchsorted(np.quantile(history.seconds, np.linspace(0.05, 1, 25)), history.seconds)
    summary = history.take(turns < 0)
    for turn in range(25):
        both = in_order(summary.join(history.take(turns == turn)), rules)
        summary = summarise(both, rules, HORIZON_S)
    assert_same(summary, summarise(history, rules, HORIZON_S))


@pytest.mark.parametrize(("kind", "name"), [("arrester", "total_current"), ("insulator", "peak")])
def test_a_year_of_minutes_has_a_small_summary(kind, name):
    minutes, rules = np.arange(525_600), find_profile(kind).history
    values = {name: np.random.default_rng(0).normal(1e-3, 1e-5, len(minutes))}
    history = History(
        assets=["x"], asset=0 * minutes, time=minutes.astype("datetime64[m]"), values=values
    )
    assert len(summarise(in_order(history, rules), rules, HORIZON_S).asset) < 150


def random_history(seed, kind):
    """Awkward readings: few, repeated, zero, negative, absent, wet and replaced."""
    random = np.random.default_rng(seed)
    count = random.integers(0, 120)

    def some(*values):
        return random.choice([*values, np.nan], count)

    values = {
        "arrester": {
            "resistive_current": some(1e-4, 1.1e-4, 1.3e-4, 2.5e-4, 0, -1e-5, 1),
            "resistive_corrected": some(1e-4, 0, np.nan),
            "total_current": some(8e-4, 8.1e-4, 9e-4, 1.3e-3, 0, -1),
            "surface_temperature": some(290, 290.2, 292),
            "ambient_temperature": some(280, 300),
            "voltage": some(0, 400, 410),
            "insulation_resistance": some(0, 1e9, 2e10),
            "surge_count": some(0, 30),
        },
        "insulator": {"peak": some(0, 1e-3, 2e-3, 0.2, -1), "rms": some(1e-3, 0)},
        "stator": {"qm": some(0, 0.002, 0.05, 0.3), "load": some(0, -5, 100)},
    }[kind]
    step = np.timedelta64(random.choice([600, 86_400, 20 * 86_400, 900 * 86_400]), "s")
    return History(
        assets=list("abcd"),
        asset=random.integers(4, size=count),
        time=np.datetime64("1969-06-01") + step * random.integers(40, size=count),
        values=values | {"humidity": some(0.5, 0.95, 7), "rain": some(0, 0, 1)},
        bays=["1", "1", "1", ""],
        replaced=random.random(count) < 0.03,
        outcome=np.where(random.random(count) < 0.03, random.integers(5, size=count), -1),
    )


@pytest.mark.parametrize("kind", ["arrester", "insulator", "stator"])
@given(seed=st.integers(0, 10_000))
def test_any_history_gives_consistent_answers(seed, kind):
    history = random_history(seed, kind)
    found = assess_histories([(kind, history)]).assessments
    assert len(found) == 4
    for each in found:
        assert not {"nan", "inf"} & set(" ".join(each.reasons).split())
        json.dumps(each.to_json(), allow_nan=False)
        if each.grade:
            assert sum(each.probabilities.values()) == pytest.approx(1)
            assert each.probabilities[each.grade] == max(each.probabilities.values())
        assert not (each.alarm and each.grade in ("A", None))
    backwards = history.take(np.arange(len(history.asset))[::-1])
    assert assess_histories([(kind, backwards)]).assessments == found
