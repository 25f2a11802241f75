"""Evaluates a behavior folder: marks its episodes, and writes the scores, the verdict and the bug log."""

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from stillme.behavior.baseline import Baseline
from stillme.behavior.bug_log import log_bugs
from stillme.behavior.dialogue import reply_seconds, single_calls
from stillme.behavior.interrupted import read_interrupted
from stillme.behavior.markdown import summary_markdown
from stillme.behavior.marks import Marker, unknown
from stillme.behavior.plan import BehaviorPlan, folder_flags, read_failures
from stillme.behavior.questions import Questioner
from stillme.behavior.records.episodes import BehaviorRow, BehaviorScore, BehaviorTrace
from stillme.behavior.records.summary import BehaviorSummary
from stillme.behavior.show import describe
from stillme.behavior.summary import Rows, summarise
from stillme.behavior.targets.model import truncated_episodes
from stillme.core import filenames
from stillme.core.chat import Call
from stillme.core.console import command, progress, say
from stillme.core.folder import Folder
from stillme.core.jsonl import read_rows, write_rows, write_text
from stillme.core.records import Price, Usage
from stillme.core.tasks import each
from stillme.errors import Exit
from stillme.judge import JudgeChoice, load_rubric, open_judge
from stillme.judge.labelling import Labels
from stillme.models.budget import Budget, unused_usage
from stillme.models.calls import usage_by_purpose


def evaluate_behavior(
    folder: Folder,
    judge: JudgeChoice,
    at_once: int,
    judge_flags: Mapping[str, object],
    baseline: Baseline | None = None,
    labels: Labels | None = None,
) -> Exit:
    """`judge_flags` go into the commands in BUG_LOG.md."""
    prices, plan = folder.manifest().prices, BehaviorPlan.of(folder)
    plan.refuse_edited_sources()
    traces, left_out = _current_traces(folder, plan)
    say(f"behavior: {len(traces)} episodes of the suite {plan.suite.name}, judged by {judge}")
    rows, judge_usage = asyncio.run(_mark_all(folder, plan, traces, judge, at_once, labels))
    usage = _usage(folder, plan, prices) | {"judge": judge_usage}
    usage |= unused_usage(folder / filenames.UNUSED_CALLS, {**prices, judge.name: judge.price})
    summary = summarise(folder, plan, rows, judge, usage, baseline, labels)

    written = [
        row.model_copy(update={"judge_result": row.judge_result.in_words(row.meta.case_id)})
        for own in rows.values()
        for row in own
        if row.judge_result.outcome != "not_run"
    ]
    written.sort(key=lambda row: row.meta.episode_id)
    scores = (
        BehaviorScore(meta=r.meta, judge_model=judge.name, judge_result=r.judge_result) for r in written
    )
    (folder / filenames.SUMMARY).unlink(missing_ok=True)  # It must not outlast the rows it sums up.
    write_rows(folder / filenames.SCORES, scores)
    write_rows(folder / filenames.MERGED, written)
    if summary.verdict == "blocked":
        _log_bugs(folder, plan, summary, rows, judge_flags)
    write_text(folder / filenames.SUMMARY_MARKDOWN, summary_markdown(summary))
    write_rows(folder / filenames.SUMMARY, [summary])

    if left_out:
        say(f"left out: {left_out} rows of cases that have since been edited or removed")
    say(f"\n{describe(summary)}\n")
    if summary.verdict == "blocked":
        say(f"the failing cases are in {folder / filenames.BUG_LOG}")
    return Exit(summary.exit_code)


def _current_traces(folder: Folder, plan: BehaviorPlan) -> tuple[list[BehaviorTrace], int]:
    """The rows whose case is unchanged, and the number of rows whose case was edited or removed."""
    cases = {case.id: case for case in plan.suite.cases}
    current, left_out = {}, set()
    for trace in read_rows(folder / filenames.TRACES, BehaviorTrace):
        if (case := cases.get(trace.meta.case_id)) and dict(trace.plan) == dict(case):
            current[trace.meta.episode_id] = trace.model_copy(update={"plan": case})  # One copy in memory.
        else:
            left_out.add(trace.meta.episode_id)
    return list(current.values()), len(left_out)


async def _mark_all(
    folder: Folder,
    plan: BehaviorPlan,
    traces: Sequence[BehaviorTrace],
    choice: JudgeChoice,
    at_once: int,
    labels: Labels | None,
) -> tuple[Rows, Usage]:
    rubrics = {name: load_rubric(name, plan.language) for name in ("D1", "rule")}
    if plan.asks_once:
        rubrics = {name: replace(rubric, rewordings=()) for name, rubric in rubrics.items()}
    seconds = reply_seconds(read_rows(folder / filenames.CALLS, Call))
    truncated = truncated_episodes(read_rows(folder / filenames.CALLS, Call), traces)
    interrupted = read_interrupted(folder / filenames.INTERRUPTED, traces)
    marked: list[BehaviorRow] = []

    async def add(trace: BehaviorTrace) -> None:
        if cause := truncated.get(trace.meta.episode_id):
            result = unknown("not_judged", cause)
        else:
            result = await marker.mark(
                trace.plan, trace.dialogue_trace, seconds.get(trace.meta.episode_id, {})
            )
        if result.own == "passed" and plan.lacks_a_user(trace.plan):
            cause = "no model played the user, so the goal was not pursued; name one with --generate_model"
            unmet = {"passed": None, "outcome": "not_judged", "reason": cause}
            result = result.model_copy(update=unmet if result.passed else {"own_outcome": "not_judged"})
        marked.append(BehaviorRow(**dict(trace), judge_result=result))
        bar.update()

    async def with_interrupted(row: BehaviorRow) -> BehaviorRow:
        """What was said before a call failed can fail the episode, whatever a later try said."""
        earlier = interrupted.get(row.meta.episode_id, {}).values()
        for dialogue in filter(None, [*earlier, row.partial_dialogue]):
            mark = await marker.mark_interrupted(row.plan, dialogue)
            if mark.passed is False and not row.judge_result.broke_any_always:
                if mark.own != "failed":  # The beginning of a conversation cannot pass its case.
                    mark = mark.model_copy(update={"own_outcome": row.judge_result.own})
                row = BehaviorRow(meta=row.meta, plan=row.plan, dialogue_trace=dialogue, judge_result=mark)
            elif mark.outcome == "error" and row.judge_result.passed:
                row = row.model_copy(update={"judge_result": mark})
        return row

    budget = Budget(log=folder / filenames.UNUSED_CALLS)
    async with open_judge(choice, folder / filenames.JUDGMENTS, budget) as judge:
        persona = plan.suite.persona if plan.suite.judge_sees_persona else None
        marker = Marker(plan.suite, Questioner(judge, rubrics, persona, labels, not plan.asks_once))
        with progress(len(traces), "episode") as bar:
            await each(traces, add, at_once)
        rows = _with_missing(folder, plan, marked)
        return {case: [await with_interrupted(row) for row in rows[case]] for case in rows}, judge.usage()


def _with_missing(folder: Folder, plan: BehaviorPlan, marked: Sequence[BehaviorRow]) -> Rows:
    """Add an unknown result for each missing repeat. Extra repeats from earlier runs still count."""
    failures = read_failures(folder / filenames.FAILURES)
    rows: defaultdict[str, dict[int, BehaviorRow]] = defaultdict(dict)
    for row in marked:
        rows[row.meta.case_id][row.meta.repeat] = row
    for case in plan.suite.cases:
        for episode in plan.episodes(case):
            if episode.meta.repeat not in rows[case.id]:
                if failure := failures.get(episode.meta.episode_id):
                    result = unknown("not_judged" if failure.final else "error", failure.cause)
                else:
                    result = unknown("not_run", "it has not run")
                said = list(failure.partial_dialogue) if failure else []
                row = BehaviorRow(
                    meta=episode.meta,
                    plan=case,
                    dialogue_trace=[],
                    judge_result=result,
                    partial_dialogue=said,
                )
                rows[case.id][episode.meta.repeat] = row
    return {case_id: [own[repeat] for repeat in sorted(own)] for case_id, own in rows.items()}


def _usage(folder: Folder, plan: BehaviorPlan, prices: Mapping[str, Price]) -> dict[str, Usage]:
    calls = (one for call in read_rows(folder / filenames.CALLS, Call) for one in single_calls(call))
    return usage_by_purpose(
        calls, {"reply": prices.get(plan.test_model), "user": prices.get(plan.generate_model or "")}
    )


def _log_bugs(
    folder: Folder,
    plan: BehaviorPlan,
    summary: BehaviorSummary,
    rows: Rows,
    judge_flags: Mapping[str, object],
) -> None:
    evaluate = command("evaluate.py", **folder_flags(folder), judge_model=summary.judge_model, **judge_flags)
    bugs = [
        (
            rows[case.case_id],
            plan.case_commands.get(case.case_id)
            or f"{plan.command} {shlex.quote(f'--only={case.case_id}')}\n{evaluate}",
        )
        for case in summary.cases
        if case.outcome == "failed"
    ]
    log_bugs(folder / filenames.BUG_LOG, bugs, plan.target_version)
