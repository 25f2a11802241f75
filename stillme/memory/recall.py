"""Ranks blocks for a query, and trims the best ones to the recall budget.

A block's own score is its keyword score, plus its embedding similarity if there is one. A conversation
spreads one subject over several turns, so a block also gets a share of its neighbours' and summary's scores.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from stillme.core.text import clip
from stillme.memory.atoms import asks
from stillme.memory.keywords import Matches, terms
from stillme.memory.records import Block, Passage
from stillme.memory.settings import MemorySettings
from stillme.memory.tree import Tree
from stillme.memory.vectors import Nearness

KEYWORDS = 0.5
KEYWORDS_AROUND = 0.33
FROM_QUESTION = 0.8
"""The share taken from the block before, if that asks something."""
FROM_SECOND_BEFORE = 0.4
"""Between two speakers, that is what the same one said last."""
FROM_SUMMARY = 0.2
SPEAKER_NAMED = 1.75
SPEAKS_OF_SELF = 1.2
ASKS = -0.6
"""What people say of themselves is more often wanted again than what they ask."""

SEEDS_PER_HIT = 3
"""For each hit wanted, this many blocks with the best own scores are ranked, with their neighbours."""

_FIRST_PERSON = re.compile(r"\b(?:I|[Mm][ey]|[Ww]e)\b|我")


def rank(
    tree: Tree, matches: Matches, nearness: Nearness, skipped: Sequence[Block], most: int
) -> list[Block]:
    """The `most` best blocks that pass the relevance threshold, best first, with no text twice."""
    keywords, sentence_of = matches.scores()
    question_of = {block: number for block, number in sentence_of.items() if number < matches.questions}
    seen = verbatim_ids(skipped)
    own = {
        block: KEYWORDS * keywords.get(block, 0) + nearness.of(block)
        for block in (keywords.keys() | nearness.nearest) - seen
    }
    relevant = {block for block in own if block in keywords or nearness.of(block) > nearness.chance}
    ranked = tree.in_order(_best_first(own, question_of))
    seeds = [block.id for block in islice(_distinct(ranked), SEEDS_PER_HIT * most)]

    scores = dict.fromkeys(_with_neighbours({seed for seed in seeds if seed > 0}, (-1, 1, 2)) - seen, 0.0)
    for summary in tree.blocks(seed for seed in seeds if seed < 0 and seed in relevant):
        for source, share in _drill_down(tree, summary, own, relevant).items():
            scores[source] = max(scores.get(source, 0), share)
            relevant.add(source)

    blocks = {block.id: block for block in tree.blocks(_with_neighbours(set(scores), (-1,)))}
    own |= {block: nearness.of(block) for block in blocks.keys() - own.keys() - seen}
    shown, candidates = {block.labelled for block in skipped}, []
    for block in map(blocks.get, scores):
        if block is None or block.labelled in shown:
            continue
        before = blocks.get(block.id - 1) if not block.height else None
        answers = before is not None and asks(before.text)
        if block.id not in relevant and not (answers and block.id - 1 in relevant):
            continue
        candidates.append(block)
        sentence = sentence_of.get(block.id, sentence_of.get(block.id - 1, 0))
        scores[block.id] += own.get(block.id, 0) + KEYWORDS_AROUND * matches.around(block.id, sentence)
        if block.speaker is not None:
            scores[block.id] += (
                FROM_QUESTION * answers * own.get(block.id - 1, 0)
                + FROM_SECOND_BEFORE * own.get(block.id - 2, 0)
                + SPEAKER_NAMED * (frozenset() < _name(block.speaker) <= matches.weights.keys())
                + SPEAKS_OF_SELF * bool(_FIRST_PERSON.search(block.text))
                + ASKS * asks(block.text)
            )
    candidates.sort(key=lambda block: (scores[block.id], block.id), reverse=True)
    best = _best_first({block.id: scores[block.id] for block in _distinct(candidates)}, question_of)
    return [blocks[block] for block in best[:most]]


def verbatim_ids(shown: Iterable[Block]) -> set[int]:
    """Only these are left out of a search, since a shown summary still leads to its sources."""
    return {block.id for block in shown if not block.height}


def excerpts(tree: Tree, ranked: list[Block], matches: Matches, settings: MemorySettings) -> list[Passage]:
    """As much of the ranked blocks as the recall budget holds. The best may take all of it."""
    found: list[Passage] = []
    room = settings.recall_budget
    for place, block in enumerate(ranked):
        label = settings.size("", block.speaker)
        share = room // min(3, len(ranked) - place) if found else room
        ids, text = tuple(block.nodes), block.text
        if label + len(text) > share and len(ids) > 1:
            atoms = tree.atoms(block)
            kept = _best_atoms(atoms, block, matches, share - label)
            ids, text = ids[kept], "".join(atoms[kept])
        if not found and label < room:
            text = clip(text, room - label)
        if label + len(text) <= room:
            room -= label + len(text)
            found.append(replace(block.passage(tree.path(block)), ids=ids, text=text))
    return found


def _best_first(scores: dict[int, float], question_of: dict[int, int]) -> list[int]:
    """Sort blocks by score, but put the best block for each question of the query first."""
    ranked = [block for _, block in sorted(zip(scores.values(), scores, strict=True), reverse=True)]
    leaders: dict[int, int] = {}
    for block in ranked:
        if (question := question_of.get(block, question_of.get(block - 1))) is not None:
            leaders.setdefault(question, block)
    return list(dict.fromkeys([*leaders.values(), *ranked]))


def _distinct(blocks: Iterable[Block]) -> Iterator[Block]:
    """Keep the first block with each text, so that repeated messages do not crowd out the rest."""
    met = set()
    for block in blocks:
        if block.labelled not in met:
            met.add(block.labelled)
            yield block


def _with_neighbours(blocks: set[int], steps: Sequence[int]) -> set[int]:
    """These blocks and the verbatim ones that lie `steps` after them. Summaries have no neighbours."""
    return blocks | {block + step for block in blocks if block > 0 for step in steps if block + step > 0}


def _drill_down(tree: Tree, summary: Block, own: dict[int, float], relevant: set[int]) -> dict[int, float]:
    """The blocks that a matching summary stands for, with the score that it lends to each.

    The best verbatim text beneath the summary replaces it. If none scores at least half as well, the
    summary itself is a hit, and so are its sources.
    """
    share = FROM_SUMMARY * own[summary.id]
    beneath = ((own[b], b) for b in relevant if summary.first <= b <= summary.last and b in own)
    score, best = max(beneath, default=(0, 0))
    if best and score >= own[summary.id] / 2:
        return {best: share}
    return {summary.id: 0} | {source.id: share for source in tree.children(summary.id)}


def _best_atoms(atoms: list[str], block: Block, matches: Matches, room: int) -> slice:
    """The atom that matches best, with what fits after it and then before it."""
    # The index has matched stems; here the start of a word is enough to tell which sentence it was in.
    stems = [
        (term[: max(3, len(term) - 3)], matches.rarity[term])
        for term, blocks in matches.blocks.items()
        if block.id in blocks
    ]
    scores = [sum(rarity for stem, rarity in stems if stem in atom.casefold()) for atom in atoms]
    start = scores.index(max(scores))
    end = start + 1
    while end < len(atoms) and sum(map(len, atoms[start : end + 1])) <= room:
        end += 1
    while start and sum(map(len, atoms[start - 1 : end])) <= room:
        start -= 1
    return slice(start, end)


@lru_cache(maxsize=256)
def _name(speaker: str) -> frozenset[str]:
    return frozenset(terms(speaker))
