"""Runs polyprompt, lm-eval, vLLM's CPU build and CTranslate2 on the same prompts, and compares them."""

import argparse
import json
import math
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from os.path import commonprefix
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from measure import Cost, machine
from peers import PEERS, Job, Settings, run_worker, settings_of
from safetensors import safe_open
from timed_study import Line, run_study, site_of

from polyprompt.core.files import read_json

SMOL, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-base"
# The largest val subjects come closest to the test split, which has 237 questions per subject.
SUBJECTS = ["college_economics", "accountant"]


@dataclass(frozen=True)
class Workload:
    model: str
    datasets: dict[str, Any]  # the first is answered
    direction: str
    experiment: dict[str, Any]
    items: int
    lm_eval_batches: tuple[int, ...]  # the likeliest first
    ctranslate2_batches: tuple[int, ...]


_FLORES = {"flores": {"task": "translation", "source": "flores200"}}
_CEVAL = {
    s: {"task": "multiple-choice", "source": "ceval", "split": s, "subjects": SUBJECTS}
    for s in ("val", "dev")
}
_FIVE_SHOT = {"shots": 5, "examples": {"dataset": "dev"}, "max_new_tokens": 8}
_XQUAD = {"xquad": {"task": "extractive-qa", "source": "xquad"}}
WORKLOADS = {
    "flores-t5": Workload(T5, _FLORES, "de-en", {"max_new_tokens": 128}, 200, (32, 64, 16), (64, 32, 8)),
    "flores-smol": Workload(SMOL, _FLORES, "de-en", {"max_new_tokens": 128}, 200, (64, 32, 128), (32, 64, 8)),
    "ceval-smol": Workload(SMOL, _CEVAL, "zh", _FIVE_SHOT, 104, (2, 1, 4), (4, 8, 32)),
    # Nothing was tuned on this one.
    "xquad-smol": Workload(SMOL, _XQUAD, "de", {"max_new_tokens": 32}, 100, (8, 4, 16), (8, 4, 32)),
}


def arithmetic(job: Job, lines: list[Line]) -> float:
    """The GFLOP of the linear layers, with each distinct prefix computed once where that is possible."""
    checkpoint, outputs = job.checkpoint, sum(len(line["output_token_ids"]) for line in lines)
    with safe_open(checkpoint.weights / "model.safetensors", "numpy") as file:
        layers = [name for name in checkpoint.linear_modules if name != "lm_head"]
        sizes = {name: math.prod(file.get_slice(f"{name}.weight").get_shape()) for name in layers}
    config, rows = read_json(checkpoint.weights / "config.json"), sorted(e.ids for e in job.encodings())
    total = outputs * config["vocab_size"] * (config.get("hidden_size") or config["d_model"])
    prompts = sum(map(len, rows))
    if checkpoint.encoder_decoder:
        for name, size in sizes.items():
            reads_source = name.startswith("encoder") or name.endswith(
                ("EncDecAttention.k", "EncDecAttention.v")
            )
            total += size * (prompts if reads_source else outputs)
    else:
        distinct = prompts - sum(len(commonprefix(pair)) for pair in pairwise(rows))  # noqa: RUF071
        total += sum(sizes.values()) * (distinct + outputs - len(rows))
    return float(2e-9 * total)


class Trial(NamedTuple):
    cost: Cost
    outputs: list[str]
    settings: Settings


def best_trials(job: Job, choices: dict[str, list[Settings]], within: float) -> dict[str, Trial]:
    """A peer tries further settings if its first took at most `within` times as long as the fastest peer."""

    def run(peer: str, settings: Settings, most_seconds: float = math.inf) -> Trial:
        trial = Trial(*PEERS[peer](replace(job, most_seconds=most_seconds), settings), settings)
        print(f"{peer} at {settings}: {trial.cost}", flush=True)
        return trial

    best = {peer: run(peer, settings[0]) for peer, settings in choices.items() if settings}
    least = min((trial.cost.seconds for trial in best.values()), default=0)
    for peer in [peer for peer, trial in best.items() if trial.cost.seconds <= within * least]:
        for settings in choices[peer][1:]:
            with suppress(TimeoutError):
                trial = run(peer, settings, best[peer].cost.seconds)
                best[peer] = min(best[peer], trial, key=lambda one: one.cost.seconds)
    return best


def compare(name: str, workload: Workload, arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    dataset, threads = next(iter(workload.datasets)), arguments.threads
    experiment = {
        "dataset": dataset,
        "directions": [workload.direction],
        "models": ["m"],
        "methods": ["direct"],
    }
    study = {
        "models": {"m": {"path": workload.model, "dtype": "float32"}},
        "datasets": workload.datasets,
        "experiments": {"run": experiment | workload.experiment},
    }
    site = site_of(arguments.configfile) | {"limit": arguments.items or workload.items}
    ours, lines, checkpoint = run_study(study, f"m/{dataset}/{workload.direction}", folder, site, threads)
    print(f"{name}: polyprompt {ours}", flush=True)
    job = Job(
        checkpoint, [line["prompt"] for line in lines], workload.experiment["max_new_tokens"], threads, folder
    )
    peak = run_worker("peak", Path(sys.executable), {"threads": threads}, folder)[1]
    least, generating = arithmetic(job, lines) / peak, sum(line["seconds"] for line in lines)
    slowdown = None
    if arguments.busy_core:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                slowed = run_study(
                    study, f"m/{dataset}/{workload.direction}", folder / "busy", site, threads
                )[1]
            finally:
                busy.kill()
        slowdown = round(sum(line["seconds"] for line in slowed) / generating, 2)
    peers = {}
    names = PEERS if arguments.peer is None else arguments.peer
    choices = {
        peer: settings_of(peer, job, workload.lm_eval_batches, workload.ctranslate2_batches) for peer in names
    }
    for peer, (cost, outputs, best) in best_trials(job, choices, arguments.search_within).items():
        same = sum(line["output"].strip() == text.strip() for line, text in zip(lines, outputs, strict=True))
        ratio = round(cost.seconds / ours.seconds, 2)
        peers[peer] = {"cost": str(cost), "settings": best, "ratio": ratio, "same_outputs": same}
    return {
        "workload": name,
        "prompts": len(lines),
        "polyprompt": str(ours),
        "generating_seconds": round(generating, 1),
        "slowdown_beside_a_busy_core": slowdown,
        "peak_gflops": round(peak),
        "arithmetic_seconds_at_peak": round(least, 1),
        "share_of_peak": {
            "whole": round(least / ours.seconds, 2),
            "generating": round(least / generating, 2),
        },
        "peers": peers,
        "ratio_to_best_peer": min((peer["ratio"] for peer in peers.values()), default=None),  # type: ignore[type-var]
        "machine": machine(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configfile", type=Path, help="gives `mirror` and `unpacked`")
    parser.add_argument("--workload", choices=WORKLOADS, action="append")
    parser.add_argument("--peer", choices=PEERS, nargs="*", action="extend", help="with no name, none runs")
    parser.add_argument("--items", type=int, help="in place of each workload's own number")
    parser.add_argument(
        "--search-within",
        type=float,
        default=1.25,
        help="how close to the fastest a peer must be to try further settings",
    )
    parser.add_argument("--busy-core", action="store_true", help="also run ours beside a busy process")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    for name in arguments.workload or WORKLOADS:
        with TemporaryDirectory() as scratch:
            print(json.dumps(compare(name, WORKLOADS[name], arguments, Path(scratch)), indent=1), flush=True)


if __name__ == "__main__":
    main()
