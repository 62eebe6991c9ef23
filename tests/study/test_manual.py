"""The manual's links lead somewhere, and it names the keys of a study."""

import json
import re

import pytest

from polyprompt.core.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCHEMA = json.loads((ROOT / "study.schema.json").read_text())
RECORDS = ("Model", "Outputs", "Dataset", "Experiment", "Examples", "Translating", "Adapter", "Training")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("record", [SCHEMA, *map(SCHEMA["$defs"].get, RECORDS)], ids=["Study", *RECORDS])
def test_each_key_of_a_study_is_named(record):
    manual = "".join(page.read_text() for page in PAGES)
    assert [key for key in record["properties"] if not re.search(rf"`{key}[`:]|\b{key}:", manual)] == []
