"""Finds the evaluated run that --baseline names, against which this run's changes are listed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stillme.behavior.plan import BehaviorPlan
from stillme.behavior.records.summary import BehaviorSummary, CaseResult, ThresholdResult
from stillme.behavior.verdict import MARKED, all_must_pass
from stillme.core import filenames
from stillme.core.folder import Folder
from stillme.core.jsonl import read_rows
from stillme.errors import BadInput


@dataclass(frozen=True)
class Baseline:
    path: Path
    summary: BehaviorSummary
    blocks: bool
    """Whether a regression blocks the release."""

    def thresholds(self, cases: Sequence[CaseResult]) -> list[ThresholdResult]:
        """What passed there must pass. Where it has no mark, only a pass shows that nothing regressed."""
        unmarked = {case.case_id: case.outcome for case in self.summary.cases if case.outcome not in MARKED}
        unclear = [
            case.model_copy(update={"outcome": "not_judged"}) if case.outcome == "failed" else case
            for case in cases
            if case.case_id in unmarked
            and case.outcome != "passed"
            and not case.outcome == unmarked[case.case_id] == "not_judged"
        ]
        passed = {case.case_id for case in self.summary.cases if case.outcome == "passed"}
        held = [case for case in cases if case.case_id in passed]
        return [
            *all_must_pass("no regression", "every case that passed in the baseline must pass", held),
            *all_must_pass(
                "no regression where the baseline has no mark",
                "a case with no mark in the baseline must pass",
                unclear,
            ),
        ]


def find_baseline(path: Path | None, fail_on_regression: bool, folder: Folder) -> Baseline | None:
    """`path` is an experiment folder, a model's folder or an output root."""
    if path is None:
        if fail_on_regression:
            raise BadInput("--fail_on_regression needs --baseline FOLDER, such as the results of main")
        return None
    depth, model = folder.path.name, folder.path.parent.name
    places = (path, path / depth, path / model / depth)
    found = next((place for place in places if (place / filenames.SUMMARY).is_file()), None)
    if found is None:
        raise BadInput(f"--baseline {path} holds no evaluated run of {model}/{depth}")
    if found.samefile(folder.path):
        raise BadInput(f"--baseline {path} is this run itself; name a copy of an earlier one")
    summary = next(read_rows(found / filenames.SUMMARY, BehaviorSummary), None)
    ids = {case.id for case in BehaviorPlan.of(folder).suite.cases}
    if summary is None or not any(case.case_id in ids and case.outcome in MARKED for case in summary.cases):
        raise BadInput(f"--baseline {path} has a mark for none of this suite's cases")
    return Baseline(found, summary, fail_on_regression)
