"""The day by which a polluted surface should be washed."""

import numpy as np

from creepage.assess.history.grading import Graded
from creepage.assess.history.rows import DAY_S, pick
from creepage.assess.history.trend import theil_sen
from creepage.core.grade import Grade

_EVENTS = 30
"""Ours: only the last wetting events show today's rate of pollution."""


def wash_days(graded: Graded) -> dict[int, str]:
    """By asset: when the peaks of its wet events should reach the limit for D, if they grow on.

    The trend is carried no further than twice as far as it was observed. From the alarm's grade
    on, the date is no later than the one by which the action is due.
    """
    rules, found = graded.rules, np.full(len(graded.floor), np.inf)
    due_days = np.array([rules.next_days.get(grade, np.inf) for grade in Grade], float)
    due_days[: rules.alarm_grade.rank] = np.inf
    for result in graded.results.values():
        series, check = result.series, result.check
        if not series.events:
            continue
        last_s = pick(series.seconds, series.runs.last)
        found = np.fmin(found, last_s + due_days[result.floor] * DAY_S)
        if check.compare == "value" and Grade.D in check.limits:
            damp, runs = series.runs.where(series.events.damp & (series.read > 0))
            known = (runs.size > 0) & (result.measure > 0)
            stop, logs = runs.last[known], np.log(series.read[damp])
            start = np.maximum(runs.start[known], stop - _EVENTS + 1)
            slope, span_s = theil_sen(series.seconds[damp], logs, start, stop)
            to_go = np.maximum(np.log(check.limits[Grade.D] / result.measure[known]), 0)
            wait_s = to_go / np.where(slope > 0, slope, np.nan)
            reached_s = np.where(wait_s <= 2 * span_s, last_s[known] + wait_s, np.nan)
            found[known] = np.fmin(found[known], reached_s)
    assets = np.flatnonzero(np.isfinite(found)).tolist()
    return {asset: str(np.datetime64(int(found[asset] // DAY_S), "D")) for asset in assets}
