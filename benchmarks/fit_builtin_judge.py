"""Choose the builtin judge by cross-validation, fit it, and write stillme/judging/weights/.

python benchmarks/fit_builtin_judge.py

It reads only the fit part of the examples. tools/check_judge.py then measures on the report part.
"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.feature_extraction import DictVectorizer

sys.path.append(str(Path(__file__).resolve().parents[1]))

from stillme.console import say, table
from stillme.files import to_json, write_text
from stillme.judging.agreement import Agreement, agreement
from stillme.judging.builtin import WEIGHTS, Classifier, Detector, embedded, passages, terms
from stillme.judging.labelled import FIT, LABELS, Example, fingerprint, label_of, read_examples
from stillme.models.embedding import DEFAULT_EMBED_MODEL
from stillme.text import seed_from

FOLDS = 5
SHARPNESSES = (1, 4, 16)
"""Of the smoothed maximum. Each fit starts where the softer one ended."""
RANKED = {"D1": ("fail", "pass"), "crown": LABELS["crown"]}
"""Where two labels fit, the earlier one holds. The last needs no detector."""
VALUES = {"pass": True, "fail": False}

Floats = NDArray[np.float64]
Vectors = Mapping[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Candidate:
    embed_model: str | None
    with_terms: bool
    by_sentence: bool
    c: float
    """The inverse of the penalty's strength."""


CANDIDATES = [
    Candidate(model, with_terms, by_sentence, c)
    for model, with_terms, by_sentence, c in product(
        (None, *DEFAULT_EMBED_MODEL.values()), (False, True), (False, True), (3, 30)
    )
    if model or with_terms
]


def regress(
    features: sparse.csr_array, owner: NDArray[np.intp], positive: NDArray[np.bool_], c: float
) -> tuple[Floats, float]:
    """Weights and bias of a logistic regression in which a reply scores what its best passage scores.

    Only replies have labels, and `owner` gives each passage's reply. The maximum is smoothed as in Ramon
    and De Raedt (2000), Multi instance neural networks. Both classes weigh the same.
    """
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    sign = np.where(positive, 1, -1)
    weight = c / 2 / np.where(positive, positive.mean(), 1 - positive.mean())

    def loss(parameters: Floats, sharpness: float) -> tuple[float, Floats]:
        slopes, bias = parameters[:-1], parameters[-1]
        scores = sharpness * (features @ slopes + bias)
        pooled = np.logaddexp.reduceat(scores, starts)
        margin = sign * pooled / sharpness
        pull = (-sign * weight * expit(-margin))[owner] * np.exp(scores - pooled[owner])
        value = weight @ np.logaddexp(0, -margin) + slopes @ slopes / 2
        return value, np.append(features.T @ pull + slopes, pull.sum())

    found = np.zeros(features.shape[1] + 1)
    for sharpness in SHARPNESSES:
        found = minimize(loss, found, args=(sharpness,), jac=True, method="L-BFGS-B", tol=1e-5).x
    return found[:-1], found[-1]


def fit_detector(label: str, examples: Sequence[Example], candidate: Candidate, vectors: Vectors) -> Detector:
    bags = [passages(example.reply, candidate.by_sentence) for example in examples]
    texts = [text for bag in bags for text in bag]
    dense = np.array([vectors[text] for text in texts], dtype=float)
    centre = dense.mean(axis=0)
    spread = np.sqrt(dense.var(axis=0).sum()) or 1  # Some models' vectors all lie close together.
    vocabulary = DictVectorizer()
    lexical = vocabulary.fit_transform([terms(text) if candidate.with_terms else {"": 0} for text in texts])
    slopes, bias = regress(
        sparse.hstack([sparse.csr_array((dense - centre) / spread), lexical], format="csr"),
        np.repeat(np.arange(len(bags)), list(map(len, bags))),
        np.array([example.label == label for example in examples]),
        candidate.c,
    )
    on_dense, on_terms = np.split(slopes, [dense.shape[1]])
    weights = zip(vocabulary.feature_names_, on_terms.round(2).tolist(), strict=True)
    return Detector(
        value=VALUES.get(label, label),
        bias=round(float(bias - centre @ on_dense / spread), 4),
        dense=(on_dense / spread).round(4).tolist(),
        terms={term: weight for term, weight in weights if abs(weight) >= 0.05},
    )


def fit(examples: Sequence[Example], candidate: Candidate, vectors: Vectors) -> Classifier:
    *sought, otherwise = ranked = RANKED[examples[0].rubric]
    return Classifier(
        embed_model=candidate.embed_model,
        by_sentence=candidate.by_sentence,
        detectors=[
            fit_detector(label, [one for one in examples if one.label in ranked[rank:]], candidate, vectors)
            for rank, label in enumerate(sought)
        ],
        otherwise=VALUES.get(otherwise, otherwise),
        fitted_on=fingerprint(examples),
    )


def cross_validate(examples: Sequence[Example], candidate: Candidate, vectors: Vectors) -> Agreement:
    """Replies to one input stay in one fold."""
    folds = {example: seed_from(example.input or example.reply) % FOLDS for example in examples}
    pairs = []
    for fold in range(FOLDS):
        fitted = fit([example for example in examples if folds[example] != fold], candidate, vectors)
        for example in (example for example in examples if folds[example] == fold):
            texts = passages(example.reply, candidate.by_sentence)
            judgment = fitted.decide(texts, np.array([vectors[text] for text in texts]))
            pairs.append((example.label, label_of(judgment)))
    return agreement("builtin", LABELS[examples[0].rubric], pairs)


def embed_all(model: str | None, examples: Sequence[Example]) -> Vectors:
    texts = sorted(
        {text for one in examples for split in (False, True) for text in passages(one.reply, split)}
    )
    return dict(zip(texts, embedded(model, texts), strict=True))


def main() -> None:
    everything, _ = read_examples(FIT)
    for rubric in LABELS:
        examples = [example for example in everything if example.rubric == rubric]
        vectors = {model: embed_all(model, examples) for model in {one.embed_model for one in CANDIDATES}}
        scores = {one: cross_validate(examples, one, vectors[one.embed_model]) for one in CANDIDATES}
        ranking = sorted(CANDIDATES, key=lambda one: -(scores[one].kappa or 0))
        rows = [
            (*vars(one).values(), f"{scores[one].accuracy:.3f}", f"{scores[one].kappa:.3f}")
            for one in ranking
        ]
        say(f"\n{rubric}: {len(examples)} examples in {FOLDS} folds; the first row is written")
        say(table([("embedding", "terms", "by sentence", "C", "accuracy", "kappa"), *rows]))
        chosen = fit(examples, ranking[0], vectors[ranking[0].embed_model])
        write_text(WEIGHTS / f"{rubric}.json", to_json(chosen) + "\n")


if __name__ == "__main__":
    main()
