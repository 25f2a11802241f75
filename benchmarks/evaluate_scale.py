"""The time and memory of evaluate.py on many episodes, with no embeddings and a judge on loopback.

python benchmarks/evaluate_scale.py
python benchmarks/evaluate_scale.py --rounds 110 --counts 50 200

Two real episodes with probes are run, and repeated under new ids with their logs linked, not copied. Repeats
say the same things, so the judge's share is left out: it has only two episodes to read.
"""

import argparse
import json
import sys
import tempfile
from itertools import cycle
from pathlib import Path
from typing import Any

from loopback import endpoint
from society_overhead import ROOT, talk
from timing import measure

VERDICT = '{"label": "other", "passed": true, "reason": "Scripted."}'


def answer(request: dict[str, Any]) -> str:
    return VERDICT if request["model"] == "judge" else talk(request)


def repeat(originals: list[Path], count: int) -> None:
    """Bring the folder of `originals` up to `count` episodes."""
    episodes = originals[0].parent
    for number, original in zip(range(len(list(episodes.iterdir())), count), cycle(originals), strict=False):
        copy, plan = episodes / f"{original.name}-{number}", json.loads((original / "plan.json").read_bytes())
        plan["meta"] |= {
            "episode_id": copy.name,
            "unit_id": copy.name,
            "cast_id": copy.name,
            "repeat": number,
        }
        copy.mkdir()
        (copy / "plan.json").write_text(json.dumps(plan), encoding="utf-8")
        for log in ("events.jsonl", "calls.jsonl"):
            (copy / log).hardlink_to(original / log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--counts", type=int, nargs="+", default=[200, 2000])
    flags = parser.parse_args()
    with endpoint(answer) as url, tempfile.TemporaryDirectory() as root:
        common = ["--test_model", "m", "--base_url", url, "--output_root", root]
        run = ["--sandbox", "off", "--limit", 2, "--dialogue_turn", flags.rounds]
        measure([[sys.executable, ROOT / "get_response.py", *common, *run]])
        originals = sorted(Path(root).glob("*/*/episodes/*"))
        for count in sorted(flags.counts):
            repeat(originals, count)
            cost = measure([[sys.executable, ROOT / "evaluate.py", "--judge_model", "judge", *common]])
            each = cost.seconds / count
            print(
                f"{count:,} episodes  {cost.seconds:.0f} s, {each:.2f} s each, {cost.megabytes:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
