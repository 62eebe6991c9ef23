"""The two products of attention in a decoding step, over the keys and values that rows hold in their slots.

Queries are (rows, heads, group, size), where a group's queries share their keys. Keys and values are
(slots, heads, tokens, size). `visible` says which tokens a query sees: (rows, 1 or group, width).
"""

import warnings
from functools import cache

import torch
from torch.nn.functional import embedding_bag, pad

Tensor = torch.Tensor


def products(query: Tensor, keys: Tensor) -> Tensor:
    """In float32, as inside fused kernels.

    Qwen2's scores are so large that bfloat16 would round their differences away, and float16 would overflow.
    """
    if query.is_cuda and (query.dtype == torch.float16 or _has_bfloat16(query.device)):
        scores = torch.bmm(query.flatten(0, -3), keys.flatten(0, -3).mT, out_dtype=torch.float32)
        return scores.unflatten(0, query.shape[:-2])
    return query.float() @ keys.float().mT


@cache
def _has_bfloat16(gpu: torch.device) -> bool:
    return torch.cuda.get_device_capability(gpu) >= (8, 0)


class HeldTokens:
    """Reads every row as far as the longest. It works on any device."""

    def __init__(self, visible: Tensor) -> None:
        self._rows, _, self._width = visible.shape
        self._hidden = ~visible[:, None]

    def scores(self, query: Tensor, keys: Tensor) -> Tensor:
        """(rows, heads, group, width), with -inf where a token is not visible."""
        scores = products(query, keys[: self._rows, :, : self._width])
        return scores.masked_fill_(self._hidden.to(query.device), -torch.inf)

    def mix(self, weights: Tensor, values: Tensor) -> Tensor:
        return weights @ values[: self._rows, :, : self._width]


class _VisibleOnly(HeldTokens):
    """A CPU waits for memory here, so it reads just the visible tokens, through sparse products."""

    def __init__(self, visible: Tensor) -> None:
        self._visible = visible
        self._pattern: Tensor | None = None

    def _lay_out(self, query: Tensor, keys: Tensor) -> Tensor:
        """Every layer has the same shapes."""
        rows, heads, group, _ = query.shape
        visible = self._visible[:, None].expand(rows, heads, group, -1)
        width = visible.shape[3]
        self._places = visible.flatten().nonzero()[:, 0]
        self._columns = self._places // (group * width) * keys.shape[2] + self._places % width
        self._starts = pad(visible.sum(3).flatten().cumsum(0), (1, 0))
        self._blank = torch.full(visible.shape, -torch.inf)
        shape = (rows * heads * group, keys.shape[:3].numel())
        zeros = torch.zeros(len(self._places))
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            return torch.sparse_csr_tensor(self._starts, self._columns, zeros, shape, check_invariants=False)

    def scores(self, query: Tensor, keys: Tensor) -> Tensor:
        if self._pattern is None:
            self._pattern = self._lay_out(query, keys)
        products = torch.sparse.sampled_addmm(self._pattern, query.flatten(0, 2), keys.flatten(0, 2).T)
        return self._blank.flatten().scatter(0, self._places, products.values()).view_as(self._blank)

    def mix(self, weights: Tensor, values: Tensor) -> Tensor:
        return embedding_bag(
            self._columns,
            values.flatten(0, 2),
            self._starts,
            mode="sum",
            per_sample_weights=weights.flatten().index_select(0, self._places),
            include_last_offset=True,
        ).view(*weights.shape[:3], -1)


def held_tokens(visible: Tensor, dtype: torch.dtype) -> HeldTokens:
    return _VisibleOnly(visible) if visible.is_cpu and dtype == torch.float32 else HeldTokens(visible)


def first_tokens(lengths: Tensor, width: int) -> Tensor:
    """Makes so many tokens of each row visible."""
    return (torch.arange(width, device=lengths.device) < lengths[:, None])[:, None]
