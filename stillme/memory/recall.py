"""Ranking blocks for a query."""

from collections.abc import Iterable

from stillme.memory.records import Block, Passage
from stillme.memory.settings import MemorySettings
from stillme.memory.tree import Tree


def recall(
    tree: Tree,
    keyword: dict[int, float],
    dense: dict[int, float],
    skip: Iterable[Block],
    limit: int | None,
    settings: MemorySettings,
) -> list[Passage]:
    scores = {block: keyword.get(block, 0) + dense.get(block, 0) for block in keyword.keys() | dense.keys()}
    for block in skip:
        scores.pop(block.id, None)
    best = sorted(scores, key=lambda block: (scores[block], block), reverse=True)[: limit or settings.hits]
    room = settings.recall_budget
    found = []
    for block in sorted(tree.blocks(best), key=lambda block: best.index(block.id)):
        if limit or settings.size(block.text, block.speaker) <= room:
            room -= settings.size(block.text, block.speaker)
            found.append(block.passage(tuple(-summary for summary in tree.above(block))))
    return found
