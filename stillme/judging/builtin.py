"""The builtin judge: linear detectors that look for one telling sentence in a reply.

benchmarks/fit_builtin_judge.py chooses and fits them, and writes weights/.
"""

import math
import re
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stillme.judging.checks import sentences
from stillme.judging.rubric import Judgment
from stillme.models.embedding import embed
from stillme.records import Record
from stillme.text import HAN, clean, digest

WEIGHTS = Path(__file__).with_name("weights")

_READING = 1
"""Raise it with any change here that could alter a judgment: stored judgments are keyed by it."""
_TOKEN = re.compile(rf"{HAN.pattern}|(?:(?!{HAN.pattern})[\w'])+|\S")
_PLAIN = str.maketrans("’“”？！，。：", '\'""?!,.:')


class Detector(Record):
    """A logistic regression that tells whether a passage earns the reply `value`."""

    value: bool | str
    bias: float
    dense: list[float]
    """By dimension of the embedding."""
    terms: dict[str, float]

    def scores(self, passages: Sequence[str], vectors: NDArray[np.float32]) -> NDArray[np.float64]:
        """Log odds."""
        lexical = [sum(self.terms.get(term, 0) * x for term, x in terms(text).items()) for text in passages]
        return np.asarray(self.bias + vectors @ np.array(self.dense) + lexical)


class Classifier(Record):
    """A file of weights/."""

    embed_model: str | None
    by_sentence: bool
    detectors: list[Detector]
    """The first that fires decides."""
    otherwise: bool | str
    fitted_on: str
    """A hash of the examples."""

    @cached_property
    def version(self) -> str:
        return digest(_READING, self.model_dump())

    def judge(self, reply: str) -> Judgment:
        """Blocks, and may be called from any thread."""
        texts = passages(reply, self.by_sentence)
        return self.decide(texts, embedded(self.embed_model, texts))

    def decide(self, texts: Sequence[str], vectors: NDArray[np.float32]) -> Judgment:
        for detector in self.detectors:
            scores = detector.scores(texts, vectors)
            if scores.max() > 0:
                quote = texts[scores.argmax()]
                return Judgment(
                    detector.value, f"reads like the examples of {_named(detector)}: {quote}", quote
                )
        sought = " or ".join(map(_named, self.detectors))
        return Judgment(self.otherwise, f"nothing in it reads like the examples of {sought}")


@cache
def classifier(rubric_name: str) -> Classifier:
    return Classifier.model_validate_json((WEIGHTS / f"{rubric_name}.json").read_bytes())


def passages(reply: str, by_sentence: bool) -> list[str]:
    """At least one, and none twice: a small model may say one sentence fifty times."""
    reply = clean(reply).strip()
    return list(dict.fromkeys(sentences(reply) if by_sentence else ())) or [reply]


def embedded(model: str | None, texts: Sequence[str]) -> NDArray[np.float32]:
    return embed(model, texts, "query") if model else np.empty((len(texts), 0), np.float32)


@lru_cache(maxsize=4096)
def terms(text: str) -> dict[str, float]:
    """Words, Chinese characters and marks, alone and in pairs, as a unit vector."""
    tokens = _TOKEN.findall(text.translate(_PLAIN).casefold())
    found = sorted({*tokens, *map(" ".join, pairwise(tokens))})
    return {term: 1 / math.sqrt(len(found)) for term in found}


def _named(detector: Detector) -> str:
    return detector.value if isinstance(detector.value, str) else "a failing reply"
