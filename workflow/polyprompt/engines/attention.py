"""Attention over a prefix that a batch shares, plus each row's own tokens.

The prefix's keys and values exist once, however many rows read them. The model runs on one packed
sequence with explicit positions, so no padding token is ever computed. transformers calls
`attend` in each layer and hands it the `step` that the forward pass was given.
"""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import torch
import transformers
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import pad, scaled_dot_product_attention

from polyprompt.engines.held_tokens import first_tokens, held_tokens, products
from polyprompt.engines.memory import drop_pages, return_freed_memory, rounded_up, untouched_zeros
from polyprompt.engines.packed_weights import linear, suits_onednn
from polyprompt.engines.step_graphs import ALIGNMENT

_IMPLEMENTATION = "polyprompt_shared_prefix"
# Short rows are read together under a mask, since a call for each would cost more than its work.
_SPAN_TOKENS = {"cpu": 256, "cuda": 1024}
# A CPU holds the scores of so many tokens at a time, and of fewer where the text is long.
_BLOCK_TOKENS, _BLOCK_SCORES = 256, 2**22

Tensor = torch.Tensor


class Memory:
    """Keys stacked on values, by layer: prefix (2, heads, tokens, size), rows (2, slots, heads, ...)."""

    def __init__(self) -> None:
        self.prefix: dict[int, Tensor] = {}
        self._rows: dict[int, Tensor] = {}
        self._slots = self.tokens = 0

    def reserve(self, slots: int, tokens: int) -> None:
        self._rows, self._slots, self.tokens = {}, slots, rounded_up(tokens, ALIGNMENT)
        return_freed_memory()

    def rows(self, layer: int, key: Tensor) -> Tensor:
        # Made on first use, on the device that holds this layer. Zeros, since a masked NaN stays NaN.
        if layer not in self._rows:
            self._rows[layer] = untouched_zeros(key, 2, self._slots, key.shape[0], self.tokens, key.shape[2])
        return self._rows[layer]

    def prefix_of(self, layer: int, key: Tensor) -> Tensor:
        return self.prefix.get(layer, key.new_zeros(2, key.shape[0], 0, key.shape[2]))

    def cut_prefix(self, length: int) -> None:
        self.prefix = {layer: held[:, :, :length] for layer, held in self.prefix.items()}

    def move(self, sources: list[int], targets: list[int], length: int) -> None:
        if not sources:
            return
        devices = {held.device for held in self._rows.values()}
        slots = {device: torch.tensor([sources, targets], device=device).unbind() for device in devices}
        for held in self._rows.values():
            old, new = slots[held.device]
            held[:, new, :, :length] = held[:, old, :, :length]

    def vacate(self, slots: Sequence[int]) -> None:
        """A CPU gets their memory back."""
        for held in self._rows.values():
            for slot in slots if held.is_cpu else ():
                drop_pages(held[0, slot])
                drop_pages(held[1, slot])


def close_gaps(rows: list[Any], leaving: Container[Any]) -> tuple[list[int], list[int]]:
    """The last rows take the slots of those that leave. Returns the slots that they had, and their new ones."""
    staying = [slot for slot, row in enumerate(rows) if row not in leaving]
    sources = [slot for slot in staying if slot >= len(staying)]
    targets = [slot for slot, row in enumerate(rows[: len(staying)]) if row in leaving]
    for source, target in zip(sources, targets, strict=True):
        rows[target] = rows[source]
    del rows[len(staying) :]
    return sources, targets


class Places:
    """Where each token of a pass goes."""

    def __init__(self, slots: Tensor, tokens: Tensor) -> None:
        self._slots, self._tokens = slots, tokens
        self._lines: Tensor | None = None

    @classmethod
    def of_prompts(cls, first_slot: int, lengths: Sequence[int], device: torch.device) -> "Places":
        counts = torch.tensor(lengths)
        rows = torch.repeat_interleave(counts)
        tokens = torch.arange(len(rows)) - (counts.cumsum(0) - counts)[rows]
        return cls((rows + first_slot).to(device), tokens.to(device))

    @classmethod
    def of_step(cls, tokens: Tensor) -> "Places":
        """`tokens` has a line for each of the first slots."""
        slots = torch.arange(len(tokens), device=tokens.device)[:, None].expand_as(tokens)
        return cls(slots.flatten(), tokens.flatten())

    def write(self, held: Tensor, key: Tensor, value: Tensor) -> None:
        """The keys and values are (heads, tokens, size)."""
        if self._lines is None:  # every layer has the same shape
            _, slots, heads, tokens, _ = held.shape
            side, head = (torch.arange(count, device=self._slots.device) for count in (2, heads))
            starts = (side[:, None, None] * slots * heads + head[:, None]) * tokens
            self._lines = (starts + self._slots * heads * tokens + self._tokens).flatten()
        held.flatten(0, 3).index_copy_(
            0, self._lines.to(held.device), torch.stack([key, value]).flatten(0, 2)
        )


class Step(Protocol):
    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Takes and returns tensors of shape (batch, heads, tokens, size)."""
        ...


class _Span(NamedTuple):
    """Neighbouring tokens that one call of a kernel reads."""

    length: int
    visible: Tensor | None = None  # by default each token sees those before it


def _spans(lengths: Sequence[int], branches: Sequence[int], device: torch.device) -> list[_Span]:
    most, spans, start = _SPAN_TOKENS.get(device.type, 0), [], 0
    groups: list[list[int]] = []
    for length in lengths:
        if groups and sum(groups[-1]) + length <= most:
            groups[-1].append(length)
        else:
            groups.append([length])
    for group in groups:
        own, start, visible = branches[start : start + sum(group)], start + sum(group), None
        if len(group) > 1 or any(own):
            row, branch = torch.repeat_interleave(torch.tensor(group)), torch.tensor(own or [0])
            on_path = (branch == 0) | (branch[:, None] == branch)
            visible = ((row[:, None] == row) & on_path).tril().to(device)
        spans.append(_Span(sum(group), visible))
    return spans


def _joined(query: Tensor, prefix: Tensor, own: Tensor, spans: Sequence[_Span], scale: float) -> Tensor:
    """Each span attends to a copy of the prefix followed by its own tokens. It works on any device."""
    outputs, lengths = [], [span.length for span in spans]
    for span, queries, tokens in zip(spans, query.split(lengths, 1), own.split(lengths, 2), strict=True):
        seen = torch.cat([prefix, tokens], dim=2) if prefix.shape[2] else tokens
        key, value = seen[:, :, None].expand(-1, -1, len(query) // own.shape[1], -1, -1).flatten(1, 2)
        mask = (
            causal_lower_right(span.length, key.shape[1])
            if span.visible is None
            else pad(span.visible.to(query.device), (prefix.shape[2], 0), value=True)
        )
        outputs.append(
            scaled_dot_product_attention(queries[None], key[None], value[None], mask, scale=scale)[0]
        )
    return torch.cat(outputs, dim=1)


def _by_products(query: Tensor, prefix: Tensor, own: Tensor, spans: Sequence[_Span], scale: float) -> Tensor:
    """The same through oneDNN. torch's fused kernel multiplies at half that speed on some processors."""
    grouped, start = (query * scale).unflatten(0, (own.shape[1], -1)), 0
    output = torch.empty_like(grouped)
    for span in spans:
        seen = torch.cat([prefix, own[:, :, start : start + span.length]], dim=2)
        size = min(_BLOCK_TOKENS, max(1, _BLOCK_SCORES // (grouped.shape[1] * seen.shape[2])))
        # The widest first, so that the others fit the memory that it frees.
        for first in reversed(range(0, span.length, size)):
            last = min(first + size, span.length)
            if span.visible is None:
                hidden = torch.full((last - first, last - first), -torch.inf).triu(1)
            else:
                hidden = torch.where(span.visible[first:last, :last], 0.0, -torch.inf)
            block = slice(start + first, start + last)
            for head, (keys, values) in enumerate(seen[:, :, : prefix.shape[2] + last].unbind(1)):
                scores = linear(grouped[head, :, block], keys, None)
                scores[:, :, -hidden.shape[1] :].add_(hidden)
                output[head, :, block] = linear(torch.softmax(scores, 2, out=scores), values.T, None)
        start += span.length
    return output.flatten(0, 1)


class ReadPrompts:
    """Reads the rest of several prompts, and keeps nothing of them.

    `branches` has a number for each token, which sees only those of its own branch and of branch 0.
    """

    def __init__(
        self, memory: Memory, lengths: Sequence[int], device: torch.device, branches: Sequence[int] = ()
    ) -> None:
        self._memory, self._spans = memory, _spans(lengths, branches, device)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        prefix, own = self._memory.prefix_of(layer, key[0]), torch.cat([key, value])
        self._keep(layer, prefix, own)
        read = _by_products if suits_onednn(query) else _joined
        return read(query[0], prefix, own, self._spans, scale)[None]

    def _keep(self, layer: int, prefix: Tensor, own: Tensor) -> None:
        pass


class ExtendPrefix(ReadPrompts):
    def _keep(self, layer: int, prefix: Tensor, own: Tensor) -> None:
        self._memory.prefix[layer] = torch.cat([prefix, own], dim=2)


class StartRows(ReadPrompts):
    """Reads them into neighbouring slots."""

    def __init__(self, memory: Memory, first_slot: int, lengths: Sequence[int], device: torch.device) -> None:
        super().__init__(memory, lengths, device)
        self._places = Places.of_prompts(first_slot, lengths, device)

    def _keep(self, layer: int, prefix: Tensor, own: Tensor) -> None:
        self._places.write(self._memory.rows(layer, own[0]), own[0], own[1])


class AdvanceRows:
    """Feeds one token to each of the first slots, which already `hold` fewer tokens than `width`."""

    def __init__(self, memory: Memory, hold: Tensor, width: int, dtype: torch.dtype) -> None:
        self._memory, self._places = memory, Places.of_step(hold[:, None])
        self._own = held_tokens(first_tokens(hold + 1, width), dtype)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        _, heads, count, size = key.shape
        prefix, rows = self._memory.prefix.get(layer), self._memory.rows(layer, key[0])
        self._places.write(rows, key[0], value[0])
        # Query heads that share a key head sit side by side: (rows, heads, group, size).
        grouped = query[0].transpose(0, 1).reshape(count, heads, -1, size)
        scores = self._own.scores(grouped, rows[0])
        if prefix is None:
            output = self._own.mix(scores.mul_(scale).softmax(3).to(query.dtype), rows[1])
        else:
            on_prefix = products(grouped.transpose(0, 1).flatten(1, 2), prefix[0]).unflatten(1, (count, -1))
            weights = torch.cat([on_prefix.transpose(0, 1), scores], dim=3).mul_(scale).softmax(3)
            for_prefix, for_own = (
                part.to(query.dtype) for part in weights.tensor_split([prefix.shape[2]], 3)
            )
            output = (for_prefix.transpose(0, 1).flatten(1, 2) @ prefix[1]).unflatten(1, (count, -1))
            output = self._own.mix(for_own, rows[1]) + output.transpose(0, 1)
        return output.flatten(1, 2).transpose(0, 1)[None]


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: None,
    *,
    step: Step,
    scaling: float,
    **_: Any,
) -> tuple[Tensor, None]:
    return step.attend(module.layer_idx, query, key, value, scaling).transpose(1, 2), None


transformers.AttentionInterface.register(_IMPLEMENTATION, attend)


@contextmanager
def attending_by_steps(network: Any, implementation: str = _IMPLEMENTATION) -> Iterator[None]:
    """Within it, each forward pass needs a `step`, unless another implementation is named."""
    original = network.config._attn_implementation
    network.set_attn_implementation(implementation)
    try:
        yield
    finally:
        network.set_attn_implementation(original)
