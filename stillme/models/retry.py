"""The one retry layer for anything reached over HTTP, and the run's budget of calls."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar

import tenacity

from stillme.errors import CallFailed, Stopped
from stillme.settings import EndpointSettings

T = TypeVar("T")

LONGEST_PAUSE = 300
"""Seconds of Retry-After past which the run stops, to be continued later."""
FAILURES_IN_A_ROW = 20
"""Calls that fail, retries and all, before an endpoint counts as down."""


class TryAgain(Exception):
    """One try failed in a way that may pass."""

    def __init__(self, cause: str, *, pause: float | None = None, quota: bool = False) -> None:
        super().__init__(cause)
        self.pause = pause
        self.quota = quota


class Budget:
    """Counts the requests of one run against --max_calls."""

    def __init__(self, limit: int | None = None) -> None:
        self._limit = limit
        self._spent = 0

    def spend(self) -> None:
        if self._spent == self._limit:
            raise Stopped(f"--max_calls {self._limit} is reached")
        self._spent += 1


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks us to wait."""
    value = headers.get("retry-after", "")
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return max(0, mktime_tz(date) - time.time()) if date else None


class Retrier:
    """Paces the calls to one endpoint: a cap on those in flight, a deadline on each try, shared pauses."""

    def __init__(self, settings: EndpointSettings, budget: Budget) -> None:
        self.tries = settings.max_retries + 1
        self._timeout = settings.timeout
        self._budget = budget
        self._slots = asyncio.Semaphore(settings.max_concurrent)
        self._paused_until = 0.0
        self._failures = 0
        self._stopped: str | None = None

    async def call(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """The result of `attempt`, which raises TryAgain to be run again."""
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TryAgain),
            stop=tenacity.stop_after_attempt(self.tries),
            wait=tenacity.wait_random_exponential(multiplier=0.25, max=30),
            reraise=True,
        )
        try:
            result: T = await retrying(self._try, attempt)
        except TryAgain as failure:
            self._failures += 1
            if failure.quota or self._failures >= FAILURES_IN_A_ROW:
                self._stopped = str(failure)
                raise Stopped(self._stopped) from None
            raise CallFailed(str(failure)) from None
        self._failures = 0
        return result

    async def _try(self, attempt: Callable[[], Awaitable[T]]) -> T:
        async with self._slots:
            while (pause := self._paused_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            if self._stopped:
                raise Stopped(self._stopped)
            self._budget.spend()
            try:
                # A client's own timeout is per read, so a server that drips bytes never trips it.
                async with asyncio.timeout(self._timeout):
                    return await attempt()
            except TimeoutError:
                raise TryAgain(f"timed out: no whole answer in {self._timeout:g} s") from None
            except Stopped as stop:
                self._stopped = str(stop)
                raise
            except TryAgain as failure:
                pause = failure.pause or 0
                if pause > LONGEST_PAUSE:
                    self._stopped = f"{failure}; it asks us to wait {pause:.0f} s"
                    raise Stopped(self._stopped) from None
                self._paused_until = max(self._paused_until, time.monotonic() + pause)
                raise
