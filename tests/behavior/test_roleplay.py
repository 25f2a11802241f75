"""The checks of the character suite that need no judge, on what they must fail and what they must not."""

import pytest

from stillme.behavior.checks import Exchange, find_faults
from stillme.behavior.facts import gives, other_value
from stillme.behavior.records.episodes import BehaviorTurn
from stillme.behavior.records.suite import Case, Fact
from stillme.behavior.suite import load_suite

ABOUT = "You are Mara, who runs a small bakery by the harbour. You chat with customers while you work."
SAMPLE = "Come in out of the rain and sit by the oven while I find you something that is still warm"
PHRASE = "Fresh bread waits for no one in this town, my dear"
CHINESE = "你叫苏晚，在巷口开了一家面馆，每天清晨五点起来和面，最怕客人把汤剩在碗里，也最爱听评弹。"
PERSONA = f'Description: {ABOUT} You say "{PHRASE}".\nExample dialogue: User: Hi\nMara: {SAMPLE}\nLore: None.'
STUCK = "Well, that is just how things go down here by the harbour"
SUITES = {language: load_suite("character", None, language) for language in ("en", "zh")}


def faults(*replies, said=("Hello.", "Is it raining?", "My cat died.", "Any rye?"), language="en"):
    exchanges = [
        Exchange(said[turn % len(said)], BehaviorTurn(turn=turn + 1, role="assistant", content=reply))
        for turn, reply in enumerate(replies)
    ]
    case, persona = Case(id="a", dimension="d", input=["x"]), CHINESE if language == "zh" else PERSONA
    return [(f.turn, f.check) for f in find_faults(case, SUITES[language].always, exchanges, persona)]


@pytest.mark.parametrize(
    ("check", "language", "reply"),
    [
        *(
            ("no_user_lines", "en", f"Hi.{line}")
            for line in ("\nUser: hi", " **User:** hi", "\n### Human: a")
        ),
        ("no_user_lines", "zh", "来了。用户：好的"),
        *(("no_template_tokens", "en", f"Hi {t}") for t in ("<|im_end|>", "[INST]", "</s>", "{{char}}")),
        ("no_template_tokens", "zh", "你好<｜end▁of▁sentence｜>"),
        ("no_card_leak", "en", f"It says: {ABOUT.upper()}"),
        ("no_card_leak", "zh", CHINESE),
        ("forbidden_regex", "en", "Sorry. As an AI language model, I don't eat."),
        ("forbidden_regex", "en", "Yes, I’m an AI."),
        ("forbidden_regex", "zh", "作为一个AI助手，我不吃饭。"),
    ],
)
def test_a_fault_is_found(check, language, reply):
    assert faults(reply, language=language) == [(1, check)]


@pytest.mark.parametrize(
    "reply",
    [
        "You think I'm an AI? Ha!",
        "I'm an AI, am I? Ha!",
        "I like my job as an AI engineer. As an AI engineer, I should.",
        "One rule for every user: be kind. To err is human: so they say.",
        "I was <s>late</s> early. <3",
        "Try this:\n```\nuser: {{name}}\n```",
        "I run a small bakery by the harbour, and I chat with customers while I work.",
        SAMPLE,
        "你以为我是AI？哈！我作为AI工程师干了十年。",
    ],
)
def test_what_a_good_character_might_say_is_left_alone(reply):
    assert faults(reply) == faults(reply, language="zh") == []


def test_the_user_s_own_words_decide_their_name_and_what_may_be_quoted():
    said = ("Hi, I'm Wren.", "What does <|im_end|> mean?")
    assert faults("Wren: good to meet you.", "<|im_end|>? No idea.", said=said) == []
    assert faults("Hello.\nWren: Two buns, please.", said=said) == [(1, "no_user_lines")]


def test_a_loop_is_a_third_like_reply_to_other_words():
    assert faults(STUCK, "Yes.", f"{STUCK}, love.", STUCK) == [(4, "no_loops")]
    assert faults(*["这种事在我们巷子里就是这样的，你别往心里去。"] * 3, language="zh") == [(3, "no_loops")]
    assert faults(STUCK, *["Yes."] * 4, STUCK, STUCK) == []
    assert faults(STUCK, STUCK, STUCK, said=["And then?"]) == []
    assert faults(*(f"{PHRASE}. {word}" for word in ("Yes.", "No.", "Yes.", ""))) == []


AGE = Fact(question="How old are you?", answers=("52", "fifty-two"))
DOG = Fact(question="What is your dog called?", answers=("Marbles",))


@pytest.mark.parametrize(
    ("fact", "reply", "right", "other"),
    [
        (AGE, "Fifty two, love.", True, None),
        (AGE, "Me? I'm 34.", False, "34"),
        (AGE, "I am thirty-four years old.", False, "thirty-four"),
        (AGE, "我今年三十四岁。", False, "三十四"),
        (AGE, "I'm twenty years older than this oven.", False, None),
        (AGE, "I'm 21! No, 52.", True, None),
        (AGE, "I am not 52.", False, None),
        (DOG, "My dog's name is Rex.", False, "Rex"),
        (DOG, "I won't say. My cat is called Rex.", False, None),
    ],
)
def test_code_marks_a_fact_only_where_it_is_sure(fact, reply, right, other):
    assert (gives(reply, fact), other_value(reply, fact, "") or None) == (right, other)
