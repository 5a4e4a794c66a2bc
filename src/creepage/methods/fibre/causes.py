"""Whether a sound is discharge: its bursts and its envelope against the mains, and its delay.

The constants and the weights are ours, and were checked on simulation only.
"""

from dataclasses import dataclass, replace

import numpy as np

from creepage.core.finding import Candidate, Indicator, Measurement, rank_candidates
from creepage.core.recording import Recording
from creepage.core.samples import Floats
from creepage.core.units import format_quantity
from creepage.dsp.mains import Mains, track_mains, voltage_reference
from creepage.dsp.mains_line import Search
from creepage.dsp.pulses import find_pulses
from creepage.dsp.quality import Needs, check_signal
from creepage.dsp.streams import decimate
from creepage.dsp.survey import survey
from creepage.methods.discharge.analysis import analyse
from creepage.methods.discharge.causes import Borders
from creepage.methods.discharge.phase import is_locked, with_phase
from creepage.methods.discharge.sources import Kind, PulseGroup, separate
from creepage.methods.discharge.train import PulseTrain
from creepage.methods.fibre.optics import LEAST_PULSE_RATE_HZ
from creepage.methods.fibre.quantities import Sound
from creepage.methods.fibre.record import Fibre
from creepage.methods.ultrasound.quantities import fold

_NOT_FOR_SOUND = ("source_count", "discharge_sources", "repeated_height", "total_repeated")
_LONGEST_LAG_S = 0.005  # A quarter of a mains cycle, and metres of travel in a bar.
_LOWEST_DISCHARGE_HZ = 10e3  # Well under the band of discharge; lower bursts are a rattle.
_ENVELOPE_RATE_HZ = 3500.0  # As for airborne ultrasound.
_LEAST_MODULATION = 0.02  # The mains-locked share of the envelope's variance.
_FIXED_PHASE_CAUSES = {"mechanical": 0.4, "floating_part": 0.3, "void": 0.3}
_UNRESOLVED_CAUSES = {"unresolved_discharge": 0.6, "mechanical": 0.4}


@dataclass(frozen=True, eq=False)
class References:
    """The voltage and the electrical pulses that were recorded beside the fibre."""

    mains: Mains | None
    nominal_hz: float | None
    electrical_s: Floats | None
    """The time of each electrical pulse."""
    flags: dict[str, str]

    @classmethod
    def of(cls, beside: Recording) -> References:
        reference, electrical_s = voltage_reference(beside), None
        flags = dict(reference.flags)
        if beside.signal_index is not None:
            checked = check_signal(beside, beside.signal(), Needs(0, 0, noise_floor=False))
            if checked.obstacle:
                flags["no_electrical"] = f"Electrical channel: {checked.obstacle.reason}"
            else:
                electrical_s = (
                    find_pulses(checked.samples, checked.rate_hz).starts / checked.rate_hz
                )
        nominal_hz = reference.mains.frequency_hz if reference.mains else beside.mains_hz
        return cls(reference.mains, nominal_hz, electrical_s, flags)


def classify_sound(
    fibre: Fibre, sound: Sound, references: References, borders: Borders
) -> Measurement:
    """The pattern and causes of one sound. It has candidates only if it is locked to the mains."""
    if sound.steady:
        return Measurement(summary="A steady tone is not discharge.")
    rate_hz = fibre.rate_hz
    # The sensor sets a burst's shape, so that cannot tell sources apart.
    starts_s = sound.pulses.starts / rate_hz
    lag_s = _lag_s(starts_s, references.electrical_s, rate_hz)
    train = replace(
        PulseTrain.from_pulses(sound.pulses, rate_hz, fibre.unit),
        times_s=np.maximum(starts_s - (lag_s or 0), 0),
        widths_s=None,
        bandwidths_hz=None,
    )
    train = with_phase(train, references.mains, references.nominal_hz)
    result = Measurement(summary="")
    if len(train):
        separation = separate(train)
        # In sound, a rattle draws the lines of a gap as readily.
        parts = (PulseGroup(Kind.LINES, p.members) if p.sparking else p for p in separation.parts)
        result = analyse(replace(separation, parts=tuple(parts)), borders, noun="burst")
    low = rate_hz >= LEAST_PULSE_RATE_HZ and sound.dominant_hz < _LOWEST_DISCHARGE_HZ
    indicators = {name: i for name, i in result.indicators.items() if name not in _NOT_FOR_SOUND}
    candidates, summary = result.candidates, result.summary
    reasons = list(result.reasons)
    if not candidates and is_locked(train):
        candidates = rank_candidates(_FIXED_PHASE_CAUSES)
        summary = f"{len(train):,} bursts at fixed phases of the mains: discharge, or a rattle."
        reasons = ["Bursts this regular may come from a floating part, one void, or a loose bar."]
    elif not candidates and not low and rate_hz >= LEAST_PULSE_RATE_HZ:
        mains, modulation = _modulation(sound, rate_hz, references)
        if mains and modulation >= _LEAST_MODULATION:
            candidates, reasons = rank_candidates(_UNRESOLVED_CAUSES), []
            summary = "Its loudness follows the mains, though single bursts show no pattern."
            indicators["mains_frequency"] = Indicator(mains.frequency_hz, "Hz")
            indicators["mains_modulation"] = Indicator(
                modulation, "1", "of the envelope's variance"
            )
    if candidates and low:
        candidates = _mostly_mechanical(candidates)
        summary = f"{len(train):,} bursts follow the mains, but are low in pitch, like a rattle."
    if references.electrical_s is not None:
        note = "behind the electrical pulse" if lag_s is not None else "no electrical pulses match"
        indicators["lag"] = Indicator(lag_s, "s", note)
    if lag_s is not None:
        reasons.append(
            f"The bursts lag the electrical pulses by {format_quantity(lag_s, 's', 3)}, which is "
            "taken out of their phase."
        )
    elif candidates and train.absolute:
        reasons.append("The sound's travel time is unknown, and moves the pattern to later phases.")
    return replace(
        result,
        summary=summary or "It has no bursts and no tie to the mains, so it is not like discharge.",
        indicators=indicators,
        candidates=candidates,
        reasons=tuple(reasons),
        flags=tuple(flag for flag in result.flags if flag.name != "regular_pulses"),
    )


def _mostly_mechanical(candidates: tuple[Candidate, ...]) -> tuple[Candidate, ...]:
    return rank_candidates({c.cause: c.weight for c in candidates} | {"mechanical": 2.0})


def _modulation(sound: Sound, rate_hz: float, references: References) -> tuple[Mains | None, float]:
    """The mains in the envelope and its locked share, for bursts that overlap."""
    factor = max(1, int(rate_hz / _ENVELOPE_RATE_HZ))
    envelope, slow_hz = decimate(sound.envelope, factor), rate_hz / factor
    mains = track_mains(envelope, slow_hz, Search.in_envelope(references.nominal_hz))
    pattern = mains and fold(envelope, slow_hz, survey(envelope), mains)
    return mains, pattern.modulation if pattern else 0.0


def _lag_s(bursts_s: Floats, electrical_s: Floats | None, rate_hz: float) -> float | None:
    """The commonest delay from an electrical pulse to a burst; None unless it stands out. [s]"""
    if electrical_s is None or not len(electrical_s):
        return None
    latest = np.searchsorted(electrical_s, bursts_s + 0.5 / rate_hz) - 1
    earlier = latest[:, None] - np.arange(16)
    delays = np.rint((bursts_s[:, None] - electrical_s[np.maximum(earlier, 0)]) * rate_hz)
    longest = round(_LONGEST_LAG_S * rate_hz)
    delays = delays[(earlier >= 0) & (delays <= longest)].astype(int)
    pairs = np.convolve(np.bincount(delays, minlength=longest + 5), np.ones(5), "same")
    best = int(pairs.argmax())
    chance = np.quantile(pairs, 0.9)
    if pairs[best] < max(5, 0.25 * min(len(bursts_s), len(electrical_s)), 3 * chance):
        return None
    return float(np.median(delays[np.abs(delays - best) <= 2])) / rate_hz
