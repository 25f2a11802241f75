"""Runs pieces of work side by side, so that one failure never costs another's paid result."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from stillme.errors import CallFailed

T = TypeVar("T")


async def together(work: Iterable[Awaitable[T]]) -> list[T]:
    """All the results. A failure is raised once the rest have ended, one that stops the run before others."""
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    if failures := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
        raise min(failures, key=lambda failure: isinstance(failure, CallFailed))
    return [outcome for outcome in outcomes if not isinstance(outcome, BaseException)]


async def each(
    items: Iterable[T], work: Callable[[T], Awaitable[object]], at_once: int
) -> list[tuple[T, str]]:
    """Work through `items`; return those whose call failed, and why. Any other error starts no more."""
    waiting = list(items)[::-1]
    failed: list[tuple[T, str]] = []

    async def worker() -> None:
        while waiting:
            item = waiting.pop()
            try:
                await work(item)
            except CallFailed as failure:
                failed.append((item, str(failure)))
            except BaseException:
                waiting.clear()
                raise

    await together([worker() for _ in range(min(at_once, len(waiting)))])
    return failed
