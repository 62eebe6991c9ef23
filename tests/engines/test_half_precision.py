"""A decoding step in half precision, with scores as large as Qwen2's, whose keys have a large bias."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from plain_generation import engine_for
from polyprompt.core.errors import UserError
from polyprompt.engines.attention import AdvanceRows, Memory
from tiny_models import ask, complete

CPU, HEADS, SIZE, TOKENS, SHARED = torch.device("cpu"), 2, 48, 9, 4


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_large_scores_keep_their_differences(dtype):
    generator = torch.Generator().manual_seed(0)
    query, key, value = (torch.randn(1, HEADS, n, SIZE, generator=generator) for n in (1, TOKENS, TOKENS))
    query[..., :8] = key[..., :8] = 300
    query, key, value = (part.to(dtype) for part in (query, key, value))
    memory, held = Memory(), torch.cat([key, value])
    memory.reserve(1, TOKENS)
    memory.prefix[0] = held[:, :, :SHARED]
    memory.rows(0, key[0])[:, 0, :, : TOKENS - SHARED - 1] = held[:, :, SHARED:-1]
    step = AdvanceRows(memory, torch.tensor([TOKENS - SHARED - 1]), TOKENS - SHARED, dtype)
    found = step.attend(0, query, key[:, :, -1:], value[:, :, -1:], SIZE**-0.5)
    expected = scaled_dot_product_attention(query.double(), key.double(), value.double())
    torch.testing.assert_close(found.double(), expected, atol=0.04, rtol=0)


@pytest.mark.parametrize("worst", [torch.nan, torch.inf])
@pytest.mark.parametrize("decoding", [{}, {"beams": 2}, {"temperature": 1.0, "top_k": 5, "top_p": 0.9}])
@pytest.mark.parametrize("architecture", ["llama", "bloom", "t5"])
def test_a_model_that_overflows_gives_an_error_and_no_answer(architecture, decoding, worst, tiny, site):
    engine = engine_for(tiny(architecture), site, dtype="float16")
    head = engine.network.get_output_embeddings()
    head.register_forward_hook(lambda _, inputs, scores: scores.masked_fill(scores > 0, worst))
    with pytest.raises(UserError, match="try a wider `dtype`"):
        complete(engine, [ask(text, 4, **decoding) for text in ("Haus", "chat")])


@pytest.mark.parametrize(
    ("architecture", "dtype", "behaviour"),
    [("llama", "bfloat16", 2), ("llama", "float16", 2), ("llama", "float32", 1), ("t5", "bfloat16", 1)],
)
def test_only_answers_from_rounded_scores_are_not_served_again(architecture, dtype, behaviour, tiny, site):
    assert engine_for(tiny(architecture), site, dtype=dtype).identity["behaviour"] == behaviour
