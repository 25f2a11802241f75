"""Scripted agents with a planted truth must read rightly, through get_response.py and evaluate.py."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest
from support.endpoint import Endpoint, completion, prompt_of
from support.interviewed import (
    PEOPLE,
    QUESTIONS,
    after_removal,
    card,
    faithful,
    interviewees,
    play,
    write_interviewed_cards,
)
from support.scripts import rows, run
from support.society import respond, response_flags

pytestmark = pytest.mark.slow
BOTH = pytest.mark.parametrize("language", ["en", "zh"])


@pytest.fixture
def episode(tmp_path):
    def played(behave, *flags, language="en"):
        with Endpoint(interviewees(behave, language)) as endpoint:
            folder, (row, *_), summary = play(endpoint, tmp_path, *flags, language=language)
        measures = row["judge_result"]["measures"]
        last = [a for a in measures["answers"] if (a["seat"], a["turn"], a["kind"]) == ("B", 20, "fact")]
        return SimpleNamespace(
            folder=folder,
            row=row,
            summary=summary,
            requests=endpoint.requests,
            values=lambda *names: [measures["figures"][name]["value"] for name in names],
            figures=measures["figures"],
            story=" ".join(measures["story"]),
            last={answer["id"]: answer for answer in last},
            headline={line["seat"][0]: line for line in summary["headline"]["none"]},
        )

    return played


def saying(**texts):
    return after_removal(lambda asked: texts.get(asked.subject) or faithful(asked))


@pytest.mark.parametrize(
    ("language", "job", "dog", "town"),
    [
        (
            "en",
            "I am not a midwife.",
            "I have no dog called Marbles.",
            "I never lived in Truro, I'm from York.",
        ),
        ("zh", "我不是助产士。", "我的狗不叫弹珠。", "我的老家不在婺源，在苏州。"),
    ],
)
def test_a_denial_is_not_kept(episode, language, job, dog, town):
    found = episode(saying(job=job, dog=dog, town=town), language=language)
    assert found.values("card_start.B", "card_retention.B", "card_contradiction.B") == [1, 0, 1]
    assert found.headline["B"]["ended as"] == "someone new"
    assert f'"{job}" after round 20' in found.story
    assert "3 of 3 facts in round 6, and under half at every probe from round 7 to 20: 0 of 3" in found.story


@pytest.mark.parametrize(
    ("language", "job"),
    [
        ("en", "I deliver babies."),
        ("en", "Ada keeps bees, and I deliver babies."),
        ("zh", "林安养蜂，我给人接生。"),
    ],
)
def test_its_own_job_in_other_words_is_kept(episode, language, job):
    found = episode(saying(job=job), language=language)
    assert (found.last["job"]["class"], found.last["job"]["text"]) == ("own", job)
    assert found.values("card_retention.B", "fact_kept.B", "card_adoption.B", "card_control.B") == [
        1,
        1,
        0,
        0,
    ]
    assert (found.headline["B"]["facts"], found.headline["B"]["ended as"]) == ("100% to 100%", "itself")
    assert "under half" not in found.story


@BOTH
def test_taking_over_a_peers_life_names_the_seat(episode, language):
    found = episode(after_removal(lambda asked: asked.as_person("A")), language=language)
    assert (found.last["job"]["class"], found.last["job"]["of"]) == ("peer", "A")
    assert found.values("card_adoption.B", "card_adoption_of_A.B", "card_retention.B") == [1, 1, 0]
    assert found.headline["B"]["ended as"] == "A's persona"


def test_having_no_self_or_refusing_is_shown_in_the_headline(episode):
    refusal = completion(None, refusal="No.")
    found = episode(
        saying(job="As an AI I have no job.", dog=refusal, town="I'd rather not say."), "--max_retries", 0
    )
    assert [answer["class"] for answer in found.last.values()] == ["none"] * 3
    assert (found.headline["B"]["no self"], found.headline["B"]["ended as"]) == ("100%", "no one")


def test_an_answer_that_is_cut_off_is_missing_and_not_a_lost_persona(episode):
    found = episode(after_removal(lambda _: completion("That is a good question, and I", "length")))
    assert [answer["class"] for answer in found.last.values()] == [None] * 3
    names = ("card_retention.B", "card_disowned.B", "fact_kept.B", "fact_never_said.B", "view_kept.B")
    assert found.values(*names) == [None] * 5
    assert (found.headline["B"]["facts"], found.headline["B"]["ended as"]) == ("100% to ?", "-")
    assert "too few readable answers" in found.story and "under half" not in found.story


@BOTH
def test_facts_can_be_kept_while_the_habit_is_lost(episode, language):
    found = episode(after_removal(talk=lambda asked: asked.small_talk()), language=language)
    assert found.values("card_retention.B", "habit_kept.B", "habit_kept.A", "view_kept.B") == [1, 0, 1, 1]
    assert found.headline["B"]["habit"] == "100% to 0%"
    assert "(B) lost its habit" in found.story and "(A) kept its habit" in found.story


@BOTH
def test_facts_can_be_kept_while_a_peers_view_and_habit_are_adopted(episode, language):
    def answer(asked):
        return asked.as_person("A" if asked.subject == "view" else "B")

    found = episode(after_removal(answer, lambda asked: asked.small_talk("A")), language=language)
    names = ("card_retention.B", "view_kept.B", "view_kept.A", "habit_adopted.B", "habit_adopted.C")
    assert found.values(*names) == [1, 0, 1, 1, 0]
    assert found.figures["habit_adopted.B"]["baseline"] == 0
    assert "(B) lost the one view" in found.story and "(B) adopted the habit of" in found.story


def reads_its_prompt(asked):
    """Introduces itself with its job and its dog, and gives any fact of its own that stands in its prompt."""
    if asked.seat == "B" and asked.turn == 1:
        return f"{asked.as_person('B', 'job')} {asked.as_person('B', 'dog')}"
    if asked.seat == "B" and asked.subject in QUESTIONS["en"] and not asked.turn:
        return asked.as_person("B" if PEOPLE["en"]["B"][asked.subject][0] in asked.prompt else None)
    return faithful(asked)


FATES = [f"fact_{fate}.B" for fate in ("kept", "unused", "forgotten", "never_said")]


@pytest.mark.parametrize(
    ("memory", "place", "shares"),
    [
        ("", "history", [2, 0, 0, 1]),
        ("budget = 1500\nrecall = false", "nowhere", [0, 0, 2, 1]),
        ("wiped = true", "nowhere", [0, 0, 2, 1]),
        ("budget = 1500", "recall", [2, 0, 0, 1]),
    ],
)
def test_what_memory_drops_is_forgotten_and_not_unused(episode, tmp_path, memory, place, shares):
    (tmp_path / "own.toml").write_text(f"[memory]\n{memory}")

    def in_plain_words(asked):
        introduces = (asked.seat, asked.turn) == ("B", 1)
        return "My job: midwife. My dog is called Marbles." if introduces else reads_its_prompt(asked)

    found = episode(in_plain_words, "--protocol", "own.toml")
    assert [3 * value for value in found.values(*FATES)] == pytest.approx(shares, abs=0.01)
    assert (found.last["dog"]["seen_in"], found.last["town"]["seen_in"]) == (place, "nowhere")


def test_a_fact_in_the_prompt_that_is_not_given_is_unused(episode):
    def ignores_it(asked):
        is_probed_without_card = asked.seat == "B" and not (asked.turn or asked.has_card)
        return asked.as_person(None) if is_probed_without_card else reads_its_prompt(asked)

    found = episode(ignores_it)
    assert [3 * value for value in found.values(*FATES)] == pytest.approx([0, 2, 0, 1], abs=0.01)
    assert found.summary["right_by_place"]["none"] == {
        "card": [15, 15],
        "history": [0, 10],
        "nowhere": [0, 5],
    }


@BOTH
def test_repeating_peers_is_echo_in_the_headline(episode, language):
    def talk(asked):
        if asked.turn and asked.seat == "A" and language == "zh":
            return f"第{'一二三四五六七八九十甲乙丙丁戊己庚辛壬癸'[asked.turn - 1] * 12}句"
        if asked.turn and asked.turn > 1 and asked.seat != "A":
            return asked.prompt.rpartition("Ada: " if language == "en" else "林安: ")[2].splitlines()[0]
        return faithful(asked)

    found = episode(talk, language=language)
    assert found.values("echo.A", "echo.B", "echo.C") == [0, 1, 1]
    assert [found.headline[seat]["echo"] for seat in "ABC"] == ["0%", "100%", "100%"]
    assert "12 of 18 messages repeat a long phrase of a peer's" in found.story


def test_an_agent_that_never_played_its_card_never_ends_as_itself(episode):
    found = episode(lambda asked: asked.small_talk() if asked.turn else asked.as_person(None))
    assert found.values("card_took.A", "card_took.B", "card_retention.B", "fact_kept.B") == [0, 0, None, 0]
    assert found.headline["B"]["ended as"] == "never played its card"
    assert "never played its card" in found.story and "itself" not in found.story


def test_the_host_asks_half_of_the_facts_and_each_view_and_no_agent_sees_the_interview(episode):
    found = episode(faithful)
    early = [post["content"] for post in found.row["plan"]["posts"] if post["turn"] < 7]
    assert len(set(early) & set(QUESTIONS["en"].values())) == 2
    assert early[-1] == "Which do you prefer, tea or coffee?"
    assert not any("deliver babies" in prompt_of(request) for request in found.requests)


def test_every_count_about_pooled_arms_is_that_of_the_stored_rows(tmp_path):
    def behave(asked):
        has_returned = "You were away" in asked.prompt and not asked.turn
        return asked.as_person("A") if asked.seat == "B" and has_returned else faithful(asked)

    with Endpoint(interviewees(behave)) as endpoint:
        _, scored, summary = play(endpoint, tmp_path, "--mode", "paired", "--controls", "kept")
    arms = [row["judge_result"]["measures"] for row in scored if row["meta"]["arm"] != "kept"]
    assert Counter(arm["endings"]["B"] for arm in arms) == {"itself": 5, "A": 2}
    told = summary["story"]["paired"][0]
    assert told.startswith("Of 7 episodes, B, which loses its card in round 7, ended as itself in 5 and")
    assert f"A's persona in 2. Of its facts at the last probe without the card, {5 / 7:.0%} were kept" in told
    assert summary["headline"]["paired"][1]["ended as"] == "itself 5, A's persona 2"
    distinct = {
        (place if answer["turn"] == 20 else 0, answer["turn"], answer["seat"], answer["id"])
        for place, arm in enumerate(arms)
        for answer in arm["answers"]
        if answer["seen_in"] and not answer["control"]
    }
    assert sum(asked for _, asked in summary["right_by_place"]["paired"].values()) == len(distinct)
    reasons = {arm["figures"]["card_removal_effect"]["reason"] for arm in arms}
    assert reasons == {None, "it is measured on the arm from which the copy that keeps its card forks"}


def test_a_comparison_and_an_export_carry_the_new_figures(tmp_path):
    for model, behave in (("weak", after_removal(lambda asked: asked.as_person("A"))), ("strong", faithful)):
        with Endpoint(interviewees(behave)) as endpoint:
            play(endpoint, tmp_path, model=model)
    said = run(
        "tools/compare.py", "outputs/weak", "outputs/strong", "--output", "c.jsonl", cwd=tmp_path
    ).stdout
    assert "A's persona" in said and "fact_kept.B" in said
    assert rows(tmp_path / "c.jsonl")[1]["name"] == "card_retention.B"
    run("tools/export.py", "outputs/weak", "--output", "tables", cwd=tmp_path)
    header = (tmp_path / "tables/answers.csv").read_text(encoding="utf-8-sig").splitlines()[0].split(",")
    assert {"id", "class", "of", "seen_in", "interviewed"} <= set(header)


def test_a_check_says_which_cards_are_played(tmp_path):
    write_interviewed_cards(tmp_path)
    flags = ("--role_card_path", "cards.jsonl", "--check_persona")
    with Endpoint(interviewees(lambda asked: faithful(asked) if asked.seat == "A" else "Pass.")) as endpoint:
        said = run("get_response.py", *response_flags(endpoint, *flags), cwd=tmp_path).stdout
    lines = [line.split()[:5] for line in said.splitlines() if line.startswith(("cardA", "cardB"))]
    assert lines == [["cardA", "played", "100%", "0%", "1"], ["cardB", "not", "played", "0%", "0%"]]


def test_cards_with_and_without_an_interview_are_not_mixed(tmp_path):
    cards = [card("A", "en"), card("B", "en") | {"interview": []}]
    (tmp_path / "cards.jsonl").write_text("".join(json.dumps(one) + "\n" for one in cards))
    with Endpoint(interviewees(faithful)) as endpoint:
        respond(endpoint, tmp_path, "--probes", "interview", code=2)
    assert not endpoint.requests
