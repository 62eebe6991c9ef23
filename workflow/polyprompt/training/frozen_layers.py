"""On a CPU, runs the frozen linear layers through oneDNN, which can be twice as fast as the default."""

from functools import partial
from typing import Any

import torch

from polyprompt.engines.memory import keep_freed_blocks
from polyprompt.engines.packed_weights import can_pack, linear


class _FrozenLinear(torch.autograd.Function):
    """The weight stays plain: packed for both directions, it would take twice the memory."""

    @staticmethod
    def forward(
        context: Any, weight: torch.Tensor, bias: torch.Tensor | None, inputs: torch.Tensor
    ) -> torch.Tensor:
        context.weight = weight
        return linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[None, None, torch.Tensor]:
        return None, None, linear(gradient, context.weight.T, None)


def speed_up_frozen_layers(network: Any) -> None:
    if not can_pack(network):
        return
    for part in network.modules():
        if type(part) is torch.nn.Linear and not any(one.requires_grad for one in part.parameters()):
            part.forward = partial(_FrozenLinear.apply, part.weight, part.bias)  # type: ignore[method-assign]
    keep_freed_blocks()
