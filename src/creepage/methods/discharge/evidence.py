"""What a person can look at behind a pulse train."""

import numpy as np

from creepage.core.evidence import Axis, Evidence, Heatmap, Plot, Series, Table
from creepage.core.finding import Indicator, rank_candidates
from creepage.core.samples import Floats
from creepage.methods.discharge.pattern import DISTRIBUTIONS, HALVES, RELATIVE_HALVES
from creepage.methods.discharge.phase import Timing
from creepage.methods.discharge.sources import Source
from creepage.methods.discharge.train import PulseTrain

_MOST_POINTS = 2000
_READINGS = {
    Timing.RANDOM: "noise: no tie to the mains",
    Timing.REGULAR: "interference: too regular",
    Timing.UNKNOWN: "too little to tell",
}


def magnitude_axis(train: PulseTrain, top: float | None = None) -> Axis:
    label = "Apparent charge" if train.unit == "C" else "Pulse height"
    return Axis(label, train.unit, limits=(0, 1.05 * top) if top else None)


def phase_axis(train: PulseTrain) -> Axis:
    return Axis("Phase" if train.absolute else "Relative phase", "deg", limits=(0, 360))


def points(name: str, x: Floats, y: Floats, *, muted: bool = False) -> Series:
    """A fair sample of the points, always with the highest."""
    shown = np.arange(len(x))
    if len(x) > _MOST_POINTS:
        sample = np.random.default_rng(0).choice(len(x), _MOST_POINTS, replace=False)
        shown = np.union1d(sample, [y.argmax()])
    return Series(name, x[shown], y[shown], "points", muted=muted)


def train_evidence(train: PulseTrain, sources: list[Source]) -> list[Evidence]:
    if not len(train) or not train.sizes.any():
        return []
    top = float(train.sizes.max())
    named = [(f"Source {n}", source.train) for n, source in enumerate(sources, start=1)]
    evidence: list[Evidence] = []
    if train.phases_deg is not None:
        evidence.append(_prpd("Phase-resolved pattern (PRPD)", train))
    timeline = tuple(points(name, part.times_s, part.sizes) for name, part in named)
    evidence += [
        Plot(
            "Pulses against time",
            Axis("Time", "s", limits=(0, train.duration_s)),
            magnitude_axis(train, top),
            timeline,
        ),
        _pulse_heights(train, top),
    ]
    shapes = tuple(
        points(name, part.bandwidths_hz, part.widths_s)
        for name, part in named
        if part.widths_s is not None and part.bandwidths_hz is not None
    )
    if shapes:
        axes = Axis("Equivalent frequency", "Hz"), Axis("Equivalent duration", "s", log=True)
        evidence.append(Plot("Time-frequency map", *axes, shapes))
    if len(sources) > 1:
        if train.phases_deg is not None:
            evidence += [_prpd(f"{name}: pattern", part) for name, part in named]
        evidence.append(_source_table(sources, train.unit))
    return evidence


def operator_table(operators: dict[str, Indicator], absolute: bool) -> Table:
    halves = HALVES if absolute else RELATIVE_HALVES
    rows = tuple(
        (
            f"{moment.capitalize()} of {name}",
            *(operators[f"{moment}_{name}_{h}"].value for h in halves),
        )
        for name in DISTRIBUTIONS
        for moment in ("skewness", "kurtosis")
    )
    return Table(
        "Statistical operators",
        (Axis("Operator"), *(Axis(half.replace("_", " ").capitalize()) for half in halves)),
        (*rows, ("Peaks", *(operators[f"peaks_{half}"].value for half in halves))),
        caption="Moments of phase, weighted by the pulses' count, mean and maximum magnitude.",
    )


def _prpd(title: str, train: PulseTrain) -> Plot | Heatmap:
    assert train.phases_deg is not None
    top = float(train.sizes.max()) or 1.0
    axes = phase_axis(train), magnitude_axis(train, top)
    caption = (
        "0° is the voltage's rising zero crossing."
        if train.absolute
        else "Without a voltage, neither the zero nor which half is which is known."
    )
    if len(train) <= _MOST_POINTS:
        series = [points("Pulses", train.phases_deg, train.sizes)]
        if train.absolute:
            phases = np.linspace(0, 360, 73)
            wave = top / 2 * (1 + np.sin(np.radians(phases)))
            series.insert(0, Series("Voltage, not to scale", phases, wave, muted=True))
        return Plot(title, *axes, tuple(series), caption=caption)
    counts, sizes, phases = np.histogram2d(
        train.sizes, train.phases_deg, (64, 120), ((0, 1.05 * top), (0, 360))
    )
    x, y = ((edges[1:] + edges[:-1]) / 2 for edges in (phases, sizes))
    return Heatmap(title, *axes, Axis("pulses", log=True), x, y, counts, caption)


def _pulse_heights(train: PulseTrain, top: float) -> Plot:
    parts = {"All pulses": train.sizes}
    if train.phases_deg is not None:
        names = HALVES if train.absolute else RELATIVE_HALVES
        sides = (train.phases_deg < 180, train.phases_deg >= 180)
        parts = {
            name.replace("_", " ").capitalize(): train.sizes[side]
            for name, side in zip(names, sides, strict=True)
        }
    series = []
    for name, sizes in parts.items():
        if len(sizes):
            ranks = np.unique(np.geomspace(1, len(sizes), 200).round().astype(int))
            falling = np.append(np.sort(sizes)[::-1][ranks - 1], 0)
            series.append(Series(name, falling, np.append(ranks, len(sizes)) / train.duration_s))
    return Plot(
        "Pulse heights",
        magnitude_axis(train, top),
        Axis("Pulses a second above", log=True),
        tuple(series),
        levels=(("Qm", 10.0),),
    )


def _source_table(sources: list[Source], unit: str) -> Table:
    rows = []
    for number, source in enumerate(sources, start=1):
        causes = (
            f"{c.cause.replace('_', ' ')} {c.weight:.2f}" for c in rank_candidates(source.support)
        )
        reading = ", ".join(causes) or _READINGS[source.timing]
        rows.append((str(number), len(source.train), float(source.train.sizes.max()), reading))
    columns = (Axis("Source"), Axis("Pulses"), Axis("Largest", unit), Axis("Reading"))
    return Table("Sources", columns, tuple(rows))
