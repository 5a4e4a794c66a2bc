"""Grading of one recording: a method's measurement and a profile's limits give a finding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from creepage.assess.scores import grade_rank, score_by_limits
from creepage.core.errors import UsageError
from creepage.core.finding import (
    Comparison,
    Finding,
    Indicator,
    Measurement,
    Obstacle,
    rival_causes,
)
from creepage.core.flags import Flag, first_against_a, flags_of
from creepage.core.grade import Grade
from creepage.core.labels import capital, cause_label, measure_label, measure_text
from creepage.core.profile import MethodRules, Profile, Rule
from creepage.core.recording import Recording

# Indicators for which a limit of 1 means "any at all", with the words that report them.
_PRESENCES = {
    "discharge_sources": "discharge that follows the mains",
    "mains_locked": "sound that follows the mains",
}
# Indicators that show that a source exists but not its size, so a headline quotes another.
_NO_EXTENT = (*_PRESENCES, "mains_modulation", "active_modulation", "locked_rate")


class _Verdict(NamedTuple):
    """The grade that one rule gives, with its sentence and its row for the report."""

    grade: Grade
    text: str
    action: str = ""
    comparison: Comparison | None = None
    extent: str = ""


def rules_for(profile: Profile, method: str) -> MethodRules:
    if method not in profile.recording:
        raise UsageError(f'The profile "{profile.name}" has no [recording.{method}] table.')
    return profile.recording[method]


def grade_measurement(
    measurement: Measurement, recording: Recording, method: str, profile: Profile
) -> Finding:
    """The finding for one measurement. The worst grade that any rule gives decides.

    There is no grade where the measurement has an obstacle, where no rule applies, or where the
    grade would be A and a flag forbids that. A flag never softens B to E; only the
    measurement's own ceiling does.
    """
    section = rules_for(profile, method)
    of_file = [f for f in flags_of(recording.flags) if f.name not in measurement.inapplicable_flags]
    flags = {each.name: each.text for each in (*of_file, *measurement.flags) if each.name}
    doubt = first_against_a(measurement.flags)
    verdicts: list[_Verdict] = []
    obstacle = measurement.obstacle
    if obstacle is None:
        verdicts = _verdicts(measurement.indicators, section, profile.name, method)
        verdicts += [_Verdict(*measurement.floor)] if measurement.floor else []
        verdicts.sort(key=lambda verdict: -verdict.grade.rank)
        if measurement.ceiling and verdicts:
            worst, mimic = measurement.ceiling
            if verdicts[0].grade.rank >= worst.rank:
                flags[mimic.name] = mimic.text
                verdicts.insert(0, _Verdict(worst, mimic.text, mimic.remedy))
        if not verdicts:
            unruled = f'No limit of the profile "{profile.name}" applies to what was measured.'
            obstacle = _obstacle(doubt) or Obstacle(unruled, section.needs)
        elif verdicts[0].grade is Grade.A:
            obstacle = _obstacle(doubt or first_against_a(of_file))

    first = ""
    if obstacle is None and (raised := _margin_flag(measurement, section, verdicts[0].grade)):
        flags[raised.name], first = raised.text, f"{raised.remedy} "
        obstacle = _obstacle(raised) if raised.forbids_a and verdicts[0].grade is Grade.A else None

    if obstacle is None:
        grade = verdicts[0].grade
        action = first + (verdicts[0].action or section.actions[grade])
        reasons = [v.text for v in verdicts if v.grade is not Grade.A or grade is Grade.A]
        reasons += [doubt.text] if doubt else []
    else:
        grade, action, reasons = None, obstacle.remedy, [obstacle.reason]
        if verdicts:
            reasons.append("No limit is reached, but this record cannot show that all is normal.")
    causes = measurement.causes or (rival_causes(measurement.candidates),)
    causes = () if grade in (None, Grade.A) else causes
    if obstacle:
        headline = obstacle.reason
    elif measurement.verdict and (grade in (Grade.A, Grade.B) or not verdicts[0].comparison):
        headline = measurement.verdict
    else:
        headline = _headline(measurement, verdicts[0], causes)
    return Finding(
        source=recording.source,
        method=method,
        grade=grade,
        headline=headline,
        summary=("Simulated. " if recording.simulated else "") + measurement.summary,
        reasons=tuple(dict.fromkeys([*reasons, *measurement.reasons, *flags.values()])),
        action=action,
        within_days=profile.history.next_days.get(grade or Grade.B) if profile.history else None,
        comparisons=tuple(v.comparison for v in verdicts if v.comparison and grade),
        causes=tuple(dict.fromkeys(c for rivals in causes for c in rivals if c != "unclear")),
        candidates=measurement.candidates,
        indicators=measurement.indicators,
        flags=tuple(flags),
        profile=profile.name,
        details=measurement.details,
        evidence=measurement.evidence,
        channel=measurement.channel,
        severity=measurement.severity,
        basis=measurement.basis,
    )


def _obstacle(raised: Flag | None) -> Obstacle | None:
    return Obstacle(raised.text, raised.remedy) if raised else None


def _headline(measurement: Measurement, deciding: _Verdict, causes: Sequence[Sequence[str]]) -> str:
    """One sentence with the size of the fault and its possible causes."""
    if deciding.grade is Grade.A:
        return f"No limit is reached{f': {measurement.extent}' * bool(measurement.extent)}."
    unsized = deciding.comparison is None or deciding.comparison.name in _NO_EXTENT
    extent = measurement.extent if unsized and measurement.extent else deciding.extent
    each = (" or ".join(cause_label(c) for c in rivals if c != "unclear") for rivals in causes)
    named = ", and from ".join(dict.fromkeys(filter(None, each)))
    return f"{capital(extent)}{f', possibly from {named}' * bool(named)}."


def _margin_flag(measurement: Measurement, section: MethodRules, grade: Grade) -> Flag | None:
    """The flag of the first margin at whose ends the grade differs, with that span of grades."""
    for margin in measurement.margins:
        grades = {grade}
        for end in (0, 1):
            shifted = {
                name: replace(measurement.indicators[name], value=ends[end])
                for name, ends in margin.ranges.items()
            }
            verdicts = _verdicts({**measurement.indicators, **shifted}, section, "", "")
            grades.add(max((verdict.grade for verdict in verdicts), default=grade))
        if len(grades) > 1:
            span = f"The grade could then be from {min(grades)} to {max(grades)}."
            return replace(margin.flag, text=f"{margin.flag.text} {span}")
    return None


def _verdicts(
    indicators: Mapping[str, Indicator], section: MethodRules, profile_name: str, method: str
) -> list[_Verdict]:
    return [
        _apply(rule, found.value, found.unit, f"profile {profile_name}; {rule.origin}", method)
        for rule in section.rules
        if (found := indicators.get(rule.indicator)) and found.value is not None
        # A limit in pC says nothing about a magnitude in volts.
        if (found.unit or "1") == (rule.si_unit.base or "1")
    ]


def _apply(rule: Rule, value: float, unit: str, origin: str, method: str) -> _Verdict:
    to_si, name = rule.si_unit, rule.indicator
    limits = {grade: limit * to_si.factor + to_si.offset for grade, limit in rule.limits.items()}
    grade = list(Grade)[int(grade_rank(score_by_limits(value, limits, falling=rule.falling)))]
    reached = None if grade is Grade.A else grade
    cited, measure = reached or min(limits), measure_label(name, method)
    # As few digits as tell the value from its limit.
    for digits in (3, 4, 5, 6):
        shown, limit = (measure_text(name, each, unit, digits) for each in (value, limits[cited]))
        if shown != limit:
            break
    side = "at" if shown == limit else "over" if value > limits[cited] else "under"
    stated = f"{'the ' * measure[:1].islower()}{measure} is {shown}"
    extent, text = f"{stated} against a limit of {limit}", f"{stated}, {side} the limit for {cited}"
    text += f", {limit}"
    if name in _PRESENCES and limits[cited] == 1 and not rule.falling:
        measure, shown, limit = _PRESENCES[name], "found" if reached else "none", "any"
        extent = f"there is {'no ' * (not reached)}{measure}"
        text = f"{extent}, and any gives {cited}"
    text = f"{capital(text)} ({origin})."
    row = Comparison(
        name, capital(measure), shown, "", f"{limit} for {cited}", origin, reached, text
    )
    return _Verdict(grade, text, rule.action if reached else "", row, extent)
