"""What the checks found, in sentences."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from creepage.assess.history import wetting
from creepage.assess.history.grading import Graded, Result
from creepage.assess.history.rows import DAY_S, Mask, Rows, Values, pick
from creepage.assess.scores import BORDERS
from creepage.core.finding import Comparison
from creepage.core.grade import Grade
from creepage.core.labels import capital, counted, ratio_text
from creepage.core.units import display_scale

Format = Callable[[float], str]

_UNSETTLED, _COURSE, _NORMAL = 0.19, 0.18, 0.001
"""These weights only order the reasons: each is just under that of a B."""
_SUSPICIONS = {
    "wet": "was last read in the wet, at {} its baseline. Only a dry reading can show its state",
    "passing": "rose within days to {} its baseline, as in rain. Record the weather, or wait",
    "dirty": "rose {} as much as its peers' when they were last wet, as on a dirty surface",
    "lone_first": "is {} its first reading, which no other bears out. Correct that if it is wrong",
    "at_limit": "is {} its baseline. That may be noise, so it needs another reading",
    "above_peers": "is about {} that of its peers, which is rare in a sound unit",
    "near_limit": "is about {} after correction, though coupling or the conditions may play a part",
    "coupling": "may be {} the other phases': coupling hides which outer phase is the high one",
    "uneven_bay": "is {} that of the lowest phase. Two phases are high, or that one reads low",
    "recent_event": "reached {} lately, though weather as wet has shown less since",
    "spike": "reached {} in a lone spike, as from lightning or switching. Check the insulator",
}


class Reason(NamedTuple):
    text: str
    """One or two sentences."""
    flag: str = ""
    weight: float = 0.0
    """Heavier reasons come first. A check weighs what it lacks of a score of 1."""
    basis: str = ""
    """The rule and its origin, as a further sentence."""
    comparison: Comparison | None = None


def explain(graded: Graded, profile: str) -> list[list[Reason]]:
    """By asset, the heaviest first."""
    reasons: list[list[Reason]] = [[] for _ in graded.summary.assets]
    sources = [_whole(graded)]
    told: dict[str, Mask] = defaultdict(lambda: np.zeros(len(reasons), dtype=bool))
    for result in graded.results.values():
        source = f"profile {profile}; {result.check.origin}"
        # A check that only sets floors speaks when it does, and a normal quantity speaks once.
        made = ~np.isnan(result.measure) & bool(result.check.group)
        speaks = (result.floor > 0) | (made & ((result.current < 1) | ~told[result.series.name]))
        told[result.series.name] |= made
        sources += [
            _check(graded, result, np.flatnonzero(speaks), source),
            _course(graded, result, source),
        ]
    for source_of_reasons in sources:
        for asset, reason in source_of_reasons:
            reasons[asset].append(reason)
    for own in reasons:
        own.sort(key=attrgetter("weight"), reverse=True)
    return reasons


def _check(
    graded: Graded, result: Result, assets: Rows, source: str
) -> Iterator[tuple[int, Reason]]:
    check, series, compared = result.check, result.series, result.compared
    at, shown, value = (
        compared.at[assets],
        measure_format(graded, result),
        value_format(graded, result),
    )
    subject, day = (
        capital("sustained " * series.by_event + _label(graded, series.name)),
        cache(_day),
    )
    last = (series.rows[at] == graded.last_row[assets]) | (not graded.summary.dated)
    by_event = series.by_event
    seconds = wetting.event_days(series.seconds) * DAY_S if by_event else series.seconds
    limits = {0: (f"The healthy range ends at {shown(check.healthy)} ({source}).", None)} | {
        grade.rank: (f"That reaches the limit for {grade}, {shown(limit)} ({source}).", grade)
        for grade, limit in check.limits.items()
    }
    cited = {0: f"healthy {'from' if check.falling else 'up to'} {shown(check.healthy)}"} | {
        grade.rank: f"{shown(limit)} for {grade}" for grade, limit in check.limits.items()
    }
    coupled = np.abs(compared.own[assets] - series.read[at]) > 0.1 * np.abs(series.read[at])
    weights = np.maximum(np.maximum(1 - result.current, 0.2 * result.floor), _NORMAL)
    for (
        asset,
        is_last,
        time_s,
        read,
        own,
        adjusted,
        seen,
        sure,
        since_s,
        beside,
        floor,
        weight,
        poor_s,
    ) in zip(
        assets.tolist(),
        last.tolist(),
        seconds[at].tolist(),
        series.read[at].tolist(),
        compared.own[assets].tolist(),
        coupled.tolist(),
        compared.seen[assets].tolist(),
        result.measure[assets].tolist(),
        pick(seconds, compared.against[assets], 0).tolist(),
        compared.beside_peers[assets].tolist(),
        result.floor[assets].tolist(),
        weights[assets].tolist(),
        _poor_for_s(result)[assets].tolist(),
        strict=True,
    ):
        current, stated, against = is_last and not by_event, value(read), ""
        if adjusted:
            floored = own <= series.floor
            stated += ", under the noise floor" if floored else f" ({value(own)} without coupling)"
        if check.compare == "peers":
            peers = "the other phases" if graded.peers.in_bay[asset] else "like units"
            against = f"{shown(seen)} {peers}"
        elif check.compare in ("baseline", "earlier") and series.quantity.difference:
            against = f"{shown(seen)} more than before"
        elif by_event and check.compare in ("baseline", "earlier"):
            how = "relative to its peers" if beside else "in weather as wet"
            against = f"lately {shown(seen)} its level of {day(since_s)} {how}"
        elif beside:
            against = f"{shown(seen)} its level of {day(since_s)} relative to its peers"
        elif check.compare == "earlier":
            against = f"{shown(seen)} its level of {value(own / seen)} on {day(since_s)}"
        elif check.compare == "baseline":
            against = f"{shown(seen)} its baseline of {value(own / seen)} from {day(since_s)}"
        elif check.compare == "surging":
            against = f"a surge of {shown(seen)} from one reading to the next"
        elif check.compare == "sisters" or check.share_of:
            whole = f" of its {_label(graded, check.share_of)}" if check.share_of else ""
            median = " over the median of its bay" * (check.compare == "sisters")
            against = f"{shown(seen)}{whole}{median}"
        text = f"{subject} {'is' if current else f'on {day(time_s)} was'} {stated}"
        if against:
            text += f", {against}"
        elif floor:
            text += f" against a limit of {shown(check.limits[list(Grade)[floor]])}"
        lasting = ""
        if current and floor and poor_s >= 2 * DAY_S:
            lasting = f"{'low' if check.falling else 'high'} for about {_span(poor_s)}"
            text += f", and has been {lasting}"
        (basis, reached), certain = limits[floor], ""
        if abs(seen - 1) - abs(sure - 1) > 0.02 and abs(seen - 1) > abs(check.healthy - 1):
            certain = "within what noise and the conditions can cause"
            if abs(sure - 1) >= 0.01:
                bound = "at most" if check.falling else "at least"
                certain = f"{bound} {shown(sure)}, allowing for noise and the conditions"
            basis = f"It is {certain}. {basis}"
        row = Comparison(
            series.name,
            subject,
            stated if current else f"{stated} on {day(time_s)}",
            "; ".join(filter(None, (against, certain, lasting))) if certain or lasting else against,
            cited[floor],
            source,
            reached,
            f"{text}. {basis}",
        )
        yield (
            asset,
            Reason(f"{text}.", "surging" * (check.compare == "surging"), weight, basis, row),
        )


def _poor_for_s(result: Result) -> Values:
    """By asset: how long the readings of its summary have been outside the healthy range."""
    series, measure, check = result.series, result.compared.measure, result.check
    if not result.floor.any():
        return np.zeros(series.runs.count)
    excess = (measure - check.healthy) * (-1 if check.falling else 1)
    since = np.arange(len(measure)) > series.runs.latest(excess <= 0)[series.runs.asset]
    first = series.runs.first(since & (excess > 0))
    return pick(series.seconds, result.compared.at) - pick(series.seconds, first)


def _span(seconds: float) -> str:
    days = seconds / DAY_S
    if days < 60:
        return counted(int(days), "day")
    return counted(int(days / 30.4), "month") if days < 1096 else counted(int(days / 365), "year")


def _course(graded: Graded, result: Result, source: str) -> Iterator[tuple[int, Reason]]:
    """Suspicions, the count towards an alarm and the trend of one check."""
    rules, shown = graded.rules, measure_format(graded, result)
    its, level = f"Its {_label(graded, result.series.name)}", f"at {rules.alarm_grade} or worse"
    for flag, suspected in result.suspected.items():
        for asset in _where(suspected & (graded.floor <= Grade.B.rank)):
            size = shown(result.compared.suspicions[flag][asset])
            ratio = flag == "recent_event" and result.check.compare != "value"
            text = _SUSPICIONS[flag].format(size + " its baseline" * ratio)
            yield asset, Reason(f"{its} {text}.", flag, _UNSETTLED, f"It is B at best ({source}).")
    for asset in _where((result.streak > 0) & ~graded.alarm):
        text = f"Its readings raise an alarm once {rules.persistence} in a row are {level}."
        yield asset, Reason(text, "awaiting_persistence")
    of = {"baseline": " its baseline", "peers": " that of its peers"}.get(result.check.compare, "")
    of *= not result.series.quantity.difference
    for asset in _where((result.forecast < result.current - 0.05) & bool(result.check.group)):
        text = (
            f"If the trend goes on, its {_label(graded, result.series.name)} goes from "
            f"{shown(result.measure[asset])} to {shown(result.coming[asset])}{of}."
        )
        yield (
            asset,
            Reason(text, "worsening", _COURSE * (result.forecast[asset] <= BORDERS[Grade.B])),
        )


def _whole(graded: Graded) -> Iterator[tuple[int, Reason]]:
    rules = graded.rules
    for asset in _where(graded.alarm):
        alarmed = {
            _label(graded, r.series.name): None for r in graded.results.values() if r.alarm[asset]
        }
        text = (
            f"Its {' and '.join(alarmed)} stayed at {rules.alarm_grade} or worse and raised the "
            f"alarm. It is B at best until {rules.persistence} readings in a row are healthy again."
        )
        yield asset, Reason(text, "", _UNSETTLED)
    for asset in _where((graded.history <= BORDERS[Grade.B]) & (graded.history < graded.current)):
        text = "Its earlier readings were worse than its last one."
        yield asset, Reason(text, "", _COURSE)
    for names, lacking in zip(graded.rules.expected, graded.missing, strict=True):
        quantity = _label(graded, graded.rules.checks[names[0]].quantity)
        reason = Reason(
            f"Its {quantity} could not be judged, which makes the grade less certain.", "missing"
        )
        for asset in _where(lacking & ~np.isnan(graded.current)):
            yield asset, reason
    for result in graded.results.values():
        if result.series.by_event and result.check.compare == "value":
            yield from _surges(graded, result)


def _surges(graded: Graded, result: Result) -> Iterator[tuple[int, Reason]]:
    series, unit = result.series, result.series.quantity.units[0]
    classes = wetting.surge_classes(graded.rules, series.name)
    wetness, *counts = (
        wetting.tally(graded.summary, series.name, str(c)) for c in (wetting.WETNESS, *classes)
    )
    for asset in _where(result.floor > 0):
        row = series.rows[result.compared.at[asset]]
        surges = [
            f"{n[row]:,.0f} from {c:g} {unit}"
            for n, c in zip(counts, classes, strict=True)
            if n[row]
        ]
        humidity = "" if np.isnan(wetness[row]) else f", at {wetness[row]:.0%} humidity"
        name = _label(graded, series.name)
        text = f"Readings of {name} in that event{humidity}: {', '.join(surges)}."
        yield asset, Reason(f"{text} It stands until washing, or until weather as wet shows less.")


def measure_format(graded: Graded, result: Result) -> Format:
    check, quantity = result.check, result.series.quantity
    if check.compare in ("baseline", "earlier", "peers") and not quantity.difference:
        return lambda ratio: f"{ratio_text(ratio)} times"
    if check.share_of or check.compare == "surging":
        return "{:.1%}".format
    unit, value = quantity.si_unit(), value_format(graded, result)
    if check.compare != "value" and unit.offset:
        return lambda measure: f"{measure * unit.factor:.2f} K"
    return lambda measure: value(measure * unit.factor + unit.offset)


def value_format(graded: Graded, result: Result) -> Format:
    """SI values in the profile's own unit, to about three digits."""
    quantity = result.series.quantity
    text = quantity.unit_in(graded.summary.units.get(result.series.name))
    unit = quantity.si_unit(text)
    # "uA" in a profile is shown as "µA".
    divisor, prefixed = display_scale(unit.factor, unit.base)
    suffix = f" {prefixed if divisor == unit.factor and not unit.offset and text else text}"
    suffix = suffix.rstrip().replace("ohm", "Ω")

    def shown(value: float) -> str:
        number = (value - unit.offset) / unit.factor
        return f"{number:.3g}{suffix}" if abs(number) < 999 else f"{number:,.0f}{suffix}"

    return shown


def _label(graded: Graded, name: str) -> str:
    return graded.summary.label(name, graded.rules.kind)


def _day(seconds: int) -> str:
    return str(np.datetime64(int(seconds) // DAY_S, "D"))


def _where(mask: Mask) -> list[int]:
    assets: list[int] = np.flatnonzero(mask).tolist()
    return assets
