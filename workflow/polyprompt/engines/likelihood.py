"""The log-probabilities of a prompt's continuations. The prompt is computed once for all of them."""

import inspect
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import torch

from polyprompt.core.requests import Request
from polyprompt.engines.attention import Memory, ReadPrompts, attending_by_steps
from polyprompt.engines.network import Budget
from polyprompt.engines.padded import most_rows, padded, runs_alone
from polyprompt.engines.shared import PackedNetwork, group_by_prefix, shared_length

Tensor = torch.Tensor
_Scored = Iterator[list[tuple[Request, list[float]]]]

# A prefix of its own costs a group an extra pass and a half-empty one.
_LEAST_SAVING = 128
# A token's logits take up about as much memory as the keys and values of so many tokens.
_LOGITS_IN_TOKENS = 8


def score(network: Any, budget: Budget, requests: Sequence[Request]) -> _Scored:
    limit = shared_length(network.config)
    packed = [request for request in requests if _length(request) <= limit]
    others = [request for request in requests if _length(request) > limit]
    yield from budget.run(packed, lambda waiting: _packed(network, budget, waiting))
    yield from budget.run(others, lambda waiting: _padded(network, budget, waiting))


def _length(request: Request) -> int:
    """Of the longest text that is fed, which lacks its last token."""
    return len(request.prompt.token_ids) + max(map(len, request.prompt.continuation_ids)) - 1


def _sums(
    requests: Sequence[Request], logits: Tensor, lines: Sequence[int]
) -> list[tuple[Request, list[float]]]:
    """`lines` names the logits that predict each token of each continuation in turn."""
    tokens = [token for request in requests for token in chain(*request.prompt.continuation_ids)]
    values = iter(logits.log_softmax(1, dtype=torch.float32)[list(lines), tokens].tolist())
    return [(r, [sum(next(values) for _ in ids) for ids in r.prompt.continuation_ids]) for r in requests]


def _packed(network: Any, budget: Budget, requests: Sequence[Request]) -> _Scored:
    """Continuations follow their prompt in one sequence, and none sees another."""
    packed, memory = PackedNetwork(network), Memory()
    with attending_by_steps(network):
        for group in group_by_prefix(requests, _LEAST_SAVING):

            def tokens(request: Request, shared: int = group.shared) -> int:
                fed = sum(len(ids) - 1 for ids in request.prompt.continuation_ids)
                return len(request.prompt.token_ids) - shared + _LOGITS_IN_TOKENS * (fed + 1)

            packed.read_prefix(group, memory, budget)
            for batch in budget.batches(group.requests, tokens, len(requests), 2 * packed.pass_tokens):
                yield _packed_batch(packed, memory, group.shared, batch)


def _packed_batch(
    packed: PackedNetwork, memory: Memory, shared: int, requests: Sequence[Request]
) -> list[tuple[Request, list[float]]]:
    tokens: list[int] = []
    positions: list[int] = []
    branches: list[int] = []
    keep: list[int] = []
    lengths, lines = [], []
    for request in requests:
        prompt, before, first = request.prompt.token_ids, len(tokens), len(keep)
        tokens += prompt[shared:]
        positions += range(shared, len(prompt))
        branches += [0] * (len(prompt) - shared)
        keep.append(len(tokens) - 1)
        for branch, (*fed, _) in enumerate(request.prompt.continuation_ids, start=1):
            lines += [first, *range(len(keep), len(keep) + len(fed))]
            keep += range(len(tokens), len(tokens) + len(fed))
            tokens += fed
            positions += range(len(prompt), len(prompt) + len(fed))
            branches += [branch] * len(fed)
        lengths.append(len(tokens) - before)
    step = ReadPrompts(memory, lengths, packed.device, branches)
    return _sums(requests, packed.logits(step, tokens, positions, keep), lines)


def _padded(network: Any, budget: Budget, requests: Sequence[Request]) -> _Scored:
    """It is right for any architecture."""

    def tokens(request: Request) -> int:
        options = request.prompt.continuation_ids
        return len(options) * (_length(request) + _LOGITS_IN_TOKENS * max(map(len, options)))

    is_alone = runs_alone(network.config)
    for batch in budget.batches(requests, tokens, 1 if is_alone else most_rows(network)):
        with torch.inference_mode():
            scored = None if is_alone else _from_cache(network, batch)
            scored = scored or [_option_by_option(network, request) for request in batch]
        yield scored


def _from_cache(network: Any, requests: Sequence[Request]) -> list[tuple[Request, list[float]]] | None:
    """One pass reads the prompts, and one their continuations. None if the model gives no cache to go on from."""
    is_split, device = network.config.is_encoder_decoder, network.device
    ids, mask = (part.to(device) for part in padded([r.prompt.token_ids for r in requests], at_end=is_split))
    if is_split:
        start = torch.full_like(ids[:, :1], network.generation_config.decoder_start_token_id)
        encoded = network.get_encoder()(input_ids=ids, attention_mask=mask)
        first = network(encoder_outputs=encoded, attention_mask=mask, decoder_input_ids=start, use_cache=True)
    else:
        first = _causal(network, ids, mask, 1, use_cache=True)
    logits, lines = first.logits[:, -1], []
    owners: list[int] = []
    options = [(row, option) for row, r in enumerate(requests) for option in r.prompt.continuation_ids]
    fed = [option[:-1] for _, option in options if len(option) > 1]
    width = max(map(len, fed), default=0)
    for row, option in options:
        after = len(requests) + len(owners) * width
        lines += [row, *range(after, after + len(option) - 1)]
        owners += [row] * (len(option) > 1)
    if fed:
        if (cache := getattr(first, "cache", None)) is None:
            return None
        rows = torch.tensor(owners, device=device)
        cache.reorder_cache(rows)
        ids, own_mask = (part.to(device) for part in padded(fed, at_end=True))
        if is_split:
            encoded.last_hidden_state = encoded.last_hidden_state[owners]
            rest = network(
                encoder_outputs=encoded, attention_mask=mask[rows], decoder_input_ids=ids, cache=cache
            )
        else:
            rest = _causal(network, ids, torch.cat([mask[rows], own_mask], 1), width, cache=cache)
        logits = torch.cat([logits, rest.logits.flatten(0, 1)])
    return _sums(requests, logits, lines)


def _option_by_option(network: Any, request: Request) -> tuple[Request, list[float]]:
    logits = []
    for option in request.prompt.continuation_ids:
        ids = torch.tensor([[*request.prompt.token_ids, *option[:-1]]], device=network.device)
        output = _causal(network, ids, torch.ones_like(ids), len(option), use_cache=False)
        logits.append(output.logits[0, -len(option) :])
    return _sums([request], torch.cat(logits), range(sum(map(len, logits))))[0]


def _causal(network: Any, ids: Tensor, mask: Tensor, keep: int, **options: Any) -> Any:
    """As in `generate`, a model gets only those further inputs that it names."""
    further = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :], "logits_to_keep": keep}
    named = inspect.signature(network.forward).parameters
    options |= {name: value for name, value in further.items() if name in named}
    return network(input_ids=ids, attention_mask=mask, **options)
