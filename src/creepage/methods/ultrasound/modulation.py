"""Where in a clip the envelope is modulated at harmonics of the mains, and how strongly.

The envelope is cut into overlapping frames of a second. Each candidate frequency is scored by the
log-likelihood ratio of its harmonics against the noise floor of the frame's spectrum. The constants
are ours, and were checked on simulated and real clips.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from creepage.core.samples import Floats, Samples, blocks
from creepage.dsp.mains_line import Search
from creepage.dsp.streams import runs
from creepage.methods.ultrasound import quantities

ORDERS = np.arange(1, 13)
"""Three phases, each sounding in both half-cycles, leave only the sixth and the twelfth."""
# Where both 50 and 60 Hz explain a line, as at 300 Hz, the likelier harmonic takes it.
_WEIGHTS = np.where(np.isin(ORDERS, (5, 7, 10, 11)), 0.7, 1).astype(np.float32)
_FRAME_S = 1.0  # Resolves 1 Hz, and still finds a brief sound.
# Spans of 6 s and of a minute, in which one frequency is sought.
_SHORT_FRAMES, _LONG_FRAMES = 12, 120
# Shares of the frequency: between candidates, and the most that a grid drifts in 6 s.
_STEP, _DRIFT = 5e-4, 3e-3
_FLOOR_HZ, _HIGHEST_HZ = 40.0, 1300.0  # The floor's reach around a line, and the highest line used.
# Subtracted from each harmonic's score, so that twelve chance peaks add up to nothing.
_HARMONIC_PENALTY = 1.5
# Noise does not reach the first at any frequency, and seldom the second at a known one.
_SCORE_TO_FIND, _SCORE_TO_CONFIRM = 26.0, 9.0
_COHERENT_S = 8.0  # Over which a grid keeps the phase of its sixth harmonic.
_FALSE_RIPPLES = 1e-3  # The share of clips of pure noise in which a ripple is found.


@dataclass(frozen=True, eq=False)
class Modulation:
    """A value, or a row by harmonic, for each frame."""

    starts: NDArray[np.intp]
    stops: NDArray[np.intp]
    active: NDArray[np.bool_]
    frequencies_hz: Floats
    ratios: Floats
    """Each harmonic's power over its floor."""
    floors: Floats
    fixed_score: Floats
    best_score: Floats
    """The best score near the span's frequency, and at any; zero in a frame without a line."""
    modulation: Floats
    rms: Floats
    """Of the envelope as it was recorded."""
    impulsiveness: Floats
    flutter: Floats
    surging: Floats

    def typical(self, values: Floats) -> float:
        """The median over the active frames."""
        return float(np.median(values[self.active]))

    def greatest(self, values: Floats) -> float:
        """The largest mean over three frames (two seconds), with inactive frames as zero."""
        count = min(3, len(values))
        return float(np.convolve(values * self.active, np.ones(count) / count, "valid").max())

    @property
    def inner(self) -> NDArray[np.bool_]:
        """The active frames that lie well within a stretch, if any does."""
        around = np.convolve(np.pad(self.active, 2, "edge"), np.ones(5), "valid") == 5
        return around if around.any() else self.active

    @property
    def stretches(self) -> NDArray[np.intp]:
        """The first sample and the end of each run of active frames, a row each."""
        first, end = runs(self.active).T
        return np.column_stack([self.starts[first], self.stops[end - 1]])

    @property
    def orders(self) -> list[int]:
        """The significant harmonics, strongest first; at least one."""
        scores = _evidence(self.ratios[self.active].mean(axis=0), int(self.active.sum()))
        count = max(1, int((scores >= _SCORE_TO_CONFIRM).sum()))
        return [int(order) for order in ORDERS[np.argsort(-scores)][:count]]

    @property
    def shares(self) -> Floats:
        """Of the locked power, each harmonic's share."""
        power = np.maximum(((self.ratios - 1) * self.floors)[self.active].mean(axis=0), 1e-30)
        shares: Floats = power / power.sum()
        return shares

    @property
    def steadiness(self) -> float:
        """1 where the frequency holds from second to second, as a grid's does; less for a motor."""
        return (
            float(self.fixed_score.sum() / self.best_score.sum()) if self.best_score.any() else 1.0
        )


def find_modulation(envelope: Samples, rate_hz: float, search: Search) -> Modulation | None:
    """None where no frame is modulated at a frequency that `search` allows."""
    length = min(len(envelope), round(_FRAME_S * rate_hz))
    count = -(-2 * (len(envelope) - length) // length) + 1
    starts = np.linspace(0, len(envelope) - length, count).astype(np.intp)
    detuned = 1 + np.arange(-search.tolerance, search.tolerance + _STEP / 2, _STEP)
    grid_hz = np.outer(search.nominals_hz, detuned)
    parts = [
        _analyse_frames(envelope, rate_hz, starts[span], length, grid_hz)
        for span in equal_spans(count, _LONG_FRAMES)
    ]
    whole = Modulation(
        *(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Modulation))
    )
    return whole if whole.active.any() else None


def has_three_phase_ripple(envelope: Samples, rate_hz: float, grid: Search) -> bool:
    """Whether the power ripples six or twelve times a cycle, however faintly.

    Three phases heard alike cancel in all other harmonics. A search of only these two, in long
    spectra, finds half the depth that `find_modulation` needs.
    """
    from scipy import fft

    best, trials = 0.0, 0.0
    for span in equal_spans(len(envelope), round(_COHERENT_S * rate_hz)):
        level = quantities.normalised(envelope.read(span.start, span.stop), rate_hz) ** 2
        points = fft.next_fast_len(quantities.PADDING * len(level), real=True)
        power = np.abs(fft.rfft(level - level.mean(), points)) ** 2
        hz = fft.rfftfreq(points, 1 / rate_hz)
        for centre_hz in np.outer(grid.nominals_hz, (6, 12)).ravel():
            apart_hz = np.abs(hz - centre_hz)
            near = power[apart_hz <= grid.tolerance * centre_hz]
            if centre_hz <= _HIGHEST_HZ and len(near):
                floor = np.median(power[apart_hz <= 2 * _FLOOR_HZ]) / np.log(2)
                best = max(best, near.max() / max(floor, 1e-10 * len(level) ** 2))
                trials += len(near)
    # The power of noise at each frequency is exponential.
    return bool(trials and best > np.log(trials / _FALSE_RIPPLES))


def active_only(envelope: Samples, modulated: Modulation) -> Iterator[Floats]:
    """The envelope in blocks, with zeros outside the active stretches."""
    starts, stops = modulated.stretches.T
    for first, block in blocks(envelope):
        at = np.arange(first, first + len(block))
        yield block * (np.searchsorted(starts, at, "right") > np.searchsorted(stops, at, "right"))


def _analyse_frames(
    envelope: Samples, rate_hz: float, starts: NDArray[np.intp], length: int, grid_hz: Floats
) -> Modulation:
    stretch = envelope.read(int(starts[0]), int(starts[-1]) + length)
    recorded, level = (
        sliding_window_view(each, length)[starts - starts[0]]
        for each in (stretch, quantities.normalised(stretch, rate_hz))
    )
    hz, power = quantities.envelope_spectra(level, rate_hz)
    bins = np.rint(grid_hz[..., None] * ORDERS / hz[1]).astype(np.intp).clip(max=len(hz) - 1)
    floors = _floors(hz, power, grid_hz.mean(axis=1)[:, None] * ORDERS)
    # By frame, candidate frequency and harmonic.
    ratios = (power[:, bins] / floors[:, :, None]).reshape(len(starts), -1, len(ORDERS))
    ratios[:, hz[bins].reshape(-1, len(ORDERS)) > _HIGHEST_HZ] = 0
    scores, frames = _score(ratios), np.arange(len(starts))
    chosen, active = _active_frames(ratios, scores)
    near = np.abs(grid_hz.ravel() / grid_hz.ravel()[chosen, None] - 1) <= _DRIFT
    own, clear = np.where(near, scores, -1).argmax(axis=1), scores.max(axis=1) >= _SCORE_TO_FIND
    chosen = np.where(scores[frames, own] >= _SCORE_TO_FIND, own, chosen)
    frequencies_hz = grid_hz.ravel()[chosen]
    return Modulation(
        starts=starts,
        stops=starts + length,
        active=active | (scores[frames, own] >= _SCORE_TO_FIND),
        frequencies_hz=frequencies_hz,
        ratios=ratios[frames, chosen],
        floors=floors[frames, chosen // grid_hz.shape[1]],
        fixed_score=scores[frames, own] * clear,
        best_score=scores.max(axis=1) * clear,
        modulation=quantities.locked_share(hz, power, frequencies_hz),
        rms=np.sqrt(np.mean(np.square(recorded, dtype=np.float64), axis=1)),
        impulsiveness=quantities.impulsiveness(level, rate_hz),
        flutter=quantities.flutter(hz, power, float(grid_hz[0].mean())),
        surging=quantities.surging(level, rate_hz),
    )


def _active_frames(ratios: Floats, scores: Floats) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Each frame's candidate frequency, and whether it is significant there.

    A span of a minute finds a faint, lasting sound. Short spans find a brief one, or follow a grid
    that drifts.
    """
    chosen, active = np.zeros(len(scores), np.intp), np.zeros(len(scores), bool)
    for span in (slice(None), *equal_spans(len(scores), _SHORT_FRAMES)):
        lasting = _score(ratios[span].mean(axis=0), len(ratios[span]))
        loudest = scores[span].max(axis=0)
        best = int((lasting if lasting.max() >= _SCORE_TO_FIND else loudest).argmax())
        if max(lasting[best], loudest[best]) >= _SCORE_TO_FIND:
            present = scores[span, best] >= _SCORE_TO_CONFIRM
            chosen[span], active[span] = best, present if present.any() else True
    return chosen, active


def _floors(hz: Floats, power: Floats, centres_hz: Floats) -> Floats:
    """The mean power of the noise around each centre, from its median."""
    around = np.arange(-round(_FLOOR_HZ / hz[1]), round(_FLOOR_HZ / hz[1]) + 1, quantities.PADDING)
    bins = (np.rint(centres_hz[..., None] / hz[1]).astype(np.intp) + around).clip(1, len(hz) - 1)
    # Under this a line is the rounding of single precision.
    return np.maximum(np.median(power[:, bins], axis=-1) / np.log(2), 1e-10)


def _evidence(mean_ratios: Floats, frames: int) -> Floats:
    """The log-likelihood ratio of a line against noise, whose power is exponential."""
    ratios = np.maximum(mean_ratios, 1)
    return frames * (ratios - 1 - np.log(ratios))


def _score(mean_ratios: Floats, frames: int = 1) -> Floats:
    score: Floats = np.maximum(_evidence(mean_ratios, frames) - _HARMONIC_PENALTY, 0) @ _WEIGHTS
    return score


def equal_spans(count: int, size: int) -> Iterator[slice]:
    """Equal parts, as near to `size` as may be."""
    edges = np.linspace(0, count, max(1, round(count / size)) + 1).astype(int)
    return (slice(start, stop) for start, stop in pairwise(edges.tolist()))
