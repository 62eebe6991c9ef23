"""ROUGE F1 per segment, as the PMI paper computed it or by Unicode words.

The paper's way is LLaMA-Factory's: jieba's tokens, case and punctuation included, and each distinct
bigram counted once. jieba splits all letters outside ASCII and Chinese, so Russian is scored by characters.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

# Scripts that put no spaces between words. SA is Unicode's class for Thai, Lao, Khmer, Burmese and their kin.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}]"
_WORD = rf"(?V1)[\w&&{_UNSPACED}]\p{{M}}*|[\w--{_UNSPACED}]+"


def statistics(
    order: Literal["2", "L"], by_words: bool, outputs: Sequence[str], references: Sequence[Sequence[str]]
) -> tuple[list[list[float]], str]:
    """Rows of F1 and 1. Of several references, the one that scores best counts."""
    from rouge_chinese import Rouge

    name = f"rouge-{order.lower()}"
    scorer = Rouge(metrics=[name], exclusive=not by_words)
    split = words if by_words else _jieba().cut

    def f1(output: str, reference: str) -> float:
        pair = " ".join(split(output)), " ".join(split(reference))
        if not all(text.strip() for text in pair):
            return 0.0
        if order == "2":
            return float(scorer.get_scores(*pair)[0][name]["f"])
        return _rouge_l(*(_tokens(scorer.cut_sent(text)) for text in pair))

    rows = [
        [max(f1(output, reference) for reference in texts), 1]
        for output, texts in zip(outputs, references, strict=True)
    ]
    settings = "case:lc|tok:unicode-words" if by_words else f"case:mixed|tok:jieba-{version('jieba')}"
    repeats = "clipped" if by_words else "once"
    return rows, f"{name}|{settings}|repeats:{repeats}|rouge-chinese:{version('rouge-chinese')}"


def _tokens(sentences: Sequence[str]) -> list[str]:
    """As rouge-chinese has them: a blank sentence is one empty token."""
    return [token for sentence in sentences if sentence for token in sentence.split() or [""]]


def _rouge_l(output: Sequence[str], reference: Sequence[str]) -> float:
    """rouge-chinese's value, without its table of all pairs, which takes gigabytes for an output that runs on."""
    places: dict[str, int] = defaultdict(int)
    for place, token in enumerate(reference):
        places[token] |= 1 << place
    # Hyyrö (2004): a row of that table is one integer, with a 0 wherever the common subsequence grows.
    row = ones = (1 << len(reference)) - 1
    for token in output:
        matches = row & places.get(token, 0)
        row = ((row + matches) | (row - matches)) & ones
    common = len(reference) - row.bit_count()
    precision, recall = common / len(output), common / len(reference)
    return 2.0 * (precision * recall / (precision + recall + 1e-8))


def words(text: str) -> list[str]:
    """Lower-cased, without punctuation. In a script without spaces, each letter with its marks is a word."""
    import regex

    return regex.findall(_WORD, unicodedata.normalize("NFC", text).lower())


@cache
def _jieba() -> Any:
    import jieba

    tokenizer = jieba.Tokenizer()
    # Left to itself, jieba trusts a dictionary that any user of the machine may have left in /tmp.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer
