"""One output in the making, and the choice of its next token, on either path of the transformers engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
import transformers

from polyprompt.core.errors import UserError
from polyprompt.core.requests import Decoding
from polyprompt.models.output_text import OutputText

# Most outputs end far below their limit. A row gets room for this many tokens, and more once it fills that.
FIRST_ROOM = 64
GROWTH = 4


def batch_key(decoding: Decoding) -> Decoding:
    """Equal for requests that can share a batch: each row has its own limit, stop strings and seed."""
    return decoding.model_copy(update={"max_new_tokens": 1, "is_default_limit": False, "stop": (), "seed": 0})


@dataclass(eq=False)
class Row:
    prompt: Sequence[int]
    limit: int
    stop: Sequence[str]
    seed: int
    room: int = FIRST_ROOM
    output: list[int] = field(default_factory=list)

    @property
    def left(self) -> int:
        return self.limit - len(self.output)

    def next_seed(self, ahead: int = 0) -> int:
        return step_seed(self.seed, len(self.output) + ahead)


@dataclass(frozen=True)
class Ending:
    stop_ids: Sequence[int]
    text: OutputText

    def reached(self, row: Row) -> bool:
        return self.ends(row.output, row)

    def ends(self, output: Sequence[int], row: Row) -> bool:
        return (
            len(output) >= row.limit
            or output[-1] in self.stop_ids
            or self.text.completes_stop(output, row.stop)
        )


def best_tokens(scores: torch.Tensor) -> list[int]:
    # numpy's search is vectorised, and torch's on a CPU is not.
    best = scores.numpy() if scores.is_cpu and scores.dtype == torch.float32 else scores
    tokens: list[int] = best.argmax(1).tolist()
    require_finite(scores[range(len(tokens)), tokens])
    return tokens


def require_finite(best_scores: torch.Tensor) -> None:
    """NaN counts as the best score, so a model that overflows would seem to write its first token on and on."""
    if not best_scores.isfinite().all():
        raise UserError("the model's scores are not finite, as when float16 overflows: try a wider `dtype`")


def add_sampling_noise(logits: torch.Tensor, decoding: Decoding, seeds: Sequence[int]) -> torch.Tensor:
    """The Gumbel-max trick with a seed per row, so that a sample does not depend on its batch."""
    if decoding.temperature == 0:
        return logits
    scores = logits.float() / decoding.temperature
    if decoding.top_k:
        scores = transformers.TopKLogitsWarper(decoding.top_k)(None, scores)
    if decoding.top_p < 1:
        scores = transformers.TopPLogitsWarper(decoding.top_p)(None, scores)
    noise = torch.empty_like(scores)
    for row, seed in zip(noise, seeds, strict=True):
        row.exponential_(generator=torch.Generator(scores.device).manual_seed(seed))
    return scores - noise.log()


def step_seed(request_seed: int, step: int) -> int:
    # A CPU generator keeps only the low 32 bits; an odd multiplier keeps steps apart in them.
    return (request_seed + step * 0x9E3779B1) % 2**63
