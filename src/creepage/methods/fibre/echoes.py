"""Sounds that are no sources: faint copies of a stronger one, and the work of fading."""

import numpy as np

from creepage.methods.fibre.layout import Fibre
from creepage.methods.fibre.scan import Scan
from creepage.methods.fibre.sound import Sound

_FAINT = 0.2
_HARMONICS = 8


def is_copy(sound: Sound, original: Sound, rate_hz: float) -> bool:
    """A source shifts the phase of all the fibre beyond it, and demodulation leaks a little of
    that, with its harmonics. Sound also reaches the neighbouring sensors."""
    if sound.peak - 3 * sound.noise * (not sound.steady) > _FAINT * original.peak:
        return False
    if sound.steady:
        turns = np.arange(1, _HARMONICS + 1) * original.dominant_hz / rate_hz
        aliases_hz = np.abs(turns - np.rint(turns)) * rate_hz
        near_hz = 3 * (sound.frequencies_hz[1] - sound.frequencies_hz[0])
        return bool(np.abs(aliases_hz - sound.dominant_hz).min() <= near_hz)
    if original.steady and len(sound.pulses):
        return False
    loudest = sound.pulses.peaks[np.argsort(-np.abs(sound.pulses.heights))[:200]].tolist()
    # The original must be louder still, at the very moments when the copy is loudest.
    covered = [
        original.envelope.read(max(at - 4, 0), min(at + 5, len(sound.wave))).max()
        > sound.envelope.read(at, at + 1)[0] / (2 * _FAINT)
        for at in loudest
    ]
    return not covered or bool(np.mean(covered) >= 0.8)


def is_glitch(sound: Sound, fibre: Fibre, scan: Scan) -> bool:
    """Spikes, slips, or a spell of white noise in a stretch too short to be a gauge."""
    zone = sound.zone
    columns = slice(zone.first, zone.last + 1)
    if scan.peaked[columns].any():
        return False
    if not scan.sustained[columns].any():
        return True
    fills_gauge = fibre.gauge_columns and zone.last - zone.first >= max(2, 0.7 * fibre.gauge_columns)
    return not (fibre.fades_known or fills_gauge or (sound.coloured and len(sound.pulses)))
