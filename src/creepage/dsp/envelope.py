"""The envelope of a frequency band, by overlapping Fourier transforms."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from creepage.core.samples import Floats, Samples, spans
from creepage.dsp.streams import Spool, read_padded


class BandEnvelope:
    """The magnitude of a band's analytic signal, averaged down to just above `least_rate_hz`.

    The band is flat from `low_hz` to `high_hz` and fades outside them. Sample k of `samples`
    covers the time from `k / rate_hz`.
    """

    def __init__(
        self, source: Samples, rate_hz: float, low_hz: float, high_hz: float, least_rate_hz: float
    ) -> None:
        fade_hz = min(0.4 * low_hz, 4000.0)
        width_hz = min(high_hz + fade_hz, rate_hz / 2) - low_hz + fade_hz
        # Only the band's bins are transformed back, which decimates by `_thinning` for free.
        self._factor = _power_of_two_under(rate_hz / least_rate_hz)
        self._thinning = min(self._factor, _power_of_two_under(rate_hz / width_hz))
        self._margin = max(self._factor, 2 * _power_of_two_under(3 * rate_hz / fade_hz))
        self._length = 32 * self._margin
        frequencies = np.fft.rfftfreq(self._length, 1 / rate_hz)
        beyond = np.maximum(low_hz - frequencies, frequencies - high_hz).clip(0) / fade_hz
        inside = np.flatnonzero(beyond < 1)[: self._length // self._thinning]
        self._bins = slice(inside[0], inside[-1] + 1)
        gain = 2 * np.cos(np.pi / 2 * beyond[self._bins]) ** 2 / self._thinning
        self._gain = gain.astype(np.float32)
        self._energy = 0.0
        self.rate_hz = rate_hz / self._factor
        self.samples = Spool(self._pieces(source), np.float32)
        self.rms = math.sqrt(self._energy * self._thinning / self._factor / len(self.samples) / 2)
        """Of the band itself."""

    def _pieces(self, source: Samples) -> Iterator[Floats]:
        from scipy import fft  # NumPy's is half as fast in single precision

        hop, edge = self._length - 2 * self._margin, self._margin // self._thinning
        averaged = self._factor // self._thinning
        weights = np.full(averaged, 1 / averaged, np.float32)
        usable = len(source) // self._factor * self._factor
        for first, last in spans(-(-usable // hop), cost=self._length):
            start, stop = first * hop - self._margin, last * hop + self._margin
            stretch = read_padded(source, start, stop, "odd")
            rows = sliding_window_view(stretch.astype(np.float32, copy=False), self._length)[::hop]
            band = fft.rfft(rows)[:, self._bins] * self._gain
            analytic = fft.ifft(band, self._length // self._thinning, overwrite_x=True)
            count = (min(last * hop, usable) - first * hop) // self._thinning
            magnitude = np.abs(analytic[:, edge:-edge]).ravel()[:count]
            self._energy += float(np.square(magnitude).sum(dtype=np.float64))
            yield magnitude.reshape(-1, averaged) @ weights


def _power_of_two_under(value: float) -> int:
    return 1 << max(0, math.floor(math.log2(value)))
