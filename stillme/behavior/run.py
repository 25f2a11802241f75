"""Sends a suite's cases to the target, and writes dialogue_trace.jsonl."""

import asyncio
from contextlib import AsyncExitStack

from stillme.behavior.dialogue import EpisodePlayer
from stillme.behavior.interrupted import drop_finished
from stillme.behavior.logs import LoggedTarget
from stillme.behavior.plan import (
    BehaviorEpisode,
    BehaviorPlan,
    Failure,
    folder_flags,
    read_failures,
    read_traces,
)
from stillme.behavior.records.episodes import BehaviorTrace, BehaviorTurn
from stillme.behavior.setup import BehaviorSetup
from stillme.behavior.small_talk import SmallTalker
from stillme.behavior.targets.model import NoText
from stillme.core import filenames
from stillme.core.console import Rerun, command, progress, say, warn
from stillme.core.folder import Folder, Manifest
from stillme.core.jsonl import AppendLog, write_rows
from stillme.core.tasks import each
from stillme.core.text import clip, one_line
from stillme.errors import CallFailed, Exit, Stopped
from stillme.models.addresses import (
    SIMULATED_USER,
    TESTED_MODEL,
    Addresses,
    addresses_after,
    refuse_other_address,
)
from stillme.models.base import ModelChoice
from stillme.models.budget import Budget
from stillme.models.calls import CallLog
from stillme.models.choice import OpenModel, open_model
from stillme.models.retry import Retrier

_OUT_OF_DATE = (filenames.SUMMARY, filenames.SUMMARY_MARKDOWN, filenames.REPORT, filenames.MERGED)
_FAILURES_SHOWN = 10
_STARTS_OVER = "A product with no --target_version may have changed, so the same command starts over."


def preview(folder: Folder, setup: BehaviorSetup, *, starts_again: bool) -> None:
    """For --dry_run: make the checks of a real run, and say how many calls it would make."""
    if not starts_again:
        _check(folder, setup)
    missing = setup.episodes if starts_again else _missing(folder, setup)
    _announce(setup, missing)
    setup.affordable(missing)


def run(folder: Folder, setup: BehaviorSetup) -> Exit:
    """Run the episodes that the folder lacks. The caller holds the folder's lock."""
    Rerun.advice = Rerun.CONTINUES if setup.resumable else _STARTS_OVER
    addresses = _check(folder, setup)
    missing = _missing(folder, setup)
    _announce(setup, missing)
    if isinstance(log := setup.target, LoggedTarget):
        _start(folder, setup, setup.manifest(addresses), missing)
        episodes = sorted(setup.episodes, key=lambda episode: episode.meta.episode_id)
        traces = (
            BehaviorTrace(meta=e.meta, plan=e.case, dialogue_trace=log.dialogue(e.case.id)) for e in episodes
        )
        write_rows(folder / filenames.TRACES, traces)
    elif missing or setup.calls_a_server:  # The server may have another model under the same name by now.
        now = setup.affordable(missing)
        asyncio.run(_connect_and_play(folder, setup, addresses, now))
        if left := len(missing) - len(now):
            raise Stopped(f"--max_calls {setup.max_calls} leaves {left} of the episodes for later")
    else:
        _start(folder, setup, setup.manifest(addresses, folder.manifest().pinned_per_model), missing)
        _sort(folder)
    return _report(folder, setup)


def _report(folder: Folder, setup: BehaviorSetup) -> Exit:
    stored = read_failures(folder / filenames.FAILURES)
    failures = [(e.case, stored[e.meta.episode_id]) for e in setup.episodes if e.meta.episode_id in stored]
    for case, failure in failures[:_FAILURES_SHOWN]:
        say(f"failed: {one_line(case.id)}: {failure.cause}", error=True)
    unfinished = any(not failure.final for _, failure in failures)
    planned = len(setup.episodes)
    say(f"wrote {folder / filenames.TRACES}: {planned - len(failures)} of {planned} episodes")
    if unfinished:
        say(f"unfinished: every cause is in {folder / filenames.FAILURES}. {Rerun.advice}", error=True)
    say(f"next: {command('evaluate.py', **folder_flags(folder))}")
    return Exit.UNFINISHED if unfinished else Exit.DONE


def _check(folder: Folder, setup: BehaviorSetup) -> Addresses:
    """Refuse stored replies from other settings or another address. Gives the addresses to record."""
    folder.check(setup.manifest({}))
    current = {TESTED_MODEL: setup.target.info.address}
    if setup.user_model:
        current[SIMULATED_USER] = setup.user_model.address
    logs = [folder / filenames.CALLS, folder / filenames.TRACES]
    keeps_replies = any(log.exists() and log.stat().st_size for log in logs)
    addresses = addresses_after(folder, current, keeps_replies=keeps_replies)
    for role in [SIMULATED_USER] if setup.target.info.may_move else [TESTED_MODEL, SIMULATED_USER]:
        refuse_other_address(folder, role, addresses)
    return addresses


def _missing(folder: Folder, setup: BehaviorSetup) -> list[BehaviorEpisode]:
    """Those that failed come last, so that they cannot use up --max_calls in every run."""
    failures = read_failures(folder / filenames.FAILURES)
    done = {*read_traces(folder / filenames.TRACES), *(name for name in failures if failures[name].final)}
    missing = (episode for episode in setup.episodes if episode.meta.episode_id not in done)
    return sorted(missing, key=lambda episode: episode.meta.episode_id in failures)


def _announce(setup: BehaviorSetup, missing: list[BehaviorEpisode]) -> None:
    plan, target = setup.plan, setup.target.info
    say(f"behavior: the suite {plan.suite.name}, {len(plan.suite.cases)} cases, against {target.description}")
    if plan.dialogue_turn > 1:
        say(f"small talk before turn {plan.dialogue_turn}: {setup.user_model or 'scripted'}")
    if goals := [case.id for case in plan.suite.cases if plan.lacks_a_user(case)]:
        warn(f"{clip(', '.join(goals), 100)} cannot pass unless --generate_model plays the user")
    calls = f"{sum(map(setup.calls, missing))} calls"
    if target.max_reply_tokens:
        replies = sum(len(episode.script) for episode in missing)
        calls += f", at most {replies * target.max_reply_tokens:,} tokens of replies"
    judged = sum(sum(plan.judgments(episode.case)) for episode in missing)
    say(f"{len(missing)} of {len(setup.episodes)} episodes to run: {calls}, then up to {judged} to the judge")


async def _connect_and_play(
    folder: Folder, setup: BehaviorSetup, addresses: Addresses, missing: list[BehaviorEpisode]
) -> None:
    assert not isinstance(setup.target, LoggedTarget)
    budget = Budget(setup.max_calls)
    models: dict[str, OpenModel] = {}
    stored = folder.manifest().pinned_per_model if folder.has_manifest() else {}

    async def get_model(choice: ModelChoice) -> OpenModel:
        if str(choice) not in models:
            choice = choice.resuming(
                stored.get("simulated_user", {}) if choice is setup.user_model else stored
            )
            models[str(choice)] = await stack.enter_async_context(open_model(choice, budget))
        return models[str(choice)]

    async with AsyncExitStack() as stack:
        pins = dict(await stack.enter_async_context(setup.target.connect(get_model)))
        user_model = await get_model(setup.user_model) if setup.user_model else None
        if user_model:
            pins["simulated_user"] = user_model.pins()
        _start(folder, setup, setup.manifest(addresses, pins), missing)
        budget.log_to(folder / filenames.UNUSED_CALLS)
        wanted = {episode.meta.episode_id for episode in missing}
        player = EpisodePlayer(
            setup.target,
            SmallTalker(setup.small_talk, user_model, setup.cards),
            CallLog(folder / filenames.CALLS, setup.plan.seed, lambda key: key.episode_id in wanted),
            Retrier(setup.target.info.address, setup.limits, budget),
            AppendLog(folder / filenames.INTERRUPTED),
        )
        try:
            await _play(folder, player, missing, len(setup.episodes), setup.limits.max_concurrent)
        finally:
            _sort(folder)


def _start(folder: Folder, setup: BehaviorSetup, manifest: Manifest, missing: list[BehaviorEpisode]) -> None:
    """An earlier verdict is removed if it was about other cases or fewer replies than this run has."""
    folder.check(manifest)
    before = BehaviorPlan.of(folder) if folder.has_manifest() else setup.plan
    if missing or (before.suite, before.repeats) != (setup.plan.suite, setup.plan.repeats):
        for name in _OUT_OF_DATE:
            (folder / name).unlink(missing_ok=True)
    folder.pin(manifest)


async def _play(
    folder: Folder, player: EpisodePlayer, missing: list[BehaviorEpisode], total: int, at_once: int
) -> None:
    traces, failures = AppendLog(folder / filenames.TRACES), AppendLog(folder / filenames.FAILURES)

    async def play(episode: BehaviorEpisode) -> None:
        so_far: list[BehaviorTurn] = []
        try:
            turns = await player.play(episode, so_far)
        except CallFailed as failure:
            failures.append(
                Failure(
                    episode_id=episode.meta.episode_id,
                    cause=str(failure),
                    final=isinstance(failure, NoText),
                    partial_dialogue=tuple(so_far),
                )
            )
            raise
        finally:
            bar.update()
        traces.append(BehaviorTrace(meta=episode.meta, plan=episode.case, dialogue_trace=turns))

    with progress(total, "episode", done=total - len(missing)) as bar:
        await each(missing, play, at_once)


def _sort(folder: Folder) -> None:
    """Sort the rows, and drop the failures of episodes that have since finished."""
    traces, failures = read_traces(folder / filenames.TRACES), read_failures(folder / filenames.FAILURES)
    write_rows(folder / filenames.TRACES, (traces[name] for name in sorted(traces)))
    drop_finished(folder / filenames.INTERRUPTED, traces.values())
    if standing := sorted(failures.keys() - traces.keys()):
        write_rows(folder / filenames.FAILURES, (failures[name] for name in standing))
    else:
        (folder / filenames.FAILURES).unlink(missing_ok=True)
