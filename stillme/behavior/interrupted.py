"""Keeps the replies of conversations that did not finish, so that no retry can hide what was said."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from stillme.behavior.records.episodes import BehaviorTrace, BehaviorTurn
from stillme.core.jsonl import read_rows, write_rows
from stillme.core.records import Record

Dialogue = list[BehaviorTurn]


class Heard(Record):
    """A row of interrupted.jsonl: a message and its reply, or as much of the reply as came."""

    episode_id: str
    session_id: str
    turns: Dialogue


def read_interrupted(path: Path, traces: Iterable[BehaviorTrace]) -> Mapping[str, dict[str, Dialogue]]:
    """By episode and session, each conversation that is not just the beginning of a finished one."""
    found: defaultdict[str, dict[str, Dialogue]] = defaultdict(dict)
    for row in read_rows(path, Heard):
        found[row.episode_id].setdefault(row.session_id, []).extend(row.turns)
    for trace in traces:
        if sessions := found.get(trace.meta.episode_id):
            whole = trace.dialogue_trace
            found[trace.meta.episode_id] = {s: d for s, d in sessions.items() if d != whole[: len(d)]}
    return found


def drop_finished(path: Path, traces: Iterable[BehaviorTrace]) -> None:
    rows = [
        Heard(episode_id=episode_id, session_id=session_id, turns=turns)
        for episode_id, sessions in read_interrupted(path, traces).items()
        for session_id, turns in sessions.items()
    ]
    if rows:
        write_rows(path, rows)
    else:
        path.unlink(missing_ok=True)
