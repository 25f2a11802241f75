"""How much of the evidence for LoCoMo's questions the memory recalls, with its default settings.

    python benchmarks/recall.py locomo10.json

Each conversation goes into a memory of its own, a turn a round. The last line is JSON. `recall_at_10`
is the mean, over questions, of the share of evidence turns among the first 10 distinct turns recalled.
LoCoMo is by Maharana et al. (2024), at snap-research/locomo, under CC BY-NC 4.0.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from stillme.errors import BadInput, Exit
from stillme.memory import Fold, Memory
from stillme.models.embedding import embed

TURNS = 10


@dataclass(frozen=True)
class Conversation:
    name: str
    turns: dict[str, tuple[str, str]]
    """The speaker and text of each turn, by its id, in order."""
    questions: list[tuple[str, set[str]]]
    """Each question that names at least one turn as its evidence, with those turns."""


def conversation(sample: dict[str, Any]) -> Conversation:
    talk = sample["conversation"]
    numbers = sorted(int(found[1]) for key in talk if (found := re.fullmatch(r"session_(\d+)", key)))
    turns = {}
    for turn in (turn for number in numbers for turn in talk[f"session_{number}"]):
        picture = f" [shares {turn['blip_caption']}]" if turn.get("blip_caption") else ""
        turns[turn["dia_id"]] = (turn["speaker"], turn["text"] + picture)
    questions = [
        (question["question"], evidence)
        for question in sample["qa"]
        if (evidence := set(re.split(r"[;,\s]+", " ".join(question.get("evidence", [])))) & turns.keys())
    ]
    return Conversation(sample.get("sample_id", ""), turns, questions)


def read(path: Path) -> list[Conversation]:
    try:
        conversations = [conversation(sample) for sample in json.loads(path.read_bytes())]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadInput(f"cannot read {path} as a LoCoMo file: {error!r}") from error
    if not (asked := [each for each in conversations if each.questions]):
        raise BadInput(f"{path} has no question with evidence")
    return asked


def extract(fold: Fold) -> str:
    """Stands in for a model's summary, so that the tree is there to search: the start of each source."""
    return " ".join(source.text[: fold.limit // len(fold.sources)] for source in fold.sources)


def shares(talk: Conversation, embed_model: str) -> Iterator[dict[str, float]]:
    """For each question, the share of its evidence that each method finds."""
    with Memory(":memory:") as memory:
        turn_of = {}
        for turn, (speaker, text) in talk.turns.items():
            turn_of[memory.append(text, speaker)] = turn
            for fold in memory.wanted_summaries():
                memory.add_summary(fold.ids, extract(fold))
            memory.tick()

        vectors: Any = [None] * len(talk.questions)
        if embed_model != "none":
            texts = memory.wanted_embeddings()
            memory.add_embeddings(dict(zip(texts, embed(embed_model, texts), strict=True)))
            vectors = embed(embed_model, [question for question, _ in talk.questions], "query")

        def recalled(question: str, vector: Any) -> list[str]:
            hits = memory.recall(question, vector, limit=2 * TURNS)  # Some are summaries or share a turn.
            return list(dict.fromkeys(turn_of[hit.entry] for hit in hits if hit.entry))[:TURNS]

        for (question, evidence), vector in zip(talk.questions, vectors, strict=True):
            found = {
                "recall_at_10": recalled(question, vector),
                "keywords_only": recalled(question, None),
                "last_messages_only": list(talk.turns)[-TURNS:],
            }
            yield {
                method: len(evidence.intersection(turns)) / len(evidence) for method, turns in found.items()
            }


def means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {method: round(fmean(row[method] for row in rows), 4) for method in rows[0]} | {
        "questions": len(rows)
    }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", type=Path, help="a LoCoMo JSON file")
    parser.add_argument("--embed_model", "--embed-model", default="none", help="such as intfloat/e5-small-v2")
    flags = parser.parse_args()
    rows = []
    try:
        for talk in tqdm(read(flags.file), unit="conversation", disable=None):
            found = list(shares(talk, flags.embed_model))
            tqdm.write(f"{talk.name} {json.dumps(means(found))}")
            rows += found
    except BadInput as error:
        print(error, file=sys.stderr)
        return Exit.BAD_INPUT
    print(json.dumps(means(rows) | {"embed_model": flags.embed_model}))
    return Exit.DONE


if __name__ == "__main__":
    sys.exit(main())
