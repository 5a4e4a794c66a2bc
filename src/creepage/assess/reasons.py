"""Why an asset has its grade, in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from creepage.assess.scores import BORDERS
from creepage.assess.states import States
from creepage.assess.tracks import Tracked
from creepage.assess.weather import DIRTY_RATIO
from creepage.assess.wording import check_text, label, measure_text
from creepage.core.grade import Grade

_FLOOR_B, _COURSE, _HEALTHY = 0.19, 0.18, 0.001


class Remark(NamedTuple):
    text: str
    flag: str = ""
    weight: float = 0.0
    """Heavier remarks come first. A check weighs what it lacks of a score of 1."""


@dataclass(frozen=True)
class Explainer:
    """A case is a position in `states`."""

    tracked: Tracked
    states: States
    profile: str

    def remarks(self, case: int) -> list[Remark]:
        if not (checks := list(self._checks(case))):
            return list(self._weather(case))
        others = (self._alarms, self._weather, self._course, self._missing)
        return checks + [remark for source in others for remark in source(case)]

    def _checks(self, case: int) -> Iterator[Remark]:
        """A check that only sets floors speaks only when it does."""
        for name, standing in self.states.checks.items():
            track, at = self.tracked.tracks[name], standing.at[case]
            if at >= 0 and (track.check.group or track.floor[at]):
                text = check_text(self.tracked, name, at, self.states.rows[case], self.profile)
                yield Remark(text, weight=max(1 - track.score[at], 0.2 * track.floor[at], _HEALTHY))

    def _alarms(self, case: int) -> Iterator[Remark]:
        rules, alarmed, waiting = self.tracked.rules, [], []
        for name, standing in self.states.checks.items():
            track, at = self.tracked.tracks[name], standing.at[case]
            if at >= 0 and track.alarm[at]:
                alarmed.append(name)
            elif at >= 0 and track.streak[at]:
                waiting.append((track.streak[at], name))
        if alarmed:
            text = (
                f"The alarm was raised when {' and '.join(alarmed)} stayed at {rules.alarm_grade} "
                f"or worse; it clears after {rules.persistence} readings in a row that score "
                f"{rules.clear_score:g} or better."
            )
            yield Remark(text, weight=_FLOOR_B)
        elif waiting:
            count, name = max(waiting)
            text = f"No alarm yet: {name} is at {rules.alarm_grade} or worse"
            if count < rules.persistence:
                text += f" in {count} of the {rules.persistence} readings in a row that it takes."
                yield Remark(text, "awaiting_persistence")
            else:
                text += ", but the whole bay rose, as it would in rain. Record the humidity; "
                text += f"otherwise the alarm comes after {rules.wet_days:g} days."
                yield Remark(text, "whole_bay")

    def _weather(self, case: int) -> Iterator[Remark]:
        row, rules = self.states.rows[case], self.tracked.rules
        at_best = f"so the grade is B at best (profile {self.profile}; ours)."
        for name, weather in self.tracked.weathered.items():
            readings, its = self.tracked.baselined[name], f"Its {label(name)}"
            at = readings.rows.searchsorted(row, side="right") - 1
            if at < 0 or readings.rows[at] < self.tracked.timeline.first[row]:
                continue
            if weather.dirty[at]:
                text = (
                    f"{its} was {DIRTY_RATIO:g} times its baseline or more, beyond its sisters' "
                    f"gain, in its last {rules.persistence} wet rounds. That suggests a dirty "
                    f"surface, {at_best}"
                )
                yield Remark(text, "dirty", _FLOOR_B)
            if not abs(readings.ratio[at] - 1) > rules.quantities[name].stable:
                continue
            wet = f"{its} was last read in the wet, at {readings.ratio[at]:.2f} times its baseline"
            if self.states.recheck[name][case]:
                text = f"{wet}. Only a dry reading can tell rain from a fault, {at_best}"
                yield Remark(text, "wet", _FLOOR_B)
            elif weather.proven[at]:
                by = (
                    "its sisters or its earlier wet readings" if weather.compared[at] else "showers"
                )
                yield Remark(f"{wet}, and has stayed higher than {by} can explain.", "wet")
            elif not weather.counts[at]:
                yield Remark(f"{wet}; that is put down to the weather.", "wet")
            if not np.isnan(weather.sisters[at]):
                median = f"{weather.sisters[at]:.2f} times the baseline"
                yield Remark(f"In that round, the median {label(name)} of its bay was {median}.")
            if readings.unlike[at]:
                text = f"{its} was never before read under like conditions, which may play a part."
                yield Remark(text, "unlike_conditions")

    def _course(self, case: int) -> Iterator[Remark]:
        for name, standing in self.states.checks.items():
            if standing.forecast[case] < standing.current[case] - 0.05:
                now, then = (
                    measure_text(self.tracked, self.tracked.rules.checks[name], measure[case])
                    for measure in (standing.measure, standing.coming)
                )
                text = f"The trend takes {name} from {now} to {then}"
                text += f" within {self.tracked.rules.forecast_days:g} days."
                poor = standing.forecast[case] <= BORDERS[Grade.B]
                yield Remark(text, "worsening", _COURSE * poor)
        history = self.states.history[case]
        if history <= BORDERS[Grade.B] and history < self.states.current[case]:
            yield Remark(f"Its earlier readings were worse, scoring {history:.2f}.", "", _COURSE)

    def _missing(self, case: int) -> Iterator[Remark]:
        rules, checks = self.tracked.rules, self.states.checks
        for names in rules.expected:
            if not any(name in checks and checks[name].at[case] >= 0 for name in names):
                quantity = label(rules.checks[names[0]].quantity)
                text = f"Its {quantity} could not be judged, which widens the answer."
                yield Remark(text, "missing")
