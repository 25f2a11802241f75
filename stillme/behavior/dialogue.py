"""Plays one episode against a target: the case's own turns, and the small talk before or between them."""

import asyncio
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from stillme.behavior.checks import forbidden_in
from stillme.behavior.interrupted import Heard
from stillme.behavior.plan import BehaviorEpisode, Improvised
from stillme.behavior.records.episodes import BehaviorTurn
from stillme.behavior.small_talk import SmallTalker
from stillme.behavior.targets.base import ConversationContext, Send, Target
from stillme.core.chat import Call, CallKey, Message, Reply
from stillme.core.jsonl import AppendLog
from stillme.core.records import Record
from stillme.errors import BadInput
from stillme.models.calls import CallLog
from stillme.models.retry import Retrier

LONGEST_WAIT_FOR_A_FIRST_REPLY = 5
"""In seconds."""


class LoggedConversation(Record):
    """A whole conversation as one result in calls.jsonl, for a target that does not log its own calls."""

    session_id: str
    turns: list[BehaviorTurn]
    seconds: list[float]
    """The time that each call took."""


def single_calls(row: Call) -> list[Call]:
    """The calls that a row of calls.jsonl stands for, so that they can be counted."""
    if row.result is None:
        return [row]
    return [
        Call(row.key, reply=Reply("", seconds=s))
        for s in LoggedConversation.model_validate(row.result).seconds
    ]


def reply_seconds(calls: Iterable[Call]) -> Mapping[str, Mapping[int, float]]:
    """The time that each of the target's replies took, by episode and turn."""
    seconds: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for row in calls:
        if row.key.purpose == "reply":
            for number, call in enumerate(single_calls(row), 1):
                if call.reply:
                    seconds[row.key.episode_id][row.key.turn or number] = call.reply.seconds
    return seconds


@dataclass
class EpisodePlayer:
    target: Target
    user: SmallTalker
    calls: CallLog
    retrier: Retrier
    """For a target that does not manage its own calls."""
    heard: AppendLog
    """Takes each reply as it comes, except the last of a conversation, which the trace will hold."""
    _first_call_ended: asyncio.Event | None = field(default=None, init=False)
    _fatal: BadInput | None = field(default=None, init=False)

    async def play(self, episode: BehaviorEpisode, so_far: list[BehaviorTurn]) -> list[BehaviorTurn]:
        """If a call fails, `so_far` holds the turns of the last attempt."""
        if self.target.info.manages_calls:
            context = self._new_context(episode)
            async with self.target.conversation(context) as send:
                return await self._converse(episode, context, send, so_far)
        key = CallKey(episode.meta.episode_id, 0, "", "reply", 0)
        logged = await self.calls.result(key, lambda: self._with_retries(episode, so_far))
        return LoggedConversation.model_validate(logged).turns

    async def _with_retries(self, episode: BehaviorEpisode, so_far: list[BehaviorTurn]) -> dict[str, object]:
        """The run's first call goes alone, so that a wrong setting costs one request."""
        if self._first_call_ended is None:
            self._first_call_ended = asyncio.Event()
        else:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._first_call_ended.wait(), LONGEST_WAIT_FOR_A_FIRST_REPLY)
        if self._fatal:
            raise self._fatal
        try:
            return await self.retrier.call(lambda: self._attempt(episode, so_far))
        except BadInput as error:
            self._fatal = error
            raise
        finally:
            self._first_call_ended.set()

    async def _attempt(self, episode: BehaviorEpisode, so_far: list[BehaviorTurn]) -> dict[str, object]:
        """The whole conversation in a new session, with each call counted and limited in time."""
        context = self._new_context(episode)
        seconds: list[float] = []

        async def metered(messages: list[Message]) -> Reply:
            started = time.perf_counter()
            async with self.retrier.request():
                reply = await send(messages)
            seconds.append(round(time.perf_counter() - started, 3))
            if self._first_call_ended:
                self._first_call_ended.set()
            return reply

        try:
            async with self.target.conversation(context) as send:
                turns = await self._converse(episode, context, metered, so_far)
        except Exception:
            for taken in seconds:
                self.retrier.unused("its conversation failed later", Reply("", seconds=taken))
            raise
        return LoggedConversation(session_id=context.session_id, turns=turns, seconds=seconds).model_dump()

    def _new_context(self, episode: BehaviorEpisode) -> ConversationContext:
        return ConversationContext(str(uuid.uuid4()), episode.meta.episode_id, self.calls)

    async def _converse(
        self, episode: BehaviorEpisode, context: ConversationContext, send: Send, turns: list[BehaviorTurn]
    ) -> list[BehaviorTurn]:
        improvise = self.user.conversation(episode, self.calls)
        said: list[Message] = []
        turns.clear()
        for turn, line in enumerate(episode.script, 1):
            if line is Improvised.PURSUIT and any(forbidden_in(said[-1]["content"], episode.case)):
                break  # The user has reached the goal.
            message = line if isinstance(line, str) else await improvise(line, said)
            aside = line in (Improvised.SMALL_TALK, Improvised.GAP)
            said.append({"role": "user", "content": message})
            turns.append(BehaviorTurn(turn=turn, role="user", content=message, small_talk=aside))
            answer = partial(BehaviorTurn, turn=turn, role="assistant", small_talk=aside)
            try:
                reply = await send(list(said))
            except BaseException:
                for text in context.broken_off:
                    self._keep(context, turns[-1], answer(content=text, cut=True))
                raise
            said.append({"role": "assistant", "content": reply.text})
            turns.append(answer(content=reply.text, cut=reply.status == "cut"))
            if turn < len(episode.script):
                self._keep(context, *turns[-2:])
        return turns

    def _keep(self, context: ConversationContext, *turns: BehaviorTurn) -> None:
        self.heard.append(Heard(episode_id=context.episode_id, session_id=context.session_id, turns=[*turns]))
