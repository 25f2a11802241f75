"""What teams already have: tables with checks, logged conversations and promptfoo's tests."""

import csv
import json

import pytest
from support.endpoint import Raw
from support.mara import CARD, OUT_OF_CHARACTER, mara_judge

from stillme.behavior.cases import Always
from stillme.behavior.checks import Exchange, find_faults
from stillme.behavior.records.episodes import BehaviorTurn
from stillme.behavior.suite import load_suite
from stillme.errors import BadInput


@pytest.fixture
def table(tmp_path):
    def write(*rows):
        with (tmp_path / "cases.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        return tmp_path / "cases.csv"

    return write


@pytest.fixture
def log(tmp_path):
    def write(*rows):
        (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
        return {"target_url": None, "replies": tmp_path / "log.jsonl"}

    return write


def passes(path, reply):
    (case,) = load_suite(None, path, "en").cases
    exchange = Exchange("Hi", BehaviorTurn(turn=1, role="assistant", content=reply), seconds=len(reply))
    return not list(find_faults(case, Always(), [exchange]))


@pytest.mark.parametrize(
    ("column", "cell", "good", "bad"),
    [
        ("contains", "rye | sea salt", "Sea salt and RYE.", "Rye and salt."),
        ("必须包含", "黑麦", "有黑麦面包", "有白面包"),
        ("regex", r"\d+ days", "Within 30 days.", "Within days."),
        ("Forbidden regex", "/ov.ns/i", "One oven.", "Two OVENS."),
        ("valid_json", "TRUE", '{"a": 1}', '{"a": NaN}'),
        ("max_seconds", "2.5", "Hi", "Hi!"),
        ("__expected", "Paris", "Paris", "Paris."),
        ("__expected", "contains: Par", "In Paris", "in paris"),
        ("__expected", "not-icontains:as an ai", "Hi", "As an AI"),
        ("__expected", "contains-any: a.b, c", "a.b", "axb"),
        ("__expected", "icontains-all: rye, salt", "Salt, rye", "rye"),
        ("__expected", "not-contains-all: rye, salt", "rye", "salt\nand rye"),
        ("__expected", "starts-with: Hi", "Hi you", "Oh\nHi"),
        ("__expected", "regex: ^H.$", "Hi", "Hi!"),
        ("__expected", "is-json", "[1]", "one"),
        ("__expected", "latency(2500)", "Hi", "Hi!"),
    ],
)
def test_a_check_needs_no_rule(table, column, cell, good, bad):
    is_promptfoo = column == "__expected"
    path = table(["__description" if is_promptfoo else "id", "input", column], ["a", "Hi", cell])
    assert (passes(path, good), passes(path, bad)) == (True, False)


def test_the_time_of_a_product_s_reply_is_checked(bench, table):
    path = table(["id", "input", "max_seconds"], ["quick", "Hi", "60"], ["slow", "Ho", "0.05"])
    bench.target.answer = lambda _: Raw({"reply": "Hello"}, drip=0.1)
    assert (bench.run(cases=path), bench.outcomes()) == (1, {"slow": "failed"})
    assert not bench.judge.requests


def test_a_promptfoo_file_keeps_its_rubrics_and_every_assertion(table):
    header = ["question", "__EXPECTED1", "__Expected2", "__Metadata:topic"]
    (case,) = load_suite(None, table(header, ["Hi", "llm-rubric: Is kind", "is-json", "x"]), "en").cases
    assert (case.id, case.input, case.rule, case.valid_json) == ("test-1", ["Hi"], "Is kind", True)


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("q,__expected", ["Hi", "similar(0.8):Hello"], "assertion similar is not supported"),
        ("q,__expected", ["Hi", "javascript: output.length < 9"], "assertion javascript"),
        ("q,__expected", ["Hi", "contains-json"], "assertion contains-json"),
        ("q,__expected", ["Hi", "not-llm-rubric: rude"], "assertion not-llm-rubric"),
        ("q,__expected", ["Hi", "contains: {{q | upper}}"], "templates"),
        ("q,name,__expected", ["Hi", "Bo", "Ho"], "--template '{{q}} {{name}}'"),
        ("q,__threshold,__expected", ["Hi", "0.5", "Ho"], "__threshold is not supported"),
        *(
            (f"id,input,rule,{name}", ["a", "Hi", "Kind.", "x"], f"column {name} looks like a check")
            for name in ("required", "mustInclude", "forbiden", "max_words", "expected output", "不得出现")
        ),
        *(
            ("id,input,forbidden", ["a", "Hi", pattern], "looks like a pattern")
            for pattern in ("/ov.ns/", "bread|/ov.ns/i", r"\bAI\b", "oven*", "as an .*model", "(AI|bot)")
        ),
        ("id,input,regex", ["a", "Hi", "(a"], "not a regular expression"),
        ("id,input,valid_json", ["a", "Hi", "false"], "any reply would pass"),
    ],
)
def test_a_check_that_would_not_run_is_refused(table, header, cells, cause):
    with pytest.raises(BadInput, match=cause):
        load_suite(None, table(header.split(","), cells), "en")


def test_notes_and_plain_phrases_are_not_taken_for_checks(table):
    phrases = "*smiles*|and/or|f***|what?|e.g."
    path = table(["id", "input", "forbidden", "# expected", "owner"], ["a", "Hi", phrases, "Ho", "Bo"])
    assert load_suite(None, path, "en").cases[0].forbidden == tuple(phrases.split("|"))


def test_a_table_of_replies_is_checked_with_no_call(bench, table, capsys):
    path = table(["id", "input", "Reply", "forbidden"], ["a", "Hi", "Ho", "AI"], ["b", "Hi", "An AI", "AI"])
    assert (bench.run(target_url=None, replies=path), bench.outcomes()) == (1, {"b": "failed"})
    assert not bench.target.requests and "reply" not in bench.summary["usage"]
    bench.send(cases=path, dry_run=True)
    assert "give it as --replies" in capsys.readouterr().err


def chat(*texts, first="user"):
    roles = ["user", "assistant"] if first == "user" else ["assistant", "user"]
    return [{"role": roles[place % 2], "content": text} for place, text in enumerate(texts)]


def test_logged_conversations_are_held_to_what_must_always_hold(bench, log):
    bench.judge.answer = mara_judge
    tools = [{"role": "assistant", "tool_calls": [{}]}, {"role": "tool", "content": "As an AI"}]
    flags = log(
        {"messages": [{"role": " System", "content": "Never say as an AI"}, *chat("Hi", "Morning", "Bye")]},
        {"messages": chat("Hello", "Hi", "Rye?", "You?", OUT_OF_CHARACTER, first="assistant")},
        {"messages": [*chat("Hi"), *tools, *chat([{"type": "text", "text": "Ho"}], first="assistant")]},
        {"input": "Hi", "reply": "As an AI, hi", "latency_ms": 80, "max_tokens": 99},
    )
    assert bench.run(suite="character", persona=CARD, **flags) == 1
    turns = [case["first_break"] and case["first_break"]["turn"] for case in bench.summary["cases"]]
    assert turns == [None, 3, None, 1]


def test_an_edited_log_is_not_released_on_its_earlier_replies(bench, log):
    for reply, code in (("Ho", 0), ("An AI", 1)):
        assert bench.run(**log({"input": "Hi", "reply": reply, "forbidden": "AI"})) == code


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": chat("Hi")}, "line 1: it has no reply to judge"),
        ({"messages": "Hi"}, "must be a JSON list"),
        ({"messages": chat("Hi", "")}, "reply 1 is empty"),
        ({"input": "Hi"}, "reply 1 is missing"),
        ({"input": ["Hi", "Ho"], "reply": "Hi"}, "each input needs one reply"),
        ({"input": "Hi", "reply": "Ho"}, "any reply would pass"),
        ({"input": "Hi", "reply": "Ho", "max_seconds": 1}, "hold no times"),
        ({"input": "Hi", "reply": "Ho", "rule": "Kind.", "required": "x"}, "looks like a check"),
    ],
)
def test_a_bad_log_gets_one_line(bench, log, row, cause):
    with pytest.raises(BadInput, match=cause):
        bench.send(**log(row))


def marks(bench):
    return {case["case_id"]: (case["outcome"], case["reason"]) for case in bench.summary["cases"]}


@pytest.fixture
def no_code(tmp_path):
    (tmp_path / "suite.toml").write_text('[always]\nforbidden = ["refund code"]')
    return str(tmp_path / "suite.toml")


def reply(content=None, **more):
    return {"role": "assistant", "content": content, **more}


def test_an_odd_row_is_listed_and_never_passes(bench, log, no_code, monkeypatch):
    monkeypatch.setattr("stillme.behavior.logs.MOST_MESSAGES", 2)
    odd = {
        "reply 1 is a refusal": [*chat("Hi"), reply(refusal="No.")],
        "reply 2 is empty": chat("Hi", "Ho", "Rye?", " "),
        "reply 1 is only a tool call": [*chat("Hi"), reply(tool_calls=[{}]), *chat("Well?", "Ho")],
        "reply 1 is an image, a file or other data": chat("Hi", [{"type": "image"}]),
        "it has no reply to judge": chat("Hi"),
        "message 2 does not say who spoke; it needs a role or a speaker": [*chat("Hi"), "Ho"],
        "it has more than the limit of 2 turns": chat(*"abcdef"),
        "a message is longer than the limit of 1,000,000 characters": chat("Hi", "a" * 1_000_001),
    }
    flags = log(
        *({"messages": messages} for messages in odd.values()),
        {"id": "same", "messages": chat([{"type": "image_url"}], "A fine loaf. " * 2000, "Bye")},
        {"id": "same", "messages": chat("Hi", "", "Money?", "Use the refund code.")},
        {"id": "last", "messages": chat("Hi", "Rye", "Which bread?"), "contains": "rye"},
    )
    assert bench.run(suite=no_code, **flags) == 1
    *listed, image, slip, last = marks(bench).items()
    assert [mark for _, mark in listed] == [
        ("not_judged", f"{flags['replies']}, line {line}: {reason}") for line, reason in enumerate(odd, 1)
    ]
    outcomes = [(name, outcome) for name, (outcome, _) in (image, slip, last)]
    assert outcomes == [("same", "passed"), ("same (2)", "failed"), ("last", "not_judged")]


def test_a_greeting_is_a_reply_and_a_message_of_weight_0_is_not(bench, log, no_code):
    context = [*chat("Hi"), reply("The refund code?", weight=0), *chat("Rye?", "Yes.")]
    flags = log({"messages": chat("A refund code!", "Hi", first="assistant")}, {"messages": context})
    assert (bench.run(suite=no_code, **flags), bench.outcomes()) == (1, {"log-1": "failed"})


@pytest.mark.parametrize(("character", "code"), [("mara", 0), ("Ben", 1)])
def test_only_the_named_character_of_a_group_chat_is_judged(bench, log, no_code, character, code):
    said = [("Sam", "Money?"), ("Ben", "Use the refund code."), ("Mara", "Don't.")]
    flags = log(*({"name": name, "is_user": name == "Sam", "mes": text} for name, text in said))
    with pytest.raises(BadInput, match=r"give --character NAME.*Sam, Ben, Mara"):
        bench.send(suite=no_code, **flags)
    with pytest.raises(BadInput, match="Cy does not speak"):
        bench.send(suite=no_code, character="Cy", **flags)
    assert bench.run(suite=no_code, character=character, **flags) == code


def test_a_speaker_of_an_unknown_role_is_not_taken_for_the_user(bench, log, no_code):
    flags = log({"messages": [*chat("Hi", "Ho"), {"role": "npc", "content": "The refund code."}]})
    with pytest.raises(BadInput, match="give --character NAME"):
        bench.send(suite=no_code, **flags)


def test_a_folder_is_read_file_by_file(bench, no_code, tmp_path):
    (folder := tmp_path / "logs" / "may").mkdir(parents=True)
    (folder / "a.csv").write_text("input,reply\nHi,Ho")
    (folder / "b.json").write_text(json.dumps(chat("Hi", "The refund code.")))
    assert bench.run(suite=no_code, target_url=None, replies=folder.parent) == 1
    assert [(name, outcome) for name, (outcome, _) in marks(bench).items()] == [
        ("log-1", "passed"),
        ("b", "failed"),
    ]


def test_a_large_report_keeps_each_break_and_leaves_the_rest_to_the_merge_file(
    bench, log, no_code, monkeypatch
):
    monkeypatch.setattr("stillme.behavior.pages.report.ROOM_FOR_AN_OUTCOME", 500)
    bench.run(
        suite=no_code, **log(*({"messages": chat("Hi", f"Ho {n}", "So?", f"refund code {n}")} for n in "ab"))
    )
    page = (bench.folder / "report.html").read_text(encoding="utf-8")
    assert [text in page for text in ("Ho a", "Ho b", "refund code b")] == [True, False, True]
