"""Our counts of n-grams are sacreBLEU's, segment by segment."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF

import real_translations as real
from polyprompt.scoring.metrics import METRICS, Segments, hypothesis
from workspaces import DATA, needs_real_data


def assert_counts_as_sacrebleu(outputs, references, language):
    segments = Segments(outputs, references, language)
    lines, streams = list(map(hypothesis, outputs)), list(zip(*references, strict=True))
    for name, theirs in (("bleu", BLEU(tokenize=segments.tokenizer, force=True)), ("chrf", CHRF())):
        statistics, signature = METRICS[name].measure(segments)
        # Only this private method gives chrF's counts. As JSON, so that integers must stay integers.
        assert json.dumps(statistics) == json.dumps(theirs._extract_corpus_statistics(lines, streams))
        assert signature == theirs.get_signature().format()


PIECES = ["a", "b", " ", " a", " b", " a b", ".", "1", "-\n", "\u00a0", "&amp;", "学", "😀", "\ud83d", "\0"]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@settings(max_examples=100)
@given(
    st.integers(2, 4).flatmap(
        lambda n: st.lists(st.lists(texts, min_size=n, max_size=n), min_size=1, max_size=4)
    ),
    st.sampled_from(["en", "zh", "ja"]),
)
def test_made_up_segments_with_one_or_several_references(rows, language):
    assert_counts_as_sacrebleu([row[0] for row in rows], [row[1:] for row in rows], language)


@needs_real_data
def test_a_real_models_outputs():
    french, romanian = (real.lines(real.FLORES / f"{code}_Latn.devtest") for code in ("fra", "ron"))
    lines = list(map(json.loads, real.lines(DATA / "outputs" / "flores-mixtral.jsonl")))
    references = [[french[one["line"] - 1], romanian[one["line"] - 1]] for one in lines]
    assert_counts_as_sacrebleu([one["output"] for one in lines], references, "fr")


@needs_real_data
def test_real_chinese_sentences():
    lines = real.lines(real.FLORES / "zho_Hans.devtest")[:300]
    outputs = [line[9:] + other[:9] for line, other in zip(lines, reversed(lines), strict=True)]
    assert_counts_as_sacrebleu(outputs, [[line] for line in lines], "zh")
