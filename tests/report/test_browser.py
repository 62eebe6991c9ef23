"""What a reviewer does with the report, from disk and in real Chromium."""

import csv
import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from forgeries import polyprompt
from old_release import STORED
from pages import ATTACK, CHROMIUM, GARBLED, SENTENCES, SUBJECTS, finished_study, study_of_every_kind

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="no chromium"),
]

PHONE, LAPTOP = 390, 1280
PMI = "table-news/m/news/de-en/pmi-1_de+fr_by-t/bleu"
PIVOT = "table-news/m/news/de-en/pivot_fr_by-t/bleu"
NATLAN = "table-answer/m/quiz/de/natlan_en_by-t/accuracy"
on_both_screens = pytest.mark.parametrize("width", [LAPTOP, PHONE])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return finished_study(tmp_path_factory.mktemp("w"))


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    return study_of_every_kind(tmp_path_factory.mktemp("w"))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def visit(browser, study):
    """Opens a report. No script may fail, and nothing may be asked of the network."""
    context, faults = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)
    expect.set_options(timeout=20_000)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))

    def visit(address="", width=LAPTOP, file=study.results / "report.html"):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(file.as_uri() + (address and f"#{address}"))
        return page

    yield visit
    context.close()
    assert faults == []


def press(locator):
    expect(locator).to_be_visible()  # `focus` does not wait for that
    locator.focus()
    locator.page.keyboard.press("Enter")


def number(page, name):
    return page.locator(f'#{name.partition("/")[0]} [data-id="{name}"]').first


def item(page, name):
    return page.locator(f'.item[data-item="{name}"]')


def line_of(study, file, item, **wanted):
    return next(one for one in study.lines(file) if (wanted | {"item": item}).items() <= one.items())


def is_on_top(locator):
    """Whether its middle is on the screen, with nothing over it."""
    return locator.evaluate(
        """(own) => {
            const box = own.getBoundingClientRect();
            return own.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
        }"""
    )


@on_both_screens
def test_a_reader_finds_out_by_keyboard_why_a_method_broke_an_item(visit, study, width):
    page = visit(width=width)
    assert page.evaluate("loaded.size") == 0
    press(number(page, PMI))
    expect(page.locator("#count")).to_have_text(f"{SENTENCES} of {SENTENCES} items")
    page.locator("#filter").focus()
    page.keyboard.type("worse")
    expect(page.locator(".item > h4")).to_have_text(["Item 11worsened", "Item 255worsened"])
    for name in ("11", "255"):
        card = item(page, name)
        expect(card.locator(".texts > div").nth(1)).to_have_text(
            f"Also given: French, translated by t{GARBLED}"
        )
        expect(card.locator(".score").last).to_contain_text("BLEU of this item: ")
        summary = card.locator("> details > summary")
        for _ in range(10):
            page.keyboard.press("Tab")
            if summary.evaluate("(own) => own === document.activeElement"):
                break
        expect(summary).to_be_focused()
        page.keyboard.press("Enter")
        lines = [line_of(study, "generations/m/news/de-en", name, method=m) for m in ("direct", "pmi-1")]
        expect(card.locator(".prompt")).to_have_count(2)
        assert card.locator(".prompt").all_text_contents() == [line["prompt"] for line in lines]
        assert card.locator(".raw").all_text_contents() == [line["output"] for line in lines]
    assert page.evaluate("element('cell-body').scrollWidth <= element('cell-body').clientWidth")
    page.keyboard.press("Escape")
    expect(page.locator("#cell")).to_be_hidden()
    expect(number(page, PMI)).to_be_focused()


@on_both_screens
def test_a_pivot_shows_what_the_model_was_given_and_what_the_translator_wrote(visit, study, width):
    card = item(visit(f"{PIVOT}&item=3", width), "3")
    titles = ["German original, not given to pivot (fr, by t)", "Given instead: French, translated by t"]
    expect(card.locator(".texts h5")).to_have_text([*titles, "Reference"])
    expect(card.locator(".texts .said").nth(1)).to_have_text("Le chien 3 dort.")
    expect(card.locator(".outputs .flag")).to_have_text(["chatter in translation"])
    press(card.get_by_text("the translator's prompt and raw output"))
    line = line_of(study, "translations/t/news/de-en", "3")
    assert card.locator(".exchange details pre").all_inner_texts() == [line["prompt"], line["output"]]


def test_every_item_has_its_exact_prompt(visit, study):
    page = visit(PMI)
    for shown in range(25, SENTENCES, 25):
        expect(page.locator(".item")).to_have_count(shown)
        press(page.locator("#more"))
    expect(page.locator(".item")).to_have_count(SENTENCES)
    expect(page.locator("#more")).to_be_hidden()
    prompts = page.evaluate(
        """Promise.all(opened.covered.map(
            async (at) => (await loadLines(opened.run.answers, opened.run.id, at))[0].prompt))"""
    )
    assert prompts == [line["prompt"] for line in study.lines() if line["method"] == "pmi-1"]


@on_both_screens
def test_a_question_shows_its_letters_its_reading_and_its_flags(visit, width):
    page = visit(f"{NATLAN}&item=5", width)
    card = item(page, "5")
    expect(card.locator(".raw").last).to_have_text("<think>Is it A?</think> B")
    original, english, reference = card.locator(".texts .said").all_inner_texts()
    assert original == "Frage 5?\nA. Hund\nB. Katze\nC. Maus\nD. Fisch"
    assert (english.splitlines()[2], reference) == ("B. en(Katze)", "B")
    expect(card.locator(".read")).to_have_text("Read as: B")
    expect(card.locator(".score")).to_have_text(
        ["Accuracy of this item: wrong", "reasonedAccuracy of this item: right"]
    )
    expect(card.locator(".exchange dl").last).to_contain_text("began with reasoning, which is not scored")
    page.select_option("#filter", "leaked_answer")
    expect(page.locator(".item > h4")).to_contain_text(["Item 2"])
    expect(page.locator(".item")).to_have_count(1)


def test_outputs_that_hold_markup_stay_text(visit, study):
    page = visit(f"{NATLAN}&item=4")
    expect(item(page, "4").locator(".raw").last).to_have_text(ATTACK)
    assert item(page, "4").locator("samp").all_text_contents() == ["A", ATTACK]
    assert ATTACK in page.locator("#table-cases").text_content()
    assert (page.title(), page.locator("img[onerror]").count()) == ("A scripted study", 0)
    assert r"\textbackslash{}input" in (study.results / "tables/cases.tex").read_text()
    assert "<script>" not in (study.results / "tables/cases.md").read_text().replace(r"\<", "")


def test_a_cell_shows_the_items_that_its_number_covers(visit, study):
    sizes = {
        name: int(row["n"])
        for name, row in study.numbers().items()
        if row["method"] == "natlan" and (row["artifact"] == "table-quiz" or row["subset"] == SUBJECTS[6])
    }
    assert sorted(sizes.values()) == [1, 1, 38, 39, 39, 40]
    page = visit()
    for name, size in sizes.items():
        number(page, name).click()
        expect(page.locator("#count")).to_have_text(f"{size} of {size} items")
        expect(page.locator("#number dd").last).to_have_text(name)
        page.keyboard.press("Escape")


@on_both_screens
def test_a_cell_has_an_address_that_survives_reload_and_back(visit, width):
    page = visit(width=width)
    press(number(page, PMI))
    assert page.url.endswith(f"report.html#{PMI}")
    page.go_back()
    expect(page.locator("#cell")).to_be_hidden()
    page.go_forward()
    page.select_option("#filter", "worsened")
    press(item(page, "255").locator("summary").first)
    expect(page).to_have_url(re.compile(r"&show=worsened&item=255$"))
    page.reload()
    expect(page.locator(".item")).to_have_count(2)
    expect(item(page, "255").locator(".prompt").first).to_be_visible()
    press(page.get_by_text("Close"))
    expect(page).to_have_url(re.compile(r"report\.html#table-news$"))
    assert is_on_top(number(page, PMI))
    page.go_back()
    expect(page.locator(".item")).to_have_count(2)


def test_forward_holds_if_the_page_only_then_hears_that_back_closed_the_cell(visit):
    page = visit()
    press(number(page, PMI))
    page.evaluate(
        """(hash) => new Promise((resolve) => {
            // As on a busy machine: the address has moved on, and its hashchange is yet to come.
            addEventListener("hashchange", () => history.pushState(null, "", hash), { once: true });
            dialog.addEventListener("close", () => resolve(dispatchEvent(new HashChangeEvent("hashchange"))));
            history.back();
        })""",
        f"#{PMI}",
    )
    assert page.url.endswith(f"#{PMI}")
    expect(page.locator("#count")).to_have_text(f"{SENTENCES} of {SENTENCES} items")


@pytest.mark.parametrize("is_followed", [False, True])
def test_an_item_that_opens_late_stays_out_of_the_next_cells_address(visit, is_followed):
    page = visit(PMI)
    item(page, "3").locator("> details").evaluate(
        """(details, [hash, isFollowed]) => new Promise((resolve) => {
            details.addEventListener("toggle", () => resolve());
            details.open = true;
            history.pushState(null, "", hash);
            if (isFollowed) dispatchEvent(new HashChangeEvent("hashchange"));
        })""",
        [f"#{PIVOT}", is_followed],
    )
    assert page.url.endswith(f"#{PIVOT}")


def test_an_id_with_signs_opens_and_a_wrong_one_is_named(visit, study):
    name = next(name for name, row in study.numbers().items() if row["subset"] == SUBJECTS[0])
    page = visit()
    number(page, name).click()
    page.reload()
    for opened in (page, visit(name)):
        expect(opened.locator("#count")).to_have_text("1 of 1 items")
    for wrong in ("table-news/m/%nothing", "table-none/m"):
        expect(visit(wrong).locator("#error")).to_contain_text(f"no number with the id {wrong}")


@on_both_screens
def test_a_verdict_leads_to_each_difference_and_to_its_cells(visit, study, width):
    page = visit("verdict-helps", width)
    with (study.results / "claims.csv").open() as file:
        steps = [
            [float(row[key]) for key in ("difference", "ci_low", "ci_high")]
            for row in csv.DictReader(file)
            if row["step"]
        ]
    rows = page.locator("table.forest tbody tr")
    expect(rows.locator(".gap")).to_have_text(
        [f"{gap:+.1f} [{low:+.1f}, {high:+.1f}]" for gap, low, high in steps]
    )
    zero, bar, point = (
        rows.first.locator(f".plot .{name}").bounding_box() for name in ("zero", "range", "point")
    )
    gap, low, high = steps[0]
    scale = bar["width"] / (high - low)
    assert (bar["x"] - zero["x"]) / scale == pytest.approx(low, rel=0.05)
    assert (point["x"] + point["width"] / 2 - zero["x"]) / scale == pytest.approx(gap, rel=0.05)
    press(rows.last.locator(".side button").first)
    expect(page.locator("#cell-title")).to_contain_text("pivot (fr, by t)")
    page.go_back()
    expect(page.locator("#cell")).to_be_hidden()
    press(rows.last.locator(".gap button"))
    expect(item(page, "1").locator(".outputs h5")).to_have_text(
        ["Output of pivot (fr, by t)", "Output of pmi-1 (de+fr, by t)"]
    )


def test_an_interval_that_ends_at_zero_is_drawn(visit, study, tmp_path):
    html = (study.results / "report.html").read_text()
    gaps = r'(<td class="gap"><button data-id="table-answer[^>]*>)[^<]+'
    (tmp_path / "report.html").write_text(re.sub(gaps, r"\1+3.6 [0.0, +7.3]", html))
    plot = visit(file=tmp_path / "report.html").locator("#table-answer td.plot:has(.point)").first
    expect(plot.locator(".range")).to_have_attribute("style", "left: 0%; width: 100%;")


@on_both_screens
def test_an_opened_cell_starts_with_its_value_its_status_and_what_is_wrong(visit, study, width):
    page, row = visit(PMI, width), study.numbers()[PMI]
    value, low, high = (f"{float(row[key]):.1f}" for key in ("value", "ci_low", "ci_high"))
    expect(page.locator(".value > *")).to_have_text(["BLEU", value, f"[{low}, {high}]", "measured"])
    assert is_on_top(page.locator(".value"))
    press(page.get_by_text("How it was made"))
    expect(page.locator("#history dl")).to_contain_text("Translatort: t")
    page = visit("table-news/gone/news/de-en/direct/bleu", width)
    expect(page.locator(".value .tag")).to_have_text("not run")
    expect(page.locator("#number .warning")).to_have_text("gone is listed under `skip`")
    assert is_on_top(page.locator("#number .warning"))


@on_both_screens
def test_without_its_folder_the_page_says_what_is_missing_and_what_to_run(visit, study, tmp_path, width):
    page = visit("", width, shutil.copyfile(study.results / "report.html", tmp_path / "report.html"))
    press(number(page, PMI))
    expect(page.locator("#error")).to_contain_text("report/table-news.js is missing")
    expect(page.locator("#error")).to_contain_text("polyprompt report results/s --one-file s.html")
    expect(page.locator(".value")).to_have_text(number(page, PMI).inner_text())


def test_one_file_holds_the_items_the_figures_and_the_downloads(visit, study, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in study.results.rglob("*")}
    polyprompt("report", study.results, "--one-file", tmp_path / "mail.html")
    assert {path: path.stat().st_mtime_ns for path in study.results.rglob("*")} == before
    page = visit(file=tmp_path / "mail.html")
    assert page.locator("#figure-bars img").evaluate("(own) => own.naturalWidth") > 100
    with page.expect_download() as download:
        page.locator("#table-news").get_by_text("CSV", exact=True).click()
    assert download.value.suggested_filename == "news.csv"
    assert download.value.path().read_bytes() == (study.results / "tables/news.csv").read_bytes()
    page = visit(f"{PMI}&item=255", file=tmp_path / "mail.html")
    prompt = line_of(study, "generations/m/news/de-en", "255", method="pmi-1")["prompt"]
    expect(item(page, "255").locator(".prompt").last).to_have_text(prompt)


def test_one_file_keeps_to_its_size_and_says_what_it_left_out(visit, study, tmp_path):
    said = polyprompt("report", study.results, "--one-file", tmp_path / "mail.html", "--megabytes", 0).stdout
    assert "but not all items" in said
    page = visit(PMI, file=tmp_path / "mail.html")
    expect(page.locator("#error")).to_contain_text("This copy leaves these items out")
    expect(page.locator(".value .tag")).to_have_text("measured")
    expect(page.locator("#history")).to_contain_text("Generated by")


def test_a_table_shows_its_values_and_the_rest_on_request(visit):
    page = visit()
    cell = number(page, "table-quiz/m/quiz/de/direct/accuracy/avg")
    assert cell.inner_text() == "25.0"
    assert (
        cell.locator(".ours > span").evaluate("(own) => getComputedStyle(own).textDecorationLine")
        == "underline"
    )
    page.locator("#table-quiz input:checked").focus()
    for shown in (r"25.0\s\[.*\]\s\(paper 30.0\)", "30.0", "-5.0"):
        page.keyboard.press("ArrowRight")
        assert re.fullmatch(shown, cell.inner_text())


@on_both_screens
def test_the_contents_lead_to_each_section_and_nothing_covers_it(visit, width):
    page = visit(width=width)
    links = page.locator("nav a")
    sections = page.locator("main section").evaluate_all("(all) => all.map((own) => `#${own.id}`)")
    assert links.evaluate_all("(all) => all.map((own) => own.hash)") == sections
    assert links.evaluate_all("(all) => all.every((own) => own.scrollWidth <= own.clientWidth)")
    for section in reversed(sections):
        if width == PHONE:
            press(page.locator("#to-contents"))
        press(page.locator(f'nav a[href="{section}"]'))
        assert is_on_top(page.locator(f"{section} h2"))


@on_both_screens
def test_labels_stay_in_view_in_a_wide_or_tall_table_and_cover_no_focus(visit, width):
    page = visit("table-wide", width)
    expect(page.locator("#table-wide .hint")).to_be_visible()
    expect(page.locator("#table-news .hint")).to_be_hidden()
    for table, label in (("wide", "tbody tr:last-child .stub"), ("tall", "thead th")):
        cells = page.locator(f"#table-{table} [data-id]")
        cells.last.focus()
        assert is_on_top(page.locator(f"#table-{table} {label}").last)
        for _ in range(26):
            page.keyboard.press("Shift+Tab")
            assert is_on_top(page.locator(":focus"))


def test_a_value_stays_in_line_with_its_label_above_its_small_print(visit):
    page = visit("table-quiz")
    page.locator("#table-quiz").get_by_label("With details").check()
    row = page.locator("#table-quiz tbody tr").first
    label, *values = (one.bounding_box()["y"] for one in row.locator(".stub, .ours > span").all())
    assert max(values) - min(values) < 1
    assert values[0] == pytest.approx(label, abs=6)


def test_on_a_phone_a_label_that_all_rows_share_stands_above_the_table(visit):
    for width, labels in ((LAPTOP, ["m", "direct"]), (PHONE, ["Model: m", "direct"])):
        shown = visit(width=width).locator(
            "#table-wide :is(.shared-labels, tbody tr:first-child .stub):visible"
        )
        expect(shown).to_have_text(labels)


def test_the_answer_fits_a_laptop_and_has_the_flags_under_the_method(visit):
    page = visit()
    row = page.locator("#table-answer tr", has=page.locator(f'[data-id="{NATLAN}"]'))
    flagged = row.locator("th").evaluate("(own) => getComputedStyle(own, '::after').content")
    assert "1 leaked" in flagged
    assert page.locator(".card .scroll").evaluate_all(
        "(all) => all.every((own) => own.scrollWidth <= own.clientWidth)"
    )
    page.set_viewport_size({"width": 780, "height": 800})
    row.locator("th").scroll_into_view_if_needed()
    assert is_on_top(row.locator(".verdict .tag"))


def test_on_a_phone_words_stay_whole_and_a_verdict_stands_beside_its_method(visit):
    page = visit(width=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE
    row = page.locator("#table-answer tr", has=page.locator(f'[data-id="{NATLAN}"]'))
    row.scroll_into_view_if_needed()
    assert is_on_top(row.locator("th"))
    assert is_on_top(row.locator(".verdict .tag"))
    number(page, NATLAN).click()
    expect(page.locator(".item")).to_have_count(25)
    broken = page.evaluate(
        """() => {
            const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
            const idsAndHashes = "script, .id, .listing, #number dd, #history pre";
            while (walker.nextNode()) {
                if (walker.currentNode.parentElement.closest(idsAndHashes)) continue;
                for (const word of walker.currentNode.data.matchAll(/\\p{L}{2,}/gu)) {
                    const range = new Range();
                    range.setStart(walker.currentNode, word.index);
                    range.setEnd(walker.currentNode, word.index + word[0].length);
                    if (range.getClientRects().length > 1) broken.push(word[0]);
                }
            }
            return broken;
        }"""
    )
    assert broken == []


@on_both_screens
def test_downloads_say_what_they_are_and_leave_the_page_open(visit, study, width):
    page = visit(width=width)
    links = page.locator("#table-news .download")
    expect(links).to_contain_text(["CSV", "Markdown", "LaTeX", "LaTeX with caption", "Details"])
    for address in page.locator(".download").evaluate_all(
        "(all) => all.map((own) => own.getAttribute('href'))"
    ):
        assert (study.results / address).is_file()
    with page.context.expect_page() as opened:
        press(page.locator("#figure-bars").get_by_text("PNG"))
    opened.value.wait_for_url("**/figures/bars.png")
    assert page.url.endswith("report.html")


@pytest.fixture
def visit_kind(visit, kinds):
    """Opens the first item of the one number of an experiment's table whose id has these parts."""

    def visit_kind(table, *parts, item="1"):
        (name,) = (
            n for n in kinds.numbers() if n.startswith(f"table-{table}/") and all(p in n for p in parts)
        )
        page = visit(f"{name}&item={item}", file=kinds.results / "report.html")
        expect(page.locator(".exchange").first).to_be_visible()
        return page, page.locator(".item").first

    return visit_kind


def test_a_sample_does_not_open_as_a_reproduction(visit, kinds):
    paragraphs = visit(file=kinds.results / "report.html").locator("header h1 ~ p")
    expect(paragraphs.first).to_contain_text("Nothing here is a reproduction.")
    expect(paragraphs.nth(1)).to_have_text("The full study: Reproduces a paper.")
    expect(visit().locator("header h1 + p")).to_have_text("Reproduces nothing.")


def test_a_vote_shows_each_voter_and_a_ranking_each_option(visit_kind):
    _, card = visit_kind("votes", "/vote")
    assert card.locator(".texts .said").first.inner_text().splitlines() == [
        "passage: Text 0",
        "question: Frage de 0?",
        *(f"{letter}. {letter.lower()}" for letter in "ABCDEF"),
    ]
    expect(card.locator("samp")).to_have_text(["A", "F"])
    expect(card.locator(".exchange .exchange .raw")).to_have_text(["A", "F", "F"])
    _, card = visit_kind("ranked")
    expect(card.locator("samp")).to_have_text("F")
    expect(card.locator("td:last-child")).to_have_text([*["-2.500"] * 5, "-1.000"])


def test_a_span_shows_its_passage_and_an_imported_output_its_line(visit_kind):
    _, card = visit_kind("spans", "/f1")
    expect(card.locator(".texts .said")).to_have_text(
        ["passage: Der Hund bellt.question: Wer bellt?", "Der Hund"]
    )
    page, card = visit_kind("imported")
    expect(card.locator(".exchange .note")).to_have_text(
        ["Imported from theirs.txt:1.", "The imported file holds no prompt."]
    )
    expect(page.locator("#history dl")).to_contain_text("were made elsewhere")
    expect(page.locator("#history dl")).not_to_contain_text("template")


def test_each_replicate_and_each_language_of_a_mean_can_be_opened(visit_kind, visit, kinds):
    page, card = visit_kind("seeds")
    expect(card.locator("samp")).to_have_text("seed 1")
    page.select_option("#replicate", "2")
    expect(card.locator("samp")).to_have_text("seed 2")
    page = visit(file=kinds.results / "report.html")
    page.locator('#table-answer [data-id*="/mean/repeat"]').first.click()
    press(page.locator("#number [data-id]").last)
    expect(page.locator("#cell-title")).to_contain_text("es→en")
    # The French only set the prompt's length.
    expect(page.locator(".item").first.locator(".texts h5")).to_have_text(["Spanish original", "Reference"])


def test_comets_history_has_its_checkpoint_and_its_own_jobs(visit_kind, kinds):
    page, _ = visit_kind("comet", "de-en/direct")
    lines = page.locator("#history dl")
    expect(lines).to_contain_text(
        f"COMETorg/comet at commit abcScored byjob {kinds.record('comet/m/news/de-en')['job']}"
    )
    expect(lines).to_contain_text("Scores first made byjob earlier, 2026-01-02 03:04 UTC")


def test_results_of_the_release_before_open_with_their_prompts(visit, tmp_path):
    results = shutil.copytree(STORED / "results/chatty", tmp_path / "chatty")
    polyprompt("report", results)
    page = visit("table-native/tiny/quiz/de/natlan_en_by-tiny/accuracy&item=1", file=results / "report.html")
    expect(item(page, "1").locator(".prompt").last).to_contain_text("Question:\nWho barks?")
    expect(item(page, "1").locator(".exchange dl").last).to_contain_text("these results do not say")
    expect(page.locator("table.forest .point")).not_to_have_count(0)
