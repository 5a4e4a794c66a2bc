"""A separated pulse train to its quantities, pattern and causes, for any kind of sensor."""

from collections.abc import Callable

import numpy as np

from creepage.core.finding import Candidate, Indicator, Measurement, rank_candidates, rival_causes
from creepage.core.flags import flags_of
from creepage.core.labels import cause_label
from creepage.core.units import format_quantity
from creepage.methods.discharge import causes
from creepage.methods.discharge.causes import Borders
from creepage.methods.discharge.evidence import operator_table, train_evidence
from creepage.methods.discharge.operators import Distributions
from creepage.methods.discharge.phase import LEAST_PULSES
from creepage.methods.discharge.quantities import (
    NEEDS_DURATION,
    NEEDS_TIMES,
    largest_repeated,
    per_second,
    qm,
    qm_indicator,
    repeated_name,
    standard_quantities,
)
from creepage.methods.discharge.sources import Kind, Separation, Source, describe_sources
from creepage.methods.discharge.train import PulseTrain

_FIRM_CYCLES = 20  # Ours: with fewer, the result is flagged as tentative.
_CHANCE_CYCLES = 6  # Up to here, simulated bursts of noise can pass for discharge.
_SHOWN_OPERATORS = ("asymmetry", "cross_correlation", "weibull_scale", "weibull_shape")
_WHY = {
    Kind.UNEXPLAINED: "show no pattern of discharge, but are counted, as they may be that",
    Kind.CALIBRATOR: "are equal and evenly spaced, as from a calibrator, and are counted",
    Kind.NOISE: "fill the cycle evenly, and are removed as noise",
    Kind.LINES: "stand in lines at fixed phases, as from a converter, and are removed",
    Kind.REGULAR: "are evenly spaced, as from a converter, and are removed",
    Kind.SPIKES: "stand far above the rest but do not repeat, as from switching, and are removed",
    Kind.COUPLED: "are smaller copies of pulses on {}, and are removed as cross-coupling",
    Kind.COMMON: "are alike on all phases at once, so they come from outside, and are removed",
}

Meter = Callable[[PulseTrain], float]


def analyse(
    separation: Separation, borders: Borders, meter: Meter = largest_repeated, noun: str = "pulse"
) -> Measurement:
    """Indicators, causes and evidence. The caller decides whether they allow a grade.

    `meter` gives the largest repeated magnitude, and `noun` is the word for a pulse in the texts.
    """
    train, counted = separation.train, separation.counted
    accounts = describe_sources(separation, borders)
    sources = [account for account in accounts if account.candidates]
    # Pulses on the falling voltage are often interference, so a known pattern is named first.
    sources.sort(key=lambda source: source.candidates[0].cause == "unclear")
    indicators = _indicators(separation, sources, meter)
    evidence = train_evidence(separation, accounts)
    operators = {}
    if counted.phases_deg is not None and len(counted) >= LEAST_PULSES:
        operators = Distributions.of(counted).operators()
        indicators |= {name: operators[name] for name in _SHOWN_OPERATORS}
        evidence.append(operator_table(operators, train.absolute))
    sizes = (indicators[name].value for name in ("qm", repeated_name(train)))
    summary = _size_summary(separation, indicators, noun), _cause_summary(separation, sources)
    return Measurement(
        summary=" ".join(filter(None, summary)),
        extent=_extent(counted, indicators) if sources else "",
        causes=tuple(rival_causes(source.candidates) for source in sources),
        indicators=indicators,
        candidates=_candidates(sources),
        reasons=_observations(train, indicators, accounts, borders, noun),
        flags=flags_of(_record_flags(train) | _source_flags(separation, sources)),
        evidence=tuple(evidence),
        details={
            "phase": None if train.phases_deg is None else ("relative", "absolute")[train.absolute],
            "operators": {name: operator.value for name, operator in operators.items()},
            "sources": [account.to_json() for account in accounts],
        },
        severity=next((s for s in sizes if s is not None), counted.largest),
    )


def too_short(train: PulseTrain) -> bool:
    """True under 1.2 cycles, or under 5 where the mains was not found."""
    return train.cycles < (5 if train.phases_deg is None else 1.2)


def _indicators(
    separation: Separation, sources: list[Source], meter: Meter
) -> dict[str, Indicator]:
    train, counted = separation.train, separation.counted
    repeated = total = None if train.times_s is None else meter(counted)
    if repeated is not None and counted is not train:
        total = meter(train)
    whole = "with what was removed"
    locked = sum(len(source.train) for source in sources)
    indicators = {
        "pulse_count": Indicator(train.count, "", whole),
        "largest_pulse": Indicator(train.largest if len(train) else None, train.unit, whole),
        **standard_quantities(counted, repeated),
        "removed_count": Indicator(train.count - counted.count, "", "not this object's discharge"),
        "total_qm": qm_indicator(train, whole),
        "total_repeated": Indicator(total, train.unit, NEEDS_TIMES if total is None else whole),
        "total_repetition_rate": per_second(train, len(train), "Hz", whole),
        "locked_rate": per_second(train, locked, "Hz", "discharge that follows the mains"),
        "discharge_sources": Indicator(len(sources), "", "sources that follow the mains"),
        "source_count": Indicator(len(separation.parts), "", whole),
        "duration": Indicator(train.duration_s, "s", "" if train.duration_s else NEEDS_DURATION),
    }
    if train.threshold is not None:
        indicators["threshold"] = Indicator(
            train.threshold, train.unit, "smaller pulses are unseen"
        )
    if train.mains_hz:
        indicators["mains_frequency"] = Indicator(train.mains_hz, "Hz")
    return indicators


def _candidates(sources: list[Source]) -> tuple[Candidate, ...]:
    """The causes of all sources. Each source has half the weight of the one before it."""
    support: dict[str, float] = {}
    for rank, source in enumerate(sources):
        for cause, weight in ((c.cause, c.weight / 2**rank) for c in source.candidates):
            support[cause] = max(weight, support.get(cause, 0))
    return rank_candidates(support)


def _extent(counted: PulseTrain, indicators: dict[str, Indicator]) -> str:
    if (size := indicators["qm"].value) is not None:
        return f"pulses that follow the mains have a Qm of {format_quantity(size, counted.unit, 3)}"
    largest = format_quantity(counted.largest, counted.unit, 3)
    return f"pulses that follow the mains reach {largest}"


def _size_summary(separation: Separation, indicators: dict[str, Indicator], noun: str) -> str:
    train, counted = separation.train, separation.counted

    def shown(value: float | None) -> str:
        return format_quantity(value, train.unit, 3)

    lasting = f" in {format_quantity(train.duration_s, 's', 3)}" if train.duration_s else ""
    if not len(train):
        return f"No {noun}s{f' above {shown(train.threshold)}' * bool(train.threshold)}{lasting}."
    text = f"{train.count:,} {noun}{'s' * (train.count != 1)}{lasting}"
    if not len(counted):
        return f"{text}, up to {shown(train.largest)}, all removed."
    if counted is not train:
        text += f"; {train.count - counted.count:,} removed, the rest"
    text += f"{',' * (counted is train)} up to {shown(counted.largest)}"
    if train.unit == "C" and (repeated := indicators["largest_repeated"].value):
        text += f", repeatedly {shown(repeated)}"
    if (size := indicators["qm"].value) is not None:
        text += f", Qm {shown(size)}"
    return f"{text}."


def _cause_summary(separation: Separation, sources: list[Source]) -> str:
    train = separation.train
    if not sources:
        origins = [part.partner for part in separation.parts if part.kind is Kind.COUPLED]
        if origins:
            return f"No discharge of its own; it sees that of {' and '.join(map(str, origins))}."
        said = "Too short for a phase pattern." if too_short(train) else "No discharge pattern."
        return said if len(train) else ""
    rivals = dict.fromkeys(rival_causes(source.candidates) for source in sources)
    first, *others = (" or ".join(map(cause_label, each)) for each in rivals)
    beside = f" Beside it: {'; '.join(others)}." if others else ""
    if train.cycles <= _CHANCE_CYCLES:
        return f"So few cycles only hint at {first}; bursts of noise can look the same."
    if _is_unclear(sources[0]):
        return f"The cause is unclear: {first}.{beside}"
    return f"The pattern is most like {first}.{beside}"


def _is_unclear(source: Source) -> bool:
    rivals = rival_causes(source.candidates)
    return len(rivals) > 1 or rivals == ("unclear",)


def _observations(
    train: PulseTrain,
    indicators: dict[str, Indicator],
    accounts: list[Source],
    borders: Borders,
    noun: str,
) -> tuple[str, ...]:
    said = []
    for account in accounts:
        own, part = account.train, account.part
        whose = f"The {noun}s"
        if len(accounts) > 1:
            whose = f"{own.count:,} {noun}s, up to {format_quantity(own.largest, own.unit, 3)},"
            whose = f"{account.name}: {whose}" if account.measures else whose
        if account.measures:
            said.append(f"{whose} follow the mains: {causes.describe(account.measures, borders)}.")
            if part.partner:
                said.append(f"They have opposite twins on {part.partner}, 30° off either phase.")
        elif own.count == 1 and not part.kind.counted:
            size = format_quantity(own.sizes[0], own.unit, 3)
            said.append(f"One pulse of {size} is removed ({account.name.lower()}).")
        elif part.kind is not Kind.UNEXPLAINED or not too_short(train):
            said.append(f"{whose} {_WHY[part.kind].format(part.partner)}.")
    predominance = indicators.get("polarity_predominance", Indicator(None)).value or 0
    if predominance >= borders.unequal_size and any(account.measures for account in accounts):
        half = "One"
        if train.absolute:
            positive, negative = (
                indicators[f"qm_{h}_half"].value or 0 for h in ("positive", "negative")
            )
            half = "The positive" if positive > negative else "The negative"
        said.append(
            f"{half} half-cycle predominates: its Qm is {predominance:.2g} times the other's."
        )
    return tuple(said)


def _record_flags(train: PulseTrain) -> dict[str, str]:
    flags = {}
    if too_short(train):
        flags["too_short_for_pattern"] = (
            f"The record, {format_quantity(train.duration_s, 's', 3)}, is too short for a phase "
            "pattern, so no cause is named, and its rates may not be typical."
        )
    elif train.cycles < _FIRM_CYCLES:
        flags["few_cycles"] = (
            f"With only {train.cycles:.2g} cycles, pattern and rates are tentative."
        )
    if train.phases_deg is None:
        flags["no_phase"] = "The mains was not found, so the pulses have no phase."
    elif not train.absolute:
        flags["relative_phase"] = (
            "There is no voltage reference, so phase is relative, the halves cannot be named, "
            "and the cause rests on how they differ alone."
        )
    return flags


def _source_flags(separation: Separation, sources: list[Source]) -> dict[str, str]:
    flags = {}
    if separation.has(Kind.LINES):
        flags["phase_lines"] = "Look at the grey lines: a sparking gap can draw such lines too."
    if any(source.part.sparking for source in sources):
        flags["gap_lines"] = (
            "Lines at equal steps of voltage are counted as a sparking gap. A converter on one "
            "phase can draw them too: check that they go when the voltage is off."
        )
    if any(map(separation.has, (Kind.LINES, Kind.REGULAR, Kind.CALIBRATOR))):
        flags["regular_pulses"] = "Some pulses keep time too well for discharge."
    if (size := qm(separation.counted)) and separation.has(Kind.NOISE):
        above = separation.train.sizes >= size
        if np.sum(above & separation.of(Kind.NOISE)) > 3 * np.sum(above & separation.kept):
            flags["qm_in_noise"] = (
                "Noise outnumbers the discharge at the size of Qm, which is then rough."
            )
    if any(source.measures and source.measures.saturated for source in sources):
        flags["saturated"] = (
            "Pulses pile up at the largest size, as when the input saturates; if it does, "
            "the magnitudes are lower bounds."
        )
    if sources and _is_unclear(sources[0]):
        flags["cause_unclear"] = "The pattern cannot tell the first causes apart."
        if sources[0].candidates[0].cause == "unclear":
            flags["cause_unclear"] = (
                "Discharge seldom centres on the falling voltage. Check that the reference is "
                "this phase's voltage; --phase-offset corrects it."
            )
    return flags
