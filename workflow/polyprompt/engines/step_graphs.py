"""Replays decoding steps as CUDA graphs. Python takes several times as long to start a step's kernels as they run."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from polyprompt.engines.memory import rounded_up
from polyprompt.engines.padded import rope_limit

Tensor = torch.Tensor

# cuBLAS has far slower kernels for widths that this does not divide.
ALIGNMENT = 16


def can_record(network: Any) -> bool:
    """A graph holds one GPU's kernels, and no choice that Python makes from their results."""
    devices = {parameter.device for parameter in network.parameters()}
    chooses = network.config.model_type == "nllb-moe" or rope_limit(network.config) is not None
    return len(devices) == 1 and network.device.type == "cuda" and not chooses


class StepGraphs:
    """A graph holds addresses, so these last only as long as the slots that the steps use."""

    def __init__(self, network: Any, slots: int) -> None:
        self._device, self._slots, self._records = network.device, slots, can_record(network)
        self._inputs: dict[Any, list[Tensor]] = {}
        self._replays: dict[Any, Callable[[], None]] = {}
        self._outputs: dict[int, Tensor] = {}
        self._pool: Any = None

    def width(self, tokens: int, most: int) -> int:
        """How many of a slot's `most` tokens a step reads. Few widths make few graphs."""
        if self._records:
            return min(most, rounded_up(tokens, max(4 * ALIGNMENT, 2 ** tokens.bit_length() // 4)))
        return tokens if self._device.type == "cpu" else rounded_up(tokens, ALIGNMENT)

    def run(self, step: Callable[..., Tensor], inputs: Sequence[Tensor], width: int) -> Tensor:
        """`step(*inputs, width)`, whose result holds until the next call.

        Inputs and result have a line for each row. A line of zeros must do no harm in a free slot.
        """
        if not self._records:
            return step(*(part.to(self._device) for part in inputs), width)
        count = len(inputs[0])
        rows = min(self._slots, max(ALIGNMENT, 2 ** (count - 1).bit_length()))
        inputs = [torch.cat([part, part.new_zeros(rows - count, *part.shape[1:])]) for part in inputs]
        key = (width, *(part.shape for part in inputs))
        # The first use loads the kernels, and may be the only one.
        if key not in self._inputs:
            self._inputs[key] = [part.to(self._device) for part in inputs]
            output = step(*self._inputs[key], width)
            self._outputs.setdefault(rows, output)
            return output[:count]
        for held, part in zip(self._inputs[key], inputs, strict=True):
            held.copy_(part)
        if key not in self._replays:
            held_inputs, output = self._inputs[key], self._outputs[rows]
            self._replays[key] = self._record(lambda: output.copy_(step(*held_inputs, width)))
        self._replays[key]()
        return self._outputs[rows][:count]

    def _record(self, work: Callable[[], object]) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self._pool):
            work()
        self._pool = graph.pool()
        return graph.replay
