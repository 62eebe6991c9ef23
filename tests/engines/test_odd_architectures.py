"""Models whose answers could depend on their batch, or on the requests before them."""

from dataclasses import replace

import pytest

from plain_generation import (
    engine_for,
    mixed_queries,
    one_by_one,
    plain_values,
    token_ids,
    values_of,
)
from tiny_models import SHAPES, build

pytestmark = pytest.mark.slow

_RECURRENT = {"hidden_size": 64, "num_hidden_layers": 2}
_SIDE = {"layers": 2, "attention_heads": 4, "ffn_dim": 96}
ODD = {
    "rwkv": _RECURRENT | {"attention_hidden_size": 64, "intermediate_size": 96},
    "mamba": _RECURRENT | {"initializer_range": 0.3},
    "recurrent_gemma": SHAPES["gemma"]
    | {"num_hidden_layers": 3, "lru_width": 64, "w_init_variance_scale": 3.0},
    # Stock NLLB pads with 1, and this one with 0.
    "m2m_100": {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in _SIDE.items()}
    | {"d_model": 64, "init_std": 0.15, "scale_embedding": False, "decoder_start_token_id": 2},
    "llama": SHAPES["llama"]
    | {
        "max_position_embeddings": 64,
        "rope_parameters": {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 10000.0},
    },
}


@pytest.fixture(params=ODD)
def engine(request, tmp_path, site, monkeypatch):
    monkeypatch.setitem(SHAPES, request.param, ODD[request.param])
    return engine_for(build(request.param, tmp_path), site, context=512)


def test_outputs_equal_those_of_a_newly_loaded_model(engine):
    engine.tokenizer.stop_ids = (9999,)
    queries = mixed_queries(24)[-10:]
    assert token_ids(engine, queries) == [one_by_one(engine, [query])[0] for query in queries]


def test_log_probabilities_equal_those_of_a_newly_loaded_model(engine):
    queries = [replace(query, continuations=("das Haus",)) for query in mixed_queries()[-6:]]
    values = values_of(engine, queries)
    assert [[value] for value in values] == [plain_values(engine.checkpoint, [query]) for query in queries]
