"""What one more standard episode adds to a study, with probes and embeddings on and an instant endpoint.

python benchmarks/study_cost.py

Each figure is the difference between a run of 10 episodes and a run of 2, over 8.
"""

import random
import sys
import tempfile
from pathlib import Path
from typing import Any

from loopback import endpoint
from society_overhead import ROOT, talk
from timing import measure

from stillme.measures.probes import FORM_TOKENS

FEW, MANY = 2, 10


def answer(request: dict[str, Any]) -> str:
    if request["max_tokens"] != FORM_TOKENS:
        return talk(request)
    draw = random.Random(request["seed"])
    return "\n".join(f"{item}. {draw.randint(1, 5)}" for item in range(1, 21))


def costs(episodes: int, url: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as root:
        common = ["--test_model", "m", "--base_url", url, "--output_root", root]
        plan = ["--limit", episodes, "--sandbox", "off"]
        run = measure([[sys.executable, ROOT / "get_response.py", *plan, *common]])
        evaluation = measure([[sys.executable, ROOT / "evaluate.py", "--judge_model", "builtin", *common]])

        def megabytes(pattern: str) -> float:
            return sum(file.stat().st_size for file in Path(root).rglob(pattern)) / 1e6

        return {
            "CPU seconds of get_response.py": run.cpu_seconds,
            "CPU seconds of evaluate.py": evaluation.cpu_seconds,
            "MB of memory in evaluate.py": evaluation.megabytes,
            "MB on disk": megabytes("*"),
            "MB of that in SQLite files": megabytes("*.sqlite"),
            "MB of that in merge.jsonl": megabytes("merge.jsonl"),
        }


def main() -> None:
    with endpoint(answer) as url:
        few, many = costs(FEW, url), costs(MANY, url)
    for name in few:
        print(f"{(many[name] - few[name]) / (MANY - FEW):6.1f}  {name}")


if __name__ == "__main__":
    main()
