"""Runs lm-eval, vLLM and CTranslate2 on given prompts, each as a whole process, in float32."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from measure import Cost, measure
from tokenizers import Tokenizer

from polyprompt.core.files import read_json, read_jsonl, write_json, write_jsonl
from polyprompt.core.paths import ROOT
from polyprompt.models.checkpoint import Checkpoint

WORKER = Path(__file__).with_name("peer_worker.py").absolute()
LM_EVAL, VLLM = (ROOT / name / "bin" for name in (".venv-lm-eval", ".venv-vllm"))

Settings = dict[str, int]


@dataclass(frozen=True)
class Job:
    checkpoint: Checkpoint
    prompts: list[str]
    limit: int
    threads: int
    folder: Path
    most_seconds: float = math.inf

    def tokenizer(self) -> Tokenizer:
        return Tokenizer.from_file(str(self.checkpoint.tokenizer))

    def encodings(self) -> list[Any]:
        return list(
            self.tokenizer().encode_batch(self.prompts, add_special_tokens=not self.checkpoint.chat_template)
        )


def run_worker(
    name: str,
    python: Path,
    task: dict[str, Any],
    folder: Path,
    most_seconds: float = math.inf,
    **environment: str,
) -> tuple[Cost, Any]:
    work = Path(mkdtemp(dir=folder))
    write_json(work / "task.json", task)
    environment |= {"OMP_NUM_THREADS": str(task["threads"]), "HF_HUB_OFFLINE": "1"}
    return measure([python, WORKER, name], work, environment, most_seconds), read_json(work / "outputs.json")


def run_lm_eval(job: Job, batch: int, documents: list[Any], task: dict[str, Any]) -> tuple[Cost, list[Any]]:
    """Its samples, in the order of the documents."""
    work = Path(mkdtemp(dir=job.folder))
    write_jsonl(work / "prompts.jsonl", documents)
    data = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "prompts.jsonl"}}}
    write_json(
        work / "tasks/same.yaml",
        {"task": "same", "test_split": "test", "doc_to_text": "prompt"} | data | task,
    )
    command: list[str | Path] = [LM_EVAL / "python", "-m", "lm_eval", "--model", "hf", "--device", "cpu"]
    command += [
        "--model_args",
        f"pretrained={job.checkpoint.weights},dtype=float32",
        "--batch_size",
        str(batch),
    ]
    command += ["--include_path", "tasks", "--tasks", "same", "--log_samples", "--output_path", "out"]
    environment = {
        "OMP_NUM_THREADS": str(job.threads),
        "HF_HUB_OFFLINE": "1",
        "HF_DATASETS_CACHE": str(work / "data"),
    }
    cost = measure(command, work, environment, job.most_seconds)
    return cost, sorted(
        read_jsonl(next(work.glob("out/*/samples_*.jsonl"))), key=lambda sample: sample["doc_id"]
    )


def lm_eval(job: Job, settings: Settings) -> tuple[Cost, list[str]]:
    until = [job.checkpoint.special_tokens["eos_token"]]
    task = {
        "output_type": "generate_until",
        "doc_to_target": "-",
        "generation_kwargs": {"until": until, "do_sample": False, "max_gen_toks": job.limit},
        "metric_list": [{"metric": "exact_match"}],
    }
    cost, samples = run_lm_eval(job, settings["batch"], [{"prompt": prompt} for prompt in job.prompts], task)
    return cost, [sample["resps"][0][0] for sample in samples]


def _task(job: Job, settings: Settings) -> dict[str, Any]:
    """These two get their prompts tokenised, and their outputs decoded, outside their time."""
    return {"limit": job.limit, "threads": job.threads, "stop_ids": job.checkpoint.stop_ids, **settings}


def vllm(job: Job, settings: Settings) -> tuple[Cost, list[str]]:
    task = _task(job, settings) | {"weights": job.checkpoint.weights, "ids": [e.ids for e in job.encodings()]}
    cores = sorted(os.sched_getaffinity(0))[: job.threads]
    cost, outputs = run_worker(
        "vllm",
        VLLM / "python",
        task,
        job.folder,
        job.most_seconds,
        VLLM_CPU_KVCACHE_SPACE="2",
        VLLM_CPU_OMP_THREADS_BIND=",".join(map(str, cores)) if settings["pinned"] else "nobind",
        VLLM_ENABLE_V1_MULTIPROCESSING="0",
        VLLM_NO_USAGE_STATS="1",
        VLLM_HOST_IP="127.0.0.1",
        GLOO_SOCKET_IFNAME="lo",
    )
    return cost, job.tokenizer().decode_batch(outputs)


def ctranslate2(job: Job, settings: Settings) -> tuple[Cost, list[str]]:
    converted = job.folder / "ctranslate2"
    if not converted.exists():  # like a download, this is done once and not timed
        converter = LM_EVAL / "ct2-transformers-converter"
        options = ["--quantization", "float32", "--output_dir", str(converted)]
        measure([converter, "--model", job.checkpoint.weights, *options], job.folder)
    tokenizer = job.tokenizer()
    task = _task(job, settings) | {
        "converted": converted,
        "encoder_decoder": job.checkpoint.encoder_decoder,
        "tokens": [list(map(tokenizer.id_to_token, e.ids)) for e in job.encodings()],
    }
    cost, outputs = run_worker("ctranslate2", LM_EVAL / "python", task, job.folder, job.most_seconds)
    return cost, tokenizer.decode_batch(
        [[tokenizer.token_to_id(t) or 0 for t in output] for output in outputs]
    )


PEERS: dict[str, Callable[[Job, Settings], tuple[Cost, list[str]]]] = {
    "lm-eval": lm_eval,
    "vllm": vllm,
    "ctranslate2": ctranslate2,
}


def settings_of(
    peer: str, job: Job, lm_eval_batches: tuple[int, ...], ctranslate2_batches: tuple[int, ...]
) -> list[Settings]:
    """Those worth a try, the likeliest first. There are none where the peer cannot run the model."""
    if peer == "vllm":
        return (
            [] if job.checkpoint.encoder_decoder else [{"batch": 256, "pinned": pinned} for pinned in (0, 1)]
        )
    if peer == "ctranslate2":
        workers = dict.fromkeys([job.threads, 1])
        return [{"batch": batch, "workers": count} for batch in ctranslate2_batches for count in workers]
    return [{"batch": batch} for batch in lm_eval_batches]
