"""Counts activated neurons by replay and by live hooks, and compares time, counts and memory."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import transformers
from measure import machine, measure
from random_model import random_model

from polyprompt.activations.probe import Probe
from polyprompt.core.requests import Decoding, Query, Request
from polyprompt.engines.base import Site
from polyprompt.engines.network import load_network
from polyprompt.engines.transformers_engine import TransformersEngine
from polyprompt.models.describe import describe
from polyprompt.study.models import Model

MODEL = Model(path="HuggingFaceTB/SmolLM2-135M-Instruct", dtype="float32")
PROMPT = "Translate this German sentence into English.\nGerman: {}\nEnglish:"
ORIGIN = {"job": "benchmark"}
# Keeping one byte per unit and step would take 1.6 MB for each item.
MANY_UNITS: dict[str, Any] = {
    "model_type": "llama",
    "vocab_size": 256,
    "hidden_size": 16,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 2,
}


def count_live(
    network: Any, requests: Sequence[Request], stop_ids: Sequence[int], seconds: float
) -> tuple[list[tuple[int, ...]], np.ndarray]:
    """The authors' way, one prompt at a time, for as many requests as start within `seconds`."""
    layers, deadline = network.model.layers, time.perf_counter() + seconds
    matrix = torch.zeros(
        len(layers), network.config.intermediate_size, dtype=torch.int32, device=network.device
    )

    def hook(layer: int, module: Any, inputs: Any, output: torch.Tensor) -> None:
        matrix[layer] += output[0, -1] > 0

    handles = [layer.mlp.act_fn.register_forward_hook(partial(hook, i)) for i, layer in enumerate(layers)]
    outputs = []
    for request in requests:
        ids = torch.tensor([list(request.prompt.token_ids)], device=network.device)
        with torch.inference_mode():
            sequence = network.generate(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                do_sample=False,
                max_new_tokens=request.query.decoding.max_new_tokens,
                eos_token_id=list(stop_ids),
                pad_token_id=stop_ids[0],
            )
        outputs.append(tuple(sequence[0, ids.shape[1] :].tolist()))
        if time.perf_counter() > deadline:
            break
    for handle in handles:
        handle.remove()
    return outputs, matrix.cpu().numpy()


def requests_for(engine: TransformersEngine, texts: Sequence[str], max_new_tokens: int) -> list[Request]:
    decoding = Decoding(max_new_tokens=max_new_tokens)
    queries = [Query(({"role": "user", "content": text},), decoding) for text in texts]
    parts = zip(queries, engine.render(queries), strict=True)
    return [Request(f"{index:x}", query, prompt) for index, (query, prompt) in enumerate(parts)]


def generate(engine: TransformersEngine, requests: Sequence[Request]) -> list[tuple[int, ...]]:
    done = {request.key: result.token_ids for batch in engine.generate(requests) for request, result in batch}
    return [done[request.key] for request in requests]


def compare_speed(arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    """Each time includes loading the weights, which the replay does a second time."""
    weights = Path(transformers.utils.cached_file(MODEL.path, "model.safetensors")).parent
    checkpoint = describe(weights, folder, source=MODEL.path, revision=None, fingerprint="benchmark")
    engine = TransformersEngine(MODEL, checkpoint, Site(folder, folder, threads=arguments.threads))
    sentences = arguments.source.read_text(encoding="utf-8").splitlines()[: arguments.items]
    requests = requests_for(engine, [PROMPT.format(text) for text in sentences], arguments.max_new_tokens)
    load = partial(load_network, checkpoint, "float32", arguments.threads)
    stop_ids = engine.tokenizer.stop_ids
    # Whichever way went first would otherwise pay for imports and for reading the disk.
    count_live(load(), requests_for(engine, ["Hallo"], 2), stop_ids, 0)

    started = time.perf_counter()
    expected, live_matrix = count_live(load(), requests, stop_ids, arguments.seconds)
    requests = requests[: len(expected)]
    live_done = time.perf_counter()
    outputs = generate(engine, requests)
    generated = time.perf_counter()
    probe = Probe(MODEL, checkpoint, folder, arguments.threads, ORIGIN)
    prompts = [request.prompt.token_ids for request in requests]
    counts = probe.count(list(zip(prompts, outputs, strict=True)), "benchmark")
    counted = time.perf_counter()

    if outputs != expected:  # counts can only agree on the same text
        counts = probe.count(list(zip(prompts, expected, strict=True)), "benchmark")
    return {
        "items": len(requests),
        "prompt_tokens": sum(map(len, prompts)),
        "steps": int(counts.steps.sum()),
        "live_hooks_seconds": round(live_done - started, 1),
        "generating_seconds": round(generated - live_done, 1),
        "counting_seconds": round(counted - generated, 1),
        "ratio": round((live_done - started) / (counted - live_done), 2),
        "same_outputs": sum(ours == theirs for ours, theirs in zip(outputs, expected, strict=True)),
        "signs": int(counts.steps.sum()) * counts.matrix.size,
        "summed_count_differences": int(np.abs(counts.matrix - live_matrix).sum()),
    }


def count_random_items(items: int, threads: int, folder: Path) -> None:
    torch.set_num_threads(threads)
    checkpoint, network = random_model(folder, MANY_UNITS, "float32", "cpu")
    probe = Probe(MODEL, checkpoint, folder, threads, ORIGIN)
    probe.network = network
    rows = np.random.default_rng(0).integers(1, 256, (items, 24)).tolist()
    probe.count([(row[:12], row[12:]) for row in rows], "benchmark")


def compare_memory(arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    command = [sys.executable, str(Path(__file__).absolute()), "--threads", str(arguments.threads)]
    return {
        "units": MANY_UNITS["num_hidden_layers"] * MANY_UNITS["intermediate_size"],
        **{
            f"{items} items": str(measure([*command, "--only-count", str(items)], folder))
            for items in arguments.memory_items
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--source", type=Path, help="German sentences, such as FLORES' deu_Latn.devtest")
    task.add_argument("--only-count", type=int, metavar="ITEMS", help="the process whose memory is measured")
    parser.add_argument("--items", type=int, default=100)
    parser.add_argument(
        "--seconds", type=float, default=170, help="both ways do what live hooks reach by then"
    )
    parser.add_argument("--max-new-tokens", type=int, default=128)
    parser.add_argument("--memory-items", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with TemporaryDirectory() as scratch:
        if arguments.source is None:
            count_random_items(arguments.only_count, arguments.threads, Path(scratch))
            return
        for compare in (compare_speed, compare_memory):
            print(
                json.dumps({**compare(arguments, Path(scratch)), "machine": machine()}, indent=1), flush=True
            )


if __name__ == "__main__":
    main()
