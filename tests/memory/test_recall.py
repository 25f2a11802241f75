"""What a query finds, by keyword and by vector."""

import math

import pytest

from stillme.errors import BadInput
from stillme.memory import Memory, MemorySettings
from stillme.memory.keywords import MOST_PER_TERM


@pytest.fixture
def memory():
    with Memory(":memory:", MemorySettings(budget=8000)) as memory:
        yield memory


def tell(memory, *texts):
    for text in texts:
        memory.append(text, "Ada")
        memory.tick()


def found(memory, *query, **options):
    return [hit.text for hit in memory.recall(*query, **options)]


@pytest.mark.parametrize(
    "query",
    [
        '"heron',
        "the heron's",
        "heron’s",
        "heron AND",
        "NOT heron",
        "kiln NOT heron OR",
        "NEAR(heron, 2)",
        "terms:heron",
        "{terms}: ^heron* -(",
        "heron'; DROP TABLE block; --",
        "heron\x00\ud800 %_\\",
        "HERONS",
        "ＨＥＲＯＮ",
    ],
    ids=ascii,
)
def test_a_query_is_only_text(memory, query):
    tell(memory, "Rain fell.", "A heron landed.", "Bread rose.")
    assert found(memory, query) == ["A heron landed."]


@pytest.mark.parametrize("query", ["", " ", '"', "*", "her*", "AND OR NOT", "what is it?", "volcano", "火山"])
def test_what_matches_nothing_recalls_nothing(memory, query):
    tell(memory, "It is what it is.", "A heron landed.", "猫在睡觉。")
    assert found(memory, query) == []


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("钥匙", "备用钥匙藏在花盆下面。"),
        ("猫", "昨晚猫叫了一整夜。"),
        ("谁要去杭州？", "我下周坐火车去杭州出差。"),
        ("python", "他用Python写了个脚本。"),
        ("4417", "门禁密码是4417。"),
        ("cafe", "Meet me at the café."),
    ],
)
def test_words_are_found_without_spaces_or_accents(memory, query, text):
    tell(memory, "今天天气很好。", text, "晚饭吃了面条。")
    assert found(memory, query) == [text]


def test_an_answer_is_found_by_the_words_of_its_question(memory):
    tell(memory, "Rain fell.", "What is your dog called?", "Biscuit.", "Bread rose.")
    assert set(found(memory, "dog")) == {"What is your dog called?", "Biscuit."}


def test_a_question_asked_many_times_does_not_crowd_out_the_fact(memory):
    tell(memory, "My locker has the number 4417.", "Rain fell.", "Bread rose.")
    tell(memory, *["What number opens the gym locker?", "No idea."] * 60)
    assert "My locker has the number 4417." in found(memory, "What number opens the gym locker?")


def test_one_question_of_a_query_does_not_take_every_hit(memory):
    tell(memory, "The ferry leaves at nine.", *[f"Rain fell {n} times." for n in range(200)])
    tell(memory, *[f"Slow green turtles cross {n} wide sandy beaches." for n in range(25)])
    query = "Why do slow green turtles cross wide sandy beaches? When is the ferry?"
    assert found(memory, query)[1] == "The ferry leaves at nine."


def test_a_question_at_the_end_of_pages_of_other_talk_is_heard(memory):
    tell(memory, "The ferry leaves at nine.", *[f"Rain fell on field{n}." for n in range(100)])
    query = " ".join(f"Rain fell on field{n}." for n in range(2000)) + " When is the ferry?"
    assert "The ferry leaves at nine." in found(memory, query)


def test_a_hit_has_its_place_in_the_tree_and_what_is_shown_can_be_skipped(memory):
    tell(memory, "The ferry leaves at nine.")
    assert found(memory, "ferry", skip_shown=True) == []
    while not (folds := memory.wanted_summaries()):
        tell(memory, "Rain fell all day. " * 8)
    memory.add_summary(folds[0].ids, "Ada spoke of a timetable.")
    summary = memory.assemble()[0]
    (hit,) = memory.recall("ferry", skip_shown=True)
    assert (hit.path, hit.first_round, hit.speaker) == (summary.ids, 1, "Ada")
    assert found(memory, "timetable")[0] == summary.text
    assert "The ferry leaves at nine." in found(memory, "timetable", limit=20)


def test_a_vector_finds_what_shares_no_word_and_only_above_chance(memory):
    tell(memory, "I adopted a puppy.", *[f"Rain fell {n} times." for n in range(30)])
    puppy, *rain = memory.wanted_embeddings()
    memory.add_embeddings({text: [math.cos(n), math.sin(n), 0, 0] for n, text in enumerate(rain)})
    memory.add_embeddings({puppy: [0, 0, 1, 0]})
    assert found(memory, "dog") == []
    assert found(memory, "dog", [0, 0, 1, 0.2]) == ["I adopted a puppy."]
    assert found(memory, "volcano", [0, 0, 0, 1]) == []


@pytest.mark.parametrize("bad", [[1, 2, 3], [math.nan, 1], [], [[1, 0]]])
def test_a_bad_vector_is_refused_and_its_batch_is_still_wanted(memory, bad):
    tell(memory, "One.", "Two.")
    one, two = memory.wanted_embeddings()
    with pytest.raises(BadInput, match="embedding"):
        memory.add_embeddings({one: [1, 0], two: bad})
    assert memory.wanted_embeddings() == [one, two]


def test_a_word_on_the_same_topic_nearby_decides_between_equal_matches(memory):
    filler = [f"Rain fell {n} times." for n in range(20)]
    tell(memory, "We went to Lisbon.", *filler[:4], "The hotel was damp.", *filler, "The hotel was loud.")
    hits = found(memory, "hotel in Lisbon")
    assert hits.index("The hotel was damp.") < hits.index("The hotel was loud.")


def test_a_rare_old_word_is_found_among_more_matches_than_are_read(memory):
    tell(memory, "Rain fell on the ferry.", *[f"Rain fell {n} times." for n in range(3 * MOST_PER_TERM)])
    assert found(memory, "rain fell on a ferry")[0] == "Rain fell on the ferry."


def test_a_batch_that_fails_changes_nothing(memory):
    tell(memory, "A heron landed.")
    with pytest.raises(ZeroDivisionError), memory.batch():
        tell(memory, "A heron left.")
        assert len(found(memory, "heron")) == 2
        raise ZeroDivisionError
    assert (found(memory, "heron"), memory.round) == (["A heron landed."], 2)
