"""Appends the failing cases of a blocked run to BUG_LOG.md. Notes that people add to it are kept."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from stillme.behavior.depth import first_break, worst_first
from stillme.behavior.records.episodes import BehaviorRow
from stillme.core.jsonl import replacing
from stillme.core.text import clean, digest, escape_controls, one_line


def log_bugs(path: Path, bugs: Sequence[tuple[Sequence[BehaviorRow], str]], version: str | None) -> None:
    """Add each case's worst repeat with the command that repeats it, unless the log has those replies."""
    log = path.read_bytes() if path.exists() else b"# Bug log\n"
    known = set(re.findall(rb"<!-- (\w+) -->", log))
    new = [(worst_first(rows)[0], len(rows), command) for rows, command in bugs]
    entries = [_entry(*bug, version) for bug in new if _mark(bug[0]).encode() not in known]
    if entries:
        with replacing(path) as scratch:
            scratch.write_bytes(log + escape_controls(clean("".join(entries))).encode())


def _mark(row: BehaviorRow) -> str:
    return digest(row.meta.case_id, [turn.content for turn in row.main_turns()])


def _entry(row: BehaviorRow, repeats: int, command: str, version: str | None) -> str:
    facts = [f"found: {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"]
    facts += [f"version: {version}"] if version else []
    facts += [f"rule: {rule}"] if (rule := row.judge_result.broken_rule or row.plan.rule) else []
    is_long, broke = len(row.dialogue_trace) > 2, first_break([row])
    facts += [f"when: {broke.when(repeats)}"] if broke and (is_long or repeats > 1) else []
    shown = 0
    for turn in row.main_turns():
        if (skipped := turn.turn - shown - 1) > 0:
            facts.append(f"({skipped} turn{'s' * (skipped > 1)} of small talk left out)")
        shown, role = turn.turn, "input" if turn.role == "user" else "reply"
        facts.append(f"turn {shown} " * is_long + f"{role}: {turn.content}")
    facts.append(f"reason: {row.judge_result.reason}")
    title = re.sub(r"[\\`*_\[\]<>&!]", r"\\\g<0>", one_line(row.meta.case_id))
    body = "\n".join(facts)
    return f"\n## {title}\n\n<!-- {_mark(row)} -->\n\n{_fenced(body)}\nTo repeat it:\n\n{_fenced(command)}"


def _fenced(text: str) -> str:
    """Put the text in a code fence that nothing in it can close, so that it is never read as Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}\n"
