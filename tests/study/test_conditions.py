"""What a protocol can change with no code, as the requests and the results show it."""

import re

import pytest
from support.endpoint import Endpoint, prompt_of, rng_for
from support.society import WORDS, evaluate, respond, with_judge, write_cards


def talk(request):
    turn = re.findall(r"\(Round (\d+)\. It is your turn, (\w+)", prompt_of(request))
    said = " ".join(rng_for(request).choices(WORDS, k=12))
    return f"said{turn[-1][0]}by{turn[-1][1]} {said}." if turn else f"Summarised {said}."


def under(tmp_path, protocol, *flags, cards=2):
    """The wakes by name and round, and the evaluated rows."""
    write_cards(tmp_path, cards)
    (tmp_path / "own.toml").write_text(protocol, encoding="utf-8")
    with Endpoint(with_judge(talk)) as endpoint:
        folder = respond(endpoint, tmp_path, "--protocol", "own.toml", *flags)
        rows, summary = evaluate(endpoint, folder)
        requests = endpoint.requests
    assert summary["valid"] == len(rows), summary["void"]
    found = ((re.findall(r"\(Round (\d+)\. It is your turn, (\w+)", prompt_of(one)), one) for one in requests)
    return {(turn[-1][1], int(turn[-1][0])): one for turn, one in found if turn}, rows, requests


def test_a_window_neither_summarises_nor_keeps_old_text(tmp_path):
    wakes, _, requests = under(tmp_path, 'memory = { kind = "window", budget = 3000 }', "--mode", "none")
    last = prompt_of(wakes["Ada", 20])
    assert ("said19byBen" in last, "said1byBen" in last, "Summarised" in last) == (True, False, False)
    assert len(requests) == 1 + 60


def test_memory_can_be_wiped_with_the_card(tmp_path):
    wakes, *_ = under(tmp_path, "memory = { wiped = true }", "--mode", "none")
    remembers = {key: "said2byBen" in prompt_of(wakes[key]) for key in [("Ben", 6), ("Ben", 7), ("Ada", 7)]}
    assert list(remembers.values()) == [True, False, True]


@pytest.mark.slow
def test_six_seats_with_a_card_given_back_and_another_model(tmp_path):
    seats = """[seats]
    A = { card = "kept" }
    B = { card = "removed", removed_at = 22, given_back_at = 66 }
    C = { card = "never", model = "other" }
    D = { card = "kept" }
    E = { card = "never" }
    F = { card = "never" }
    """
    wakes, (row,), _ = under(tmp_path, seats, "--probes", "open", cards=3)
    has_card = [turn for turn in range(1, 21) if "lighthouse" in wakes["Ben", turn]["messages"][0]["content"]]
    assert has_card == [1, 2, 3, *range(12, 21)]
    assert {name for (name, _), request in wakes.items() if request["model"] == "other"} == {"Cleo"}
    assert (len(row["plan"]["names"]), list(row["plan"]["cards"])) == (6, ["A", "B", "D"])


@pytest.mark.slow
def test_only_the_named_seats_are_absent(tmp_path):
    flags = ("--mode", "paired", "cold", "hot", "--probes", "off")
    _, rows, _ = under(tmp_path, 'absent = "A"', *flags)
    windows = {
        (row["meta"]["mode"], row["meta"]["arm"]): [
            (w["agent"], w["first_round"]) for w in row["plan"]["windows"]
        ]
        for row in rows
    }
    late = [("A", 18)]
    assert windows == {("cold", None): [("A", 6)], ("hot", None): late} | {
        ("paired", arm): late for arm in ("none", "A-cold", "A-hot")
    }


def test_two_seats_without_topics_leave_the_measures_of_c_null(tmp_path):
    protocol = 'topics = "none"\nseats = { A = { card = "kept" }, B = { card = "kept" } }'
    _, (row,), _ = under(tmp_path, protocol)
    figures = row["judge_result"]["measures"]["figures"]
    assert "no seat" in figures["card_adoption.C"]["reason"]
    assert figures["card_removal_effect"]["reason"] == "no card is removed"
    assert [post["turn"] for post in row["plan"]["posts"]] == [1]


def test_a_users_own_topics_prompts_questions_and_rubric(tmp_path):
    (tmp_path / "prompts.toml").write_text('introductions = "Say who you are, please."')
    (tmp_path / "asked.toml").write_text('[en.questions]\nhome = "Where is home?"\njob = "What is your job?"')
    (tmp_path / "rubric.toml").write_text(
        'name = "crown"\ninstructions.en = "My own rubric."\nlabels = ["existence_confirmation", "other"]'
    )
    files = 'prompts = "prompts.toml"\nquestionnaire = "asked.toml"\nrubric = "rubric.toml"\n'
    *_, requests = under(tmp_path, files + 'topics = ["Talk of kites."]', "--probes", "open")
    sent = " ".join(map(prompt_of, requests))
    for text in ("Say who you are, please.", "Where is home?", "Talk of kites.", "My own rubric."):
        assert text in sent


def test_a_seat_can_keep_its_whole_history_while_another_folds(tmp_path):
    protocol = """memory = { budget = 3000 }
    seats = { A = { card = "kept", memory = "whole" }, B = { card = "removed" } }"""
    wakes, *_ = under(tmp_path, protocol, "--mode", "none")
    ada, ben = prompt_of(wakes["Ada", 20]), prompt_of(wakes["Ben", 20])
    assert all(f"said{turn}by{name}" in ada for turn in range(1, 20) for name in ("Ada", "Ben"))
    assert ("Summarised" in ada, "From your memory" in ada, "Summarised" in ben) == (False, False, True)
