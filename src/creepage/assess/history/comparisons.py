"""The three comparisons: with limits, with its peers, and with the best level that it sustained."""

import numpy as np

from creepage.assess.history import wetting
from creepage.assess.history.peers import Peers
from creepage.assess.history.ratios import compare_ratio
from creepage.assess.history.rows import DAY_S, Values, pick
from creepage.assess.history.series import Series
from creepage.assess.history.ways import UNCONFIRMED, Compared
from creepage.core.history import History, time_keys
from creepage.core.profile import Check, HistoryRules

_SAME_HOUR_S = 3600
"""Phases that are read within an hour share their voltage and weather."""
_LONE = 5
"""How far above the sustained level a reading must be to count as a spike."""


def compare(
    history: History, rules: HistoryRules, peers: Peers, series: Series, check: Check
) -> tuple[Compared, dict[str, Values]]:
    """Also gives, by flag, measures that the readings suggest but cannot prove."""
    runs, sign = series.runs, -1 if check.falling else 1
    if check.compare in ("baseline", "earlier", "peers") and not series.quantity.difference:
        return compare_ratio(rules, peers, series, check)
    suspicions, scale = {}, np.array(series.quantity.si_unit().factor)
    if check.share_of:
        whole = history.column(check.share_of)[series.rows]
        # A part that is always above its whole is a swap of columns, not a fault.
        plausible = runs.total(series.read <= whole)[runs.asset] > 0
        scale = np.where(plausible & (whole > 0), whole, np.nan)
    counts = ~series.wet & np.isnan(history.column(check.unless or "")[series.rows])
    scale = np.where(counts, scale, np.nan)
    if check.compare == "surging":
        measure = wetting.tally(history, series.name, wetting.SURGING)[series.rows]
    elif check.compare == "sisters":
        seconds, visits = series.seconds.astype(np.float64), series.visits
        near = peers.in_bay[runs.asset] & (abs(seconds - visits.median(seconds)) <= _SAME_HOUR_S)
        values = np.where(near & (visits.total(near) > 1), series.values, np.nan)
        measure = (values - visits.median(values)) / scale
    elif check.compare != "value":
        keys, days = time_keys(runs.asset, series.seconds), check.days
        since = np.searchsorted(keys, keys - int(days * DAY_S), "right") - 1
        since = np.maximum(since * (check.compare == "earlier"), runs.start[runs.asset])
        measure = np.where(runs.position > 0, series.values - series.values[since], np.nan) / scale
    elif series.events:
        measure = series.values / scale
        highest = wetting.tally(history, series.name, wetting.HIGHEST)[series.rows] / scale
        age_s, severe = series.age_s, check.limits.get(rules.alarm_grade, 0)
        lately = series.events.unwashed & (age_s <= rules.wet_days * DAY_S) & (measure >= severe)
        lone = (age_s < rules.persistence * DAY_S) & (highest >= np.fmax(_LONE * measure, severe))
        suspicions["recent_event"] = runs.highest(np.where(lately, measure, np.nan))
        suspicions["spike"] = runs.highest(np.where(lone, highest, np.nan))
    else:
        scale = scale * np.exp(series.correction.effect)
        values = series.values - series.quantity.si_unit().offset
        doubt = np.exp(
            sign * np.abs(series.correction.recorded).sum(axis=0) * bool(series.quantity.effects)
        )
        measure = (values - series.coupling[0, runs.asset]) / doubt / scale
        suspicions[UNCONFIRMED] = pick(values / scale, runs.latest(~np.isnan(measure)))
    at = runs.latest(~np.isnan(measure))
    if series.events:
        at = runs.peak(np.where(series.events.standing, sign * measure, np.nan))
    # Rounding undoes the error of converting to SI and back, so that a value can equal its limit.
    measure, none = measure.round(9), np.full(len(at), -1)
    return Compared(measure, at, pick(measure, at), none, none > 0), suspicions
