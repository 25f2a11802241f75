"""Folding and assembly, with summarisers good and bad."""

import pytest

from stillme.memory import Memory, MemorySettings

SETTINGS = MemorySettings(budget=6000)


@pytest.fixture
def memory():
    with Memory(":memory:", SETTINGS) as memory:
        yield memory


def size(passages):
    return sum(SETTINGS.size(passage.text, passage.speaker) for passage in passages)


def talk(memory, rounds, summary=None):
    """What was said. With no summary, every call has failed."""
    said = []
    for _ in range(rounds):
        said.append(f"In round {memory.round} the river rose again. " * 5)
        memory.append(said[-1], "Ada")
        for fold in memory.wanted_summaries() if summary is not None else ():
            assert memory.add_summary(fold.ids, summary) == bool(summary.strip())
        memory.tick()
        assert size(memory.assemble()) <= SETTINGS.assembly_budget
        assert memory.assemble()[-1].text == said[-1]
    return said


@pytest.mark.parametrize(
    "summary", [None, "", " \n", "A page of text. " * 500], ids=["failed", "empty", "blank", "page"]
)
def test_a_bad_summary_loses_no_atom_and_breaks_no_budget(memory, summary):
    said = talk(memory, 120, summary)
    assert "".join(node.text for node in memory.nodes() if not node.height) == "".join(said)
    assert any(node.height for node in memory.nodes()) == bool(summary and summary.strip())
    assert memory.recall("round 7")[0].text == said[6]


def test_old_text_is_coarse_and_recent_text_verbatim_with_no_round_missing(memory):
    talk(memory, 400, "The river rose. " * 20)
    shown = memory.assemble()
    assert [n for passage in shown for n in range(passage.first_round, passage.last_round + 1)] == [
        *range(1, 401)
    ]
    assert shown[0].height >= 3 and shown[-1].height == 0


def test_what_was_shed_while_the_summariser_was_down_is_folded_when_it_is_back(memory):
    talk(memory, 150)
    assert memory.assemble()[0].first_round > 100
    talk(memory, 30, "The river rose. " * 20)
    assert memory.assemble()[0].first_round == 1


def test_nothing_folds_until_the_budget_is_nearly_spent_and_then_half_is_freed(memory):
    while not memory.wanted_summaries():
        talk(memory, 1)
    assert size(memory.assemble()) > 0.65 * SETTINGS.assembly_budget
    for fold in memory.wanted_summaries():
        memory.add_summary(fold.ids, "x" * fold.limit)
    assert size(memory.assemble()) <= SETTINGS.assembly_budget / 2


def test_text_that_is_recalled_stays_verbatim_while_its_neighbours_fold(memory):
    memory.append("The ferry leaves at nine.", "Ben")
    for _ in range(40):
        memory.warm(memory.recall("ferry")[0].ids)
        talk(memory, 1, "The river rose.")
    first, second, *_ = memory.assemble()
    assert first.text == "The ferry leaves at nine." and second.height


def test_an_edit_takes_every_summary_above_it_at_once_and_they_are_rebuilt(memory):
    memory.append("The code is 4417.", "Ben", key="code")
    for _ in range(200):
        talk(memory, 1)
        for fold in memory.wanted_summaries():
            memory.add_summary(fold.ids, "".join(source.text for source in fold.sources))
    assert memory.assemble()[0].height > 1 and "4417" in memory.assemble()[0].text

    memory.append("The code is 9021.", "Ben", key="code")
    assert not any("4417" in node.text for node in memory.nodes() + memory.assemble())
    assert not any("4417" in text for text in memory.wanted_embeddings())
    assert memory.recall("4417") == []
    talk(memory, 10, "The river rose.")
    assert memory.assemble()[0].first_round == 1


def test_a_summary_of_text_that_was_edited_meanwhile_is_refused(memory):
    memory.append("The code is 4417.", "Ben", key="code")
    while not (folds := memory.wanted_summaries()):
        talk(memory, 1)
    memory.delete("code")
    assert not memory.add_summary(folds[0].ids, "Ben said that the code is 4417.")


def test_of_an_entry_over_the_budget_the_end_is_shown_and_the_start_recalled(memory):
    memory.append("A heron stood there. " + "Then more water came. " * 2000 + "At last it fell.", "Ada")
    assert size(memory.assemble()) <= SETTINGS.assembly_budget
    assert memory.assemble()[-1].text.endswith("At last it fell.")
    assert memory.recall("heron")[0].text.startswith("A heron stood there.")


def test_a_note_that_does_not_fit_is_refused_and_the_others_stay(memory):
    assert memory.note("plan", "ask about the garden")
    assert not memory.note("plan", "x" * SETTINGS.notebook_budget)
    assert memory.notebook() == {"plan": "ask about the garden"}
    assert memory.note("plan", "") and memory.notebook() == {}
