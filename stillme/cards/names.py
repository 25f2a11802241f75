"""Finds a card's name in its text, and puts another in its place."""

import re
from itertools import accumulate

from stillme.cards.wording import wording
from stillme.text import HAN

_LETTER = r"[^\W\u3400-\u9fff]"
"""Chinese is left out: it puts no space around a foreign name."""


def name_in(text: str) -> str | None:
    """The name that prose gives its subject, as in `You are Mara, a baker`."""
    found = (pattern.search(text) for pattern in wording().patterns.name)
    return next((match[1].strip() for match in found if match), None)


def rename(text: str, old: str, new: str) -> str:
    """`new` for every whole `old`, and for a part of it that stands alone."""
    spellings = sorted({old, old.upper(), *_parts(old)}, key=lambda spelling: (-len(spelling), spelling))
    word_ends = _word_ends(text) if HAN.search(old) else set()

    def replacement(match: re.Match[str]) -> str:
        if HAN.search(match[0]):
            meant = len(match[0]) > 2 or {match.start(), match.end()} <= word_ends
        else:
            meant = match[0] in (old, old.upper()) or not _in_another_name(match, old)
        return new if meant else match[0]

    return re.sub("|".join(map(_whole, spellings)), replacement, text)


def _parts(name: str) -> list[str]:
    """Mara and Quinn of Dr. Mara Quinn; 小雨 of 林小雨."""
    if re.fullmatch(f"{HAN.pattern}{{3,4}}", name):
        return [name[-2:]]
    parts = re.findall(r"\w[\w'’-]+", name)
    own = [part for part in parts if not part.islower() and not wording().patterns.title.fullmatch(part)]
    return [*own, " ".join(own)] if own else []


def _whole(spelling: str) -> str:
    before = "" if HAN.match(spelling[0]) else f"(?<!{_LETTER})"
    after = "" if HAN.match(spelling[-1]) else f"(?!{_LETTER}|['’]t\\b)"
    return before + re.escape(spelling) + after


def _in_another_name(match: re.Match[str], name: str) -> bool:
    """As Quinn is in `Quinn Street` and in `her brother Tom Quinn`."""
    before = re.search(r"[a-z,] [A-Z][a-z]+ \Z", match.string[max(match.start() - 40, 0) : match.start()])
    after = re.match(r" [A-Z][a-z]", match.string[match.end() : match.end() + 3])
    return bool(after or (before and not name.startswith(match[0])))


def _word_ends(text: str) -> set[int]:
    """Where Chinese words meet, by the dictionary alone: 王明 is not in 国王明天."""
    import rjieba

    return set(accumulate(map(len, rjieba.cut(text, False)), initial=0))
