"""Trains a LoRA adapter with peft and transformers' Trainer, on the loss of the answers alone."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from torch.nn.functional import cross_entropy, pad
from torch.nn.utils.rnn import pad_sequence

from polyprompt.core.errors import TooLargeError, UserError
from polyprompt.core.files import digest
from polyprompt.core.progress import Progress
from polyprompt.engines.network import device_names, load_network
from polyprompt.models.checkpoint import Checkpoint
from polyprompt.study.experiments import Lora
from polyprompt.training.encode import Pair
from polyprompt.training.frozen_layers import speed_up_frozen_layers
from polyprompt.training.snapshots import Snapshots

IGNORED = -100
# The same on every machine, since the split decides which units dropout hits.
_MICRO_BATCH_TOKENS = 2048

Batch = dict[str, torch.Tensor]


def split(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """Pairs of like length go together, so that little is padding."""
    parts: list[list[Pair]] = []
    for pair in sorted(pairs, key=lambda pair: -pair.length):
        if parts and (len(parts[-1]) + 1) * parts[-1][0].length <= _MICRO_BATCH_TOKENS:
            parts[-1].append(pair)
        else:
            parts.append([pair])
    return parts


def collate(pairs: Sequence[Pair], decoder_start: int | None) -> Batch:
    """`decoder_start` is None for a causal model. Masks follow from lengths, never from a padding id."""
    if decoder_start is None:
        inputs = [pair.prompt + pair.answer for pair in pairs]
        labels = [[IGNORED] * len(pair.prompt) + pair.answer for pair in pairs]
    else:
        inputs, labels = [pair.prompt for pair in pairs], [pair.answer for pair in pairs]
    batch = {
        "input_ids": _padded(inputs, 0),
        "attention_mask": _padded([[1] * len(row) for row in inputs], 0),
        "labels": _padded(labels, IGNORED),
    }
    if decoder_start is not None:
        batch["decoder_input_ids"] = _padded([[decoder_start, *row[:-1]] for row in labels], 0)
    return batch


def _padded(rows: Sequence[list[int]], filler: int) -> torch.Tensor:
    return pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=filler)


def summed_loss(network: Any, batch: Batch) -> torch.Tensor:
    """Summed over the answers' tokens, so that the micro-batches of a step add up."""
    inputs = dict(batch)
    labels = inputs.pop("labels")
    if "decoder_input_ids" not in inputs:  # each position predicts the next one's token
        labels = pad(labels[:, 1:], (0, 1), value=IGNORED)
    scored = labels != IGNORED

    # Logits for prompts and padding would take gigabytes, and no loss reads them.
    def scored_states(_: Any, given: tuple[torch.Tensor]) -> torch.Tensor:
        return given[0][scored.to(given[0].device)][None]

    with network.get_output_embeddings().register_forward_pre_hook(scored_states):
        logits = network(**inputs, use_cache=False).logits.squeeze(0)
    return cross_entropy(logits.float(), labels[scored].to(logits.device), reduction="sum")


def _seed(*values: Any) -> int:
    return int(digest(*values)[:8], 16)


class _AnswerTrainer(transformers.Trainer):
    """A batch is a whole step's micro-batches, and its loss the mean over all their answers' tokens."""

    loss_is_scaled_for_ga = True

    def training_step(self, model: Any, inputs: dict[str, list[Batch]], _: Any = None) -> Any:
        # A checkpoint holds the random state of the first GPU only, so no step may depend on it.
        torch.manual_seed(_seed(self.args.seed, self.state.global_step))
        tokens = sum(int((part["labels"] != IGNORED).sum()) for part in inputs["parts"])
        accumulate = super().training_step
        return sum(accumulate(model, part, tokens) for part in inputs["parts"])

    def compute_loss(self, model: Any, inputs: Batch, num_items_in_batch: int) -> torch.Tensor:
        return (summed_loss(model, inputs) / num_items_in_batch).to(self.args.device)


class _Watch(transformers.TrainerCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.resumed_after = state.global_step
        if state.global_step:
            logging.getLogger(__name__).info(
                "Resuming after step %d of %d", state.global_step, state.max_steps
            )
        self._progress = Progress("training", state.max_steps - state.global_step, "steps")

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if "loss" not in logs:
            return
        # In float16 the loss scaler expects gradients to overflow, and skips those steps.
        if not math.isfinite(logs["loss"]) or not (args.fp16 or math.isfinite(logs["grad_norm"])):
            raise UserError(
                f"training diverged at step {state.global_step}: lower learning_rate, or avoid float16"
            )
        self._progress.advance(1)


def train(
    checkpoint: Checkpoint,
    dtype: str,
    pairs: Sequence[Pair],
    lora: Lora,
    threads: int,
    snapshot: Path,
    folder: Path,
) -> tuple[list[tuple[int, float]], dict[str, Any]]:
    """Leaves the adapter in `folder`, a scratch folder of this job's own. Returns the losses and details."""
    network = load_network(checkpoint, dtype, threads)
    if torch.cuda.is_available() and not all(parameter.is_cuda for parameter in network.parameters()):
        raise TooLargeError(
            f"{checkpoint.source} does not fit the job's GPUs in {dtype}: give the job more of them"
        )
    start = network.generation_config.decoder_start_token_id if checkpoint.encoder_decoder else None
    arguments = _arguments(lora, dtype, folder)
    adapted = _with_adapter(network, lora, arguments.seed)
    speed_up_frozen_layers(network)
    watch, snapshots = _Watch(), Snapshots(snapshot)
    trainer = _AnswerTrainer(
        model=adapted,
        args=arguments,
        train_dataset=pairs,
        data_collator=lambda step: {"parts": [collate(part, start) for part in split(step)]},
        callbacks=[watch, snapshots],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    try:
        trainer.train(resume_from_checkpoint=snapshots.restore(folder / "resumed"))
    except torch.OutOfMemoryError as error:
        raise TooLargeError(
            f"out of memory while training {checkpoint.source}: give the job more GPUs"
        ) from error

    # peft would write this machine's path to the weights, and the targets in a set's changing order.
    config = adapted.peft_config["default"]
    config.base_model_name_or_path, config.target_modules = checkpoint.source, list(lora.targets)
    adapted.save_pretrained(folder, save_embedding_layers=False)
    losses = [(entry["step"], entry["loss"]) for entry in trainer.state.log_history if "loss" in entry]
    return losses, {
        "steps": trainer.state.global_step,
        "resumed_after_step": watch.resumed_after,
        "trained_parameters": adapted.get_nb_trainable_parameters()[0],
        "devices": device_names(network),
    }


def _with_adapter(network: Any, lora: Lora, seed: int) -> Any:
    config = peft.LoraConfig(
        task_type="SEQ_2_SEQ_LM" if network.config.is_encoder_decoder else "CAUSAL_LM",
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=list(lora.targets),
    )
    torch.manual_seed(seed)
    # The cast keeps the adapter in float32, where small updates are not rounded away.
    return peft.get_peft_model(network, config, autocast_adapter_dtype=True)


def _arguments(lora: Lora, dtype: str, folder: Path) -> Any:
    gpu = torch.cuda.is_available()
    arguments = transformers.TrainingArguments(
        output_dir=str(folder),
        per_device_train_batch_size=lora.batch_size,
        num_train_epochs=lora.epochs,
        learning_rate=lora.learning_rate,
        lr_scheduler_type="cosine",
        warmup_steps=0,
        optim="adamw_torch",
        weight_decay=0.0,
        max_grad_norm=1.0,
        # Each epoch is shuffled by the seed plus its number, so seeds 1 and 2 would share their orders.
        seed=_seed(lora.seed),
        fp16=gpu and dtype == "float16",
        activation_checkpointing=True,
        use_cpu=not gpu,
        dataloader_pin_memory=False,
        remove_unused_columns=False,
        logging_steps=1,
        logging_nan_inf_filter=False,
        save_strategy="no",
        disable_tqdm=True,
        report_to="none",
    )
    # Layers are spread over the GPUs. A model that fits on one would be copied to all, multiplying the batch.
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments
