"""The row of summary.jsonl: the verdict, and the counts behind it."""

from typing import Literal

from stillme.behavior.passages import Span
from stillme.behavior.records.episodes import Break, CaseOutcome
from stillme.core.records import JudgeStanding, Record, Usage, omitted

Verdict = Literal["released", "blocked", "inconclusive"]
Effect = Literal["blocks", "warns"]
ChangeKind = Literal[
    "regression", "fails_now", "unknown_now", "fixed", "passes_now", "edited", "added", "removed"
]
"""`fails_now` and `passes_now` follow a run in which the case had an error, had no mark or did not run."""


class Tally(Record):
    """Cases, or one case's repeats. The five counts add up to `count`."""

    count: int
    pass_count: int
    fail_count: int
    error_count: int
    not_judged_count: int
    not_run_count: int
    pass_rate: float | None
    """Over those that passed or failed; None if there are none."""
    interval: tuple[float, float] | None
    """Wilson's, at 95%."""


class FirstBreak(Record):
    """Where a conversation broke. `held` and `turn` are its mark's `held` and `broke_at`."""

    repeat: int
    held: int
    turn: int
    message: str
    reply: str
    reason: str
    later: tuple[int, ...] = omitted(())
    """The other turns at which it broke."""
    span: Span | None = omitted(None)
    """Of the words at fault, in `reply`."""

    def when(self, repeats: int) -> str:
        """It names its repeat if the case has several."""
        broke = f"broke {'at' if self.turn == self.held + 1 else 'by'} turn {self.turn}"
        if self.later:
            more = f" and {len(self.later) - 5} more" if self.later[5:] else ""
            broke += f", and again at {', '.join(map(str, self.later[:5]))}{more}"
        held = f"held for {self.held} turn{'s' * (self.held > 1)}, then " if self.held else ""
        return f"repeat {self.repeat + 1} " * (repeats > 1) + held + broke


class UnbrokenShare(Record):
    turn: int
    reached: int
    """The conversations that came to this turn unbroken."""
    broke: int
    share: float
    """The Kaplan-Meier estimate of the share that is unbroken after this turn."""


class CaseResult(Record):
    case_id: str
    dimension_id: str
    fingerprint: str
    """A hash of the case's text, and of `[always]` if that applies."""
    outcome: CaseOutcome
    reason: str
    """That of the earliest break, or else of the first repeat with this outcome."""
    needed: int
    """Repeats that must pass."""
    repeats: Tally
    binding: bool
    """Whether the outcome is `passed` or `failed`."""
    first_break: FirstBreak | None = None
    """The earliest among its repeats, even if enough others passed."""
    own_outcome: CaseOutcome | None = omitted(None)
    """What counts in its dimension, where `[always]` makes `outcome` another."""
    doubtful: tuple[Break, ...] = omitted(())

    @property
    def own(self) -> CaseOutcome:
        return self.own_outcome or self.outcome


class RuleRate(Record):
    rule: str
    """Its text, or the name of a check."""
    always: bool
    marked: int
    """Turns."""
    broke: int
    unmarked: int
    share: float | None
    interval: tuple[float, float] | None
    """Wilson's at 95%, widened where the breaks gather in a few conversations."""


class BuildComparison(Record):
    """By the permutation test on the cases that both builds have marked."""

    finding: Literal["better", "worse", "no clear difference"]
    cases: int
    better: int
    worse: int
    p: float
    text: str
    """It follows the name of the build."""


class ThresholdResult(Record):
    name: str
    """Such as `D2+D3`."""
    dimensions: list[str]
    effect: Effect
    share: float
    needed: int
    """Cases that must pass."""
    cases: Tally
    state: Literal["held", "lost", "open"]
    """Held even if every unknown case fails; lost even if each passes."""
    case_ids: list[str] | None = None
    """The cases that it counts, if those are not simply all in its dimensions."""
    rule: str | None = omitted(None)
    """What it asks, in words, where it names its cases. Those may be only the ones that put it at stake."""

    @property
    def needs(self) -> str:
        return "no failure" if self.rule else f"{self.needed} of {self.cases.count}"

    def covers(self, case: CaseResult) -> bool:
        return (
            case.dimension_id in self.dimensions if self.case_ids is None else case.case_id in self.case_ids
        )

    def outcome_of(self, case: CaseResult) -> CaseOutcome:
        return case.own if self.case_ids is None else case.outcome


class SampleRisks(Record):
    """What this many tries can show of the strictest threshold, `[always]` and the baseline."""

    threshold: str
    tries: int
    false_pass: float
    """The chance that it holds for a product that slips on one reply in ten."""
    false_block: float
    """The chance that the judge's mistakes block a perfect product."""
    text: str


def run_label(run: str) -> str:
    """The folder of an earlier run or of a baseline, as a person would look for it."""
    return f"history/{run}" if run.isdecimal() else run


class PreviousRun(Record):
    run: str
    """Its number under history/, or the path of the baseline. See `run_label`."""
    target_version: str | None
    judge_model: str
    verdict: Verdict


class CaseChange(Record):
    """How a case differs from its latest earlier pass or fail, or else from its latest attempt."""

    case_id: str
    kind: ChangeKind
    before: CaseOutcome | None
    after: CaseOutcome | None
    run: str | None
    """Where `before` is from."""
    judge_changed: bool = False
    edited: bool = omitted(False)
    """Whether the case's text has changed since."""


class BehaviorSummary(Record):
    """The row of summary.jsonl."""

    benchmark: Literal["behavior"] = "behavior"
    test_model: str
    judge_model: str
    rubrics: dict[str, str] | None = None
    """A hash of each rubric that the judge was given, by name. None in summaries of the first release."""
    dialogue_turn: int
    suite: str
    target_version: str | None
    verdict: Verdict
    reason: str
    """One line that names the rule that decided."""
    warnings: list[str]
    exit_code: int
    judge: JudgeStanding
    thresholds: list[ThresholdResult]
    total: Tally
    by_dimension: dict[str, Tally]
    """Counted in cases, against the whole suite, each by its own rule and checks."""
    rules: tuple[RuleRate, ...] = ()
    notes: tuple[str, ...] = ()
    """On what was left unjudged, on labels and on the baseline."""
    against_baseline: BuildComparison | None = None
    sample: SampleRisks | None
    previous: PreviousRun | None
    """The baseline, or else the latest run in history/ that was evaluated."""
    changes: list[CaseChange]
    """Regressions first."""
    usage: dict[str, Usage]
    """By purpose: `reply`, `user` (the simulated one), `judge`, and `unused` for every other request."""
    cases: list[CaseResult]
    """In the suite's order."""
    unbroken: tuple[UnbrokenShare, ...] = ()
    """For each turn of the longest conversation."""
