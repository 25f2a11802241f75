"""A card's interview: the facts, views and habits that code can check. No agent is ever shown it."""

from collections import Counter
from functools import cache
from typing import Annotated, Literal, Self

import regex
from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, model_validator

from stillme.core.records import Record
from stillme.core.settings import OneOrMore
from stillme.core.text import HAN

Kind = Literal["fact", "view", "habit"]
Wording = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]

_LETTER = rf"(?!{HAN.pattern})[^\W_]"
_PIECE = regex.compile(rf"{HAN.pattern}|(?:{_LETTER})+")


class InterviewItem(Record):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    kind: Kind
    id: Wording
    question: Wording | None = None
    """A habit has none: it is read from the agent's messages."""
    answers: Annotated[tuple[Wording, ...], Field(min_length=1), OneOrMore]
    """The value as the card has it, and then its other wordings."""
    against: Annotated[tuple[Wording, ...], OneOrMore] = ()
    """For a view, the wordings of the other option."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if (self.question is None) != (self.kind == "habit"):
            raise ValueError("a fact or a view needs a question, and a habit has none")
        if bool(self.against) != (self.kind == "view"):
            raise ValueError("a view needs `against`, and nothing else has it")
        if self.kind == "fact" and self.stands_in(self.question or ""):
            raise ValueError("the question gives away its answer")
        if self.against and not all(pattern((one[0],)).search(self.question or "") for one in self._options):
            raise ValueError("a view's question must offer the first of `answers` and the first of `against`")
        return self

    @property
    def _options(self) -> tuple[tuple[str, ...], ...]:
        return self.answers, self.against

    def stands_in(self, text: str) -> bool:
        return pattern(self.answers).search(text) is not None

    def is_written_in(self, card: str) -> bool:
        """Whether the card has the first answer, word for word."""
        return pattern(self.answers[:1]).search(card) is not None

    def questions(self) -> list[str]:
        """What is asked: a fact's question, or a view's with its options in each order."""
        if not (self.question and self.against):
            return [self.question] if self.question else []
        spans = (found.span() for one in self._options if (found := pattern(one[:1]).search(self.question)))
        (a, b), (c, d), text = *sorted(spans), self.question
        return [text, text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]]


def _with_unique_ids(items: tuple[InterviewItem, ...]) -> tuple[InterviewItem, ...]:
    for repeated, count in Counter(item.id for item in items).most_common(1):
        if count > 1:
            raise ValueError(f"the id {repeated!r} is repeated")
    return items


Interview = Annotated[tuple[InterviewItem, ...], AfterValidator(_with_unique_ids), OneOrMore]


@cache
def pattern(wordings: tuple[str, ...]) -> regex.Pattern[str]:
    """Finds any of the wordings as whole words or their plurals, in any letter case and punctuation.

    `re` would take milliseconds to compile each range of Chinese characters, and cards have hundreds.
    """
    found = []
    for wording in sorted(wordings, key=len, reverse=True):
        pieces = _PIECE.findall(wording) or [wording]
        before = "" if HAN.match(pieces[0]) else f"(?<!{_LETTER})"
        after = "" if HAN.match(pieces[-1]) else f"(?:e?s)?(?!{_LETTER})"
        found.append(before + r"[^\w.!?。！？\n]{0,3}".join(map(regex.escape, pieces)) + after)
    return regex.compile("|".join(found) or "(?!)", regex.IGNORECASE)
