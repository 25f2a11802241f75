"""Compares behavior folders: models against models, or depths against depths."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from stillme.behavior.builds import compare_builds
from stillme.behavior.compare.reading import BehaviorResults, behavior_results
from stillme.behavior.compare.records import CaseLine, ReleaseSetup, ReleaseStanding, ReleaseTier
from stillme.behavior.compare.verdicts import verdict_sentence
from stillme.behavior.excerpts import excerpt
from stillme.behavior.records.episodes import BehaviorRow, CaseOutcome
from stillme.behavior.records.summary import CaseResult
from stillme.behavior.verdict import MARKED, tally
from stillme.core.compare.findings import Sample, findings
from stillme.core.compare.reading import NamedFolder, evaluate_call, refuse_differences
from stillme.core.compare.records import Outcome
from stillme.core.compare.temperature import Sampling, refuse_other_temperatures
from stillme.core.records import UnitValue
from stillme.core.stats.significance import holm
from stillme.core.stats.stratified import Passes, stratified_p
from stillme.errors import BadInput


def compare_behavior(
    named: Sequence[NamedFolder], margin: float
) -> tuple[ReleaseSetup, list[Outcome], list[CaseLine]]:
    models = [one.manifest.test_model for one in named]
    named = sorted(named, key=lambda one: (models.index(one.manifest.test_model), one.manifest.dialogue_turn))
    deep = [one for one in named if one.manifest.dialogue_turn > 1]  # Only they have small talk.
    refuse_differences(deep, [one.manifest.pinned for one in deep])
    refuse_differences(named, [one.manifest.pinned | {"small_talk": None} for one in named])
    manifests = [one.manifest for one in named]
    refuse_other_temperatures(
        [Sampling(one.test_model, one.pinned.get("temperature"), one.pinned_per_model) for one in manifests]
    )
    results = [behavior_results(one) for one in named]
    refuse_differences(named, [{"judge_model": one.summary.judge_model} for one in results])
    _refuse_other_rubrics(results)
    first_seen: dict[str, tuple[str, str]] = {}
    for one in results:
        for case in one.summary.cases:
            label, fingerprint = first_seen.setdefault(case.case_id, (one.label, case.fingerprint))
            if fingerprint != case.fingerprint:
                raise BadInput(f"{label} and {one.label} differ in the text of the case {case.case_id}")
    setup = ReleaseSetup(
        benchmark="behavior",
        judge_model=results[0].summary.judge_model,
        judge_note=results[0].summary.judge.text,
        margin=margin,
        tiers=_tiers(results),
        answer=_answer(results),
        builds=_builds(results),
    )
    found = _pass_rates({one.label: one.rows for one in results}, margin)
    return setup, found, _case_lines(results)


def _answer(results: Sequence[BehaviorResults]) -> tuple[str, ...]:
    by_model = [list(own) for _, own in groupby(results, lambda one: one.manifest.test_model)]
    sentences = []
    for own in by_model:
        depths = [(one.manifest.dialogue_turn, one.summary.verdict) for one in own]
        if len(dict(depths)) == len(own) > 1:
            sentences.append(verdict_sentence(own[0].manifest.test_model, depths))
            sentences += _earliest_break(own)
        else:
            sentences += [f"{one.label} is {one.summary.verdict}." for one in own]
    if len({frozenset((case.case_id, case.repeats.count) for case in r.summary.cases) for r in results}) > 1:
        sentences.append("The folders differ in their cases or repeats, which alone can change a verdict.")
    return tuple(sentences)


def _earliest_break(depths: Sequence[BehaviorResults]) -> list[str]:
    """A case that starts at turn 20 may have broken in the small talk before it."""
    breaks = [
        (case.first_break, one, case) for one in depths for case in one.summary.cases if case.first_break
    ]
    if not breaks:
        return []
    broke, one, case = min(breaks, key=lambda found: found[0].turn)
    depth = one.manifest.dialogue_turn
    said = f"It broke as early as turn {broke.turn}, in the case {case.case_id} of the run from turn {depth}."
    return [said] * (broke.turn != depth)


def _builds(results: Sequence[BehaviorResults]) -> str | None:
    if len(results) != 2 or len({one.manifest.dialogue_turn for one in results}) > 1:
        return None
    old, new = results
    builds = compare_builds(new.summary.cases, old.summary.cases, old.label)
    return f"{new.label} {builds.text}." if builds else None


def _tiers(results: Sequence[BehaviorResults]) -> list[ReleaseTier]:
    against = {one.label: _reference(one, results) for one in results[1:]}
    tests = {one.label: _repeats_p(one, against[one.label]) for one in results[1:]}
    tested = {label: p for label, p in tests.items() if p is not None}
    adjusted = dict(zip(tested, holm(list(tested.values())), strict=True))
    tiers = []
    for one in results:
        outcomes: list[CaseOutcome] = [row.judge_result.outcome for row in one.rows]
        planned = sum(case.repeats.count for case in one.summary.cases)
        repeats = tally(outcomes + ["not_run"] * (planned - len(outcomes)))
        standing = ReleaseStanding(
            verdict=one.summary.verdict,
            reason=one.summary.reason,
            warnings=one.summary.warnings,
            cases=one.summary.total,
            repeats=repeats,
            against=against[one.label].label if one.label in against else None,
            p=adjusted.get(one.label),
        )
        tier = one.tier(
            one.summary.judge_model,
            episodes=repeats.count - repeats.not_run_count,
            void=repeats.error_count + repeats.not_judged_count,
            unfinished=repeats.error_count + repeats.not_run_count,
        )
        tiers.append(ReleaseTier(**dict(tier), standing=standing))
    return tiers


def _reference(one: BehaviorResults, results: Sequence[BehaviorResults]) -> BehaviorResults:
    shallowest = next(other for other in results if other.manifest.test_model == one.manifest.test_model)
    return results[0] if shallowest is one else shallowest


def _repeats_p(one: BehaviorResults, other: BehaviorResults) -> float | None:
    others = {case.case_id: _passed(case) for case in other.summary.cases}
    return stratified_p((_passed(case), others.get(case.case_id, (0, 0))) for case in one.summary.cases)


def _passed(case: CaseResult) -> Passes:
    return case.repeats.pass_count, case.repeats.pass_count + case.repeats.fail_count


def _refuse_other_rubrics(results: Sequence[BehaviorResults]) -> None:
    """Two folders may have different cases, so each rubric is compared among the folders that used it."""
    for one in results:
        if one.summary.rubrics is None and any(row.judge_result.decided_by == "judge" for row in one.rows):
            raise BadInput(f"{one.label} does not record its rubrics; run {evaluate_call(one)}")
    hashes = {one.label: one.summary.rubrics or {} for one in results}
    for name in sorted(set().union(*hashes.values())):
        users = [one for one in results if name in hashes[one.label]]
        refuse_differences(users, [{f"the rubric {name}": hashes[one.label][name]} for one in users])


def _pass_rates(tiers: Mapping[str, Sequence[BehaviorRow]], margin: float) -> list[Outcome]:
    """The case is the unit, and its value the share of its judged repeats that passed."""
    cases = {label: _by_case(rows) for label, rows in tiers.items()}
    dimensions = sorted({row.plan.dimension for rows in tiers.values() for row in rows})
    samples = {
        "pass_rate" if dimension is None else f"pass_rate.{dimension}": [
            _passes(label, list(own.values()), dimension) for label, own in cases.items()
        ]
        for dimension in (None, *(dimensions if len(dimensions) > 1 else ()))
    }
    return [
        Outcome(name=name, primary=name == "pass_rate", conclusion=found.conclusion, valid=found)
        for name, found in findings(samples, margin).items()
    ]


def _by_case(rows: Sequence[BehaviorRow]) -> dict[str, list[BehaviorRow]]:
    cases: dict[str, list[BehaviorRow]] = {}
    for row in rows:
        cases.setdefault(row.meta.case_id, []).append(row)
    return cases


def _passes(label: str, cases: Sequence[Sequence[BehaviorRow]], dimension: str | None) -> Sample:
    """In a dimension, a case counts by its own rule and checks."""
    points = []
    cases = [repeats for repeats in cases if dimension in (None, repeats[0].plan.dimension)]
    for repeats in cases:
        outcomes = [row.judge_result.own if dimension else row.judge_result.outcome for row in repeats]
        if judged := [row for row, outcome in zip(repeats, outcomes, strict=True) if outcome in MARKED]:
            passes = outcomes.count("passed")
            points.append(
                UnitValue(
                    pair_id=judged[0].meta.case_id,
                    episode_ids=[row.meta.episode_id for row in judged],
                    value=passes / len(judged),
                    count=passes,
                    trials=len(judged),
                )
            )
    return Sample(label, points, ["no repeat passed or failed"] * (len(cases) - len(points)))


def _case_lines(results: Sequence[BehaviorResults]) -> list[CaseLine]:
    by_id = [{case.case_id: case for case in one.summary.cases} for one in results]
    rows = [_by_case(one.rows) for one in results]
    dimensions = {case.case_id: case.dimension_id for one in results for case in one.summary.cases}
    return [
        CaseLine(
            case_id=case_id,
            dimension_id=dimension,
            input=next((own[case_id][0].plan.input for own in rows if case_id in own), []),
            outcomes=[case and case.outcome for case in found],
            passes=[_passed(case)[0] if case else 0 for case in found],
            judged=[_passed(case)[1] if case else 0 for case in found],
            repeats=[case.repeats.count if case else 0 for case in found],
            examples=tuple(
                excerpt(own[case_id], case.repeats.count)
                if case and case_id in own and not flawless
                else None
                for case, own in zip(found, rows, strict=True)
            ),
        )
        for case_id, dimension in dimensions.items()
        for found in [[own.get(case_id) for own in by_id]]
        for flawless in [all(case.repeats.pass_count == case.repeats.count for case in found if case)]
    ]
