"""Pulses at fixed phases, as from a thyristor exciter, a converter or a sparking gap.

They show as narrow lines in the phase-resolved pattern. A converter fires at equal steps of time,
and a gap at equal steps of voltage. The lines are found, and each row of
magnitude is then fitted as narrow Gaussians for them and wide ones for all else. The constants are
ours, and were checked on simulated interference and two real lists.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from creepage.core.samples import Floats
from creepage.methods.discharge.phase import LEAST_PULSES, smooth_phases
from creepage.methods.discharge.train import Indices, Mask, PulseTrain, low_discrepancy

_BINS = 720  # Of 0.5°, finer than the thinnest line.
_BIN_DEG = 360 / _BINS
_ROW_RATIO = 1.25  # Of the magnitudes in neighbouring rows.
_MOST_ROWS = 60  # They span a ratio of 650,000.
_HALF_WIDTHS = (2, 4, 8, 14)  # In bins. The widest fits a jitter of 5 degrees.
# A line's count is the first number times that beside it, plus the second in deviations.
_CLEAR, _FAINT = (3.0, 4.0), (1.3, 2.5)
# Discharge itself can keep to one or two narrow clusters; a bridge draws six lines or twelve.
_FEWEST_LINES = 4
_THIN_DEG = 1.5  # A line with less jitter is not discharge, even where it stands alone.
_FIRING_DEG = 3.0  # The largest error of a bridge's firing angles, which are nominally 60° apart.
_LEAST_CLUSTER_DEG = 7.0  # The deviation of the wide Gaussians, at least.
_ITERATIONS = 30  # Of the Richardson-Lucy fit.
# The line shapes that are tried: a factor on the jitter, and the share in a wide tail.
_SHAPES = ((0.85, 0.0), (1.0, 0.0), (0.85, 0.3), (1.2, 0.15))
# The least and the largest share of a line that lies outside its fitted shape.
_STRAYS = (0.02, 0.2)
_COMB_DEG = 14  # Lines nearer than this may be the firing sequence of corona.
_FIELD_ENDS_DEG = 145  # Within the half-cycle; corona does not fire later.
# The lines of one converter agree within these factors in size, count and jitter.
_ALIKE = (3.0, 2.0, 2.0)
# The correlation of size with phase. The flank of a cluster is thin too, but correlated.
_MOST_SLANT = 0.5
_STEPS_WITHIN = 1.6  # The factor by which a gap's steps of voltage may differ from their median.
_REFERENCE_DEG = 10  # The error of the phase reference, and the delay of a spark.


class _Place(NamedTuple):
    row: int
    column: int
    half: int


@dataclass(frozen=True)
class _Line:
    phase_deg: float
    jitter_deg: float
    level: float
    scatter: float
    """The median and the deviation of the magnitudes' logarithms."""
    count: int
    slant: float
    share: float
    """Its share of the pulses of its size within `_COMB_DEG`."""

    @property
    def is_upright(self) -> bool:
        return abs(self.slant) < _MOST_SLANT

    def is_like(self, other: _Line, *, in_jitter: bool = True) -> bool:
        ratios = self.count / other.count, self.jitter_deg / other.jitter_deg if in_jitter else 1
        apart = np.abs([self.level - other.level, *np.log(ratios)])
        return bool((apart < np.log(_ALIKE)).all())

    def stands_alone(self, cycles: float) -> bool:
        """True for a line that is thin, of steady size, outside any cluster and in most cycles."""
        often = self.count >= (cycles / 2 if np.isfinite(cycles) else 4 * LEAST_PULSES)
        return self.jitter_deg <= _THIN_DEG and self.scatter < 0.2 and self.share > 0.6 and often


def in_lines(train: PulseTrain) -> tuple[Mask, Mask]:
    """The pulses of a converter's lines, and those of a gap's.

    Where a line crosses a cluster, only its own share is taken.
    """
    lined, sparking = np.zeros((2, len(train)), bool)
    if train.phases_deg is None or len(train) < LEAST_PULSES:
        return lined, sparking
    phases, logs = smooth_phases(train.phases_deg), log_sizes(train)
    rows = np.minimum((logs.max() - logs) / np.log(_ROW_RATIO), _MOST_ROWS).astype(int)
    cells = rows * _BINS + (phases / _BIN_DEG).astype(int) % _BINS
    counts = np.bincount(cells, minlength=(rows.max() + 1) * _BINS).reshape(-1, _BINS)
    converters, gaps = _lines(phases, logs, rows, counts, train)
    if not (lines := converters + gaps):
        return lined, sparking
    levels = logs.max() - (np.arange(len(counts)) + 0.5) * np.log(_ROW_RATIO)
    # Drawn cell by cell, so that each cell gives up just its share.
    order = np.argsort(cells, kind="stable")
    lined[order] = (
        low_discrepancy(len(train)) < _shares(counts, levels, lines).ravel()[cells[order]]
    )
    if gaps:
        sparking[lined] = _likeliest(lines, phases[lined], logs[lined]) >= len(converters)
    return lined & ~sparking, sparking


def log_sizes(train: PulseTrain) -> Floats:
    return np.log(np.maximum(train.sizes, 1e-6 * train.largest or 1e-300))


def _lines(
    phases: Floats, logs: Floats, rows: np.ndarray, counts: np.ndarray, train: PulseTrain
) -> tuple[list[_Line], list[_Line]]:
    """The lines of converters and of gaps.

    A whole six-pulse bridge is the surest, then a gap, then part of a bridge, other families and
    thin lines.
    """

    def fitted(places: list[_Place]) -> dict[_Line, _Place]:
        return {_fitted(phases, logs, rows, place): place for place in places}

    padded = np.pad(counts, ((1, 1), (0, 0)))
    bands = padded[:-2] + padded[1:-1] + padded[2:]
    found = fitted(_places(bands, _HALF_WIDTHS, _CLEAR))
    rest, lines = _without_discharge([line for line in found if line.is_upright]), list[_Line]()
    whole = {
        line
        for bridge in (_bridge(first, rest) for first in rest)
        if all(_may_be_there(line, list(found), phases, logs) for line in bridge)
        for line in bridge
    }
    gaps = _of_gaps([line for line in found if line not in whole], absolute=train.absolute)
    rest = [line for line in rest if line not in gaps]
    # Crowded lines stay with the clusters, as they may be corona.
    gaps = gaps if _without_discharge(gaps) == gaps else []
    while bridge := max((_bridge(line, rest) for line in rest), key=len, default=[]):
        rest = [line for line in rest if line not in bridge]
        lines += bridge
    family = [line for line in rest if sum(map(line.is_like, rest)) >= _FEWEST_LINES]
    lines += [line for line in rest if line in family or line.stands_alone(train.cycles)]
    if len(known := [line for line in lines if line in found]) < _FEWEST_LINES:
        return lines, gaps
    # Once a converter is known, its lines need less contrast: in noise, or under discharge.
    typical = sorted(known, key=lambda line: line.level)[len(known) // 2]
    place = found[typical]
    own_row = bands * (np.arange(len(bands)) == place.row)[:, None]
    for line in fitted(_places(own_row, (place.half,), _FAINT)):
        taken = np.array([other.phase_deg for other in lines + gaps])
        apart = min(abs(_offsets(taken, line.phase_deg)))
        if line.is_upright and line.is_like(typical) and apart > 3 * typical.jitter_deg:
            lines.append(line)
    return lines, gaps


def _may_be_there(line: _Line, found: list[_Line], phases: Floats, logs: Floats) -> bool:
    """True for a line that was found at any size, or that other pulses can hide."""
    reach = max(2 * line.jitter_deg, _FIRING_DEG)
    seen = _offsets(np.array([other.phase_deg for other in found]), line.phase_deg)
    of_its_size = phases[np.abs(logs - line.level) <= 3 * line.scatter + np.log(_ROW_RATIO)]
    hiding = np.abs(_offsets(of_its_size, line.phase_deg)) <= reach
    return bool(np.abs(seen).min() <= reach or hiding.sum() >= line.count / 2)


def _of_gaps(lines: list[_Line], *, absolute: bool) -> list[_Line]:
    """A gap's lines widen towards the crest, and slant, since a later spark is a larger one."""
    gaps: list[_Line] = []
    for line in lines:
        alike = [o for o in lines if o not in gaps and line.is_like(o, in_jitter=False)]
        if _is_gap(np.array([other.phase_deg for other in alike]), absolute=absolute):
            gaps += alike
    return gaps


def _is_gap(phases_deg: Floats, *, absolute: bool) -> bool:
    """Whether a gap can spark at these phases, several times in each half-cycle.

    Each spark empties the gap, which sparks again when the voltage has moved on by one step. After
    a crest it must move back by a step or more, and it sparks as often falling as rising.
    """
    if len(phases_deg) < _FEWEST_LINES or len(phases_deg) % 2:
        return False
    reach_deg = _REFERENCE_DEG if absolute else 90
    # A row for each error of the reference, from the trough on.
    turned = np.sort((phases_deg + 90 + np.arange(-reach_deg, reach_deg + 1)[:, None]) % 360)
    volts, half = -np.cos(np.radians(turned)), len(phases_deg) // 2
    steps = (volts - np.roll(volts, 1, axis=1)) * np.repeat([1, -1], half)
    onward = np.delete(steps, [0, half], axis=1)
    step = np.median(onward, axis=1)
    balanced = (turned[:, half - 1] <= 180) & (turned[:, half] > 180)
    even = (steps.min(axis=1) > step / _STEPS_WITHIN) & (onward.max(axis=1) < step * _STEPS_WITHIN)
    return bool((balanced & even).any())


def _likeliest(lines: list[_Line], phases: Floats, logs: Floats) -> Indices:
    """For each pulse, the line that is nearest in phase and size."""
    misfits = [
        (_offsets(phases, line.phase_deg) / line.jitter_deg) ** 2
        + ((logs - line.level) / max(line.scatter, 0.05)) ** 2
        for line in lines
    ]
    return np.asarray(np.argmin(misfits, axis=0))


def _bridge(first: _Line, found: list[_Line]) -> list[_Line]:
    """The six lines 60° apart that `first` is one of, or none if too few of them were found."""
    places = first.phase_deg + np.arange(6) * 60.0
    alike = list(filter(first.is_like, found))
    apart = np.abs(_offsets(np.array([line.phase_deg for line in alike])[:, None] - places, 0))
    near = apart.min(axis=0) <= max(first.jitter_deg, _FIRING_DEG)
    if near.sum() < len(places) / 2:
        return []
    seen = [alike[index] for index in apart.argmin(axis=0)[near]]
    level, spread = _robust(np.array([line.level for line in seen]))
    hidden = replace(
        first,
        jitter_deg=float(np.median([line.jitter_deg for line in seen])),
        level=level,
        scatter=float(np.hypot(first.scatter, spread)),
    )
    shift = np.median(_offsets(np.array([line.phase_deg for line in seen]) - places[near], 0))
    return seen + [replace(hidden, phase_deg=place + shift) for place in places[~near]]


def _without_discharge(lines: list[_Line]) -> list[_Line]:
    """Without closely spaced lines at high field, which corona and sparking gaps give too."""
    phases = np.array([line.phase_deg for line in lines])
    crowded = np.sum(np.abs(_offsets(phases[:, None] - phases, 0)) < _COMB_DEG, axis=1) > 1
    if (phases[crowded] % 180 > _FIELD_ENDS_DEG).any():
        return lines
    return [line for line, in_comb in zip(lines, crowded, strict=True) if not in_comb]


def _places(
    bands: np.ndarray, halves: tuple[int, ...], contrast: tuple[float, float]
) -> list[_Place]:
    """Each window that is far fuller than both its neighbours."""
    sums, (times, deviations) = np.tile(bands, 3).cumsum(axis=1), contrast
    scores = []
    for half in halves:
        core = sums[:, _BINS + half : 2 * _BINS + half]
        core = core - sums[:, _BINS - half - 1 : 2 * _BINS - half - 1]
        flank = np.maximum(*(np.roll(core, side * (2 * half + 1), axis=1) for side in (1, -1)))
        clear = core >= np.maximum(LEAST_PULSES, times * flank + deviations * np.sqrt(flank))
        scores.append(clear * (core - times * flank) / half**0.25)
    score, places = np.array(scores), []
    while score.any():
        scale, row, column = map(int, np.unravel_index(score.argmax(), score.shape))
        places.append(_Place(row, column, half := halves[scale]))
        for layer, other in zip(score, halves, strict=True):
            layer[:, np.arange(column - half - other, column + half + other + 1) % _BINS] = 0
    return places


def _fitted(phases: Floats, logs: Floats, rows: np.ndarray, place: _Place) -> _Line:
    middle = (place.column + 0.5) * _BIN_DEG
    band = np.abs(rows - place.row) <= 1
    offsets, logs = _offsets(phases[band], middle), logs[band]
    core = np.abs(offsets) <= 1.5 * place.half * _BIN_DEG
    (centre, jitter), (level, scatter) = (_robust(values[core]) for values in (offsets, logs))
    slant = np.corrcoef(offsets[core], logs[core])[0, 1] if jitter > _THIN_DEG and scatter else 0
    count = int(core.sum())
    share = count / np.sum(np.abs(offsets) <= _COMB_DEG)
    return _Line(middle + centre, max(jitter, _BIN_DEG), level, scatter, count, slant, share)


class _Fit(NamedTuple):
    """A row for each size."""

    own: Floats
    crowd: Floats
    """For each line, its own count and the count of other pulses under it."""
    lined: Floats
    under: Floats
    """The same by phase."""
    likelihood: float


def _shares(counts: np.ndarray, levels: Floats, lines: list[_Line]) -> Floats:
    """Of each cell, the share that the lines hold. `levels` are the rows' log sizes."""
    centres, jitters, own_levels, scatters = np.array(
        [(line.phase_deg, line.jitter_deg, line.level, line.scatter) for line in lines]
    ).T
    # A line beside a cluster reads thinner than it is.
    jitters = np.maximum(jitters, np.minimum(np.median(jitters), 1.3 * jitters))
    wide_deg = max(_LEAST_CLUSTER_DEG, 2.6 * np.median(jitters))
    wide = _gaussians(np.linspace(0, 360, round(360 / wide_deg), endpoint=False), wide_deg)
    shapes = [
        (1 - tail) * _gaussians(centres, width * jitters)
        + tail * _gaussians(centres, 2.2 * jitters)
        for width, tail in _SHAPES
    ]
    everywhere = np.ones((len(counts), len(lines)), bool)
    fits = [_fit(counts, thin, wide, everywhere) for thin in shapes]
    free, thin = max(zip(fits, shapes, strict=True), key=lambda pair: pair[0].likelihood)
    at_its_size = np.abs(levels[:, None] - own_levels) <= 3 * scatters + np.log(_ROW_RATIO) / 2
    # A line reaches other sizes only where most lines stand clear of what lies under them.
    clear = np.mean(free.own > 0.5 + 2 * np.sqrt(free.crowd), axis=1, keepdims=True) >= 0.5
    own, crowd, lined, under, _ = _fit(counts, thin, wide, at_its_size | clear)
    # The line with the least under it shows what share of every line the fit misses.
    left = np.min((own * crowd).sum(axis=0) / (own * own + 1e-12).sum(axis=0))
    strays = np.clip(6 * left, *_STRAYS) * own @ _gaussians(centres, wide_deg)
    return np.asarray(1 - (under - strays) / (lined + under + 1e-12))


def _fit(counts: np.ndarray, thin: Floats, wide: Floats, allowed: Mask) -> _Fit:
    """Each row as a sum of `thin` and `wide` Gaussians, by Richardson-Lucy iteration."""
    gaussians = np.vstack([thin, wide])
    weights = np.hstack([allowed, np.ones((len(counts), len(wide)))])
    for _ in range(_ITERATIONS):
        weights *= (counts / (weights @ gaussians + 1e-12)) @ gaussians.T
    own, under = weights[:, : len(thin)], weights[:, len(thin) :] @ wide
    likelihood = float(np.sum(counts * np.log(weights @ gaussians + 1e-12)))
    return _Fit(own, under @ thin.T / (thin**2).sum(axis=1), own @ thin, under, likelihood)


def _gaussians(centres_deg: Floats, deviations_deg: Floats | float) -> Floats:
    """A row over the phase bins for each centre, which adds up to 1."""
    offsets = _offsets((np.arange(_BINS) + 0.5) * _BIN_DEG - centres_deg[:, None], 0)
    gaussians = np.exp(-0.5 * np.minimum((offsets / np.reshape(deviations_deg, (-1, 1))) ** 2, 100))
    return gaussians / gaussians.sum(axis=1, keepdims=True)


def _offsets(phases: Floats, middle: float) -> Floats:
    offsets = phases - middle
    return offsets - 360 * np.rint(offsets / 360)


def _robust(values: Floats) -> tuple[float, float]:
    """The median, and half the range from the 16th to the 84th percentile."""
    low, middle, high = np.quantile(values, (0.16, 0.5, 0.84))
    return float(middle), float(high - low) / 2
