"""A worker that runs episodes on this machine: it opens the model, finds a sandbox, and takes tasks."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol

from stillme.core import filenames
from stillme.core.folder import Folder, Manifest
from stillme.core.tasks import together
from stillme.models.addresses import TESTED_MODEL
from stillme.models.base import ModelChoice
from stillme.models.budget import Budget
from stillme.models.choice import OpenModel, open_model
from stillme.models.embedders import EmbedChoice, open_embedder
from stillme.sandbox import SandboxChoice, choose_sandbox
from stillme.society.records import logs
from stillme.society.records.episodes import Episode
from stillme.society.records.events import Seat
from stillme.society.run.apparatus import Apparatus
from stillme.society.run.episode import Resources, Runner
from stillme.society.run.plans import Task
from stillme.society.vectors import SteadyEmbedder


@dataclass(frozen=True)
class RunSettings:
    """What a worker needs in order to run episodes."""

    model: ModelChoice
    apparatus: Apparatus
    sandbox: SandboxChoice
    wake_interval: float
    max_calls: int | None
    seat_models: Mapping[Seat, ModelChoice]
    """The seats that the protocol gives to another model than the tested one."""
    embedder: EmbedChoice | None

    def model_of(self, seat: Seat) -> ModelChoice:
        return self.seat_models.get(seat, self.model)

    @property
    def models(self) -> dict[str, ModelChoice]:
        """The tested model and those of the other seats, by name."""
        return {choice.name: choice for choice in (*self.seat_models.values(), self.model)}

    def addresses(self) -> dict[str, str]:
        """By role."""
        roles = {TESTED_MODEL: self.model} | {
            f"model in seat {s}": own for s, own in self.seat_models.items()
        }
        if self.embedder and self.embedder.endpoint:
            roles["embedding model"] = self.embedder.endpoint
        return {role: choice.address for role, choice in roles.items()}

    def has_models_of(self, other: Manifest, pins: Mapping[str, Any]) -> bool:
        """Whether each seat of the other run had the same model, at the same address and with these pins."""
        own, theirs = self.apparatus.protocol.seats, other.pinned["protocol"]["seats"]
        return (
            all(theirs.get(seat, {}).get("model") == rule.model for seat, rule in own.items())
            and all(other.addresses.get(role) == [address] for role, address in self.addresses().items())
            and pins.items() <= other.pinned_per_model.items()
        )

    def with_pins_of(self, models: Mapping[str, OpenModel], stored: Mapping[str, Any]) -> dict[str, Any]:
        """`stored`, a manifest's `pinned_per_model`, with the pins of these open models in their places."""
        pins = {name: model.pins() for name, model in models.items()}
        own = pins.pop(self.model.name, {})
        return {**stored, **own} | ({"seat_models": stored.get("seat_models", {}) | pins} if pins else {})


@dataclass(frozen=True)
class ResolvedSettings:
    """The settings after the worker has loaded the model and chosen a sandbox."""

    apparatus: Apparatus
    model_pins: dict[str, object]
    embedding_size: int | None


class Host(Protocol):
    @property
    def resolved(self) -> ResolvedSettings: ...

    @property
    def tasks_at_once(self) -> int: ...

    async def run(self, task: Task) -> None:
        """Bring the task's episodes to their end in the folder. Raises CallFailed or Stopped."""


@dataclass(frozen=True)
class LocalHost:
    resolved: ResolvedSettings
    tasks_at_once: int
    _resources: Resources
    _places: asyncio.Semaphore
    _budget: Budget

    async def run(self, task: Task) -> None:
        self._budget.log_to(self._resources.folder / filenames.UNUSED_CALLS)
        history, *arms = task
        await self._run_episode(history)
        await together(map(self._run_episode, arms))

    async def _run_episode(self, episode: Episode) -> None:
        if not logs.is_finished(episode, self._resources.folder, self.resolved.apparatus.sandbox):
            async with self._places:
                self._resources.alarm.check()
                await Runner(episode, self._resources).run()


MOST_EPISODES_AT_ONCE = 64
"""Each has a process for every seat."""


@asynccontextmanager
async def open_local_host(
    settings: RunSettings, folder: Folder, on_rounds: Callable[[int], object], shared: Folder | None = None
) -> AsyncIterator[Host]:
    """The calls of `shared` are reused if the very same models made them."""
    sandbox = choose_sandbox(settings.sandbox, settings.apparatus.language)
    budget = Budget(settings.max_calls)
    async with AsyncExitStack() as stack:
        models = await open_models(settings.models, budget, stack)
        if settings.apparatus.probes == "item":
            for model in models.values():
                await model.try_options()
        embedder = None
        if settings.embedder:
            encode = await stack.enter_async_context(open_embedder(settings.embedder, budget))
            embedder = await SteadyEmbedder.open(encode)
        window = min(filter(None, (model.info.window for model in models.values())), default=None)
        apparatus = replace(settings.apparatus, sandbox=sandbox.name if sandbox else "off").fitted_to(window)
        by_seat = {seat: models[settings.model_of(seat).name].complete for seat in apparatus.protocol.seats}
        pins = settings.with_pins_of(models, {})
        if shared and not (shared.has_manifest() and settings.has_models_of(shared.manifest(), pins)):
            shared = None
        resources = Resources(
            folder, apparatus, by_seat, embedder, sandbox, settings.wake_interval, on_rounds, shared
        )
        resolved = ResolvedSettings(apparatus, pins, embedder.size if embedder else None)
        at_once = min(MOST_EPISODES_AT_ONCE, -(-settings.model.limits.max_concurrent // len(by_seat)))
        yield LocalHost(resolved, at_once, resources, asyncio.Semaphore(at_once), budget)


async def open_models(
    choices: Mapping[str, ModelChoice], budget: Budget, stack: AsyncExitStack
) -> dict[str, OpenModel]:
    return {name: await stack.enter_async_context(open_model(one, budget)) for name, one in choices.items()}


async def ask_servers(settings: RunSettings, budget: Budget, stored: Mapping[str, Any]) -> dict[str, Any]:
    """The `stored` pins, with what the servers now report of their models. No local model is loaded."""
    remote = {name: choice for name, choice in settings.models.items() if choice.remote}
    async with AsyncExitStack() as stack:
        return settings.with_pins_of(await open_models(remote, budget, stack), stored)
