"""The fastest form of a trained network that still answers as it does."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, tee

import numpy as np
from numpy.typing import NDArray
from torch import nn

from creepage.core.samples import Floats
from creepage.learn.networks.architectures import Architecture, LeakageNetwork, parameter_count
from creepage.learn.networks.export import to_onnx, with_integer_lstms
from creepage.learn.networks.integers import with_integer_convolutions
from creepage.learn.networks.loop import Examples, answers, isolated
from creepage.learn.networks.narrowing import narrowed
from creepage.learn.networks.runtime import network_of
from creepage.learn.windows import Rows

_NARROWING_ERRORS = (0.03, 0.015)
_MOST_ACCURACY_LOST = 0.005
_MOST_MEAN_SHIFT, _MOST_SHIFT = 0.01, 0.2
"""Of a window's probabilities. A few recordings could keep their accuracy by luck."""


@dataclass(frozen=True)
class Compact:
    model: bytes
    parameters: int


def compact_if_as_good(
    network: Architecture, rows: Floats, validation: Examples, owners: NDArray[np.int64]
) -> Compact | None:
    """Shaped on `rows`, and judged on `validation`, whose windows belong to these recordings."""
    with isolated():
        before = answers(network, validation.rows)
        for form in _forms(network, rows):
            model = with_integer_lstms(to_onnx(form, rows.shape[1]))
            if as_good(before, network_of(model).scores(validation.rows), validation, owners):
                return Compact(model, parameter_count(form))
    return None


def as_good(before: Floats, after: Floats, validation: Examples, owners: NDArray[np.int64]) -> bool:
    """Accuracy is that of whole recordings, since they are what a model labels."""
    recording = np.unique(owners, return_inverse=True)[1]
    old, new = (
        validation.accuracy(Rows(own, owners).means()[recording]) for own in (before, after)
    )
    shifts = np.abs(after - before).max(axis=1)
    close = shifts.mean() <= _MOST_MEAN_SHIFT and shifts.max() <= _MOST_SHIFT
    return bool(close and old - new <= _MOST_ACCURACY_LOST)


def _forms(network: Architecture, rows: Floats) -> Iterator[Architecture]:
    """Fastest first. Each is made only once those before it have failed."""
    recurrent = any(isinstance(layer, nn.LSTM) for layer in network.children())
    narrower: Iterable[Architecture] = ()
    if recurrent and isinstance(network, LeakageNetwork):
        narrower = (narrowed(network, rows, error) for error in _NARROWING_ERRORS)
    widths, again = tee(chain(narrower, [network]))
    if network.cnn is not None:
        yield from (with_integer_convolutions(own, rows) for own in widths)
    if recurrent:
        yield from again
