"""Chooses the next tokens of an encoder-decoder's rows, each of which is at a step of its own.

The choices are those of transformers' `generate` at its defaults, which needs all rows at one step.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from polyprompt.core.requests import Decoding
from polyprompt.engines.rows import Ending, Row, add_sampling_noise, best_tokens, require_finite

_RULED_OUT = -1e9


@dataclass(frozen=True)
class Opening:
    """How a decoder begins, and what it may not write."""

    start: int
    forced: int | None = None  # the first token of every output
    banned: int | None = None


@dataclass(eq=False)
class Search:
    """One row's beams. Without beam search it has one. `row.output` is set once it is done."""

    row: Row
    beams: list[list[int]]
    scores: list[float]
    parents: list[int]  # the beam that each one continues
    ended: list[tuple[float, list[int]]] = field(default_factory=list)  # the best first

    @classmethod
    def of(cls, row: Row, beams: int) -> "Search":
        return cls(row, [[] for _ in range(beams)], [0.0] + [_RULED_OUT] * (beams - 1), [0] * beams)

    @property
    def steps(self) -> int:
        return len(self.beams[0])


class Chooser:
    def __init__(self, decoding: Decoding, ending: Ending, opening: Opening) -> None:
        self._decoding, self._ending, self._opening = decoding, ending, opening

    def advance(self, searches: Sequence[Search], logits: torch.Tensor) -> None:
        """`logits` has a line for each beam of each search."""
        logits = logits.float()
        if self._opening.banned is not None:
            logits[:, self._opening.banned] = -torch.inf
        if self._decoding.beams > 1:
            self._advance_beams(searches, self._steered(searches, logits.log_softmax(1)))
            return
        seeds = [search.row.next_seed(search.steps) for search in searches]
        scores = add_sampling_noise(self._steered(searches, logits), self._decoding, seeds)
        for search, token in zip(searches, best_tokens(scores), strict=True):
            search.beams[0].append(token)
            if self._ending.ends(search.beams[0], search.row):
                search.row.output = search.beams[0]

    def _steered(self, searches: Sequence[Search], scores: torch.Tensor) -> torch.Tensor:
        beams = [beam for search in searches for beam in search.beams]
        start, forced = self._opening.start, self._opening.forced
        if (penalty := self._decoding.repetition_penalty) != 1:
            seen = pad_sequence([torch.tensor([start, *beam]) for beam in beams], True, start)
            scores = transformers.RepetitionPenaltyLogitsProcessor(penalty)(seen.to(scores.device), scores)
        if forced is not None and (new := [line for line, beam in enumerate(beams) if not beam]):
            scores[new] = -torch.inf
            scores[new, forced] = 0
        return scores

    def _advance_beams(self, searches: Sequence[Search], scores: torch.Tensor) -> None:
        width, vocabulary = self._decoding.beams, scores.shape[1]
        scores += scores.new_tensor([score for search in searches for score in search.scores])[:, None]
        # Enough that `width` of them go on, even if each beam's best tokens are all stop tokens.
        best = scores.reshape(len(searches), -1).topk(max(2, 1 + len(self._ending.stop_ids)) * width)
        require_finite(best.values[:, 0])
        for search, totals, places in zip(searches, best.values.tolist(), best.indices.tolist(), strict=True):
            going_on, is_open = [], False
            for rank, (total, place) in enumerate(zip(totals, places, strict=True)):
                parent, token = divmod(place, vocabulary)
                tokens = [*search.beams[parent], token]
                ends = self._ending.ends(tokens, search.row)
                if ends and rank < width:
                    search.ended.append((total / len(tokens), tokens))
                going_on.append((total + _RULED_OUT * ends, parent, tokens))
                is_open |= not ends
            going_on.sort(key=lambda beam: -beam[0])
            search.scores, search.parents, search.beams = map(list, zip(*going_on[:width], strict=True))
            search.ended = sorted(search.ended, key=lambda ended: -ended[0])[:width]
            is_beaten = len(search.ended) == width and search.scores[0] / search.steps <= search.ended[-1][0]
            if is_beaten or not is_open:
                search.row.output = search.ended[0][1]
