"""An agent's process: `python -m stillme.society.agent MEMORY_FILE`. It ends when its input closes."""

import os
import pickle
import sys
from typing import Any

from stillme.memory import Memory
from stillme.society.agent.mind import Mind
from stillme.society.agent.waking import Waking
from stillme.society.agent.wire import LENGTH, Apply, Done, Setup, ShowContext, WakeUp, frame


def exchange(sent: object) -> Any:
    """Send a frame, and wait for the next one."""
    sys.stdout.buffer.write(frame(sent))
    sys.stdout.buffer.flush()
    return receive()


def receive() -> Any:
    if len(sys.stdin.buffer.read(LENGTH.size)) < LENGTH.size:
        raise SystemExit
    return pickle.load(sys.stdin.buffer)


def answer(mind: Mind, request: Apply | WakeUp | ShowContext) -> object:
    match request:
        case Apply():
            mind.apply(request.events)
            return mind.summary_jobs()
        case WakeUp():
            return Waking(mind, exchange, request.turn).run()
        case ShowContext():
            return mind.context()


def main() -> None:
    setup: Setup = receive()
    with Memory(sys.argv[1], setup.memory) as memory:
        mind = Mind(setup, memory, exchange)
        request = receive()
        while True:
            request = exchange(Done(answer(mind, request)))


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        try:
            exchange(Done(error=f"{type(error).__name__}: {error}"))
        finally:
            os._exit(1)  # The coordinator may be gone, and then there is nobody to tell.
