"""Linear layers whose weights are laid out once for oneDNN, where a plain layer does that at every call.

torch has these two operators for its compiler, and no public way that is as fast at a few dozen rows.
"""

import os
from collections import Counter
from typing import Any

import torch
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from polyprompt.engines.memory import drop_pages, keep_freed_blocks

# Their layers only call their linear parts. Others may read a weight, and a packed one cannot be read.
ARCHITECTURES = (
    *("bloom", "gemma", "gpt2", "llama", "mistral", "phi3", "qwen2", "qwen3"),
    *("m2m_100", "marian", "mbart", "mt5", "t5"),
)
_OPERATORS = ("_reorder_linear_weight", "_linear_pointwise")

# oneDNN and torch each keep the code made for the last 1,024 shapes, up to a gigabyte, though few shapes recur.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "32")


def linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """By oneDNN, with a packed or a plain weight. It has no gradient."""
    outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise.default(
        inputs.contiguous(), weight, bias, "none", [], ""
    )
    return outputs


class PackedLinear(torch.nn.Module):
    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None) -> None:
        super().__init__()
        # As a buffer it counts towards the network's size.
        self.weight = torch.nn.Buffer(torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous()))
        self.bias = None if bias is None else bias.detach()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return linear(inputs, self.weight, self.bias)


def suits_onednn(tensors: Any) -> bool:
    """Takes a tensor or a network."""
    return (
        (tensors.device.type, tensors.dtype) == ("cpu", torch.float32)
        and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        and all(hasattr(torch.ops.mkldnn, name) for name in _OPERATORS)
    )


def can_pack(network: Any) -> bool:
    return (
        network.config.model_type in ARCHITECTURES
        and not getattr(network.config, "slow_but_exact", False)  # such a Bloom slices its weights
        and suits_onednn(network)
    )


def packed(network: Any) -> Any:
    """The network, for inference alone. Where packing does not apply, it stays as it is."""
    if not can_pack(network):
        return network
    users = Counter(weight.data_ptr() for _, weight in network.named_parameters(remove_duplicate=False))
    # By name, so that each plain weight is freed as soon as it is packed.
    for name in [name for name, _ in network.named_modules()]:
        part = network.get_submodule(name)
        if type(part) in (torch.nn.Linear, Conv1D):
            weight = part.weight.T if isinstance(part, Conv1D) else part.weight
            network.set_submodule(name, PackedLinear(weight, part.bias))
            if users[weight.data_ptr()] == 1:
                drop_pages(part.weight)
        elif isinstance(part, NewGELUActivation):  # the same function, in one pass in place of eight
            network.set_submodule(name, torch.nn.GELU(approximate="tanh"))
    keep_freed_blocks()
    return network
