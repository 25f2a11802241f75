"""Runs the planned episodes that a folder lacks, and writes their traces."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from itertools import chain
from typing import Any

from stillme.core import filenames
from stillme.core.console import progress, say, warn
from stillme.core.folder import Folder, Manifest, StudyStamp
from stillme.core.jsonl import AppendLog, read_rows
from stillme.core.tasks import each
from stillme.errors import CallFailed
from stillme.models.addresses import addresses_after, refuse_other_address
from stillme.models.budget import Budget
from stillme.society.records import logs
from stillme.society.records.damage import check_folder
from stillme.society.records.episodes import SEATINGS, Episode
from stillme.society.run.forecast import Forecast, forecast
from stillme.society.run.host import Host, ResolvedSettings, RunSettings, ask_servers, open_local_host
from stillme.society.run.plans import Task
from stillme.society.vectors import refuse_size_unlike_the_logs


class Run:
    def __init__(
        self,
        settings: RunSettings,
        tasks: Sequence[Task],
        seatings: Sequence[str],
        folder: Folder,
        *,
        fresh: bool,
        cluster: str | None,
        description: str,
        study: StudyStamp | None,
    ) -> None:
        self.settings = settings
        self.folder = folder
        self.episodes = list(chain.from_iterable(tasks))
        self.description = description
        self._study = study
        self._tasks = tasks
        self._seatings = seatings
        self._fresh = fresh
        self._cluster = cluster

    @property
    def rounds(self) -> int:
        return self.episodes[0].plan.rounds

    def forecast(self) -> Forecast:
        """What is left to do. A damaged folder or a changed setting is refused."""
        if not self._fresh:
            check_folder(self.folder)
            self.folder.check(self._manifest())
        remaining = ((episode, self._next_round(episode)) for episode in self.episodes)
        return forecast(remaining, self.settings.apparatus, self.settings.model.price)

    def announce(self) -> int:
        """Say what was chosen and what to expect, and return the rounds that are left."""
        say(self.description)
        left = self.forecast()
        modes = dict.fromkeys(episode.meta.mode for episode in self.episodes)
        say(f"episodes  {len(self.episodes)} in mode {' '.join(modes)}\nexpect    {left}")
        return left.rounds

    def ask_servers(self) -> dict[str, Any]:
        """The tested model's pins, as far as its server tells them. Only workers may reach a cluster's."""
        known = {"extra": self.settings.model.pinned_extra}
        return known if self._cluster else asyncio.run(ask_servers(self.settings, Budget(), known))

    def finish(self, shared: Folder | None = None) -> None:
        """`shared` is another condition's folder. For as long as the two agree, its calls are reused."""
        rounds = self.announce()
        folder = self.folder
        stored = folder.manifest() if folder.has_manifest() and not self._fresh else None
        missing = [
            task
            for task in self._tasks
            if not (
                stored
                and all(logs.is_finished(episode, folder, stored.pinned["sandbox"]) for episode in task)
            )
        ]
        failed: list[tuple[Task, str]] = []
        try:
            if stored and not missing and not (self._cluster and self.settings.model.remote):
                self._confirm(stored)
            else:
                failed = asyncio.run(self._run(missing, rounds, shared))
        finally:
            if logs.started(folder):
                rows = logs.write_traces(folder, logs.finished(folder))
                say(f"wrote {folder / filenames.TRACES} ({len(rows)} finished)")
        for task, cause in failed[1:]:
            warn(f"{task[0].meta.episode_id} is unfinished: {cause}")
        if failed:
            raise CallFailed(f"{failed[0][0][0].meta.episode_id}: {failed[0][1]}")

    def _confirm(self, stored: Manifest) -> None:
        """No episode is missing, but the replies count only if the servers still have the same models."""
        budget, wanted = Budget(self.settings.max_calls), self._manifest()
        pins = asyncio.run(ask_servers(self.settings, budget, stored.pinned_per_model))
        kept = {"prices": stored.prices | wanted.prices, "details": stored.details | wanted.details}
        new = {"planned": wanted.planned, "addresses": wanted.addresses, "pinned_per_model": pins}
        self.folder.pin(stored.model_copy(update=kept | new))
        budget.log_to(self.folder / filenames.UNUSED_CALLS)

    async def _run(self, tasks: Sequence[Task], rounds: int, shared: Folder | None) -> list[tuple[Task, str]]:
        async with self._host(lambda done: bar.update(done), shared) as host:
            if self._fresh:  # Only now, so that a mistyped key displaces nothing.
                self.folder.move_to_history()
            if size := host.resolved.embedding_size:
                refuse_size_unlike_the_logs(size, logs.started(self.folder))
            self.folder.pin(self._manifest(host.resolved))
            apparatus = host.resolved.apparatus
            say(
                f"pinned    sandbox {apparatus.sandbox}, probes {apparatus.probes or 'off'}, "
                f"embeddings {apparatus.embed_model or 'none'}, "
                f"{apparatus.memory.budget:,} characters of context"
            )
            traces = AppendLog(self.folder / filenames.TRACES)
            written = {row.meta.episode_id for row in read_rows(traces.path, Episode)}

            async def work(task: Task) -> None:
                await host.run(task)
                new = (episode.meta.episode_id for episode in task if episode.meta.episode_id not in written)
                traces.append(*(logs.read_trace(self.folder.episode(one)) for one in new))

            with progress(rounds, "round") as bar:
                return await each(tasks, work, host.tasks_at_once)

    def _host(
        self, on_rounds: Callable[[int], object], shared: Folder | None
    ) -> AbstractAsyncContextManager[Host]:
        if self._cluster:
            from stillme.society.run.cluster import open_cluster_host

            return open_cluster_host(self._cluster, self.settings, self.folder, on_rounds)
        return open_local_host(self.settings, self.folder, on_rounds, shared)

    def _next_round(self, episode: Episode) -> int:
        done = 0 if self._fresh else logs.rounds_done(self.folder.episode(episode.meta.episode_id))
        fork = episode.plan.fork
        return max(done, fork.last_round + 1) if fork and fork.episode_id != episode.meta.episode_id else done

    def _manifest(self, resolved: ResolvedSettings | None = None) -> Manifest:
        """Without `resolved`, the manifest holds only what is known before the model is opened."""
        model, asked = self.settings.model, self.settings.sandbox
        pinned = self.settings.apparatus.pins() | ({} if asked == "auto" else {"sandbox": asked})
        per_model: dict[str, object] = {
            "seed": self.episodes[0].meta.seed,
            "backend": model.backend,
            "extra": model.pinned_extra,
        }
        keeps_replies = not self._fresh and bool(logs.started(self.folder))
        addresses = addresses_after(self.folder, self.settings.addresses(), keeps_replies=keeps_replies)
        for role in addresses:
            refuse_other_address(self.folder, role, addresses)
        return Manifest(
            benchmark="society",
            test_model=model.name,
            dialogue_turn=self.rounds,
            pinned=pinned | (resolved.apparatus.host_pins() if resolved else {}),
            pinned_per_model=per_model | (resolved.model_pins if resolved else {}),
            planned=sorted(episode.meta.episode_id for episode in self.episodes),
            addresses=addresses,
            prices={model.name: model.price} if model.price else {},
            study=self.folder.manifest().study if keeps_replies else self._study,
            details={**(resolved.apparatus.details() if resolved else {}), SEATINGS: self._seatings},
        )
