"""The `Model` protocol that every back end implements, and the helpers that back ends share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from stillme.core.chat import Message, Reply, ReplyStatus, Request
from stillme.core.records import Price
from stillme.core.settings import EndpointSettings
from stillme.core.text import recorded_address, shown_address
from stillme.models.addresses import LOCAL

REASONING_ADVICE = "turn its thinking off with `extra` in --config"


@dataclass(frozen=True)
class CallLimits:
    """The flags of the same names, for one endpoint."""

    max_concurrent: int
    max_retries: int
    timeout: float

    @classmethod
    def of(cls, settings: EndpointSettings) -> "CallLimits":
        return cls(settings.max_concurrent, settings.max_retries, settings.timeout)


@dataclass(frozen=True)
class ModelChoice:
    """All that is needed to open one model."""

    name: str
    backend: str
    """A key of BACKENDS."""
    limits: CallLimits
    extra: dict[str, Any]
    price: Price | None
    base_url: str | None = None
    """None for a local model."""
    key: str = field(default="", repr=False)
    uses_environment: bool = False
    """Whether this is the address that the OPENAI_* environment variables are for."""
    adaptations: Mapping[str, Any] = field(default_factory=dict)
    """The changes to requests that the model starts with. See `resuming`."""

    def resuming(self, pins: Mapping[str, Any]) -> "ModelChoice":
        """This model, adapted as it was when a folder stored `pins`, so that all its replies are alike."""
        return replace(self, adaptations=pins.get("adaptations", {}))

    @property
    def pinned_extra(self) -> dict[str, Any]:
        """A local model's dtype is pinned among its adaptations, so it counts the same whoever chose it."""
        return {key: value for key, value in self.extra.items() if self.remote or key != "dtype"}

    @property
    def remote(self) -> bool:
        return self.base_url is not None

    @property
    def address(self) -> str:
        """Where the model runs, in a form that is safe to store."""
        return recorded_address(self.base_url) if self.base_url else LOCAL

    def __str__(self) -> str:
        where = f" at {shown_address(self.base_url)}" if self.base_url else ""
        return f"{self.name} ({self.backend}{where})"


@dataclass(frozen=True)
class ModelInfo:
    """What a back end knows about its model before the work starts."""

    revision: str | None = None
    """What tells these weights from others of the same name, such as a hub commit or a dated name."""
    window: int | None = None
    """The context length in tokens. It is unknown for an API."""


class Model(Protocol):
    name: str

    async def open(self) -> ModelInfo:
        """Load the model or connect to it. Raises BadInput for a wrong name, key or address."""

    async def complete(self, request: Request) -> Reply:
        """Answer one request; any number may be in flight. Raises CallFailed or Stopped."""

    async def close(self) -> None: ...

    def adaptations(self) -> dict[str, object]:
        """How requests are changed to suit this model. The manifest records this after `open`."""


def status_of(text: str, *, out_of_tokens: bool) -> ReplyStatus:
    return "cut" if out_of_tokens else "ok" if text else "empty"


def fold_system(messages: Iterable[Message]) -> list[Message]:
    """Turn system messages into user messages, for a model that has no system role."""
    return [{"role": "user", "content": m["content"]} if m["role"] == "system" else m for m in messages]
