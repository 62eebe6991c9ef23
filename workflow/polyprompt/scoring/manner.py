"""Tells a difference in manner, such as in how often two runs were cut, from a difference in quality."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from polyprompt.reading.wording import size
from polyprompt.scoring.metrics import METRICS
from polyprompt.scoring.pool import Paired, Pool, Scored
from polyprompt.scoring.resampling import SIGNIFICANCE

# An item with one of these flags was unread, cut, refused or leaked, so its score says nothing of quality.
_FLAGS = (
    *("unread", "empty_output", "unfinished_reasoning", "scored_verbatim"),
    *("hit_token_limit", "cut_translation", "overlong"),
    *("refused", "filtered", "refused_translation"),
    *("leaked_answer", "among_examples", "lost_option", "reordered_options", "other_language"),
    "other_units",
)
OTHER_SNAPSHOT = "other_snapshot"

# By flag, how many items of each of the two runs have it.
Manner = dict[str, tuple[int, int]]
# The items of each of two runs that have a flag.
_Sides = tuple[set[str], set[str]]


def with_stock_phrase(texts: Sequence[str], references: Sequence[str]) -> set[int]:
    """The positions of the texts that open or close alike, as a fifth of them do and the references do not.

    That shows chatter and refusals in words which no rule knows.
    """
    found = set[int]()
    for step in (1, -1):
        own, expected = ([_opening(text[::step]) for text in side] for side in (texts, references))
        usual = max(Counter(expected).values(), default=0)
        least, counts = max(5, len(texts) / 5, 3 * usual), Counter(filter(None, own))
        found |= {position for position, opening in enumerate(own) if counts[opening] >= least}
    return found


def _opening(text: str) -> str:
    """About three words, in any script."""
    return next((text[:end] for end in range(5, 15) if size(text[:end]) >= 14), "")


def manner_behind(pairs: Sequence[tuple[Scored, Scored]], metric: str) -> Manner:
    """What the two sides differ in, if that explains their mean gap on the first's items. Else it is empty."""
    are_paired = all(
        [item.id for item in ours.scores.items] == [item.id for item in theirs.scores.items]
        for ours, theirs in pairs
    )
    if not (METRICS[metric].is_quality and are_paired):
        return {}
    manner, flagged = {}, [set[str]() for _ in pairs]
    for flag, sides in _differing(pairs):
        manner[flag] = sum(len(own) for own, _ in sides), sum(len(other) for _, other in sides)
        for items, (own, other) in zip(flagged, sides, strict=True):
            items |= own | other
    # A pair with no other items counts as having no gap.
    rest = [
        (replace(ours, positions=positions), theirs)
        for (ours, theirs), items in zip(pairs, flagged, strict=True)
        if (positions := [p for p in ours.positions if ours.scores.items[p].id not in items])
    ]
    if not (manner and rest):
        return manner
    whole, left = (Paired(Pool([a for a, _ in own], metric), [b for _, b in own]) for own in (pairs, rest))
    if left.gap * np.sign(whole.gap) < abs(whole.gap) / 2:
        return manner
    # Among a few items, chance alone often leaves half of the gap.
    are_few = 2 * sum(len(own.positions) for own, _ in rest) < sum(len(own.positions) for own, _ in pairs)
    return manner if are_few and left.test.p_value >= SIGNIFICANCE else {}


def _differing(pairs: Sequence[tuple[Scored, Scored]]) -> Iterator[tuple[str, list[_Sides]]]:
    """Each flag in which one pair differs, or all do together, with each pair's items that have it."""
    counted = [ours.ids for ours, _ in pairs]
    for flag in _FLAGS:
        sides = [
            (
                items.intersection(ours.run.flags.get(flag, ())),
                items.intersection(theirs.run.flags.get(flag, ())),
            )
            for (ours, theirs), items in zip(pairs, counted, strict=True)
        ]
        if _differ_in_rate(sides) or any(_differ_in_rate([one]) for one in sides):
            yield flag, sides
    sides = [(items & _by_other_snapshot(*pair), set()) for pair, items in zip(pairs, counted, strict=True)]
    if any(apart for apart, _ in sides):
        yield OTHER_SNAPSHOT, sides


def _by_other_snapshot(ours: Scored, theirs: Scored) -> set[str]:
    own, other = (
        {item: snapshot for snapshot, answered in side.run.snapshots.items() for item in answered}
        for side in (ours, theirs)
    )
    return {item for item in own.keys() & other.keys() if own[item] != other[item]}


def _differ_in_rate(sides: Sequence[_Sides]) -> bool:
    """One has twice as many, or more than chance allows by McNemar's test. 99 against 100 is no difference."""
    fewer, more = sorted(sum(map(len, side)) for side in zip(*sides, strict=True))
    apart = sum(len(own ^ other) for own, other in sides)
    return more > fewer and (more >= 2 * fewer or (more - fewer) ** 2 > 3.84 * apart)
