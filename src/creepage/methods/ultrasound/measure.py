"""Ultrasound to its level, its modulation by the mains and the likely causes."""

import math
from dataclasses import replace

from creepage.core.finding import Measurement
from creepage.core.flags import Flag, Forbids, flags_of, inconclusive
from creepage.core.grade import Grade
from creepage.core.recording import Recording
from creepage.core.units import FULL_SCALE, format_quantity
from creepage.dsp.mains import voltage_reference
from creepage.dsp.quality import CheckedSignal, check_signal
from creepage.methods.ultrasound import causes
from creepage.methods.ultrasound.analysis import (
    LEAST_MODULATION,
    NEEDS,
    BandAnalysis,
    analyse_sound,
    is_recorder_noise,
)
from creepage.methods.ultrasound.causes import Borders
from creepage.methods.ultrasound.evidence import sound_evidence
from creepage.methods.ultrasound.indicators import sound_indicators
from creepage.methods.ultrasound.levels import Levels, relative_levels
from creepage.methods.ultrasound.settings import Settings

_SHORTEST_NORMAL_S = 0.99  # Ours: grade A needs 1 s, less a margin for rounding.
# The envelope of steady noise deviates by at most 0.52 of its mean.
_BURSTY_DEVIATION = 0.7
_MOST_CRACKLE = 1.9  # Ours: about twice that of Gaussian noise.
_HISS_DB = 6.0  # Ours: twice the background's amplitude.
_EACH_PHASE = "Locate the source, and record each phase from closer."
_AGAIN = "Listen to the clip, and record again for 10 s, closer and out of the wind."
_THREE_PHASES = {
    "three_phases": "It swells three or six times a cycle, as three phases do when heard alike, "
    "or a converter. Record each phase from closer."
}
_MACHINE = Flag(
    "smooth_swell",
    "The sound swells smoothly once a cycle, as a machine's can. Discharge stops while the voltage "
    "is low, and this sound does not, so it gives B at worst (ours).",
    remedy="Check whether the sound comes from a machine nearby. If not, record again from closer.",
)
_UNPLUGGED = Flag(
    "recorder_noise",
    "The clip is no louder than a recorder's own noise, as when the microphone is unplugged.",
    Forbids.GRADE_A,
    "Test the microphone on a known source, raise the gain, and record again.",
)


def measure(
    recording: Recording,
    settings: Settings,
    *,
    borders: Borders,
    background: Recording | None = None,
    earlier: Recording | None = None,
) -> list[Measurement]:
    """One measurement. `background` and `earlier` must have been recorded at the same gain."""
    sound = check_signal(recording, recording.signal(), NEEDS)
    if sound.obstacle:
        return [sound.refusal()]
    reference = voltage_reference(recording)
    analysis = analyse_sound(sound, reference.mains, settings)
    signature = analysis.activity.signature if analysis.activity else None
    three_phases = signature and signature.three_phases
    levels_db = relative_levels(sound, analysis, settings, background, earlier)
    quiet = f"No sound that follows the mains. {_level(sound)}"
    measurement = Measurement(
        summary=f"Cannot assess. {analysis.obstacle.reason}" if analysis.obstacle else quiet,
        extent="" if analysis.pattern else "no sound follows the mains",
        indicators=sound_indicators(sound, analysis, levels_db),
        reasons=(f"This covers only what the microphone heard, from {analysis.band}.",),
        flags=flags_of(reference.flags | analysis.flags | (_THREE_PHASES if three_phases else {})),
        evidence=sound_evidence(sound, analysis, settings.listen_hz),
        obstacle=analysis.obstacle,
    )
    if analysis.activity and levels_db and analysis.mains:
        support, over_db = causes.cause_support(signature, borders), levels_db.over_background_db
        named = causes.verdict(support)
        cause_words = named.replace("_", " ")
        measurement = replace(
            measurement,
            summary=f"Sound locked to the {analysis.mains.frequency_hz:.1f} Hz mains, "
            f"{over_db:.0f} dB over {'the' if background else 'its own'} background; "
            f"likely source: {cause_words}. {_level(sound)}",
            extent=f"sound that follows the mains is {over_db:.0f} dB over "
            f"{'the' if background else 'its own'} background",
            causes=((named,),),
            candidates=causes.candidates(support),
            reasons=_observations(analysis),
            ceiling=(Grade.B, _MACHINE) if analysis.activity.smooth else None,
            severity=over_db if levels_db.at_one_metre_db is None else levels_db.at_one_metre_db,
        )
    return [sound.qualify(measurement.flagged(_doubt(sound, analysis, levels_db)))]


def _doubt(sound: CheckedSignal, analysis: BandAnalysis, levels_db: Levels | None) -> Flag | None:
    """Why staying under every limit does not show that all is quiet."""
    if analysis.activity and analysis.pattern:
        brief = inconclusive(
            "Over the whole clip, the sound that follows the mains is slight.", _AGAIN
        )
        return brief if analysis.pattern.modulation < LEAST_MODULATION else None
    if is_recorder_noise(sound, analysis):
        return _UNPLUGGED
    if sound.recording.mains_hz == 0:
        return inconclusive("Under DC, discharge has no rhythm to tell it from noise.", _AGAIN)
    if analysis.pattern:
        return inconclusive("A trace of the mains is heard, too faint to name its cause.", _AGAIN)
    if analysis.rippled:
        reason = "The hiss ripples faintly with the mains, as discharge on three phases does."
        return inconclusive(reason, _EACH_PHASE)
    if sound.duration_s < _SHORTEST_NORMAL_S:
        return inconclusive("Under a second is too short to rule out discharge.", _AGAIN)
    if analysis.stats.deviation > _BURSTY_DEVIATION * analysis.stats.mean:
        reason = "Bursts that do not follow the mains may be wind or handling, or hide an arc."
        return inconclusive(reason, _AGAIN)
    if analysis.crackle > _MOST_CRACKLE:
        reason = "The sound crackles, as rain does, or discharge on three phases heard alike."
        return inconclusive(reason, _EACH_PHASE)
    if levels_db and levels_db.over_background_db >= _HISS_DB:
        reason = (
            f"A hiss stands {levels_db.over_background_db:.0f} dB over the background, "
            "as from an air leak, or from three phases heard alike."
        )
        return inconclusive(reason, _EACH_PHASE)
    return None


def _level(sound: CheckedSignal) -> str:
    level = format_quantity(sound.survey.deviation, sound.unit, 3)
    if sound.unit == FULL_SCALE:
        level = f"{20 * math.log10(sound.survey.deviation):.1f} dB re full scale"
    return f"RMS level {'at least ' * ('clipped' in sound.flags)}{level}."


def _observations(analysis: BandAnalysis) -> tuple[str, ...]:
    said = ["The cause is only a hint: about one real clip in three defies the signs."]
    if not (analysis.mains and analysis.mains.from_voltage):
        said.append("Without a voltage channel the pattern's phase is relative.")
    return tuple(said)
