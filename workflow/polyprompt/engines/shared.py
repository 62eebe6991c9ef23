"""The fast path: each shared prefix is computed once, and a finished row's slot goes to the next request."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np
import torch

from polyprompt.core.requests import Request
from polyprompt.engines.attention import (
    AdvanceRows,
    ExtendPrefix,
    Memory,
    StartRows,
    Step,
    attending_by_steps,
    close_gaps,
)
from polyprompt.engines.network import Budget
from polyprompt.engines.padded import rope_limit
from polyprompt.engines.rows import FIRST_ROOM, GROWTH, Ending, Row, add_sampling_noise, best_tokens
from polyprompt.engines.step_graphs import StepGraphs

# Plain softmax attention in every layer, with positions from `position_ids`. Each one has a test.
ARCHITECTURES = ("gemma", "gpt2", "llama", "mistral", "phi3", "qwen2", "qwen3")

# Enough prompt tokens in one pass to keep the matrix units busy; more only costs memory.
_PASS_TOKENS = {"cpu": 512, "cuda": 8192}
_MOST_ROWS = 512
# On a CPU only the tokens that a slot holds take up memory, so the slots may add up to so many budgets.
_SLOT_BUDGETS = 3


@dataclass
class Group:
    shared: int  # the length of the common prefix; each prompt keeps at least one token of its own
    requests: list[Request]
    known: int = 0  # how much of that prefix the group before it has too


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    length = min(len(first), len(second))
    differences = np.flatnonzero(np.asarray(first[:length]) != np.asarray(second[:length]))
    return int(differences[0]) if differences.size else length


def group_by_prefix(requests: Sequence[Request], least_saving: int) -> list[Group]:
    """Walks the prompts' prefix tree from its leaves.

    A branch becomes a group of its own, which decodes in its own batches, only where that saves
    `least_saving` tokens. Otherwise its requests stay with the branch above.
    """
    ordered = sorted(requests, key=lambda request: request.prompt.token_ids)
    depths = [
        common_length(left.prompt.token_ids[:-1], right.prompt.token_ids[:-1])
        for left, right in pairwise(ordered)
    ]
    groups: list[Group] = []
    path = [Group(0, [])]
    for request, depth in zip(ordered, [*depths, 0], strict=True):
        if depth > path[-1].shared:
            path.append(Group(depth, []))
        path[-1].requests.append(request)
        while path[-1].shared > depth:
            branch = path.pop()
            if depth > path[-1].shared:
                path.append(Group(depth, []))
            if (len(branch.requests) - 1) * (branch.shared - path[-1].shared) >= least_saving:
                groups.append(branch)
            else:
                path[-1].requests += branch.requests
    if path[0].requests:
        groups.append(path[0])
    previous: Sequence[int] = []
    for group in groups:
        first, last = (group.requests[end].prompt.token_ids[:-1] for end in (0, -1))
        group.shared = common_length(first, last)
        group.known, previous = common_length(previous, first[: group.shared]), first[: group.shared]
    return groups


def pass_tokens(network: Any) -> int:
    return _PASS_TOKENS.get(network.device.type, _PASS_TOKENS["cpu"])


def shared_length(config: Any) -> int:
    """The most tokens that a text may have on this path."""
    if config.model_type not in ARCHITECTURES:
        return 0
    return min(filter(None, (getattr(config, "sliding_window", None), rope_limit(config), sys.maxsize)))


def shared_room(network: Any, request: Request) -> int:
    """How many of the request's new tokens this path can give."""
    decoding = request.query.decoding
    if decoding.beams > 1 or decoding.repetition_penalty != 1:
        return 0
    return min(decoding.max_new_tokens, max(0, shared_length(network.config) - len(request.prompt.token_ids)))


def can_share(network: Any, request: Request) -> bool:
    """Whether this path can give all of them."""
    return shared_room(network, request) == request.query.decoding.max_new_tokens


class PackedNetwork:
    """Runs a network, within `attending_by_steps`, on one sequence with explicit positions."""

    def __init__(self, network: Any) -> None:
        self._network, self.device, self.dtype = network, network.device, network.dtype
        self.pass_tokens = pass_tokens(network)
        self.computed_tokens = 0

    def read_prefix(self, group: Group, memory: Memory, budget: Budget) -> None:
        memory.cut_prefix(group.known)
        for part in budget.passes(group.known, group.shared, self.pass_tokens):
            tokens = group.requests[0].prompt.token_ids[part]
            self.logits(
                ExtendPrefix(memory, [len(tokens)], self.device), tokens, range(part.start, part.stop), [0]
            )

    @torch.inference_mode()
    def logits(
        self, step: Step, tokens: Sequence[int], positions: Sequence[int], keep: Sequence[int]
    ) -> torch.Tensor:
        """At the places in `keep`, and only there."""
        self.computed_tokens += len(tokens)
        ids, places = (torch.tensor(part, device=self.device) for part in (tokens, positions))
        # A list, since a tensor would be moved to the first GPU and the last layer may be on another.
        return self._forward(step, ids, places, list(keep))

    def next_logits(
        self, memory: Memory, shared: int, tokens: torch.Tensor, held: torch.Tensor, width: int
    ) -> torch.Tensor:
        """After one more token in each of the first slots."""
        return self._forward(AdvanceRows(memory, held, width, self.dtype), tokens, shared + held, 0)

    def _forward(
        self, step: Step, tokens: torch.Tensor, positions: torch.Tensor, keep: list[int] | int
    ) -> torch.Tensor:
        logits: torch.Tensor = self._network(
            input_ids=tokens[None],
            position_ids=positions[None],
            logits_to_keep=keep,
            use_cache=False,
            step=step,
        ).logits[0]
        return logits


@dataclass(eq=False, kw_only=True)
class _Row(Row):
    request: Request
    expected: int = 0  # its tokens, as it took its slot
    held: int = 0  # its own tokens in memory, after the prefix

    def tokens(self, shared: int, factor: int = 1) -> int:
        """What it will hold, if it goes on for `factor` times as long as it is expected to."""
        more = min(self.left, factor * max(FIRST_ROOM, len(self.output)))
        return len(self.prompt) - shared + len(self.output) + more


_Finished = Iterator[list[tuple[Request, list[int]]]]


class SharedPrefixGenerator:
    def __init__(self, network: Any, ending: Ending, budget: Budget) -> None:
        self._network, self._ending, self._budget = network, ending, budget
        self.packed = PackedNetwork(network)
        self._on_cpu = network.device.type == "cpu"

    def generate(self, requests: Sequence[Request]) -> _Finished:
        """The requests must have one `batch_key`. An output ends at its `shared_room` at the latest."""
        # A group of its own costs some narrow decoding steps, each worth about 16 prompt tokens.
        least_saving = 16 * min(max(request.query.decoding.max_new_tokens for request in requests), 32)
        with attending_by_steps(self._network):
            memory = Memory()
            for group in group_by_prefix(requests, least_saving):
                yield from self._generate_group(group, memory)

    @torch.inference_mode()
    def _generate_group(self, group: Group, memory: Memory) -> _Finished:
        memory.reserve(0, 0)  # frees the last group's slots
        self.packed.read_prefix(group, memory, self._budget)
        yield from self._round(list(map(self._row, group.requests)), memory, group.shared)

    def _row(self, request: Request) -> _Row:
        limit, stop = shared_room(self._network, request), request.query.decoding.stop
        return _Row(request.prompt.token_ids, limit, stop, request.seed, request=request)

    def _size(self, rows: Sequence[_Row], shared: int) -> tuple[int, int]:
        """The number of slots, and the tokens in each. Memory that no further slot needs gives more room."""
        needs = [row.tokens(shared) for row in rows]
        least, total = max(needs), self._budget.tokens * (_SLOT_BUDGETS if self._on_cpu else 1)
        typical = max(sum(needs) // len(needs), least // 2) if self._on_cpu else least
        slots = self._budget.rows(typical, min(len(rows), _MOST_ROWS))
        return slots, max(least, min(max(row.tokens(shared, GROWTH) for row in rows), total // slots))

    def _round(self, rows: list[_Row], memory: Memory, shared: int) -> _Finished:
        """Rows that fill their slots, or the budget, go on together in larger ones, as soon as they make a batch."""
        # Longest first: running out of memory shows at once, and short rows make a short tail.
        waiting = deque(sorted(rows, key=lambda row: -row.tokens(shared)))
        longest = max(len(row.output) for row in rows)
        while waiting:
            slots, per_row = self._size(waiting, shared)
            memory.reserve(slots, per_row)
            graphs = StepGraphs(self._network, slots)
            active: list[_Row] = []
            longer: list[_Row] = []
            admits = True
            while admits or active:
                # Rows share only the cost of decoding, so a CPU takes on more as outputs prove long.
                usable = min(slots, max(4, 3 * longest, longest**2 // 2)) if self._on_cpu else slots
                new = self._fitting(islice(waiting, usable - len(active)), active, shared) if admits else []
                # Waiting for several free slots lets their prompts share a pass.
                fills_pass = sum(len(row.prompt) - shared for row in new) >= self.packed.pass_tokens
                if fills_pass or len(new) >= min((len(new) + len(active)) // 8 + 1, len(waiting) or 1):
                    stepped = self._start(waiting, active, len(new), memory, shared)
                else:
                    stepped = self._advance(active, memory, graphs, shared)
                longest = max(longest, *(len(row.output) for row in stepped))
                finished = [row for row in stepped if self._ending.reached(row)]
                full = self._outgrown([row for row in active if row not in finished], per_row)
                self._retire(active, {*finished, *full}, memory)
                longer += full
                admits = len(longer) < slots and self._suit(slots, waiting, shared)
                if finished:
                    yield [(row.request, row.output) for row in finished]
            del graphs  # they hold a GPU's memory
            if longer:
                yield from self._round(longer, memory, shared)

    def _suit(self, slots: int, waiting: Sequence[_Row], shared: int) -> bool:
        """Whether the next rows should take these slots, and not wait for smaller ones, twice as many."""
        if not waiting:
            return False
        return 2 * slots > min(len(waiting), _MOST_ROWS, self._budget.tokens // waiting[0].tokens(shared))

    def _fitting(self, candidates: Iterable[_Row], active: Sequence[_Row], shared: int) -> list[_Row]:
        """The first ones, as far as the budget has room. A single row always runs."""
        room = self._budget.tokens - sum(max(row.held, row.expected) for row in active)
        fitting: list[_Row] = []
        for row in candidates:
            room -= row.tokens(shared)
            if room < 0 and (active or fitting):
                break
            fitting.append(row)
        return fitting

    def _outgrown(self, rows: Sequence[_Row], per_row: int) -> list[_Row]:
        """Those whose next token has no room. The longest stay, since they cost most to read again."""
        rows = sorted(rows, key=lambda row: -row.held)
        totals = accumulate(min(row.held + 1, per_row) for row in rows)
        return [
            row
            for row, total in zip(rows, totals, strict=True)
            if row.held == per_row or (total > self._budget.tokens and row is not rows[0])
        ]

    @staticmethod
    def _retire(rows: list[_Row], leaving: set[_Row], memory: Memory) -> None:
        sources, targets = close_gaps(rows, leaving)
        memory.vacate(targets)
        memory.move(sources, targets, max((rows[slot].held for slot in targets), default=0))
        memory.vacate(range(len(rows), len(rows) + len(leaving)))

    def _start(
        self, waiting: deque[_Row], rows: list[_Row], most: int, memory: Memory, shared: int
    ) -> list[_Row]:
        new: list[_Row] = []
        tokens: list[int] = []
        positions: list[int] = []
        while len(new) < most and len(tokens) < self.packed.pass_tokens:
            new.append(row := waiting.popleft())
            own = [*row.prompt[shared:], *row.output]
            row.held, row.expected = len(own), row.tokens(shared)
            tokens += own
            positions += range(shared, shared + row.held)
        lengths = [row.held for row in new]
        last = [end - 1 for end in accumulate(lengths)]
        step = StartRows(memory, len(rows), lengths, self.packed.device)
        self._choose(new, self.packed.logits(step, tokens, positions, last))
        rows += new
        return new

    def _advance(self, rows: list[_Row], memory: Memory, graphs: StepGraphs, shared: int) -> list[_Row]:
        tokens, held = [row.output[-1] for row in rows], [row.held for row in rows]
        step = partial(self.packed.next_logits, memory, shared)
        width = graphs.width(max(held) + 1, memory.tokens)
        self._choose(rows, graphs.run(step, [torch.tensor(tokens), torch.tensor(held)], width))
        self.packed.computed_tokens += len(rows)
        for row in rows:
            row.held += 1
        return list(rows)

    @staticmethod
    def _choose(rows: Sequence[_Row], logits: torch.Tensor) -> None:
        seeds = [row.next_seed() for row in rows]
        scores = add_sampling_noise(logits, rows[0].request.query.decoding, seeds)
        for row, token in zip(rows, best_tokens(scores), strict=True):
            row.output.append(token)
