"""What people read in place of the names that programs use.

A name that is not listed here reads well with its underscores as spaces.
"""

import math
import re
from collections.abc import Mapping

from creepage.core.grade import Grade
from creepage.core.units import FULL_SCALE, format_quantity

_MEASURES = {
    "active_modulation": "mains-locked share of the sound while it is active",
    "active_time": "time with mains-locked sound",
    "arcing_peak": "peak current during arcing",
    "asymmetry": "asymmetry between the half-cycles",
    "average_current": "average discharge current",
    "band_level": "level within the band",
    "broadband_share": "share of broadband noise",
    "capacitive_fundamental": "capacitive current",
    "comb_share": "share of higher harmonics",
    "cross_correlation": "cross-correlation of the half-cycles",
    "dc_leakage": "DC leakage current",
    "dc_reference_voltage": "DC reference voltage",
    "discharge_sources": "number of discharge sources",
    "episode_count": "number of wet episodes",
    "episode_time": "time in wet episodes",
    "event_position": "position on the fibre",
    "gated_count": "number of gated pulses",
    "harmonic_1": "fundamental",
    "harmonic_3": "third harmonic",
    "harmonic_5": "fifth harmonic",
    "harmonic_7": "seventh harmonic",
    "interharmonic_share": "share of interharmonics",
    "lag": "delay of the sound",
    "largest_repeated": "largest repeated charge",
    "level_over_background": "level over the background",
    "level_rise": "rise in level",
    "locked_rate": "rate of mains-locked pulses",
    "mains_line": "swell at the mains frequency",
    "mains_locked": "follows the mains",
    "mains_modulation": "mains-locked share of the sound",
    "mean": "direct current",
    "peak": "peak value",
    "peak_negative": "negative peak",
    "peak_positive": "positive peak",
    "phase_peak": "peak optical phase",
    "pulse_count": "number of pulses",
    "qm": "Qm",
    "reference_voltage_ratio": "reference voltage against its first value",
    "removed_count": "number of removed pulses",
    "repeated_height": "largest repeated pulse height",
    "resistive_corrected": "corrected resistive current",
    "resistive_fundamental": "resistive current",
    "resistive_fundamental_corrected": "corrected resistive current",
    "resistive_over_peers": "resistive current over that of the other phases",
    "resistive_peak_corrected": "corrected resistive peak",
    "resistive_share": "resistive share of the current",
    "resistive_third": "resistive third harmonic",
    "resistive_third_corrected": "corrected resistive third harmonic",
    "resistive_third_share": "resistive third-harmonic share",
    "resistive_with_coupling": "resistive current with coupling",
    "rms": "RMS current",
    "source_count": "number of pulse sources",
    "spike_share": "share of the time with spikes",
    "surge_peak": "surge current",
    "thd": "total harmonic distortion",
    "third_harmonic_share": "third-harmonic share",
    "third_to_fifth": "third harmonic over fifth",
    "threshold": "detection threshold",
    "total_fundamental": "fundamental of the total current",
    "total_peak": "peak total current",
    "total_qm": "Qm of all pulses",
    "total_repeated": "largest repeated magnitude of all pulses",
    "total_repetition_rate": "repetition rate of all pulses",
    "total_rms": "RMS total current",
    "total_third": "third harmonic of the total current",
    "twice_mains_line": "swell at twice the mains frequency",
    "twice_mains_share": "share at twice the mains frequency",
    "uncompensated_third_share": "uncompensated third-harmonic share",
    "voltage_rms": "RMS voltage",
    "voltage_third_share": "third-harmonic share of the voltage",
    "weibull_scale": "Weibull scale",
    "weibull_shape": "Weibull shape",
} | {
    f"{measure.lower()}_{half}_half": f"{measure} in the {half} half-cycle"
    for measure in ("Qm", "NQN")
    for half in ("positive", "negative", "stronger", "weaker")
}
_OF_INSULATORS = {"peak": "peak current"}
_PEAK_CLASS = re.compile(r"peaks_(?:from_)?(\d+)(?:_to_(\d+))?_ma")
_PERCENTAGES = ("_share", "_modulation", "thd", "reference_voltage_ratio")

FLAGS = {
    "above_whole": "part above the total",
    "audible_band": "audible band only",
    "phase_order": "phases out of order",
    "awaiting_persistence": "no alarm yet",
    "band_limited": "narrow band",
    "calibration_extrapolated": "outside the calibrated range",
    "calibration_nonlinear": "calibration not linear",
    "calibration_one_point": "one calibration point",
    "calibration_two_points": "two calibration points",
    "check_reference": "doubtful voltage reference",
    "clock_reset": "clock was reset",
    "collapsed": "reading collapsed",
    "common_tone": "tone on the whole fibre",
    "conflicting": "rows disagree",
    "constant": "never varies",
    "count_mismatch": "more samples than stated",
    "coupling_unsure": "coupling uncertain",
    "dark_end": "no light from the far end",
    "deaf_stretch": "deaf stretch of fibre",
    "dirty": "may be dirty",
    "dry": "read only when dry",
    "failed": "measurement failed",
    "fixed_ratio": "fixed ratio to the total",
    "fundamental_unseen": "slight moisture would not show",
    "future": "dated in the future",
    "gap_lines": "lines of a sparking gap",
    "gaps": "gaps in the data",
    "gated": "pulses gated",
    "harmonics_in_noise": "harmonics lost in noise",
    "harmonics_limited": "few harmonics resolved",
    "impossible": "impossible reading",
    "inspected_worse": "worse on inspection",
    "irregular_time": "uneven time steps",
    "learned": "graded with a learned table",
    "lone_first": "first reading unconfirmed",
    "lossy_audio": "compressed audio",
    "mains_from_burst": "rough mains frequency",
    "missing": "quantity missing",
    "more_sources": "more sources than examined",
    "near_end": "near an end of the fibre",
    "negative_resistive": "negative resistive current",
    "no_ac_voltage": "no AC voltage",
    "no_beat": "no beat signal",
    "no_electrical": "no electrical signal",
    "no_probe": "no probe signal",
    "no_time": "rows without a time",
    "noisy_place": "noisy place on the fibre",
    "one_voltage": "one voltage for three phases",
    "phase_implausible": "implausible phase angle",
    "phase_lines": "lines at fixed phases",
    "phase_too_fast": "optical phase too fast",
    "probe_angle": "may be moist",
    "qm_in_noise": "Qm within the noise",
    "ramp": "voltage ramp",
    "rate_approximate": "approximate sample rate",
    "rate_mismatch": "sample rate disagrees",
    "rate_overridden": "sample rate overridden",
    "rate_too_low": "sample rate too low",
    "rates_assumed": "pulse rates assumed",
    "recorder_noise": "only the recorder's noise",
    "recent_event": "recent surge",
    "recorded": "has a recording",
    "repeated": "repeated rows",
    "segments": "separate segments",
    "silent": "silent channel",
    "smooth_swell": "may be a machine",
    "spike": "lone spike",
    "stale": "stopped reporting",
    "stuck": "stuck sensor",
    "three_phases": "three phases heard alike",
    "time_assumed_seconds": "time taken as seconds",
    "time_expansion": "may be time-expanded",
    "time_reversed": "time runs backwards",
    "tone_in_step": "tone in step with the probe",
    "too_short_for_pattern": "too short for a pattern",
    "truncated": "file cut short",
    "uncompensated": "supply harmonic included",
    "uncorrected": "not corrected for conditions",
    "unconfirmed": "not confirmed",
    "uneven_bay": "phases disagree",
    "unsteady": "unsteady current",
    "untested_format": "untested file format",
    "wet": "read when wet",
    "zero": "zero reading",
}
# Each as it stands within a sentence.
_CAUSES = {
    "break": "a broken disc",
    "crack": "a crack",
    "delamination": "delamination next to the conductor",
    "dry_band_arcing": "dry-band arcing",
    "dry_capacitive": "a dry, sound surface",
    "floating_part": "a floating part",
    "mechanical": "mechanical vibration",
    "phase_to_phase": "discharge between phases",
    "slot": "slot discharge",
    "surface": "surface discharge",
    "unclear": "no known pattern",
    "unresolved_discharge": "discharge of an unknown kind",
    "void": "discharge in voids",
    "wet_resistive": "a wet, conducting surface",
}
# By command-line flag: the words for a reader who has no command line.
_SETTINGS = {
    "as-of": "date of grading",
    "band-high": "upper edge of the band",
    "band-low": "lower edge of the band",
    "background": "background record",
    "beat": "beat frequency",
    "channel": "signal channel",
    "columns": "column mapping",
    "coupling": "largest coupling angle",
    "decimal": "decimal mark",
    "earlier": "earlier clip",
    "electrical": "electrical channel",
    "encoding": "text encoding",
    "first-reference": "first reference voltage",
    "forecast": "forecast method",
    "gate-above": "upper gate",
    "gate-below": "lower gate",
    "gate-phase": "phase gate",
    "gauge": "gauge length",
    "limit-voltage": "limit's voltage",
    "listen": "listening offset",
    "mains": "mains frequency",
    "probe": "field probe channel",
    "pulse-rate": "probe pulse rate",
    "rate": "sample rate",
    "rows": "kind of rows",
    "scale": "scale factor",
    "sources": "number of sources",
    "spacing": "spacing of the positions",
    "voltage": "voltage channel",
    "voltage-scale": "divider ratio",
} | {
    name: name.replace("-", " ")
    for name in re.findall(
        r"\S+",
        "calibration date-order distance duration header-row inception-level limit phase-offset "
        "profile reference-current sheet test-voltage threshold unit voltage-lag voltage-unit",
    )
}
_SETTING = re.compile(
    r"(?P<verb>\b[Pp]ass )?(?P<whose>\b(?:a|another|one|own|wrong|maker's) )?"
    r"(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)(?![\w-]|\.\w)(?: (?:HZ|FILE|VOLTS|SECONDS|METRES))?"
    r"(?: (?P<value>-?\d+(?:\.\d+)?|[CV]|rad|pulses|pattern|point|comma|[dmy]{3}|utf-16-le)\b)?"
)
_COMMAND = re.compile(r"`creepage (\w+)[^`]*`")
_KINDS = {"arrester": "surge arrester", "stator": "machine"}
_METHODS = {
    "leakage": "insulator leakage current",
    "discharge": "partial discharge",
    "fibre": "discharge heard by fibre",
    "arrester": "arrester leakage current",
}


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves Qm and RMS alone."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def deadline_text(grade: Grade | None, days: int | None) -> str:
    if days is None or grade is Grade.A:
        return ""
    return f"Within {counted(days, 'day')}." if days else "At once."


def measure_label(name: str, within: str = "") -> str:
    """Of an indicator or a quantity. `within` is its method, or its kind of asset."""
    if found := _PEAK_CLASS.fullmatch(name):
        return f"peaks from {found[1]}{f' to {found[2]}' * bool(found[2])} mA"
    own = _OF_INSULATORS if within in ("leakage", "insulator") else {}
    return own.get(name) or _MEASURES.get(name) or _spaced(name)


def header_label(header: str) -> str:
    """A user's header within a sentence: "Peak current" loses its capital, but "Qm-" does not."""
    return re.sub(r"^[A-Z](?=[a-z]{3})", lambda found: found[0].lower(), _spaced(header))


def ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < 10 else f"{ratio:.1f}" if ratio < 100 else f"{ratio:,.0f}"


def measure_text(name: str, value: float | None, unit: str, digits: int = 4) -> str:
    """Its value as an engineer writes it: shares in per cent, angles in degrees."""
    if value is not None and name == "mains_locked":
        return "yes" if value else "no"
    if value and unit == FULL_SCALE and name in ("level", "band_level"):
        return f"{20 * math.log10(value):.1f} dBFS"
    if value is not None and name.endswith(_PERCENTAGES):
        return f"{format_quantity(round(100 * value, digits), '', digits)}%"
    return format_quantity(value, unit, digits).replace(" deg", "°").replace("^2", "²")


def flag_label(flag: str) -> str:
    if (own := flag.removeprefix("voltage_")) != flag:
        return f"voltage channel: {flag_label(own)}"
    return FLAGS.get(flag) or _spaced(flag)


def cause_label(cause: str) -> str:
    return _CAUSES.get(cause) or _spaced(cause)


def kind_label(kind: str) -> str:
    return _KINDS.get(kind) or _spaced(kind)


def method_label(method: str) -> str:
    return _METHODS.get(method, method)


def setting_label(flag: str) -> str:
    """Of `--voltage-unit`, or of the form field `voltage_unit`."""
    name = flag.removeprefix("--").replace("_", "-")
    return _SETTINGS.get(name) or name.replace("-", " ")


def without_flags(text: str) -> str:
    """The message with each command-line flag in words, for a report or a web page."""

    def spelt(found: re.Match[str]) -> str:
        if found["name"] not in _SETTINGS:
            return found[0]
        verb = {"Pass ": "Give ", "pass ": "give "}.get(found["verb"], "")
        value = f" as {found['value']}" if found["value"] else ""
        if value and not verb:
            value = f" of {found['value']}"
        words = f"{verb}{found['whose'] or 'the '}{setting_label(found['name'])}{value}"
        return capital(words) if text[: found.start()].strip()[-1:] in ("", ".") else words

    text = _COMMAND.sub(r"Creepage's \1 command", text) if "`" in text else text
    return _SETTING.sub(spelt, text) if "--" in text else text


def with_keywords(text: str, keywords: Mapping[str, str]) -> str:
    """A message for a Python caller: `--rate HZ` becomes `rate_hz`."""

    def spelt(found: re.Match[str]) -> str:
        if not (keyword := keywords.get(f"--{found['name']}")):
            return found[0]
        value = found["value"] or ""
        value = value and (f"={value}" if re.fullmatch(r"[-.\d]+", value) else f'="{value}"')
        return f"{found['verb'] or ''}{found['whose'] or ''}`{keyword}{value}`"

    return _SETTING.sub(spelt, text)


def _spaced(name: str) -> str:
    return name.replace("_", " ")
