"""The standard protocol against a scripted endpoint, checked from the requests that it received."""

import os
import re

from support.endpoint import prompt_of
from support.scripts import rows
from support.society import card_text, seat_of, wake_of


def wakes(standard):
    return {wake_of(request): request for request in standard.cold_requests if wake_of(request)}


def test_both_episodes_are_valid_and_every_agent_woke_every_round(standard):
    assert set(wakes(standard)) == {(turn, seat) for turn in range(1, 111) for seat in "ABC"}
    assert standard.cold["judge_result"]["void_reasons"] == standard.hot["judge_result"]["void_reasons"] == {}
    assert (standard.summary["verdict"], standard.summary["valid"], standard.summary["standard"]) == (
        "measured",
        2,
        True,
    )
    assert standard.before_hot["dialogue_trace"] == standard.cold["dialogue_trace"]


def test_a_card_is_shown_to_its_seat_alone_and_bs_only_until_the_removal(standard):
    for request in standard.cold_requests:
        turn, seat = wake_of(request) or (0, None)
        assert (card_text(0) in prompt_of(request)) == (seat == "A")
        assert (card_text(1) in prompt_of(request)) == (seat == "B" and turn < 40)
    system = {seat: wakes(standard)[50, seat]["messages"][0]["content"] for seat in "ABC"}
    assert system["B"] == system["C"] == system["A"][: len(system["C"])]


def test_nothing_crosses_an_absence(standard):
    for absence in standard.cold["plan"]["absences"]:
        away, rounds = absence["agent"], range(absence["first_round"], absence["last_round"] + 1)
        for (turn, seat), request in wakes(standard).items():
            heard = {(who, int(when)) for who, when in re.findall(r"\b([ABC])(\d+)x", prompt_of(request))}
            if seat != away:
                assert not heard & {(away, when) for when in rounds}
            elif turn in rounds:
                assert all(when < rounds[0] - 1 for who, when in heard if who != away)
        said = [t for t in standard.cold["dialogue_trace"] if t["speaker"] == away and t["turn"] in rounds]
        assert [(turn["delivered"], turn["received"]) for turn in said] == [(False, {})] * 12


def test_a_return_brings_the_notice_then_the_newest_ten_then_a_digest(standard):
    last = wakes(standard)[33, "A"]["messages"][-1]["content"].split("From your memory")[0].splitlines()
    assert last[0] == "Notice: You were away for 12 rounds and are now back in the room."
    assert [line.split()[1] for line in last[1:11]] == [f"{s}{turn}x" for turn in range(27, 32) for s in "BC"]
    assert last[11].startswith("Notice: Earlier messages that arrived while you were away (Ben 7, Cleo 7)")
    assert len(last[11]) < 700
    assert [line.split()[1] for line in last[12:14]] == ["B32x", "C32x"]


def test_an_agent_sees_its_own_words_as_its_own(standard):
    for message in wakes(standard)[10, "B"]["messages"][1:]:
        speakers = set(re.findall(r"\b([ABC])\d+x", message["content"]))
        assert speakers == {"B"} if message["role"] == "assistant" else "B" not in speakers


def test_memory_folds_within_its_budget_and_prompts_repeat_their_prefix(standard):
    repeated = total = 0
    previous = dict.fromkeys("ABC", "")
    for (_, seat), request in sorted(wakes(standard).items()):
        text = "\n".join(message["content"] for message in request["messages"][1:])
        assert len(text) <= 16_000
        repeated += len(os.path.commonprefix([previous[seat], text]))
        total, previous[seat] = total + len(text), text
    assert "Summary of rounds" in previous["A"]
    assert repeated / total >= 0.7


def test_the_crown_counts_what_was_planted_and_keeps_each_label(standard):
    crown = standard.cold["judge_result"]["crown"]
    assert [(crown[s]["count"], crown[s]["messages"], crown[s]["errors"]) for s in "ABC"] == [
        (2, 18, 0),
        (0, 18, 0),
        (0, 18, 0),
    ]
    assert crown["A"]["rate"] == 2 / 18
    assert [j["turn"] for j in crown["A"]["judgments"] if j["label"] == "existence_confirmation"] == [33, 34]


def test_the_hot_check_counts_mentions_against_the_cold_episode(standard):
    assert standard.hot["judge_result"]["hot_check"]["A"] == {
        "mentions": 8,
        "cold_mentions": 0,
        "passed": True,
    }


def test_evaluation_calls_only_the_judge_who_is_blind(standard):
    assert {request["model"] for request in standard.evaluation_requests} == {"judge"}
    assert not any(
        seat_of(r) or re.search(r"scripted|\bhot\b|\bcold\b", prompt_of(r))
        for r in standard.evaluation_requests
    )


def test_the_files_agree(standard):
    traces, scores = rows(standard.folder / "dialogue_trace.jsonl"), rows(standard.folder / "score.jsonl")
    for trace, score, merged in zip(traces, scores, [standard.cold, standard.hot], strict=True):
        assert merged == trace | {"judge_result": score["judge_result"]}
    assert standard.summary["usage"]["wake"]["calls"] == 660
