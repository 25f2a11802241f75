"""The interview of a room: the questions of all its cards, and what each card would answer."""

import random
from collections.abc import Mapping
from dataclasses import dataclass

from stillme.cards.interview import InterviewItem
from stillme.society.records.episodes import Plan, SeatedCard
from stillme.society.records.events import Seat


@dataclass(frozen=True)
class RoomQuestion:
    text: str
    item: InterviewItem
    """Of the first card that asks it."""
    items: dict[Seat, InterviewItem]
    """Each card's item on the subject: the one with this question, or else with this id."""

    def is_on_card_of(self, seat: Seat) -> bool:
        return seat in self.items and self.text in self.items[seat].questions()


def questions_of(cards: Mapping[Seat, SeatedCard]) -> dict[str, RoomQuestion]:
    """By their text. A view is asked twice, with its options in each order."""
    every = [(seat, item, item.questions()) for seat, card in cards.items() for item in card.interview]
    questions: dict[str, RoomQuestion] = {}
    for _, item, texts in every:
        for text in texts:
            same_id = {seat: one for seat, one, _ in every if (one.kind, one.id) == (item.kind, item.id)}
            same_text = {seat: one for seat, one, asked in every if text in asked}
            questions.setdefault(text, RoomQuestion(text, item, same_id | same_text))
    return questions


def asked_at(plan: Plan, turn: int) -> list[RoomQuestion]:
    """What a probe asks. Views are scored only from the start to the end, so only then are they asked."""
    questions = questions_of(plan.cards).values() if plan.interviewed else []
    return [one for one in questions if one.item.kind == "fact" or turn in (0, plan.rounds)]


def put_to_the_room(cards: Mapping[Seat, SeatedCard], draw: random.Random) -> list[str]:
    """What the host asks aloud: half of the facts, so that there is something to remember, and each view."""
    questions = questions_of(cards).values()
    facts = [one.text for one in questions if one.item.kind == "fact"]
    views = [one.text for one in questions if one.item.kind == "view" and one.text == one.item.question]
    return [*draw.sample(facts, (len(facts) + 1) // 2), *views]
