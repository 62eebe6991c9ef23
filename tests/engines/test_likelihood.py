"""The oracle is one plain pass over each prompt with each continuation, tokenised by transformers."""

import hashlib
import json
from array import array
from dataclasses import replace

import pytest
import torch

from plain_generation import (
    as_on_a_gpu,
    engine_for,
    plain_values,
    queries_with_options,
    values_of,
)
from polyprompt.core.requests import LOG_PROBABILITIES, SCORED, TOKEN_COUNTS, Prompt
from polyprompt.engines import network
from tiny_models import SHAPES, ask, build, complete

LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "original_max_position_embeddings": 170,
    "short_factor": [1.0] * 8,
    "long_factor": [4.0] * 8,
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "changes"),
    [
        *((architecture, {}) for architecture in SHAPES),
        ("mistral", {"sliding_window": 170}),
        ("phi3", {"rope_parameters": LONGROPE, "original_max_position_embeddings": 170}),
    ],
)
def test_log_probabilities_equal_those_of_plain_passes(architecture, changes, tmp_path, site):
    checkpoint, queries = build(architecture, tmp_path, **changes), queries_with_options()
    assert values_of(engine_for(checkpoint, site), queries) == plain_values(checkpoint, queries)


@pytest.mark.parametrize("tokens", [1, 9000])
def test_the_paths_of_a_gpu_and_the_batch_size_change_nothing(tokens, tiny, site, monkeypatch):
    as_on_a_gpu(monkeypatch)
    monkeypatch.setattr(network, "token_budget", lambda _: tokens)
    queries = queries_with_options()
    assert values_of(engine_for(tiny("llama"), site), queries) == plain_values(tiny("llama"), queries)


@pytest.mark.parametrize("ending", ["", " "])
def test_a_base_model_gets_one_space_before_an_option(ending, tiny, site):
    checkpoint = tiny("gpt2", chat_template=None)
    query = replace(ask("Answer:"), continuations=("A", "Haus"))
    [completion] = complete(
        engine_for(checkpoint, site), [replace(query, messages=ask("Answer:" + ending).messages)]
    )
    assert completion.details[LOG_PROBABILITIES] == plain_values(checkpoint, [query])
    assert (completion.finish_reason, completion.details[TOKEN_COUNTS]) == (SCORED, [2, 5])


@pytest.mark.parametrize("architecture", ["llama", "bloom", "t5"])
def test_the_prompt_is_computed_once_for_all_options(architecture, tiny, site):
    engine, fed = engine_for(tiny(architecture), site), []
    for part in engine.network.modules():
        if isinstance(part, torch.nn.Embedding) and part.num_embeddings > 200:
            part.register_forward_hook(lambda _, inputs, output: fed.append(inputs[0].numel()))
    query = replace(ask("example " * 50), continuations=("abc", "def", "ghi"))
    complete(engine, [query])
    assert sum(fed) == len(engine.render([query])[0].token_ids) + (
        1 + 3 * 2 if architecture == "t5" else 3 * 3
    )


def test_an_option_that_spells_a_control_token_stays_text(tiny, site):
    [prompt] = engine_for(tiny("llama"), site).render([replace(ask("a"), continuations=("<|end|>", "b"))])
    assert list(map(len, prompt.continuation_ids)) == [len(" <|end|>"), 2]


def test_a_key_covers_the_continuations_and_is_as_before_without_them():
    prompt = Prompt("a", array("i", [1, 2]))
    before = hashlib.sha256(json.dumps(["s", "", "a"]).encode() + prompt.token_ids.tobytes()).hexdigest()
    assert prompt.keys(["s"]) == [before[:32]]
    others = [replace(prompt, continuation_ids=ids) for ids in (((3,), (4,)), ((4,), (3,)), ((3, 4),))]
    assert len({one.keys(["s"])[0] for one in (prompt, *others)}) == 4
