"""sacreBLEU's statistics for BLEU and chrF, counted for many segments at once.

Each segment is an output followed by its references, and all segments have as many references.
"""

from collections.abc import Callable, Sequence
from itertools import chain, count

import numpy as np

Segment = Sequence[str]


def bleu_statistics(
    segments: Sequence[Segment], tokenize: Callable[[str], str], orders: int
) -> list[list[float]]:
    """The output's length, the nearest reference's, the matches of each order, and its n-grams of each order."""
    texts = [tokenize(text.rstrip()).split() for text in chain(*segments)]
    ids: dict[str, int] = {}
    lengths = _lengths(texts, len(segments))
    words = np.fromiter(map(ids.setdefault, chain(*texts), count()), np.int64)
    own, others = lengths[:, :1], np.sort(lengths[:, 1:])  # of two that are as near, the shorter counts
    nearest = np.take_along_axis(others, abs(others - own).argmin(1, keepdims=True), 1)
    matches = _matches(words, lengths, orders, pools_references=True)
    rows: list[list[float]] = np.hstack([own, nearest, matches[:, 0], _totals(own, orders)[:, 0]]).tolist()
    return rows


def chrf_statistics(
    segments: Sequence[Segment], value: Callable[[Sequence[float]], float], orders: int
) -> list[list[float]]:
    """For each order: the output's n-grams, the reference's, and the matches. The best reference counts."""
    texts = ["".join(text.split()) for text in chain(*segments)]
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    lengths = _lengths(texts, len(segments))
    own, others = np.split(_totals(lengths, orders), [1], axis=1)
    matches = _matches(characters, lengths, orders, pools_references=False)
    rows = np.stack([own * (others > 0), others, matches], axis=3).reshape(len(segments), -1, 3 * orders)
    return [max(options, key=value) if len(options) > 1 else options[0] for options in rows.tolist()]


def _lengths(texts: Sequence[Sequence[str]], segments: int) -> np.ndarray:
    return np.fromiter(map(len, texts), np.int64).reshape(segments, -1)


def _totals(lengths: np.ndarray, orders: int) -> np.ndarray:
    """(segments, texts, orders)"""
    return np.maximum(lengths[:, :, None] - np.arange(orders), 0)


def _matches(symbols: np.ndarray, lengths: np.ndarray, orders: int, pools_references: bool) -> np.ndarray:
    """(segments, references, orders). Pooled, they are one, which has an n-gram as often as any of them has."""
    segments, texts = lengths.shape
    text = np.repeat(np.arange(lengths.size), lengths.ravel())
    ends, kinds = lengths.cumsum()[text], int(symbols.max(initial=0)) + 1
    matches = np.zeros((segments, 1 if pools_references else texts - 1, orders), np.int64)
    # An n-gram's id is made from that of its start, and the empty one's is its segment.
    places, ngrams, owners = np.arange(len(symbols)), text // texts, np.arange(segments)
    for order in range(orders):
        keys, ngrams = np.unique(ngrams * kinds + symbols[places], return_inverse=True)
        owners = owners[keys // kinds]
        counts = np.bincount(ngrams * texts + text[places] % texts, minlength=len(keys) * texts)
        own, *others = counts.reshape(-1, texts).T
        shared = np.minimum(own, others)
        for reference, column in enumerate([shared.max(0)] if pools_references else shared):
            matches[:, reference, order] = np.bincount(owners, column, segments)
        # Only a match can be the start of a longer one.
        goes_on = (shared.max(0) > 0)[ngrams] & (places + 1 < ends[places])
        places, ngrams = places[goes_on] + 1, ngrams[goes_on]
    return matches
