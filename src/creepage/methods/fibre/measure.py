"""A fibre's record to one measurement for each source on it."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from creepage.core.errors import InputError
from creepage.core.finding import Indicator, Measurement, Obstacle
from creepage.core.flags import Flag, flags_of, inconclusive
from creepage.core.recording import Recording
from creepage.core.units import format_quantity
from creepage.methods.discharge.causes import Borders
from creepage.methods.fibre.acquire import Settings, open_fibre
from creepage.methods.fibre.beat import NotFiniteError
from creepage.methods.fibre.causes import References, classify_sound
from creepage.methods.fibre.coverage import CHECK_FIBRE, Coverage, coverage
from creepage.methods.fibre.crosstalk import KnownSource, is_crosstalk, is_glitch, is_residue
from creepage.methods.fibre.evidence import profile, sound_evidence, waterfall
from creepage.methods.fibre.quantities import Sound, measure_sounds
from creepage.methods.fibre.record import FEWEST_TIMES, Fibre
from creepage.methods.fibre.scan import Scan, scan
from creepage.methods.fibre.zones import find_zones

INDICATORS = {
    "event_position": ("m",),
    "dominant_frequency": ("Hz",),
    "mains_frequency": ("Hz",),
    "mains_locked": ("1",),
    "mains_modulation": ("1",),
    "lag": ("s",),
    "pulse_count": ("1",),
    **dict.fromkeys(("repetition_rate", "locked_rate"), ("Hz",)),
    **dict.fromkeys(("phase_peak", "qm", "qm_positive_half", "qm_negative_half"), ("rad",)),
    **dict.fromkeys(("level", "noise", "total_qm"), ("rad",)),
}
_MOST_WATERFALLS = 4  # Findings that carry the plot, to keep a report small.
_FAST_STEP_RAD = 0.75 * np.pi  # Ours: near pi, where unwrapping fails.
_FEW_PULSES = 8  # Ours: with more in a period, some step of a tone that is too loud comes near pi.
_UNEXPLAINED = inconclusive(
    "This vibration shows no tie to the mains, but could hide a discharge at the same place.",
    "Find what vibrates there, and record again without it.",
)
_LOCKED_NOTE = "1 where the sound follows the mains"


def measure(recording: Recording, settings: Settings, borders: Borders) -> list[Measurement]:
    """One measurement for each source, strongest first; or one for a quiet or unusable record."""
    opened = open_fibre(recording, settings)
    fibre = opened.fibre
    if fibre.times < FEWEST_TIMES:
        reason = f"The record is too short: {fibre.times} rows, of the {FEWEST_TIMES} needed."
        return [_refusal("too_short", reason, "Record for longer; time must run down the rows.")]
    try:
        scanned = scan(fibre)
    except NotFiniteError as error:
        raise InputError(f"{recording.source}: {error}") from None
    if not scanned.noise.any():
        return [_refusal("silent", "Nothing changes from one row to the next.", CHECK_FIBRE)]
    if not scanned.live.any():
        reason = "The phase is random all along the fibre, as when no light returns."
        return [_refusal("no_light", reason, CHECK_FIBRE)]
    if fibre.smeared:
        reason = "No beat stands out in the traces, so the phase cannot be told from its negative."
        remedy = "Check --beat and --rate; a probe pulse must span several cycles of the beat."
        return [_refusal("no_beat", reason, remedy)]

    covered = coverage(fibre, scanned, opened.group_index)
    references = References.of(opened.beside)
    found, set_aside = _sources(fibre, scanned, references, borders)
    overview = (waterfall(fibre, scanned),)
    measurements = []
    for number, each in enumerate(found or [_quiet(fibre, scanned, covered)]):
        # Discharge that was heard is graded, whatever else the record could not have heard.
        limits = [Flag(f.name, f.text) for f in covered.flags] if each.candidates else covered.flags
        unexplained = _UNEXPLAINED if found and not each.candidates else None
        each = each.flagged(*limits, *flags_of(references.flags | set_aside), unexplained)
        evidence = overview * (number < _MOST_WATERFALLS) + each.evidence
        measurements.append(replace(each, evidence=evidence))
    return measurements


def _sources(
    fibre: Fibre, scanned: Scan, references: References, borders: Borders
) -> tuple[list[Measurement], dict[str, str]]:
    """A measurement for each source, strongest first; and flags for what was rejected."""
    zones, more = find_zones(fibre, scanned)
    originals: list[KnownSource] = []
    found, copies, glitches = [], [], []
    for sound in measure_sounds(fibre, scanned, zones):
        if any(is_crosstalk(sound, original, fibre) for original in originals):
            copies.append(sound.zone.centre)
            continue
        verdict = classify_sound(fibre, sound, references, borders)
        if not verdict.candidates and is_glitch(sound, fibre):
            glitches.append(sound.zone.centre)
        elif not verdict.candidates and any(is_residue(sound, o, fibre) for o in originals):
            copies.append(sound.zone.centre)
        else:
            originals.append(KnownSource.of(sound))
            found.append(_located(fibre, scanned, sound, verdict))
    flags = {}
    for name, columns, what in (
        ("faint_copies", copies, "Faint copies of a stronger source"),
        ("glitches", glitches, "Spikes, slips or spells of noise, such as fading gives,"),
    ):
        if columns:
            places = ", ".join(map(fibre.place, sorted(columns[:4])))
            others = f" and {len(columns) - 4} more places" * (len(columns) > 4)
            flags[name] = f"{what} are set aside at {places}{others}."
    if more and 2 * len(found) > len(zones):
        flags["more_sources"] = f"Only the strongest {len(zones)} active stretches were examined."
    return found, flags


def _located(fibre: Fibre, scanned: Scan, sound: Sound, verdict: Measurement) -> Measurement:
    zone, locked = sound.zone, bool(verdict.candidates)
    kind = "A tone" if sound.steady else "Sound"
    how = "amplitude of the tone" if sound.steady else "largest value of the envelope"
    indicators = {
        "event_position": Indicator(
            fibre.position_m(zone.centre), "m", "pass --spacing" * (fibre.positions_m is None)
        ),
        "dominant_frequency": Indicator(sound.dominant_hz, "Hz"),
        "phase_peak": Indicator(sound.peak, "rad", how) if fibre.is_phase else _not_phase(fibre),
        **({} if fibre.is_phase else {"peak": Indicator(sound.peak, fibre.unit, how)}),
        "level": Indicator(sound.rms, fibre.unit, "RMS, with the noise"),
        "noise": Indicator(sound.noise, fibre.unit, "RMS"),
        "mains_locked": Indicator(int(locked), "", _LOCKED_NOTE),
    }
    flags, reasons = {}, verdict.reasons
    if locked:
        reasons += ("Sound gives no charge in pC; only its trend at one sensor shows severity.",)
    if fibre.is_phase and sound.largest_step > _FAST_STEP_RAD:
        flags["phase_too_fast"] = (
            "The phase changes by nearly pi or more between probe pulses, which unwrapping cannot "
            "follow: amplitude and frequency may be wrong. Probe faster, or wind less fibre."
        )
    elif fibre.is_phase and sound.steady and _is_in_step(sound, fibre.rate_hz):
        flags["tone_in_step"] = (
            "The probe pulses meet this tone at the same few points of its cycle, where a tone of "
            "several radians can give the same phases. Change the probe rate a little to check."
        )
    if fibre.raw and (zone.first == 0 or zone.last == fibre.columns - 1):
        flags["near_end"] = "This is near an end of the trace, so part of it may be unseen."
    return replace(
        verdict,
        summary=f"{kind} at {fibre.place(zone.centre)}: "
        f"{format_quantity(sound.dominant_hz, 'Hz', 3)}, peak "
        f"{format_quantity(sound.peak, fibre.unit, 3)}. {verdict.summary}",
        extent=f"sound at {fibre.place(zone.centre)} peaks at "
        f"{format_quantity(sound.peak, fibre.unit, 3)}{' and follows the mains' * locked}",
        causes=(),
        indicators=indicators | dict(verdict.indicators),
        reasons=reasons,
        flags=(*verdict.flags, *flags_of(flags)),
        evidence=(profile(fibre, scanned, zone), *sound_evidence(fibre, sound), *verdict.evidence),
        severity=sound.peak if verdict.severity is None else verdict.severity,
        details={"column": zone.typical + 1, "steady": sound.steady, **verdict.details},
    )


def _is_in_step(sound: Sound, rate_hz: float) -> bool:
    """True where a tone repeats within a few pulses, so that its steepest part may be unseen."""
    repeat = Fraction(sound.dominant_hz / rate_hz).limit_denominator(_FEW_PULSES)
    resolution_hz = sound.frequencies_hz[1] - sound.frequencies_hz[0]
    return bool(abs(sound.dominant_hz - float(repeat) * rate_hz) < resolution_hz / 4)


def _quiet(fibre: Fibre, scanned: Scan, covered: Coverage) -> Measurement:
    absent = "no source was found"
    noise = float(np.median(scanned.noise[scanned.live]))
    return Measurement(
        summary=f"No source on the fibre. Noise {format_quantity(noise, fibre.unit, 2)} RMS.",
        extent="there is no source on the fibre",
        indicators={
            "event_position": Indicator(None, "m", absent),
            "dominant_frequency": Indicator(None, "Hz", absent),
            "phase_peak": Indicator(None, "rad", absent) if fibre.is_phase else _not_phase(fibre),
            "noise": Indicator(noise, fibre.unit, "RMS; the median along the fibre"),
            "mains_locked": Indicator(0, "", _LOCKED_NOTE),
        },
        reasons=(f"This covers {covered.text}, and only where the fibre is coupled to a bar.",),
        evidence=(profile(fibre, scanned, None),),
    )


def _not_phase(fibre: Fibre) -> Indicator:
    why = f"the data is in {fibre.unit}, not phase" if fibre.unit else "for phase, pass --unit rad"
    return Indicator(None, "rad", why)


def _refusal(name: str, reason: str, remedy: str) -> Measurement:
    return Measurement(
        summary=f"Cannot assess. {reason}",
        flags=(Flag(name, reason),),
        obstacle=Obstacle(reason, remedy),
    )
