"""The call log, calls.jsonl. Every result is logged before it is used, so no call is paid for twice."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from stillme.core.chat import Call, CallKey, Message, Reply, Request
from stillme.core.jsonl import AppendLog, read_rows
from stillme.core.records import Price, UnusedCall, Usage
from stillme.core.text import digest, seed_from
from stillme.errors import BadInput
from stillme.models.base import REASONING_ADVICE

CompleteRequest = Callable[[Request], Awaitable[Reply]]

MOST_REPLIES_WITHOUT_TEXT = 10
"""After this many replies in a row have run out of tokens before their first word, the run stops."""
MOST_MESSAGES_LOGGED = 8
"""Of an abridged request. If each held its whole conversation, the log would grow with the square of it."""


class CallLog:
    def __init__(
        self,
        path: Path,
        seed: int,
        needed: Callable[[CallKey], bool] = lambda _: True,
        shared: Path | None = None,
    ) -> None:
        """`needed` selects the logged calls that may be asked for again; only those are kept in memory.

        `shared` is another log of the same model. A call that it has is copied, and not made again.
        """
        self._log = AppendLog(path)
        self._seed = seed
        self._without_text = 0
        self._logged = {call.key: call for call in read_rows(path, Call) if needed(call.key)}
        self._shared = {
            call.key: call for call in (read_rows(shared, Call) if shared else ()) if needed(call.key)
        }

    async def complete(
        self,
        key: CallKey,
        request: Request,
        complete: CompleteRequest,
        reusable: Callable[[Reply], bool] = lambda _: True,
        *,
        abridges: bool = False,
    ) -> Reply:
        """The logged reply to this exact request, or else a new one. The key determines the sampling seed."""
        request = replace(request, seed=seed_from(self._seed, *key))
        to_log = _abridged(request) if abridges else request

        def reply_in(calls: Mapping[CallKey, Call]) -> Reply | None:
            call = calls.get(key)
            is_same = call and call.request in (request, to_log)
            return call.reply if call and is_same and call.reply and reusable(call.reply) else None

        if logged := reply_in(self._logged):
            return logged
        reply = reply_in(self._shared) or await complete(request)
        self._log.append(Call(key, to_log, reply))
        if not request.options:
            self._stop_if_only_reasoning(reply)
        return reply

    async def result(
        self, key: CallKey, work: Callable[[], Awaitable[dict[str, object]]]
    ) -> dict[str, object]:
        """Like `complete`, for work that is not a model call, such as a tool or a product's conversation."""
        logged = self._logged.get(key)
        if logged and logged.result is not None:
            return logged.result
        result = await work()
        self._log.append(Call(key, result=result))
        return result

    def _stop_if_only_reasoning(self, reply: Reply) -> None:
        self._without_text = self._without_text + 1 if reply.status == "cut" and not reply.text else 0
        if self._without_text >= MOST_REPLIES_WITHOUT_TEXT:
            raise BadInput(
                f"the model spends all of its tokens on reasoning, and writes no reply; {REASONING_ADVICE}, "
                "or raise the token limit (a suite's max_tokens, a protocol's reply_tokens); then use --fresh"
            )


def _abridged(request: Request) -> Request:
    """A hash stands for the middle of a long conversation, which the calls before this one hold."""
    if len(messages := request.messages) <= MOST_MESSAGES_LOGGED:
        return request
    first, *middle, last = messages
    note: Message = {"role": "system", "content": f"({len(middle)} earlier messages: {digest(middle)})"}
    return replace(request, messages=[first, note, last])


def usage(replies: Iterable[Reply | UnusedCall | Usage], price: Price | None) -> Usage:
    """The total of calls, or of totals."""
    replies = list(replies)
    sent = _total([reply.prompt_tokens for reply in replies])
    received = _total([reply.completion_tokens for reply in replies])
    cost = None
    if price and sent is not None and received is not None:
        cost = price.of(sent, received)
    seconds = round(sum(reply.seconds for reply in replies), 2)
    cached = [n for one in replies if (n := getattr(one, "cached_tokens", None)) is not None]
    return Usage(
        calls=sum(one.calls if isinstance(one, Usage) else 1 for one in replies),
        prompt_tokens=sent,
        completion_tokens=received,
        seconds=seconds,
        cost=cost,
        cached_tokens=sum(cached) if cached else None,
    )


def usage_by_purpose(calls: Iterable[Call], prices: Mapping[str, Price | None]) -> dict[str, Usage]:
    """The calls, tokens, time and cost of each purpose. `prices` has the price for each purpose."""
    replies: defaultdict[str, list[Reply]] = defaultdict(list)
    for call in calls:
        if call.reply:
            replies[call.key.purpose].append(replace(call.reply, text="", raw="", reasoning=""))
    return {purpose: usage(replies[purpose], prices.get(purpose)) for purpose in sorted(replies)}


def _total(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
