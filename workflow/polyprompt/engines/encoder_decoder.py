"""The fast path of encoder-decoders: a finished row's slot goes to the next one, with or without beams.

A row's beams share its source, and its slot: the token of beam `b` at step `t` lies at `t * beams + b`.
Each beam sees only its own forebears there, so nothing is copied when beams change places.
"""

from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

import torch
import transformers

from polyprompt.core.requests import Decoding
from polyprompt.engines.attention import Memory, Places, attending_by_steps, close_gaps
from polyprompt.engines.held_tokens import first_tokens, held_tokens
from polyprompt.engines.network import Budget
from polyprompt.engines.padded import PaddedGenerator, padded
from polyprompt.engines.rows import GROWTH, Ending, Row
from polyprompt.engines.search import Chooser, Opening, Search
from polyprompt.engines.shared import pass_tokens
from polyprompt.engines.step_graphs import StepGraphs

Work = TypeVar("Work")
Tensor = torch.Tensor

# Each one has a test. The first two have relative positions, and the others a table.
_RELATIVE = ("t5", "mt5")
ARCHITECTURES = (*_RELATIVE, "m2m_100", "nllb-moe", "mbart", "marian")

# More rows than these gain little, and cost memory. Beam search takes half as many.
_MOST_ROWS = {"cpu": 48, "cuda": 512}
# On a CPU, room that no output reaches takes up no memory, and a row that lacks room must begin anew.
_BUDGETS_OF_ROOM = {"cpu": 1.5}


def most_rows(network: Any) -> int:
    return _MOST_ROWS.get(network.device.type, _MOST_ROWS["cpu"])


def generator_for(
    network: Any, decoding: Decoding, ending: Ending, budget: Budget, opening: Opening | None = None
) -> "EncoderDecoderGenerator | PaddedGenerator":
    """For all that the shared path of causal models does not take."""
    if network.config.model_type not in ARCHITECTURES:
        return PaddedGenerator(network, decoding, ending, budget)
    opening = opening or Opening(network.generation_config.decoder_start_token_id)
    return EncoderDecoderGenerator(network, decoding, ending, budget, opening)


class _Unkept(transformers.DynamicLayer):
    """Keeps nothing. As part of a cache it only tells a layer whether to project a source."""

    def __init__(self) -> None:
        super().__init__()
        self.keys = self.values = torch.empty(1, 1, 0, 1)

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        return keys, values


class _Batch:
    """What the rows in the first slots hold."""

    def __init__(self, network: Any, slots: int, source: int, room: int, beams: int) -> None:
        self.searches: list[Search] = []
        self.sources, self.outputs, self.beams = Memory(), Memory(), beams
        self.sources.reserve(slots, source)
        self.outputs.reserve(slots, room * beams)
        self.graphs, self.dtype = StepGraphs(network, slots), network.dtype
        self.biases = _biases(network, room)
        self._hidden = torch.ones(slots, beams, self.outputs.tokens, dtype=torch.bool)

    def hidden(self, steps: Tensor) -> Tensor:
        """What each beam does not see at this step."""
        slots, beams = torch.arange(len(steps))[:, None], torch.arange(self.beams)
        hidden = self._hidden[slots, torch.tensor([search.parents for search in self.searches])]
        hidden[steps == 0] = True
        hidden[slots, beams, steps[:, None] * self.beams + beams] = False
        self._hidden[: len(steps)] = hidden
        return hidden[:, :, : self.graphs.width((int(steps.max()) + 1) * self.beams, self.outputs.tokens)]

    def retire(self, leaving: Container[Search]) -> None:
        sources, targets = close_gaps(self.searches, leaving)
        if moved := [self.searches[slot] for slot in targets]:
            self.sources.move(sources, targets, max(len(search.row.prompt) for search in moved))
            self.outputs.move(sources, targets, max(search.steps for search in moved) * self.beams)
            self._hidden[targets] = self._hidden[sources]


def _biases(network: Any, room: int) -> Tensor | None:
    """What T5 adds to a score, by head and distance."""
    if network.config.model_type not in _RELATIVE:
        return None
    first = network.get_decoder().block[0].layer[0].SelfAttention
    biases: Tensor = first.compute_bias(1, room, past_seen_tokens=room - 1)[0, :, 0].flip(1)
    return biases


class _Step:
    """Feeds one token to each beam. The decoder's layers call it in turn for their outputs and their sources."""

    def __init__(
        self, batch: _Batch, admitted: Places | None, steps: Tensor, hidden: Tensor, in_source: Tensor
    ) -> None:
        self._batch, self._admitted, self._calls = batch, admitted, 0
        self._outputs, self._sources = held_tokens(~hidden, batch.dtype), held_tokens(in_source, batch.dtype)
        beams, places = (torch.arange(size, device=steps.device) for size in hidden.shape[1:])
        self._written = Places.of_step(steps[:, None] * batch.beams + beams)
        self._bias = None
        if batch.biases is not None:
            distances = (steps[:, None] - places // batch.beams).clamp(min=0)
            self._bias = batch.biases[:, distances.to(batch.biases.device)].transpose(0, 1)[:, :, None]

    def attend(self, _: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        layer, is_source = divmod(self._calls, 2)
        self._calls += 1
        like = query[:, :, 0].transpose(0, 1)
        if is_source:
            reader, held = self._sources, self._batch.sources.rows(layer, like)
            if self._admitted:
                self._admitted.write(held, key[0], value[0])
        else:
            reader, held = self._outputs, self._batch.outputs.rows(layer, like)
            self._written.write(held, key[:, :, 0].transpose(0, 1), value[:, :, 0].transpose(0, 1))
        grouped = query[:, :, 0].unflatten(0, (-1, self._batch.beams)).transpose(1, 2)
        scores = reader.scores(grouped, held[0]).mul_(scale)
        if self._bias is not None and not is_source:
            scores += self._bias.to(scores.device)
        weights = scores.softmax(3).to(query.dtype)
        return reader.mix(weights, held[1]).transpose(1, 2).reshape(query.shape)


class EncoderDecoderGenerator:
    def __init__(
        self, network: Any, decoding: Decoding, ending: Ending, budget: Budget, opening: Opening
    ) -> None:
        self._network, self._budget, self._beams = network, budget, decoding.beams
        self._start, self._chooser = opening.start, Chooser(decoding, ending, opening)
        self._decoder = network.get_decoder()
        self._is_relative = network.config.model_type in _RELATIVE
        self._layers = len(self._decoder.block if self._is_relative else self._decoder.layers)
        self._encoding = network.get_encoder().config._attn_implementation
        self._pass_tokens = pass_tokens(network)

    def generate(
        self, work: Sequence[Work], row_of: Callable[[Work], Row]
    ) -> Iterator[list[tuple[Work, list[int]]]]:
        """Yields each output's tokens, up to and including the one that ends it."""
        pieces = {row_of(piece): piece for piece in work}
        if not self._is_relative:
            for row in pieces:
                row.limit = min(row.limit, self._network.config.max_position_embeddings)
        waiting = list(pieces)
        with attending_by_steps(self._decoder):
            while waiting:
                for finished in self._round(waiting):
                    yield [(pieces[row], row.output) for row in finished]
                waiting = [row for row in waiting if not row.output]

    def _tokens(self, row: Row) -> int:
        return len(row.prompt) + self._beams * min(row.room, row.limit)

    @torch.inference_mode()
    def _round(self, rows: list[Row]) -> Iterator[list[Row]]:
        """Leaves out the rows that would fit in far smaller slots. One that fills its slot begins anew later."""
        most = max(1, most_rows(self._network) // min(self._beams, 2))
        least = max(map(self._tokens, rows))
        if self._budget.tokens // least < min(most, len(rows)):
            rows = [row for row in rows if 2 * self._tokens(row) > least]
        source, room = max(len(row.prompt) for row in rows), max(min(row.room, row.limit) for row in rows)
        slots = self._budget.rows(source + self._beams * room, min(most, len(rows)))
        total = int(self._budget.tokens * _BUDGETS_OF_ROOM.get(self._network.device.type, 1))
        spare = (total // slots - source) // self._beams
        room = max(room, min(spare, GROWTH * room, max(row.limit for row in rows)))
        batch = _Batch(self._network, slots, source, room, self._beams)
        # Longest first: running out of memory shows at once, and neighbours need little padding.
        waiting = deque(sorted(rows, key=lambda row: -len(row.prompt)))
        while waiting or batch.searches:
            new: list[Row] = []
            # Waiting for several free slots lets their sources share a pass.
            if (free := slots - len(batch.searches)) >= min(slots // 8 + 1, len(waiting)):
                new = [waiting.popleft() for _ in range(min(free, len(waiting)))]
            if new:
                encoded = self._encode(new)
                batch.searches += [Search.of(row, self._beams) for row in new]
            self._chooser.advance(batch.searches, self._logits(batch, encoded, len(new)))
            finished = [search.row for search in batch.searches if search.row.output]
            leaving = {search for search in batch.searches if search.row.output or search.steps == room}
            for search in leaving:
                search.row.room = GROWTH * room
            batch.retire(leaving)
            if finished:
                yield finished

    def _encode(self, rows: Sequence[Row]) -> Any:
        """The encoder's output, with all sources in one sequence and no padding. The longest comes first."""
        states, size = [], max(1, self._pass_tokens // len(rows[0].prompt))
        with attending_by_steps(self._decoder, self._encoding):  # the two may share their configuration
            for start in range(0, len(rows), size):
                prompts = [row.prompt for row in rows[start : start + size]]
                ids, mask = (part.to(self._network.device) for part in padded(prompts, at_end=True))
                encoded = self._network.get_encoder()(input_ids=ids, attention_mask=mask)
                states.append(encoded.last_hidden_state[mask.bool().to(encoded.last_hidden_state.device)])
        encoded.last_hidden_state = torch.cat(states)[None]
        return encoded

    def _logits(self, batch: _Batch, encoded: Any, new: int) -> Tensor:
        """For each beam. The last `new` rows have just been `encoded`."""
        searches, device = batch.searches, self._network.device
        tokens = torch.tensor([[beam[-1] if beam else self._start for beam in one.beams] for one in searches])
        steps = torch.tensor([search.steps for search in searches])
        lengths = [len(search.row.prompt) for search in searches]
        inputs = [tokens, steps, batch.hidden(steps), torch.tensor(lengths)]
        width = batch.graphs.width(max(lengths), batch.sources.tokens)
        if not new:
            return batch.graphs.run(partial(self._decode, batch, encoded, None), inputs, width).flatten(0, 1)
        admitted = Places.of_prompts(len(searches) - new, lengths[-new:], device)
        tokens, steps, hidden, sources = (part.to(device) for part in inputs)
        return self._decode(batch, encoded, admitted, tokens, steps, hidden, sources, width).flatten(0, 1)

    def _decode(
        self,
        batch: _Batch,
        encoded: Any,
        admitted: Places | None,
        tokens: Tensor,
        steps: Tensor,
        hidden: Tensor,
        lengths: Tensor,
        width: int,
    ) -> Tensor:
        """(rows, beams, vocabulary)"""
        step = _Step(batch, admitted, steps, hidden, first_tokens(lengths.clamp(min=1), width))
        unkept = transformers.Cache(layers=[_Unkept()] * self._layers)
        cache = transformers.EncoderDecoderCache(unkept, unkept)
        cache.is_updated = dict.fromkeys(range(self._layers), admitted is None)
        ids, positions = tokens.flatten(), steps.repeat_interleave(batch.beams)
        with ExitStack() as hooks:
            if not self._is_relative:
                table = self._decoder.embed_positions
                hooks.enter_context(table.register_forward_hook(lambda *_: _embedded(table, positions, ids)))
            logits: Tensor = self._network(
                decoder_input_ids=ids[:, None], encoder_outputs=encoded, cache=cache, step=step
            ).logits
        return logits.unflatten(0, tokens.shape)[:, :, 0]


def _embedded(table: Any, positions: Tensor, tokens: Tensor) -> Tensor:
    """In place of the one position that transformers gives the whole batch."""
    if isinstance(table, torch.nn.Embedding):
        return table.weight[positions.to(table.weight.device) + getattr(table, "offset", 0), None]
    # NLLB counts on from its padding token's id, and gives that token no position.
    positions = table.padding_idx + (positions + 1) * (tokens != table.padding_idx)
    embedded: Tensor = table.weights[positions.to(table.weights.device), None]
    return embedded
