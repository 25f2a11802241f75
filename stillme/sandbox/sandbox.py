"""One tool call: start a confined process, hand it the job and the files, and read its report."""

import asyncio
import json
import subprocess
from base64 import b64encode
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from stillme.errors import CallFailed
from stillme.sandbox.changes import Change, Files, in_order
from stillme.sandbox.launch import Launch, Unavailable, output_of
from stillme.sandbox.limits import MEGABYTE, Limits
from stillme.sandbox.outcome import Outcome, ReadReport, RunReport, Teller
from stillme.text import Language, clean, clip, one_line

_Report = TypeVar("_Report", bound=BaseModel)

_MAX_OUTPUT = 2000
_SECONDS_TO_START = 90
_SECONDS_TO_END = 20
# The supervisor arrives on stdin, so nothing of this project is mounted or built into the image.
_BOOT = ["/usr/bin/python3", "-I", "-S", "-c", "import json; exec(json.loads(input()))"]


class Backend(Protocol):
    @property
    def name(self) -> Literal["docker", "bubblewrap"]: ...

    def launch(self, program: list[str], limits: Limits) -> Launch: ...


@dataclass(frozen=True)
class Sandbox:
    """Holds no state: calls may run side by side. A fault of the back end raises `CallFailed`."""

    backend: Backend = field(repr=False)
    language: Language
    limits: Limits

    @property
    def name(self) -> Literal["docker", "bubblewrap"]:
        return self.backend.name

    async def run(self, code: str, files: Files, max_output: int = _MAX_OUTPUT) -> Outcome:
        """Run Python source in /home."""
        report = await self._ask({"code": clean(code), "runner": _source("runner.py")}, files, RunReport)
        return Teller(self.language, self.limits, max_output).of_run(report, files)

    async def read(self, path: str, files: Files, max_output: int = _MAX_OUTPUT) -> Outcome:
        """Read a file or list a folder. A relative path starts at /home."""
        report = await self._ask({"path": clean(path)}, files, ReadReport)
        return Teller(self.language, self.limits, max_output).of_read(report)

    async def _ask(self, job: dict[str, str], files: Iterable[Change], shape: type[_Report]) -> _Report:
        entries = [
            [entry.path, entry.kind, b64encode(entry.content).decode(), entry.executable]
            for entry in in_order(files)
        ]
        launch = self.backend.launch(_BOOT, self.limits)
        request = {**job, "files": entries, "limits": asdict(self.limits), "own_user": launch.own_user}
        lines = f"{json.dumps(_source('supervisor.py'))}\n{json.dumps(request)}\n"
        try:
            async with _leaving_nothing(launch):
                return shape.model_validate_json(await _exchange(launch, lines.encode(), self.limits))
        except TimeoutError:
            raise CallFailed(f"The {self.name} sandbox did not answer in time.") from None
        except OSError as error:
            raise CallFailed(f"The {self.name} sandbox failed: {clip(one_line(str(error)), 300)}") from None
        except ValidationError:
            raise CallFailed(f"The {self.name} sandbox sent a report that cannot be read.") from None


@cache
def _source(name: str) -> str:
    return (Path(__file__).with_name("inside") / name).read_text(encoding="utf-8")


async def _exchange(launch: Launch, request: bytes, limits: Limits) -> bytes:
    """Stdin stays open as a lifeline: when it closes, for whatever reason, everything inside ends."""
    longest = 2 * (2 * limits.kept_bytes + limits.output_bytes) + 16 * MEGABYTE
    # A session of its own: a signal to our group must not stop an engine halfway through its clean-up.
    process = await asyncio.create_subprocess_exec(
        *launch.command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        **launch.options,
    )
    assert process.stdin and process.stdout and process.stderr
    streams = asyncio.gather(_read(process.stdout, longest), _read(process.stderr, 2000))
    try:
        process.stdin.write(request)
        async with asyncio.timeout(limits.seconds + _SECONDS_TO_START):
            report, complaint = await asyncio.shield(streams)
            if exit_code := await process.wait():
                raise ChildProcessError(complaint.decode(errors="replace") or f"exit code {exit_code}")
        return report
    finally:
        process.stdin.close()
        await _end(process)
        streams.cancel()


async def _read(stream: asyncio.StreamReader, longest: int) -> bytes:
    """Read to the end, and keep the last `longest` bytes."""
    kept = bytearray()
    while chunk := await stream.read(MEGABYTE):
        kept += chunk
        del kept[:-longest]
    return bytes(kept)


async def _end(process: asyncio.subprocess.Process) -> None:
    """Wait until the sandbox has gone, and use force if it does not go."""
    try:
        await asyncio.wait_for(process.wait(), _SECONDS_TO_END)
    except TimeoutError:
        process.kill()
        await process.wait()


@asynccontextmanager
async def _leaving_nothing(launch: Launch) -> AsyncIterator[None]:
    """An engine that is interrupted may not get to remove its container."""
    try:
        yield
    except BaseException:
        if launch.remove:
            with suppress(Unavailable):
                await asyncio.to_thread(output_of, launch.remove)
        raise
