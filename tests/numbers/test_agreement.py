import pytest

from polyprompt.numbers.agreement import gaps, read_gaps
from polyprompt.numbers.number import Number
from polyprompt.report.agreement import table_of


def number(run, value, published, **more):
    place = {"metric": "accuracy", "subset": ""}
    facts = {"status": "measured", "notes": [], "value": value, "published": published}
    return Number(id=f"table-1/{run}", artifact="table-1", place=place, run=run, **facts, **more)


@pytest.mark.parametrize("baseline", ["direct", "clp"])
def test_a_gain_is_named_after_its_baseline(tmp_path, baseline):
    found = gaps([number(baseline, 80, 81), number("vote", 86, 84, baseline=baseline, against=baseline)])
    (tmp_path / "summary.csv").write_text(table_of(found))
    kinds = read_gaps(tmp_path / "summary.csv")
    assert {
        kind: [(float(row["published"]), float(row["ours"])) for row in rows] for kind, rows in kinds.items()
    } == {
        "score": [(84, 86), (81, 80)],
        f"gain over {baseline}": [(3, 6)],
    }
