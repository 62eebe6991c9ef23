import sys
from statistics import mean
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyprompt.scoring import rouge
from workspaces import DATA, needs_real_data

orders = pytest.mark.parametrize("order", ["2", "L"])
both_ways = pytest.mark.parametrize("by_words", [False, True])


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=14).map("".join)


def f1(order, by_words, output, *references):
    [[value, count]], _ = rouge.statistics(order, by_words, [output], [references])
    assert count == 1
    return value


ENGLISH = texts("the ", "The ", "cat", " sat ", "on ", "42", ", ", ".\n")
MIXED = texts("the ", "The ", "кот ", "año", "北京", "大学", "。", "?", " ", "\n", "3.5%")


@orders
@given(ENGLISH, ENGLISH, ENGLISH)
def test_by_words_equals_googles_rouge_score(order, output, first, second):
    from rouge_score.rouge_scorer import RougeScorer

    expected = RougeScorer([f"rouge{order}"]).score_multi([first, second], output)[f"rouge{order}"].fmeasure
    assert f1(order, True, output, first, second) == pytest.approx(expected, abs=1e-7)


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    import jieba
    from rouge_chinese import Rouge

    tokenizer = jieba.Tokenizer()
    tokenizer.tmp_dir = tmp_path_factory.mktemp("jieba")
    tokenizer.initialize()
    return SimpleNamespace(cut=tokenizer.cut, scores=Rouge().get_scores)


@pytest.mark.slow
@orders
@given(MIXED.filter(str.strip), MIXED.filter(str.strip))
def test_the_papers_way_equals_jieba_and_rouge_chinese_at_their_defaults(libraries, order, output, reference):
    [expected] = libraries.scores(" ".join(libraries.cut(output)), " ".join(libraries.cut(reference)))
    assert f1(order, False, output, reference) == expected[f"rouge-{order.lower()}"]["f"]


def test_only_the_papers_way_rewards_shared_cyrillic_letters():
    assert f1("L", False, "кот спит", "кит спал") == pytest.approx(4 / 7)
    assert f1("L", True, "кот спит", "кит спал") == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("¿Qué AN\u0303O, Ёж?", "qué año ёж"),
        ("我用GPT4写。", "我 用 gpt4 写"),
        ("猫がテレビ", "猫 が テ レ ビ"),
        ("กินข้าว", "กิ น ข้ า ว"),
        ("हिन्दी भाषा।", "हिन्दी भाषा"),
        ("한국어 문장.", "한국어 문장"),
    ],
)
def test_words_in_many_scripts(text, expected):
    assert rouge.words(text) == expected.split()


@orders
@both_ways
def test_empty_texts_score_zero_and_still_count(order, by_words):
    rows, _ = rouge.statistics(order, by_words, ["", " \n", "...", "a b"], [["a b"]] * 3 + [[""]])
    assert rows == [[0, 1]] * 4


@both_ways
def test_a_long_output_does_not_overflow_the_stack(by_words):
    length = 3 * sys.getrecursionlimit()
    output = "a b " + "c " * (length - 2)
    assert f1("L", by_words, output, "a b") == pytest.approx(4 / (length + 2), abs=1e-7)


def test_each_variant_has_its_own_signature():
    assert len({rouge.statistics(order, way, [], [])[1] for order in "2L" for way in (False, True)}) == 4


@pytest.mark.slow
@needs_real_data
@pytest.mark.parametrize(
    ("language", "by_words", "expected"),
    [
        ("russian", False, [41.8, 37.5]),
        ("russian", True, [3.7, 12.0]),
        ("spanish", False, [5.9, 17.2]),
        ("spanish", True, [4.6, 16.5]),
    ],
)
def test_the_opening_words_of_xlsum_articles(language, by_words, expected):
    """The expected values were computed apart from this code."""

    def lines(kind):
        [file] = DATA.glob(f"mirror/*/*/*/*/*/XLSum/test_set/xlsum.test.{language}.{kind}.txt")
        return file.read_text("utf-8").removesuffix("\n").split("\n")

    summaries = lines("sum")
    openings = [
        " ".join(article.split()[: len(summary.split())])
        for article, summary in zip(lines("text"), summaries, strict=True)
    ]
    tables = (
        rouge.statistics(order, by_words, openings, [[text] for text in summaries])[0] for order in "2L"
    )
    assert [round(100 * mean(value for value, _ in rows), 1) for rows in tables] == expected


marked = st.lists(
    st.sampled_from(["a", "b", "c", " ", "\n", "?", "。", "”", "......", "学"]), max_size=90
).map("".join)


@given(marked.filter(str.strip), marked.filter(str.strip))
def test_rouge_l_equals_rouge_chinese_across_sentences_and_blank_lines(libraries, output, reference):
    [expected] = libraries.scores(*(" ".join(libraries.cut(text)) for text in (output, reference)))
    assert f1("L", False, output, reference) == expected["rouge-l"]["f"]
