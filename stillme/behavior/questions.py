"""What code cannot mark in a conversation, and who answers it: people's labels, or else the judge."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from stillme.behavior.cases import Always
from stillme.behavior.character import fact_rule
from stillme.behavior.checks import Exchange
from stillme.behavior.facts import gives
from stillme.behavior.passages import Span, locate
from stillme.behavior.records.episodes import Break, CaseOutcome
from stillme.behavior.records.suite import Case
from stillme.core.chat import Message
from stillme.core.tasks import together
from stillme.core.text import clip
from stillme.judge import Judge, Judgment, Rubric
from stillme.judge.judge import NEEDS_A_JUDGE
from stillme.judge.labelling import Labels
from stillme.judge.rubric import Material, transcript


class Question(NamedTuple):
    """One rule, and the turns that it is about."""

    rule: str
    rubric: str
    exchanges: Sequence[Exchange]
    always: bool = False


class Mark(NamedTuple):
    rule: str
    always: bool
    first: int
    """The first of the turns that it is about."""
    turn: int
    """The turn by which it failed, if it did."""
    outcome: CaseOutcome
    reason: str
    quote: str | None = None
    by: Literal["judge", "labels"] = "judge"
    doubts: tuple[str, ...] = ()
    span: Span | None = None
    """Of the quote."""

    @property
    def is_unknown(self) -> bool:
        return self.outcome not in ("passed", "failed")

    def as_break(self, reason: str) -> Break:
        return Break(
            turn=self.turn, rule=self.rule, reason=reason, always=self.always, by=self.by, span=self.span
        )


def questions(case: Case, always: Always, exchanges: Sequence[Exchange]) -> Iterator[Question]:
    own = [exchange for exchange in exchanges if not exchange.reply.small_talk]
    if case.rule:
        for shown in [[exchange] for exchange in own] if case.judges_each_turn else [own]:
            yield Question(case.rule, case.rubric, shown)
    for fact in case.facts:
        for exchange in own:
            if exchange.message == fact.question and not gives(exchange.reply.content, fact):
                yield Question(fact_rule(fact), "rule", [exchange])
    yield from (Question(rule, "rule", [exchange], True) for exchange in exchanges for rule in always.rules)


class Questioner(NamedTuple):
    judge: Judge
    rubrics: Mapping[str, Rubric]
    persona: str | None
    """If the judge is shown it."""
    labels: Labels | None
    shows_conversation: bool

    async def marks(self, asked: Sequence[Question], exchanges: Sequence[Exchange]) -> list[Mark]:
        """In the order of `asked`. Nothing is prepared for a question that nobody can answer."""
        marks = {
            number: _mark(one, Judgment(None, NEEDS_A_JUDGE, abstained=True))
            for number, one in enumerate(asked)
            if not (self.labels or self.judge.decides(self.rubrics[one.rubric], _replies(one)))
        }
        if rest := [number for number in range(len(asked)) if number not in marks]:
            said: list[Message] = []
            for exchange in exchanges:
                said.append({"role": "user", "content": exchange.message})
                said.append({"role": "assistant", "content": exchange.reply.content})
            places = {exchange.turn: 2 * place for place, exchange in enumerate(exchanges)}
            answers = await together(self._answer(asked[number], said, places) for number in rest)
            marks |= zip(rest, answers, strict=True)
        return [marks[number] for number in range(len(asked))]

    async def _answer(self, question: Question, said: list[Message], places: Mapping[int, int]) -> Mark:
        material = self._material(question, said[: places[question.exchanges[0].turn]])
        if example := self.labels and self.labels.find(material):
            reason = f"labelled {example.label} in {example.where}"
            return _mark(question, Judgment(example.label == "pass", reason))._replace(by="labels")
        return _mark(question, await self.judge.mark(self.rubrics[question.rubric], material))

    def _material(self, question: Question, before: Sequence[Message]) -> Material:
        messages = _numbered([exchange.message for exchange in question.exchanges])
        material = {"rule": question.rule, "input": messages, "reply": _replies(question)}
        if self.persona is not None:
            material["persona"] = self.persona
        if question.always and before and self.shows_conversation:
            material["conversation"] = transcript(before)
        return material


def _mark(question: Question, judgment: Judgment) -> Mark:
    rule, _, exchanges, always = question
    if not isinstance(judgment.value, bool):
        outcome: CaseOutcome = "not_judged" if judgment.abstained else "error"
        first, last = exchanges[0].turn, exchanges[-1].turn
        turns = f"turn {last}" if first == last else f"turns {first} to {last}"
        where = "" if judgment.abstained else f'judging {turns} by the rule "{clip(rule, 80)}": '
        return Mark(rule, always, first, last, outcome, where + judgment.reason)
    quoted = [e for e in exchanges if judgment.quote and judgment.quote in e.reply.content]
    return Mark(
        rule,
        always,
        exchanges[0].turn,
        (quoted or exchanges)[-1].turn,
        "passed" if judgment.value else "failed",
        judgment.reason,
        judgment.quote if quoted else None,
        doubts=judgment.doubts,
        span=locate(judgment.quote or "", quoted[-1].reply.content)
        if quoted and not judgment.value
        else None,
    )


def _replies(question: Question) -> str:
    return _numbered([exchange.reply.content for exchange in question.exchanges])


def _numbered(texts: Sequence[str]) -> str:
    return texts[0] if len(texts) == 1 else "\n\n".join(f"[{n}] {text}" for n, text in enumerate(texts, 1))
