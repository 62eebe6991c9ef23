"""Scripts in the place of every model: the tokeniser, engine, trainer, probe and COMET.

The stages around them are the real ones. Nothing here reads weights or opens a connection.
"""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from safetensors.numpy import save_file
from scripted_text import Writer, chance

from polyprompt.activations.probe import Counts
from polyprompt.core.files import write_json
from polyprompt.core.items import Item
from polyprompt.core.requests import Completion, Finished, Prompt, Query, Request
from polyprompt.inference.corpus import Corpus
from polyprompt.inference.session import Session
from polyprompt.models.checkpoint import ADAPTER_FILES, Checkpoint
from polyprompt.plan.study_plan import StudyPlan
from polyprompt.records.job import Job
from polyprompt.scoring.comet_model import CometCheckpoint
from polyprompt.study.experiments import Lora
from polyprompt.study.models import Model
from polyprompt.training.cached import Trained

SCRIPT = "benchmark/script"  # the path of every scripted model
_BYTES_PER_TOKEN = 4
_VOCABULARY = 150_000
_BATCH = 256
_ADAPTER_WEIGHTS = 9_830_400  # Qwen-14B's, at rank 8
# Layers, MLP width, and the mean share of steps at which a unit fires.
_BLOOMZ, _QWEN_14B = (70, 57_344, 0.05), (40, 13_696, 0.2)
_HIDDEN_SIZE = 3072  # Phi-3-mini's


def _token_ids(text: str) -> "array[int]":
    data = text.encode() + b"\0" * _BYTES_PER_TOKEN
    ids = np.frombuffer(data, np.uint32, len(data) // _BYTES_PER_TOKEN) % _VOCABULARY
    return array("i", ids.tobytes())


class Tokenizer:
    def __init__(self, model: Model, *_: object) -> None:
        self._context = model.context or (None if model.overlong == "stop" else 4096)

    def render(self, queries: Sequence[Query]) -> list[Prompt]:
        return list(map(self._prompt, queries))

    def answer_ids(self, prompt: Prompt, answer: str) -> list[int]:
        return _token_ids(answer).tolist()

    def _prompt(self, query: Query) -> Prompt:
        turns = "".join(
            f"<|im_start|>{turn['role']}\n{turn['content']}<|im_end|>\n" for turn in query.messages
        )
        ids = _token_ids(text := f"{turns}<|im_start|>assistant\n")
        length = len(ids) + query.decoding.max_new_tokens
        return Prompt(text, ids, excess_tokens=max(0, length - (self._context or length)))


class Engine(Tokenizer):
    continues_text = reasons = False

    def __init__(self, script: "Script", model: Model, *_: object) -> None:
        super().__init__(model)
        self._script = script
        self.identity = {"engine": "scripted", "weights": script.job.spec.speaker.name}
        self.details: dict[str, Any] = {"devices": ["none"]}

    def generate(self, requests: Sequence[Request]) -> Iterator[Finished]:
        for start in range(0, len(requests), _BATCH):
            yield [(request, self._complete(request)) for request in requests[start : start + _BATCH]]
        tokens = sum(len(request.prompt.token_ids) for request in requests)
        self.details["seconds_after_loading"] = len(requests) / 10 + tokens / 5000

    def _complete(self, request: Request) -> Completion:
        text, limit = self._script.reply(request), request.query.decoding.max_new_tokens
        if len(ids := _token_ids(text)) <= limit:
            return Completion(text, "stop", tuple(ids))
        cut = text.encode()[: limit * _BYTES_PER_TOKEN].decode(errors="ignore")
        return Completion(cut, "length", tuple(ids[:limit]))


class Probe:
    def __init__(self, job: Job, *_: object) -> None:
        self._shape = _BLOOMZ if "bloomz" in job.spec.speaker.name else _QWEN_14B
        self.details: dict[str, Any] = {"probe": "scripted"}

    def count(self, pairs: Sequence[tuple[Sequence[int], Sequence[int]]], label: str, **_: object) -> Counts:
        *shape, mean = self._shape
        steps, rng = np.array([len(output) for _, output in pairs]), _generator(label)
        rates = np.random.default_rng(0).random(shape) ** (1 / mean - 1)
        rates *= rng.uniform(0.9, 1, shape) * rng.uniform(0.9, 1) * np.linspace(0.5, 1, shape[0])[:, None]
        matrix = (rates * steps.sum()).astype(np.int32)
        active = steps * rates.sum() * rng.uniform(0.9, 1.1, len(steps))
        return Counts(matrix, steps, active.astype(np.int64))

    def hidden_states(self, prompts: Sequence[Sequence[int]], label: str) -> np.ndarray:
        """Clusters that all runs share, a few large dimensions, and a shift and noise for each run."""
        shared, own = np.random.default_rng(0), _generator(label)
        centres = shared.normal(size=(52, _HIDDEN_SIZE))
        states = centres[np.arange(len(prompts)) * len(centres) // len(prompts)]
        states += own.normal(0, 0.3, _HIDDEN_SIZE)
        states += own.normal(size=states.shape) * own.uniform(0.3, 1, (len(states), 1))
        return (states * shared.lognormal(0, 0.5, _HIDDEN_SIZE)).astype(np.float32)


def _generator(label: str) -> np.random.Generator:
    return np.random.default_rng(list(label.encode()))


def _train(
    folder: Path, model: Model, _: Checkpoint, examples: Sequence[Any], lora: Lora, *__: object
) -> Trained:
    settings, weights = (folder / name for name in ADAPTER_FILES)
    write_json(settings, {"scripted": model.path})
    save_file({"weights": np.zeros(_ADAPTER_WEIGHTS, np.float32)}, weights)
    steps = range(1, lora.epochs * -(-len(examples) // lora.batch_size) + 1)
    return Trained(folder, [(step, 1 + step**-0.5 + 0.2 * chance(str(step))) for step in steps], {})


def _comet_worker(python: Path, messages: Iterable[Any], threads: int) -> Iterator[Any]:
    _, *parts = messages
    yield {"scripted": True}
    for part in parts:
        yield [{"score": _overlap(output, wanted), "truncated": [False] * 3} for _, output, wanted in part]


def _overlap(output: str, reference: str) -> float:
    return 1 - len(set(output.split()) - set(reference.split())) / (2 * len(output.split()) + 1)


def _checkpoint(path: Path) -> Checkpoint:
    return Checkpoint(
        source=path.parent.name,
        revision=None,
        fingerprint="scripted",
        weights=Path(),
        weights_bytes=0,
        tokenizer=Path(),
        architecture="scripted",
        encoder_decoder=False,
        context=None,
        chat_template=None,
        special_tokens={},
        stop_ids=(),
        linear_modules=(),
    )


def write_placeholders(job: Job) -> None:
    """In place of a job that fetches or builds something. Of its outputs, only COMET's description is read."""
    comet = CometCheckpoint(
        source="scripted", revision=None, fingerprint="scripted", checkpoint=Path(), encoder=Path()
    )
    for output in job.outputs:
        write_json(output, comet if job.stage == "prepare_comet" else {})


class Script:
    """The models of one job."""

    def __init__(self, job: Job, plan: StudyPlan, prose: Mapping[str, str]) -> None:
        self.job, self._plan, self._writer = job, plan, Writer(prose)
        self._asked: dict[str, tuple[str, str]] = {}  # by request, its run and item
        self._items = cache(self._read_items)

    def reply(self, request: Request) -> str:
        (run, item), rng = self._asked[request.key], Random(request.seed)
        if self.job.stage == "translate":
            most = max(version.recipe.paraphrases for version in self.job.spec.versions)
            return self._writer.translation(request.query, most if "/paraphrase" in run else 0, rng)
        sample = self.job.spec.runs[run].sample
        task = self._plan.study.datasets[sample.dataset].task
        return self._writer.answer(run, self._items()[item], task, sample.target, rng)

    def _read_items(self) -> dict[str, Item]:
        sample = next(iter(self.job.spec.runs.values())).sample
        return {item.id: item for item in Corpus(self._plan.folder).items(sample)}

    @contextmanager
    def in_place(self) -> Iterator[None]:
        real_prepare = Session.prepare

        # An engine sees only the prompt, but the script needs the item's reference.
        def prepare(session: Session, run: str, items: Sequence[str], *rest: Any) -> list[Request]:
            requests = real_prepare(session, run, items, *rest)
            self._asked |= {request.key: (run, item) for request, item in zip(requests, items, strict=True)}
            return requests

        with ExitStack() as stack:
            replacements = {
                "inference.session.Session.prepare": prepare,
                "inference.session.open_engine": partial(Engine, self),
                "models.checkpoint.Checkpoint.read": _checkpoint,
                "activations.probe.PromptTokenizer": Tokenizer,
                "activations.probe.Probe": partial(Probe, self.job),
                "training.stage.PromptTokenizer": Tokenizer,
                "training.stage.train_adapter": partial(
                    _train, Path(stack.enter_context(TemporaryDirectory()))
                ),
                # Test samples stand in for training sets that are not at hand, so overlap must pass.
                "training.stage.texts_of": lambda item, sample: {f"{sample.name}/{item.id}"},
                "scoring.comet.start_worker": _comet_worker,
                "scoring.comet_model.CometCheckpoint.require_files": lambda _: None,
            }
            for name, replacement in replacements.items():
                stack.enter_context(patch(f"polyprompt.{name}", replacement))
            yield
