"""Runs the code on stdin. An exception from a limit, in any fork, is signalled to the supervisor."""

import sys

# A file in the working folder must not take the place of a module needed here.
working_folder = sys.path.pop(0)

import errno  # noqa: E402
import linecache  # noqa: E402
import os  # noqa: E402
import traceback  # noqa: E402
import types  # noqa: E402

MEMORY, PROCESSES, DISK = 40, 41, 42  # Real-time signals.


def limit_behind(error: Exception) -> int:
    number = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or number == errno.ENOMEM:
        return MEMORY
    if number == errno.EAGAIN or (isinstance(error, RuntimeError) and "start new thread" in str(error)):
        return PROCESSES
    return DISK if number in (errno.ENOSPC, errno.EFBIG) else 0


def main() -> None:
    code = sys.stdin.read()
    linecache.cache["<code>"] = (len(code), None, [line + "\n" for line in code.split("\n")], "<code>")
    sys.path.insert(0, working_folder)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        exec(compile(code, "<code>", "exec"), vars(module))
    except Exception as error:
        if limit := limit_behind(error):
            os.kill(1, limit)
            os._exit(1)
        own_frame = error.__traceback__
        sys.path[:] = [folder for folder in sys.path if folder != working_folder]
        traceback.print_exception(type(error), error, own_frame and own_frame.tb_next)
        sys.exit(1)


main()
