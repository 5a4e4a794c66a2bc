"""What a trained network's layers are given and answer, a few rows at a time."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

from torch import Tensor, nn

from creepage.core.samples import Floats
from creepage.learn.networks.loop import answers


def watch(
    network: nn.Module,
    rows: Floats,
    layers: Iterable[nn.Module],
    note: Callable[[nn.Module, Tensor, Any], None],
) -> None:
    with ExitStack() as hooks:
        for layer in layers:
            hook = layer.register_forward_hook(lambda own, given, out: note(own, given[0], out))
            hooks.enter_context(hook)
        answers(network, rows)


def summed(
    network: nn.Module,
    rows: Floats,
    layers: Iterable[nn.Module],
    measure: Callable[[nn.Module, Tensor, Any], Tensor],
) -> dict[nn.Module, Tensor]:
    sums: dict[nn.Module, Tensor] = {}

    def add(layer: nn.Module, given: Tensor, answered: Any) -> None:
        sums[layer] = measure(layer, given, answered) + sums.get(layer, 0)

    watch(network, rows, layers, add)
    return sums
