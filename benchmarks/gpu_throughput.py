"""Times generating and counting on one GPU, against transformers' own ways, with random weights."""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
import torch
from activation_counting import ORIGIN, count_live, generate
from random_model import STOP, random_model

from polyprompt.activations.probe import Probe
from polyprompt.core.requests import Decoding, Message, Query, Request
from polyprompt.engines.base import Site
from polyprompt.engines.network import device_names
from polyprompt.engines.padded import padded
from polyprompt.engines.transformers_engine import TransformersEngine
from polyprompt.study.models import Model

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workload:
    """Lengths are means: each lies between a half and one and a half times its mean.

    Random weights never stop, so each request has a limit of its own in place of a stop token.
    """

    shape: dict[str, Any]
    requests: int
    example_tokens: int  # a quarter of the requests share each set of examples
    own_tokens: int
    new_tokens: int
    batch_sizes: tuple[int, ...]
    beams: int = 1
    counts: bool = False
    dtype: str = "bfloat16"
    device: str = "cuda"

    def tiny(self) -> "Workload":
        shape = {name: _TINY_SIZES.get(name, size) for name, size in self.shape.items()}
        return replace(self, shape=shape, requests=8, batch_sizes=(2, 4), dtype="float32", device="cpu")


_LLAMA_7B = {
    "model_type": "llama",
    "vocab_size": 32000,
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
}
_MT0_XL = {
    "model_type": "mt5",
    "vocab_size": 250112,
    "d_model": 2048,
    "d_ff": 5120,
    "num_layers": 24,
    "num_heads": 32,
    "decoder_start_token_id": 1,
}
_TINY_SIZES = {
    **{"vocab_size": 256, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2},
    **{"d_model": 32, "d_ff": 64, "num_layers": 2, "num_heads": 2},
}
WORKLOADS = {
    "few-shot": Workload(_LLAMA_7B, 512, 800, 100, 16, (32, 64), counts=True),
    "translation": Workload(_LLAMA_7B, 1024, 0, 150, 48, (128, 256, 512)),
    "encoder-decoder": Workload(_MT0_XL, 1024, 0, 150, 48, (256, 512, 1024)),
    "beams": Workload(_MT0_XL, 512, 0, 48, 48, (64, 128, 256), beams=4),
}


def requests_for(engine: TransformersEngine, workload: Workload) -> list[Request]:
    rng = np.random.default_rng(0)

    def words(count: int) -> list[str]:
        return list(map(str, rng.integers(1, workload.shape["vocab_size"], count)))

    examples, queries = [words(workload.example_tokens) for _ in range(4)], []
    for index in range(workload.requests):
        own, new = (int(mean * rng.uniform(0.5, 1.5)) for mean in (workload.own_tokens, workload.new_tokens))
        message: Message = {"role": "user", "content": " ".join(examples[index % 4] + words(own))}
        queries.append(Query((message,), Decoding(max_new_tokens=new, beams=workload.beams)))
    pairs = zip(queries, engine.render(queries), strict=True)
    return [Request(f"{index:x}", *pair) for index, pair in enumerate(pairs)]


def plain_generate(network: Any, requests: Sequence[Request], batch_size: int) -> list[tuple[int, ...]]:
    """transformers' own `generate`, on padded batches of prompts of similar lengths."""
    ordered = sorted(requests, key=lambda request: -len(request.prompt.token_ids))
    is_split, outputs = network.config.is_encoder_decoder, {}
    for start in range(0, len(ordered), batch_size):
        batch = ordered[start : start + batch_size]
        ids, mask = padded([request.prompt.token_ids for request in batch], at_end=is_split)
        sequences = network.generate(
            input_ids=ids.to(network.device),
            attention_mask=mask.to(network.device),
            do_sample=False,
            num_beams=batch[0].query.decoding.beams,
            max_new_tokens=max(request.query.decoding.max_new_tokens for request in batch),
        )
        for request, new in zip(batch, sequences[:, 1 if is_split else ids.shape[1] :].tolist(), strict=True):
            end = new.index(STOP) + 1 if STOP in new else len(new)
            outputs[request.key] = tuple(new[: min(end, request.query.decoding.max_new_tokens)])
    return [outputs[request.key] for request in requests]


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    """Every result here is on the CPU, so the GPU has finished when it is returned."""
    torch.cuda.empty_cache()
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def compare(workload: Workload, folder: Path) -> dict[str, Any]:
    checkpoint, network = random_model(folder, workload.shape, workload.dtype, workload.device)
    model = Model.model_validate({"path": "random", "dtype": workload.dtype})
    engine = TransformersEngine(model, checkpoint, Site(folder, folder))
    engine.network = network
    requests = requests_for(engine, workload)
    # The first use of each kernel is slow.
    plain_generate(network, requests[:8], 8)
    generate(engine, requests[:8])

    seconds, outputs = timed(partial(generate, engine, requests))
    trials = {}
    for size in workload.batch_sizes:
        try:
            trials[size] = timed(partial(plain_generate, network, requests, size))
        except torch.OutOfMemoryError:
            if not trials:
                raise
    plain_seconds, expected = min(trials.values())
    found = {
        "device": device_names(network)[0],
        "requests": len(requests),
        "engine_seconds": round(seconds, 2),
        "plain_seconds_by_batch_size": {size: round(trial[0], 2) for size, trial in trials.items()},
        "generating_ratio": round(plain_seconds / seconds, 2),
        # Random weights leave the best tokens so close that bfloat16 often reorders them.
        "same_first_tokens": sum(a[0] == b[0] for a, b in zip(outputs, expected, strict=True)),
        "same_outputs": sum(a == b for a, b in zip(outputs, expected, strict=True)),
    }
    if workload.counts:
        probe = Probe(model, checkpoint, folder, 1, ORIGIN)
        probe.network = network
        found |= compare_counting(probe, requests, outputs, seconds)
    return found


def compare_counting(
    probe: Probe, requests: Sequence[Request], outputs: Sequence[tuple[int, ...]], generating_seconds: float
) -> dict[str, Any]:
    prompts = [request.prompt.token_ids for request in requests]
    seconds, _ = timed(partial(probe.count, list(zip(prompts, outputs, strict=True)), "benchmark"))
    live_seconds, (live_outputs, live_matrix) = timed(
        partial(count_live, probe.network, requests, [STOP], 10)
    )
    counts = probe.count(list(zip(prompts, live_outputs, strict=False)), "benchmark")
    live_seconds_for_all = live_seconds / len(live_outputs) * len(requests)
    return {
        "counting_seconds": round(seconds, 2),
        "live_hooks": f"{len(live_outputs)} requests in {live_seconds:.2f} s",
        "counting_ratio_per_request": round(live_seconds_for_all / (generating_seconds + seconds), 2),
        "signs": int(counts.steps.sum()) * counts.matrix.size,
        "summed_count_differences": int(np.abs(counts.matrix - live_matrix).sum()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--tiny", action="store_true", help="checks this script on a CPU; its times mean nothing"
    )
    arguments = parser.parse_args()
    if not arguments.tiny and not torch.cuda.is_available():
        parser.error("there is no CUDA device; --tiny runs without one")
    torch.backends.cuda.enable_cudnn_sdp(False)  # as in a job. It would slow `generate` down too
    for name in arguments.workload:
        with TemporaryDirectory() as scratch:
            found = compare(WORKLOADS[name].tiny() if arguments.tiny else WORKLOADS[name], Path(scratch))
        print(json.dumps({name: found}, indent=1), flush=True)


if __name__ == "__main__":
    main()
