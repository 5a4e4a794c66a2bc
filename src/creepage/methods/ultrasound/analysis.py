"""Envelope analysis of a clip: choice of band, mains modulation, and rejection of machine noise.

The constants are ours. The signs of a motor were set on seven real clips, and the rest was checked
on simulation and on 24 real clips of faults; see docs/ultrasound.md.
"""

from dataclasses import dataclass, replace

import numpy as np

from creepage.core.errors import InputError
from creepage.core.finding import Obstacle
from creepage.core.units import format_quantity
from creepage.dsp.envelope import BandEnvelope
from creepage.dsp.mains import Mains, follow_line
from creepage.dsp.mains_line import Line, Search
from creepage.dsp.quality import CheckedSignal, Needs
from creepage.dsp.spectrum import amplitude_spectrum
from creepage.dsp.streams import Spool, frames
from creepage.dsp.survey import Survey, survey
from creepage.methods.ultrasound.activity import Activity, find_bursts
from creepage.methods.ultrasound.modulation import (
    Modulation,
    active_only,
    find_modulation,
    has_three_phase_ripple,
)
from creepage.methods.ultrasound.quantities import FoldedEnvelope, crackle, fold, tone_share
from creepage.methods.ultrasound.settings import Settings

NEEDS = Needs(duration_s=0.5, rate_hz=4000.0)
"""25 mains cycles, and a rate that leaves a band of 0.5 to 2 kHz."""
_RAW_FROM_HZ = 88_200.0  # The lowest usual audio rate that holds 40 kHz.
_RAW_BAND_HZ = (20e3, 100e3)  # From the end of hearing to where air absorbs most sound.
_HETERODYNED_BAND_HZ = (500.0, 20e3)  # Audible, above the low harmonics of hum.
_NARROWEST_HZ = 1000.0  # A narrower band cannot carry the envelope's harmonics.
_ENVELOPE_RATE_HZ = 3500.0  # Resolves harmonics of the mains well beyond the twelfth.
LEAST_MODULATION = 0.001
"""The mains-locked share of the envelope's variance under which no cause is named."""
_MOST_LASTING_SURGE = 0.4  # With more `surging`, the sound is examined as bursts.
_FLAGS = {
    "hum": "A hum fills the lower part of the band.",
    "audible_band": "Only the audible band follows the mains. That suits a heterodyning detector; "
    "from a raw microphone it may be a transformer's hum.",
}

GRID_TOLERANCE = 0.015
"""The share by which a grid may differ from its nominal frequency."""
_LEAST_STEADINESS = 0.8  # Below it, the frequency wanders as a motor's does.
_MOST_SLIP = 0.25  # Cycles in a frame, against a recorded voltage. A faint line errs by less.
# The RMS noise of a recorder with nothing plugged in: in steps of its converter, and of full scale.
_RECORDER_STEPS, _RECORDER_NOISE = 6.0, 1e-4
# One phase modulates the sound once or twice a cycle, and three phases six times.
_FAULT_ORDERS = {1, 2, 6}
_LEAST_TONE_SHARE = 0.15  # Of the band's power in spectral lines, from which it hums.
_RESOLUTION_HZ, _BETWEEN_TONES_HZ = 4, 240  # Of the spectrum in which hum is sought.
_MOST_BEATING = 1.6  # The impulsiveness that a machine's beating tones and friction stay under.
_LISTEN = "Listen to the clip, and record again closer to the insulation"
ABOVE_HUM_HZ = 2500.0
"""Beside a hum, the band starts here, above its strong harmonics."""
HUM = Obstacle(
    "Only a hum and its overtones keep time with the mains, as from a motor or a transformer.",
    f"{_LISTEN}.",
)


@dataclass(frozen=True, eq=False)
class BandAnalysis:
    """The envelope of one band, and its relation to the mains."""

    band_hz: tuple[float, float]
    envelope: BandEnvelope
    stats: Survey
    """Of the envelope."""
    mains: Mains | None
    pattern: FoldedEnvelope | None = None
    """Set where the sound is locked to the mains and is not a machine's."""
    activity: Activity | None = None
    """Set where the modulation also reaches `LEAST_MODULATION`."""
    obstacle: Obstacle | None = None
    flag_names: tuple[str, ...] = ()
    rippled: bool = False
    """True where nothing but a faint ripple of three phases follows the mains."""

    @property
    def band(self) -> str:
        return " to ".join(format_quantity(edge, "Hz", 3) for edge in self.band_hz)

    @property
    def crackle(self) -> float:
        """The median of `crackle` over the clip's seconds, so that one knock does not count."""
        length = min(len(self.envelope.samples), round(self.envelope.rate_hz))
        seconds = frames(self.envelope.samples, length, length)
        return float(np.median(np.concatenate([crackle(rows) for _, rows in seconds])))

    @property
    def flags(self) -> dict[str, str]:
        return {name: _FLAGS[name] for name in self.flag_names}


def analyse_sound(sound: CheckedSignal, supply: Mains | None, settings: Settings) -> BandAnalysis:
    """In the user's band, or in the one that suits the rate. `supply` is from the voltage."""
    band_hz = _band(sound, settings)
    if settings.band_low_hz or settings.band_high_hz:
        return analyse_band(sound, supply, band_hz)
    analysis = _clear_of_hum(sound, supply, band_hz)
    if not analysis.activity and _mostly_audible(sound, band_hz):
        audible = _clear_of_hum(sound, supply, _HETERODYNED_BAND_HZ)
        if audible.activity:
            return replace(audible, flag_names=(*audible.flag_names, "audible_band"))
    return analysis


def analyse_band(
    sound: CheckedSignal,
    supply: Mains | None,
    band_hz: tuple[float, float],
    *,
    beside_hum: bool = False,
) -> BandAnalysis:
    """One band's envelope, searched for lasting modulation and then for short bursts."""
    envelope = BandEnvelope(sound.samples, sound.rate_hz, *band_hz, _ENVELOPE_RATE_HZ)
    analysis = BandAnalysis(band_hz, envelope, survey(envelope.samples), supply)
    if envelope.rms <= _rounding_level(sound):
        remedy = "Check the microphone, and the band with --band-low and --band-high."
        empty = Obstacle(f"The recording holds no sound from {analysis.band}.", remedy)
        return replace(analysis, obstacle=empty)
    mains_hz = supply.frequency_hz if supply else sound.recording.mains_hz
    if mains_hz == 0:
        return analysis
    samples, rate_hz, grid = envelope.samples, envelope.rate_hz, Search(mains_hz, GRID_TOLERANCE)
    modulated = find_modulation(samples, rate_hz, Search.in_envelope(mains_hz))
    lasting = modulated and modulated.typical(modulated.surging) < _MOST_LASTING_SURGE
    if not lasting and (bursts := find_bursts(samples, rate_hz, grid)):
        mains = supply or Mains.steady(bursts.frequency_hz)
        pattern = fold(samples, rate_hz, analysis.stats, mains)
        return replace(analysis, mains=mains, pattern=pattern, activity=bursts.activity)
    if modulated is None:
        return replace(analysis, rippled=has_three_phase_ripple(samples, rate_hz, grid))
    other = other_source(modulated, grid, beside_hum=beside_hum)
    if other := other or (_slipping(modulated, supply, rate_hz) if supply else None):
        return replace(analysis, obstacle=other)
    mains = supply or _mains_of(modulated, envelope)
    pattern = fold(samples, rate_hz, analysis.stats, mains)
    trace = modulated.modulation[modulated.active].mean() < LEAST_MODULATION
    activity = None if trace else Activity.of(modulated, pattern)
    return replace(analysis, mains=mains, pattern=pattern, activity=activity)


def _slipping(modulated: Modulation, supply: Mains, rate_hz: float) -> Obstacle | None:
    """Set where the rhythm is not the recorded voltage's, as an induction motor's is not."""
    starts_s, stops_s = modulated.starts / rate_hz, modulated.stops / rate_hz
    supplied = supply.cycles_at(stops_s) - supply.cycles_at(starts_s)
    slip = modulated.typical(modulated.frequencies_hz * (stops_s - starts_s) - supplied)
    if abs(slip) <= _MOST_SLIP:
        return None
    return Obstacle("The sound slips against the voltage, as a motor's does.", f"{_LISTEN}.")


def _mains_of(modulated: Modulation, envelope: BandEnvelope) -> Mains:
    """The phase of the clearest low harmonic, followed through the active stretches."""
    low = [order for order in modulated.orders if order <= 4]
    order = low[0] if low and modulated.shares[low[0] - 1] > 0.05 else modulated.orders[0]
    hz = modulated.typical(modulated.frequencies_hz)
    frame_cycles = hz * (modulated.stops[0] - modulated.starts[0]) / envelope.rate_hz
    line = Line(hz, order, max(modulated.typical(modulated.ratios[:, order - 1]), 1), frame_cycles)
    active = Spool(active_only(envelope.samples, modulated), np.float32)
    return follow_line(active, envelope.rate_hz, line)


def _clear_of_hum(
    sound: CheckedSignal, supply: Mains | None, band_hz: tuple[float, float]
) -> BandAnalysis:
    """The band, or its part above a hum, whose harmonics beat at the mains frequency."""
    (low_hz, high_hz), whole = band_hz, analyse_band(sound, supply, band_hz)
    if not ((whole.pattern or whole.obstacle) and has_hum(sound, low_hz)):
        return whole
    if high_hz - ABOVE_HUM_HZ >= _NARROWEST_HZ:
        above = analyse_band(sound, supply, (ABOVE_HUM_HZ, high_hz), beside_hum=True)
        if above.activity:
            return replace(above, flag_names=("hum",))
    without = BandAnalysis(band_hz, whole.envelope, whole.stats, supply, flag_names=("hum",))
    return replace(without, obstacle=whole.obstacle or HUM)


def _mostly_audible(sound: CheckedSignal, band_hz: tuple[float, float]) -> bool:
    """True where a high-rate clip holds mainly audible sound, as from a heterodyning detector."""
    if band_hz[0] != _RAW_BAND_HZ[0]:
        return False
    frequencies, amplitudes = amplitude_spectrum(sound.samples, sound.rate_hz, 8192)
    audible, ultrasonic = (
        np.linalg.norm(amplitudes[(frequencies >= low_hz) & (frequencies < high_hz)])
        for low_hz, high_hz in (_HETERODYNED_BAND_HZ, band_hz)
    )
    return bool(audible > 3 * ultrasonic)


def _rounding_level(sound: CheckedSignal) -> float:
    """The band RMS that spectral leakage and quantisation alone can give.

    The quantisation error of a clean hum is itself locked to the mains.
    """
    step, levels = _converter_step(sound)
    return max(1e-3 * sound.survey.deviation, step / 2.5 if levels > 20 else 0.0)


def is_recorder_noise(sound: CheckedSignal, analysis: BandAnalysis) -> bool:
    """True where the band holds no more than a recorder's own white noise would put there."""
    low, high = sound.recording.signal().full_scale or (0, 0)
    own = max(_RECORDER_STEPS * _converter_step(sound)[0], _RECORDER_NOISE * (high - low) / 2)
    share = (analysis.band_hz[1] - analysis.band_hz[0]) / (sound.rate_hz / 2)
    return bool(analysis.envelope.rms <= own * share**0.5)


def _converter_step(sound: CheckedSignal) -> tuple[float, int]:
    """The least step between the values at the clip's start, and how many values there are."""
    levels = np.unique(sound.samples.read(0, min(len(sound.samples), 1 << 16)))
    return float(np.diff(levels).min()) if len(levels) > 1 else 0.0, len(levels)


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


def other_source(modulated: Modulation, grid: Search, *, beside_hum: bool) -> Obstacle | None:
    """Why this modulation comes from a machine or an insect; None where a fault could give it."""
    hz, orders = modulated.typical(modulated.frequencies_hz), modulated.orders
    if modulated.steadiness < _LEAST_STEADINESS:
        reason = "The sound's rhythm wanders within seconds, as a motor's does and no grid's."
        return Obstacle(reason, f"{_LISTEN}.")
    if beside_hum and modulated.typical(modulated.impulsiveness) < _MOST_BEATING:
        return HUM
    if _FAULT_ORDERS.isdisjoint(orders):
        return Obstacle(
            f"The sound swells {orders[0] * hz:.0f} times a second, as a machine may, "
            "and not once or twice a cycle, as a fault on one phase does.",
            f"{_LISTEN} of each phase.",
        )
    if not grid.allows(np.array([hz]))[0]:
        return Obstacle(
            f"The sound keeps time with {hz:.1f} Hz, too far from the mains; a machine or "
            "an insect may do so.",
            f"{_LISTEN}. If the supply does run at that, pass --mains {hz:.1f}.",
        )
    return None


def has_hum(sound: CheckedSignal, low_hz: float) -> bool:
    """True where a hum under the band reaches into it with its overtones."""
    if low_hz > ABOVE_HUM_HZ - 2 * _BETWEEN_TONES_HZ:
        return False
    length = round(sound.rate_hz / _RESOLUTION_HZ)
    hz, amplitudes = amplitude_spectrum(sound.samples, sound.rate_hz, length, 48)
    under, inside = (
        amplitudes[(hz >= low) & (hz < high)] ** 2
        for low, high in ((40, 0.8 * low_hz), (low_hz, ABOVE_HUM_HZ))
    )
    width = min(len(inside), _BETWEEN_TONES_HZ // _RESOLUTION_HZ)
    # A heterodyning detector passes little under the band, even of a sound that is full of lines.
    return bool(
        width and under.mean() > inside.mean() / 2 and tone_share(inside, width) > _LEAST_TONE_SHARE
    )
