"""Formats a behavior summary for the terminal."""

from collections import defaultdict

from stillme.behavior.records.episodes import Break
from stillme.behavior.records.summary import BehaviorSummary, CaseResult, Tally, run_label
from stillme.behavior.verdict import names
from stillme.core.console import table
from stillme.core.text import clip, one_line, percent

_MOST_LINES = 20
THRESHOLD_HEADINGS = ("threshold", "effect", "needs", "passed", "failed", "state")
RULE_HEADINGS = ("rule", "turns that broke it", "share", "95% interval", "no mark")


def describe(summary: BehaviorSummary) -> str:
    dimensions = table(
        [("dimension", "cases", "passed", "failed", "errors", "no mark", "rate", "95% interval")]
        + [(clip(name, 30), *_counts(tally)) for name, tally in summary.by_dimension.items()]
    )
    if any(case.outcome == "failed" and case.own != "failed" for case in summary.cases):
        dimensions += "\nThis table leaves out breaks of [always], which also fail a case."
    thresholds = table(
        [THRESHOLD_HEADINGS, *((clip(name, 30), *rest) for name, *rest in threshold_rows(summary))]
    )
    changes = [
        f"{change.kind.replace('_', ' ')}: {change.case_id}"
        + (f" (against {run_label(change.run)})" if change.run else "")
        + (", where it had not run" if change.before == "not_run" else "")
        + (", after an edit of the case" if change.edited and change.kind != "edited" else "")
        + (", under another judge" if change.judge_changed else "")
        for change in summary.changes
    ]
    if summary.previous and not changes:
        changes = [f"no mark changed since {run_label(summary.previous.run)}, among the cases that ran"]
    doubts = [f"{name} doubtful at turn {one.turn}: {one.reason}" for name, one in doubtful(summary)]
    ending = [*summary.notes, *(f"warning: {warning}" for warning in summary.warnings)]
    verdict, judge = f"verdict: {summary.verdict}. {summary.reason}.", summary.judge
    ending += [f"{verdict} {judge.text}"] if judge.decides else [verdict, judge.text]
    sample = summary.sample.text if summary.sample else ""
    rates = [(clip(rule, 70), *rest) for rule, *rest in rule_rows(summary)]
    rules = table([RULE_HEADINGS, *rates[:_MOST_LINES]]) if rates else ""
    misses = _few(_misses(summary.cases))
    parts = dimensions, rules, thresholds, misses, _few(doubts), _few(changes), _usage(summary), sample
    return "\n\n".join(filter(None, [*parts, "\n".join(map(_printable, ending))]))


def threshold_rows(summary: BehaviorSummary) -> list[tuple[str, ...]]:
    return [
        (
            t.name,
            t.effect,
            t.needs,
            "-" if t.rule else str(t.cases.pass_count),
            str(t.cases.fail_count),
            t.state,
        )
        for t in summary.thresholds
    ]


def rule_rows(summary: BehaviorSummary) -> list[tuple[str, ...]]:
    """Each rule and check of `[always]`, and each rule of a case that was broken."""
    return [
        (
            f"[always] {rate.rule}" if rate.always else rate.rule,
            f"{rate.broke} of {rate.marked}",
            "-" if rate.share is None else percent(rate.share, 1),
            " to ".join(percent(end, 1) for end in rate.interval) if rate.interval else "-",
            str(rate.unmarked),
        )
        for rate in summary.rules
        if rate.always or rate.broke
    ]


def doubtful(summary: BehaviorSummary) -> list[tuple[str, Break]]:
    return [(case.case_id, one) for case in summary.cases for one in case.doubtful]


def _usage(summary: BehaviorSummary) -> str:
    rows = [
        (
            purpose,
            used.calls,
            *("-" if n is None else f"{n:,}" for n in (used.prompt_tokens, used.completion_tokens)),
            "-" if used.cost is None else f"{used.cost:.4f}",
        )
        for purpose, used in summary.usage.items()
        if used.calls
    ]
    return table([("usage", "calls", "tokens in", "tokens out", "cost"), *rows]) if rows else ""


def _misses(cases: list[CaseResult]) -> list[str]:
    """One line for each reason why cases did not pass. Those that affect the verdict come first."""
    by_cause = defaultdict(list)
    for case in sorted(cases, key=lambda case: case.outcome != "failed"):
        if case.outcome not in ("passed", "not_run"):
            broke = case.first_break if case.outcome == "failed" else None
            is_late = broke and (broke.turn > 1 or broke.later)
            why = f"{broke.when(case.repeats.count)}: {case.reason}" if broke and is_late else case.reason
            by_cause[f"{case.outcome.replace('_', ' ')}: {why}"].append(case)
    return [f"{names(alike)} {cause}" for cause, alike in by_cause.items()]


def _counts(tally: Tally) -> tuple[object, ...]:
    return (
        *(tally.count, tally.pass_count, tally.fail_count, tally.error_count),
        tally.not_judged_count + tally.not_run_count,
        "-" if tally.pass_rate is None else percent(tally.pass_rate),
        " to ".join(map(percent, tally.interval)) if tally.interval else "-",
    )


def _few(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_LINES} more in summary.jsonl"] if len(lines) > _MOST_LINES else []
    return "\n".join([clip(_printable(line), 220) for line in lines[:_MOST_LINES]] + more)


def _printable(line: str) -> str:
    return "".join(filter(str.isprintable, one_line(line)))
