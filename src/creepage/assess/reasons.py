"""Why each asset has its grade, in sentences. A case is a position in the states."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from creepage.assess.runs import Mask, Rows, last_in_group, pick
from creepage.assess.scores import BORDERS
from creepage.assess.states import States
from creepage.assess.tracks import Tracked
from creepage.assess.wording import check_texts, label, measure_format
from creepage.core.grade import Grade

_UNSETTLED, _COURSE, _HEALTHY = 0.19, 0.18, 0.001
_B = Grade.B.rank


class Remark(NamedTuple):
    text: str
    flag: str = ""
    weight: float = 0.0
    """Heavier remarks come first. A check weighs what it lacks of a score of 1."""
    floor: int = 0
    """The rank that it alone would keep the grade to."""
    basis: str = ""
    """The rule and its origin, in brackets. A text that has one lacks its full stop."""

    @property
    def reason(self) -> str:
        return f"{self.text}{self.basis}." if self.basis else self.text


Remarks = Iterator[tuple[int, Remark]]


def explain(
    tracked: Tracked, states: States, grades: Rows, profile: str, learned: bool
) -> list[list[Remark]]:
    """Each case's remarks, with the one that decides its grade first."""
    remarks: list[list[Remark]] = [[] for _ in states.rows]
    for source in (
        _checks(tracked, states, grades, profile),
        _alarms(tracked, states),
        _spoilt(states),
        *(_weather(tracked, states, name, profile) for name in tracked.weathered),
        _lone_firsts(tracked, states, profile),
        _course(tracked, states),
        _missing(tracked, states),
    ):
        for case, remark in source:
            remarks[case].append(remark)
    for own, grade in zip(remarks, grades.tolist(), strict=True):
        own.sort(key=lambda remark: (not 0 < grade == remark.floor, -remark.weight))
    for case in _where((grades > states.floor) & ~np.isnan(states.current)):
        first = remarks[case][0]
        text = f"{first.text.removesuffix('.')}. {_weighing(states, case, grades[case], learned)}"
        remarks[case][0] = first._replace(text=text if first.basis else f"{text}.")
    return remarks


def _weighing(states: States, case: int, grade: int, learned: bool) -> str:
    """What decided a grade that is worse than every limit reached."""
    past = "" if np.isnan(states.history[case]) else f"{states.history[case]:.2f} before, "
    return (
        f"Its scores of {past}{states.current[case]:.2f} now and {states.forecast[case]:.2f} ahead "
        f"make {list(Grade)[grade]} the likeliest grade{' in the learned table' * learned}"
    )


def _where(mask: Mask) -> list[int]:
    cases: list[int] = np.flatnonzero(mask).tolist()
    return cases


def _checks(tracked: Tracked, states: States, grades: Rows, profile: str) -> Remarks:
    """A check that only sets floors speaks only when it does."""
    for name, standing in states.checks.items():
        track = tracked.tracks[name]
        floor = pick(track.floor, standing.at, 0)
        cases = _where(standing.at >= 0 if track.check.group else floor > 0)
        at, as_of = standing.at[cases], states.rows[cases]
        texts = check_texts(tracked, name, at, as_of, grades[cases], profile)
        weights = np.maximum(np.maximum(1 - standing.current, 0.2 * floor), _HEALTHY)[cases]
        for case, (text, basis), weight, rank in zip(
            cases, texts, weights.tolist(), floor[cases].tolist(), strict=True
        ):
            yield case, Remark(text, "", weight, rank, basis)


def _alarms(tracked: Tracked, states: States) -> Remarks:
    rules, level = tracked.rules, f"at {tracked.rules.alarm_grade} or worse"
    for name, standing in states.checks.items():
        track = tracked.tracks[name]
        text = (
            f"Its {label(track.check.quantity)} stayed {level} and raised the alarm, which holds "
            f"the grade to B at best until {rules.persistence} readings in a row score "
            f"{rules.clear_score:g} or better."
        )
        for case in _where(pick(track.alarm, standing.at, False)):
            yield case, Remark(text, "", _UNSETTLED, _B)
        counts = pick(track.streak, standing.at, 0)
        for case in _where((counts > 0) & ~states.alarm):
            text = f"No alarm yet: {name} is {level}"
            if counts[case] < rules.persistence:
                text += f" in {counts[case]} of the {rules.persistence} readings that it takes."
                yield case, Remark(text, "awaiting_persistence")
            else:
                text += ", but the whole bay rose, as it would in rain. Record the humidity; "
                text += f"otherwise the alarm comes after {rules.wet_days:g} days."
                yield case, Remark(text, "whole_bay")


def _spoilt(states: States) -> Remarks:
    for name, spoilt in states.spoilt.items():
        text = f"Its last reading of {label(name)} was set aside, and plays no part in the grade."
        for case in _where(spoilt & ~states.dead[name]):
            yield case, Remark(text, "", _COURSE)


def _weather(tracked: Tracked, states: States, name: str, profile: str) -> Remarks:
    readings, weather, its = tracked.baselined[name], tracked.weathered[name], f"Its {label(name)}"
    last = last_in_group(readings.rows, states.rows, tracked.timeline.first[states.rows])
    at_best, ours = "so the grade is B at best", _ours(profile)
    for case in _where(pick(weather.dirty, last, False)):
        text = (
            f"{its} rose at least twice as much as its sisters' when they were last read in the "
            f"wet. That suggests a dirty surface, {at_best}"
        )
        yield case, Remark(text, "dirty", _COURSE, _B, ours)
    changed = np.abs(pick(readings.ratio, last) - 1) > tracked.rules.quantities[name].stable
    for case in _where(changed):
        at = last[case]
        wet = f"{its} was last read in the wet, at {readings.ratio[at]:.2f} times its baseline"
        if states.recheck[name][case]:
            text = f"{wet}. Only a dry reading can tell rain from a fault, {at_best}"
            yield case, Remark(text, "wet", _UNSETTLED, _B, ours)
        elif weather.proven[at]:
            by = "its sisters or its earlier wet readings" if weather.compared[at] else "showers"
            yield case, Remark(f"{wet}, and has stayed higher than {by} can explain.", "wet")
        elif not weather.counts[at]:
            yield case, Remark(f"{wet}; that is put down to the weather.", "wet")
        if not np.isnan(weather.sisters[at]):
            median = f"{weather.sisters[at]:.2f} times the baseline"
            yield case, Remark(f"In that round, the median {label(name)} of its bay was {median}.")
        if readings.unlike[at]:
            text = f"{its} was never before read under like conditions, which may play a part."
            yield case, Remark(text, "unlike_conditions")


def _lone_firsts(tracked: Tracked, states: States, profile: str) -> Remarks:
    for name, lone in states.lone_first.items():
        text = (
            f"Its first reading of {label(name)} was far better than the next five, which agree "
            "and serve as the baseline. If it was right, the unit has been damaged since, so the "
            "grade is B at best until that reading is corrected or removed"
        )
        for case in _where(lone):
            yield case, Remark(text, "lone_first", _UNSETTLED, _B, _ours(profile))


def _ours(profile: str) -> str:
    return f" (profile {profile}; ours)"


def _course(tracked: Tracked, states: States) -> Remarks:
    for name, standing in states.checks.items():
        shown = measure_format(tracked, tracked.rules.checks[name])
        for case in _where(standing.forecast < standing.current - 0.05):
            text = (
                f"The trend takes {name} from {shown(standing.measure[case])} to "
                f"{shown(standing.coming[case])} within {tracked.rules.forecast_days:g} days."
            )
            poor = standing.forecast[case] <= BORDERS[Grade.B]
            yield case, Remark(text, "worsening", _COURSE if poor else 0)
    for case in _where((states.history <= BORDERS[Grade.B]) & (states.history < states.current)):
        text = f"Its earlier readings were worse, scoring {states.history[case]:.2f}."
        yield case, Remark(text, "", _COURSE)


def _missing(tracked: Tracked, states: States) -> Remarks:
    for names, lacking in zip(tracked.rules.expected, states.missing, strict=True):
        quantity = label(tracked.rules.checks[names[0]].quantity)
        remark = Remark(f"Its {quantity} could not be judged, which widens the answer.", "missing")
        for case in _where(lacking & ~np.isnan(states.current)):
            yield case, remark
