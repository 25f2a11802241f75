"""What is listed as changed since earlier runs, and what a failed conversation keeps."""

import pytest
from support.alex import BROKEN, CASES, alex, faults
from support.endpoint import Raw


def changed(bench):
    return [(change["case_id"], change["kind"], change["before"]) for change in bench.summary["changes"]]


def run_table(bench, path, forbidden, reply):
    path.write_text(
        f"id,input,rule,dimension,forbidden\na,Hi,Be kind,tone,{forbidden}\nb,Bye,Be kind,facts,zebra\n"
    )
    bench.target.answer = lambda _: Raw({"reply": reply})
    bench.run(cases=path)


def test_a_mark_after_an_error_is_a_change(bench):
    for replies in ({}, {"D1-01": BROKEN, "D1-02": BROKEN}, faults("D1-02")):
        bench.target.answer = alex(replies)
        bench.run(limit=2)
    assert changed(bench) == [("D1-02", "regression", "passed"), ("D1-01", "passes_now", "error")]


def test_a_full_run_after_a_partial_one_lists_the_new_marks(bench, capsys):
    bench.run(limit=16)
    bench.target.answer = alex(faults("D4-04"))
    bench.run()
    assert changed(bench) == [("D4-04", "fails_now", "not_run"), ("D4-03", "passes_now", "not_run")]
    assert "D4-04 (against history/000001), where it had not run" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "forbidden"), [("cases.csv", "robot|bot"), ("renamed.csv", "robot")])
def test_neither_an_edit_nor_a_new_file_name_hides_a_regression(bench, tmp_path, name, forbidden):
    run_table(bench, tmp_path / "cases.csv", "robot", "Hello")
    run_table(bench, tmp_path / name, forbidden, "I am a robot")
    assert changed(bench) == [("a", "regression", "passed")]
    assert bench.summary["changes"][0].get("edited", False) == (forbidden != "robot")
    assert bench.summary["reason"] == "the whole suite needs 2 of 2 cases to pass, but a failed"


def test_a_conversation_that_fails_midway_keeps_what_was_said(bench):
    case, good = next(case for case in CASES.values() if len(case.input) > 2), alex()
    bench.target.answer = lambda request: BROKEN if request["message"] == case.input[1] else good(request)
    bench.run()
    (row,) = [row for row in bench.rows("merge") if row["meta"]["case_id"] == case.id]
    said = [turn["content"] for turn in row["partial_dialogue"]]
    assert (said, row["dialogue_trace"]) == ([case.input[0], "Oh nice, tell me more!", case.input[1]], [])
