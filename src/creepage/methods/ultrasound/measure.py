"""Ultrasound to its level, its tie to the mains and the likely causes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from creepage.core.errors import InputError, UsageError
from creepage.core.finding import Candidate, Indicator, Measurement, Obstacle, rank_candidates
from creepage.core.options import Options, option
from creepage.core.recording import Recording
from creepage.core.units import FULL_SCALE, format_quantity
from creepage.dsp.envelope import BandEnvelope
from creepage.dsp.mains import Mains, track_mains, voltage_reference
from creepage.dsp.mains_line import Search
from creepage.dsp.quality import CheckedSignal, Needs, check_signal
from creepage.dsp.spectrum import amplitude_spectrum
from creepage.dsp.survey import Survey, survey
from creepage.methods.ultrasound.causes import cause_support
from creepage.methods.ultrasound.evidence import pattern_evidence, sound_evidence
from creepage.methods.ultrasound.mimics import ABOVE_HUM_HZ, HUM, hums, mimic
from creepage.methods.ultrasound.pattern import Pattern, fold

_NEEDS = Needs(duration_s=0.5, rate_hz=4000.0)
_RAW_FROM_HZ = 88_200.0
_RAW_BAND_HZ = (20e3, 100e3)
_HETERODYNED_BAND_HZ = (500.0, 20e3)
_NARROWEST_HZ = 1000.0
_ENVELOPE_RATE_HZ = 3500.0
_LEAST_MODULATION = 0.001
_SHORTEST_NORMAL_S = 0.99
# The envelope of steady noise deviates by at most 0.52 of its mean.
_BURSTY_DEVIATION = 0.7
_AUDIBLE = (
    "Only the audible band follows the mains. That suits a heterodyning detector; "
    "from a raw microphone it may be a transformer's hum."
)

_LEVELS = {
    "level": "RMS of the whole signal, without its offset",
    "band_level": "RMS within the band",
    "peak": "largest magnitude",
}
_RATIOS = {
    "mains_modulation": "of the envelope's variance, the share locked to the mains",
    "mains_line": "amplitude in the envelope, over its mean",
    "twice_mains_line": "amplitude in the envelope, over its mean",
    "asymmetry": "of the locked power, the share in odd harmonics",
    "comb_share": "of the locked power, the share above twice the mains",
    "unevenness": "change from cycle to cycle, over the mean",
    "surging": "change between stretches of ten cycles, over the mean",
}
INDICATORS = {
    "mains_frequency": ("Hz",),
    **dict.fromkeys(_LEVELS, (FULL_SCALE, "Pa", "V", "1")),
    **dict.fromkeys(_RATIOS, ("1",)),
}


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    band_low_hz: float | None = option(
        None, "--band-low", "20 kHz if raw, 500 Hz if heterodyned.", metavar="HZ", positive=True
    )
    band_high_hz: float | None = option(
        None, "--band-high", "100 kHz if raw, 20 kHz if heterodyned.", metavar="HZ", positive=True
    )
    listen_hz: float | None = option(
        None, "--listen", "Move the report's clip down by this much.", metavar="HZ"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.band_low_hz is not None and self.band_low_hz < 100:
            raise UsageError(f"--band-low must be 100 Hz or more, not {self.band_low_hz:g}.")
        if self.listen_hz is not None and self.listen_hz < 0:
            raise UsageError(f"--listen must be 0 or above, not {self.listen_hz:g}.")


def measure(recording: Recording, settings: Settings) -> list[Measurement]:
    sound = check_signal(recording, recording.signal(), _NEEDS)
    if sound.obstacle:
        return [sound.refusal()]
    band_hz = _band(sound, settings)
    if settings.band_low_hz or settings.band_high_hz:
        return [sound.qualify(_measure_band(sound, band_hz, settings))]
    measurement = _clear_of_hum(sound, band_hz, settings)
    if not measurement.candidates and _mostly_audible(sound, band_hz):
        audible = _clear_of_hum(sound, _HETERODYNED_BAND_HZ, settings)
        if audible.candidates:
            measurement = replace(audible, flags={**audible.flags, "audible_band": _AUDIBLE})
    return [sound.qualify(measurement)]


def _clear_of_hum(
    sound: CheckedSignal, band_hz: tuple[float, float], settings: Settings
) -> Measurement:
    """A hum's overtones beat at the mains, so beside one only the band above them counts."""
    (low_hz, high_hz), whole = band_hz, _measure_band(sound, band_hz, settings)
    mains_hz = whole.indicators["mains_frequency"].value
    if not (
        whole.candidates and mains_hz and low_hz < ABOVE_HUM_HZ and hums(sound, low_hz, mains_hz)
    ):
        return whole
    flags = {**whole.flags, "hum": "A mains hum fills the lower part of the band."}
    if high_hz - ABOVE_HUM_HZ >= _NARROWEST_HZ:
        above = _measure_band(sound, (ABOVE_HUM_HZ, high_hz), settings)
        if above.candidates:
            return replace(above, flags=flags)
    summary = f"Cannot assess. {HUM.reason}"
    return replace(whole, summary=summary, candidates=(), reasons=(), flags=flags, obstacle=HUM)


def _mostly_audible(sound: CheckedSignal, band_hz: tuple[float, float]) -> bool:
    """As where a heterodyning detector was recorded at a rate that could hold raw ultrasound."""
    if band_hz[0] != _RAW_BAND_HZ[0]:
        return False
    frequencies, amplitudes = amplitude_spectrum(sound.samples, sound.rate_hz, 8192)
    audible, ultrasonic = (
        np.linalg.norm(amplitudes[(frequencies >= low_hz) & (frequencies < high_hz)])
        for low_hz, high_hz in (_HETERODYNED_BAND_HZ, band_hz)
    )
    return bool(audible > 3 * ultrasonic)


def _measure_band(
    sound: CheckedSignal, band_hz: tuple[float, float], settings: Settings
) -> Measurement:
    recording = sound.recording
    envelope = BandEnvelope(sound.samples, sound.rate_hz, *band_hz, _ENVELOPE_RATE_HZ)
    stats = survey(envelope.samples)
    reference = voltage_reference(recording)
    nominal_hz = reference.mains.frequency_hz if reference.mains else recording.mains_hz
    has_sound = envelope.rms > _rounding_level(sound)
    heard = None
    if has_sound:
        heard = track_mains(envelope.samples, envelope.rate_hz, Search.in_envelope(nominal_hz))
    mains = reference.mains or heard
    pattern = fold(envelope.samples, envelope.rate_hz, stats, mains) if mains and heard else None
    active = pattern is not None and pattern.modulation >= _LEAST_MODULATION
    other = mimic(sound, mains, pattern) if active and mains and pattern else None
    if other:
        mains, pattern, active = reference.mains, None, False
    candidates = rank_candidates(cause_support(pattern)) if pattern and active else ()

    evidence = sound_evidence(sound, band_hz, envelope, stats, settings.listen_hz)
    if pattern and mains:
        evidence = pattern_evidence(pattern, mains, sound.unit) + evidence
    low, high = (format_quantity(edge, "Hz", 3) for edge in band_hz)
    empty = Obstacle(
        f"The recording holds no sound from {low} to {high}.",
        "Check the microphone, and the band with --band-low and --band-high.",
    )
    stopped = other if has_sound else empty
    doubt = None if active else _doubt(sound, stats, pattern)
    return Measurement(
        summary=f"Cannot assess. {stopped.reason}"
        if stopped
        else _summary(sound, mains, pattern, candidates),
        indicators=_indicators(sound, envelope, mains, pattern),
        candidates=candidates,
        reasons=_observations(f"{low} to {high}", mains, active),
        flags=reference.flags,
        evidence=evidence,
        obstacle=stopped,
        not_normal=doubt,
    )


def _rounding_level(sound: CheckedSignal) -> float:
    """Under this, a band holds only what leaks in from outside it, and rounding errors.

    The rounding errors of a clean hum follow the mains.
    """
    levels = np.unique(sound.samples.read(0, min(len(sound.samples), 1 << 16)))
    step = float(np.diff(levels).min()) if len(levels) > 20 else 0.0
    return max(1e-3 * sound.survey.deviation, step / 2.5)


def _band(sound: CheckedSignal, settings: Settings) -> tuple[float, float]:
    raw = sound.rate_hz >= _RAW_FROM_HZ or (settings.band_low_hz or 0) >= 15e3
    low_hz, high_hz = _RAW_BAND_HZ if raw else _HETERODYNED_BAND_HZ
    low_hz = settings.band_low_hz or low_hz
    high_hz = min(settings.band_high_hz or high_hz, sound.rate_hz / 2)
    if high_hz - low_hz < _NARROWEST_HZ:
        raise InputError(
            f"{sound.recording.source}: the band from {low_hz:g} to {high_hz:g} Hz must be 1 kHz "
            f"wide and end by half the rate, {sound.rate_hz / 2:g} Hz; "
            "change --band-low or --band-high."
        )
    return low_hz, high_hz


def _doubt(sound: CheckedSignal, envelope: Survey, pattern: Pattern | None) -> Obstacle | None:
    """Why the lack of a candidate does not show that all is quiet."""
    again = "Listen to the clip, and record again for 10 s, closer and out of the wind."
    if sound.recording.mains_hz == 0:
        return Obstacle("Under DC, discharge has no rhythm to tell it from noise.", again)
    if pattern:
        return Obstacle("A trace of the mains is heard, too faint to name its cause.", again)
    if sound.duration_s < _SHORTEST_NORMAL_S:
        return Obstacle("Under a second is too short to rule out discharge.", again)
    if envelope.deviation > _BURSTY_DEVIATION * envelope.mean:
        reason = "Bursts that do not follow the mains may be wind or handling, or hide an arc."
        return Obstacle(reason, again)
    return None


def _indicators(
    sound: CheckedSignal,
    envelope: BandEnvelope,
    mains: Mains | None,
    pattern: Pattern | None,
) -> dict[str, Indicator]:
    stats = sound.survey
    peak = max(stats.maximum - stats.mean, stats.mean - stats.minimum)
    levels = {"level": stats.deviation, "band_level": envelope.rms, "peak": peak}
    ratios = {"mains_modulation": 0.0}
    if pattern:
        ratios = {
            "mains_modulation": pattern.modulation,
            "mains_line": pattern.lines[1],
            "twice_mains_line": pattern.lines[2],
            "asymmetry": pattern.asymmetry,
            "comb_share": pattern.comb_share,
            "unevenness": pattern.unevenness,
            "surging": pattern.surging,
        }
    absent = "nothing follows the mains"
    return {
        "mains_frequency": Indicator(mains.frequency_hz, "Hz")
        if mains
        else Indicator(None, "Hz", absent),
        **{name: Indicator(levels[name], sound.unit, note) for name, note in _LEVELS.items()},
        **{
            name: Indicator(ratios.get(name), "1", note if pattern else absent)
            for name, note in _RATIOS.items()
        },
    }


def _summary(
    sound: CheckedSignal,
    mains: Mains | None,
    pattern: Pattern | None,
    candidates: tuple[Candidate, ...],
) -> str:
    level = format_quantity(sound.survey.deviation, sound.unit, 3)
    if sound.unit == FULL_SCALE:
        level = f"{20 * math.log10(sound.survey.deviation):.1f} dB re full scale"
    level = f"RMS level {'at least ' * ('clipped' in sound.flags)}{level}."
    if not (mains and pattern and candidates):
        return f"No sound that follows the mains. {level}"
    return (
        f"Sound locked to the {mains.frequency_hz:.1f} Hz mains ({pattern.modulation:.1%} of the "
        f"envelope's variance); the pattern leans to {candidates[0].cause.replace('_', ' ')}. "
        f"{level}"
    )


def _observations(band: str, mains: Mains | None, active: bool) -> tuple[str, ...]:
    if not (active and mains):
        return (f"This covers only what the microphone heard, from {band}.",)
    said = ["The cause is only a hint: real recordings often defy the textbook signatures."]
    if not mains.from_voltage:
        said.append("Without a voltage channel the pattern's phase is relative.")
    return tuple(said)
