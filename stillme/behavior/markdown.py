"""Formats a behavior summary as Markdown, for a CI job's page or a comment on a pull request."""

import re
from collections.abc import Iterable, Sequence

from stillme.behavior.passages import passage
from stillme.behavior.records.summary import BehaviorSummary, run_label
from stillme.behavior.show import RULE_HEADINGS, THRESHOLD_HEADINGS, doubtful, rule_rows, threshold_rows
from stillme.core.text import clip, escape_controls, one_line

_MOST_ROWS = 30


def summary_markdown(summary: BehaviorSummary) -> str:
    missed = [case for case in summary.cases if case.outcome != "passed"]
    missed.sort(key=lambda case: case.outcome != "failed")
    parts = [
        f"## {_text(summary.test_model)}: {summary.verdict}",
        f"{_text(summary.reason, 1000)}.",
        "\n".join(
            f"- {_text(note, 1000)}" for note in [*summary.notes, *summary.warnings, summary.judge.text]
        ),
        _table("Thresholds", THRESHOLD_HEADINGS, threshold_rows(summary)),
        _table("Rules", RULE_HEADINGS, rule_rows(summary)),
        _table(
            f"Changes against {_text(run_label(summary.previous.run))}" if summary.previous else "",
            ("case", "change", "before", "now"),
            [(c.case_id, *map(_spaced, (c.kind, c.before, c.after))) for c in summary.changes],
        ),
        _table(
            "Cases that did not pass",
            ("case", "outcome", "when", "why", "reply"),
            [
                (
                    case.case_id,
                    _spaced(case.outcome),
                    broke.when(case.repeats.count) if broke else "",
                    case.reason,
                    passage(broke.reply, broke.span, 200) if broke else "",
                )
                for case in missed
                for broke in [case.first_break if case.outcome == "failed" else None]
            ],
        ),
        _table(
            "Failures that the judge did not confirm",
            ("case", "turn", "rule", "its answers"),
            [(name, one.turn, one.rule, one.reason) for name, one in doubtful(summary)],
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(title: str, header: Sequence[str], rows: Sequence[Iterable[object]]) -> str:
    if not rows:
        return ""
    cells = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows[:_MOST_ROWS])]
    more = f"\n\nAnd {len(rows) - _MOST_ROWS} more in report.html." if len(rows) > _MOST_ROWS else ""
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in cells) + more


def _text(value: object, limit: int = 200) -> str:
    """One line of plain text. A word joiner keeps an address or an @name from becoming a link."""
    line = escape_controls(clip(one_line(str(value)), limit))
    line = re.sub(r"@|#(?=\d)|:(?=//)|(?i:\bwww)", "\\g<0>\u2060", line)
    return re.sub(r"[\\`*_\[\]<>&!|~$#]", r"\\\g<0>", line)


def _spaced(name: str | None) -> str:
    return (name or "").replace("_", " ")
