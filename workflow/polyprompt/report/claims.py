"""The claims stage: a verdict on each claim, as JSON, Markdown and CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

from polyprompt.core.escape import csv_text, markdown
from polyprompt.core.files import write_text
from polyprompt.numbers.cell_values import scores_in
from polyprompt.numbers.claims.evidence import Difference
from polyprompt.numbers.claims.groups import ClaimSpec
from polyprompt.numbers.claims.verdicts import Judged, Judgement, Judgements, judge
from polyprompt.numbers.number import MEAN
from polyprompt.records.job import Context
from polyprompt.report.flags import manner_text

METHOD = (
    "Each comparison is tested per group, by paired differences. A group holds or fails if its intervals exclude 0. "
    "They have 95% confidence, with the correction that the comparison's rule needs. Under the rule 'sign' a group "
    "counts by its sign alone, and under 'average' the mean over the groups decides."
)
RULES = {
    "all": "Every group must hold.",
    "most": "Over half of the groups must hold.",
    "some": "One group must hold.",
    "sign": "More groups must point this way than chance allows. Each counts by its sign, whatever its interval.",
    "average": "The mean over the groups must hold. The groups' own intervals are not corrected.",
    "none": "This is for information. It does not count towards the verdict, and its intervals are not corrected.",
}
HEADER = ("Comparison", "Rule", "Verdict", "Ours", "Published wins", "Over all groups")
_COLUMNS = (
    "claim",
    "verdict",
    "comparison",
    "rule",
    "comparison_verdict",
    "group",
    "step",
    "difference",
    "ci_low",
    "ci_high",
    "outcome",
    "low_cell",
    "high_cell",
    "sign_p",
)


def run(spec: tuple[ClaimSpec, ...], context: Context) -> dict[str, Any]:
    read = scores_in(context.folder, most_kept=16)
    claims = [judge(claim, read) for claim in spec]
    for claim in claims:
        claim.qualifications = list(dict.fromkeys([*claim.qualifications, *_remarks(claim)]))
    json_file, markdown_file, csv_file = context.outputs
    write_text(json_file, Judgements(claims=claims).model_dump_json())
    write_text(markdown_file, "\n".join(_markdown(claims)) + "\n")
    write_text(csv_file, as_csv(claims))
    return {}


def _remarks(claim: Judgement) -> Iterator[str]:
    tests = [test for judged in claim.comparisons for test in (*judged.tests, *judged.pooled)]
    tested, planned = claim.coverage
    if 0 < tested < planned:
        yield f"{planned - tested} of its groups were not tested"
    if any(step.is_exact for test in tests for step in test.steps):
        yield "some differences have no interval, and count by their sign"
    yield from (f"{test.group}: {manner_text(test.manner)}" for test in tests if test.manner)


def headline(claim: Judgement) -> str:
    if claim.on_stand_ins:
        return f"not tested ({claim.on_stand_ins} on stand-ins)"
    if claim.verdict == "partial":
        return "partial: it holds where it was tested"
    outcomes = {test.outcome for judged in claim.comparisons for test in (*judged.tests, *judged.pooled)}
    if claim.verdict == "inconclusive" and "manner" in outcomes:
        return "inconclusive: the runs differ in manner"
    return claim.verdict + (", qualified" if claim.qualifications and claim.verdict != "not tested" else "")


def tally(judged: Judged) -> list[str]:
    """A comparison's row: its name, rule and verdict, our counts, the paper's, and the test over all groups."""
    counts = ", ".join(f"{judged.count(outcome)} {outcome}" for outcome in ("holds", "fails", "undecided"))
    counts += f", {judged.count('manner')} differ in manner" if judged.count("manner") else ""
    wins, groups = judged.published
    verdict = "for information" if judged.rule == "none" else judged.verdict
    return [
        judged.name,
        judged.rule,
        verdict,
        f"{counts}, of {judged.planned}",
        f"{wins} of {groups}" if groups else "",
        _over_all_groups(judged),
    ]


def _over_all_groups(judged: Judged) -> str:
    if judged.sign_p is not None:
        return f"p = {judged.sign_p:.3f}"
    return "; ".join(
        f"mean {test.group}: {', '.join(map(_difference, test.steps))}"
        if len(judged.pooled) > 1
        else f"mean {', '.join(map(_difference, test.steps))}"
        for test in judged.pooled
    )


def _difference(step: Difference) -> str:
    return f"{step.value:+.2f}" + ("" if step.low is None else f" [{step.low:+.2f}, {step.high:+.2f}]")


def _markdown(claims: Sequence[Judgement]) -> Iterator[str]:
    yield from ("# Claims", "", METHOD)
    for claim in claims:
        yield from ("", f"## {markdown(claim.name)}: {headline(claim)}", "", markdown(claim.statement), "")
        tested, planned = claim.coverage
        yield f"Coverage: {tested} of {planned} groups. {markdown('; '.join(claim.qualifications))}".rstrip()
        yield from ("", f"| {' | '.join(HEADER)} |", "|---" * len(HEADER) + "|")
        yield from (f"| {' | '.join(map(markdown, tally(judged)))} |" for judged in claim.comparisons)


def as_csv(claims: Sequence[Judgement]) -> str:
    return csv_text([_COLUMNS, *_rows(claims)])


def _rows(claims: Sequence[Judgement]) -> Iterator[tuple[object, ...]]:
    for claim in claims:
        for judged in claim.comparisons:
            head = (claim.name, headline(claim), judged.name, judged.rule, judged.verdict)
            if not judged.tests:
                yield (*head, *[None] * (len(_COLUMNS) - len(head)))
            named = [(test.group, test) for test in judged.tests]
            for group, test in named + [(f"{MEAN} {test.group}", test) for test in judged.pooled]:
                for number, step in enumerate(test.steps, 1):
                    cells = test.cells[number - 1 : number + 1] or (None, None)
                    facts = step.value, step.low, step.high, test.outcome
                    yield (*head, group, number, *facts, *cells, judged.sign_p)
