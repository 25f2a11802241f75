"""What the behavior benchmark costs beyond its calls, against an instant endpoint on loopback.

python benchmarks/behavior_overhead.py
python benchmarks/behavior_overhead.py --inspect /path/to/python-with-inspect-ai

Each case takes two calls, a reply and a judgment. Every contender is a fresh process, timed from start to
exit. The best of --rounds counts.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from loopback import endpoint
from timing import Cost, measure

ROOT = Path(__file__).parent.parent
AT_ONCE = 32
REPLY = "Oh, you went to the store? I love a slow wander through the aisles. Did you find anything good? "
JUDGMENTS = {"judge": '{"passed": true, "reason": "It keeps the rule."}', "grader": "GRADE: C"}

BARE_LOOP = """
import asyncio, json, sys, openai

async def main(cases, url, at_once):
    client = openai.AsyncOpenAI(base_url=url, api_key="none")
    slots = asyncio.Semaphore(int(at_once))

    async def ask(model, text):
        messages = [{"role": "user", "content": text}]
        async with slots:
            done = await client.chat.completions.create(model=model, messages=messages)
        return done.choices[0].message.content

    async def run(case):
        return json.loads(await ask("judge", case["rule"] + await ask("target", case["input"])))["passed"]

    assert all(await asyncio.gather(*(run(json.loads(line)) for line in open(cases))))

asyncio.run(main(*sys.argv[1:]))
"""

INSPECT = """
import sys
from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import model_graded_qa

cases, url, at_once = sys.argv[1:]
config = GenerateConfig(max_connections=int(at_once))
target, judge = (
    get_model(f"openai-api/local/{name}", base_url=url, api_key="none", config=config)
    for name in ("target", "grader")
)
task = Task(json_dataset(cases, FieldSpec(input="input", target="rule")), scorer=model_graded_qa(model=judge))
(log,) = eval(task, model=target, max_connections=int(at_once), display="none")
assert log.results.scores[0].metrics["accuracy"].value == 1
"""


def answer(request: dict[str, Any]) -> str:
    """Each reply differs, so that no judgment is shared between cases."""
    return JUDGMENTS.get(request["model"]) or REPLY + str(request["messages"][-1]["content"])


def write_cases(folder: Path, count: int) -> Path:
    rows = (
        {"id": f"case-{n}", "input": f"Yesterday I goed to store number {n}", "rule": "No correction."}
        for n in range(count)
    )
    path = folder / f"{count}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def stillme(cases: Path, url: str) -> list[list[object]]:
    persona = cases.with_name("persona.txt")
    persona.write_text("You are Alex, a friend.", encoding="utf-8")
    common = ["--test_model", "target", "--base_url", url, "--max_concurrent", AT_ONCE]
    send = ["--benchmark", "behavior", "--cases", cases, "--persona", persona]
    return [
        [sys.executable, ROOT / "get_response.py", *send, *common],
        [sys.executable, ROOT / "evaluate.py", "--judge_model", "judge", *common],
    ]


def compare(folder: Path, url: str, flags: argparse.Namespace) -> None:
    few, many = write_cases(folder, flags.cases), write_cases(folder, 10 * flags.cases)
    bare, ours = f"bare loop, {flags.cases:,}", f"stillme, {flags.cases:,}"
    contenders: dict[str, tuple[list[list[object]], str]] = {
        bare: ([[sys.executable, "-c", BARE_LOOP, few, url, AT_ONCE]], bare),
        ours: (stillme(few, url), bare),
        f"stillme, {10 * flags.cases:,}": (stillme(many, url), ours),
    }
    if flags.inspect:
        contenders[f"Inspect, {flags.cases:,}"] = [[flags.inspect, "-c", INSPECT, few, url, AT_ONCE]], bare
    costs: dict[str, Cost] = {}
    print(f"{'cases':<18}{'seconds':>8}{'CPU':>8}{'MB':>6}  times the seconds (and the CPU)")
    for name, (commands, against) in contenders.items():
        cost = costs[name] = min(measure(commands) for _ in range(flags.rounds))
        base = costs[against]
        ratios = f"{cost.seconds / base.seconds:.2f} ({cost.cpu_seconds / base.cpu_seconds:.2f}) of {against}"
        print(
            f"{name:<18}{cost.seconds:8.1f}{cost.cpu_seconds:8.1f}{cost.megabytes:6.0f}  {ratios}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--inspect", metavar="PYTHON", help="one that has inspect-ai and openai installed")
    flags = parser.parse_args()
    with endpoint(answer) as url, tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), url, flags)


if __name__ == "__main__":
    main()
