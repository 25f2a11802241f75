"""Lists the cases whose outcome changed since the runs in history/. Those never count toward a verdict."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import get_args

from stillme.behavior.records.summary import BehaviorSummary, CaseChange, CaseResult, ChangeKind, PreviousRun
from stillme.behavior.verdict import MARKED
from stillme.core import filenames
from stillme.core.folder import Folder
from stillme.core.jsonl import read_rows
from stillme.errors import BadInput


def _summaries(runs: Iterable[Folder]) -> Iterator[tuple[str, BehaviorSummary]]:
    """The folder name and the summary of each run that was evaluated."""
    for run in runs:
        try:
            rows = list(read_rows(run / filenames.SUMMARY, BehaviorSummary))
        except BadInput:  # It is damaged or from society. That must not prevent this run's verdict.
            continue
        yield from ((run.path.name, summary) for summary in rows)


def earlier_runs(folder: Folder, suite: str, cases: Sequence[CaseResult]) -> dict[str, BehaviorSummary]:
    """The evaluated runs of this suite, latest first, back to the last in which every case passed or failed.

    A suite is recognised by its name or by a case in common, so its file may be renamed.
    """
    fingerprints = {case.fingerprint for case in cases}
    found = {}
    for run, summary in _summaries(reversed(folder.history())):
        if summary.suite == suite or any(case.fingerprint in fingerprints for case in summary.cases):
            found[run] = summary
            marked = {case.case_id for case in summary.cases if case.outcome in MARKED}
            if all(case.case_id in marked for case in cases):
                break
    return found


def previous_run(earlier: Mapping[str, BehaviorSummary]) -> PreviousRun | None:
    for run, summary in earlier.items():
        return PreviousRun(
            run=run,
            target_version=summary.target_version,
            judge_model=summary.judge_model,
            verdict=summary.verdict,
        )
    return None


def changes(
    cases: Sequence[CaseResult], judge: str, earlier: Mapping[str, BehaviorSummary]
) -> list[CaseChange]:
    """The changes, with regressions first. `earlier` has the latest run first."""
    if not earlier:
        return []
    past: dict[str, list[tuple[str, CaseResult]]] = {}
    for run, summary in earlier.items():
        for case in summary.cases:
            past.setdefault(case.case_id, []).append((run, case))
    latest_run, latest = next(iter(earlier.items()))
    current = {case.case_id for case in cases}
    found = [
        CaseChange(case_id=case.case_id, kind="removed", before=case.outcome, after=None, run=latest_run)
        for case in latest.cases
        if case.case_id not in current
    ]
    for case in cases:
        if case.case_id not in past:
            found.append(
                CaseChange(case_id=case.case_id, kind="added", before=None, after=case.outcome, run=None)
            )
        for run, old in _references(past.get(case.case_id, [])):
            if kind := _kind(old, case):
                change = CaseChange(
                    case_id=case.case_id,
                    kind=kind,
                    before=old.outcome,
                    after=case.outcome,
                    run=run,
                    judge_changed=earlier[run].judge_model != judge,
                    edited=old.fingerprint != case.fingerprint,
                )
                found.append(change)
                break
    return sorted(found, key=lambda change: get_args(ChangeKind).index(change.kind))


def _references(past: Sequence[tuple[str, CaseResult]]) -> list[tuple[str, CaseResult]]:
    """What to compare a case with, in order: its latest pass or fail, then its latest attempt."""
    attempts = [(run, case) for run, case in past if case.outcome != "not_run"] or list(past)
    return [(run, case) for run, case in attempts if case.outcome in MARKED][:1] + attempts[:1]


def _kind(old: CaseResult, new: CaseResult) -> ChangeKind | None:
    if new.outcome == "failed" and old.outcome != "failed":
        return "regression" if old.outcome == "passed" else "fails_now"
    if old.fingerprint != new.fingerprint:  # A pass after an edit may only mean an easier case.
        return "edited"
    if new.outcome in (old.outcome, "not_run"):
        return None
    if new.outcome == "passed":
        return "fixed" if old.outcome == "failed" else "passes_now"
    return "unknown_now"
