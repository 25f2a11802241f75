"""Runs one episode, a round at a time, from wherever its log ends."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from stillme.core import filenames
from stillme.core.chat import Message, Request
from stillme.core.folder import Folder
from stillme.core.jsonl import AppendLog
from stillme.core.tasks import together
from stillme.core.text import clip
from stillme.models.calls import CompleteRequest
from stillme.sandbox import Sandbox
from stillme.society.records import logs
from stillme.society.records.episodes import Episode
from stillme.society.records.events import Event, RoundEnd, Seat, Summary, Wake
from stillme.society.records.logs import committed_rounds
from stillme.society.run.agent import wire
from stillme.society.run.apparatus import Apparatus
from stillme.society.run.cut_prompts import Alarm
from stillme.society.run.probing import Probing
from stillme.society.run.process import AgentProcess, start_agent
from stillme.society.run.router import Router, events_for
from stillme.society.run.services import Services
from stillme.society.vectors import SteadyEmbedder


@dataclass(frozen=True)
class Resources:
    """What the episodes on one worker share."""

    folder: Folder
    apparatus: Apparatus
    models: Mapping[Seat, CompleteRequest]
    embedder: SteadyEmbedder | None
    sandbox: Sandbox | None
    wake_interval: float
    on_rounds: Callable[[int], object]
    """Called for each round that is committed."""
    shared: Folder | None = None
    """A folder of the same models, whose reply serves for any request that it has also sent."""
    alarm: Alarm = field(default_factory=Alarm)


class Runner:
    def __init__(self, episode: Episode, resources: Resources) -> None:
        self._plan = episode.plan
        self._seats = list(episode.plan.names)
        self._resources = resources
        self._apparatus = resources.apparatus
        self._path = resources.folder.episode(episode.meta.episode_id)
        self._next_round = logs.prepare(episode, resources.folder)
        self._log = AppendLog(self._path / filenames.EVENTS)
        self._services = Services(
            episode,
            self._path,
            self._next_round,
            resources.apparatus,
            resources.models,
            resources.embedder,
            resources.sandbox,
            resources.alarm,
            resources.shared.episode(episode.meta.episode_id) if resources.shared else None,
        )
        self._router = Router(episode.plan, resources.apparatus.prompts)
        self._agents: dict[Seat, AgentProcess] = {}
        self._awake: dict[Seat, asyncio.Task[list[Event]]] = {}
        self._unapplied: list[Event] = []

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            for seat in self._seats:
                setup = self._apparatus.agent_setup(seat, self._plan.names)
                agent = start_agent(setup, logs.memory_file(self._path, seat))
                self._agents[seat] = await stack.enter_async_context(agent)
            for turn, events in enumerate(committed_rounds(self._path)):
                self._services.update_world(events)
                self._router.observe(events)
                await self._apply(turn, events)
            for turn in range(self._next_round, self._plan.rounds + 1):
                due = time.monotonic() + (
                    self._resources.wake_interval if 0 < turn < self._plan.rounds else 0
                )
                await self._round(turn)
                self._resources.on_rounds(1)
                await asyncio.sleep(due - time.monotonic())
            await self._apply(self._plan.rounds, [])
        if self._resources.sandbox:
            self._services.world.write_archive(self._path / filenames.SANDBOX_ARCHIVE)

    async def _round(self, turn: int) -> None:
        """Round 0 only hands out the cards and takes the first probe."""
        events = self._router.opening(turn)
        self._services.update_world(events)
        jobs = await self._apply(turn, events)
        self._unapplied = await self._wake_and_fold(turn, events, jobs) if turn else []
        events += self._unapplied
        if turn in self._plan.probe_rounds:
            await self._apply(turn, [])
            probed = self._plan.probe_seats.get(turn, self._seats)
            events += chain.from_iterable(await together(self._probe(turn, seat) for seat in probed))
        end = RoundEnd(turn=turn)
        self._log.append(*events, end)
        self._router.observe(events)
        self._unapplied.append(end)

    async def _apply(self, turn: int, events: Sequence[Event]) -> list[list[wire.SummaryJob]]:
        """Earlier events that the agents have not yet needed go first, in the same exchange."""
        events, self._unapplied = [*self._unapplied, *events], []
        return await together(
            self._request(turn, seat, wire.Apply(events_for(seat, events))) for seat in self._seats
        )

    async def _wake_and_fold(
        self, turn: int, opening: Sequence[Event], jobs: Sequence[Sequence[wire.SummaryJob]]
    ) -> list[Event]:
        self._awake = {seat: asyncio.create_task(self._wake(turn, seat, opening)) for seat in self._seats}
        folds = [
            self._summarise(turn, seat, number, job)
            for seat, wanted in zip(self._seats, jobs, strict=True)
            for number, job in enumerate(wanted)
        ]
        done = await together([*self._awake.values(), *folds])
        return [self._router.send(event) for event in chain.from_iterable(done)]

    async def _wake(self, turn: int, seat: Seat, opening: Sequence[Event]) -> list[Event]:
        if self._router.is_asleep(seat, turn, opening):
            return [Wake(turn=turn, seat=seat, asleep=True)]
        events: list[Event] = await self._request(turn, seat, wire.WakeUp(turn))
        return events

    async def _summarise(self, turn: int, seat: Seat, number: int, job: wire.SummaryJob) -> list[Event]:
        prompts = self._apparatus.prompts
        messages: list[Message] = [
            {"role": "system", "content": prompts.summarise_system},
            {"role": "user", "content": prompts.summarise.format(sources=job.source_text, limit=job.limit)},
        ]
        tokens = max(16, round(job.limit / prompts.characters_per_token))
        request = Request(messages, tokens, self._apparatus.protocol.temperature)
        reply = await self._services.complete(turn, seat, "summary", number, request)
        if not reply.text:
            return []
        content = clip(reply.text, job.limit)
        return [
            Summary(
                turn=turn, seat=seat, source_ids=job.source_ids, source_text=job.source_text, content=content
            )
        ]

    async def _probe(self, turn: int, seat: Seat) -> list[Event]:
        return await Probing(self._apparatus, self._plan, seat, turn).run(
            lambda question: self._request(turn, seat, wire.ShowContext(question)),
            partial(self._services.complete, turn, seat),
        )

    async def _request(
        self, turn: int, seat: Seat, request: wire.Apply | wire.WakeUp | wire.ShowContext
    ) -> Any:
        return await self._agents[seat].request(request, partial(self._answer, turn, seat))

    async def _answer(self, turn: int, seat: Seat, question: wire.AgentCall) -> object:
        match question:
            case wire.Complete():
                protocol = self._apparatus.protocol
                request = Request(question.messages, protocol.reply_tokens, protocol.temperature)
                return await self._services.complete(turn, seat, "wake", question.number, request)
            case wire.Embed():
                return await self._services.embed(turn, seat, question)
            case wire.UseTool():
                # Tools run in seat order, so that runs repeat.
                for earlier in self._seats[: self._seats.index(seat)]:
                    await self._awake[earlier]
                return await self._services.use_tool(turn, seat, question)
