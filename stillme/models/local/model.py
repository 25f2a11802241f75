"""The asynchronous interface of a local model. All its work, loading included, happens on its own thread."""

import asyncio
import atexit
import hashlib
import logging
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from stillme.core.chat import Reply, Request
from stillme.core.text import clip, digest, one_line
from stillme.errors import BadInput, CallFailed
from stillme.models.base import ModelInfo
from stillme.models.libraries import require_libraries

if TYPE_CHECKING:
    from stillme.models.local.engine import Engine

DTYPES = ("bfloat16", "float16", "float32", "int8")
_MODEL_FILES = ("*.safetensors", "*model*.bin", "*config.json", "*token*", "vocab.*", "merges.txt", "*.jinja")

_loading = threading.Lock()  # transformers changes torch's global defaults while it loads.


class LocalModel:
    """`name` is a hub name or a folder; `extra` may hold `dtype` and `chat_template_kwargs`."""

    def __init__(self, name: str, max_concurrent: int = 32, extra: Mapping[str, Any] = {}) -> None:
        self.name = name
        self._max_concurrent = max_concurrent
        self._dtype = extra.get("dtype")
        self._template_variables = extra.get("chat_template_kwargs", {})
        if unknown := sorted(extra.keys() - {"dtype", "chat_template_kwargs"}):
            raise BadInput(f"{name}: a local model takes dtype and chat_template_kwargs, not {unknown[0]}")
        if self._dtype not in (None, *DTYPES):
            raise BadInput(f"{name}: dtype must be one of {', '.join(DTYPES)}, not {self._dtype!r}")
        if not isinstance(self._template_variables, Mapping):
            raise BadInput(f"{name}: chat_template_kwargs must be a table")
        self._inbox: SimpleQueue[tuple[Request, Future[Reply]] | None] = SimpleQueue()
        self._unanswered: set[Future[Reply]] = set()
        self._adaptations: dict[str, object] = {}
        self._opened: Future[ModelInfo] = Future()
        self._closed = threading.Event()
        self._has_network = False
        self._worker = threading.Thread(target=self._work, daemon=True)

    async def open(self) -> ModelInfo:
        if self._worker.ident is None:
            self._opened.set_running_or_notify_cancel()  # One caller must not cancel it for the others.
            atexit.register(self._stop)  # torch aborts the process if Python exits in the middle of a step.
            self._worker.start()
        return await asyncio.wrap_future(self._opened)

    async def complete(self, request: Request) -> Reply:
        await self.open()
        started = time.monotonic()
        answer: Future[Reply] = Future()
        self._unanswered.add(answer)
        try:
            if self._closed.is_set():
                raise CallFailed(f"{self.name} is closed")
            self._inbox.put((request, answer))
            return replace(await asyncio.wrap_future(answer), seconds=time.monotonic() - started)
        finally:
            self._unanswered.discard(answer)

    async def close(self) -> None:
        atexit.unregister(self._stop)
        await asyncio.to_thread(self._stop)

    def adaptations(self) -> dict[str, object]:
        return dict(self._adaptations)

    def _stop(self) -> None:
        self._closed.set()
        self._inbox.put(None)
        for answer in list(self._unanswered):
            with suppress(InvalidStateError):
                answer.set_exception(CallFailed(f"{self.name} is closed"))
        if self._has_network:  # A download is not waited for.
            self._worker.join()

    def _work(self) -> None:
        try:
            require_libraries("it", "give --base_url for a model behind an API")
            commit = _find(self.name)
            revision = commit or _digest_of_folder(Path(self.name))
            with _loading:
                engine = self._load(commit)
        except Exception as error:  # The libraries raise many types for a model that they cannot read.
            cause = clip(one_line(str(error)), 200)
            self._opened.set_exception(BadInput(f"cannot load the local model {self.name}: {cause}"))
            return
        self._opened.set_result(ModelInfo(revision, engine.window))
        while not self._closed.is_set():
            if engine.busy and self._inbox.empty():
                engine.step()
            elif call := self._inbox.get():
                engine.add(*call)

    def _load(self, revision: str | None) -> "Engine":
        from stillme.models.local.template import Template

        template = Template(self.name, revision, self._template_variables)  # Refuses before any weights load.

        from stillme.models.local.engine import Engine
        from stillme.models.local.network import load_network

        network, dtype = load_network(self.name, revision, self._dtype)
        self._adaptations = {"dtype": dtype, "system_folded": template.folds_system}
        self._has_network = True
        return Engine(network, template, self._max_concurrent, self._closed)


def _digest_of_folder(folder: Path) -> str:
    """It follows the contents of the weights, the configuration and the tokenizer, so a copy has the same."""
    contents = {}
    for path in folder.iterdir():
        if path.is_file() and any(map(path.match, _MODEL_FILES)):
            with path.open("rb") as file:
                contents[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(contents)


def _find(name: str) -> str | None:
    """The model's hub commit, or None for a folder. Needs no torch, so a wrong name is reported at once."""
    if Path(name).is_dir():
        if not Path(name, "config.json").is_file():
            raise BadInput("the folder has no config.json")
        return None

    from huggingface_hub import errors, hf_hub_download

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except errors.GatedRepoError as error:
        raise BadInput("it is gated; accept its terms on the Hugging Face hub and set HF_TOKEN") from error
    except (errors.HfHubHTTPError, errors.EntryNotFoundError, errors.HFValidationError) as error:
        raise BadInput(
            "no such folder, and the Hugging Face hub has no such model or is out of reach; "
            "for a model behind an API, give --base_url"
        ) from error
