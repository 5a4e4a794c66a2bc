"""A network's convolutions in 8-bit integers, written so that ONNX Runtime runs them as such.

Plain rounding would leave no steps for the noise beneath a large pulse. So each channel fills its
own range and each bias makes up for what rounding shifts (Nagel et al. 2019), and each weight
makes up for those rounded before it (Frantar et al. 2023).
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from creepage.core.samples import Floats
from creepage.learn.networks.architectures import Architecture, stages
from creepage.learn.networks.watching import summed, watch

_MOST_WEIGHT = 63
"""Seven-bit weights cannot overflow on processors that lack VNNI."""
_HEADROOM = 1.25
_LEAST_RANGE = 1 / 32
"""Of the layer's largest, so that a channel that happened to be quiet has room."""
_ROWS_FOR_ROUNDING = 64


class _Bytes(nn.Module):
    """Rounds values from 0 to 1."""

    def forward(self, values: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(values, 1 / 255, 0, 0, 255)


class _WholeSteps(nn.Module):
    def __init__(self, steps: Tensor) -> None:
        super().__init__()
        self.steps, self.zeros = steps, torch.zeros(len(steps), dtype=torch.int32)

    def forward(self, weights: Tensor) -> Tensor:
        return torch.fake_quantize_per_channel_affine(weights, self.steps, self.zeros, 0, -128, 127)


class _Scaled(nn.Module):
    def __init__(self, factors: Tensor) -> None:
        super().__init__()
        self.factors = factors

    def forward(self, values: Tensor) -> Tensor:
        return values * self.factors


@torch.no_grad()
def with_integer_convolutions(network: Architecture, rows: Floats) -> Architecture:
    """A copy whose ranges hold these rows."""
    network = copy.deepcopy(network)
    layers: list[Any] = [*stages(network.get_submodule("cnn"))]
    network.cnn = nn.Sequential(*layers)
    network.cnn.append(_Scaled(_fill_ranges(network, rows, layers)))
    few = rows[:: -(-len(rows) // _ROWS_FOR_ROUNDING)]
    wanted = summed(network, few, layers, _level_and_activity)
    for index, stage in enumerate(layers):
        convolution, pooling, relu = stage
        # The first has a single input channel, and is faster in floats.
        if index:
            _round_weights(convolution, summed(network, few, [stage], _products)[stage])
            stage[1], stage[2] = relu, nn.Sequential(_Bytes(), pooling)
        stage.append(_Bytes())
        level, activity = summed(network, few, [stage], _level_and_activity)[stage] / len(few)
        convolution.bias += (wanted[stage][0] / len(few) - level) / activity.clamp(min=0.25)
    return network.eval()


def _fill_ranges(network: Architecture, rows: Floats, layers: list[Any]) -> Tensor:
    """Scales each channel to stay below 1, which the next stage undoes. Gives the last ranges."""
    tops = dict.fromkeys(layers, torch.tensor(1e-6))

    def widen(stage: nn.Module, _: Tensor, answered: Tensor) -> None:
        tops[stage] = tops[stage].maximum(answered.amax(dim=(0, 2, 3)))

    watch(network, rows, layers, widen)
    ranges = torch.ones(1, 1, 1)
    for (convolution, *_), top in tops.items():
        convolution.weight *= ranges
        ranges = _HEADROOM * top.maximum(top.max() * _LEAST_RANGE)[:, None, None]
        convolution.weight /= ranges[..., None]
        convolution.bias /= ranges.flatten()
    return ranges


def _level_and_activity(_: nn.Module, __: Tensor, answered: Tensor) -> Tensor:
    return torch.stack([answered, answered.sign()]).mean(dim=(3, 4)).sum(dim=1)


def _products(stage: Any, given: Tensor, _: Tensor) -> Tensor:
    """Of each pair of values under the kernel."""
    patches = nn.functional.unfold(given, stage[0].kernel_size, padding=stage[0].padding)
    return (patches @ patches.mT).double().sum(dim=0)


def _round_weights(convolution: Any, products: Tensor) -> None:
    steps = convolution.weight.abs().amax(dim=(1, 2, 3)).clamp(min=1e-6) / _MOST_WEIGHT
    weights = convolution.weight.flatten(1).double() / steps[:, None]
    damping = (1e-4 * products.diag().mean() + 1e-12) * torch.eye(len(products))
    shares = torch.linalg.cholesky((products + damping).inverse(), upper=True)
    for index, share in enumerate(shares):
        error = weights[:, index] - weights[:, index].round().clamp(-_MOST_WEIGHT, _MOST_WEIGHT)
        weights -= error.outer(share / share[index])
    convolution.weight.copy_((weights * steps[:, None]).reshape(convolution.weight.shape))
    register_parametrization(convolution, "weight", _WholeSteps(steps))
