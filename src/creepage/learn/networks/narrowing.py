"""The leakage network without the units that a sum of the others can stand in for.

This is an interpolative decomposition, as in "Model Preserving Compression for Neural Networks":
nothing is trained again, and a dropped unit's weights pass to the units that predict it. The last
convolution and the LSTMs repeat themselves most, and cost most.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from creepage.core.samples import Floats
from creepage.learn.networks.architectures import LeakageNetwork, bilstm_layer, stages
from creepage.learn.networks.watching import watch

_LANES = 16
"""Units are computed this many at a time."""
_DIRECTIONS = ("l0", "l0_reverse")


@torch.no_grad()
def narrowed(network: LeakageNetwork, rows: Floats, error: float) -> LeakageNetwork:
    """A copy of one that has LSTMs, which answers much the same on rows like these.

    `error` is allowed in what each layer adds to those that read it, as a share of its RMS.
    """
    narrow: Any = copy.deepcopy(network)
    first, second, gate, dense = narrow.first, narrow.second, narrow.excitation, narrow.dense[1]
    given: dict[nn.Module, Tensor] = {}
    answered: dict[nn.Module, Tensor] = {}

    def add(layer: nn.Module, inputs: Tensor, outputs: Any) -> None:
        if layer is not second:
            given[layer] = _products(inputs) + given.get(layer, 0)
        if layer is not gate:
            answered[layer] = _products(outputs[0]) + answered.get(layer, 0)

    watch(narrow, rows, filter(None, [gate, first, second]), add)
    from_channels = torch.eye(first.input_size)
    if narrow.cnn is not None:
        narrow.cnn = stages(narrow.cnn)
        kept = _telling(given[first], _input_weights(first), error)
        _keep_outputs(narrow.cnn[-1][0], kept)
        from_channels = _interpolation(given[first], kept)
        if gate is not None:
            _feed(gate[0], _interpolation(given[gate], kept))
            _keep_outputs(gate[2], kept)
    readers = _input_weights(second)
    narrow.first, from_first = _bilstm(first, from_channels, answered[first], readers, error)
    narrow.second, from_second = _bilstm(second, from_first, answered[second], dense.weight, error)
    _feed(dense, from_second)
    return narrow.eval()


def _bilstm(
    lstm: nn.LSTM, from_inputs: Tensor, products: Tensor, readers: Tensor, error: float
) -> tuple[nn.LSTM, Tensor]:
    """The narrower layer, and the interpolation for the layer that reads it."""
    units, weights = lstm.hidden_size, lstm.state_dict()
    halves = [
        (products[own, own], torch.cat([readers[:, own], weights[f"weight_hh_{direction}"]]))
        for own, direction in zip((slice(units), slice(units, None)), _DIRECTIONS, strict=True)
    ]
    count, from_outputs = max(len(_telling(*half, error)) for half in halves), []
    for direction, half in zip(_DIRECTIONS, halves, strict=True):
        kept = _telling(*half, error, at_least=count)
        from_outputs.append(_interpolation(half[0], kept))
        gates = torch.cat([kept + gate * units for gate in range(4)])
        for kind, interpolation in (("ih", from_inputs), ("hh", from_outputs[-1])):
            weight, bias = f"weight_{kind}_{direction}", f"bias_{kind}_{direction}"
            weights |= {weight: weights[weight][gates] @ interpolation, bias: weights[bias][gates]}
    narrow = bilstm_layer(from_inputs.shape[1], count)
    narrow.load_state_dict(weights)
    return narrow, torch.block_diag(*from_outputs)


def _telling(products: Tensor, readers: Tensor, error: float, at_least: int = 1) -> Tensor:
    """Units chosen one by one, each explaining most of what the readers still miss."""
    kept: list[int] = []
    matters, left = _products(readers), products.clone()
    allowed, floor = error**2 * (matters * left).sum(), 1e-9 * left.max() + 1e-30
    for count in range(1, len(left) + 1):
        gains = (matters @ left * left).sum(dim=0) / (left.diag() + floor)
        gains[kept] = -torch.inf
        kept.append(unit := int(gains.argmax()))
        left -= left[unit].outer(left[unit]) / (left[unit, unit] + floor)
        if count >= at_least and count % _LANES == 0 and (matters * left).sum() <= allowed:
            break
    return torch.tensor(kept)


def _products(values: Tensor) -> Tensor:
    """Of each pair of units, summed over rows and steps."""
    steps = values.flatten(0, -2).double()
    return steps.T @ steps


def _interpolation(products: Tensor, kept: Tensor) -> Tensor:
    """(all units, kept units): each unit as a sum of the kept ones, by least squares."""
    return (products[:, kept] @ products[kept][:, kept].pinverse(1e-10)).float()


def _input_weights(lstm: nn.LSTM) -> Tensor:
    return torch.cat([lstm.get_parameter(f"weight_ih_{direction}") for direction in _DIRECTIONS])


def _keep_outputs(layer: Any, kept: Tensor) -> None:
    layer.weight, layer.bias = nn.Parameter(layer.weight[kept]), nn.Parameter(layer.bias[kept])


def _feed(layer: Any, interpolation: Tensor) -> None:
    layer.weight = nn.Parameter(layer.weight @ interpolation)
