"""A unit's ratio to the best level that it has sustained, and to its peers.

Each is seen in a few ways, and the worst counts.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from creepage.assess.history.levels import Level, Track
from creepage.assess.history.peers import Peers, Visits
from creepage.assess.history.rows import DAY_S, Values, pick, runs_of
from creepage.assess.history.series import Series
from creepage.assess.history.ways import UNCONFIRMED, Compared, Ways
from creepage.assess.history.wetting import Events
from creepage.core.profile import Check, HistoryRules

_LATE = 1.15
"""A visit that comes a little after `days` still counts."""
_SPELL_DAYS = 6
"""How long weather lasts. A record of few spells may have missed the wet ones."""
_OF_MEDIAN, _OF_LOWEST = 1.5, 5
"""The variance of a sound unit's ratio to the median, and to the lowest, in squared spreads."""
_MAD = 1.4826
"""Turns a median absolute deviation into the deviation of a normal distribution."""


def compare_ratio(
    rules: HistoryRules, peers: Peers, series: Series, check: Check
) -> tuple[Compared, dict[str, Values]]:
    ways, make = Ways(rules, series, check), _to_peers if check.compare == "peers" else _to_own_past
    found = list(make(ways, rules, peers, check))
    sure = np.nan_to_num([pick(each.measure, each.at) for each in found], nan=-1)
    worst = sure.round(10).argmax(axis=0)
    measures, *others = zip(*found, strict=True)
    at, seen, against, beside_peers = (np.choose(worst, each) for each in others)
    # The past is the worst of all ways too, whichever of them decides today.
    measure = reduce(np.fmax, measures)
    measure[np.arange(len(measure)) > at[series.runs.asset]] = np.nan
    measure[at[at >= 0]] = sure.max(axis=0)[at >= 0]
    np.exp(ways.sign * measure, out=measure, where=~np.isnan(measure))
    suspicions = {flag: np.exp(ways.sign * size) for flag, size in ways.suspicions.items()}
    return Compared(measure, at, np.exp(ways.sign * seen), against, beside_peers), suspicions


def _to_own_past(ways: Ways, rules: HistoryRules, peers: Peers, check: Check) -> Iterator[Compared]:
    """Its whole change under like conditions, and its change against its peers."""
    series, runs, visits, wet = ways.series, ways.runs, ways.series.visits, ways.series.wet
    effect, variance, *doubts = series.correction
    # Peers show a unit's own fault, so what is left to see is more often the weather.
    accompanied = peers.in_bay & (pick(visits.total(~np.isnan(effect)), runs.last) > 1)
    wander = np.where(accompanied | bool(series.events), series.quantity.wander, 0.0)
    logs = ways.logs(series.values / np.exp(effect))
    if check.compare == "earlier":
        logs[series.age_s > _LATE * check.days * DAY_S] = np.nan
    quiet = ways.lowest(logs) + np.where(accompanied, ways.watch, ways.healthy)
    whole = ways.track(Level(logs, variance, np.vstack(doubts)), quiet)
    (level, end), last = ways.best(whole, wander), whole.level.at(whole.runs.last)
    ways.suspect("wet", (last.logs - level.logs) * ~series.dry_lately)
    normal = whole.level.logs - level.logs[whole.runs.asset] <= ways.healthy
    found = ways.over(level, end, whole.where(normal | ~wet[whole.rows]))
    # Rain raises a whole bay too, so it takes a second visit to pass the alarm's limit.
    before = np.where(runs.position > 0, np.roll(found.measure, 1), 0)
    unsure = series.weather_unknown & accompanied[runs.asset]
    found.measure[unsure] = np.minimum(found.measure, np.fmax(before, ways.alarm))[unsure]
    yield found
    if series.events:
        yield _without_hygrometer(ways, rules, series.events)
    if check.compare == "earlier":
        return
    own = ways.sign * series.over_peers
    apart = _beside_peers(ways, own, ways.lowest(own) + ways.watch, first=False)
    if len(apart.rows):
        # Peers that fell do not make it rise.
        most = last.logs - level.logs + rules.significance * np.sqrt(last.variance_from(level))
        most = np.nan_to_num(most.clip(0), nan=np.inf)
        yield from ways.dry_and_wet(*ways.best(apart, peers.unshared * wander), apart, most)


def _without_hygrometer(ways: Ways, rules: HistoryRules, events: Events) -> Compared:
    """Its worst event that no humidity explains, against the worst of an earlier stretch.

    That stretch says little if it was short, or if the unit barely leaked in it.
    """
    series, runs, asset = ways.series, ways.runs, ways.runs.asset
    spells, none = runs_of(asset, events.unwashed), np.zeros((0, len(asset)))
    days = (series.seconds - series.seconds[spells.start[spells.asset]]) / DAY_S + 1
    top, wettest = spells.highest_so_far(ways.read), spells.highest_so_far(events.wetness)
    unwetted = np.minimum(np.maximum(events.dry, series.floor) / np.exp(top), 1) ** 4
    top -= np.log(np.nan_to_num(wettest, nan=1).clip(0.01))
    wandered = ways.wandered(series.quantity.wander, rows := np.arange(len(asset)))
    before = Level(top, wandered + unwetted + _SPELL_DAYS / days, none)
    highest = top + rules.significance * np.sqrt(before.variance)
    level = before.at(end := runs.peak(np.where(ways.past, -highest, np.nan)))
    # A dry spell shows nothing, so the days are counted back from its last wetting.
    wetted = runs.latest(events.conduction > np.exp(level.logs)[asset] / 2)
    lately = series.age_s <= pick(series.age_s, wetted, 0)[asset] + rules.wet_days * DAY_S
    lately &= events.unwashed & np.isnan(series.correction.variance)
    worst = runs.peak(np.where(lately, ways.read, np.nan))
    now = Level(ways.read, np.full(len(asset), rules.wet_spread**2), none)
    return ways.over(level, end, Track(rows, runs, now).where(rows == worst[asset]))


def _to_peers(ways: Ways, rules: HistoryRules, peers: Peers, check: Check) -> Iterator[Compared]:
    """Its ratio to the median of its bay at each visit, or else to that of like units."""
    series, runs, logs = ways.series, ways.runs, ways.read
    quantity, visits = series.quantity, series.visits
    together = peers.in_bay[runs.asset] & (visits.total(~np.isnan(logs)) > 1)
    median, lowest = visits.median(logs), visits.lowest(logs)
    variance = np.full(len(logs), _OF_MEDIAN * quantity.spread**2)

    alone = (runs.total(together) == 0) & bool(quantity.like_spread)
    rows, own = runs.where(alone[runs.asset] & ~series.wet)
    alike, scale = visits.take(rows), np.zeros(len(rows))
    if not series.events:
        alike = Visits(peers.group[own.asset], alike.slot).apart(own.remaining)
        # Units of different sizes are alike in the part's share of its whole.
        size = np.where(alike.total(np.isnan(series.whole[rows])) == 0, series.whole[rows], 1)
        scale = ways.sign * (series.correction.effect[rows] + np.log(size))
    middle, others = alike.median(logs[rows] - scale), alike.total(rows >= 0) - 1
    scatter = _MAD * alike.median(np.abs(logs[rows] - scale - middle))
    prior = np.where(peers.in_bay[own.asset], 2 * quantity.spread, quantity.like_spread or 0)
    variance[rows] = (_OF_MEDIAN * prior**2 + others * scatter**2) / (_OF_MEDIAN + others)
    # With fewer than three, a median cannot tell which unit is the odd one.
    median[rows], lowest[rows], together[rows] = middle + scale, np.nan, others > 1

    # Doubt about coupling softens a grade, but earns no A.
    (less, more), at = series.coupling, runs.latest(together)
    usual = runs.latest(together & ~series.wet & (ways.past | (runs.position == 0)))
    low = np.where(together, ways.logs(series.values - less[runs.asset]), np.nan)
    # Two high phases look like two sound ones beside a weak sensor, and like units may be less
    # alike than they seem. So neither counts beyond the alarm's limit.
    heard = pick(visits.total(series.values <= series.floor), at) == 0
    for reference, spread, most, added in (
        (median, pick(variance, at), np.where(alone, ways.alarm, np.inf), more),
        (lowest, _OF_LOWEST * quantity.spread**2, ways.alarm * heard, 0),
    ):
        hidden = (ways.logs(pick(series.values, usual) + added) - pick(low, usual)) * peers.in_trio
        spread = spread + ways.faint(pick(reference, at))
        quiet, first = np.fmax(ways.healthy, 1.5 * spread**0.5) - hidden, reference is median
        ratios = _beside_peers(ways, low - reference, quiet, first)
        if not (first or len(ratios.rows)):
            return
        level = Level(np.zeros(runs.count), spread, np.zeros((1, runs.count)))
        flag = UNCONFIRMED if first else "uneven_bay"
        for found in ways.dry_and_wet(level, np.full(runs.count, -1), ratios, most, hidden, flag):
            yield found._replace(beside_peers=found.beside_peers & first)


def _beside_peers(ways: Ways, ratios: Values, quiet: Values, first: bool) -> Track:
    """Peers share the conditions. Each housing has its own dirt, which does not average out."""
    readings = Level(ratios, ways.series.unshared, np.zeros((0, len(ratios))))
    rows, runs, level = ways.track(readings, quiet, first)
    return Track(rows, runs, level._replace(doubts=ways.wet_spread[None, rows]))
