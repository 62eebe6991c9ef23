"""Feeds a model its prompts and finished outputs again, in batches, and marks the steps of generation.

An output of N tokens took N steps: one at the last prompt position (for an encoder-decoder, at the
decoder's start token), and one at each output token but the last, which was never fed back.
Hooks read what happened at those steps, and reduce it on the device that computed it.
"""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from polyprompt.activations.modules import ADVICE
from polyprompt.core.errors import UserError
from polyprompt.core.requests import Decoding, Prompt, Query, Request
from polyprompt.engines.attention import ExtendPrefix, Memory, ReadPrompts, Step, attending_by_steps
from polyprompt.engines.long_context import by_scaling
from polyprompt.engines.memory import map_large_blocks_apart
from polyprompt.engines.network import Budget, token_budget
from polyprompt.engines.padded import rope_limit
from polyprompt.engines.shared import can_share, group_by_prefix
from polyprompt.models.checkpoint import LongContext

Pair = tuple[Sequence[int], Sequence[int]]
Result = TypeVar("Result")

# Enough tokens in one pass to keep the matrix units busy; more only costs memory.
_PASS_TOKENS = {"cpu": 1024, "cuda": 8192}
# A prefix of its own costs a group an extra pass and a half-empty one.
_LEAST_SAVING = 256


@dataclass(frozen=True)
class Pass:
    """One forward pass, yet to be run. It stops at the final norm, so it computes no logits."""

    run: Callable[[], torch.Tensor]
    tokens: int  # padding included
    places: torch.Tensor  # where among those tokens the steps are, row after row
    steps: list[int]  # of each row


_Batches = Iterator[tuple[Sequence[Request], list[Pass]]]


@cache
def _query(steps: int) -> Query:
    return Query((), Decoding(max_new_tokens=steps))


def _request(index: int, pair: Pair) -> Request:
    """The request that gave this output, since the engine's grouping works on those."""
    prompt, output = pair
    ids = prompt if isinstance(prompt, array) else array("i", prompt)
    return Request(f"{index:x}", _query(len(output)), Prompt("", ids))


def _index(request: Request) -> int:
    return int(request.key, 16)


def _length(request: Request, shared: int = 0) -> int:
    return len(request.prompt.token_ids) - shared + request.query.decoding.max_new_tokens - 1


class Replay:
    def __init__(self, network: Any, scaling: LongContext | None = None) -> None:
        self._network, self._scaling = network, scaling
        map_large_blocks_apart()
        self.budget = Budget(min(token_budget(network), _PASS_TOKENS.get(network.device.type, 1024)))

    def observe(
        self, pairs: Mapping[int, Pair], observer: Callable[[Pass], Result]
    ) -> Iterator[tuple[list[int], list[Result]]]:
        """Yields each finished batch: its keys in `pairs`, and what `observer` made of its passes.

        No output may be empty. Nothing is yielded of a batch that ran out of memory.
        """

        def attempt(
            batches: Callable[[Mapping[int, Pair], list[Request]], _Batches], waiting: list[Request]
        ) -> Iterator[list[tuple[Request, list[Result]]]]:
            for batch, passes in batches(pairs, waiting):
                results = [observer(one) for one in passes]
                yield [(request, results) for request in batch]

        for indices in by_scaling(self._network, self._scaling, pairs, lambda index: len(pairs[index][0])):
            sharing: list[Request] = []
            others: list[Request] = []
            for index in indices:
                request = _request(index, pairs[index])
                (sharing if can_share(self._network, request) else others).append(request)
            for requests, batches in ((sharing, self._packed_batches), (others, self._padded_batches)):
                for finished in self.budget.run(requests, partial(attempt, batches)):
                    yield [_index(request) for request, _ in finished], finished[0][1]

    def trial(self) -> Pass:
        """The smallest pass that shows the shapes of what a network computes."""
        return self._padded([([0], [0, 0])])

    def _packed_batches(self, pairs: Mapping[int, Pair], requests: list[Request]) -> _Batches:
        """Each shared prefix is computed once, and no padding at all."""
        memory = Memory()
        for group in group_by_prefix(requests, _LEAST_SAVING):
            memory.cut_prefix(group.known)
            for part in self.budget.passes(group.known, group.shared, self.budget.tokens):
                tokens = group.requests[0].prompt.token_ids[part]
                step = ExtendPrefix(memory, [len(tokens)], self._network.device)
                self._run_packed(step, tokens, range(part.start, part.stop))
            for batch in self.budget.batches(
                group.requests, partial(_length, shared=group.shared), len(requests)
            ):
                yield batch, [self._packed([pairs[_index(r)] for r in batch], memory, group.shared)]

    def _packed(self, rows: Sequence[Pair], memory: Memory, shared: int) -> Pass:
        tokens: list[int] = []
        positions: list[int] = []
        places: list[int] = []
        lengths = []
        for prompt, output in rows:
            own = [*prompt[shared:], *output[:-1]]
            tokens += own
            positions += range(shared, shared + len(own))
            places += range(len(tokens) - len(output), len(tokens))
            lengths.append(len(own))
        run = partial(self._run_packed, ReadPrompts(memory, lengths, self._network.device), tokens, positions)
        return Pass(run, len(tokens), self._tensor(places), [len(output) for _, output in rows])

    @torch.inference_mode()
    def _run_packed(self, step: Step, tokens: Sequence[int], positions: Sequence[int]) -> torch.Tensor:
        with attending_by_steps(self._network):
            return self._network.base_model(
                input_ids=self._tensor(tokens)[None],
                position_ids=self._tensor(positions)[None],
                use_cache=False,
                step=step,
            ).last_hidden_state

    def _padded_batches(self, pairs: Mapping[int, Pair], requests: list[Request]) -> _Batches:
        # Beyond this limit rotary embeddings change for the whole batch, and for all earlier positions.
        limit = rope_limit(self._network.config)
        for batch in self.budget.batches(requests, _length, len(requests) if limit is None else 1):
            rows = [pairs[_index(request)] for request in batch]
            prompt, output = rows[0]
            if limit is not None and 0 < (before := limit - len(prompt) + 1) < len(output):
                # The first steps were taken while the text was still within the limit.
                parts = [(prompt, output[:before]), ([*prompt, *output[:before]], output[before:])]
                yield batch, [self._padded([part]) for part in parts]
            else:
                yield batch, [self._padded(rows)]

    def _padded(self, rows: Sequence[Pair]) -> Pass:
        if self._network.config.is_encoder_decoder:
            start = self._network.generation_config.decoder_start_token_id
            fed = [[start, *output[:-1]] for _, output in rows]
            run = partial(self._run_encoder_decoder, [prompt for prompt, _ in rows], fed)
        else:
            fed = [[*prompt, *output[:-1]] for prompt, output in rows]
            run = partial(self._run_causal, fed)
        steps, width = [len(output) for _, output in rows], max(map(len, fed))
        ends = [row * width + len(tokens) for row, tokens in enumerate(fed)]
        places = [place for end, count in zip(ends, steps, strict=True) for place in range(end - count, end)]
        return Pass(run, len(rows) * width, self._tensor(places), steps)

    @torch.inference_mode()
    def _run_causal(self, rows: Sequence[Sequence[int]]) -> torch.Tensor:
        return self._network.base_model(**self._inputs(rows), use_cache=False).last_hidden_state

    @torch.inference_mode()
    def _run_encoder_decoder(
        self, prompts: Sequence[Sequence[int]], rows: Sequence[Sequence[int]]
    ) -> torch.Tensor:
        inputs = self._inputs(prompts)
        return self._network.get_decoder()(
            **self._inputs(rows),
            encoder_hidden_states=self._network.get_encoder()(**inputs).last_hidden_state,
            encoder_attention_mask=inputs["attention_mask"],
            use_cache=False,
        ).last_hidden_state

    def _inputs(self, rows: Sequence[Sequence[int]]) -> dict[str, torch.Tensor]:
        """Padded on the right, so that every token keeps the position that it has alone."""
        ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=-1)
        ids = ids.to(self._network.device)
        return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}

    def _tensor(self, values: Sequence[int]) -> torch.Tensor:
        return torch.tensor(values, device=self._network.device)


def _at_steps(values: torch.Tensor, forward: Pass) -> torch.Tensor:
    return values.flatten(0, -2)[forward.places.to(values.device)]


def count_active(modules: Mapping[str, Any], forward: Pass) -> tuple[np.ndarray, np.ndarray]:
    """How often each unit was above 0 (layers x width), and the sum of that for each row."""
    by_unit: dict[str, torch.Tensor] = {}
    by_step: list[torch.Tensor] = []

    def refuse(name: str) -> UserError:
        return UserError(
            f"module {name} does not give one vector per token, as wide as in the other layers. {ADVICE}"
        )

    def hook(name: str, module: Any, inputs: Any, output: Any) -> None:
        if name in by_unit or not torch.is_tensor(output) or output.shape[:-1].numel() != forward.tokens:
            raise refuse(name)
        active = _at_steps(output, forward) > 0
        by_unit[name] = active.sum(0, dtype=torch.int32)
        by_step.append(active.sum(1, dtype=torch.int32))

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(hook, name)))
        forward.run()
    for name in modules:
        if name not in by_unit or by_unit[name].shape != next(iter(by_unit.values())).shape:
            raise refuse(name)
    # Layers may sit on different devices, so they meet only here.
    matrix = torch.stack([by_unit[name].cpu() for name in modules])
    per_step = torch.stack([sums.cpu() for sums in by_step]).sum(0)
    return matrix.numpy(), np.array([int(row.sum()) for row in per_step.split(forward.steps)], np.int64)


def final_states(forward: Pass) -> np.ndarray:
    """The last layer's state after the final norm, at each step."""
    return _at_steps(forward.run(), forward).float().cpu().numpy()
