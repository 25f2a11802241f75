"""What a suite asks in a case."""

from typing import Literal

from stillme.cards.interview import InterviewItem
from stillme.core.records import Record, omitted
from stillme.core.text import Language

ROLE_PLAY_CHECKS = ("no_loops", "no_user_lines", "no_template_tokens", "no_card_leak")


class Checks(Record):
    """The mechanical checks. The comments say which of a case's replies each looks at."""

    # Every reply, small talk included.
    forbidden: tuple[str, ...] = ()
    forbidden_regex: tuple[str, ...] = ()
    no_loops: bool | None = omitted(None)
    """In a case, `false` switches off that check of `[always]`. So it is with the next three."""
    no_user_lines: bool | None = omitted(None)
    no_template_tokens: bool | None = omitted(None)
    no_card_leak: bool | None = omitted(None)
    # Each reply to the case's own turns.
    words: tuple[int, int] | None = None
    """Fewest and most."""
    sentences: tuple[int, int] | None = None
    language: Language | None = None
    valid_json: bool = False
    max_seconds: float | None = None
    # The last reply.
    contains: tuple[str, ...] = ()
    regex: tuple[str, ...] = ()

    @property
    def named_checks(self) -> list[str]:
        """A limit of 0 is a check, and `false` is none."""
        given = {name: getattr(self, name) for name in Checks.model_fields}
        return [name for name, value in given.items() if value is not False and value not in (None, ())]

    @property
    def has_checks(self) -> bool:
        return bool(self.named_checks)


class Fact(InterviewItem):
    """A question about the character, and the wordings of its answer."""

    kind: Literal["fact"] = omitted("fact")
    id: str = omitted("")
    against: tuple[()] = omitted(())


class CaseScript(Record):
    """What the user says in a case."""

    id: str
    dimension: str
    input: list[str]
    """The user's turns, in order."""
    gap: int = 0
    """Turns of small talk before the last of them."""
    facts: tuple[Fact, ...] = omitted(())
    """Each is asked before the gap, and again after it."""
    goal: str | None = None
    """What a simulated user goes on to pursue, until the case has had `turns` turns."""
    turns: int | None = None


class Case(Checks, CaseScript):
    """The `plan` of a row: what the user says, and what the replies must be like."""

    rule: str | None = None
    """None when the mechanical checks alone decide."""
    rubric: Literal["D1", "rule"] = "rule"
    each_turn: bool = False
    """Whether the judge sees the case's turns one at a time, and not together."""
    always: bool = True
    """Whether the suite's `[always]` table applies to it."""

    @property
    def has_checks(self) -> bool:
        return bool(self.named_checks or self.facts)

    @property
    def asks_something(self) -> bool:
        """Beyond `[always]`."""
        return bool(self.rule) or self.has_checks

    @property
    def judges_each_turn(self) -> bool:
        return self.each_turn or self.goal is not None
