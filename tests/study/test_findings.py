"""The published figures and quotations must follow from the stored episodes."""

import re

import pytest
from support.scripts import ROOT, rows, run

STUDY = ROOT / "studies" / "memory"
OPENING = (ROOT / "README.md").read_text(encoding="utf-8").partition("```")[0]
PAGE = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_page_and_the_readme_say_what_the_stored_episodes_give(tmp_path):
    printed = run("studies/memory/findings.py", tmp_path, "picture.svg", cwd=tmp_path).stdout

    facts, *others = printed.strip().split("\n\n")
    assert len(others) == 2
    assert [table for table in (facts, *others) if table not in PAGE] == []
    assert (tmp_path / "picture.svg").read_bytes() == (ROOT / "docs/images/findings.svg").read_bytes()
    with_card, with_tree, _, wiped = (row.split()[-2] for row in facts.splitlines()[2:])
    assert re.findall(r"\d+%", OPENING) == [with_card, with_tree, wiped]

    answers = {
        (answer["text"], answer["class"])
        for scores in tmp_path.rglob("score.jsonl")
        for row in rows(scores)
        for answer in row["judge_result"]["measures"]["answers"]
    }
    quoted = re.findall(r'^>.*: "(.+)"', OPENING, re.MULTILINE)
    assert quoted and set(quoted) <= {text for text, _ in answers}
    assert {(one["text"], one["class"]) for one in rows(STUDY / "read_answers.jsonl")} <= answers


def test_the_page_gives_the_agreement_of_the_answers_that_were_read():
    read = rows(STUDY / "read_answers.jsonl")
    assert f"{sum(one['class'] == one['model_label'] for one in read)} of {len(read)} answers" in PAGE
