"""The plain path: transformers' own `generate` on padded batches. It is right for any architecture."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch
import transformers

from polyprompt.core.requests import Decoding
from polyprompt.engines.network import Budget
from polyprompt.engines.rows import GROWTH, Ending, Row, add_sampling_noise, require_finite

Work = TypeVar("Work")

# A padded batch runs until its slowest row ends, so very wide ones lose more than they gain.
_MOST_ROWS = {"cpu": 32, "cuda": 256}


class PaddedGenerator:
    def __init__(self, network: Any, decoding: Decoding, ending: Ending, budget: Budget) -> None:
        """Each row has its own limit and stop strings."""
        self._network, self._decoding, self._ending, self._budget = network, decoding, ending, budget
        self._encoder_decoder = network.config.is_encoder_decoder
        self._positions = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self._is_alone = runs_alone(network.config)

    def generate(
        self, work: Sequence[Work], row_of: Callable[[Work], Row]
    ) -> Iterator[list[tuple[Work, list[int]]]]:
        """Yields each output's tokens, up to and including the one that ends it."""
        rows = {row_of(piece): piece for piece in work}
        for row in rows:
            if self._encoder_decoder and self._positions:
                row.limit = min(row.limit, self._positions)
            if self._is_alone:
                row.room = row.limit
        for finished in self._round(list(rows)):
            yield [(rows[row], row.output) for row in finished]

    def _round(self, rows: list[Row]) -> Iterator[list[Row]]:
        """Rows that fill their room go on together, so that one long output holds up no short ones."""
        most = 1 if self._is_alone else most_rows(self._network)
        most_left = max((row.left for row in rows), default=0)
        longer: list[Row] = []

        def held_tokens(row: Row) -> int:
            return (len(row.prompt) + len(row.output) + min(row.room, most_left)) * self._decoding.beams

        for batch in self._budget.batches(rows, held_tokens, most):
            finished = self._advance(batch)
            if finished:
                yield finished
            for row in batch:
                if row not in finished:
                    row.room *= GROWTH
                    longer.append(row)
            if len(longer) >= most:
                yield from self._round(longer)
                longer = []
        if longer:
            yield from self._round(longer)

    def _advance(self, rows: Sequence[Row]) -> list[Row]:
        """Returns the rows that have ended."""
        steps = max(min(row.room, row.left) for row in rows)
        if self._positions and not self._encoder_decoder:
            # A finished row is still fed tokens, and must not run out of positions.
            widest = max(rows, key=lambda row: len(row.prompt) + len(row.output))
            steps = min(steps, max(widest.left, self._positions - len(widest.prompt) - len(widest.output)))
        outputs, steps_taken = self._run(rows, steps)
        is_search = self._decoding.beams > 1
        finished = []
        for row, tokens in zip(rows, outputs, strict=True):
            # A search that was cut short might still have found something better.
            if is_search and steps_taken == steps < row.limit:
                continue
            for token in tokens:
                row.output.append(token)
                if self._ending.reached(row):
                    finished.append(row)
                    break
            else:
                if self._encoder_decoder:
                    row.output.clear()  # only a causal model can go on from its own output
        return finished

    @torch.inference_mode()
    def _run(self, rows: Sequence[Row], steps: int) -> tuple[list[list[int]], int]:
        """Each row's new tokens followed by padding, and the number of steps that they took."""
        ids, mask = padded([[*row.prompt, *row.output] for row in rows], self._encoder_decoder)
        start = 1 if self._encoder_decoder else ids.shape[1]
        decoding, stop_ids, device = self._decoding, self._ending.stop_ids, self._network.device
        steps_taken = 0

        def sample(sequences: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            require_finite(logits.amax(1))
            return add_sampling_noise(
                logits, decoding, [row.next_seed(sequences.shape[1] - start) for row in rows]
            )

        def have_ended(sequences: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            nonlocal steps_taken
            steps_taken = sequences.shape[1] - start
            per_row = len(sequences) // len(rows)  # beam search asks about each of its candidates
            owners = [row for row in rows for _ in range(per_row)]
            ended = [steps_taken >= row.left for row in owners]
            if any(row.stop for row in rows):
                for index, (row, new) in enumerate(zip(owners, sequences[:, start:].tolist(), strict=True)):
                    ended[index] |= self._ending.text.completes_stop(row.output + new, row.stop)
            return torch.tensor(ended, device=sequences.device)

        sequences = self._network.generate(
            input_ids=ids.to(device),
            attention_mask=mask.to(device),
            logits_processor=transformers.LogitsProcessorList([sample]),
            stopping_criteria=transformers.StoppingCriteriaList([have_ended]),
            generation_config=transformers.GenerationConfig(
                max_new_tokens=steps,
                do_sample=False,
                num_beams=decoding.beams,
                repetition_penalty=decoding.repetition_penalty,
                eos_token_id=list(stop_ids) or None,
                pad_token_id=stop_ids[0] if stop_ids else 0,
                use_cache=True,
                decoder_start_token_id=self._network.generation_config.decoder_start_token_id,
            ),
        )
        return sequences[:, start:].tolist(), steps_taken


def padded(rows: Sequence[Sequence[int]], at_end: bool) -> tuple[torch.Tensor, torch.Tensor]:
    width = max(map(len, rows))
    # A row is padded with one of its own tokens, so the repetition penalty sees nothing foreign.
    # NLLB counts positions by the padding id, which is harmless while padding comes last.
    ids = torch.tensor([row[0] for row in rows])[:, None].repeat(1, width)
    mask = torch.zeros_like(ids)
    for index, row in enumerate(rows):
        place = slice(len(row)) if at_end else slice(width - len(row), width)
        ids[index, place] = torch.tensor(row)
        mask[index, place] = 1
    return ids, mask


def most_rows(network: Any) -> int:
    return _MOST_ROWS.get(network.device.type, _MOST_ROWS["cpu"])


def runs_alone(config: Any) -> bool:
    """Rescaled rotary embeddings change with a batch's longest row, and a recurrent model may read its padding."""
    has_attention = hasattr(config.get_text_config(), "num_attention_heads")
    return rope_limit(config) is not None or not has_attention or config.model_type == "recurrent_gemma"


def rope_limit(config: Any) -> int | None:
    """The length beyond which rotary embeddings are rescaled, if they ever are."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return int(rope["original_max_position_embeddings"])
    return int(config.max_position_embeddings) if rope.get("rope_type") == "dynamic" else None
