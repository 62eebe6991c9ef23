"""A model of any shape with random weights, whose tokens are the words `0`, `1`, `2` and so on."""

from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from polyprompt.models.checkpoint import Checkpoint
from polyprompt.models.describe import describe, model_class

STOP = 0


def random_model(folder: Path, shape: dict[str, Any], dtype: str, device: str) -> tuple[Checkpoint, Any]:
    """The weights are never written: hand the network to the engine or the probe."""
    config = transformers.AutoConfig.for_model(
        bos_token_id=None, eos_token_id=STOP, pad_token_id=STOP, **shape
    )
    words = {str(index): index for index in range(config.vocab_size) if index != STOP}
    backend = Tokenizer(models.WordLevel({"<stop>": STOP, **words}, unk_token="<stop>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    weights = folder / "weights"
    config.save_pretrained(weights)
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<stop>").save_pretrained(
        weights
    )
    checkpoint = describe(weights, folder, source="random", revision=None, fingerprint="random")
    torch.manual_seed(0)
    with torch.device(device):
        network = model_class(config.is_encoder_decoder).from_config(config, dtype=getattr(torch, dtype))
        # With tied weights, a random model would repeat its last token.
        head = network.get_output_embeddings()
        head.weight = torch.nn.Parameter(torch.randn_like(head.weight) * head.weight.std())
    return checkpoint, network.eval()
