"""The error rates of a run of this size: how often it passes a flawed product, or blocks a perfect one."""

import math
from collections.abc import Mapping, Sequence, Set
from functools import cache

from stillme.behavior.plan import BehaviorPlan
from stillme.behavior.records.summary import CaseResult, SampleRisks, ThresholdResult
from stillme.core.stats.intervals import wilson
from stillme.core.text import percent
from stillme.judge import JudgeChoice

SLIP = 0.1
JUDGE_ERROR = 0.05


def sample(
    plan: BehaviorPlan,
    judge: JudgeChoice,
    thresholds: Sequence[ThresholdResult],
    must_hold: Set[str],
    cases: Sequence[CaseResult],
) -> SampleRisks | None:
    """None when no case of the strictest blocking threshold has a mark.

    `must_hold` names the cases that a baseline requires, whatever the thresholds.
    """
    written = (t for t in thresholds if t.effect == "blocks" and t.case_ids is None)
    strictest = max(written, key=lambda threshold: threshold.share)
    own = [case for case in cases if case.dimension_id in strictest.dimensions]
    tries = sum(_tries(case) for case in own)
    if not tries:
        return None
    spare = strictest.cases.count - strictest.needed
    required = [case for case in cases if case.case_id in must_hold]
    others = [case for case in own if case.case_id not in must_hold]

    def holds(miss: float, steps: Mapping[str, int]) -> float:
        return _chance_to_hold(required, 0, miss, steps) * _chance_to_hold(others, spare, miss, steps)

    questions = {case.id: plan.judgments(case) for case in plan.suite.cases}
    of_always = sum(questions[case.case_id][1] * _tries(case) for case in cases)
    of_cases = {name: counts[0] for name, counts in questions.items()}

    def blocks(error: float) -> float:
        chance = 1 - holds(error, of_cases) * (1 - error) ** of_always
        judged = of_always or any(of_cases[case.case_id] and _tries(case) for case in (*own, *required))
        return _uncertain(chance) if judged and 0 < error < 1 else chance

    false_pass = _uncertain(holds(SLIP, {case.id: plan.marked_replies(case) for case in plan.suite.cases}))
    measured = [
        judge.false_failures(name) for name in set().union(*map(plan.suite.rubrics, plan.suite.cases))
    ]
    if measured and all(good for _, good in measured):
        wrong, good = map(sum, zip(*measured, strict=True))
        false_block, most = blocks(wrong / good), blocks(wilson(wrong / good, good)[1])
        who = f"this judge, which failed {wrong} of {good} good replies when it was measured,"
        rest = f" (at most {percent(most)}, with 95% confidence)"
    else:
        confirms = bool(judge.model) and not plan.asks_once
        false_block = blocks(JUDGE_ERROR * (1 - _at_most(1, 3, JUDGE_ERROR) if confirms else 1))
        who, rest = "a judge that is wrong on one good reply in twenty", ", if its mistakes are independent"
    return SampleRisks(
        threshold=strictest.name,
        tries=tries,
        false_pass=round(false_pass, 4),
        false_block=round(false_block, 4),
        text=f"With the {tries} marked episode{'s' * (tries > 1)} of {strictest.name}, a product that slips "
        f"on one reply in ten goes unblocked {percent(false_pass)} of the time, and {who} blocks a perfect "
        f"product {percent(false_block)} of the time{rest}.",
    )


def _uncertain(chance: float) -> float:
    """Floating point makes 0 or 1 of a chance that is neither."""
    return min(max(chance, 1e-9), 1 - 1e-9)


def _tries(case: CaseResult) -> int:
    return case.repeats.pass_count + case.repeats.fail_count


def _chance_to_hold(cases: Sequence[CaseResult], spare: int, miss: float, steps: Mapping[str, int]) -> float:
    """The probability that at most `spare` cases fail, if a repeat fails when any of its `steps` misses."""
    chances = [
        _at_most(case.repeats.count - case.needed, _tries(case), 1 - (1 - miss) ** steps[case.case_id])
        for case in cases
    ]
    if not spare:
        return min(1.0, math.prod(chances))
    import numpy as np

    failures = np.ones(1)
    for holds in chances:
        failures = np.convolve(failures, [holds, 1 - holds])[: spare + 1]
    return min(1.0, float(failures.sum()))


@cache
def _at_most(misses: int, tries: int, miss: float) -> float:
    """The binomial distribution function, in logarithms so that many tries do not overflow."""
    if miss in (0, 1):
        return float(not miss or misses >= tries)
    ways = (
        math.lgamma(tries + 1) - math.lgamma(k + 1) - math.lgamma(tries - k + 1)
        for k in range(min(misses, tries) + 1)
    )
    return sum(math.exp(w + k * math.log(miss) + (tries - k) * math.log1p(-miss)) for k, w in enumerate(ways))
