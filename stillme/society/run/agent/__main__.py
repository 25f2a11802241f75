"""An agent's process: `python -m stillme.society.run.agent MEMORY_FILE`. It ends when its input closes."""

import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from stillme.memory import Memory
from stillme.society.run.agent.mind import Mind
from stillme.society.run.agent.waking import Waking
from stillme.society.run.agent.wire import LENGTH, Apply, Ask, Done, ShowContext, WakeUp, frame


def serve(memory_file: Path, incoming: BinaryIO, outgoing: BinaryIO) -> None:
    """Answer requests until `incoming` closes, which raises SystemExit. An error is sent as the answer."""

    def receive() -> Any:
        if len(incoming.read(LENGTH.size)) < LENGTH.size:
            raise SystemExit
        return pickle.load(incoming)

    def exchange(sent: object) -> Any:
        outgoing.write(frame(sent))
        outgoing.flush()
        return receive()

    try:
        setup = receive()
        with Memory(memory_file, setup.memory, embedder=setup.embedder) as memory:
            mind = Mind(setup, memory, exchange)
            request = receive()
            while True:
                request = exchange(Done(answer(mind, request, exchange)))
    except Exception as error:
        exchange(Done(error=f"{type(error).__name__}: {error}"))


def answer(mind: Mind, request: Apply | WakeUp | ShowContext, exchange: Ask) -> object:
    match request:
        case Apply():
            with mind.memory.batch():
                mind.apply(request.events)
            return mind.summary_jobs()
        case WakeUp():
            return Waking(mind, exchange, request.turn).run()
        case ShowContext():
            return mind.shown(request.question)


if __name__ == "__main__":
    with suppress(Exception):  # The coordinator may be gone, and then there is nobody to tell.
        serve(Path(sys.argv[1]), sys.stdin.buffer, sys.stdout.buffer)
    os._exit(1)
