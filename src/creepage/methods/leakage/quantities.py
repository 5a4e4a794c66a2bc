"""Quantities of a leakage current: peaks, charge, episodes of conduction and harmonics.

The constants are ours. They were checked on closed forms, on simulated strings and on real
inclined-plane arcing; docs/leakage.md gives each definition.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats, Scaled, spans
from creepage.dsp.harmonics import Frames, fit_harmonics, highest_order, spike_share
from creepage.dsp.mains import Mains
from creepage.dsp.quality import CheckedSignal
from creepage.dsp.streams import runs

PEAK_CLASSES_A = (1e-3, 5e-3, 10e-3, 20e-3, 50e-3, 100e-3, 250e-3, 500e-3)
"""Lower edges of the classes in which half-cycle peaks are counted."""
# Direct current is cut into the 10 ms that a half-cycle would last.
_WITHOUT_MAINS = Mains.steady(50.0)
_LEAST_CONTRAST = 5.0  # The strongest cycle over the quietest, from which there are episodes.
_LONGEST_PAUSE_S = 0.05  # Bridged within an episode, as an arc misses a few half-cycles.
_SHORTEST_EPISODE = 2  # Half-cycles, so that a lone spike is none.
# A sine peaks at 1.6 times its mean magnitude, and a late-striking arc at 3 or 4.
_SURGE_OVER_MEAN = 6.0
_BRIEF = 0.3  # A half-cycle is brief under this squared mean over mean square. A sine has 0.81.

STRONG_INTERHARMONICS = 0.02
"""Of the fundamental. From here on they are flagged, and frames are tapered."""
HANN_BANDWIDTH = 1.5
"""The equivalent noise bandwidth of a Hann window, in bins."""
_LEAST_CYCLES = 6  # A shorter frame resolves nothing between the harmonics.
_TONE_OVER_FLOOR = 30.0  # In power; noise alone does not reach it.
# Of the mains frequency. A nearer tone cannot be told from a harmonic's sideband.
_CLEAR_OF_HARMONICS = 0.15


@dataclass(frozen=True, eq=False)
class HalfCycles:
    """The peak [A], mean square [A²] and absolute charge [C] of each half-cycle."""

    mains: Mains
    first: int
    """The number of the first half-cycle, counted from the mains' phase zero."""
    rate_hz: float
    length: int
    peaks_a: NDArray[np.float32]
    mean_squares: NDArray[np.float32]
    charges_c: NDArray[np.float32]

    @property
    def charge_c(self) -> float:
        return float(self.charges_c.sum(dtype=np.float64))

    @property
    def surge_peak_a(self) -> float:
        """The highest half-cycle peak, each limited to six times its mean magnitude. [A]

        The limit keeps a stray spike from counting as a surge.
        """
        means_a = self.charges_c * (2 * self.mains.frequency_hz)
        surges_a = np.minimum(self.peaks_a, _SURGE_OVER_MEAN * means_a)
        brief = means_a**2 < _BRIEF * self.mean_squares
        # One transient may straddle two half-cycles, so brief ones count from the third largest.
        repeated_a = np.sort(np.append(surges_a[brief], [0, 0, 0]))[-3]
        return float(surges_a[~brief].max(initial=repeated_a))

    def starts(self, numbers: NDArray[np.integer]) -> NDArray[np.int64]:
        """The sample at which each of these half-cycles starts."""
        times_s = self.mains.time_at((self.first + numbers) / 2)
        starts = np.clip(np.ceil(times_s * self.rate_hz), 0, self.length).astype(np.int64)
        starts[numbers == 0], starts[numbers == len(self.peaks_a)] = 0, self.length
        return starts

    def class_counts(self) -> list[int]:
        # Single precision must not push a peak that equals an edge under it.
        edges = np.array([*PEAK_CLASSES_A, np.inf], dtype=np.float32)
        return np.histogram(self.peaks_a, edges)[0].tolist()


@dataclass(frozen=True, eq=False)
class Episodes:
    """Stretches in which the surface conducts. Starts and stops are sample indices."""

    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    peaks_a: Floats
    charges_c: Floats
    level_a: float | None
    """The RMS current that marks an episode; None where the record has no quiet time."""

    def __len__(self) -> int:
        return len(self.starts)


def split_half_cycles(current: CheckedSignal, mains: Mains | None) -> HalfCycles:
    """The current cut at each half-cycle of the tracked mains, or every 10 ms without one."""
    mains, length = mains or _WITHOUT_MAINS, len(current.samples)
    # A sliver at either end joins its neighbour, so that it counts no peak twice.
    first, last = np.round(2 * mains.cycles_at([0, length / current.rate_hz])).astype(int)
    count = max(1, last - first)
    peaks, mean_squares, charges = np.zeros((3, count), np.float32)
    halves = HalfCycles(mains, first, current.rate_hz, length, peaks, mean_squares, charges)
    samples, gain = current.samples, np.float64(1)
    if isinstance(samples, Scaled) and not samples.offset:
        # Scaling the results spares a pass over the samples.
        gain = np.float64(abs(samples.factor))
        samples = samples.source
    for start, stop in spans(count, cost=length // count + 1):
        edges = halves.starts(np.arange(start, stop + 1))
        sizes = np.diff(edges)
        filled = start + np.flatnonzero(sizes > 0)
        if not len(filled):
            continue
        offsets = edges[filled - start] - edges[0]
        magnitude = np.abs(samples.read(int(edges[0]), int(edges[-1])))
        peaks[filled] = gain * np.maximum.reduceat(magnitude, offsets)
        charges[filled] = gain * np.add.reduceat(magnitude, offsets) / current.rate_hz
        np.square(magnitude, out=magnitude)
        mean_squares[filled] = gain**2 * np.add.reduceat(magnitude, offsets) / sizes[filled - start]
    return halves


def find_episodes(halves: HalfCycles, level_a: float | None) -> Episodes:
    """The stretches in which the half-cycles' RMS is above `level_a`, found if not given."""
    levels = np.sqrt(halves.mean_squares)
    level_a = level_a or _automatic_level(levels)
    stretches = runs(levels >= (level_a or np.inf))
    if len(stretches):
        half_cycle_s = 0.5 / halves.mains.frequency_hz
        apart = (stretches[1:, 0] - stretches[:-1, 1]) * half_cycle_s > _LONGEST_PAUSE_S
        longest = np.maximum.reduceat(np.diff(stretches)[:, 0], np.flatnonzero(np.r_[True, apart]))
        joined = np.c_[stretches[np.r_[True, apart], 0], stretches[np.r_[apart, True], 1]]
        stretches = joined[longest >= _SHORTEST_EPISODE]
    return _episodes(halves, stretches, level_a)


def whole_record(halves: HalfCycles) -> Episodes:
    """One episode, for a surface that conducts from start to end."""
    return _episodes(halves, np.array([[0, len(halves.peaks_a)]]), None)


def _episodes(halves: HalfCycles, stretches: NDArray, level_a: float | None) -> Episodes:
    def over_each(reduce: np.ufunc, values: Floats) -> Floats:
        return reduce.reduceat(np.append(values, 0), stretches.ravel(), dtype=np.float64)[::2]

    starts, stops = halves.starts(stretches[:, 0]), halves.starts(stretches[:, 1])
    peaks, charges = over_each(np.maximum, halves.peaks_a), over_each(np.add, halves.charges_c)
    return Episodes(starts, stops, peaks, charges, level_a)


def _automatic_level(levels: Floats) -> float | None:
    """Midway, on a log scale, between the quietest and the strongest whole cycle."""
    if len(levels) < 4:
        return None
    quiet = float(np.quantile(np.maximum(levels[1:], levels[:-1]), 0.01))
    strong = float(np.minimum(levels[1:], levels[:-1]).max())
    if strong <= _LEAST_CONTRAST * quiet:
        return None
    return max((quiet * strong) ** 0.5, 0.02 * strong)


@dataclass(frozen=True, eq=False)
class HarmonicContent:
    """The harmonics of a current, its lead over the voltage, and what lies between them."""

    amplitudes_a: Floats
    """Peak amplitude by order, as the RMS over the frames; order 0 is the mean."""
    angle_deg: float | None
    third_share: float | None
    """The third harmonic over the fundamental, less the part that the supply's third drives."""
    broadband_share: float
    """Of the alternating current's power, the part that no harmonic explains."""
    spike_share: float
    """Of the frames, the part that holds a spike."""
    transient_count: int
    interharmonic_share: float
    """The steady tones between the harmonics, over the fundamental."""
    noise_thd: float
    """The THD that noise alone would give, had it not been subtracted."""
    centres: Floats
    frame_amplitudes_a: NDArray[np.float32]
    """A row per frame: orders 1, 3 and 5."""
    frame_thd: NDArray[np.float32]
    frame_angles_deg: NDArray[np.float32]

    def amplitude_a(self, order: int) -> float | None:
        return float(self.amplitudes_a[order]) if order < len(self.amplitudes_a) else None

    @property
    def thd(self) -> float | None:
        """Orders 2 to 40 over the fundamental; None where the rate does not resolve the third."""
        if len(self.amplitudes_a) <= 3:
            return None
        return float(np.linalg.norm(self.amplitudes_a[2:]) / self.amplitudes_a[1])

    @property
    def angle_plausible(self) -> bool:
        """The current leads by up to 90°; an arc, striking late, makes it lag a little."""
        return self.angle_deg is not None and -22 <= self.angle_deg <= 102

    @property
    def resistive_share(self) -> float | None:
        """The cosine of the lead, if that is plausible or near -90° (a reversed probe)."""
        if self.angle_deg is None or not (self.angle_plausible or abs(self.angle_deg + 90) <= 25):
            return None
        return abs(float(np.cos(np.radians(self.angle_deg))))


def harmonic_content(
    current: CheckedSignal, voltage: CheckedSignal | None, mains: Mains
) -> HarmonicContent | None:
    """By least squares; None without a whole frame, or a fundamental above the noise."""
    content = _content(current, voltage, mains, tapered=False)
    # A plain frame weighs every surge alike, but lets a tone leak into the harmonics beside it.
    if content and content.interharmonic_share >= STRONG_INTERHARMONICS:
        return _content(current, voltage, mains, tapered=True) or content
    return content


def _content(
    current: CheckedSignal, voltage: CheckedSignal | None, mains: Mains, *, tapered: bool
) -> HarmonicContent | None:
    orders = highest_order(current.rate_hz, mains)
    power = np.zeros(orders + 1)
    white, residual, third_share, spikes, cross = 0.0, 0.0, 0.0, list[int](), 0j
    centres, trends, transients, between = [], [], 0, _ResidualSpectrum(mains.frequency_hz)
    to_own_phase = np.exp(
        -1j * np.radians(current.recording.voltage_lead_deg) * np.arange(orders + 1)
    )
    for frames in fit_harmonics(
        [current, voltage] if voltage else [current], mains, tapered=tapered
    ):
        phasors = frames.phasors[0]
        power += np.sum(np.abs(phasors) ** 2, axis=0)
        between.add(frames)
        white += float(frames.noise_power[0].sum())
        residual += float(frames.unexplained.sum())
        transients += frames.transient_count
        spikes += frames.spikes.tolist()
        angles = np.full(len(phasors), np.nan)
        if voltage:
            supply = frames.phasors[1] * to_own_phase
            products = phasors[:, 1] * supply[:, 1].conj()
            cross += complex(products.sum())
            angles = np.angle(products, deg=True)
            third_share += _nonlinear_third_power(phasors, supply) if orders >= 3 else 0
        centres.append(frames.centres)
        trends.append(_trend(np.abs(phasors), angles))
    noise = between.noise(white, orders) * (HANN_BANDWIDTH if tapered else 1)
    # A margin of 30 times the noise: chance gives that in one frame in 10**13.
    if not centres or power[1] <= 30 * noise[1]:
        return None
    trend, clean = np.concatenate(trends), np.maximum(power - noise, 0)
    if orders >= 3:
        # An arc distorts a weak supply in turn, which must not count against the insulator twice.
        third_share = min(max(third_share - noise[3], 0), clean[3]) if voltage else clean[3]
    return HarmonicContent(
        amplitudes_a=np.sqrt(clean / len(trend)),
        angle_deg=float(np.angle(cross, deg=True)) if voltage else None,
        third_share=(third_share / clean[1]) ** 0.5 if orders >= 3 else None,
        broadband_share=residual / (residual + power[1:].sum() / 2),
        spike_share=spike_share(spikes, len(trend)),
        transient_count=transients,
        interharmonic_share=(between.tone_power() / clean[1]) ** 0.5,
        noise_thd=float(noise[2:].sum() / clean[1]) ** 0.5,
        centres=np.concatenate(centres),
        frame_amplitudes_a=trend[:, :3],
        frame_thd=trend[:, 3],
        frame_angles_deg=trend[:, 4],
    )


def _nonlinear_third_power(current: NDArray, supply: NDArray) -> float:
    """The squared third harmonic beyond that of a parallel RC circuit, which passes G + 3jB."""
    admittance = current[:, 1] / np.where(supply[:, 1] == 0, np.inf, supply[:, 1])
    driven = (admittance.real + 3j * admittance.imag) * supply[:, 3]
    return float(np.sum(np.abs(current[:, 3] - driven) ** 2))


def _trend(amplitudes: Floats, angles_deg: Floats) -> NDArray[np.float32]:
    padded = np.pad(amplitudes, ((0, 0), (0, 5)), constant_values=np.nan)
    fundamental = np.where(amplitudes[:, 1] > 0, amplitudes[:, 1], np.nan)
    thd = np.linalg.norm(amplitudes[:, 2:], axis=1) / fundamental
    return np.column_stack([padded[:, 1:6:2], thd, angles_deg]).astype(np.float32)


class _ResidualSpectrum:
    """The power spectrum of the current's residual, added up over the frames."""

    def __init__(self, mains_hz: float) -> None:
        self._mains_hz = mains_hz
        self._orders, self._power = np.zeros(1), np.zeros(1)

    def add(self, frames: Frames) -> None:
        if (cycles := frames.frame_s * self._mains_hz) < _LEAST_CYCLES:
            return
        rows = frames.residuals[0].astype(np.float32)
        window = np.hanning(rows.shape[1] + 2)[1:-1]
        spectra = np.fft.rfft(rows * (2 * window / window.sum()).astype(np.float32))
        self._power = self._power + np.square(np.abs(spectra), dtype=np.float64).sum(axis=0)
        self._orders = np.arange(len(self._power)) / cycles

    def noise(self, white: float, orders: int) -> Floats:
        """The noise power at each order: `white`, or the local floor where that is far lower."""
        floors = [self._floor(order) / HANN_BANDWIDTH for order in range(orders + 1)]
        # A median of few points is rough, so it counts only where it is far lower.
        return np.minimum(white, 2 * np.array(floors))

    def tone_power(self) -> float:
        """The squared amplitudes of the interharmonics, added up."""
        power, off = self._power, np.abs((self._orders + 0.5) % 1 - 0.5)
        sides = np.pad(power, 1, constant_values=np.inf)
        peaks = (power > sides[:-2]) & (power >= sides[2:]) & (off >= _CLEAR_OF_HARMONICS)
        peaks &= power > _TONE_OVER_FLOOR * np.median(power)
        tones = [
            power[at - 1 : at + 2].sum()
            for at in np.flatnonzero(peaks)
            if power[at] > _TONE_OVER_FLOOR * self._floor(self._orders[at])
        ]
        return float(sum(tones) / HANN_BANDWIDTH)

    def _floor(self, order: float) -> float:
        near = self._power[np.abs(self._orders - order) <= 2]
        return float(np.quantile(near, 0.3)) if len(near) > 1 else np.inf
