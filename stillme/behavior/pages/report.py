"""The behavior report. Its script draws the cases, a page at a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from stillme.behavior.depth import worst_first
from stillme.behavior.excerpts import excerpt
from stillme.behavior.records.episodes import WORST_FIRST, BehaviorRow, CaseOutcome
from stillme.behavior.records.summary import BehaviorSummary, CaseResult, ThresholdResult, run_label
from stillme.behavior.show import RULE_HEADINGS, rule_rows
from stillme.core import filenames
from stillme.core.folder import Folder, Manifest
from stillme.core.jsonl import read_rows
from stillme.models.addresses import LOCAL, TESTED_MODEL
from stillme.web.page import render

ROOM_FOR_AN_OUTCOME = 3_000_000
"""In characters of dialogue."""
WEIGHTS = ("blocks", "may block", "tolerated", None)
MOST_DECIDING = 3


def behavior_page(folder: Folder, manifest: Manifest) -> str:
    (summary,) = read_rows(folder / filenames.SUMMARY, BehaviorSummary)
    rows: defaultdict[str, list[BehaviorRow]] = defaultdict(list)
    for row in _abridged(read_rows(folder / filenames.MERGED, BehaviorRow)):
        rows[row.meta.case_id].append(row)
    changes = {change.case_id: change.kind for change in summary.changes}
    weights = {case.case_id: _weight(case, summary.thresholds) for case in summary.cases}
    in_order = sorted(
        summary.cases,
        key=lambda case: (
            WORST_FIRST.index(case.outcome),
            WEIGHTS.index(weights[case.case_id]),
            not _is_unsteady(case),
            changes.get(case.case_id) != "regression",
        ),
    )
    cases = [
        {
            "result": case,
            "weight": weights[case.case_id],
            "unsteady": _is_unsteady(case),
            "change": changes.get(case.case_id),
            "plan": own[0].plan.model_dump(include={"input", "rule", "goal"}) if own else None,
            "repeats": list(map(_repeat, worst_first(own))),
        }
        for case in in_order
        for own in [rows[case.case_id]]
    ]
    deciding = [case for case in _deciding(summary, in_order) if rows[case.case_id]]
    return render(
        Path(__file__).parent,
        "behavior",
        ("tally.css", "plot.css", "behavior.css", "plot.js", "unbroken.js", "excerpt.js", "behavior.js"),
        manifest=manifest,
        summary=summary,
        cases=cases,
        deciding=len(deciding),
        excerpts=[
            (case.case_id, excerpt(rows[case.case_id], case.repeats.count))
            for case in deciding[:MOST_DECIDING]
        ],
        late_breaks=[case for case in in_order if case.first_break and case.first_break.turn > 1],
        run_label=run_label,
        rules=[RULE_HEADINGS, *rule_rows(summary)],
        doubtful=[case.case_id for case in summary.cases if case.doubtful],
        evaluated=datetime.now(UTC),
        addresses=[a.partition("#")[0] for a in manifest.addresses.get(TESTED_MODEL, []) if a != LOCAL],
        with_case_ids=lambda text: _with_case_ids(text, weights),
    )


def _deciding(summary: BehaviorSummary, cases: Sequence[CaseResult]) -> list[CaseResult]:
    """The cases that gave the verdict. For a release, they are the failures that it allows."""
    if summary.verdict == "released":
        return [case for case in cases if case.outcome == "failed"]
    state = "lost" if summary.verdict == "blocked" else "open"
    causes = ("failed",) if state == "lost" else ("error", "not_judged", "failed")
    missed = [t for t in summary.thresholds if t.effect == "blocks" and t.state == state]
    return [case for case in cases if any(t.covers(case) and t.outcome_of(case) in causes for t in missed)]


def _abridged(rows: Iterable[BehaviorRow]) -> Iterator[BehaviorRow]:
    """Once an outcome has had its room on the page, a conversation keeps only the turn at which it broke."""
    used = Counter[CaseOutcome]()
    for row in rows:
        mark = row.judge_result
        used[mark.outcome] += sum(len(turn.content) + 100 for turn in row.dialogue_trace)
        if used[mark.outcome] > ROOM_FOR_AN_OUTCOME:
            broke = [turn for turn in row.dialogue_trace if turn.turn == mark.broke_at]
            plan = row.plan.model_copy(update={"input": row.plan.input[-1:]})
            row = row.model_copy(update={"dialogue_trace": broke, "plan": plan})
        yield row


def _repeat(row: BehaviorRow) -> dict[str, object]:
    dialogue = row.dialogue_trace or row.partial_dialogue
    return {"number": row.meta.repeat + 1, "dialogue": dialogue, "mark": row.judge_result}


def _is_unsteady(case: CaseResult) -> bool:
    """Whether it passed although a repeat failed or has no mark."""
    return case.outcome == "passed" and case.repeats.pass_count < case.repeats.count


def _weight(case: CaseResult, thresholds: Sequence[ThresholdResult]) -> str | None:
    """What a failure does to the verdict."""
    if case.outcome != "failed":
        return None
    states = {t.state for t in thresholds if t.effect == "blocks" and t.covers(case)}
    return "blocks" if "lost" in states else "may block" if "open" in states else "tolerated"


def _with_case_ids(text: str, ids: Collection[str]) -> Iterator[tuple[str, bool]]:
    """The parts of a verdict's reason, and whether each is a case id. A count is not taken for an id."""
    named = "|".join(re.escape(name) for name in sorted(ids, key=len, reverse=True) if name in text)
    pattern = rf"(?:(?<=, )|(?<=but )|(?<=and ))({named})(?=, | (?!cases|passed))"
    for place, part in enumerate(re.split(pattern, text) if named else [text]):
        yield part, place % 2 == 1
