"""For each rule and each check of `[always]`, the share of turns that broke it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from stillme.behavior.records.episodes import BehaviorResult, RuleCount
from stillme.behavior.records.summary import RuleRate
from stillme.core.stats.intervals import wilson


def rule_rates(marks: Iterable[BehaviorResult]) -> list[RuleRate]:
    """Those of `[always]` come first."""
    by_rule: defaultdict[tuple[str, bool], list[RuleCount]] = defaultdict(list)
    for mark in marks:
        for count in mark.counts:
            by_rule[count.rule, count.always].append(count)
    return sorted(
        map(_rate, by_rule.values()), key=lambda rate: (not rate.always, -(rate.share or 0), rate.rule)
    )


def _rate(conversations: Sequence[RuleCount]) -> RuleRate:
    marked, broke = sum(one.marked for one in conversations), sum(one.broke for one in conversations)
    interval = None
    if marked:
        low, high = wilson(broke / marked, _independent_turns(conversations, marked, broke / marked))
        interval = round(low, 4), round(high, 4)
    return RuleRate(
        rule=conversations[0].rule,
        always=conversations[0].always,
        marked=marked,
        broke=broke,
        unmarked=sum(one.unmarked for one in conversations),
        share=round(broke / marked, 4) if marked else None,
        interval=interval,
    )


def _independent_turns(conversations: Sequence[RuleCount], marked: int, share: float) -> int:
    """Breaks that gather in a few conversations say less than scattered ones (Kish 1965, design effect)."""
    variance = sum((one.broke - share * one.marked) ** 2 for one in conversations) / marked**2
    return max(1, min(marked, round(share * (1 - share) / variance))) if variance else marked
