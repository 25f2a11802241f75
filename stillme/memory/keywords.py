"""Keyword search over blocks, with FTS5."""

import json
import math
import sqlite3
import tomllib
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stillme.core.text import HAN, words
from stillme.memory.atoms import asks, atoms
from stillme.memory.records import Block

_LISTS = tomllib.loads(Path(__file__).with_name("stopwords.toml").read_text(encoding="utf-8"))
_STOPWORDS = frozenset(" ".join(_LISTS.values()).split())

STATEMENT = 0.5
"""The weight of a statement in a query that also has a question, which weighs 1."""
OTHER_SENTENCES = 0.2
"""A block's score is that of the query sentence it matches best, plus this share of the rest."""

MOST_TERMS = 500
"""The most terms looked up for one query. The terms of its questions come first."""
MOST_PER_TERM = 200
"""The most blocks read for one term, newest first, which keeps a large memory fast."""
MOST_MATCHES = 600
"""Terms count, rarest first, until this many blocks match."""
REACHES = (8, 2)
"""A term within this many blocks belongs to the same topic, or even to the same exchange."""


def terms(text: str) -> list[str]:
    """The distinct words that carry meaning, made of letters and digits only.

    A Chinese word also counts as its characters, since the segmenter joins them differently from one
    sentence to the next: 猫 is asked for, and 猫叫 was stored.
    """
    found = [word.removesuffix("'s") for word in words(unicodedata.normalize("NFKC", text))]
    found += HAN.findall(" ".join(word for word in found if word not in _STOPWORDS))
    return [word.replace("'", "") for word in dict.fromkeys(found) if word not in _STOPWORDS]


class Scores(NamedTuple):
    of_block: dict[int, float]
    sentence_of: dict[int, int]
    """The number of the query's sentence that each block matches best."""


@dataclass(frozen=True)
class Matches:
    """Where the terms of a query were found."""

    sentences: list[dict[str, float]]
    """The terms of each sentence of the query, with that sentence's weight."""
    questions: int
    """How many of those are questions. They come first."""
    weights: dict[str, float]
    """The terms of the whole query, each once."""
    blocks: dict[str, list[int]]
    """The blocks with each term that counts, in order."""
    rarity: dict[str, float]
    """The inverse document frequency of those terms."""

    def scores(self) -> Scores:
        """Score each block by the rarity of its terms."""
        best: dict[int, float] = {}
        sentence_of: dict[int, int] = {}
        for number, sentence in enumerate(self.sentences):
            for block, score in self._summed(sentence).items():
                if score > best.get(block, 0):
                    best[block], sentence_of[block] = score, number
        total = self._summed(self.weights)
        return Scores({b: own + OTHER_SENTENCES * (total[b] - own) for b, own in best.items()}, sentence_of)

    def around(self, block: int, sentence: int) -> float:
        """The score of a sentence's terms in a block and, unless it is a summary, around it."""
        score = 0.0
        for term, weight in self.sentences[sentence].items() if self.sentences else ():
            if found := self.blocks.get(term):
                for reach in REACHES:
                    first, last = (max(block - reach, 1), block + reach) if block > 0 else (block, block)
                    place = bisect_left(found, first)
                    if place == len(found) or found[place] > last:
                        break
                    score += weight * self.rarity[term]
        return score

    def _summed(self, weights: dict[str, float]) -> dict[int, float]:
        scores: dict[int, float] = defaultdict(float)
        for term in filter(self.blocks.__contains__, weights):
            gain = weights[term] * self.rarity[term]
            for block in self.blocks[term]:
                scores[block] += gain
        return scores


class Keywords:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, block: Block) -> None:
        found = " ".join(terms(block.labelled))
        self._database.execute("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", [block.id, found])

    def remove(self, block: Block) -> None:
        self._database.execute("DELETE FROM keywords WHERE rowid = ?", [block.id])

    def purge(self) -> None:
        """Merge the index, which otherwise keeps the terms of removed blocks."""
        self._database.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")

    def search(self, query: str, total: int, skipped: set[int]) -> Matches:
        """Look `query` up among `total` blocks, but for the `skipped` ones."""
        texts = sorted(dict.fromkeys(atoms(query)), key=asks, reverse=True)[:MOST_TERMS]
        questions = sum(map(asks, texts))
        other = STATEMENT if questions else 1
        sentences = [dict.fromkeys(terms(text), 1 if asks(text) else other) for text in texts]
        weights: dict[str, float] = {}
        for term, weight in (pair for sentence in sentences for pair in sentence.items()):
            if len(weights) < MOST_TERMS:
                weights.setdefault(term, weight)

        found = self._look_up(weights)
        counts = {term: _estimated_count(blocks, total) for term, blocks in found.items()}
        matches, room = Matches(sentences, questions, weights, {}, {}), MOST_MATCHES
        for term in sorted(found, key=lambda term: counts[term] / weights[term] ** 2):
            matches.blocks[term] = sorted(set(found[term]) - skipped)
            matches.rarity[term] = math.log((total + 1) / (min(counts[term], total) + 0.5))
            if (room := room - len(matches.blocks[term])) <= 0:
                break
        return matches

    def _look_up(self, wanted: Iterable[str]) -> dict[str, list[int]]:
        """The newest blocks with each term. In quotes, a term is never an operator."""
        rows = self._database.execute(
            "SELECT value, (SELECT json_group_array(rowid) FROM"
            """ (SELECT rowid FROM keywords('"' || value || '"') ORDER BY rowid DESC LIMIT ?))"""
            " FROM json_each(?)",
            [MOST_PER_TERM, json.dumps(list(wanted))],
        )
        return {term: json.loads(blocks) for term, blocks in rows}


def _estimated_count(newest: list[int], total: int) -> float:
    """A term with too many blocks to read is taken to be as frequent in the older ones."""
    if len(newest) < MOST_PER_TERM:
        return len(newest)
    return len(newest) * total / (total + 1 - max(1, min(newest)))
