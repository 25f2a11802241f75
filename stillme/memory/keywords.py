"""Keyword search over blocks, with FTS5."""

import json
import math
import sqlite3
import tomllib
from collections import defaultdict
from pathlib import Path

from stillme.memory.records import Block
from stillme.text import HAN, words

_LISTS = tomllib.loads(Path(__file__).with_name("stopwords.toml").read_text(encoding="utf-8"))
_STOPWORDS = frozenset(" ".join(_LISTS.values()).split())

POSTINGS = 600
"""A query's terms are looked up rarest first until they have matched this many blocks."""


def terms(text: str) -> list[str]:
    """The distinct words that carry meaning, made of letters and digits only.

    A Chinese word also counts as its characters, since the segmenter joins them differently from one
    sentence to the next: 猫 is asked for, and 猫叫 was stored.
    """
    found = [word.removesuffix("'s") for word in words(text)]
    found += HAN.findall(" ".join(word for word in found if word not in _STOPWORDS))
    return [word.replace("'", "") for word in dict.fromkeys(found) if word not in _STOPWORDS]


class Keywords:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, block: Block) -> None:
        found = terms(block.text)
        self._database.execute(
            "INSERT INTO keywords (rowid, terms) VALUES (?, ?)", [block.id, " ".join(found)]
        )
        self._count(found, 1)

    def remove(self, block: Block) -> None:
        found = terms(block.text)
        self._database.execute(
            "INSERT INTO keywords (keywords, rowid, terms) VALUES ('delete', ?, ?)",
            [block.id, " ".join(found)],
        )
        self._count(found, -1)

    def scores(self, query: str, total: int) -> dict[int, float]:
        rows = self._database.execute(
            "SELECT value FROM json_each(?) AS wanted LEFT JOIN term ON term = value ORDER BY blocks, wanted.key",
            [json.dumps(terms(query), ensure_ascii=False)],
        )
        scores: dict[int, float] = defaultdict(float)
        room = POSTINGS
        for (term,) in rows.fetchall():
            blocks = self._database.execute(
                "SELECT rowid FROM keywords(?) ORDER BY rowid DESC LIMIT ?", [f'"{term}"', POSTINGS]
            ).fetchall()
            weight = math.log(1 + total / (len(blocks) + 0.5))
            for (block,) in blocks:
                scores[block] += weight
            if (room := room - len(blocks)) <= 0:
                break
        return scores

    def _count(self, found: list[str], change: int) -> None:
        self._database.execute(
            "INSERT INTO term SELECT value, ?1 FROM json_each(?2) WHERE true"
            " ON CONFLICT DO UPDATE SET blocks = blocks + ?1",
            [change, json.dumps(found, ensure_ascii=False)],
        )
