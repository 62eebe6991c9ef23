"""The engine and the probe on every visible GPU. The weights are random, so nothing is downloaded."""

import numpy as np
import pytest
import torch
import transformers

from live_hooks import PROMPTS, assert_same, live, plain_network, plain_states, probe_for, steady
from plain_generation import engine_for, mixed_queries, one_by_one, token_ids
from polyprompt.activations.modules import KNOWN
from polyprompt.engines.step_graphs import StepGraphs
from tiny_models import EOS, PAD

pytestmark = [pytest.mark.slow, pytest.mark.gpu]

DEVICE = "cuda"
LLAMA_7B = {
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
}


@pytest.fixture(scope="module")
def large():
    """Made on the GPU and handed to its users, which spares 13 GB on disk."""
    if torch.cuda.mem_get_info()[0] < 20e9:
        pytest.skip("needs 20 GB of GPU memory")
    config = transformers.LlamaConfig(vocab_size=260, eos_token_id=EOS, pad_token_id=PAD, **LLAMA_7B)
    torch.manual_seed(0)
    with torch.device(DEVICE):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


@pytest.mark.parametrize("architecture", KNOWN)
def test_the_engine_equals_plain_generate_in_float32(architecture, tiny, site):
    engine, queries = engine_for(tiny(architecture), site), mixed_queries()
    network = plain_network(tiny(architecture)).to(DEVICE)
    assert token_ids(engine, queries) == one_by_one(engine, queries, network)
    assert engine.network.device.type == DEVICE


@pytest.mark.parametrize(("architecture", "beams"), [("llama", 1), ("gpt2", 1), ("t5", 1), ("mt5", 3)])
def test_replayed_steps_equal_those_that_python_starts(architecture, beams, tiny, site, monkeypatch):
    """The outputs outgrow their first slots, and rows come and go."""
    if torch.cuda.device_count() > 1:
        pytest.skip("a graph holds one GPU's kernels")
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    monkeypatch.setattr("polyprompt.engines.network.token_budget", lambda _: 3000)
    engine = engine_for(tiny(architecture), site, stop_tokens=("a",))
    queries = [*mixed_queries(150, beams=beams)[::3], *mixed_queries(20, beams=beams)]
    outputs = token_ids(engine, queries)
    assert len(replays) > 20
    monkeypatch.setattr(StepGraphs, "_record", lambda self, work: work)
    assert outputs == token_ids(engine, queries)
    # Over 150 steps, rounding turns a search of these weights even between `generate` on two devices.
    network = plain_network(tiny(architecture)).to(DEVICE)
    assert outputs[6:] == one_by_one(engine, queries[6:], network, num_beams=beams)


def test_an_encoder_decoders_beams_equal_plain_generate(tiny, site):
    engine, queries = engine_for(tiny("t5"), site), mixed_queries(beams=3)
    network = plain_network(tiny("t5")).to(DEVICE)
    assert token_ids(engine, queries) == one_by_one(engine, queries, network, num_beams=3)


@pytest.mark.parametrize("architecture", KNOWN)
def test_the_probe_equals_live_hooks_and_a_plain_pass_in_float32(architecture, tiny, tmp_path):
    checkpoint = steady(tiny, architecture)
    network, probe = plain_network(checkpoint).to(DEVICE), probe_for(checkpoint, tmp_path)
    pairs, expected = live(network, PROMPTS)
    assert_same(probe.count(pairs, "run"), expected)
    np.testing.assert_allclose(probe.hidden_states(PROMPTS, "run"), plain_states(network, PROMPTS), atol=1e-4)
    assert probe.network.device.type == DEVICE


def test_a_7b_model_in_bfloat16_picks_the_best_tokens_up_to_rounding(large, tiny, site):
    engine, queries = engine_for(tiny("llama"), site, dtype="bfloat16"), mixed_queries()
    engine.network = large
    for prompt, output in zip(engine.render(queries), token_ids(engine, queries), strict=True):
        with torch.inference_mode():
            ids = torch.tensor([[*prompt.token_ids, *output[:-1]]], device=DEVICE)
            logits = large(input_ids=ids).logits[0, -len(output) :].float()
        # A token picked at random would be nearly three standard deviations behind.
        behind = logits.max(1).values - logits[range(len(output)), list(output)]
        assert behind.max() < 0.5 * logits.std()


def test_a_7b_model_in_bfloat16_counts_as_live_hooks_up_to_rounding(large, tiny, tmp_path):
    probe = probe_for(tiny("llama"), tmp_path, dtype="bfloat16")
    probe.network = large
    pairs, expected = live(large, PROMPTS)
    counts = probe.count(pairs, "run")
    assert counts.steps.tolist() == expected.steps.tolist()
    assert counts.matrix.shape == (large.config.num_hidden_layers, large.config.intermediate_size)
    assert counts.active == pytest.approx(expected.active, rel=0.01)
    assert np.corrcoef(counts.matrix.ravel(), expected.matrix.ravel())[0, 1] > 0.98
