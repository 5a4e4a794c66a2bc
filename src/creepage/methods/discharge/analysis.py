"""A pulse train to its quantities, pattern, sources and candidates, whatever sensor gave it."""

from collections import Counter
from typing import Any

import numpy as np

from creepage.core.finding import Indicator, Measurement, rank_candidates
from creepage.core.units import format_quantity
from creepage.dsp.mains import Mains
from creepage.dsp.pulses import Pulses
from creepage.methods.discharge import causes
from creepage.methods.discharge.evidence import operator_table, train_evidence
from creepage.methods.discharge.pattern import Pattern
from creepage.methods.discharge.phase import LEAST_PULSES, Timing, with_phase
from creepage.methods.discharge.quantities import standard_quantities
from creepage.methods.discharge.sources import Source, separate
from creepage.methods.discharge.train import PulseTrain

_FIRM_CYCLES = 20
_CHANCE_CYCLES = 6
_SHOWN_OPERATORS = ("asymmetry", "cross_correlation", "weibull_scale", "weibull_shape")
_NOT_DISCHARGE = {
    Timing.RANDOM: "have no tie to the mains, as with noise",
    Timing.REGULAR: "are evenly spaced or at fixed phases, as from a calibrator or a converter",
    Timing.UNKNOWN: "are too few, or span too few cycles, to show a tie to the mains",
}


def analyse_pulses(
    pulses: Pulses,
    rate_hz: float,
    unit: str,
    mains: Mains | None = None,
    *,
    nominal_hz: float | None = None,
    source_count: int | None = None,
) -> Measurement:
    """`analyse` for what `dsp.pulses.find_pulses` found.

    Without `mains`, a relative phase comes from the pulses themselves. Pass `source_count=1`
    where the sensor, not the source, sets the shape of a pulse.
    """
    train = PulseTrain.from_pulses(pulses, rate_hz, unit)
    return analyse(with_phase(train, mains, nominal_hz), source_count)


def analyse(train: PulseTrain, source_count: int | None = None) -> Measurement:
    """A measurement that sets no obstacle: the caller knows what its sensor can prove.

    The indicator `locked_rate` is the rate of pulses that follow the mains as discharges do;
    it is above zero exactly where there are candidates.
    """
    sources = separate(train, source_count)
    if len(sources) > 1 and not source_count and not any(source.features for source in sources):
        # Parts may each be too small to show what the whole shows.
        whole = Source.of(train)
        unsure = any(source.timing is Timing.UNKNOWN for source in sources)
        sources = [whole] if whole.features and unsure else sources
    support: Counter[str] = Counter()
    for source in sources:
        support.update(source.support)
    indicators = standard_quantities(train)
    indicators["locked_rate"] = Indicator(
        sum(source.locked_rate_hz for source in sources), "Hz", "pulses that follow the mains"
    )
    discharging = sum(source.features is not None for source in sources)
    indicators["discharge_sources"] = Indicator(discharging, "", "sources that follow the mains")
    indicators["source_count"] = Indicator(len(sources) if len(train) else 0, "", "by pulse shape")
    indicators["duration"] = Indicator(train.duration_s, "s")
    if train.threshold is not None:
        indicators["threshold"] = Indicator(
            train.threshold, train.unit, "smaller pulses are unseen"
        )
    if train.mains_hz:
        indicators["mains_frequency"] = Indicator(train.mains_hz, "Hz")
    evidence = train_evidence(train, sources)
    operators = {}
    if train.phases_deg is not None and len(train) >= LEAST_PULSES:
        operators = Pattern.of(train).operators()
        indicators |= {name: operators[name] for name in _SHOWN_OPERATORS}
        evidence.append(operator_table(operators, train.absolute))
    return Measurement(
        summary=_summary(train, indicators, sources),
        indicators=indicators,
        candidates=rank_candidates(support),
        reasons=_observations(train, indicators, sources),
        flags=_flags(train, sources),
        evidence=tuple(evidence),
        details={
            "phase": None if train.phases_deg is None else ("relative", "absolute")[train.absolute],
            "operators": {name: operator.value for name, operator in operators.items()},
            "sources": [_source_details(source) for source in sources if len(source.train)],
        },
    )


def _summary(train: PulseTrain, indicators: dict[str, Indicator], sources: list[Source]) -> str:
    duration = format_quantity(train.duration_s, "s", 3)
    if not len(train):
        above = (
            f" above {format_quantity(train.threshold, train.unit, 3)}" if train.threshold else ""
        )
        return f"No pulses{above} in {duration}."
    largest = format_quantity(indicators["largest_pulse"].value, train.unit, 3)
    text = f"{len(train):,} pulse{'s' * (len(train) > 1)} in {duration}, up to {largest}"
    if repeated := indicators.get("largest_repeated"):
        text += f", repeatedly {format_quantity(repeated.value, 'C', 3)}"
    if (qm := indicators["qm"].value) is not None:
        text += f", Qm {format_quantity(qm, train.unit, 3)}"
    likely = [rank_candidates(source.support)[0].cause for source in sources if source.features]
    if likely:
        words = " and ".join(causes.WORDS[cause] for cause in dict.fromkeys(likely))
        if train.cycles <= _CHANCE_CYCLES:
            return f"{text}. So few cycles only hint at {words}; bursts of noise can look the same."
        return f"{text}. The pattern is most like {words}."
    if _too_short(train):
        return f"{text}. Too short for a phase pattern."
    return f"{text}. No discharge pattern."


def _observations(
    train: PulseTrain, indicators: dict[str, Indicator], sources: list[Source]
) -> tuple[str, ...]:
    said = []
    for number, source in enumerate(sources, start=1):
        whose = "The pulses" if len(sources) == 1 else f"The pulses of source {number}"
        if source.features:
            said.append(f"{whose} follow the mains: {causes.describe(source.features)}.")
        elif len(source.train) and (source.timing is Timing.REGULAR or not _too_short(train)):
            said.append(f"{whose} {_NOT_DISCHARGE[source.timing]}.")
    predominance = indicators.get("polarity_predominance", Indicator(None)).value or 0
    if predominance >= 1.5 and any(source.features for source in sources):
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


def _too_short(train: PulseTrain) -> bool:
    """Without a voltage, it takes several cycles to find the mains."""
    return train.cycles < (5 if train.phases_deg is None else 1.2)


def _flags(train: PulseTrain, sources: list[Source]) -> dict[str, str]:
    flags = {}
    if _too_short(train):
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
            "There is no voltage reference, so phase is relative and the halves cannot be named."
        )
    if any(source.timing is Timing.REGULAR for source in sources):
        flags["regular_pulses"] = "Regular pulses count in the quantities until they are gated out."
    return flags


def _source_details(source: Source) -> dict[str, Any]:
    train = source.train
    shape = {"duration_s": train.widths_s, "frequency_hz": train.bandwidths_hz}
    return {
        "pulse_count": len(train),
        "largest_pulse": float(train.sizes.max()),
        "timing": source.timing.value,
        "candidates": [vars(candidate) for candidate in rank_candidates(source.support)],
    } | {f"equivalent_{name}": float(np.median(v)) for name, v in shape.items() if v is not None}
