"""The rows about one conversation: what was said, and how it was marked."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field

from stillme.behavior.passages import Span
from stillme.behavior.records.suite import Case
from stillme.core.chat import Role
from stillme.core.records import Meta, Record, omitted
from stillme.core.text import sentence

CaseOutcome = Literal["passed", "failed", "error", "not_judged", "not_run"]
"""The last three are unknown: a call failed; a rerun would give no mark either; the case was not reached."""
WORST_FIRST: tuple[CaseOutcome, ...] = ("failed", "error", "not_judged", "not_run", "passed")

DecidedBy = Literal["checks", "judge", "labels"]


class BehaviorMeta(Meta):
    """The card fields are those of the simulated user; `dimension_id` is the case's."""

    case_id: str


@dataclass(frozen=True, slots=True, kw_only=True)
class BehaviorTurn:
    """A log may have millions, and a Record would take ten times the memory."""

    turn: int
    role: Role
    content: str
    small_talk: bool = False
    """Not one of the case's own turns. Only what is forbidden or must always hold applies to it."""
    cut: bool = False
    """The reply was cut off, as by a token limit."""
    flaw: Annotated[str | None, Field(exclude_if=lambda flaw: flaw is None)] = None
    """Where and why a logged reply is not whole, as when it is empty. It then counts as `cut`."""


class BehaviorTrace(Record):
    """A row of dialogue_trace.jsonl. An episode is one repeat of one case."""

    meta: BehaviorMeta
    plan: Case
    dialogue_trace: list[BehaviorTurn]


class Break(Record):
    turn: int
    rule: str
    """Its text, or the name of a check."""
    reason: str
    always: bool
    """Whether it is of `[always]`, and not the case's own."""
    by: DecidedBy = "checks"
    span: Span | None = omitted(None)
    """Of the words at fault, in that turn's reply."""


class RuleCount(NamedTuple):
    """In one conversation. Turns that were judged together count as one."""

    rule: str
    always: bool
    marked: int
    broke: int
    unmarked: int


class BehaviorResult(Record):
    result: list[str] = Field(default_factory=list)
    """The outcome and its reason, in sentences. See `in_words`."""
    passed: bool | None
    """None unless the outcome is `passed` or `failed`."""
    outcome: CaseOutcome
    reason: str
    quote: str | None = None
    """Really in a reply."""
    decided_by: DecidedBy | None = None
    words: tuple[int, ...] = ()
    """Of each of the case's replies."""
    sentences: tuple[int, ...] = ()
    held: int | None = None
    """The number of turns, from the first, in which nothing is broken or in doubt."""
    broke_at: int | None = None
    """The turn by which it had failed. It is `held + 1` unless the turns between have no mark."""
    unknown_at: int | None = None
    """The first turn that could not be checked or judged."""
    broken_rule: str | None = None
    """The rule that the judge found broken: the case's, or one of `[always]`."""
    broke_always: bool = False
    """Whether a reply failed a mechanical check of `[always]`."""
    broke_always_rule: bool = False
    """Whether the judge found a rule of `[always]` broken, be it the first break or not."""
    own_outcome: CaseOutcome | None = omitted(None)
    """By the case's own rule and checks, where `[always]` makes `outcome` another."""
    breaks: tuple[Break, ...] = omitted(())
    doubtful: tuple[Break, ...] = omitted(())
    """The judge's failures that it did not confirm, with each of its answers. They count as passes."""
    counts: tuple[RuleCount, ...] = Field(default=(), exclude=True)

    @property
    def own(self) -> CaseOutcome:
        return self.own_outcome or self.outcome

    @property
    def broke_any_always(self) -> bool:
        return self.broke_always or self.broke_always_rule

    @property
    def rank(self) -> tuple[int, int]:
        """Lower is worse."""
        return WORST_FIRST.index(self.outcome), self.broke_at or 0

    def in_words(self, case_id: str) -> Self:
        happened = {
            "passed": "passed",
            "failed": f"failed by turn {self.broke_at}" if (self.broke_at or 1) > 1 else "failed",
            "error": "has no mark, since a call failed",
            "not_judged": "could not be judged",
            "not_run": "did not run",
        }[self.outcome]
        sentences = [
            f"The case {case_id} {happened}.",
            *filter(None, [self.reason and sentence(self.reason)]),
        ]
        return self.model_copy(update={"result": sentences})


class BehaviorScore(Record):
    """A row of score.jsonl."""

    meta: BehaviorMeta
    judge_model: str
    judge_result: BehaviorResult


class BehaviorRow(Record):
    """A row of merge.jsonl. The dialogue is empty where a call failed."""

    meta: BehaviorMeta
    judge_result: BehaviorResult
    plan: Case
    dialogue_trace: list[BehaviorTurn]
    partial_dialogue: list[BehaviorTurn] = omitted([])
    """Where a call failed, what had been said until then, if nothing in it failed."""

    def main_turns(self) -> list[BehaviorTurn]:
        """The case's own turns and the first that broke, without the rest of the small talk."""
        turns = self.dialogue_trace or self.partial_dialogue
        return [turn for turn in turns if not turn.small_talk or turn.turn == self.judge_result.broke_at]
