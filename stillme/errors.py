"""The ways a stage can end, and the errors that lead to them."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    BLOCKED = 1
    BAD_INPUT = 2
    UNFINISHED = 3
    CANNOT_RELEASE = 4


class BadInput(Exception):
    """A flag, file, setting, key or model that the user must mend. The message is one line."""


class CallFailed(Exception):
    """One call gave no result, retries included. Other work goes on; a rerun tries it again."""


class Stopped(Exception):
    """No further call can succeed for now: the budget or the quota is spent. A rerun continues."""
