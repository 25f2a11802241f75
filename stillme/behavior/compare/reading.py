"""Reads an evaluated behavior folder, for a comparison or an export."""

from collections import defaultdict
from dataclasses import replace

from stillme.behavior.interrupted import Heard
from stillme.behavior.marks import unknown
from stillme.behavior.records.episodes import BehaviorRow, BehaviorTrace, CaseOutcome
from stillme.behavior.records.summary import BehaviorSummary
from stillme.behavior.verdict import state, tally
from stillme.core import filenames
from stillme.core.compare.reading import NamedFolder, Results, read_results
from stillme.core.jsonl import read_rows
from stillme.core.upgrade import gave_untrusted_marks
from stillme.judge.judge import NEEDS_A_JUDGE

BehaviorResults = Results[BehaviorRow, BehaviorSummary]


def behavior_results(one: NamedFolder) -> BehaviorResults:
    """The row of an episode with a try that did not finish may show that try, and not its trace."""
    interrupted = {row.episode_id for row in read_rows(one.folder / filenames.INTERRUPTED, Heard)}
    planned = set(one.manifest.planned) - interrupted
    traces = read_rows(one.folder / filenames.TRACES, BehaviorTrace)
    current = (trace for trace in traces if trace.meta.episode_id in planned)
    found = read_results(one, BehaviorRow, BehaviorSummary, current)
    return _trusted_only(found) if gave_untrusted_marks(found.summary.judge.text) else found


def _trusted_only(found: BehaviorResults) -> BehaviorResults:
    """Which of the rows' marks were trusted shows only in the summary's cases."""
    by_case, rows, cases = defaultdict(list), [], []
    for row in found.rows:
        by_case[row.meta.case_id].append(row)
    for case in found.summary.cases:
        own = by_case[case.case_id]
        checked = [_without_judge(row) for row in own]
        outcomes: list[CaseOutcome] = [row.judge_result.outcome for row in checked]
        outcomes += ["not_run"] * (case.repeats.count - len(own))
        # A judge may decide some rubrics and not others. It decided a case that binds without its checks.
        is_trusted = case.binding and state(outcomes, case.needed) == "open"
        rows += own if is_trusted else checked
        cases.append(case if is_trusted else case.model_copy(update={"repeats": tally(outcomes)}))
    summary = found.summary.model_copy(update={"cases": cases, "total": tally(c.outcome for c in cases)})
    return replace(found, rows=rows, summary=summary)


def _without_judge(row: BehaviorRow) -> BehaviorRow:
    if row.judge_result.decided_by != "judge":
        return row
    return row.model_copy(update={"judge_result": unknown("not_judged", NEEDS_A_JUDGE)})
