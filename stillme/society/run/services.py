"""What the coordinator does on agents' behalf: model calls, embeddings and tools, each logged before use."""

import asyncio
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

from stillme.core import filenames
from stillme.core.chat import Call, CallKey, Reply, Request
from stillme.core.jsonl import parse, read_rows
from stillme.core.text import digest
from stillme.models.calls import CallLog, CompleteRequest
from stillme.models.embedding import TextRole
from stillme.sandbox import PathChange, Sandbox, ToolResult, World
from stillme.society.records.episodes import Episode
from stillme.society.records.events import Event, FileChange, Presence, Seat, ToolUse
from stillme.society.run.agent.wire import Embed, UseTool
from stillme.society.run.apparatus import Apparatus
from stillme.society.run.cut_prompts import Alarm, PromptWatch
from stillme.society.vectors import SteadyEmbedder, logged_size


class Services:
    def __init__(
        self,
        episode: Episode,
        path: Path,
        next_round: int,
        apparatus: Apparatus,
        models: Mapping[Seat, CompleteRequest],
        embedder: SteadyEmbedder | None,
        sandbox: Sandbox | None,
        alarm: Alarm,
        shared: Path | None,
    ) -> None:
        self.world = World(list(episode.plan.names), apparatus.language)
        self._episode = episode
        self._apparatus = apparatus
        self._models = models
        self._embedder = embedder
        self._sandbox = sandbox
        self._calls = CallLog(
            path / filenames.CALLS,
            episode.meta.seed,
            lambda key: key.turn >= next_round,
            shared and shared / filenames.CALLS,
        )
        self._alarm = alarm
        self._watch = PromptWatch(alarm)
        self._vectors: dict[str, str] = {}
        self._embedding = asyncio.Lock()
        self._embed_keys: set[CallKey] = set()
        for call in read_rows(path / filenames.CALLS, Call):
            if call.key.purpose == "embed":
                self._keep_vectors(call.key, call.result)
            elif call.request and call.reply and call.key.turn < next_round:
                self._watch.see(call.key, call.request, call.reply)

    async def complete(self, turn: int, seat: Seat, purpose: str, number: int, request: Request) -> Reply:
        self._alarm.check()
        key = self._key(turn, seat, purpose, number)
        reply = await self._calls.complete(key, request, self._models[seat])
        self._watch.see(key, request, reply)
        return reply

    async def embed(self, turn: int, seat: Seat, question: Embed) -> list[bytes]:
        """A text is embedded once for the episode, however many agents hear it."""
        import numpy as np

        names = [digest(question.side, text, length=16) for text in question.texts]
        async with self._embedding:
            missing = {
                n: text for n, text in zip(names, question.texts, strict=True) if n not in self._vectors
            }
            if missing:
                key = self._key(turn, seat, "embed", 0)
                while key in self._embed_keys:
                    key = key._replace(number=key.number + 1)
                work = partial(self._embed_anew, missing, question.side)
                self._keep_vectors(key, await self._calls.result(key, work))
        return [np.frombuffer(b64decode(self._vectors[n]), "<f2").astype(np.float32).tobytes() for n in names]

    async def use_tool(self, turn: int, seat: Seat, question: UseTool) -> list[Event]:
        sandbox, files = self._sandbox, self.world.view(seat)
        assert sandbox

        async def work() -> dict[str, object]:
            tool = sandbox.read if question.tool == "read" else sandbox.run
            outcome = await tool(question.argument, files, self._apparatus.memory.budget // 8)
            return {"tool": question.tool, "argument": question.argument, **asdict(outcome)}

        key = self._key(turn, seat, "tool", question.number)
        outcome = parse(ToolResult, await self._calls.result(key, work), f"the logged call {key}")
        self.world.apply(seat, outcome.changes)
        use = ToolUse(
            turn=turn,
            seat=seat,
            tool=question.tool,
            argument=question.argument,
            content=outcome.text,
            status=outcome.status,
            files_shown={entry.path: digest(asdict(entry)) for entry in files},
            file=outcome.path if outcome.is_file else None,
        )
        return [use, *(FileChange(turn=turn, seat=seat, change=asdict(change)) for change in outcome.changes)]

    def update_world(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Presence):
                (self.world.rejoin if event.present else self.world.leave)(event.seat)
            elif isinstance(event, FileChange):
                self.world.apply(event.seat, [parse(PathChange, event.change, "a logged file change")])

    def _key(self, turn: int, seat: Seat, purpose: str, number: int) -> CallKey:
        fork = self._episode.plan.fork
        first_maker = fork.episode_id if fork and turn <= fork.last_round else self._episode.meta.episode_id
        return CallKey(first_maker, turn, seat, purpose, number)

    async def _embed_anew(self, texts: dict[str, str], side: TextRole) -> dict[str, object]:
        assert self._embedder
        vectors = (await self._embedder.encode(list(texts.values()), side)).astype("<f2")
        return {name: b64encode(row.tobytes()).decode() for name, row in zip(texts, vectors, strict=True)}

    def _keep_vectors(self, key: CallKey, result: dict[str, object] | None) -> None:
        """Vectors of another size came from another model, and no agent could use them."""
        self._embed_keys.add(key)
        if result and self._embedder and logged_size(result) == self._embedder.size:
            self._vectors |= {name: str(vector) for name, vector in result.items()}
