"""The `api` back end: any server that speaks OpenAI's chat completions."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import httpx2
import openai

from stillme.chat import Reply, Request, merge_neighbours
from stillme.console import warn
from stillme.errors import BadInput, CallFailed
from stillme.models.base import ModelInfo, fold_system
from stillme.models.completion import Rejected, failure, is_filtered, read_completion
from stillme.models.retry import Retrier, TryAgain
from stillme.text import SHORTEST_SECRET, clip, hide, one_line, shown_address

_GREETING = Request(
    [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Say OK."}], 16, temperature=0.8
)
_SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "seed")


class ApiModel:
    def __init__(
        self, name: str, base_url: str, key: str, extra: Mapping[str, Any], retrier: Retrier
    ) -> None:
        self.name = name
        self._address = shown_address(base_url)
        self._key = key
        self._extra = dict(extra)
        self._retrier = retrier
        self._client = openai.AsyncOpenAI(
            base_url=base_url, api_key=key or "none", max_retries=0, timeout=openai.Timeout(None, connect=5)
        )
        self._rejected: set[str] = set()
        self._reached = self._opened = self._greets = False
        self._warned_of_reasoning = False

    async def open(self) -> ModelInfo:
        """One small call finds a wrong key, name or address, and whatever this server will not take."""
        while True:
            try:
                self._greets = bool((await self._greeting()).text)
                self._opened = True
                return ModelInfo()
            except Rejected as rejection:
                named = {
                    f
                    for f in ("max_tokens", "system", *_SAMPLING)
                    if re.search(rf"\b{f}\b", str(rejection), re.I)
                }
                if named <= self._rejected:
                    raise BadInput(str(rejection)) from None
                self._rejected |= named

    def adaptations(self) -> dict[str, object]:
        return {
            "token_limit_field": self._token_limit_field(),
            "fields_left_out": [field for field in _SAMPLING if field in self._rejected],
            "system_folded": "system" in self._rejected,
        }

    async def complete(self, request: Request) -> Reply:
        """A reply with no speech is tried again, and stands only if every try ends that same way."""
        tries: list[Reply | None] = []

        async def attempt() -> Reply:
            tries.append(None)
            reply = tries[-1] = await self._post(request)
            if reply.text or reply.probabilities or (reply.status == "cut" and request.options):
                return reply
            same = len(tries) == self._retrier.tries and all(t and t.status == reply.status for t in tries)
            if same:
                return reply
            raise TryAgain(f"{self.name} at {self._address} sent no text ({reply.status})")

        reply = await self._retrier.call(attempt)
        if reply.status == "empty" and self._greets and (await self._greeting()).status == "empty":
            raise CallFailed(
                f"{self.name} at {self._address} has begun to send no text, whatever it is asked"
            )
        if reply.reasoning and not self._warned_of_reasoning:
            self._warned_of_reasoning = True
            warn(f"{self.name} is reasoning, which uses up its tokens and can void the temperature; "
                 "turn it off with `extra` in --config")  # fmt: skip
        return reply

    async def close(self) -> None:
        await self._client.close()

    async def _greeting(self) -> Reply:
        return await self._retrier.call(lambda: self._post(_GREETING))

    def _token_limit_field(self) -> str:
        return "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens"

    def _body(self, request: Request) -> dict[str, Any]:
        messages = fold_system(request.messages) if "system" in self._rejected else request.messages
        sampling = zip(_SAMPLING, (request.temperature, 1, 0, 0, request.seed), strict=True)
        return {
            "model": self.name,
            "messages": merge_neighbours(messages),
            self._token_limit_field(): request.max_tokens,
            **{field: value for field, value in sampling if field not in self._rejected},
            **({"logprobs": True, "top_logprobs": 20} if request.options else {}),
            **self._extra,
        }

    async def _post(self, request: Request) -> Reply:
        started = time.perf_counter()
        try:
            response = await self._client.post(
                "/chat/completions", body=self._body(request), cast_to=httpx2.Response
            )
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            cause = self._cause(f"no answer: {error.__cause__!r}")
            if not self._reached and isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
                raise BadInput(
                    f"cannot connect to {self._address}; check the address, and that the server is up"
                ) from None
            raise TryAgain(cause) from None
        self._reached = True
        status, text = response.status_code, response.text
        if is_filtered(status, text):
            return Reply("", "filtered")
        if status != 200:
            raise failure(
                status, response.headers, text, self._cause(f"HTTP {status}: {text}"), opened=self._opened
            )
        try:
            body = json.loads(hide(text, self._key) if len(self._key) >= SHORTEST_SECRET else text)
        except ValueError:
            body = None
        reply = read_completion(body, request.options)
        if reply is None:
            raise TryAgain(self._cause(f"HTTP 200 with no reply in it: {text}"))
        return replace(reply, seconds=round(time.perf_counter() - started, 3))

    def _cause(self, words: str) -> str:
        return f"{self.name} at {self._address} gave {clip(one_line(hide(words, self._key)), 300)}"
