"""The answer over languages and replicates, from a study with a scripted model."""

import csv
import json
import random
import re
import shutil

import pytest

from forgeries import OTHER_CODE, cover_up, edit, polyprompt, unnoticed_forgeries
from polyprompt.numbers.number import Numbers
from scripted import Script, last_message, scripted_model
from workspaces import Workspace

pytestmark = pytest.mark.slow

LANGUAGES, ITEMS, SEEDS = ("de", "fr", "en"), 40, (1, 2)
GAIN = {"direct": 0, "natlan": 0.45, "pmi-1": 0}
MEAN = "table-answer/m/quiz/mean"


def is_right(method, language, seed, n):
    shared, own = (random.Random(f"{key}").random() for key in (n, (method, language, seed, n)))
    return (shared + own) / 2 < 0.45 + GAIN[method]


def study_in(folder, script):
    workspace = Workspace(folder)
    for language in LANGUAGES:
        rows = (f"Q {language} {n}?,w,x,y,z,{'ABCD'[n % 4]}\n" for n in range(ITEMS))
        (folder / f"quiz.{language}.csv").write_text("question,A,B,C,D,answer\n" + "".join(rows))

    def reply(query):
        shown = re.findall(r"Q (\w+) (\d+)\?", last_message(query))
        (language, n), seed = shown[0], query.decoding.seed
        method = "pmi-1" if len(shown) > 1 else "direct"
        if language == "en" and method == "direct":
            method = "natlan"
        return "ABCD"[(int(n) + (not is_right(method, language, seed, int(n)))) % 4]

    script.replies["m"] = reply
    files = {language: f"quiz.{language}.csv" for language in LANGUAGES}
    experiment = {"dataset": "quiz", "directions": ["de", "fr"], "models": "m", "methods": list(GAIN)}
    experiment |= {"parallel": ["de", "fr"], "seeds": SEEDS, "decoding": {"temperature": 1}, "wanted_gain": 3}
    sides = [{"where": {"method": "direct"}}, {"where": {"method": "natlan"}}]
    comparisons = [{"name": rule, "ascending": sides, "rule": rule} for rule in ("average", "sign", "all")]
    workspace.study = {
        "models": {"m": scripted_model("m")},
        "datasets": {"quiz": {"task": "multiple-choice", "files": files}},
        "experiments": {"e": experiment},
        "claims": {
            "c": {
                "title": "C",
                "select": {"experiments": "e", "metrics": "accuracy"},
                "comparisons": comparisons,
            }
        },
    }
    return workspace


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    script = Script()
    workspace = study_in(tmp_path_factory.mktemp("w"), script)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("polyprompt.inference.session.open_engine", script)
        workspace.run()
    return workspace.results


@pytest.fixture
def results(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "results" / "s")


def numbers_in(results):
    return {n.id: n for n in Numbers.read(results / "numbers/table-answer.json").numbers}


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def accuracy(method, languages, seeds):
    right = [is_right(method, "en" if method == "natlan" else language, seed, n)
             for language in languages for seed in seeds for n in range(ITEMS)]  # fmt: skip
    return 100 * sum(right) / len(right)


def test_the_answer_opens_with_one_verdict_on_the_mean_and_then_has_each_language(finished):
    rows = rows_of(finished / "tables/answer.csv")
    titles = ["m, quiz, Mean, 2 languages, 40 items", "m, quiz, de, 40 items", "m, quiz, fr, 40 items"]
    assert [row["Model and data"] for row in rows] == [title for title in titles for _ in GAIN]
    assert [(row["Method"], row["Verdict"]) for row in rows[:3]] == [
        ("direct", ""),
        ("natlan (upper bound)", "better"),
        ("pmi-1", "no evidence"),
    ]
    assert re.fullmatch(r"\d+\.\d; a gain of 3 needs [\d,]+ items", rows[2]["Could show"])
    page = (finished / "report.html").read_text()
    assert page.index(titles[0]) < page.index(titles[1])


@pytest.mark.parametrize("method", GAIN)
def test_a_mean_and_its_replicates_are_those_of_the_outputs(finished, method):
    mean = numbers_in(finished)[f"{MEAN}/{method}/accuracy"]
    each = [accuracy(method, ("de", "fr"), [seed]) for seed in SEEDS]
    assert list(mean.replicates.values()) == pytest.approx(each)
    assert (mean.value, mean.spread) == pytest.approx((sum(each) / 2, abs(each[0] - each[1]) / 2**0.5))
    assert [numbers_in(finished)[part].value for part in mean.parts] == pytest.approx(
        [accuracy(method, [language], SEEDS) for language in ("de", "fr")]
    )
    # Two methods are tested, however many seeds each has.
    assert method == "direct" or mean.signature.endswith("|holm:2")


def test_every_cell_of_a_claim_is_a_number_that_can_be_explained(finished):
    numbers = {row["id"]: float(row["value"] or 0) for row in rows_of(finished / "numbers.csv")}
    rows = [row for row in rows_of(finished / "claims.csv") if row["group"] != "mean accuracy"]
    assert len(rows) == 6
    for row in rows:
        assert numbers[row["high_cell"]] - numbers[row["low_cell"]] == pytest.approx(float(row["difference"]))
    for name in (rows[0]["high_cell"], f"{MEAN}/natlan/accuracy"):
        assert (
            json.loads(polyprompt("explain", finished, name, "--json").stdout)["number"]["value"]
            == numbers[name]
        )


def test_a_cell_that_only_a_claim_compares_gets_a_table(tmp_path, script):
    workspace = study_in(tmp_path, script)
    workspace.study["claims"]["c"]["select"]["metrics"] = "accuracy_lenient"
    workspace.run("claims.csv", "numbers.csv", "tables/claims.md")
    cells = {
        row[side] for row in rows_of(workspace.results / "claims.csv") for side in ("low_cell", "high_cell")
    }
    assert cells - {""} == {name for name in workspace.numbers() if name.startswith("table-claims/")} != set()
    table = (workspace.results / "tables/claims.md").read_text()
    assert ("| Method |" in table, "| Shots |" in table, "Adapter" in table) == (True, True, False)


def test_the_audit_holds_every_fact_of_the_answer_to_its_place(results):
    assert polyprompt("audit", results).exit_code == 0
    cover_up(results, **OTHER_CODE)
    result = polyprompt("audit", results)
    assert result.exit_code == 0, result.stdout
    assert list(unnoticed_forgeries(results)) == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tables/answer.md", "natlan (upper bound) | ", "natlan | "),
        ("tables/answer.md", "3 needs ", "3 needs 1"),
        ("tables/answer.md", "Mean, 2 languages, 40 items |", "Mean, 3 languages, 40 items |"),
        ("numbers/table-answer.json", '"upper_bound":true', '"upper_bound":false'),
        ("numbers/table-answer.json", '"verdict_low":-', '"verdict_low":'),
        ("claims.json", '"sign_p":0.', '"sign_p":1.'),
    ],
)
def test_an_edit_fails_the_audit(results, name, old, new):
    edit(results / name, old, new)
    cover_up(results, **OTHER_CODE)
    result = polyprompt("audit", results)
    assert (result.exit_code, f"FAILED {name}: recomputing" in result.stdout) == (1, True), result.stdout


def test_experiments_that_differ_only_in_their_seed_are_replicates_in_the_answer(tmp_path, script):
    workspace = study_in(tmp_path, script)
    shared = workspace.study["experiments"].pop("e")
    workspace.study["experiments"] = {f"s{seed}": shared | {"seeds": [seed]} for seed in SEEDS}
    select = [
        {"experiments": name, "methods": ["direct", "natlan"]} for name in workspace.study["experiments"]
    ]
    workspace.study |= {
        "claims": {},
        "tables": {"answer": {"kind": "answer", "title": "A", "select": select}},
    }
    workspace.run("numbers/table-answer.json")
    mean = numbers_in(workspace.results)[f"{MEAN}/natlan/accuracy"]
    assert (len(mean.replicates), mean.signature.endswith("|holm:1")) == (2, True)
