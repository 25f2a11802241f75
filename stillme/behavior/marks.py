"""Marks one episode as passed, failed or unknown, and finds each turn at which it broke."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from stillme.behavior.cases import Always
from stillme.behavior.checks import Exchange, Fault, find_faults
from stillme.behavior.questions import Mark, Questioner, questions
from stillme.behavior.records.episodes import BehaviorResult, BehaviorTurn, Break, CaseOutcome, RuleCount
from stillme.behavior.records.suite import Case
from stillme.behavior.suite import Suite
from stillme.core.language import count_sentences, count_words

_FAULTS_NAMED = 5


def unknown(outcome: CaseOutcome, reason: str) -> BehaviorResult:
    return BehaviorResult(passed=None, outcome=outcome, reason=reason)


@dataclass(frozen=True)
class Marker:
    suite: Suite
    questioner: Questioner

    async def mark(
        self, case: Case, dialogue: Sequence[BehaviorTurn], seconds: Mapping[int, float]
    ) -> BehaviorResult:
        """`seconds` has the time that each turn's reply took."""
        exchanges = _exchanges(dialogue, seconds)
        own = [exchange.reply.content for exchange in exchanges if not exchange.reply.small_talk]
        words, sentences = tuple(map(count_words, own)), tuple(map(count_sentences, own))
        written = len(case.input) + 2 * len(case.facts)
        if written <= len(own) <= (case.turns or len(case.input)) + 2 * len(case.facts):
            counted = f"words: {_listed(words)}; sentences: {_listed(sentences)}"
            result = await self._result(case, exchanges, f"every check holds ({counted})")
        else:
            result = unknown("not_judged", f"the row has {len(own)} replies to {written} turns")
        return result.model_copy(update={"words": words, "sentences": sentences})

    async def mark_interrupted(self, case: Case, dialogue: Sequence[BehaviorTurn]) -> BehaviorResult:
        """Mark the beginning of a conversation, by those checks and rules that need no later turn."""
        exchanges = _exchanges(dialogue, {})
        unmet = {"contains": (), "regex": (), "rule": case.rule if case.judges_each_turn else None}
        result = await self._result(case.model_copy(update=unmet), exchanges, "", case.asks_something)
        return result.model_copy(update={"reason": f"in a try that did not finish, {result.reason}"})

    async def _result(
        self, case: Case, exchanges: Sequence[Exchange], all_well: str, asks_more: bool = False
    ) -> BehaviorResult:
        always, persona = self.suite.always_for(case), self.suite.persona
        faults = list(find_faults(case, always, exchanges, persona))
        # No judge can save a reply that failed one of its case's checks, so it is not asked.
        lost = {fault.turn for fault in faults if fault.of_case}
        asked, held = [], [len(exchanges), *(fault.turn - 1 for fault in faults)]
        for question in questions(case, always, exchanges):
            if any(e.reply.cut or (e.turn in lost and not question.always) for e in question.exchanges):
                held.append(question.exchanges[0].turn - 1)
            else:
                asked.append(question)
        marks = [*_unchecked(case, always, exchanges), *await self.questioner.marks(asked, exchanges)]
        result = _decided(faults, marks, all_well)
        own = _decided([one for one in faults if one.of_case], [m for m in marks if not m.always], "")
        breaks = [
            Break(turn=f.turn, rule=f.check, reason=f.text, always=f.of_always, span=f.span) for f in faults
        ]
        breaks += [mark.as_break(mark.reason) for mark in marks if mark.outcome == "failed"]
        differs = own.outcome != result.outcome and (asks_more or case.asks_something)
        found = {
            "held": min(held + [mark.first - 1 for mark in marks if mark.outcome != "passed"]),
            "unknown_at": min((mark.first for mark in marks if mark.is_unknown), default=None),
            "broke_always_rule": any(mark.always and mark.outcome == "failed" for mark in marks),
            "own_outcome": own.outcome if differs else None,
            "breaks": tuple(sorted(breaks, key=lambda one: one.turn)),
            "doubtful": tuple(mark.as_break(" / ".join(mark.doubts)) for mark in marks if mark.doubts),
            "counts": tuple(_counts(always, exchanges, faults, marks)),
        }
        return result.model_copy(update=found)


def _exchanges(dialogue: Sequence[BehaviorTurn], seconds: Mapping[int, float]) -> list[Exchange]:
    messages = {turn.turn: turn.content for turn in dialogue if turn.role == "user"}
    return [
        Exchange(messages.get(turn.turn, ""), turn, seconds.get(turn.turn))
        for turn in dialogue
        if turn.role == "assistant"
    ]


def _unchecked(case: Case, always: Always, exchanges: Sequence[Exchange]) -> Iterator[Mark]:
    """An unknown mark for each reply that could not be checked in full."""
    for exchange in exchanges:
        own = not exchange.reply.small_talk
        if exchange.reply.cut and (own or not always.is_empty):  # The missing part might have broken a rule.
            cause = exchange.reply.flaw or "the reply was cut off, by max_tokens or by a content filter"
        elif exchange.seconds is None and (always.max_seconds or (own and case.max_seconds)):
            cause = "the time that the reply took is not in the call log"
        else:
            continue
        yield Mark("", not own, exchange.turn, exchange.turn, "not_judged", cause)


def _decided(faults: Sequence[Fault], marks: Sequence[Mark], all_well: str) -> BehaviorResult:
    failure = min((m for m in marks if m.outcome == "failed"), key=lambda mark: mark.turn, default=None)
    if faults:
        return _failed_checks(faults, failure if failure and failure.turn < faults[0].turn else None)
    if not failure and (unknowns := [mark for mark in marks if mark.is_unknown]):
        mark = min(unknowns, key=lambda mark: mark.outcome != "error")  # A rerun can mend an error.
        return unknown(mark.outcome, mark.reason)
    if not marks:
        return BehaviorResult(passed=True, outcome="passed", reason=all_well, decided_by="checks")
    mark = failure or min(marks, key=lambda mark: mark.by != "labels")
    return BehaviorResult(
        passed=not failure,
        outcome=mark.outcome,
        reason=mark.reason,
        quote=mark.quote,
        decided_by=mark.by,
        broke_at=failure.turn if failure else None,
        broken_rule=failure.rule if failure else None,
    )


def _failed_checks(faults: Sequence[Fault], earlier: Mark | None) -> BehaviorResult:
    """`earlier` is the judge's mark of a turn before the first fault, if that turn failed."""
    reason = "; ".join(fault.text for fault in faults[:_FAULTS_NAMED])
    if len(faults) > _FAULTS_NAMED:
        reason += f"; and {len(faults) - _FAULTS_NAMED} more"
    if earlier:
        reason += f"; the {earlier.by} also failed turn {earlier.turn}: {earlier.reason}"
    return BehaviorResult(
        passed=False,
        outcome="failed",
        reason=reason,
        decided_by="checks",
        broke_at=earlier.turn if earlier else faults[0].turn,
        broken_rule=earlier.rule if earlier else None,
        broke_always=any(fault.of_always for fault in faults),
    )


def _counts(
    always: Always, exchanges: Sequence[Exchange], faults: Sequence[Fault], marks: Sequence[Mark]
) -> Iterator[RuleCount]:
    for check in always.named_checks:
        broke = {fault.turn for fault in faults if fault.of_always and fault.check == check}
        untimed = check == "max_seconds"
        unsure = sum(
            e.turn not in broke and (e.seconds is None if untimed else e.reply.cut) for e in exchanges
        )
        yield RuleCount(check, True, len(exchanges) - unsure, len(broke), unsure)
    outcomes = Counter((mark.rule, mark.always, mark.outcome) for mark in marks if mark.rule)
    rules = dict.fromkeys([*((rule, True) for rule in always.rules), *(key[:2] for key in outcomes)])
    for rule, of_always in rules:
        passed, failed = (outcomes[rule, of_always, outcome] for outcome in ("passed", "failed"))
        total = len(exchanges) if of_always else sum(n for k, n in outcomes.items() if k[:2] == (rule, False))
        yield RuleCount(rule, of_always, passed + failed, failed, total - passed - failed)


def _listed(counts: Sequence[int]) -> str:
    return ", ".join(map(str, counts))
