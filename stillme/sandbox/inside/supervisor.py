"""Process 1 of the sandbox: unpacks the files, does one job, and prints a report.

The code it starts cannot stop or inspect it, and when it ends, the kernel ends all the rest.
It runs on the sandbox's own Python, so it uses the standard library of 3.9 and nothing else.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import resource
import select
import signal
import stat
import struct
import subprocess
import sys
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace as Limits
from typing import Any

KEPT = ("/home", "/world")
ENVIRONMENT = {
    "HOME": "/home",
    "PATH": "/usr/bin:/bin",
    "MALLOC_ARENA_MAX": "1",  # Else each thread reserves 64 MB of the memory limit.
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONNOUSERSITE": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}
LIMIT_BY_SIGNAL = {40: "memory", 41: "processes", 42: "disk"}  # See runner.py.
# The audit number of each machine, then shmget, semget, msgget, memfd_create and memfd_secret, which hold
# memory that belongs to no process, and add_key, request_key and keyctl, which reach the caller's keys.
REFUSED_CALLS = {
    "x86_64": (0xC000003E, (29, 64, 68, 319, 447, 248, 249, 250)),
    "aarch64": (0xC00000B7, (194, 190, 186, 279, 447, 217, 218, 219)),
}
PR_SET_DUMPABLE, PR_SET_SECCOMP = 4, 22


def main() -> None:
    if os.getpid() != 1 or os.getuid() == 0:
        sys.exit("refusing to run outside a sandbox or as root")
    prctl(PR_SET_DUMPABLE, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Process 1 gets only the signals that it handles.
    signal.pthread_sigmask(signal.SIG_BLOCK, LIMIT_BY_SIGNAL)
    request = json.loads(input())
    os.umask(0o022)
    for path, kind, content, executable in request["files"]:
        unpack(Path(os.fsdecode(path.encode())), kind, b64decode(content), executable)
    report = run(request, Limits(**request["limits"])) if "code" in request else read(request["path"])
    print(json.dumps(report, default=lambda content: b64encode(content).decode()))


def unpack(path: Path, kind: str, content: bytes, executable: bool) -> None:
    if kind == "folder":
        path.mkdir()
    elif kind == "link":
        os.symlink(content, path)  # noqa: PTH211 (a Path would tidy the target)
    else:
        path.write_bytes(content)
        path.chmod(0o755 if executable else 0o644)


def read(typed: str) -> dict[str, Any]:
    with suppress(OSError, ValueError, RuntimeError):
        path = Path("/home", os.fsdecode(re.sub("^~(?=/|$)", "/home", typed).encode())).resolve()
        if path == Path("/"):
            return {"kind": "folder", "path": b"/", "content": b"home/\nworld/"}
        if f"/{path.parts[1]}" in KEPT:
            if not path.is_dir():
                return {"kind": "file", "path": bytes(path), "content": path.read_bytes()}
            names = sorted(entry.name + "/" * os.path.isdir(entry) for entry in path.iterdir())  # noqa: PTH112
            return {"kind": "folder", "path": bytes(path), "content": os.fsencode("\n".join(names))}
    return {"kind": "missing", "path": b"", "content": b""}


def run(request: dict[str, Any], limits: Limits) -> dict[str, Any]:
    source = os.fdopen(os.memfd_create("code"), "w+b")
    source.write(request["code"].encode())
    source.seek(0)
    reader, writer = os.pipe()
    child = subprocess.Popen(
        [sys.executable, "-c", request["runner"]],
        stdin=source,
        stdout=writer,
        stderr=writer,
        cwd="/home",
        env=ENVIRONMENT,
        start_new_session=True,
        preexec_fn=lambda: confine(limits, request["own_user"]),
    )
    output = bytearray()
    limit, exit_code = watch(child.pid, reader, output, limits)
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    while select.select([reader], [], [], 0)[0]:
        output += os.read(reader, 2**16)
    entries = []
    if len(output) > limits.output_bytes:
        limit = "output"
    elif not limit:
        try:
            entries = [entry for root in KEPT for entry in collect(root, limits)]
        except OSError:
            limit = "disk"
    return {
        "limit": limit,
        "exit_code": exit_code,
        "output": output[: limits.output_bytes],
        "entries": entries,
    }


def confine(limits: Limits, own_user: bool) -> None:
    """Runs in the code's process, before the code."""
    machine, calls = REFUSED_CALLS[os.uname().machine]
    load, if_equal, if_at_least, answer, allow, no_such_call = 0x20, 0x15, 0x35, 0x06, 0x7FFF0000, 0x50026
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, machine), (answer, 0, 0, no_such_call), (load, 0, 0, 0)]
    for test, number in [(if_at_least, 2**30), *((if_equal, call) for call in calls)]:  # x32 starts at 2**30.
        steps += [(test, 0, 1, number), (answer, 0, 0, no_such_call)]
    steps.append((answer, 0, 0, allow))
    rules = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(rules)))
    prctl(PR_SET_SECCOMP, 2, ctypes.addressof(program))
    prctl(PR_SET_DUMPABLE, 1)
    Path("/proc/self/oom_score_adj").write_bytes(b"1000")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    resource.setrlimit(resource.RLIMIT_FSIZE, (limits.scratch_bytes,) * 2)
    resource.setrlimit(resource.RLIMIT_AS, (limits.memory_bytes,) * 2)
    if own_user:
        resource.setrlimit(resource.RLIMIT_NPROC, (limits.processes + 1,) * 2)


def prctl(*arguments: int) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0)[:5])):
        raise OSError(ctypes.get_errno(), "prctl failed")


def watch(child: int, reader: int, output: bytearray, limits: Limits) -> tuple[str | None, int]:
    """Gather output until the code ends or passes a limit. Gives that limit and the exit code."""
    deadline = time.monotonic() + limits.seconds
    while True:
        ready = select.select([0, reader], [], [], 0.01)[0]
        if 0 in ready:
            sys.exit("the caller has gone")
        if reader in ready:
            output += os.read(reader, 2**16)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return signalled_limit(), os.waitstatus_to_exitcode(ended[1])
        if len(output) > limits.output_bytes:
            return "output", 0
        if limit := signalled_limit() or passed_limit(limits):
            return limit, 0
        if time.monotonic() > deadline:
            return "time", 0


def signalled_limit() -> str | None:
    return next((limit for number, limit in LIMIT_BY_SIGNAL.items() if number in signal.sigpending()), None)


def passed_limit(limits: Limits) -> str | None:
    """Check the totals that the kernel may not be keeping."""
    processes = [folder for folder in Path("/proc").iterdir() if folder.name.isdigit() and folder.name != "1"]
    if sum(map(memory_of, processes)) > limits.memory_bytes:
        return "memory"
    if sum(folder.exists() for folder in processes) > limits.processes:
        return "processes"
    for disk in map(os.statvfs, (*KEPT, "/tmp", "/dev/shm")):
        if disk.f_files - disk.f_ffree > limits.scratch_entries:
            return "disk"
    return None


def memory_of(process: Path) -> int:
    """Pages shared after a fork count once, unless the process hides which they are."""
    with suppress(OSError, IndexError):
        return int((process / "smaps_rollup").read_bytes().split(b"\nPss:")[1].split()[0]) * 1024
    with suppress(OSError, IndexError):
        return int((process / "statm").read_bytes().split()[1]) * resource.getpagesize()
    return 0


def collect(root: str, limits: Limits) -> Iterator[dict[str, Any]]:
    """Every file, link and folder below `root`, following no link. Raises OSError if they are too much."""
    with suppress(PermissionError):
        Path(root).chmod(0o755)
    waiting, count, size = list(Path(root).iterdir()), 0, 0
    while waiting:
        path = waiting.pop()
        mode, content = path.lstat().st_mode, b""
        if stat.S_ISLNK(mode):
            kind, content = "link", os.readlink(bytes(path))  # noqa: PTH115 (a Path would tidy the target)
        elif stat.S_ISDIR(mode):
            kind = "folder"
            path.chmod(0o700)
            waiting += path.iterdir()
        elif stat.S_ISREG(mode):
            path.chmod(mode | 0o400)
            kind, content = "file", path.read_bytes()
        else:
            continue
        count, size = count + 1, size + len(content)
        if count > limits.kept_entries or size > limits.kept_bytes:
            raise OSError("too much to keep")
        executable = kind == "file" and bool(mode & 0o100)
        yield {"path": bytes(path), "kind": kind, "content": content, "executable": executable}


main()
