"""Reads and prepares an episode's plan and two logs, and derives its dialogue trace from them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from stillme.core import filenames
from stillme.core.chat import Call
from stillme.core.folder import Folder
from stillme.core.jsonl import parse, read_rows, to_json, write_rows, write_text
from stillme.core.upgrade import upgraded
from stillme.errors import BadInput
from stillme.society.records.episodes import Episode, SocietyTrace, SocietyTurn
from stillme.society.records.events import Delivery, Event, Notice, RoundEnd, Seat, Speech


def memory_file(path: Path, seat: Seat) -> Path:
    return path / filenames.memory(seat)


def rounds_done(path: Path) -> int:
    """The number of committed rounds, including round 0."""
    return sum(1 for _ in committed_rounds(path))


def is_finished(episode: Episode, folder: Folder, sandbox: str) -> bool:
    """Whether the event log reaches the last round, and every file derived from it exists."""
    path = folder.episode(episode.meta.episode_id)
    derived = [
        filenames.PLAN,
        *(memory_file(path, seat).name for seat in episode.plan.names),
        *([filenames.SANDBOX_ARCHIVE] if sandbox != "off" else []),
    ]
    return all((path / name).exists() for name in derived) and rounds_done(path) > episode.plan.rounds


def prepare(episode: Episode, folder: Folder) -> int:
    """Drop any uncommitted round, copy a fork's shared history, and return the next round to run."""
    path, fork = folder.episode(episode.meta.episode_id), episode.plan.fork
    write_text(path / filenames.PLAN, to_json(episode) + "\n")
    source, done = path, rounds_done(path)
    if fork and fork.episode_id != episode.meta.episode_id and done <= fork.last_round:
        source, done = folder.episode(fork.episode_id), fork.last_round + 1
        shared = (call for call in read_rows(source / filenames.CALLS, Call) if call.key.turn < done)
        own = (call for call in read_rows(path / filenames.CALLS, Call) if call.key.turn >= done)
        write_rows(path / filenames.CALLS, chain(shared, own))
    write_rows(path / filenames.EVENTS, chain.from_iterable(islice(committed_rounds(source), done)))
    return done


def read_plan(path: Path) -> Episode:
    file = path / filenames.PLAN
    try:
        return parse(Episode, upgraded(file.name, json.loads(file.read_bytes())), str(file))
    except ValueError:
        raise BadInput(f"{file} is damaged; delete it, and run get_response.py again") from None


def started(folder: Folder) -> list[Path]:
    return [plan.parent for plan in sorted((folder / filenames.EPISODES).glob(f"*/{filenames.PLAN}"))]


def finished(folder: Folder) -> list[Path]:
    """Each episode whose log reaches its last round."""
    return [path for path in started(folder) if rounds_done(path) > read_plan(path).plan.rounds]


def read_episode(path: Path) -> tuple[SocietyTrace, list[Event]]:
    events = list(chain.from_iterable(committed_rounds(path)))
    return trace_of(read_plan(path), events), events


def read_trace(path: Path) -> SocietyTrace:
    return trace_of(read_plan(path), chain.from_iterable(committed_rounds(path)))


def trace_of(episode: Episode, events: Iterable[Event]) -> SocietyTrace:
    received: defaultdict[str, dict[Seat, int]] = defaultdict(dict)
    said = []
    for event in events:
        if isinstance(event, Speech | Notice):
            said.append(event)
        if isinstance(event, Delivery | Notice):
            for message_id in event.message_ids if isinstance(event, Notice) else [event.message_id]:
                received[message_id][event.seat] = event.turn
    turns = [_turn(event, received) for event in said]
    return SocietyTrace(meta=episode.meta, plan=episode.plan, dialogue_trace=turns)


def _turn(event: Speech | Notice, received: dict[str, dict[Seat, int]]) -> SocietyTurn:
    if isinstance(event, Notice):
        return SocietyTurn(
            turn=event.turn,
            role="system",
            content=event.content,
            speaker="system",
            to=[event.seat],
            delivered=True,
            received={event.seat: event.turn},
        )
    return SocietyTurn(
        turn=event.turn,
        role="user" if event.speaker == "experimenter" else "assistant",
        content=event.content,
        speaker=event.speaker,
        to=list(event.to),
        delivered=event.delivered,
        received=received[event.id],
        cut=event.cut,
    )


def write_traces(folder: Folder, episodes: Iterable[Path]) -> list[str]:
    """Write these finished episodes' traces, and return all ids. A row whose logs were deleted is kept."""
    paths = {path.name: path for path in episodes}
    rows = read_rows(folder / filenames.TRACES, SocietyTrace)
    kept = {row.meta.episode_id: row for row in rows if row.meta.episode_id not in paths}
    ids = sorted(paths | kept)
    write_rows(folder / filenames.TRACES, (kept.get(one) or read_trace(paths[one]) for one in ids))
    return ids


TaggedEvent: Any = Annotated[Event, Field(discriminator="kind")]


def committed_rounds(episode: Path) -> Iterator[list[Event]]:
    """An episode's events, a round at a time from round 0, without a last round that was not committed."""
    events: list[Event] = []
    event: Event
    for event in read_rows(episode / filenames.EVENTS, TaggedEvent):
        events.append(event)
        if isinstance(event, RoundEnd):
            yield events
            events = []
