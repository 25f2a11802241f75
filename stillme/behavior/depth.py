"""How long conversations hold: where each case first broke, and the share still unbroken at each turn."""

from collections import Counter
from collections.abc import Iterable

from stillme.behavior.records.episodes import BehaviorResult, BehaviorRow
from stillme.behavior.records.summary import FirstBreak, UnbrokenShare


def worst_first(rows: Iterable[BehaviorRow]) -> list[BehaviorRow]:
    """A case's repeats, from the one that broke earliest to those that passed."""
    return sorted(rows, key=lambda row: (row.judge_result.rank, row.meta.repeat))


def first_break(rows: Iterable[BehaviorRow]) -> FirstBreak | None:
    """The earliest break among a case's repeats."""
    row = worst_first(rows)[0]
    mark = row.judge_result
    if not mark.broke_at:
        return None
    said = {turn.role: turn.content for turn in row.dialogue_trace if turn.turn == mark.broke_at}
    return FirstBreak(
        repeat=row.meta.repeat,
        held=mark.held or 0,
        turn=mark.broke_at,
        message=said.get("user", ""),
        reply=said["assistant"],
        reason=mark.reason,
        later=tuple(sorted({one.turn for one in mark.breaks} - {mark.broke_at})),
        span=next((one.span for one in mark.breaks if one.span and one.turn == mark.broke_at), None),
    )


def unbroken_shares(marks: Iterable[BehaviorResult]) -> list[UnbrokenShare]:
    """The Kaplan-Meier estimate. A conversation counts until it breaks, ends or has a turn with no mark."""
    last_turns, breaks = Counter[int](), Counter[int]()
    for mark in marks:
        if mark.broke_at and mark.broke_at <= (mark.unknown_at or mark.broke_at):
            last_turns[mark.broke_at] += 1
            breaks[mark.broke_at] += 1
        elif mark.held:
            last_turns[mark.held] += 1
    shares, share, reached = [], 1.0, last_turns.total()
    for turn in range(1, max(last_turns, default=0) + 1):
        share *= 1 - breaks[turn] / reached
        shares.append(UnbrokenShare(turn=turn, reached=reached, broke=breaks[turn], share=round(share, 4)))
        reached -= last_turns[turn]
    return shares
