"""Computes the verdict from the marks of the repeats. An unknown mark never counts as a pass or a fail."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from stillme.behavior.cases import fingerprint
from stillme.behavior.records.episodes import BehaviorResult, CaseOutcome
from stillme.behavior.records.suite import Case
from stillme.behavior.records.summary import CaseResult, Tally, ThresholdResult, Verdict
from stillme.behavior.suite import Suite, Threshold
from stillme.core.stats.intervals import wilson
from stillme.core.text import clip, digest

MARKED: tuple[CaseOutcome, ...] = ("passed", "failed")
_UNKNOWN: tuple[CaseOutcome, ...] = ("error", "not_run", "not_judged")
"""An undecided case gets the first of these that a repeat has. Those that a rerun can fix come first."""


def tally(outcomes: Iterable[CaseOutcome]) -> Tally:
    counts = Counter(outcomes)
    marked = counts["passed"] + counts["failed"]
    rate = counts["passed"] / marked if marked else None
    return Tally(
        count=counts.total(),
        pass_count=counts["passed"],
        fail_count=counts["failed"],
        error_count=counts["error"],
        not_judged_count=counts["not_judged"],
        not_run_count=counts["not_run"],
        pass_rate=rate,
        interval=None if rate is None else _rounded(*wilson(rate, marked)),
    )


def _rounded(low: float, high: float) -> tuple[float, float]:
    return round(low, 4), round(high, 4)


def state(outcomes: Sequence[CaseOutcome], needed: int) -> Literal["held", "lost", "open"]:
    """`held` if enough pass whatever the unknown outcomes are, `lost` if enough cannot pass, else `open`."""
    if outcomes.count("passed") >= needed:
        return "held"
    return "lost" if len(outcomes) - outcomes.count("failed") < needed else "open"


def case_result(suite: Suite, case: Case, marks: Sequence[BehaviorResult]) -> CaseResult:
    usual = suite.needed(case, len(marks))
    # No majority excuses a reply that broke [always].
    needed = len(marks) if any(mark.broke_any_always for mark in marks) else usual
    always = suite.always_for(case).model_dump(exclude_defaults=True)
    outcomes = [mark.outcome for mark in marks]
    outcome = _outcome(outcomes, needed)
    own = _outcome([mark.own for mark in marks], usual) if case.asks_something else outcome
    return CaseResult(
        case_id=case.id,
        dimension_id=case.dimension,
        fingerprint=digest(fingerprint(case), always, length=10) if always else fingerprint(case),
        outcome=outcome,
        reason=min((mark for mark in marks if mark.outcome == outcome), key=lambda mark: mark.rank).reason,
        needed=needed,
        repeats=tally(outcomes),
        binding=outcome in MARKED,
        own_outcome=None if own == outcome else own,
        doubtful=tuple(doubt for mark in marks for doubt in mark.doubtful),
    )


def _outcome(repeats: Sequence[CaseOutcome], needed: int) -> CaseOutcome:
    if (found := state(repeats, needed)) == "open":
        return next(unknown for unknown in _UNKNOWN if unknown in repeats)
    return "passed" if found == "held" else "failed"


def threshold_results(suite: Suite, cases: Sequence[CaseResult]) -> list[ThresholdResult]:
    return [
        _threshold_result(_name(threshold, suite), threshold, cases) for threshold in suite.every_threshold()
    ]


def all_must_pass(name: str, rule: str, cases: Sequence[CaseResult]) -> list[ThresholdResult]:
    """A blocking threshold over just these cases, if there are any."""
    if not cases:
        return []
    threshold = Threshold(dimensions=list(dict.fromkeys(case.dimension_id for case in cases)))
    whole = [case.model_copy(update={"own_outcome": None}) for case in cases]
    result = _threshold_result(name, threshold, whole)
    return [result.model_copy(update={"case_ids": [case.case_id for case in cases], "rule": rule})]


def _name(threshold: Threshold, suite: Suite) -> str:
    """A threshold that the suite does not spell out may span any number of dimensions."""
    if threshold in suite.thresholds or len(threshold.dimensions) == 1:
        return threshold.name
    return "the rest of the suite" if suite.thresholds else "the whole suite"


def _threshold_result(name: str, threshold: Threshold, cases: Sequence[CaseResult]) -> ThresholdResult:
    own = [case for case in cases if case.dimension_id in threshold.dimensions]
    needed = threshold.needed(len(own))
    return ThresholdResult(
        name=name,
        dimensions=threshold.dimensions,
        effect=threshold.effect,
        share=threshold.share,
        needed=needed,
        cases=tally(case.own for case in own),
        state=state([case.own for case in own], needed),
    )


def decide(thresholds: Sequence[ThresholdResult], cases: Sequence[CaseResult]) -> tuple[Verdict, str]:
    """The verdict, and the rule that decided it."""
    blocking = [threshold for threshold in thresholds if threshold.effect == "blocks"]
    if lost := [threshold for threshold in blocking if threshold.state == "lost"]:
        return "blocked", "; ".join(shortfall(threshold, cases) for threshold in lost)
    if undecided := [threshold for threshold in blocking if threshold.state == "open"]:
        return "inconclusive", "; ".join(shortfall(threshold, cases) for threshold in undecided)
    return "released", "; ".join(f"{_rule(held)}, and {held.cases.pass_count} passed" for held in blocking)


def shortfall(threshold: ThresholdResult, cases: Sequence[CaseResult]) -> str:
    """Why a threshold is lost or open, naming the cases that caused it."""
    own = [case for case in cases if threshold.covers(case)]
    kinds = {"failed": "failed"}
    if threshold.state == "open":
        kinds |= {"error": "had an error", "not_run": "did not run", "not_judged": "could not be judged"}
    parts = [
        f"{names(named)} {what}"
        for outcome, what in kinds.items()
        if (named := [case for case in own if threshold.outcome_of(case) == outcome])
    ]
    return f"{_rule(threshold)}, but {' and '.join(parts)}"


def _rule(threshold: ThresholdResult) -> str:
    return threshold.rule or f"{clip(threshold.name, 60)} needs {threshold.needs} cases to pass"


def names(cases: Sequence[CaseResult]) -> str:
    return ", ".join(case.case_id for case in cases) if len(cases) <= 4 else f"{len(cases)} cases"
