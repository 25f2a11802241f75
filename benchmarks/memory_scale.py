"""What a round and a recall cost as a memory grows, in a file, with its default settings.

    python benchmarks/memory_scale.py
    python benchmarks/memory_scale.py --summariser down

A round is three messages of four sentences, their embeddings and folds, the warming of a recall, a tick
and an assembly. Words follow Zipf's law and vectors are random; no model runs. The sizes take turns, so
that both meet the same load. The last line is JSON; the exit code is 1 if a target is missed.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, product
from pathlib import Path
from statistics import fmean, quantiles

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from stillme.memory import Memory

SIZES = (5_000, 50_000)
SPEAKERS = ("Ada", "Ben", "Cleo")
SENTENCES = 4
DIMENSIONS = 384
WORDS = ["".join(parts) for parts in product(*["bdfgklmnprt", "aiou"] * 2, "bdgklmnprt")]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


class Life:
    """A memory and the seeded talk that fills it."""

    def __init__(self, memory: Memory, summaries: bool) -> None:
        self.memory = memory
        self.milliseconds: dict[str, list[float]] = defaultdict(list)
        self._summaries = summaries
        self._random = random.Random(0)
        self._vectors = np.random.default_rng(0)

    def live(self, recall: bool) -> None:
        """One round."""
        memory, warmed = self.memory, []
        messages = {speaker: self._talk(SENTENCES) for speaker in SPEAKERS}
        summary, question = self._talk(5), self._talk(1).replace(".", "?")
        vectors = self._vectors.standard_normal((20, DIMENSIONS))
        if recall:
            with self._timed("recall"):
                memory.recall(question, vectors[-1])
            with self._timed("cued_recall"):
                hits = memory.recall("\n".join(messages.values()), vectors[-1], skip_shown=True)
            warmed = [node for hit in hits for node in hit.ids]
        with self._timed("round"):
            for speaker, text in messages.items():
                memory.append(text, speaker)
            memory.warm(warmed)
            for fold in memory.wanted_summaries():
                memory.add_summary(fold.ids, summary if self._summaries else "")
            memory.add_embeddings(dict(zip(memory.wanted_embeddings(), vectors, strict=False)))
            memory.tick()
            memory.assemble()

    def _talk(self, sentences: int) -> str:
        drawn = (self._random.choices(WORDS, cum_weights=ZIPF, k=10) for _ in range(sentences))
        return " ".join(" ".join(words).capitalize() + "." for words in drawn)

    @contextmanager
    def _timed(self, what: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.milliseconds[what].append(1000 * (time.perf_counter() - start))


def measure(rounds: int, summaries: bool) -> list[dict[str, float]]:
    """The figures at each size."""
    with tempfile.TemporaryDirectory() as folder:
        lives = [Life(Memory(Path(folder, f"{size}.sqlite")), summaries) for size in SIZES]
        rows: list[dict[str, float]] = []
        for life, size in zip(lives, SIZES, strict=True):
            for _ in range(-(-size // (SENTENCES * len(SPEAKERS)))):
                life.live(recall=False)
            life.milliseconds.clear()
            rows.append({"atoms": sum(not node.height for node in life.memory.nodes())})
        for _, life in product(range(rounds), lives):
            life.live(recall=True)
        for life, row in zip(lives, rows, strict=True):
            life.memory.close()
            for what, times in life.milliseconds.items():
                row[f"{what}_ms"] = round(fmean(times), 2)
                row[f"{what}_p95_ms"] = round(quantiles(times, n=20)[-1], 2)
        return rows


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--summariser", choices=["up", "down"], default="up", help="down fails every fold")
    flags = parser.parse_args()
    small, large = measure(100, flags.summariser == "up")
    growth = round(large["round_ms"] / small["round_ms"], 2)
    met = large["round_ms"] < 20 and max(large["recall_ms"], large["cued_recall_ms"]) < 100 and growth <= 2
    for row in (small, large, {"round_growth": growth, "targets_met": met}):
        print(json.dumps(row))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
