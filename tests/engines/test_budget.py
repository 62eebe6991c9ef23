"""How much goes into a batch, and what happens when memory runs out."""

import errno
import mmap
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from plain_generation import count_passes, engine_for, mixed_queries, one_by_one, token_ids
from polyprompt.engines import network, packed_weights
from tiny_models import ask, complete

pytestmark = pytest.mark.usefixtures("on_the_cpu")


def fail_when(engine, fails):
    """`fails` gets the tokens of each pass so far."""
    passes = []

    def hook(_, inputs):
        passes.append(inputs[0].numel())
        if fails(passes):
            raise torch.OutOfMemoryError("CUDA out of memory")

    engine.network.get_input_embeddings().register_forward_pre_hook(hook)
    return passes


@pytest.mark.parametrize("options", [(), ("A", "B")], ids=["generation", "likelihood"])
@pytest.mark.parametrize("architecture", ["llama", "bloom", "t5"])
def test_one_long_prompt_does_not_narrow_the_others_batches(architecture, options, tiny, site, monkeypatch):
    monkeypatch.setattr(network, "token_budget", lambda _: 1200)
    engine = engine_for(tiny(architecture), site)
    widths = count_passes(engine)

    def passes(texts):
        widths.clear()
        complete(engine, [replace(ask(text, 8), continuations=options) for text in texts])
        return len(widths)

    short, long = [str(number) for number in range(60)], ["x" * 900]
    assert passes(short + long) <= 1.3 * (passes(short) + passes(long))


def test_packed_weights_count_towards_the_budget(tiny, site, monkeypatch):
    monkeypatch.setattr(network, "_LEAST_CPU_BYTES", 0)
    plain = network.load_network(tiny("llama"), "float32", 1)
    assert network.token_budget(engine_for(tiny("llama"), site).network) == network.token_budget(plain) > 100


@pytest.mark.parametrize("options", [(), ("A", "B")], ids=["generation", "likelihood"])
def test_a_prefix_that_is_too_long_for_one_pass_is_read_in_smaller_ones(options, tiny, site):
    engine = engine_for(tiny("llama"), site)
    queries = [replace(ask("example " * 70 + letter, 4), continuations=options) for letter in "ABCD"]
    expected = [one.text for one in complete(engine, queries)]
    passes = fail_when(engine, lambda passes: passes[-1] > 200)
    assert [one.text for one in complete(engine, queries)] == expected
    assert max(passes) > 200


def test_a_small_batch_that_fails_beside_a_long_prefix_leaves_a_budget_of_half_of_both(tiny, site):
    engine = engine_for(tiny("llama"), site)
    fail_when(engine, lambda passes: len(passes) == 3)
    complete(engine, [ask("example " * 75 + letter, 4) for letter in "AB"])
    assert 300 < engine.details["token_budget"] < 350


def test_a_limit_on_the_address_space_halves_the_batch(tiny, site, monkeypatch):
    engine, queries, refused, plain = engine_for(tiny("llama"), site), mixed_queries(), [], mmap.mmap
    expected = one_by_one(engine, queries)

    def limited(file, size, **options):
        if size > 100_000:
            refused.append(size)
            raise OSError(errno.ENOMEM, "Cannot allocate memory")
        return plain(file, size, **options)

    monkeypatch.setattr(mmap, "mmap", limited)
    assert token_ids(engine, queries) == expected
    assert refused


def test_an_output_that_passes_a_sliding_window_goes_on_where_it_was(tiny, site):
    engine, queries = engine_for(tiny("mistral", sliding_window=60), site), [ask("Haus", 80)]
    engine.tokenizer.stop_ids = (9999,)
    widths = count_passes(engine)
    assert token_ids(engine, queries) == one_by_one(engine, queries)
    assert sum(widths) == 80 + 1  # and one for the prefix


@pytest.mark.skipif(
    not packed_weights.suits_onednn(torch.ones(1)), reason="this processor takes the plain path"
)
def test_ever_new_shapes_do_not_pile_up_in_memory():
    script = """
import psutil, torch
from polyprompt.engines.packed_weights import linear
for rows in range(1000, 100, -1):
    linear(torch.ones(rows, 128), torch.ones(rows, 128), None)
    if rows in (900, 101):
        print(psutil.Process().memory_info().rss // 2**20)
"""
    early, late = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert late - early < 100
