"""Chooses the back end, address and key for a named model, and opens the model."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from pydantic import HttpUrl

from stillme.core.chat import Reply, Request
from stillme.core.jsonl import parse
from stillme.core.settings import EndpointSettings, NamedModel
from stillme.core.text import shown_address
from stillme.errors import BadInput
from stillme.models.backends import BACKENDS
from stillme.models.base import CallLimits, Model, ModelChoice, ModelInfo
from stillme.models.budget import Budget

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
OPENAI_URL = "https://api.openai.com/v1"


def choose_model(name: str | None, backend: str | None, settings: EndpointSettings) -> ModelChoice:
    """With no name, the built-in model runs locally, whatever the environment holds."""
    if name is None:
        if backend and BACKENDS[backend].remote:
            raise BadInput(f"the {backend} back end needs a model's name")
        name, backend = DEFAULT_MODEL, "local"
    named = settings.models.get(name, NamedModel())
    base_url, key = _endpoint(named, settings)
    backend = backend or named.backend or ("api" if base_url or key else "local")
    choice = ModelChoice(name, backend, CallLimits.of(settings), named.extra, named.price)
    if not BACKENDS[backend].remote:
        return choice
    if named.api_key_env and not key:
        raise BadInput(f"${named.api_key_env} is not set, and the config names it as the key of {name}")
    if not (base_url or key):
        raise BadInput(f"{name} needs --base_url or --api_key (or $OPENAI_BASE_URL or $OPENAI_API_KEY)")
    if not (key.isascii() and key.isprintable()):
        raise BadInput(f"the key for {name} has characters that a key cannot hold; copy it again")
    base_url = base_url or OPENAI_URL
    parse(HttpUrl, base_url, f"the base URL {shown_address(base_url)}")
    uses_environment = _same(base_url, os.environ.get("OPENAI_BASE_URL", ""))
    return replace(choice, base_url=base_url, key=key, uses_environment=uses_environment)


def _endpoint(named: NamedModel, settings: EndpointSettings) -> tuple[str, str]:
    """The address, and the key that was given for exactly that address. Either may be empty."""
    environment_url = os.environ.get("OPENAI_BASE_URL", "")
    flag_url = settings.base_url or environment_url
    base_url = named.base_url or flag_url
    if named.api_key_env:
        return base_url, os.environ.get(named.api_key_env, "").strip()
    given = [
        (flag_url, settings.api_key.get_secret_value() if settings.api_key else ""),
        (environment_url, os.environ.get("OPENAI_API_KEY", "")),
    ]
    return base_url, next((key.strip() for url, key in given if key and _same(url, base_url)), "")


def _same(one: str, other: str) -> bool:
    return (one or OPENAI_URL).rstrip("/") == (other or OPENAI_URL).rstrip("/")


@dataclass(frozen=True)
class OpenModel:
    """A model that is ready for requests."""

    choice: ModelChoice
    info: ModelInfo
    _model: Model
    _budget: Budget

    async def complete(self, request: Request) -> Reply:
        if not self.choice.remote:  # A remote model's Retrier counts each attempt.
            self._budget.spend()
        return await self._model.complete(request)

    async def try_options(self) -> None:
        """Ask for the probabilities of options once, so that `pins` shows whether the server refuses that."""
        if self.choice.remote:
            reply = await self.complete(Request([{"role": "user", "content": "Say 1."}], 16, options=("1",)))
            self._budget.unused(self.choice.name, "test of logprobs", reply)

    def pins(self) -> dict[str, object]:
        """The settings that must not change between runs."""
        return {
            "backend": self.choice.backend,
            "revision": self.info.revision,
            "extra": self.choice.pinned_extra,
            "adaptations": self._model.adaptations(),
        }


@asynccontextmanager
async def open_model(choice: ModelChoice, budget: Budget | None = None) -> AsyncIterator[OpenModel]:
    """Load the model or connect to it. Raises BadInput for a wrong name, key or address."""
    budget = budget or Budget()
    model = BACKENDS[choice.backend].create(choice, budget)
    try:
        yield OpenModel(choice, await model.open(), model, budget)
    finally:
        await model.close()
