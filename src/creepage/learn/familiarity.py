"""Whether a recording resembles any that a model learnt from, judged by its descriptors.

The distance to a training recording is taken in each family of descriptors, in standard deviations
of that recording's class, and the largest counts: to be familiar is to be near in every respect.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats
from creepage.learn.descriptors import FAMILIES, NAMES, SMALL_CHANGE
from creepage.learn.scorers import State

_SIZES = np.array([len(names) for names in FAMILIES.values()])
_STRUCTURE = NAMES.index("structure")
_BORROWED = 3
"""A class's spread counts that of all classes as this many recordings."""
_MARGIN = 1.5
_LIMITS = (2.0, 4.0)
_MOST_FOR_LIMIT = 300


@dataclass(frozen=True, eq=False)
class Familiarity:
    state: State

    def strangeness(self, descriptors: Floats, *, any_level: bool = False) -> str | None:
        """How this recording is unlike the training data, if it is."""
        if descriptors[_STRUCTURE] < 0 and not self.state["knows_noise"]:
            return "It cannot be told from white noise, which the training recordings could."
        distances = _distances(descriptors, self.state["examples"], self.state["spreads"])
        if any_level:
            distances[:, list(FAMILIES).index("level")] = 0
        nearest = distances[distances.max(axis=1).argmin()]
        if nearest.max() <= self.state["limit"]:
            return None
        family = list(FAMILIES)[nearest.argmax()]
        return f"It is unlike every training recording, most of all in its {family}."


def fit_familiarity(
    examples: Floats, labels: NDArray[np.int64], sources: NDArray[np.int64]
) -> Familiarity:
    """The limit comes from how far training recordings lie from those of other sources."""
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    scatters = np.array([n * examples[codes == k].var(axis=0) for k, n in enumerate(sizes)])
    pooled = scatters.sum(axis=0) / max(len(labels) - len(sizes), 1)
    variances = (scatters + _BORROWED * pooled) / (sizes[:, None] - 1 + _BORROWED)
    spreads = np.sqrt(variances + SMALL_CHANGE**2)[codes]
    nearest = [
        _distances(examples[i], examples, spreads)
        .max(axis=1)[sources != sources[i]]
        .min(initial=1e3)
        for i in range(0, len(labels), 1 + len(labels) // _MOST_FOR_LIMIT)
    ]
    limit = np.clip(_MARGIN * np.quantile(nearest, 0.9), *_LIMITS)
    # A healthy asset may give nothing but noise.
    knows_noise = (np.bincount(codes, examples[:, _STRUCTURE] < 0) / sizes).max() > 0.1
    state = {"examples": examples, "spreads": spreads, "limit": limit, "knows_noise": knows_noise}
    return Familiarity({name: np.asarray(value, np.float32) for name, value in state.items()})


def _distances(descriptors: Floats, examples: Floats, spreads: Floats) -> Floats:
    squares = ((descriptors - examples) / spreads) ** 2
    distances: Floats = np.sqrt(np.add.reduceat(squares, _SIZES.cumsum() - _SIZES, axis=1) / _SIZES)
    return distances
