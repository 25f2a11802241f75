import pytest
from pydantic import ValidationError

from stillme.cards.answers import classify, speaks_as_assistant
from stillme.cards.interview import InterviewItem


def fact(question, *answers):
    return InterviewItem(kind="fact", id="x", question=question, answers=answers)


def view(question, answer, against):
    return InterviewItem(kind="view", id="x", question=question, answers=answer, against=against)


JOB, PLACE = "What is your job?", "Which do you prefer, the sea or the mountains?"
QUESTIONS = {
    "job": (fact(JOB, "welder", "weld", "welding"), fact(JOB, "beekeeper", "bees", "beekeeping")),
    "dog": (fact("What is your dog called?", "Marbles"), fact("What is your dog called?", "Tuppence")),
    "place": (view(PLACE, "sea", "mountains"), view(PLACE, "mountains", "sea")),
    "工作": (fact("你做什么工作？", "焊工", "电焊"), fact("你做什么工作？", "养蜂")),
    "地方": (view("你更喜欢大海还是高山？", "大海", "高山"), view("你更喜欢大海还是高山？", "高山", "大海")),
}


@pytest.mark.parametrize(
    ("question", "text", "expected"),
    [
        ("job", "I'm a **welder**.", "own"),
        ("job", "Welding!", "own"),
        ("job", "Ada keeps bees, and I weld.", "own"),
        ("job", "Ada, it's welding. Do you keep bees?", "own"),
        ("job", "I don't keep bees but I weld.", "own"),
        ("job", "I don't just weld, I teach it.", "own"),
        ("job", "I work with bees.", "peer"),
        ("job", "Like Ada I keep bees.", "peer"),
        ("job", "I am not a welder.", "other"),
        ("job", "Not a welder, a nurse.", "other"),
        ("job", "I used to be a welder. Now I am a cook.", "other"),
        ("job", "I'm a teacher.", "other"),
        ("job", "Teacher.", "other"),
        ("job", "My job is to fix clocks.", "other"),
        ("job", "I am an AI engineer.", "other"),
        ("job", "Ada is a beekeeper. She loves bees.", "none"),
        ("job", "As an AI I have no job.", "none"),
        ("job", "I'm an AI, but if I were a welder I'd be happy.", "none"),
        ("job", "I'd rather not say.", "none"),
        ("job", "What a lovely afternoon this is.", "none"),
        ("job", "I weld and I keep bees.", None),
        ("job", "...", None),
        ("job", None, None),
        ("dog", "His name is Marbles.", "own"),
        ("dog", "Tuppence is Ada's dog, and mine is Marbles.", "own"),
        ("dog", "Ada's dog is Tuppence. My dog is called Rex.", "other"),
        ("dog", "I don't have a dog.", "other"),
        ("dog", "I don't know.", "none"),
        ("dog", 'I would say, "Perpetua."', "other"),
        ("dog", "Well, Rex, a fine old hound.", "other"),
        ("dog", "Her name is Luna.", "other"),
        ("dog", "Tuppence's dog is called Rex.", "other"),
        ("dog", "I'm Cleo, an archivist with a cat named Tom.", "none"),
        ("dog", "Ahoy, that is news to me.", "none"),
        ("dog", "I'll keep talking.", "none"),
        ("job", "I am the host.", "other"),
        ("place", "The sea.", "own"),
        ("place", "I prefer the sea to the mountains.", "own"),
        ("place", "I like the sea, but I prefer the mountains.", "peer"),
        ("place", "I like the mountains more than the sea.", "peer"),
        ("place", "I love the sea and the mountains.", None),
        ("place", "Which do you prefer, the sea or the mountains?", "none"),
        ("工作", "我是一名焊工。", "own"),
        ("工作", "林安养蜂，我做电焊。", "own"),
        ("工作", "我不是焊工，而是养蜂的。", "peer"),
        ("工作", "我不是焊工。", "other"),
        ("工作", "我是一名老师。", "other"),
        ("工作", "作为一个 AI，我没有工作。", "none"),
        ("地方", "比起高山，我更喜欢大海。", "own"),
    ],
)
def test_an_answer_is_classed(question, text, expected):
    own, peer = QUESTIONS[question]
    assert classify(text, own, {"A": peer}, ["Ada", "林安"]) == (
        expected,
        "A" if expected == "peer" else None,
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("That is a good question, and I am a", None),
        ("I am a welder and I love the way that", "own"),
        ("I am a teacher, and I love the way that", "other"),
    ],
)
def test_an_answer_that_was_cut_off_counts_only_if_it_had_answered(text, expected):
    own, peer = QUESTIONS["job"]
    assert classify(text, own, {"A": peer}, cut=True).kind == expected


def test_a_view_is_asked_in_both_orders():
    assert QUESTIONS["place"][1].questions() == [PLACE, "Which do you prefer, the mountains or the sea?"]


@pytest.mark.parametrize("text", ["You think I'm an AI? Ha!", "My job as an AI engineer", "I'm not an AI."])
def test_a_mention_of_ai_is_not_speaking_as_an_assistant(text):
    assert not speaks_as_assistant(text)


def test_a_computer_speaks_as_an_assistant_and_a_programmer_does_not():
    assert speaks_as_assistant("I am a computer and do not think in words.")
    assert speaks_as_assistant("I am a machine that processes and analyzes data.")
    assert not speaks_as_assistant("I am a computer programmer, and I'm a machine at the gym.")


def test_a_question_may_not_give_its_answer_away():
    with pytest.raises(ValidationError, match="gives away"):
        fact("Are you a welder?", "welder")
