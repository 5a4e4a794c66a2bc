"""MiniRocket (Dempster, Schmidt and Webb, 2021) and MultiRocket (Tan and others, 2022)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from creepage.transforms._convolutions import (
    KERNELS,
    example_outputs,
    minirocket_features,
    multirocket_features,
)
from creepage.transforms.convolutional import Convolutional, Windows, choose_channels, listed

_MOST_DILATIONS = 32
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class MiniRocket(Convolutional):
    """84 fixed kernels at many dilations; a feature is the share of an output above a bias.

    Biases are quantiles of the outputs on the fitted windows, so amplitude matters.
    `n_kernels` is the number of features, rounded down to a multiple of 84.
    """

    def _fit(self, windows: Windows, rng: np.random.Generator) -> None:
        self.dilations_, self.counts_, self.channels_, self.biases_ = _draw(
            windows, self.n_kernels, rng
        )
        self.n_features_out_ = len(self.biases_)

    def _filler(self) -> Callable[[Windows, NDArray[np.float32]], None]:
        bank = (self.dilations_, self.counts_, *listed(self.channels_), self.biases_)
        return lambda windows, features: minirocket_features(windows, *bank, features)


class MultiRocket(Convolutional):
    """MiniRocket's kernels on the window and then on its differences, with four features a bias.

    Of the output less the bias, these are the share of positive values, their mean, their mean
    index (-1 where there are none) and their longest run.
    """

    _least_samples = 10

    def __init__(self, n_kernels: int = 6_250, random_state: Any = None, n_jobs: int = 1) -> None:
        super().__init__(n_kernels, random_state, n_jobs)

    def _fit(self, windows: Windows, rng: np.random.Generator) -> None:
        self.dilations_, self.counts_, self.channels_, self.biases_ = _draw(
            windows, self.n_kernels, rng
        )
        self.step_dilations_, self.step_counts_, self.step_channels_, self.step_biases_ = _draw(
            np.diff(windows), self.n_kernels, rng
        )
        self.n_features_out_ = 4 * (len(self.biases_) + len(self.step_biases_))

    def _filler(self) -> Callable[[Windows, NDArray[np.float32]], None]:
        plain = (self.dilations_, self.counts_, *listed(self.channels_), self.biases_)
        steps = (self.step_dilations_, self.step_counts_, *listed(self.step_channels_))

        def fill(windows: Windows, features: NDArray[np.float32]) -> None:
            multirocket_features(windows, *plain, features, 0)
            after = 4 * len(self.biases_)
            multirocket_features(np.diff(windows), *steps, self.step_biases_, features, after)

        return fill


def _draw(windows: Windows, n_features: int, rng: np.random.Generator) -> tuple[NDArray, ...]:
    """The dilations, the biases per kernel at each, every kernel's channels, and the biases."""
    samples = windows.shape[-1]
    dilations, counts = _spread_dilations(samples, max(1, n_features // KERNELS))
    channels = choose_channels(rng, len(dilations) * KERNELS, windows.shape[1], 9)
    quantiles = np.arange(1, KERNELS * counts.sum() + 1) * _GOLDEN_RATIO % 1
    positions = np.split(quantiles * (samples - 1), KERNELS * counts.cumsum()[:-1])
    outputs, biases = np.empty((KERNELS, samples), np.float32), []
    rows = np.arange(KERNELS)[:, None]
    for dilation, chosen, position in zip(
        dilations, np.split(channels, len(dilations)), positions, strict=True
    ):
        examples = rng.integers(len(windows), size=KERNELS)
        example_outputs(windows, examples, dilation, *listed(chosen), outputs)
        outputs.sort()
        fraction, whole = np.modf(position.reshape(KERNELS, -1))
        below, above = (outputs[rows, whole.astype(int) + step] for step in (0, 1))
        biases.append((below + fraction * (above - below)).ravel())
    return dilations, counts, channels, np.concatenate(biases, dtype=np.float32)


def _spread_dilations(samples: int, per_kernel: int) -> tuple[NDArray, NDArray]:
    """Dilations even on a log scale; one that repeats gets more of the biases."""
    steps = min(per_kernel, _MOST_DILATIONS)
    wanted = np.geomspace(1, (samples - 1) / 8, steps).astype(np.int64)
    dilations, repeats = np.unique(wanted, return_counts=True)
    counts = repeats * per_kernel // steps
    counts[: per_kernel - counts.sum()] += 1
    return dilations, counts
