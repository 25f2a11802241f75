"""Runs the stage scripts as a user does."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def command(script, *flags):
    return [sys.executable, str(ROOT / script), *map(str, flags)]


def run(script, *flags, cwd, code=0, env=None):
    """Run a script in `cwd`, check its exit code and that it showed no traceback, and return the process."""
    done = subprocess.run(
        command(script, *flags), cwd=cwd, env=env, capture_output=True, encoding="utf-8", timeout=300
    )
    assert code in (None, done.returncode), f"exit code {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def rows(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]
