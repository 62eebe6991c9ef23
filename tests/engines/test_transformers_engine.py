"""The oracle throughout is transformers' own tokeniser and `generate`, one prompt at a time."""

import dataclasses
import json
import platform
import shutil
import sys
from array import array
from collections import Counter

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from plain_generation import (
    STOPS,
    as_on_a_gpu,
    count_passes,
    engine_for,
    mixed_queries,
    one_by_one,
    token_ids,
)
from polyprompt.core.errors import UserError
from polyprompt.core.requests import Decoding, Prompt, Request
from polyprompt.engines import encoder_decoder, network, packed_weights, padded, shared
from polyprompt.engines.attention import Memory
from polyprompt.engines.rows import add_sampling_noise, step_seed
from polyprompt.engines.shared import group_by_prefix
from polyprompt.models.describe import model_class
from tiny_models import SHAPES, ask, checkpoint_of, complete, requests_for, save, save_adapter


@pytest.mark.slow
@pytest.mark.parametrize("architecture", SHAPES)
def test_every_architecture_equals_plain_generate(architecture, tiny, site):
    engine, queries = engine_for(tiny(architecture), site), mixed_queries()
    expected = one_by_one(engine, queries)
    assert token_ids(engine, queries) == expected
    assert len(set(expected)) > 3
    assert (engine.details["tokens_on_shared_path"] > 0) == (architecture in shared.ARCHITECTURES)


@pytest.mark.slow
@pytest.mark.parametrize("tokens", [1, 150, 400])
@pytest.mark.parametrize("architecture", ["llama", "bloom", "t5"])
def test_outputs_do_not_depend_on_the_batch_size(architecture, tokens, tiny, site, monkeypatch):
    monkeypatch.setattr(network, "token_budget", lambda _: tokens)
    monkeypatch.setitem(shared._PASS_TOKENS, "cpu", 50)
    engine, queries = engine_for(tiny(architecture), site), mixed_queries()
    expected = one_by_one(engine, queries)
    assert token_ids(engine, queries) == expected
    assert len({len(output) for output in expected}) > 3


@pytest.mark.parametrize(("architecture", "beams"), [("llama", 1), ("t5", 1), ("t5", 3)])
def test_the_paths_that_a_gpu_takes_give_the_same_outputs(architecture, beams, tiny, site, monkeypatch):
    as_on_a_gpu(monkeypatch)
    engine, queries = engine_for(tiny(architecture), site), mixed_queries(beams=beams)
    assert token_ids(engine, queries) == one_by_one(engine, queries, num_beams=beams)


@pytest.mark.parametrize("architecture", SHAPES)
@pytest.mark.usefixtures("on_the_cpu")
def test_packed_weights_give_the_logits_of_plain_ones(architecture, tiny, site):
    plain = network.load_network(tiny(architecture), "float32", 1)
    if not packed_weights.can_pack(plain):
        assert platform.machine() != "x86_64", "torch has dropped its operators for packed weights"
        pytest.skip("this processor takes the plain path")
    packed = engine_for(tiny(architecture), site).network
    assert not any(isinstance(part, torch.nn.Linear) for part in packed.modules())
    ids = torch.arange(40).view(2, 20)
    with torch.inference_mode():
        ours, theirs = (one(input_ids=ids, labels=ids).logits for one in (packed, plain))
    assert (ours - theirs).abs().max() < 1e-3 * theirs.abs().max()


@pytest.mark.slow
@pytest.mark.parametrize("sampling", [{}, {"beams": 2, "repetition_penalty": 1.3}])
@pytest.mark.usefixtures("on_the_cpu")
def test_an_encoder_decoder_gives_a_finished_rows_slot_to_the_next(sampling, tiny, site, monkeypatch):
    monkeypatch.setitem(encoder_decoder._MOST_ROWS, "cpu", 6)
    engine, queries = engine_for(tiny("t5"), site), mixed_queries(30, **sampling)
    widths, beams = count_passes(engine), sampling.get("beams", 1)
    outputs = token_ids(engine, queries)
    penalty = sampling.get("repetition_penalty", 1.0)
    assert outputs == one_by_one(engine, queries, num_beams=beams, repetition_penalty=penalty)
    assert len(set(map(len, outputs))) > 3
    assert widths[: len(widths) // 3] == [6] * (len(widths) // 3)
    assert beams > 1 or sum(widths) == sum(map(len, outputs))


@pytest.mark.slow
def test_an_encoder_decoder_without_a_fast_path_equals_plain_generate(tiny, site, monkeypatch):
    monkeypatch.setattr(encoder_decoder, "ARCHITECTURES", ())
    engine, queries = engine_for(tiny("t5"), site), mixed_queries()
    assert token_ids(engine, queries) == one_by_one(engine, queries)


def test_a_shared_prefix_is_computed_once(tiny, site):
    engine = engine_for(tiny("llama"), site)
    queries = [ask("example " * 50 + letter, max_new_tokens=1) for letter in "ABCDEFGH"]
    own = len("A") + 1 + len("assistant:")
    length = len(engine.render(queries)[0].token_ids)
    complete(engine, queries)
    assert engine.details["tokens_on_shared_path"] == length - own + 8 * own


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
        ("mistral", {"sliding_window": 170}),
        ("phi3", {"rope_parameters": LONGROPE, "original_max_position_embeddings": 170}),
    ],
)
def test_lengths_that_change_attention_stay_right(architecture, changes, tmp_path, site):
    checkpoint = checkpoint_of(save(architecture, tmp_path / "m", **changes), tmp_path)
    engine, queries = engine_for(checkpoint, site), mixed_queries()
    assert token_ids(engine, queries) == one_by_one(engine, queries)
    assert 0 < sum(shared.can_share(engine.network, r) for r in requests_for(engine, queries)) < len(queries)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["llama", "t5"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [({"beams": 3}, {"num_beams": 3}), ({"repetition_penalty": 1.7}, {"repetition_penalty": 1.7})],
)
def test_beams_and_penalty_equal_plain_generate(architecture, ours, theirs, tiny, site):
    engine, queries = engine_for(tiny(architecture), site), mixed_queries(**ours)[8:]
    assert token_ids(engine, queries) == one_by_one(engine, queries, **theirs)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["bloom", "t5"])
def test_stored_generation_defaults_do_not_act(architecture, tiny, tmp_path, site):
    folder = shutil.copytree(tiny(architecture).weights, tmp_path / "m")
    stored = json.loads((folder / "generation_config.json").read_text())
    stored |= {"do_sample": True, "repetition_penalty": 3.0, "no_repeat_ngram_size": 1, "min_new_tokens": 9}
    (folder / "generation_config.json").write_text(json.dumps(stored))
    queries = mixed_queries()
    expected = token_ids(engine_for(tiny(architecture), site), queries)
    assert token_ids(engine_for(checkpoint_of(folder, tmp_path), site), queries) == expected


def test_the_stop_token_ends_the_output_and_is_not_in_its_text(tiny, site):
    completions = complete(engine_for(tiny("llama"), site), mixed_queries())
    assert {completion.finish_reason for completion in completions} == {"stop", "length"}
    for completion in completions:
        assert not set(completion.text) & set(STOPS)
        assert completion.finish_reason == "stop" or len(completion.token_ids) == 12


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["llama", "bloom", "t5"])
@pytest.mark.usefixtures("on_the_cpu")
def test_stop_strings_end_generation_and_leave_what_came_before(architecture, tiny, site):
    engine, queries = engine_for(tiny(architecture), site, stop_tokens=()), mixed_queries(40)
    whole = complete(engine, queries)
    stops = [[c.text[3 + index % 5 :][: 1 + index % 3] or "x", "never"] for index, c in enumerate(whole)]
    stopping = [ask(q.messages[0]["content"], 40, stop=stop) for q, stop in zip(queries, stops, strict=True)]
    widths = count_passes(engine)
    completions = complete(engine, stopping)
    assert completions == [engine.completion(c.token_ids, stop) for c, stop in zip(whole, stops, strict=True)]
    assert sum(c.text != w.text for c, w in zip(completions, whole, strict=True)) > 8
    if architecture == "llama":
        assert sum(widths) <= sum(len(c.token_ids) for c in completions) + 3  # and one for each prefix
    else:
        assert len(widths) == max(len(c.token_ids) for c in completions)


def test_a_stop_string_ends_a_beam_as_in_transformers(tiny, site):
    engine, stop = engine_for(tiny("llama"), site), list("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny("llama").weights)
    queries = mixed_queries(beams=3, stop=stop)[8:]
    expected = one_by_one(engine, queries, num_beams=3, stop_strings=stop, tokenizer=tokenizer)
    assert token_ids(engine, queries) == expected != token_ids(engine, mixed_queries(beams=3)[8:])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "ours", "theirs"),
    [
        ("llama", {}, {}),
        ("bloom", {}, {}),
        ("t5", {}, {}),
        ("gpt2", {"repetition_penalty": 1.2}, {"repetition_penalty": 1.2}),
        ("llama", {"beams": 2}, {"num_beams": 2}),
        ("t5", {"beams": 2}, {"num_beams": 2}),
    ],
)
def test_outputs_that_outgrow_their_room_equal_plain_generate(
    architecture, ours, theirs, tiny, site, monkeypatch
):
    monkeypatch.setattr(
        network, "token_budget", lambda _: {"llama": 9000 if ours else 250, "t5": 450}.get(architecture, 9000)
    )
    monkeypatch.setitem(padded._MOST_ROWS, "cpu", 3)
    engine = engine_for(tiny(architecture), site, stop_tokens=("a",))
    queries = [
        ask(f"{index} Haus" * index, limit, **ours) for index, limit in enumerate([140, 7, 64, 65, 90, 66])
    ]
    expected = one_by_one(engine, queries, **theirs)
    assert token_ids(engine, queries) == expected
    assert max(map(len, expected)) > 64
    assert engine.details["largest_batch"] > 1


@pytest.mark.slow
@pytest.mark.usefixtures("on_the_cpu")
def test_a_cpu_batches_by_the_tokens_that_rows_hold_and_keeps_to_its_budget(tiny, site, monkeypatch):
    budget, held, advance = 1000, [], shared.SharedPrefixGenerator._advance

    def noted(self, rows, *rest):
        held.append([row.held + 1 for row in rows])
        return advance(self, rows, *rest)

    monkeypatch.setattr(shared.SharedPrefixGenerator, "_advance", noted)
    monkeypatch.setattr(network, "token_budget", lambda _: budget)
    engine = engine_for(tiny("llama"), site)
    engine.tokenizer.stop_ids = (9999,)  # every output runs on
    queries = [ask(text, 120) for text in ["z" * 90, *"abcdefghijk"]]
    assert token_ids(engine, queries) == one_by_one(engine, queries)
    assert max(map(len, held)) > budget // (90 + 64)
    assert 0.95 * budget < max(map(sum, held)) <= budget


def test_a_vacated_slot_gives_its_pages_back_and_spares_its_neighbours():
    memory = Memory()
    memory.reserve(3, 64)
    rows = memory.rows(0, torch.empty(2, 1, 512)).fill_(1)
    memory.vacate([1])
    assert rows[:, [0, 2]].all()
    assert sys.platform != "linux" or not rows[:, 1].any()


def test_a_sample_does_not_depend_on_when_its_room_grew(tiny, site, monkeypatch):
    engine = engine_for(tiny("llama"), site, stop_tokens=())
    queries = [ask(text, 100, temperature=1.5) for text in "efgh"]
    roomy = token_ids(engine, queries)
    monkeypatch.setattr(network, "token_budget", lambda _: 1)
    assert token_ids(engine, queries) == roomy
    monkeypatch.setattr(shared, "ARCHITECTURES", ())
    assert token_ids(engine, queries) == roomy
    assert max(map(len, roomy)) > 64


def test_limits_that_fill_the_context_batch_together_within_its_positions(tiny, site):
    engine = engine_for(tiny("gpt2", n_positions=70), site, stop_tokens=())
    texts = ["a", "b" * 20, "c" * 45]
    lengths = [len(prompt.token_ids) for prompt in engine.render(list(map(ask, texts)))]
    queries = [ask(t, 70 - n, repetition_penalty=1.2) for t, n in zip(texts, lengths, strict=True)]
    assert token_ids(engine, queries) == one_by_one(engine, queries, repetition_penalty=1.2)
    assert engine.details["largest_batch"] == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "changes"),
    [("llama", {}), ("mistral", {"sliding_window": 600}), ("bloom", {}), ("t5", {})],
)
@pytest.mark.usefixtures("on_the_cpu")
def test_a_limit_that_no_output_nears_costs_nothing(architecture, changes, tiny, site, monkeypatch):
    monkeypatch.setattr(network, "token_budget", lambda _: 3000)

    def work(limits):
        engine = engine_for(tiny(architecture, **changes), site, stop_tokens=(*STOPS, *map(str.upper, STOPS)))
        queries = [
            ask(q.messages[0]["content"], limit) for q, limit in zip(mixed_queries(), limits, strict=False)
        ]
        widths = count_passes(engine)
        ended = [q for q, ids in zip(queries, token_ids(engine, queries), strict=True) if len(ids) < 64]
        widths.clear()
        return (
            token_ids(engine, ended),
            widths,
            engine.details["tokens_on_shared_path"],
            engine.details["largest_batch"],
        )

    low = work([64] * 18)
    assert low == work(range(1000, 1018))
    assert low[-1] > 4


def test_a_sample_depends_on_its_seed_and_not_on_the_batch_or_path(tiny, site, monkeypatch):
    engine = engine_for(tiny("llama"), site)
    queries = mixed_queries(temperature=1.5, top_k=50, top_p=0.95)
    together = token_ids(engine, queries)
    assert together == [token_ids(engine, [query])[0] for query in queries]
    assert together != token_ids(engine, mixed_queries(temperature=1.5, top_k=50, top_p=0.95, seed=1))
    monkeypatch.setattr(shared, "ARCHITECTURES", ())
    assert together == token_ids(engine, queries)


def test_sampling_follows_the_tempered_distribution():
    logits = torch.tensor([2.0, 1.0, 0.0, -1.0]).repeat(4000, 1)
    decoding = Decoding(max_new_tokens=1, temperature=2.0, top_k=3)
    seeds = [step_seed(7, step) for step in range(4000)]
    counts = Counter(add_sampling_noise(logits, decoding, seeds).argmax(1).tolist())
    expected = [*torch.tensor([1.0, 0.5, 0.0]).softmax(0).tolist(), 0]
    assert [counts[token] / 4000 for token in range(4)] == pytest.approx(expected, abs=0.025)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["llama", "bloom"])
def test_running_out_of_memory_halves_the_batch_and_goes_on(architecture, tiny, site):
    engine, queries = engine_for(tiny(architecture), site), mixed_queries()
    calls, failures = Counter(), []

    def fail_when_wide(module, inputs, output):
        calls["all"] += 1
        if calls["all"] > 4 and output.shape[:-1].numel() > 3:
            failures.append(output.shape)
            raise torch.OutOfMemoryError("CUDA out of memory")

    engine.network.get_output_embeddings().register_forward_hook(fail_when_wide)
    assert token_ids(engine, queries) == one_by_one(engine, queries)
    assert failures


@pytest.mark.slow
def test_running_out_of_memory_on_one_request_is_an_error(tiny, site):
    engine = engine_for(tiny("llama"), site)

    def fail(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    engine.network.register_forward_pre_hook(fail)
    with pytest.raises(UserError, match="single request"):
        complete(engine, mixed_queries())


def test_an_adapter_changes_outputs_as_peft_does(tiny, tmp_path, site):
    import peft

    checkpoint, queries = tiny("llama"), mixed_queries()
    folder = save_adapter(checkpoint, tmp_path / "adapter")
    engine = engine_for(checkpoint, site, adapter=str(folder))
    network = peft.PeftModel.from_pretrained(model_class(False).from_pretrained(checkpoint.weights), folder)
    assert token_ids(engine, queries) == one_by_one(engine, queries, network)
    assert token_ids(engine, queries) != token_ids(engine_for(checkpoint, site), queries)


def test_an_adapter_whose_names_do_not_fit_is_refused(tiny, tmp_path, site):
    file = save_adapter(tiny("llama"), tmp_path) / "adapter_model.safetensors"
    save_file({k.replace("layers", "model.layers"): v for k, v in load_file(file).items()}, file)
    with pytest.raises(UserError, match="no LoRA matrix of a layer"):
        engine_for(tiny("llama"), site, adapter=str(tmp_path))


def test_weights_with_a_missing_tensor_are_refused(tmp_path, site):
    file = save("llama", tmp_path / "m") / "model.safetensors"
    save_file({k: v for k, v in load_file(file).items() if "layers.1.mlp" not in k}, file)
    with pytest.raises(UserError, match="lack 3 tensors"):
        complete(engine_for(checkpoint_of(file.parent, tmp_path), site), [ask("a")])


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8), min_size=1), st.integers(1, 12))
def test_groups_hold_each_request_once_and_share_their_prefix(prompts, least_saving):
    template = Request("0", ask(""), Prompt(""))
    requests = [dataclasses.replace(template, prompt=Prompt("", array("i", ids))) for ids in prompts]
    groups = group_by_prefix(requests, least_saving)
    assert sorted(id(r) for group in groups for r in group.requests) == sorted(map(id, requests))
    for group in groups:
        assert len({tuple(r.prompt.token_ids[: group.shared]) for r in group.requests}) == 1
        assert all(len(r.prompt.token_ids) > group.shared for r in group.requests)
