"""Insulators that are read all day, judged by wetting event."""

import numpy as np
import pandas as pd
import pytest

from creepage.assess.history.rows import Runs
from creepage.assess.history.wetting import surging
from creepage.io.history import find_profile

PER_DAY = 48


@pytest.fixture
def monitor(rows, graded):
    """From each night's peak and humidity. A night is wet from 01:00 to 05:00."""

    def grade(peaks, humidities=95, spike_at=None, **more):
        night = np.tile((np.arange(PER_DAY) >= 2) & (np.arange(PER_DAY) < 10), len(peaks))
        peak = np.where(night, np.repeat(peaks, PER_DAY), 0.4)
        peak *= np.random.default_rng(0).normal(1, 0.02, len(peak))
        if spike_at:
            peak[spike_at] = 900
        humidity = np.repeat(np.broadcast_to(humidities, len(peaks)), PER_DAY)
        humidity = np.where(night, humidity, np.minimum(humidity, 55))
        return graded(
            rows(days=1 / PER_DAY, kind="insulator", peak=peak, humidity=humidity, **more)
        )["X"]

    return grade


def test_a_clean_string_is_normal_and_a_lone_spike_asks_for_a_check(monitor):
    assert monitor([1.5] * 20).grade == "A"
    for at in (-1, -30):
        found = monitor([1.5] * 20, spike_at=at)
        assert (found.grade, found.alarm, found.flags) == ("B", False, ("spike",))


def test_a_severe_night_stands_through_drier_weather(monitor):
    found = monitor([1.5] * 10 + [600] + [1.5] * 90, [95] * 10 + [99] + [93] * 90)
    assert (found.grade, found.alarm) == ("E", True)
    assert "2015-01-11" in found.summary
    assert any("at 99% humidity: 8 from 20 mA" in reason for reason in found.reasons)


def test_weather_as_wet_or_a_washing_ends_it(monitor):
    peaks = [1.5] * 10 + [600] + [1.5] * 10
    assert monitor(peaks, 99).grade == "B"
    assert monitor(peaks + [1.5] * 6, 99).grade == "A"
    assert monitor(peaks[:13], 99).grade == "E"
    assert monitor(peaks, [95] * 10 + [99] + [93] * 10, washed="2015-01-13").grade == "A"
    unread = monitor(peaks[:11], washed="2015-01-13")
    assert (unread.grade, unread.alarm) == (None, False) and "washed" in unread.summary


def test_a_string_that_has_only_been_dry_has_no_grade(monitor):
    found = monitor([0.4] * 10, 55)
    assert found.grade is None and "damp weather" in found.action


def test_a_sensor_that_reads_zero_in_the_wet_is_not_health(monitor, one):
    peak = np.append(np.tile([1.5, 1.6, 1.4], 80), np.zeros(72))
    assert one(kind="insulator", days=1 / 24, peak=peak, humidity=95).grade is None


@pytest.mark.parametrize(("pollution", "grade"), [(1, "A"), (1.5, "A"), (3, "C")])
@pytest.mark.parametrize("lately", [-6, 0, 6])
def test_pollution_is_told_from_wetter_or_drier_nights(monitor, pollution, lately, grade):
    recent = np.arange(30) >= 24
    humidity = np.tile([86, 92, 88, 93, 85, 90], 5) + lately * recent
    peaks = np.exp(0.11 * (humidity - 90)) * np.where(recent, 1.5 * pollution, 1.5)
    # In other weather, the correction is too unsure for more than a suspicion.
    assert monitor(peaks, humidity).grade in ("BC" if lately and grade == "C" else grade)


@pytest.mark.parametrize(("lately", "grade"), [([5, 1, 1], "A"), ([1, 1, 18], "C"), ([9] * 3, "C")])
def test_nights_bear_each_other_out(monitor, lately, grade):
    assert monitor([1, 1, 3] * 6 + lately).grade == grade


def test_a_rise_stands_through_a_dry_spell(monitor):
    humidity = [100, 80, 80] * 8 + [60, 77] * 12
    assert monitor([1.5, 0.5, 0.5] * 7 + [16] + [0.5] * 26, humidity).grade == "C"


def test_barely_damp_nights_do_not_dilute_the_wet_ones(monitor):
    peaks = [1.8, 0.5, 0.5, 0.5] * 8 + [9, 0.7, 0.7, 0.7] * 3
    assert monitor(peaks, [100, 80, 80, 80] * 11).grade == "C"


def test_the_first_rain_on_a_string_without_a_hygrometer_raises_no_alarm(monitor):
    assert monitor([0.5] * 20 + [6], np.nan).grade == "B"
    assert monitor([0.5, 0.5, 2] * 7 + [15, 14], np.nan).grade == "C"


@pytest.mark.parametrize("weather", [{"humidities": np.nan}, {"humidities": 50}])
def test_a_lasting_rise_is_found_though_no_hygrometer_shows_the_wet(monitor, weather):
    assert monitor([2] * 45 + [14] * 20, **weather).grade == "C"


def test_a_dry_rain_gauge_does_not_deny_the_dew(monitor):
    assert monitor([2] * 45 + [14] * 20, np.nan, rain="no").grade == "C"


def test_a_rise_is_not_forgotten_in_a_year(monitor):
    assert monitor([2] * 40 + [14] * 400).grade == "C"


def test_a_washing_in_the_morning_ends_that_nights_event(monitor):
    washed = np.where(np.arange(21 * PER_DAY) == 10 * PER_DAY + 10, "yes", "")
    assert monitor([1.5] * 10 + [170] + [1.5] * 10, washed=washed).grade == "A"


def test_a_monitor_that_sends_blank_rows_is_stale(one):
    found = one(kind="insulator", days=1 / 24, peak=[1.5, 1.6, 1.4] * 80 + [np.nan] * 200)
    assert found.stale


def test_growing_peaks_give_a_date_to_wash_by(monitor):
    # Doubling in five days takes 37.5 mA to the limit for D, 150 mA, in ten.
    found = monitor(37.5 * 2 ** (np.arange(-24, 1) / 5))
    assert found.grade == "C"
    assert abs(pd.Timestamp(found.wash_by) - pd.Timestamp("2015-02-04")).days <= 1
    assert found.next_date == found.wash_by


def test_surging_is_the_mean_step_over_the_median():
    values = np.tile([90.0, 110.0], 50)
    found = surging(values, Runs(np.zeros(100, int), 1), 50)
    assert np.isnan(found[:59]).all() and found[59:] == pytest.approx(20 / 110)
    assert np.isnan(surging(values, Runs(np.zeros(100, int), 1), 120)).all()


def test_surging_tells_real_failures_from_survivors(shared, one):
    """The limit was set from these six, so this guards the code and proves nothing of the limit."""
    check = find_profile("insulator").history.checks["surging"]
    for trend in np.loadtxt(shared / "data/salt-fog/trend.csv", delimiter=",").T * 1e3:
        failed = (trend > 900).any()
        before = trend[: np.argmax(trend > 900)] if failed else trend
        on = surging(before, Runs(np.zeros(len(before), int), 1), check.above) >= check.limits["D"]
        assert on.any() if failed else on.mean() < 0.01
        if failed or not on.any():
            found = one(kind="insulator", days=1 / 86_400, peak=before)
            assert ("surging" in found.flags) == failed
