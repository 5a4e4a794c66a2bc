"""A stretch of ultrasound, moved down to where people hear."""

import numpy as np

from creepage.core.evidence import Audio
from creepage.core.units import format_quantity
from creepage.dsp.quality import CheckedSignal
from creepage.dsp.survey import Survey

CLIP_RATE_HZ = 8000
_CLIP_S = 4.0
_MOST_SAMPLES = 1 << 21


def audible_clip(sound: CheckedSignal, envelope: Survey, tune_hz: float) -> Audio:
    """The loudest seconds, with `tune_hz` moved to zero and the 4 kHz above it kept."""
    from scipy import fft

    total = len(sound.samples)
    length = fft.prev_fast_len(min(total, round(_CLIP_S * sound.rate_hz), _MOST_SAMPLES), real=True)
    loudness = np.cumsum(np.append(0, envelope.highs))
    tiles = max(1, len(envelope.highs) * length // total)
    loudest = int(np.argmax(loudness[tiles:] - loudness[:-tiles]))
    start = min(loudest * total // len(envelope.highs), total - length)

    spectrum = fft.rfft(sound.samples.read(start, start + length))
    clip_length = max(2, round(length / sound.rate_hz * CLIP_RATE_HZ))
    band = spectrum[round(tune_hz * length / sound.rate_hz) :][: clip_length // 2]
    clip = fft.irfft(np.append(0, band[1:]), max(clip_length, 2))
    shift = f", moved down by {format_quantity(tune_hz, 'Hz', 3)}" if tune_hz else ""
    return Audio(
        "Listen",
        0.9 * clip / (np.abs(clip).max() or 1),
        CLIP_RATE_HZ,
        caption=f"From {start / sound.rate_hz:.1f} s{shift}, at full volume whatever its level.",
    )
