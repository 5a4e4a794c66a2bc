"""Separation of a pulse train into sources of discharge and kinds of interference.

The constants are ours, and were checked on simulated interference and on real patterns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from creepage.core.finding import Candidate, rank_candidates
from creepage.methods.discharge import causes
from creepage.methods.discharge.causes import Borders, PatternFeatures, pattern_features
from creepage.methods.discharge.clustering import by_place, by_shape
from creepage.methods.discharge.lines import in_lines
from creepage.methods.discharge.noise import in_noise_band, in_spikes, on_clock
from creepage.methods.discharge.operators import HALVES
from creepage.methods.discharge.phase import (
    LEAST_PULSES,
    Timing,
    half_cycle_centre_deg,
    is_clocked,
    timing_of,
)
from creepage.methods.discharge.quantities import standard_quantities
from creepage.methods.discharge.train import Indices, Mask, PulseTrain

_CALIBRATOR_WITHIN = 0.12  # The scatter of a calibrator's pulse heights, as a share.
_CALIBRATOR_JITTER = 0.03  # The same of its intervals.
_MOST_MISSED = 0.1  # The share of cross-coupled pulses that may miss their coincidence.
_AMONG_DEG = 12  # How near such pulses centre to those that were matched.
_STRIP_DEG = 18  # The least phase spread of noise at the threshold.
# A smaller share of the pulses, beside lines of their size, belongs to the lines.
_MOST_LEFT_OVER = 0.03


class Kind(StrEnum):
    """What a group of pulses is; docs/discharge.md says how each is recognised."""

    DISCHARGE = "discharge"
    UNEXPLAINED = "unexplained"
    """Too few or too faint to tell, or with no mains to tell by."""
    CALIBRATOR = "calibrator"
    NOISE = "noise"
    LINES = "lines"
    REGULAR = "regular"
    SPIKES = "spikes"
    COUPLED = "cross_coupling"
    COMMON = "common_to_all_phases"

    @property
    def counted(self) -> bool:
        """Pulses count as discharge until they are shown to be something else."""
        return self in (Kind.DISCHARGE, Kind.UNEXPLAINED, Kind.CALIBRATOR)


_NAMES = {
    Kind.UNEXPLAINED: "Unexplained pulses",
    Kind.CALIBRATOR: "Calibrator",
    Kind.NOISE: "Noise",
    Kind.LINES: "Lines at fixed phases",
    Kind.REGULAR: "Evenly spaced pulses",
    Kind.SPIKES: "Spikes",
    Kind.COUPLED: "Cross-coupling",
    Kind.COMMON: "Common to all phases",
}
_TIMINGS = {
    Kind.DISCHARGE: "locked",
    Kind.COUPLED: "locked",
    Kind.NOISE: "random",
} | dict.fromkeys((Kind.CALIBRATOR, Kind.LINES, Kind.REGULAR), "regular")
_OWN_FIGURES = ("repetition_rate", "qm", *(f"qm_{half}" for half in HALVES))


@dataclass(frozen=True, eq=False)
class PulseGroup:
    """The pulses of one kind and origin, as indices into their train."""

    kind: Kind
    members: Indices
    partner: str | None = None
    """The phase that cross-coupling comes from, or that a discharge is shared with."""
    sparking: bool = False
    """True for discharge in the lines of a gap, which a converter on one phase can draw too."""


@dataclass(frozen=True, eq=False)
class Separation:
    """Every pulse of `train` is in one group. Discharge comes first, by falling total magnitude."""

    train: PulseTrain
    parts: tuple[PulseGroup, ...]

    @cached_property
    def kept(self) -> Mask:
        return self.of(*(kind for kind in Kind if kind.counted))

    @cached_property
    def counted(self) -> PulseTrain:
        return self.train if self.kept.all() else self.train.only(self.kept)

    @cached_property
    def discharge(self) -> Mask:
        """The pulses that only discharge explains."""
        mask = np.zeros(len(self.train), bool)
        for part in self.parts:
            mask[part.members] = part.kind is Kind.DISCHARGE and not part.sparking
        return mask

    def of(self, *kinds: Kind) -> Mask:
        mask = np.zeros(len(self.train), bool)
        for part in self.parts:
            mask[part.members] = part.kind in kinds
        return mask

    def has(self, kind: Kind) -> bool:
        return any(part.kind is kind for part in self.parts)


def separate(
    train: PulseTrain, count: int | None = None, known: Sequence[PulseGroup] = ()
) -> Separation:
    """The train's sources. `count` fixes the number of shapes; `known` comes from `couple`."""
    free = np.ones(len(train), bool)
    for part in known:
        free[part.members] = False
    rest = np.flatnonzero(free)
    shapes = [rest[group] for group in by_shape(train.only(rest), count)]
    parts = [part for members in shapes for part in _parts(train, members, count is None)]
    kinds = {part.kind for part in parts}
    if len(shapes) > 1 and not count and Kind.UNEXPLAINED in kinds and Kind.DISCHARGE not in kinds:
        # Each shape may have too few pulses to show what the whole shows.
        parts = list(_parts(train, rest, True))
    if not any(part.kind is Kind.DISCHARGE for part in parts):
        injected = _from_calibrator(train.only(rest))
        if injected.any():
            others = _parts(train, rest[~injected], False)
            parts = [PulseGroup(Kind.CALIBRATOR, rest[injected]), *others]
    separation = Separation(
        train, (*(_with_missed_coupling(train, part, known) for part in parts), *known)
    )
    spikes = np.flatnonzero(separation.kept)[in_spikes(separation.counted)]
    parts = [replace(p, members=p.members[~np.isin(p.members, spikes)]) for p in separation.parts]
    return Separation(train, _ordered(train, [*parts, PulseGroup(Kind.SPIKES, spikes)]))


def _parts(train: PulseTrain, members: Indices, by_cluster: bool) -> Iterator[PulseGroup]:
    converted, sparking = in_lines(train.only(members))
    lined = converted | sparking
    if np.count_nonzero(~lined) < _MOST_LEFT_OVER * len(members) and _no_larger(
        train, members, lined
    ):
        lined[:] = True
        sparking |= sparking.any() and not converted.any()
    yield PulseGroup(Kind.LINES, members[lined & ~sparking])
    if sparking.any():
        yield PulseGroup(Kind.DISCHARGE, members[sparking], sparking=True)
    members = members[~lined]
    timing = timing_of(group := train.only(members))
    if timing is Timing.LOCKED and (clocked := on_clock(group)).any():
        yield PulseGroup(Kind.REGULAR, members[clocked])
        members = members[~clocked]
        timing = timing_of(group := train.only(members))
    if timing is not Timing.LOCKED:
        random = timing is Timing.RANDOM and train.phases_deg is not None
        kind = Kind.NOISE if random else Kind.UNEXPLAINED
        yield PulseGroup(Kind.REGULAR if timing is Timing.REGULAR else kind, members)
        return
    noise = in_noise_band(group)
    if np.count_nonzero(~noise) < LEAST_PULSES:
        # They follow the mains, but no cluster stands clear of the rest.
        noise[:] = False
    yield PulseGroup(Kind.NOISE, members[noise])
    members = members[~noise]
    clusters = [members[c] for c in by_place(train.only(members))] if by_cluster else [members]
    faint = [_is_threshold_noise(train.only(cluster), group) for cluster in clusters]
    for cluster, is_faint in zip(clusters, faint, strict=True):
        yield PulseGroup(
            Kind.UNEXPLAINED if is_faint and not all(faint) else Kind.DISCHARGE, cluster
        )


def _with_missed_coupling(
    train: PulseTrain, part: PulseGroup, known: Sequence[PulseGroup]
) -> PulseGroup:
    """The group, relabelled where it is a few cross-coupled pulses that missed a coincidence."""
    for other in known if part.kind is Kind.DISCHARGE and len(part.members) else ():
        own, theirs = train.only(part.members), train.only(other.members)
        assert own.phases_deg is not None and theirs.phases_deg is not None
        apart = half_cycle_centre_deg(own.phases_deg) - half_cycle_centre_deg(theirs.phases_deg)
        few = len(own) <= _MOST_MISSED * len(theirs) and own.largest <= 1.2 * theirs.sizes.max()
        if few and abs((apart + 90) % 180 - 90) <= _AMONG_DEG:
            return replace(other, members=part.members)
    return part


def _is_threshold_noise(cluster: PulseTrain, whole: PulseTrain) -> bool:
    """True for a wide strip of the smallest pulses, as from noise that crosses the threshold."""
    least, largest = np.quantile(whole.sizes, (0.05, 0.99))
    wide = pattern_features(cluster).spread_deg >= _STRIP_DEG
    return bool(wide and np.median(cluster.sizes) < 1.5 * least < largest / 2)


def _no_larger(train: PulseTrain, members: Indices, lined: Mask) -> bool:
    """True where the other pulses have the sizes of those in the lines."""
    own, rest = train.sizes[members[lined]], train.sizes[members[~lined]]
    return bool(((rest >= 0.8 * own.min()) & (rest <= 1.2 * own.max())).all())


def _from_calibrator(train: PulseTrain) -> Mask:
    """The largest pulses, if they have one size, one sign and one interval."""
    if train.times_s is None or len(train) < 3:
        return np.zeros(len(train), bool)
    typical = np.median(train.magnitudes[np.argsort(train.sizes)[-3:]])
    # Noise scatters a waveform's heights by about its threshold, and sampling moves its times.
    within = _CALIBRATOR_WITHIN * abs(typical) + (train.threshold or 0)
    injected = np.abs(train.magnitudes - typical) <= within
    clocked = injected.sum() >= 3 and is_clocked(train.only(injected), _CALIBRATOR_JITTER)
    return np.asarray(injected & clocked)


def _ordered(train: PulseTrain, parts: list[PulseGroup]) -> tuple[PulseGroup, ...]:
    """Each source of discharge, then one part for each other kind and origin."""
    groups: dict[tuple[Kind, str | None, int], list[PulseGroup]] = {}
    for number, part in enumerate(parts):
        own = part.kind is Kind.DISCHARGE and part.partner is None
        groups.setdefault((part.kind, part.partner, number * own), []).append(part)
    joined = (
        replace(same[0], members=np.sort(np.concatenate([part.members for part in same])))
        for same in groups.values()
    )

    def rank(part: PulseGroup) -> tuple[int, float]:
        return list(Kind).index(part.kind), -float(train.sizes[part.members].sum())

    return tuple(sorted((part for part in joined if len(part.members)), key=rank))


@dataclass(frozen=True, eq=False)
class Source:
    """One group of pulses with its name and, for discharge, its features and likely causes."""

    name: str
    part: PulseGroup
    train: PulseTrain
    measures: PatternFeatures | None = None
    """Set for discharge."""
    candidates: tuple[Candidate, ...] = ()

    def to_json(self) -> dict[str, Any]:
        train, quantities = self.train, standard_quantities(self.train, None)
        shape = {"duration_s": train.widths_s, "frequency_hz": train.bandwidths_hz}
        return {
            "kind": self.part.kind.value,
            "counted": self.part.kind.counted,
            "other_phase": self.part.partner,
            "timing": _TIMINGS.get(self.part.kind, "unknown"),
            "pulse_count": train.count,
            "largest_pulse": train.largest,
            **{name: quantities[name].value for name in _OWN_FIGURES},
            "measures": self.measures and asdict(self.measures),
            "candidates": [vars(candidate) for candidate in self.candidates],
        } | {f"equivalent_{n}": float(np.median(v)) for n, v in shape.items() if v is not None}


def describe_sources(separation: Separation, borders: Borders) -> list[Source]:
    accounts = []
    for number, part in enumerate(separation.parts, start=1):
        train = separation.train.only(part.members)
        if part.kind is not Kind.DISCHARGE:
            origin = f" from {part.partner}" if part.partner else ""
            accounts.append(Source(_NAMES[part.kind] + origin, part, train))
            continue
        measures = pattern_features(train)
        support = causes.cause_support(measures, borders)
        if part.partner or part.sparking:
            support = causes.known_cause("phase_to_phase" if part.partner else "floating_part")
        accounts.append(Source(f"Source {number}", part, train, measures, rank_candidates(support)))
    return accounts
