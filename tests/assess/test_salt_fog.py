import numpy as np
import pytest


@pytest.mark.parametrize("column", [0, 3, 4, 5])
def test_real_insulators_are_in_alarm_just_before_they_flash_over(shared, one, column):
    trend = np.loadtxt(shared / "data/salt-fog/trend.csv", delimiter=",", usecols=column)
    before_ma = 1e3 * trend[: np.argmax(trend > 0.9)]
    found = one(kind="insulator", days=1 / 24, peak=before_ma[::-20][::-1])
    assert found.alarm
    assert found.grade >= "C"
