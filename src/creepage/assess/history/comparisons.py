"""The three comparisons: with limits, with its peers, and with the best level that it sustained.

In logarithms, a reading is the unit's own level, plus what its peers shared at that visit, plus
its own change, plus noise. A ratio counts only as far as it stands out of its uncertainty.
"""

from dataclasses import dataclass

import numpy as np

from creepage.assess.history import buildup, wetting
from creepage.assess.history.correction import Series
from creepage.assess.history.peers import Peers, Visits
from creepage.assess.history.rise import beyond_noise, rise_over_best
from creepage.assess.history.rows import DAY_S, Mask, Rows, Runs, Values, pick
from creepage.core.history import History, time_keys
from creepage.core.profile import Check, HistoryRules

_UNSHARED_IN_BAY, _UNSHARED_APART = 0.25, 0.6
"""The share of the conditions' effect that peers do not have in common."""
_LATE = 1.15
"""A visit that comes a little after `days` still counts."""
_SAME_HOUR_S = 3600
"""Phases that are read within an hour share their voltage and weather."""
_LEAST_LIKE_UNITS = 3
"""With fewer, a median cannot tell which unit is the odd one."""
_MAD = 1.4826
"""Turns a median absolute deviation into the deviation of a normal distribution."""
_SUSPECT = 0.65
"""The share of the significance from which a difference from its peers earns a second look."""
_LONE = 5
"""How far above the sustained level a reading must be to count as a spike."""


@dataclass(frozen=True, eq=False)
class Compared:
    """One check. `measure` goes with the series' readings, and the rest with its assets."""

    measure: Values
    """What the check's numbers apply to; NaN where the reading does not count."""
    at: Rows
    """The reading that stands."""
    own: Values
    """The value that it counts as."""
    seen: Values
    """Its measure before any allowance for noise."""
    against: Rows
    """The earlier reading that it was compared with, or -1."""
    beside_peers: Mask
    """True where the change shows against its peers, and not the lowest of them alone."""
    suspicions: dict[str, Values]
    """By flag: a measure that the readings suggest but cannot prove."""


def compare(
    history: History, rules: HistoryRules, peers: Peers, series: Series, check: Check
) -> Compared:
    if check.compare in ("baseline", "earlier") and not series.quantity.difference:
        if series.by_event:
            return _with_earlier_events(rules, series, check)
        return _with_own_past(rules, peers, series, check)
    if check.compare == "peers":
        return _with_peers(rules, peers, series, check)
    suspicions: dict[str, Values] = {}
    if check.compare == "surging":
        measure = wetting.tally(history, series.name, wetting.SURGING)[series.rows]
    elif check.compare == "value":
        measure, suspicions = _with_limits(history, rules, series, check)
    elif check.compare == "sisters":
        measure = _scaled(history, series, check, _over_sisters(peers, series))
    else:
        measure = _scaled(history, series, check, _increase(series, check))
    at = _standing(series, measure * (-1) ** check.falling)
    none = np.full(len(at), -1)
    return Compared(
        measure, at, pick(series.read, at), pick(measure, at), none, none > 0, suspicions
    )


def _with_limits(
    history: History, rules: HistoryRules, series: Series, check: Check
) -> tuple[Values, dict[str, Values]]:
    """The corrected value, with the doubt about coupling and correction in the unit's favour."""
    runs, unit, sign = series.runs, series.quantity.si_unit(), -1 if check.falling else 1
    sure, likely = (
        _scaled(history, series, check, values - unit.offset)
        for values in (
            (series.values / np.exp(series.passing) - series.coupling[0][runs.asset])
            * series.corrected(sign),
            series.values * series.corrected(0),
        )
    )
    suspicions = {"near_limit": pick(likely, _standing(series, sign * sure))}
    if series.by_event and not check.share_of:
        highest = wetting.tally(history, series.name, wetting.HIGHEST)[series.rows]
        age_s = series.seconds[runs.last[runs.asset]] - series.seconds
        lone = (age_s < rules.persistence * DAY_S) & (highest > _LONE * series.read)
        severe = check.limits.get(rules.alarm_grade, 0)
        lone &= highest / unit.factor >= severe
        lately = series.unwashed & (age_s <= rules.wet_days * DAY_S) & (sure >= severe)
        suspicions["recent_event"] = runs.highest(np.where(lately, sure, np.nan))
        suspicions["spike"] = runs.highest(np.where(lone, highest / unit.factor, np.nan))
    return sure, suspicions


def _over_sisters(peers: Peers, series: Series) -> Values:
    """Less the median of its bay, of readings that were taken within the hour."""
    seconds, visits = series.seconds.astype(np.float64), series.visits
    near = (np.abs(seconds - visits.median(seconds)) <= _SAME_HOUR_S) & peers.in_bay[
        series.runs.asset
    ]
    values = np.where(near & (visits.count(near) > 1), series.values, np.nan)
    return values - visits.median(values)


def _increase(series: Series, check: Check) -> Values:
    """Since its first reading, or since the last one that is `days` old."""
    runs, keys = series.runs, time_keys(series.runs.asset, series.seconds)
    since = runs.start[runs.asset]
    if check.compare == "earlier":
        since = np.maximum(
            since, np.searchsorted(keys, keys - int(check.days * DAY_S), "right") - 1
        )
    return np.where(runs.position > 0, series.values - series.values[since], np.nan)


def _scaled(history: History, series: Series, check: Check, values: Values) -> Values:
    """In the profile's unit, or as a share of another quantity. A wet reading does not count."""
    scale: Values | float = series.quantity.si_unit().factor
    if check.share_of:
        whole = history.column(check.share_of)[series.rows]
        # A part that is always above its whole is a swap of columns, not a fault.
        plausible = series.runs.total(series.read <= whole)[series.runs.asset] > 0
        scale = np.where(plausible & (whole > 0), whole, np.nan)
    # Rounding undoes the error of converting to SI and back, so that a value can equal its limit.
    return np.where(series.wet, np.nan, values / scale).round(9)


def _with_own_past(rules: HistoryRules, peers: Peers, series: Series, check: Check) -> Compared:
    """The worse of its whole change under like conditions, and its change against its peers."""
    runs, sign = series.runs, -1 if check.falling else 1
    logs, last = sign * np.log(np.maximum(series.values, 1e-30)), runs.last[runs.asset]
    healthy, is_last = abs(np.log(check.healthy)), runs.remaining == 0
    # A wet reading is too high for a fall to be measured from.
    past = ~is_last & ~series.rain & ~(series.wet & check.falling)
    days = _LATE * check.days if check.compare == "earlier" else np.inf
    past &= series.seconds[last] - series.seconds <= days * DAY_S

    # Most units never leave the healthy range, and one earlier reading then serves as well as all.
    room = series.reach() + runs.highest(np.where(series.wet & ~is_last, np.nan, logs))
    moved = (room + runs.highest(np.where(past, series.faint - logs, np.nan)) > healthy)[runs.asset]
    first = past & (np.arange(len(logs)) == runs.first(past)[runs.asset])
    levels, followed = logs - sign * series.passing, moved | is_last
    whole = rise_over_best(series, levels, past & moved | first, followed, rules.significance)

    beside, suspicions = np.zeros(len(logs)), {"lone_first": whole.over_first}
    # Under like conditions, a reading at the alarm's limit is worth another, noisy or not.
    limit = abs(np.log(check.limits.get(rules.alarm_grade, np.inf)))
    suspicions["at_limit"] = np.where(whole.alike >= limit - 1e-9, whole.alike, np.nan)
    seen, against = whole.seen, whole.against
    moved |= (runs.total(series.wet) > 0)[runs.asset] & (not check.falling)
    if moved.any():
        own = sign * series.over_peers
        excess = own + runs.highest(np.where(past, -own, np.nan))[runs.asset]
        stood_out = runs.total(
            excess > np.maximum(healthy, rules.significance * np.sqrt(series.wet_variance))
        )
        followed = moved & (stood_out > 0)[runs.asset] & ~np.isnan(own)
        unshared = np.where(peers.in_bay, _UNSHARED_IN_BAY, _UNSHARED_APART)
        apart = rise_over_best(series, own, past & followed, followed, rules.significance, unshared)
        # Peers that fell do not make it rise, and a limit on its pace needs a rise that was read.
        most = whole.most if check.compare == "baseline" else whole.seen
        beside = np.nan_to_num(np.minimum(apart.sure, np.maximum(most + series.passing, 0)))
        suspicions["dirty"] = pick(apart.sure, runs.latest(series.wet & ~np.isnan(own)))
    alone = whole.sure
    normal = alone <= healthy
    sure = _through_wet(series, np.maximum(alone * (normal | ~series.wet), beside), normal)
    at = runs.latest(~np.isnan(sure))
    by_peers = pick(beside > alone * ~series.wet, at, False)
    if by_peers.any():
        seen = np.where(by_peers[runs.asset], apart.seen, seen)
        against = np.where(by_peers, apart.against, against)
    dry_lately = (
        pick(series.seconds, runs.last) - pick(series.seconds, runs.latest(~series.wet)) < DAY_S
    )
    suspicions["wet"] = pick(
        alone, np.where(pick(series.wet, runs.last, False) & ~dry_lately, runs.last, -1)
    )
    if not check.falling:
        passing = pick(series.passing, runs.last, 0)
        suspicions["passing"] = pick(whole.seen, np.where(passing > 0, runs.last, -1)) + passing
    return Compared(
        measure=np.exp(sign * sure),
        at=at,
        own=pick(series.values, at),
        seen=np.exp(sign * pick(seen, at)),
        against=against,
        beside_peers=by_peers,
        suspicions={
            flag: np.exp(sign * suspicions[flag]) for flag in sorted(suspicions, reverse=True)
        },
    )


def _with_earlier_events(rules: HistoryRules, series: Series, check: Check) -> Compared:
    """The same for a monitor, whose whole change is seen both with and without its hygrometer."""
    runs, sign, significance = series.runs, -1 if check.falling else 1, rules.significance
    rows, last_s = np.arange(len(series.rows)), series.seconds[runs.last[runs.asset]]
    days = _LATE * check.days if check.compare == "earlier" else np.inf
    signs = np.where(last_s - series.seconds > days * DAY_S, np.nan, sign)
    own = buildup.beside_peers(series, rules, signs * series.over_peers)
    ways = (
        buildup.at_full_wetting(series, rules, signs),
        buildup.as_read(series, rules, signs),
        (own, own.best_before(significance)),
    )
    found = np.array(
        [way.over(level, significance, _SUSPECT * significance) for way, level in ways]
    )
    sure, likely = found[:, 0], found[:, 1]
    at = [runs.latest(~np.isnan(each)) for each in sure]
    # No weather is known to have answered a rise that was seen without the hygrometer.
    at[1] = runs.peak(np.where(series.standing | (rows == at[1][runs.asset]), likely[1], np.nan))
    suspicions = {
        "at_limit": np.fmax.reduce([*map(pick, likely, at, strict=True)]),
        "recent_event": runs.highest(np.where(series.standing, np.fmax.reduce(sure), np.nan)),
    }
    way = np.nan_to_num([*map(pick, sure, at, strict=True)], nan=-1).argmax(axis=0)
    deciding, (measure, _, seen, against) = np.choose(way, at), found[way[runs.asset], :, rows].T
    return Compared(
        measure=np.exp(sign * measure),
        at=deciding,
        own=pick(series.values, deciding),
        seen=np.exp(sign * pick(seen, deciding)),
        against=pick(against, deciding, -1).astype(np.intp),
        beside_peers=way == 2,
        suspicions={flag: np.exp(sign * rise) for flag, rise in suspicions.items()},
    )


def _with_peers(rules: HistoryRules, peers: Peers, series: Series, check: Check) -> Compared:
    """Its ratio to the median of its bay at that visit, or else of like units' last readings."""
    runs, quantity, sign = series.runs, series.quantity, -1 if check.falling else 1
    values, visits, asset = np.maximum(series.values, 1e-30), series.visits, runs.asset
    together = peers.in_bay[asset] & (visits.count(values > 0) > 1)
    variance = 2 * quantity.spread**2 + series.wet_variance
    less, more = series.coupling[:, asset]
    low, high = np.maximum(values - less, 1e-30), values + more
    logs, low, high = (sign * np.log(each) for each in (values, low, high))
    median, lowest = visits.median(logs), visits.lowest(logs)
    # The highest of three is set against the mean of the other two, unless they disagree.
    others = np.minimum((median - lowest) / 2, quantity.spread)
    median -= others * (visits.count(values > 0) == 3) * (logs > median)

    apart = (runs.total(together) == 0)[asset] & ~series.wet & (quantity.like_spread is not None)
    if len(rows := np.flatnonzero(apart)):
        own = Runs(asset[rows], runs.count)
        alike = Visits(peers, own.asset, own.remaining)
        if series.by_event:
            alike = visits.take(rows)
        # Units of different sizes are alike in the part's share of its whole.
        sized = alike.count(np.isnan(series.whole[rows])) == 0
        scale = np.log(series.corrected(0)[rows] / np.where(sized, series.whole[rows], 1)) * sign
        middle, count = alike.median(logs[rows] + scale), alike.count(rows >= 0)
        scatter = _MAD * alike.median(np.abs(logs[rows] + scale - middle))
        prior = np.where(peers.in_bay[own.asset], 2 * quantity.spread, quantity.like_spread or 0)
        variance[rows] = (2 * prior**2 + (count - 1) * scatter**2) / (count + 1)
        median[rows] = lowest[rows] = middle - scale
        together[rows] = count >= _LEAST_LIKE_UNITS

    significances = rules.significance, _SUSPECT * rules.significance

    def counted(rise: Values, variance: Values) -> Values:
        """A row for how much of a rise is sure, and one for how much is suspect."""
        if not series.by_event:
            return np.array([beyond_noise(rise, variance, each) for each in significances])
        pooled = buildup.beside_peers(series, rules, np.where(together, rise, np.nan))
        level = buildup.Level(np.zeros(len(rise)), variance, rise * np.nan, np.arange(len(rise)))
        return pooled.over(level, *significances)[:2]

    over_median, over_lowest = (
        counted(low - median, variance),
        counted(low - lowest, 1.5 * variance),
    )
    # Two high phases are as far from the lowest as two sound ones from a weak sensor. So two thirds
    # of that distance count, up to the alarm's limit, and none if the lowest is only noise.
    most = abs(np.log(check.limits.get(rules.alarm_grade, check.healthy)))
    quiet = visits.count(series.values <= series.floor) > 0
    two_high = np.minimum(over_lowest[0] * 2 / 3, most) * ~quiet
    sure = np.maximum(over_median[0], two_high)
    # Like units may be less alike than they seem.
    sure[apart] = np.minimum(sure[apart], most)
    sure = _through_wet(series, np.where(together, sure, np.nan), np.zeros(len(sure), dtype=bool))
    at = runs.latest(~np.isnan(sure))
    of_two = (sure == two_high) & (two_high > 0)
    seen = logs - np.where(of_two, lowest, median)
    suspicions = {"above_peers": over_median[1]}
    if quantity.coupling_deg:
        # Doubt about coupling softens a grade, but earns no A.
        in_trio, over_lowest = peers.in_trio[asset], counted(logs - lowest, 1.5 * variance)
        suspicions["above_peers"] = counted(np.where(in_trio, logs, low) - median, variance)[1]
        suspicions["coupling"] = counted(high - visits.median(low), variance)[0] * in_trio
    suspicions["uneven_bay"] = over_lowest[1]
    return Compared(
        measure=np.exp(sign * sure),
        at=at,
        own=pick(series.values, at),
        seen=np.exp(sign * pick(seen, at)),
        against=np.full(runs.count, -1),
        beside_peers=~pick(of_two, at, True),
        suspicions={flag: np.exp(sign * pick(rise, at)) for flag, rise in suspicions.items()},
    )


def _through_wet(series: Series, rise: Values, normal: Mask) -> Values:
    """A wet reading counts where it is normal, or worse than the last dry one by its own doing."""
    if not series.wet.any():
        return rise
    last_dry = pick(rise, series.runs.so_far(~series.wet & ~np.isnan(rise)), 0)
    return np.where(~series.wet | normal | (rise > last_dry), rise, np.nan)


def _standing(series: Series, badness: Values) -> Rows:
    """The last reading that counts, or the worst of the events that stand."""
    if series.by_event:
        return series.runs.peak(np.where(series.standing, badness, np.nan))
    return series.runs.latest(~np.isnan(badness))
