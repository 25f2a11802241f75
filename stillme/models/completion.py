"""Reads what an OpenAI-compatible server sent back: a reply, or the kind of failure it is."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from stillme.chat import Reply
from stillme.errors import BadInput, CallFailed, Stopped
from stillme.models.base import split_reasoning, status_of
from stillme.models.retry import TryAgain, retry_after
from stillme.text import clean

_FILTER_CODES = ("data_inspection_failed", "content_filter")
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


class Rejected(CallFailed):
    """The server will never take this request as it is."""


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: dict[str, Any] | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    error: Any = None


def read_completion(body: object, options: tuple[str, ...]) -> Reply | None:
    """The reply in the JSON of an HTTP 200, or None if it holds none."""
    try:
        completion = _Completion.model_validate(body)
    except ValidationError:
        return None
    choice, usage = completion.choices[0], completion.usage or _Usage()
    if completion.error or choice.finish_reason in _BROKEN_OFF:
        return None
    message = choice.message
    content = message.content or ""
    raw = clean(content if isinstance(content, str) else "".join(p.text for p in content if p.type == "text"))
    text, reasoning = split_reasoning(raw)
    status = status_of(text, out_of_tokens=choice.finish_reason == "length")
    if message.refusal:
        status, text, raw = "refused", "", clean(message.refusal)
    elif choice.finish_reason == "content_filter":
        status, text = "filtered", ""
    return Reply(
        text=text,
        status=status,
        raw="" if raw == text else raw,
        reasoning=clean(str(message.reasoning_content or message.reasoning or reasoning)),
        probabilities=_probabilities(choice.logprobs, options),
        prompt_tokens=usage.prompt_tokens or None,  # No prompt has 0 tokens: that server does not count.
        completion_tokens=usage.completion_tokens,
    )


def _probabilities(logprobs: Any, options: tuple[str, ...]) -> tuple[float, ...] | None:
    try:
        top = [(t["token"].strip(), math.exp(t["logprob"])) for t in logprobs["content"][0]["top_logprobs"]]
    except (LookupError, TypeError):
        return None
    return tuple(sum(chance for token, chance in top if token == option) for option in options) or None


def is_filtered(status: int, body: str) -> bool:
    return status == 400 and any(code in body for code in _FILTER_CODES)


def failure(status: int, headers: Mapping[str, str], body: str, cause: str, *, opened: bool) -> Exception:
    """What an HTTP error means for the run. `cause` is the line to show."""
    pause = retry_after(headers)
    if status in (401, 404) or (status == 403 and not opened):  # Later, a 403 refuses just one text.
        return BadInput(f"{cause}; check the {'address and the model name' if status == 404 else 'key'}")
    if status == 402 and pause is None:
        return Stopped(cause)
    if status in (402, 408, 409, 429) or status >= 500:
        return TryAgain(cause, pause=pause, quota=status == 402 or "insufficient_quota" in body)
    return Rejected(cause)
