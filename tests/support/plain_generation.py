"""The oracle for engines: transformers' own `generate` and forward pass, one prompt at a time."""

import random
from dataclasses import replace

import pytest
import torch
import transformers

from polyprompt.core.requests import LOG_PROBABILITIES
from polyprompt.engines import attention, held_tokens, packed_weights, step_graphs
from polyprompt.engines.transformers_engine import TransformersEngine
from polyprompt.models.describe import model_class
from polyprompt.study.models import Model
from tiny_models import ask, complete

# About one token in ten ends an output, so rows finish at different steps.
STOPS = tuple("abcdefghijklmnopqrstuvwxyz")
OPTIONS = [("A", "B", "C"), ("das Haus", "das Haar", "x", "学校"), ("A", "B")]


def engine_for(checkpoint, site, **options):
    return TransformersEngine(Model(path="tiny", **{"stop_tokens": STOPS, **options}), checkpoint, site)


def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(attention, "_by_products", attention._joined)
    monkeypatch.setitem(attention._SPAN_TOKENS, "cpu", 100)
    monkeypatch.setattr(held_tokens, "_VisibleOnly", held_tokens.HeldTokens)
    monkeypatch.setattr(packed_weights, "ARCHITECTURES", ())
    if not torch.cuda.is_available():
        monkeypatch.setattr(step_graphs, "can_record", lambda network: True)
        monkeypatch.setattr(step_graphs.StepGraphs, "_record", lambda self, work: work)


def mixed_queries(max_new_tokens=12, **sampling):
    """Two few-shot families and some loners, of very different lengths."""
    rng = random.Random(0)

    def words(count):
        return " ".join(rng.choice(["Haus", "chat", "学校", "42", "{x}"]) for _ in range(count))

    shots = [words(40), words(25)]
    texts = [f"{shot}\n{words(rng.randint(1, 12))}" for shot in shots for _ in range(7)]
    return [ask(text, max_new_tokens, **sampling) for text in [*texts, "a", words(3), words(30), shots[0]]]


def one_by_one(engine, queries, network=None, **options):
    folder, encoder_decoder = engine.checkpoint.weights, engine.checkpoint.encoder_decoder
    network = network or model_class(encoder_decoder).from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    outputs = []
    for query in queries:
        if tokenizer.chat_template:
            inputs = tokenizer.apply_chat_template(list(query.messages), add_generation_prompt=True)
        else:
            inputs = tokenizer(query.messages[0]["content"])
        ids = torch.tensor([inputs["input_ids"]], device=network.device)
        sequence = network.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            do_sample=False,
            max_new_tokens=query.decoding.max_new_tokens,
            eos_token_id=list(engine.tokenizer.stop_ids),
            **options,
        )
        outputs.append(tuple(sequence[0, 1 if encoder_decoder else ids.shape[1] :].tolist()))
    return outputs


def token_ids(engine, queries):
    return [completion.token_ids for completion in complete(engine, queries)]


def queries_with_options():
    return [replace(query, continuations=OPTIONS[n % 3]) for n, query in enumerate(mixed_queries())]


@torch.inference_mode()
def plain_values(checkpoint, queries):
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.weights)
    plain, values = model_class(checkpoint.encoder_decoder).from_pretrained(checkpoint.weights), []
    gap = "" if checkpoint.encoder_decoder else " "  # as the tiny template writes an answer
    for query in queries:
        if tokenizer.chat_template:
            prompt = tokenizer.apply_chat_template(list(query.messages), add_generation_prompt=True).input_ids
        else:
            prompt = tokenizer(query.messages[0]["content"]).input_ids
        for option in query.continuations:
            ids = tokenizer(gap + option, add_special_tokens=False).input_ids
            if checkpoint.encoder_decoder:
                logits = plain(input_ids=torch.tensor([prompt]), labels=torch.tensor([ids])).logits[0]
            else:
                logits = plain(input_ids=torch.tensor([prompt + ids[:-1]])).logits[0, -len(ids) :]
            values.append(float(logits.log_softmax(1)[range(len(ids)), ids].sum()))
    return pytest.approx(values, rel=1e-3, abs=1e-3)


def values_of(engine, queries):
    return [value for one in complete(engine, queries) for value in one.details[LOG_PROBABILITIES]]


def count_passes(engine):
    """The number of tokens that each forward pass chooses."""
    widths = []
    head = engine.network.get_output_embeddings()
    head.register_forward_hook(lambda _, inputs, output: widths.append(output.shape[:-1].numel()))
    return widths
