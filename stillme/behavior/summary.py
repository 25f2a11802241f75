"""Builds the single row of summary.jsonl from the marked episodes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from stillme.behavior.baseline import Baseline
from stillme.behavior.builds import compare_builds
from stillme.behavior.changes import changes, earlier_runs, previous_run
from stillme.behavior.depth import first_break, unbroken_shares
from stillme.behavior.plan import BehaviorPlan
from stillme.behavior.rates import rule_rates
from stillme.behavior.records.episodes import BehaviorResult, BehaviorRow
from stillme.behavior.records.summary import BehaviorSummary, CaseResult, RuleRate
from stillme.behavior.sample import sample
from stillme.behavior.verdict import (
    all_must_pass,
    case_result,
    decide,
    names,
    shortfall,
    tally,
    threshold_results,
)
from stillme.core.folder import Folder
from stillme.core.language import language_of
from stillme.core.records import JudgeStanding, Usage
from stillme.core.text import Language, digest
from stillme.errors import Exit
from stillme.judge import JudgeChoice, load_rubric
from stillme.judge.labelling import Labels

Rows = Mapping[str, Sequence[BehaviorRow]]
"""By case, every repeat that counts, whether it ran or not."""

_NO_JUDGE_NEEDED = JudgeStanding(decides=True, text="no case needs a judge")


def summarise(
    folder: Folder,
    plan: BehaviorPlan,
    rows: Rows,
    judge: JudgeChoice,
    usage: dict[str, Usage],
    baseline: Baseline | None,
    labels: Labels | None,
) -> BehaviorSummary:
    suite = plan.suite
    marks = {case.id: [row.judge_result for row in rows[case.id]] for case in suite.cases}
    cases = [
        case_result(suite, case, marks[case.id]).model_copy(
            update={"first_break": first_break(rows[case.id])}
        )
        for case in suite.cases
    ]
    needs = dict.fromkeys(
        (rubric, _language(row, plan.language))
        for case in suite.cases
        for rubric in sorted(suite.rubrics(case))
        for row in rows[case.id]
    )
    thresholds = threshold_results(suite, cases)
    broke_always = {name for name, own in marks.items() if any(mark.broke_any_always for mark in own)}
    at_stake = [case for case in cases if case.own_outcome == "passed" or case.case_id in broke_always]
    if any(case.own_outcome for case in at_stake) or decide(thresholds, cases)[0] != "blocked":
        thresholds += all_must_pass("[always]", "every reply must meet the suite's [always] rules", at_stake)
    regression = baseline.thresholds(cases) if baseline and baseline.blocks else []
    risks = sample(plan, judge, thresholds, {name for t in regression for name in t.case_ids or ()}, cases)
    thresholds += regression
    verdict, reason = decide(thresholds, cases)
    missed = ("lost", "open") if verdict == "released" else ("lost",)
    warnings = [shortfall(t, cases) for t in thresholds if t.effect == "warns" and t.state in missed]
    if verdict == "released":
        warnings += _excused(cases, marks)
    if unfinished := _unfinished(folder, rows):
        warnings.append(f"{unfinished} of the episodes had an error or were not reached; a rerun tries them")
    inconclusive = Exit.UNFINISHED if unfinished else Exit.CANNOT_RELEASE
    by_dimension = defaultdict(list)
    for result in cases:
        by_dimension[result.dimension_id].append(result.own)
    earlier = {str(baseline.path): baseline.summary} if baseline else earlier_runs(folder, suite.name, cases)
    rules = rule_rates(mark for own in marks.values() for mark in own)
    standing = judge.standing(*needs) if needs else _NO_JUDGE_NEEDED
    notes = [] if standing.decides else list(_unjudged(cases, rules))
    if labels:
        used = f"{len(labels.used)} of the {len(labels.examples)} labels in {labels.path}"
        notes.append(f"{used} fit a reply and rule of this run, and replace the judge's mark")
    builds = None
    if baseline and baseline.summary.judge_model == judge.name:
        builds = compare_builds(cases, baseline.summary.cases, "the baseline")
        notes += [f"this build {builds.text}"] if builds else []
    return BehaviorSummary(
        test_model=plan.test_model,
        judge_model=judge.name,
        rubrics=_rubric_hashes(plan),
        dialogue_turn=plan.dialogue_turn,
        suite=suite.name,
        target_version=plan.target_version,
        verdict=verdict,
        reason=reason,
        warnings=warnings,
        exit_code={"released": Exit.DONE, "blocked": Exit.BLOCKED, "inconclusive": inconclusive}[verdict],
        judge=standing,
        thresholds=thresholds,
        total=tally(case.outcome for case in cases),
        by_dimension={dimension: tally(outcomes) for dimension, outcomes in by_dimension.items()},
        rules=tuple(rules),
        notes=tuple(notes),
        against_baseline=builds,
        sample=risks if standing.decides else None,
        previous=previous_run(earlier),
        changes=changes(cases, judge.name, earlier),
        usage=usage,
        cases=cases,
        unbroken=tuple(unbroken_shares(mark for own in marks.values() for mark in own)),
    )


def _unjudged(cases: Sequence[CaseResult], rules: Sequence[RuleRate]) -> Iterator[str]:
    """What a run with no judge did find, and what it could not."""
    if left := [rate for rate in rules if rate.unmarked]:
        own = tally(case.own for case in cases)
        undecided = own.count - own.pass_count - own.fail_count
        places = sum(rate.unmarked for rate in left)
        yield (
            f"left unjudged: {len(left)} rule{'s' * (len(left) > 1)}, on {places} turns in all. "
            f"By their own rules and checks, {own.pass_count} of {own.count} cases passed, "
            f"{own.fail_count} failed, and {undecided} stayed undecided"
        )


def _excused(cases: Sequence[CaseResult], marks: Mapping[str, Sequence[BehaviorResult]]) -> Iterator[str]:
    """The failures that a release would otherwise hide."""
    if unsteady := [case for case in cases if case.outcome == "passed" and case.repeats.fail_count]:
        repeats = tally(mark.outcome for case in unsteady for mark in marks[case.case_id])
        yield f"{names(unsteady)} passed, but failed {repeats.fail_count} of {repeats.count} repeats"


def _language(row: BehaviorRow, default: Language) -> Language:
    replies = [t.content for t in row.dialogue_trace if t.role == "assistant" and not t.small_talk]
    return language_of(" ".join(replies)) if replies else default


def _rubric_hashes(plan: BehaviorPlan) -> dict[str, str]:
    rubrics = sorted({name for case in plan.suite.cases for name in plan.suite.rubrics(case)})
    shown = {"reply": ""} | ({"persona": ""} if plan.suite.judge_sees_persona else {})
    return {name: digest(load_rubric(name, plan.language).prompt(shown)) for name in rubrics}


def _unfinished(folder: Folder, rows: Rows) -> int:
    """The number of episodes that running both stages again would retry."""
    planned = set(folder.manifest().planned)
    return sum(
        row.judge_result.outcome in ("error", "not_run")
        and bool(row.dialogue_trace or row.meta.episode_id in planned)
        for own in rows.values()
        for row in own
    )
