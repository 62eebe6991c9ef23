"""Reading prompts behind a prefix, against a softmax for each token alone."""

import random

import pytest
import torch

from polyprompt.engines import attention

SIZE = 8


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("through_onednn", [True, False])
def test_a_token_sees_the_prefix_and_its_own_path(seed, through_onednn, monkeypatch):
    draw, cpu = random.Random(seed), torch.device("cpu")
    torch.manual_seed(seed)
    monkeypatch.setitem(attention._SPAN_TOKENS, "cpu", draw.choice([0, 12, 256]))
    monkeypatch.setattr(attention, "_BLOCK_TOKENS", draw.choice([1, 5, 256]))
    monkeypatch.setattr(attention, "_BLOCK_SCORES", draw.choice([1, 100, 2**22]))
    if not through_onednn:
        monkeypatch.setattr(attention, "suits_onednn", lambda _: False)
    heads, group = draw.randint(1, 3), draw.randint(1, 3)
    lengths = [draw.randint(1, 16) for _ in range(draw.randint(1, 4))]
    rows = [row for row, length in enumerate(lengths) for _ in range(length)]
    branches = [draw.randrange(3) if seed % 2 else 0 for _ in rows]
    memory = attention.Memory()
    memory.prefix[0] = prefix = torch.randn(2, heads, draw.choice([0, 1, 9]), SIZE)
    # Transposed, as a model gives them.
    query, key, value = (
        torch.randn(1, len(rows), count, SIZE).transpose(1, 2) for count in (heads * group, heads, heads)
    )

    output = attention.ReadPrompts(memory, lengths, cpu, branches).attend(0, query, key, value, 0.7)

    for token, (row, branch) in enumerate(zip(rows, branches, strict=True)):
        path = [n for n in range(token + 1) if rows[n] == row and branches[n] in (0, branch)]
        seen = torch.cat([prefix, torch.cat([key, value])[:, :, path]], dim=2)
        keys, values = seen.repeat_interleave(group, dim=1)
        expected = (0.7 * query[0, :, token, None] @ keys.mT).softmax(2) @ values
        assert torch.allclose(output[0, :, token], expected[:, 0], atol=1e-5)
