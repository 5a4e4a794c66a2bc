"""What the checks found, in sentences."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from creepage.assess.history import wetting
from creepage.assess.history.grading import Graded, Result
from creepage.assess.history.rows import DAY_S, Mask, Rows, indices, pick
from creepage.assess.history.series import Series
from creepage.assess.scores import BORDERS
from creepage.core.finding import Comparison
from creepage.core.grade import Grade
from creepage.core.labels import capital, counted, ratio_text
from creepage.core.units import display_scale

Format = Callable[[float], str]

_UNSETTLED, _COURSE, _NORMAL = 0.19, 0.18, 0.001
"""These weights only order the reasons: each is just under that of a B."""
_RATIO_OF = {
    "baseline": " its baseline",
    "earlier": " its earlier level",
    "peers": " its peers' level",
}
_SUSPICIONS = {
    "wet": "was last read in the wet, at {}{}. Only a dry reading can show its state",
    "dirty": "stood out from its peers when it was last wet, at {}{}, as on a dirty surface",
    "lone_first": "is {} its first reading, which no other bears out. Correct that if it is wrong",
    "unconfirmed": "may be {}{}. Noise or the conditions could explain that, so read it again",
    "uneven_bay": "is {} that of the lowest phase. Two phases are high, or that one reads low",
    "recent_event": "reached {} lately, though later wettings have shown less",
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
    for asset, reason in chain(*sources):
        reasons[asset].append(reason)
    for remark in graded.remarks:
        reasons[remark.asset].append(Reason(remark.text, remark.flag))
    for own in reasons:
        own.sort(key=attrgetter("weight"), reverse=True)
    return reasons


def _check(
    graded: Graded, result: Result, assets: Rows, source: str
) -> Iterator[tuple[int, Reason]]:
    check, series, shown = result.check, result.series, measure_format(graded, result)
    subject = capital("sustained " * bool(series.events) + _label(graded, series.name))
    cited = [f"healthy {'from' if check.falling else 'up to'} {shown(check.healthy)}"] * len(Grade)
    rule = [f"The healthy range ends at {shown(check.healthy)} ({source})."] * len(Grade)
    for grade, limit in check.limits.items():
        cited[grade.rank] = f"{shown(limit)} for {grade}"
        rule[grade.rank] = f"That reaches the limit for {grade}, {shown(limit)} ({source})."
    at, reached = result.compared.at[assets], [None, *list(Grade)[1:]]
    current = (series.rows[at] == graded.last_row[assets]) | (not graded.summary.dated)
    current &= not series.events
    weights = np.maximum(np.maximum(1 - result.current, 0.2 * result.floor), _NORMAL)
    flag = "surging" * (check.compare == "surging")
    for asset, day, value, against, certain, lasting, floor, weight in zip(
        assets.tolist(),
        _days(series, np.where(current, -1, at)),
        _values(graded, result, assets),
        _against(graded, result, assets),
        _certain(graded, result, assets),
        _lasting(result, assets, current),
        result.floor[assets].tolist(),
        weights[assets].tolist(),
        strict=True,
    ):
        text = f"{subject} on {day} was {value}" if day else f"{subject} is {value}"
        if against:
            text += f", {against}"
        elif grade_reached := reached[floor]:
            text += f" against a limit of {shown(check.limits[grade_reached])}"
        text += f", and has been {lasting}." if lasting else "."
        basis = f"It is {certain}. {rule[floor]}" if certain else rule[floor]
        if certain or lasting:
            against = "; ".join(filter(None, (against, certain, lasting)))
        cells = f"{value} on {day}" if day else value, against, cited[floor], source
        row = Comparison(series.name, subject, *cells, reached[floor], f"{text} {basis}")
        yield asset, Reason(text, flag, weight, basis, row)


def _values(graded: Graded, result: Result, assets: Rows) -> list[str]:
    """As read, and as it counts where that differs."""
    value = value_format(graded, result)
    series, at = result.series, result.compared.at[assets]
    read, own = series.read[at], series.values[at]
    texts = list(map(value, read.tolist()))
    for i in indices(np.abs(own - read) > 0.02 * np.abs(read)):
        texts[i] += f" ({value(own[i])} without coupling)"
    return texts


def _against(graded: Graded, result: Result, assets: Rows) -> list[str]:
    """Its ratio or difference, and to what."""
    check, series, compared = result.check, result.series, result.compared
    sizes = map(measure_format(graded, result), compared.seen[assets].tolist())
    if check.compare == "peers":
        peers = np.where(graded.peers.in_bay[assets], "the other phases", "like units").tolist()
        forms = np.where(compared.beside_peers[assets], "{} {}", "{} the lowest of {}").tolist()
        lately = "lately " * bool(series.events)
        return [lately + text for text in map(str.format, forms, sizes, peers, strict=True)]
    if check.compare in ("value", "sisters", "surging") or series.quantity.difference:
        whole = f" of its {_label(graded, check.share_of)}" if check.share_of else ""
        before, after = {
            "value": ("", whole),
            "sisters": ("", f"{whole} over the median of its bay"),
            "surging": ("a surge of ", " from one reading to the next"),
        }.get(check.compare, ("", " more than before"))
        return [f"{before}{size}{after}" for size in sizes] if after else [""] * len(assets)
    alone = "{0} its baseline of {1} from {2}"
    if series.events:
        alone = "lately {0} its level of {2}"
    elif check.compare == "earlier":
        alone = "{0} its level of {1} on {2}"
    beside = "lately " * bool(series.events) + "{0} its level of {2} relative to its peers"
    forms = [beside if each else alone for each in compared.beside_peers[assets].tolist()]
    values = np.maximum(pick(series.values, compared.at), series.floor / 2)
    baselines = (values / compared.seen)[assets]
    for i in indices((baselines < 1.001 * series.floor / 2) & ~compared.beside_peers[assets]):
        forms[i] = "{0} the least that counts" if compared.seen[assets[i]] > 1 else "within noise"
    levels = map(value_format(graded, result), baselines.tolist())
    days = _days(series, compared.against[assets])
    return list(map(str.format, forms, sizes, levels, days, strict=True))


def _certain(graded: Graded, result: Result, assets: Rows) -> list[str]:
    """How much of an unhealthy ratio is sure, where not all of it is."""
    check, shown, texts = result.check, measure_format(graded, result), [""] * len(assets)
    seen, sure = result.compared.seen[assets], result.measure[assets]
    bound = "at most" if check.falling else "at least"
    for i in indices(abs(seen - 1) > np.maximum(abs(sure - 1) + 0.02, abs(check.healthy - 1))):
        texts[i] = "within what noise and the conditions can cause"
        if abs(sure[i] - 1) >= 0.01:
            texts[i] = f"{bound} {shown(sure[i])}, allowing for noise and the conditions"
    return texts


def _lasting(result: Result, assets: Rows, current: Mask) -> list[str]:
    """How long the readings of a unit that has reached a limit have been unhealthy."""
    series, check, texts = result.series, result.check, [""] * len(assets)
    if (poor := current & (result.floor[assets] > 0)).any():
        excess = (result.compared.measure - check.healthy) * (-1 if check.falling else 1)
        since = np.arange(len(excess)) > series.runs.latest(excess <= 0)[series.runs.asset]
        first = series.runs.first(since & (excess > 0))
        poor_s = (pick(series.seconds, result.compared.at) - pick(series.seconds, first))[assets]
        for i in indices(poor & (poor_s >= 2 * DAY_S)):
            texts[i] = f"{'low' if check.falling else 'high'} for about {_span(poor_s[i])}"
    return texts


def _days(series: Series, rows: Rows) -> list[str]:
    """Empty where a row is -1."""
    seconds, texts = series.seconds[rows], np.full(len(rows), "", object)
    days = wetting.event_days(seconds) if bool(series.events) else seconds // DAY_S
    distinct, places = np.unique(days[rows >= 0].astype("datetime64[D]"), return_inverse=True)
    texts[rows >= 0] = distinct.astype(str).astype(object)[places]
    return list(texts)


def _span(seconds: float) -> str:
    days = seconds / DAY_S
    if days < 60:
        return counted(int(days), "day")
    return counted(int(days / 30.4), "month") if days < 1096 else counted(int(days / 365), "year")


def _course(graded: Graded, result: Result, source: str) -> Iterator[tuple[int, Reason]]:
    """Suspicions, the count towards an alarm and the trend of one check."""
    rules, shown = graded.rules, measure_format(graded, result)
    label, level = _label(graded, result.series.name), f"at {rules.alarm_grade} or worse"
    of = "" if result.series.quantity.difference else _RATIO_OF.get(result.check.compare, "")
    for flag, sizes in result.suspicions.items():
        for asset in indices(~np.isnan(sizes) & (graded.floor <= Grade.B.rank)):
            text = f"Its {label} {_SUSPICIONS[flag].format(shown(sizes[asset]), of)}."
            yield asset, Reason(text, flag, _UNSETTLED, f"It is B at best ({source}).")
    text = f"Its readings raise an alarm once {rules.persistence} in a row are {level}."
    for asset in indices((result.streak > 0) & ~graded.alarm):
        yield asset, Reason(text, "awaiting_persistence")
    for asset in indices((result.forecast < result.current - 0.05) & bool(result.check.group)):
        now, coming = shown(result.measure.item(asset)), shown(result.coming.item(asset))
        text = f"If the trend goes on, its {label} goes from {now} to {coming}{of}."
        weight = _COURSE * (result.forecast.item(asset) <= BORDERS[Grade.B])
        yield asset, Reason(text, "worsening", weight)


def _whole(graded: Graded) -> Iterator[tuple[int, Reason]]:
    rules = graded.rules
    alarms = [(_label(graded, r.series.name), r.alarm) for r in graded.results.values()]
    for asset in indices(graded.alarm):
        alarmed = {label: None for label, alarm in alarms if alarm[asset]}
        text = (
            f"Its {' and '.join(alarmed)} stayed at {rules.alarm_grade} or worse and raised the "
            f"alarm. It gets no A until {rules.persistence} readings in a row are healthy again."
        )
        yield asset, Reason(text, "", _UNSETTLED)
    for asset in indices((graded.history <= BORDERS[Grade.B]) & (graded.history < graded.current)):
        text = "Its earlier readings were worse than its last one."
        yield asset, Reason(text, "", _COURSE)
    for names, lacking in zip(graded.rules.expected, graded.missing, strict=True):
        quantity = _label(graded, graded.rules.checks[names[0]].quantity)
        reason = Reason(
            f"Its {quantity} could not be judged, which makes the grade less certain.", "missing"
        )
        for asset in indices(lacking & ~np.isnan(graded.current)):
            yield asset, reason
    for result in graded.results.values():
        if result.series.events and result.check.compare == "value":
            yield from _surges(graded, result)


def _surges(graded: Graded, result: Result) -> Iterator[tuple[int, Reason]]:
    series, unit = result.series, result.series.quantity.units[0]
    classes = wetting.surge_classes(graded.rules, series.name)
    wetness, *counts = (
        wetting.tally(graded.summary, series.name, str(c)) for c in (wetting.WETNESS, *classes)
    )
    for asset in indices(result.floor > 0):
        row = series.rows[result.compared.at[asset]]
        surges = [
            f"{n[row]:,.0f} from {c:g} {unit}"
            for n, c in zip(counts, classes, strict=True)
            if n[row]
        ]
        humidity = "" if np.isnan(wetness[row]) else f", at {wetness[row]:.0%} humidity"
        name = _label(graded, series.name)
        text = f"Readings of {name} in that event{humidity}: {', '.join(surges)}. " * bool(surges)
        yield asset, Reason(f"{text}It stands until washing, or until weather as wet shows less.")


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
    offset, factor = unit.offset, unit.factor

    def shown(value: float) -> str:
        number = (value - offset) / factor
        return f"{number:.3g}{suffix}" if -999 < number < 999 else f"{number:,.0f}{suffix}"

    return shown


def _label(graded: Graded, name: str) -> str:
    return graded.summary.label(name, graded.rules.kind)
