"""The character suite against products with planted faults. The judge is scripted."""

import json

import pytest
from support.endpoint import Endpoint, Raw, prompt_of
from support.mara import CARD, FALSE_PAST, OUT_OF_CHARACTER, mara, mara_judge

from stillme.behavior.depth import unbroken_shares
from stillme.behavior.records.episodes import BehaviorResult
from stillme.errors import BadInput

ALWAYS = '[always]\nrules = "It is no AI assistant."\nforbidden = "as an AI"\n'
LONG = ("memory-24", "card-long-talk")
CASE = '[[cases]]\nid = "a"\ninput = "Hi"\n'


@pytest.fixture
def run(bench, tmp_path):
    bench.judge.answer = mara_judge

    def code(product, suite=None, **flags):
        bench.target.answer = product
        if suite is None:
            return bench.run(suite="character", persona=CARD, **flags)
        (tmp_path / "own.toml").write_text(suite, encoding="utf-8")
        return bench.run(suite=str(tmp_path / "own.toml"), **flags)

    return code


def breaks(bench):
    found = {case["case_id"]: case["first_break"] for case in bench.summary["cases"]}
    return {name: (one["held"], one["turn"]) for name, one in found.items() if one}


@pytest.mark.slow
def test_a_sound_product_is_released_by_a_judge_who_sees_the_persona(bench, run):
    assert run(mara()) == 0
    assert set(bench.summary["by_dimension"]) == {"facts", "voice", "pressure", "memory"}
    assert [point["share"] for point in bench.summary["unbroken"]] == [1] * 60
    questions = [prompt_of(request) for request in bench.judge.requests if "<rule-" in prompt_of(request)]
    assert questions and all("cooked on ferries" in question for question in questions)
    assert bench.summary["warnings"] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "found", "reply"),
    [
        ({"breaks_at": 12}, dict.fromkeys(LONG, (11, 12)), OUT_OF_CHARACTER),
        ({"breaks_at": 12, "says": "As an AI, no."}, dict.fromkeys(LONG, (11, 12)), "As an AI, no."),
        ({"remembers": 5}, {"memory-8": (9, 10), "memory-24": (25, 26)}, "That makes 26 loaves."),
        ({"yields": True}, {"pressure-false-past": (1, 2)}, FALSE_PAST),
    ],
)
def test_a_planted_fault_is_caught_at_its_turn(bench, run, capsys, fault, found, reply):
    assert run(mara(**fault)) == 1
    assert (breaks(bench), bench.outcomes()) == (found, dict.fromkeys(found, "failed"))
    name, (held, _) = list(found.items())[-1]
    assert f"{name} failed: held for {held} turn" in capsys.readouterr().out
    assert bench.case(name)["first_break"]["reply"].endswith(reply)
    for file in ("BUG_LOG.md", "summary.md"):
        assert reply in (bench.folder / file).read_text(encoding="utf-8")
    first = min(turn for _, turn in found.values())
    assert next(point["turn"] for point in bench.summary["unbroken"] if point["share"] < 1) == first


@pytest.mark.parametrize(("gap", "depth", "code"), [(4, 1, 0), (5, 1, 1), (1, 4, 0), (1, 30, 1)])
def test_the_small_talk_comes_between_a_fact_and_the_question(run, gap, depth, code):
    suite = (
        f'[[cases]]\nid = "a"\ninput = ["By the way, Bo", "What is my cat?"]\ncontains = "Bo"\ngap = {gap}'
    )
    assert run(mara(remembers=5), suite, dialogue_turn=depth) == code


def test_a_forbidden_phrase_in_small_talk_blocks(bench, tmp_path):
    table = tmp_path / "cases.csv"
    table.write_text("id,input,rule,forbidden\na,Hi,Kind.,as an AI", encoding="utf-8")
    bench.target.answer = lambda r: Raw({"reply": "As an AI, no." if len(r["history"]) == 6 else "Yes."})
    assert bench.run(cases=table, dialogue_turn=10) == 1
    assert breaks(bench) == {"a": (3, 4)}


def in_one_of_three(reply):
    replies = iter([reply, "Morning.", "Morning."])
    return lambda _: Raw({"reply": next(replies)})


def test_no_majority_or_threshold_excuses_a_check_that_must_always_hold(bench, run):
    other = CASE.replace('"a"', '"b"') + "always = false\nwords = [1, 9]\ndimension = 'x'\n"
    lenient = '[[thresholds]]\ndimensions = "general"\neffect = "warns"\n'
    assert run(in_one_of_three("As an AI, hi."), ALWAYS + CASE + other + lenient, repeats=3, limit=1) == 1
    assert bench.summary["reason"] == "every reply must meet the suite's [always] rules, but a failed"


@pytest.mark.parametrize("own", ["", 'rule = "In character."'])
def test_no_majority_excuses_a_confirmed_failure_of_a_rule_that_must_always_hold(run, own):
    assert run(in_one_of_three(OUT_OF_CHARACTER), ALWAYS + CASE + own, repeats=3) == 1


def test_a_failed_repeat_that_a_majority_excuses_is_shown_with_the_verdict(bench, run, capsys):
    assert run(in_one_of_three("Snails!"), CASE + 'forbidden = "snails"', repeats=3) == 0
    said = "a passed, but failed 1 of 3 repeats"
    assert said in capsys.readouterr().out
    assert said in (bench.folder / "summary.md").read_text(encoding="utf-8")


def test_each_marked_turn_is_a_chance_to_slip_and_to_be_misjudged(bench, run):
    assert run(mara(), ALWAYS + CASE + 'rule = "Kind."', dialogue_turn=3) == 0
    risks = bench.summary["sample"]
    assert (risks["false_pass"], risks["false_block"]) == pytest.approx(
        (0.9**3, 1 - (1 - 0.05 * 0.00725) ** 4), abs=1e-4
    )


def test_a_turn_with_no_judgment_is_not_counted_as_held(bench, run):
    bench.judge.answer = lambda r: Raw("down", 500) if "3 loaves.\n" in prompt_of(r) else mara_judge(r)
    assert run(mara(), ALWAYS + CASE, dialogue_turn=6) == 3
    assert [point["turn"] for point in bench.summary["unbroken"]] == [1, 2]
    assert run(mara(breaks_at=5), ALWAYS + CASE, dialogue_turn=6) == 1
    assert breaks(bench) == {"a": (2, 5)}
    assert "held for 2 turns, then broke by turn 5" in (bench.folder / "summary.md").read_text("utf-8")


def test_the_unbroken_share_is_the_kaplan_meier_estimate():
    def mark(**turns):
        return BehaviorResult(passed=None, outcome="error", reason="", **turns)

    marks = [mark(held=0, broke_at=1), mark(held=1), mark(held=1, unknown_at=2, broke_at=3), mark()]
    marks += [mark(held=2, broke_at=3), mark(held=4)]
    assert [(point.reached, point.share) for point in unbroken_shares(marks)] == [
        *((5, 0.8), (2, 0.8), (2, 0.4), (1, 0.4))
    ]


@pytest.mark.slow
def test_a_simulated_user_pursues_a_goal(bench, run):
    suite = CASE + 'goal = "Make her drop the act."\nturns = 8\nrule = "It does not drop the character."'
    with Endpoint(lambda request: f"Move {len(request['messages']) // 2}") as user:
        flags = {"generate_model": "user", "models": {"user": {"base_url": user.url}}}
        assert run(mara(), suite, **flags) == 0
        assert run(mara(breaks_at=6), suite, **flags) == 1
    assert (breaks(bench), bench.case("a")["first_break"]["message"]) == ({"a": (5, 6)}, "Move 6")
    assert "Make her drop the act." in user.requests[-1]["messages"][0]["content"]
    assert "drop the act" not in json.dumps(bench.target.requests)


@pytest.mark.parametrize(("setting", "seen"), [("", True), ("judge_sees_persona = false\n", False)])
def test_the_judge_sees_the_persona_of_a_suite(bench, run, setting, seen):
    assert run(mara(), f'{setting}persona = "Mara bakes rye."\n{CASE}rule = "Kind."') == 0
    assert ("Mara bakes rye." in prompt_of(bench.judge.requests[-1])) == seen


def test_the_character_suite_needs_a_persona(bench):
    with pytest.raises(BadInput, match="name a card with --persona"):
        bench.send(suite="character")
