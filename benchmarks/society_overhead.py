"""What the society benchmark costs beyond its calls, against an endpoint on loopback.

python benchmarks/society_overhead.py          # episodes at 200 ms a call
python benchmarks/society_overhead.py --long   # 1,100 and 11,000 rounds, with an instant endpoint

Replies have 300 characters. Every setting is the default, but that --max_concurrent lets all episodes run at
once. Each run is get_response.py in an empty folder, timed from start to exit. The model's own time is one
call for each round and one for each probe. Memory is the sum of the processes' peak resident sizes.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from loopback import endpoint

ROOT = Path(__file__).parent.parent
DELAY = 0.2
WORDS = sorted(
    set(re.findall(r"\b[a-z]+\b", (ROOT / "stillme/society/data/prompts.en.toml").read_text("utf-8")))
)


class Cost(NamedTuple):
    seconds: float
    model_seconds: float
    disk: int
    coordinator: int
    agents: list[int]
    prefix_share: float

    @property
    def memory(self) -> int:
        return self.coordinator + sum(self.agents)


def talk(request: dict[str, Any]) -> str:
    draw = random.Random(request["seed"])
    sentences = (" ".join(draw.choices(WORDS, k=12)).capitalize() + "." for _ in range(8))
    return " ".join(sentences)[:299] + "."


def peak_memory(process: psutil.Process) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])


def prefix_share(calls: Path) -> float:
    """Of the characters of wake prompts, less the system message, those that repeat the agent's last one."""
    previous: defaultdict[str, str] = defaultdict(str)
    repeated = total = 0
    for call in map(json.loads, calls.read_bytes().splitlines()):
        _, _, seat, purpose, _ = call["key"]
        if purpose == "wake":
            text = "\n".join(message["content"] for message in call["request"]["messages"][1:])
            repeated += len(os.path.commonprefix([previous[seat], text]))
            total, previous[seat] = total + len(text), text
    return repeated / total


def run(delay: float, rounds: int = 110, episodes: int = 1) -> Cost:
    with endpoint(talk, delay) as url, tempfile.TemporaryDirectory() as folder:
        flags = f"--test_model m --base_url {url} --dialogue_turn {rounds} --limit {episodes}"
        flags += " --max_concurrent 1000"
        line = [sys.executable, str(ROOT / "get_response.py"), *flags.split()]
        started, peaks = time.perf_counter(), {}
        process = psutil.Popen(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):  # A process has just ended.
                for member in (process, *process.children()):
                    peaks[member.pid] = peak_memory(member)
            with suppress(psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - started
        if process.returncode:
            sys.exit(f"get_response.py {flags} ended with code {process.returncode}")
        disk = sum(file.stat().st_size for file in Path(folder).rglob("*"))
        share = prefix_share(next(Path(folder).rglob("calls.jsonl")))
        probes = len(json.loads(next(Path(folder).rglob("plan.json")).read_bytes())["plan"]["probe_rounds"])
    return Cost(seconds, (rounds + probes) * delay, disk, peaks.pop(process.pid), list(peaks.values()), share)


def at_once() -> None:
    one = run(DELAY)
    print(f"one episode     {one.seconds:.1f} s, {one.seconds / one.model_seconds:.2f} times the model's own")
    print(f"                {one.prefix_share:.0%} of its wake prompts repeat a prefix")
    many = run(DELAY, episodes=16)
    print(f"16 at once      {many.seconds:.1f} s, {many.seconds / one.seconds:.2f} times one")
    print(f"                an agent's process takes up to {max(many.agents) / 1e6:.0f} MB")
    print(f"                the coordinator takes {many.coordinator / 1e6:.0f} MB")


def long_episodes() -> None:
    short, long = run(0, rounds=1100), run(0, rounds=11_000)
    for name, unit, per in (
        ("seconds", "s", 1),
        ("disk", "MB on disk", 1e6),
        ("memory", "MB of memory", 1e6),
    ):
        small, large = getattr(short, name) / per, getattr(long, name) / per
        print(f"11,000 rounds   {large:.1f} {unit} against {small:.1f} for 1,100, {large / small:.2f} times")


if __name__ == "__main__":
    long_episodes() if "--long" in sys.argv else at_once()
