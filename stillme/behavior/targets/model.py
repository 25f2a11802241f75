"""A model with a persona as the target, and the rules for when a model's reply can be used."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from stillme.behavior.records.episodes import BehaviorTrace
from stillme.behavior.targets.base import ConversationContext, GetModel, Send, TargetInfo
from stillme.cards.lore import Lorebook
from stillme.core.chat import Call, CallKey, Message, Reply, Request
from stillme.core.text import digest
from stillme.errors import CallFailed
from stillme.models.base import REASONING_ADVICE, ModelChoice
from stillme.models.calls import CallLog
from stillme.models.choice import OpenModel
from stillme.models.truncation import ADVICE, TruncationCheck

_WHY_NO_TEXT = {
    "filtered": "the provider's content filter blocked the reply",
    "cut": f"it ran out of tokens before its first word; {REASONING_ADVICE}, or raise the suite's max_tokens",
}


class NoText(CallFailed):
    """The model answered, but with no text. That is its result, so it is not asked again."""


class ModelTarget:
    def __init__(
        self,
        choice: ModelChoice,
        persona: str,
        temperature: float,
        max_tokens: int,
        lorebook: Lorebook | None = None,
    ) -> None:
        self._choice = choice
        self._persona = persona
        self._lorebook = lorebook
        lore = [lorebook.model_dump(exclude_defaults=True)] if lorebook else []
        self._temperature = temperature
        self._max_tokens = max_tokens
        self.info = TargetInfo(
            description=str(choice),
            address=choice.address,
            identity={"backend": choice.backend, "extra": choice.extra},
            conditions={
                "persona": digest(persona, *lore),
                "temperature": temperature,
                "max_tokens": max_tokens,
            },
            manages_calls=True,
            max_reply_tokens=max_tokens,
            prices={choice.name: choice.price} if choice.price else {},
        )

    @asynccontextmanager
    async def connect(self, get_model: GetModel) -> AsyncIterator[Mapping[str, object]]:
        self._model = await get_model(self._choice)
        yield self._model.pins()

    @asynccontextmanager
    async def conversation(self, context: ConversationContext) -> AsyncIterator[Send]:
        speaker = ModelSpeaker(self._model, context.calls, context.episode_id, "reply")

        async def send(messages: list[Message]) -> Reply:
            lore = self._lorebook.text(messages) if self._lorebook else ""
            prompt = "\n".join(filter(None, [self._persona, lore]))
            system: list[Message] = [{"role": "system", "content": prompt}] if prompt else []
            request = Request(system + messages, self._max_tokens, self._temperature)
            return await speaker.say(len(messages) // 2 + 1, request)

        yield send


@dataclass(frozen=True)
class ModelSpeaker:
    """A model's side of one conversation: the target's or the simulated user's."""

    model: OpenModel
    calls: CallLog
    episode_id: str
    purpose: str
    _check: TruncationCheck = field(default_factory=TruncationCheck)

    async def say(self, turn: int, request: Request) -> Reply:
        """An empty reply, a refusal or a truncated prompt is a failed call: a rerun asks again."""

        def fault(reply: Reply) -> str | None:
            if self._check.truncated(request.messages, reply):
                return _truncation(turn, reply)
            return f"it sent no text ({reply.status})" if reply.status in ("empty", "refused") else None

        key = CallKey(self.episode_id, turn, "", self.purpose, 0)
        reply = await self.calls.complete(
            key, request, self.model.complete, lambda logged: not fault(logged), abridges=True
        )
        if cause := fault(reply):
            raise CallFailed(f"{self.model.choice.name}: {cause}")
        if not reply.text:
            raise NoText(f"{self.model.choice.name}: {_WHY_NO_TEXT[reply.status]}")
        return reply


def truncated_episodes(calls: Iterable[Call], traces: Iterable[BehaviorTrace]) -> dict[str, str]:
    """By id, the finished episodes in which the tested model's prompt was truncated, and the evidence.

    A run refuses such replies, but a folder from the first release may hold them.
    """
    last_turns = {trace.meta.episode_id: len(trace.dialogue_trace) // 2 for trace in traces}
    checks: defaultdict[str, TruncationCheck] = defaultdict(TruncationCheck)
    found: dict[CallKey, str] = {}
    for call in calls:
        key = call.key
        if call.request and call.reply and key.purpose == "reply" and key.episode_id in last_turns:
            found.pop(key, None)  # A later call under the same key is the one that was used.
            if checks[key.episode_id].truncated(call.request.messages, call.reply):
                found[key] = f"{_truncation(key.turn, call.reply)}, and use --fresh"
            if key.turn == last_turns[key.episode_id]:
                del checks[key.episode_id]
    return {key.episode_id: cause for key, cause in reversed(found.items())}


def _truncation(turn: int, reply: Reply) -> str:
    return f"the server read only {reply.prompt_tokens} tokens of the prompt at turn {turn}; {ADVICE}"
