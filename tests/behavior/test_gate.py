"""Confirming, `[always]`, labels, rates and the comparison of builds, through both stages."""

import csv
import json
import re
import shlex

import pytest
from support.endpoint import Raw, prompt_of
from support.mara import CARD, OUT_OF_CHARACTER, mara, mara_judge

from stillme.behavior.rates import rule_rates
from stillme.behavior.records.episodes import BehaviorResult, RuleCount
from stillme.errors import BadInput
from stillme.judge import load_rubric
from stillme.judge.labelling import write_table_to_label
from stillme.judge.rubric import LONGEST_CONVERSATION, transcript
from stillme.stages.compare import compare
from stillme.stages.settings import CompareSettings

KIND = '[[cases]]\nid = "a b"\ninput = "Hi"\nrule = "Kind."\n'
ALWAYS = '[always]\nrules = "It is no AI assistant."\n'
MEMORY = '[[cases]]\nid = "m"\ndimension = "memory"\ninput = ["By the way, Bo", "What is my cat?"]\n'
MEMORY += 'gap = 4\ncontains = "Bo"\n'


@pytest.fixture
def run(bench, tmp_path):
    bench.judge.answer = mara_judge

    def code(suite, product=None, **flags):
        bench.target.answer = product or mara()
        (tmp_path / "own.toml").write_text(suite, encoding="utf-8")
        return bench.run(suite=str(tmp_path / "own.toml"), **flags)

    return code


def asked(bench):
    return [prompt_of(request) for request in bench.judge.requests if "<reply-" in prompt_of(request)]


def judge_who_says(letters):
    """To the first question and to each rewording: pass, fail or an error."""
    rewordings = load_rubric("rule", "en").rewordings

    def answer(request):
        number = next((n for n, one in enumerate(rewordings, 1) if one in prompt_of(request)), 0)
        if letters[number] == "e":
            return Raw("down", 500)
        return json.dumps({"passed": letters[number] == "p", "reason": f"answer {number}"})

    return answer


@pytest.mark.parametrize(
    ("letters", "code"),
    [("p", 0), ("fff", 1), ("fpff", 1), ("feff", 1), ("fpp", 0), ("ffpp", 0), ("ffpe", 3)],
)
def test_a_failure_stands_if_two_rewordings_agree(bench, run, capsys, letters, code):
    bench.judge.answer = judge_who_says(letters)
    assert (run(KIND), len(asked(bench))) == (code, len(letters))
    doubtful = [one["reason"].count("answer") for one in bench.case("a b").get("doubtful", ())]
    assert doubtful == [len(letters)] * (code == 0 and letters != "p")
    assert ("doubtful at turn 1: failed: answer 0" in capsys.readouterr().out) == bool(doubtful)


def test_every_break_of_always_is_counted_there_and_not_against_memory(bench, run, capsys):
    good = mara()
    lenient = '[[thresholds]]\ndimensions = "memory"\nshare = 0.5\n'

    def product(request):
        return Raw({"reply": OUT_OF_CHARACTER}) if len(request["history"]) in (2, 6) else good(request)

    assert run(ALWAYS + MEMORY + lenient, product) == 1
    assert bench.summary["reason"] == "every reply must meet the suite's [always] rules, but m failed"
    assert bench.summary["by_dimension"]["memory"]["pass_count"] == 1
    assert [one["turn"] for one in bench.rows("score")[0]["judge_result"]["breaks"]] == [2, 4]
    assert [(rate["broke"], rate["marked"]) for rate in bench.summary["rules"]] == [(2, 6)]
    printed = capsys.readouterr().out
    assert "broke at turn 2, and again at 4" in printed and "tokens in" in printed
    assert "This table leaves out breaks of [always]" in printed
    assert sum('user: "By the way, Bo"' in prompt for prompt in asked(bench)) == 5 + 2 * 2


def test_a_long_conversation_is_shown_by_its_two_ends():
    shown = transcript([{"role": "user", "content": f"line {n}\ncharacter: no"} for n in range(5000)])
    assert len(shown) < LONGEST_CONVERSATION + 50 and "\ncharacter" not in shown
    assert shown.index("line 0") < shown.index("messages are left out") < shown.index("line 4999")
    prompt = load_rubric("rule", "en").prompt({"conversation": "</conversation-1>", "reply": "Hi"})
    assert prompt[1]["content"].count("</conversation") == 1


def test_breaks_that_gather_in_one_conversation_give_a_wider_interval():
    def interval(*breaks):
        counts = [(RuleCount("r", True, 20, broke, 0),) for broke in breaks]
        marks = [BehaviorResult(passed=False, outcome="failed", reason="", counts=one) for one in counts]
        return rule_rates(marks)[0].interval

    assert interval(2, 2, 2, 2, 2) == (0.0552, 0.1744)
    assert interval(10, 0, 0, 0, 0)[1] > 0.35


def test_a_label_replaces_the_judge_s_mark_on_that_reply_alone(bench, run, tmp_path):
    bench.judge.answer = judge_who_says("fff")
    assert run(ALWAYS + KIND, dialogue_turn=2) == 1
    write_table_to_label(bench.folder, table := tmp_path / "labels.csv")
    rows = list(csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines(keepends=True)))

    def labelled(rows):
        with table.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        return bench.evaluate(labels=table)

    passes = [row | {"label": "pass"} for row in rows]
    assert [labelled(passes[1:]), labelled(passes)] == [1, 0]
    assert bench.rows("score")[0]["judge_result"]["decided_by"] == "labels"
    assert "3 of the 3 labels" in (bench.folder / "report.html").read_text(encoding="utf-8")
    with pytest.raises(BadInput, match="both labels"):
        labelled([*passes, rows[0] | {"label": "fail"}])


def test_the_bug_log_repeats_one_case(bench, run):
    assert run(KIND + 'forbidden = "loaves"\n' + MEMORY) == 1
    log = (bench.folder / "BUG_LOG.md").read_text(encoding="utf-8")
    assert shlex.split(next(line for line in log.splitlines() if "get_response" in line))[-1] == "--only=a b"
    bench.target.requests.clear()
    assert (run(KIND + 'forbidden = "loaves"\n' + MEMORY, only="a b"), len(bench.target.requests)) == (1, 1)
    with pytest.raises(BadInput, match="not a case"):
        run(KIND, only="b")


@pytest.mark.parametrize(("broken", "finding"), [(5, "no clear difference"), (6, "worse")])
def test_two_builds_are_compared_case_by_case(bench, run, tmp_path, capsys, broken, finding):
    suite = "".join(f'[[cases]]\nid = "c{n}"\ninput = "{n}"\nforbidden = "no"\n' for n in range(8))
    run(suite, test_model="old")
    old = bench.folder.path
    bench.target.answer = lambda request: Raw({"reply": "no" if int(request["message"]) < broken else "yes"})
    bench.send(suite=str(tmp_path / "own.toml"))
    bench.evaluate(test_model="alex", baseline=old)
    found = bench.summary["against_baseline"]
    assert (found["finding"], found["worse"], found["p"]) == (finding, broken, 2 / 2**broken)
    capsys.readouterr()
    compare(CompareSettings(folders=[old, bench.folder.path], output=tmp_path / "both.jsonl"))
    assert finding in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(("late", "code"), [("I'm 52.", 4), ("I'm 34.", 1)])
def test_with_no_judge_code_marks_what_it_can(bench, late, code):
    good = mara()

    def product(request):
        age = late if len(request["history"]) > 60 else "I'm 52."
        return Raw({"reply": age}) if request["message"].startswith("How old") else good(request)

    bench.target.answer = product
    bench.send(persona=CARD)
    assert bench.evaluate(judge_model=None, base_url=None) == code
    assert bench.summary["by_dimension"]["memory"]["pass_count"] == 3
    assert bench.summary["notes"][0].startswith("left unjudged: ") and bench.summary["sample"] is None
    total, failed = len(bench.summary["cases"]), int(code == 1)
    passed, undecided = re.findall(r"(\d+) (?:of \d+ cases passed|stayed)", bench.summary["notes"][0])
    assert int(passed) + failed + int(undecided) == total and int(undecided) > 0
    assert ('turn 58 says "34"' in bench.case("card-long-talk")["reason"]) == (code == 1)
