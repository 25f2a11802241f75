"""Runs the stage scripts as a user does."""

import json
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
TIMEOUT = 300

# Imports take longer than most runs, so a script's process is forked from one that has made them.
_warm = multiprocessing.get_context("forkserver")
_warm.set_forkserver_preload(
    [
        "pytest",
        *("stillme.models.api", "stillme.stages.evaluate", "stillme.stages.compare"),
        *("stillme.society.run", "stillme.society.evaluate"),
        *("stillme.behavior.run", "stillme.behavior.evaluate"),
    ]
)


def command(script, *flags):
    return [sys.executable, str(ROOT / script), *map(str, flags)]


def run(script, *flags, cwd, code=0, env=None):
    """Run a script in `cwd`, check its exit code and that it showed no traceback, and return the process.

    With `env` it gets an interpreter of its own.
    """
    line = command(script, *flags)
    if env:
        done = subprocess.run(line, cwd=cwd, env=env, capture_output=True, encoding="utf-8", timeout=TIMEOUT)
    else:
        done = _forked(line, cwd)
    assert code in (None, done.returncode), f"exit code {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def rows(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def _forked(line, cwd):
    with tempfile.TemporaryDirectory() as scratch:
        outputs = Path(scratch, "stdout"), Path(scratch, "stderr")
        process = _warm.Process(target=_become, args=(line[1:], cwd, dict(os.environ), outputs))
        process.start()
        process.join(TIMEOUT)
        process.kill()
        process.join()
        return subprocess.CompletedProcess(line, process.exitcode, *(o.read_text("utf-8") for o in outputs))


def _become(words, cwd, environment, outputs):
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = words
    runpy.run_path(words[0], run_name="__main__")
