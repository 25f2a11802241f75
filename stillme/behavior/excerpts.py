"""Chooses the repeat and the turns that stand for a case, so that every output shows the same ones."""

from collections.abc import Iterable

from stillme.behavior.depth import first_break, worst_first
from stillme.behavior.passages import Span
from stillme.behavior.records.episodes import BehaviorRow, BehaviorTurn, CaseOutcome
from stillme.core.records import Record


class Excerpt(Record):
    """The part of a case's worst repeat that gave it its outcome."""

    outcome: CaseOutcome
    when: str | None
    """Where it broke, if it had several turns."""
    turns: list[BehaviorTurn]
    """The turn that broke, or each that may have. Else the first with no mark, or else the last."""
    span: Span | None
    """Of the words at fault, in the last reply."""
    reason: str
    """Of that turn alone, if later ones broke too."""
    rule: str | None
    """The one that the judge found broken."""


def excerpt(rows: Iterable[BehaviorRow], repeats: int) -> Excerpt:
    row = worst_first(rows)[0]
    mark, broke = row.judge_result, first_break([row])
    turns = row.dialogue_trace or row.partial_dialogue
    reason = mark.reason
    if broke:
        if broke.later:
            reason = "; ".join(one.reason for one in mark.breaks if one.turn == broke.turn)
        certain = broke.span or (mark.decided_by == "checks" and not mark.broken_rule)
        first = broke.turn if certain else broke.held + 1
        turns = [turn for turn in row.main_turns() if first <= turn.turn <= broke.turn]
    elif mark.outcome == "failed":  # The row does not say at which turn.
        turns = row.main_turns()
    else:
        turns = [turn for turn in turns if turn.turn == (mark.unknown_at or turns[-1].turn)]
    return Excerpt(
        outcome=mark.outcome,
        when=broke.when(repeats) if broke and len(row.dialogue_trace) > 2 else None,
        turns=turns,
        span=broke.span if broke else None,
        reason=reason,
        rule=mark.broken_rule,
    )
