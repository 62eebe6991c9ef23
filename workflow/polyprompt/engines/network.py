"""Loads a checkpoint's weights into transformers, and fits batches into the memory that is left."""

import errno
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch
import transformers

from polyprompt.core.errors import TooLargeError, UserError
from polyprompt.engines.memory import release_memory
from polyprompt.models.checkpoint import Adapter, Checkpoint
from polyprompt.models.describe import model_class

# transformers does right by flan-t5's untied weights, and then tells the user to edit its config.
logging.getLogger("transformers.modeling_utils").addFilter(
    lambda line: "will NOT tie" not in line.getMessage()
)

Work = TypeVar("Work")
Result = TypeVar("Result")

_LEAST_CPU_BYTES = 680 * 1024**2
_MOST_TOKENS = 262_144


def load_network(checkpoint: Checkpoint, dtype: str, threads: int, adapter: Adapter | None = None) -> Any:
    """The model in evaluation mode, spread over all visible GPUs, with no stored decoding default left."""
    if checkpoint.architecture not in transformers.CONFIG_MAPPING:
        raise UserError(f"{checkpoint.source}: transformers has no '{checkpoint.architecture}' architecture")
    torch.set_num_threads(threads)
    # cuDNN plans its attention anew for each shape, which takes longer than a whole decoding step.
    torch.backends.cuda.enable_cudnn_sdp(False)
    transformers.logging.disable_progress_bar()
    network, loading = model_class(checkpoint.encoder_decoder).from_pretrained(
        checkpoint.require_weights(),
        dtype=getattr(torch, dtype),
        device_map="auto" if torch.cuda.is_available() else None,
        local_files_only=True,
        trust_remote_code=False,
        use_kernels=False,  # it would fetch them from the hub, and run them
        output_loading_info=True,
    )
    if missing := sorted(loading["missing_keys"]):
        raise UserError(f"{checkpoint.source}: the weights lack {len(missing)} tensors, such as {missing[0]}")
    if {"cpu", "disk"} & set((getattr(network, "hf_device_map", None) or {}).values()):
        size = network.get_memory_footprint() / 1e9
        raise TooLargeError(
            f"{checkpoint.source}: its {size:.0f} GB do not fit the visible GPUs; on a cluster, declare `billions`"
        )
    start = network.generation_config.decoder_start_token_id
    network.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=getattr(network.config, "decoder_start_token_id", None)
        if start is None
        else start
    )
    if adapter:
        from peft import PeftModel

        # Left unmerged: adding a small update to bfloat16 weights would round much of it away.
        network = PeftModel.from_pretrained(network, adapter.folder).get_base_model()
    if checkpoint.architecture == "nllb-moe":
        for layer in (*network.get_encoder().layers, *network.get_decoder().layers):
            if layer.is_sparse:
                layer.ffn = RoutedExperts(layer.ffn)
    for part in network.modules():
        if getattr(part, "rope_type", None) == "dynamic":
            part.register_forward_pre_hook(_forget_longest)
    return network.eval()


def _forget_longest(rotary: Any, _: Any) -> None:
    """Dynamic rotary embeddings stay scaled for the longest text so far, until they meet a short one."""
    rotary.forward(rotary.inv_freq, torch.zeros(1, 1, dtype=torch.long, device=rotary.inv_freq.device))


def device_names(network: Any) -> list[str]:
    devices = sorted({parameter.device for parameter in network.parameters()}, key=str)
    return [
        torch.cuda.get_device_name(device) if device.type == "cuda" else device.type for device in devices
    ]


class RoutedExperts(torch.nn.Module):
    """Sends each token of an NLLB mixture of experts to the experts that its router chose.

    transformers 5.27 takes the router's one-hot mask for a list of indices, so it runs only experts
    0 and 1, whatever the router says, and raises no error.
    """

    def __init__(self, sparse_layer: Any) -> None:
        super().__init__()
        self.router, self.experts = sparse_layer.router, sparse_layer.experts
        # With room for every token and no random choice, a sentence does not depend on its batch.
        self.router.moe_eval_capacity_token_fraction = 1.0
        self.router.second_expert_policy = "all"

    def forward(self, hidden_states: torch.Tensor, padding_mask: torch.Tensor | None = None) -> torch.Tensor:
        tokens = hidden_states.flatten(0, 1)
        weights = self.router(tokens)[1]
        output = torch.zeros_like(tokens)
        # Sorted by expert in one step, since each look at a GPU's result stalls it.
        experts, rows = weights.T.nonzero(as_tuple=True)
        counts = experts.bincount().tolist()
        for expert, chosen in enumerate(rows.split(counts)):
            if len(chosen):
                update = self.experts[f"expert_{expert}"](tokens[chosen]) * weights[chosen, expert, None]
                output.index_add_(0, chosen, update)
        # Training dropped this share of the experts' outputs, without scaling up the rest.
        return output.view_as(hidden_states) * (1 - self.experts.moe_token_dropout)


def token_budget(network: Any) -> int:
    """The number of tokens whose keys and values fit beside the weights."""
    config = network.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)  # a recurrent model has none
    head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
    width = head_size * (getattr(config, "num_key_value_heads", None) or heads)
    per_token = 2 * config.num_hidden_layers * width * network.dtype.itemsize
    if gpus := {p.device for p in network.parameters() if p.is_cuda}:
        room = len(gpus) * min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus) // 2
    else:
        # A CPU gains little from larger batches, and running out of memory there kills the job.
        room = max(_LEAST_CPU_BYTES, network.get_memory_footprint() // 4)
    return int(min(room // per_token, _MOST_TOKENS))


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


class Budget:
    """A token budget that halves after each out-of-memory error."""

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens
        self.largest_batch = 0
        self._rows = self._prefix = self._held = 0

    def passes(self, start: int, end: int, most: int) -> Iterator[slice]:
        """The parts in which to read the rest of a prefix, which the next batches share."""
        self._prefix = end
        while start < end:
            self._rows = max(1, min(end - start, most, self.tokens))  # a pass can be halved like a batch
            self._held = start + self._rows
            yield slice(start, start + self._rows)
            start += self._rows

    def rows(self, tokens_per_row: int, waiting: int) -> int:
        """The size of the next batch."""
        self._rows = max(1, min(waiting, self.tokens // tokens_per_row))
        self._held = self._prefix + self._rows * tokens_per_row
        self.largest_batch = max(self.largest_batch, self._rows)
        return self._rows

    def batches(
        self, work: Sequence[Work], tokens: Callable[[Work], int], most: int, most_tokens: int = _MOST_TOKENS
    ) -> Iterator[Sequence[Work]]:
        """Longest first: running out of memory shows at once, and neighbours need little padding."""
        waiting, start = sorted(work, key=tokens, reverse=True), 0
        while start < len(waiting):
            longest = tokens(waiting[start])
            rows = self.rows(longest, min(most, most_tokens // longest, len(waiting) - start))
            yield waiting[start : start + rows]
            start += rows

    def run(
        self, work: Sequence[Work], attempt: Callable[[list[Work]], Iterator[list[tuple[Work, Result]]]]
    ) -> Iterator[list[tuple[Work, Result]]]:
        """Passes on what `attempt` yields, and calls it again on the unfinished work when memory runs out."""
        waiting = {id(piece): piece for piece in work}
        while waiting:
            self._prefix = 0
            try:
                for finished in attempt(list(waiting.values())):
                    for piece, _ in finished:
                        del waiting[id(piece)]
                    yield finished
                return
            except (RuntimeError, MemoryError, OSError) as error:
                if not _is_out_of_memory(error):
                    raise
                if self._rows <= 1:
                    raise TooLargeError(
                        "out of memory on a single request: give the job more memory"
                    ) from error
            # Only out here has the traceback let go of the failed batch's tensors.
            release_memory()
            self.tokens = min(self.tokens, self._held) // 2
            logging.warning("Out of memory: going on with batches of at most %d tokens", self.tokens)
