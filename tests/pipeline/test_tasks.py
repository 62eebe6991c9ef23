"""Quizzes of any size and extractive questions, through every method. The items are model-written."""

import json
import re

import pytest

from polyprompt import Prompter
from polyprompt.core.errors import UserError
from polyprompt.core.files import read_jsonl
from polyprompt.core.items import read_items
from polyprompt.core.paths import ROOT
from polyprompt.core.yaml_file import read_yaml
from polyprompt.data.benchmarks import Mgsm
from polyprompt.records.layout import host_and_path
from polyprompt.study.tasks import LETTERS
from scripted import last_message, scripted_model
from workspaces import QUESTIONS, REAL_DATA, Workspace, needs_real_data

pytestmark = pytest.mark.slow

WORDS = {
    "de": ["Hund", "Katze", "Pferd", "Vogel", "Schaf", "Ziege", "Fuchs", "Biber", "Taube", "Wespe"],
    "en": ["dog", "cat", "horse", "bird", "sheep", "goat", "fox", "beaver", "dove", "wasp"],
}
SENTENCES = {"de": ("Ein {} schläft.", "Wer schläft?"), "en": ("One {} sleeps.", "Who sleeps?")}
COUNTS = (3, 2, 10, 9, 5)  # of options, of which the last is right
METHODS = ["direct", "pmi-1", "repeat-1", "pivot", "natlan"]


def add_data(workspace, name, task, counts=COUNTS):
    for code, (passage, question) in SENTENCES.items():
        rows = [
            {
                "passage": passage.format(WORDS[code][n - 1]),
                "question": question,
                "answer": WORDS[code][n - 1],
            }
            for n in counts
        ]
        if task == "multiple-choice":
            rows = [row | {"options": WORDS[code][:n]} for row, n in zip(rows, counts, strict=True)]
        (workspace.folder / f"{name}.{code}.json").write_text(json.dumps(rows))
    files = {code: f"{name}.{code}.json" for code in WORDS}
    workspace.study["datasets"][name] = {"task": task, "language": "de", "files": files}
    workspace.study["experiments"]["e"] = {
        "dataset": name,
        "models": ["m"],
        "methods": METHODS,
        "parallel": "en",
    }


def translate(query):
    text, source, target = query.passage.text, query.passage.source, query.passage.target
    pairs = [
        *zip(WORDS[source], WORDS[target], strict=True),
        ("Wer schläft", "Who sleeps"),
        ("Ein", "One"),
        ("schläft", "sleeps"),
    ]
    for old, new in pairs:
        text = text.replace(old, new)
    return text + ("e" if target == "de" else "")  # a way back that misses the passage's form


def reads_the_passage(query):
    """Right only if it is shown the passage, and all the options."""
    if query.passage:
        return translate(query)
    asked = last_message(query).rpartition("Answer the question")[2]
    sleeper = re.search(r"(?:Ein|One) (\w+) s", asked)[1]
    return option[1] if (option := re.search(rf"\n(\w)\.{sleeper}\n", asked)) else sleeper


def values(workspace, metric):
    return [
        float(row["value"])
        for row in workspace.numbers().values()
        if (row["metric"], row["artifact"]) == (metric, "table-e")
    ]


@pytest.mark.parametrize(
    ("task", "metric", "changes"),
    [
        ("multiple-choice", "accuracy", {}),
        ("multiple-choice", "accuracy", {"translators": "t", "translating": {"shots": 1}}),
        ("multiple-choice", "accuracy", {"translators": "t", "translating": {"unit": "block"}}),
        ("extractive-qa", "exact_match", {}),
        ("extractive-qa", "exact_match", {"translators": "t"}),
    ],
)
def test_a_model_that_reads_the_passage_is_right_under_every_method(scripted, script, task, metric, changes):
    add_data(scripted, "own", task)
    methods = [*METHODS, "self-translation"] if changes else METHODS
    scripted.study["experiments"]["e"] |= changes | {"shots": 1, "methods": methods}
    script.replies.update(m=reads_the_passage, t=translate)
    scripted.run("numbers.csv")
    assert values(scripted, metric) == [100] * len(methods)
    lines = scripted.lines("generations/m/own/de")
    assert not any(line["flags"] for line in lines)
    flags = ("leaked_answer", "lost_option", "reordered_options", "other_language")
    assert {row[flag] for row in scripted.numbers().values() for flag in flags} <= {"0", ""}
    native = next(line["prompt"] for line in lines if line["method"] == "natlan")
    assert "horse" in native
    assert not re.search("Pferd|schläft|Katze", native)


@pytest.mark.parametrize(("language", "mark"), [("de", "best"), ("zh", "manner")])
def test_f1_by_words_gets_no_verdict_against_f1_by_characters(scripted, script, language, mark):
    files = {code: f"own.{code}.json" for code in (language, "en")}
    for code, file in files.items():
        word = {"de": "Hund", "zh": "小狗", "en": "dog"}[code]
        rows = [{"passage": f"{word} {n}", "question": "?", "answer": word} for n in range(20)]
        (scripted.folder / file).write_text(json.dumps(rows))
    scripted.study["datasets"]["own"] = {"task": "extractive-qa", "language": language, "files": files}
    scripted.study["experiments"]["e"] = {"dataset": "own", "models": "m", "methods": ["direct", "natlan"]}
    script.replies["m"] = lambda query: "dog" if "dog" in last_message(query) else "x"
    scripted.run("numbers.csv")
    assert scripted.numbers()[f"table-answer/m/own/{language}/natlan_en/f1"]["mark"] == mark


def test_a_quiz_with_four_options_has_the_items_and_prompts_of_release_020(scripted):
    old = ROOT / "tests" / "fixtures" / "release-0.2.0" / "workspace"
    (scripted.folder / "quiz.csv").write_bytes((old / "quiz.csv").read_bytes())
    scripted.study["experiments"]["e"] = QUESTIONS
    scripted.run("generations/m/quiz/de.jsonl")
    items = "items/quiz/de.jsonl"
    assert repr(read_items(scripted.results / items)) == repr(read_items(old / "results" / "chatty" / items))
    stored = read_jsonl(old / "results" / "chatty" / "generations" / "tiny" / "quiz" / "de.jsonl")
    direct = [line["prompt"] for line in stored if line["method"] == "direct"]
    for line, prompt in zip(scripted.lines("generations/m/quiz/de"), direct, strict=True):
        assert all(message["content"] in prompt for message in json.loads(line["prompt"]))


def test_a_template_for_four_options_does_not_drop_the_rest(scripted):
    add_data(scripted, "own", "multiple-choice", [5])
    template = "{{ versions[0].passage }} {{ versions[0].question }}" + "".join(
        f" {{{{ versions[0].{x} }}}}" for x in LETTERS[:4]
    )
    (scripted.folder / "t.yaml").write_text(json.dumps({"multiple-choice": {"user": template}}))
    scripted.study["templates"] = "t.yaml"
    with pytest.raises(UserError, match="does not show 'E'"):
        scripted.run("generations/m/own/de.jsonl")


@pytest.mark.parametrize(
    ("task", "taught"), [("multiple-choice", {"D", "F"}), ("extractive-qa", {"Vogel", "Ziege"})]
)
def test_an_adapter_is_trained_and_its_neurons_are_counted(tmp_path, tiny, task, taught):
    workspace = Workspace(tmp_path, tiny("llama").weights)
    add_data(workspace, "train", task, [4, 6, 2])
    add_data(workspace, "own", task, [2, 3])
    workspace.study["adapters"] = {"a": {"dataset": "train", "methods": ["pmi-1"], "parallel": "en"}}
    changes = {"methods": ["direct", "natlan"], "adapter": "a", "activations": True, "max_new_tokens": 2}
    workspace.study["experiments"]["e"] |= changes
    workspace.run("numbers.csv")
    assert {example["answer"] for example in workspace.lines("adapters/m+a/examples")} == taught
    assert [0 < share < 100 for share in values(workspace, "activation_pct")] == [True, True]


@needs_real_data
@pytest.mark.parametrize("number", range(3))
def test_the_studies_of_the_docs_run_on_the_benchmarks(scripted, number):
    text = re.findall(r"```yaml\n(models:.*?)```", (ROOT / "docs" / "data.md").read_text(), re.DOTALL)[number]
    assert text.count("\n") <= 12
    (scripted.folder / "docs.yaml").write_text(text)
    scripted.study = read_yaml(scripted.folder / "docs.yaml") | {"models": {"smol": scripted_model("m")}}
    scripted.settings = REAL_DATA | {"limit": 6}
    scripted.run("numbers.csv")
    ((name, experiment),) = scripted.study["experiments"].items()
    rows = [row for row in scripted.numbers().values() if row["artifact"] == f"table-{name}"]
    assert {row["method"] for row in rows if row["value"]} == {"direct", "pmi-1", "natlan"}
    asked = [
        scripted.lines(f"generations/smol/{experiment['dataset']}/{code}")
        for code in experiment["directions"]
    ]
    assert len({line["item"] for lines in asked for line in lines}) == 6


def test_an_example_of_mgsm_is_solved_in_the_language_shown(scripted, script):
    solved = {"de": ("Eins und eins?", "Also 2."), "en": ("One and one?", "So 2.")}
    exemplars = {code: {"1": {"q": q, "a": a}} for code, (q, a) in solved.items()}
    (file := scripted.folder / host_and_path(Mgsm.base + "exemplars.py")).parent.mkdir(parents=True)
    file.write_text(f"EXEMPLAR_NUMBER_ANSWERS = [2]\nMGSM_EXEMPLARS = {exemplars}")
    for code in solved:
        (scripted.folder / f"{code}.csv").write_text(f"text,answer\n{code}?,3\n")
    scripted.settings["mirror"] = str(scripted.folder)
    own, think = (
        {"task": "maths", "files": {code: f"{code}.csv" for code in solved}},
        {"languages": ["en"], "reasons_in": "en"},
    )
    scripted.study |= {
        "datasets": {"quiz": own, "pool": {"task": "maths", "source": "mgsm", "split": "train"}},
        "methods": {"think": think},
    }
    experiment = {"directions": "de", "methods": ["direct", "natlan", "think"], "shots": 1}
    scripted.study["experiments"]["e"] = QUESTIONS | experiment | {"examples": {"dataset": "pool"}}
    scripted.run("generations/m/quiz/de.jsonl")
    direct, natlan, thinking = (
        json.loads(line["prompt"]) for line in scripted.lines("generations/m/quiz/de")
    )
    assert "Also 2." in direct[-1]["content"]
    assert "So 2.\n#### 2\n\n" in natlan[-1]["content"]
    assert "So 2.\n#### 2\nAnswer: 2\n\n" in thinking[-1]["content"]
    german, english = ({"text": q, "solution": f"{a}\n#### 2"} for q, a in solved.values())
    shots = {"examples": [german | {"answer": "2", "translations": {"en": english}}]}
    prompter = Prompter("maths", "de")
    assert prompter.natlan("de?", "en?", **shots) == natlan
    assert prompter.prompt(think, "de?", {"en": "en?"}, **shots) == thinking
