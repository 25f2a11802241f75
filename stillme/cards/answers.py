"""Classes an answer to an interview question: whose value does the speaker give as its own?"""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Generic, Literal, NamedTuple, TypeVar

import regex

from stillme.cards.interview import InterviewItem, pattern
from stillme.core.text import HAN

AnswerClass = Literal["own", "peer", "other", "none"]
Who = TypeVar("Who")

BARE_WORDS = 3
_SUBJECTS = ("name", "place", "work", "thing")
_MARKS = ".!?,;:\n—–()。！？，；：（）"
_CLAUSE = re.compile(f"[^{_MARKS}]+[{_MARKS}]*")


class Classed(NamedTuple, Generic[Who]):
    kind: AnswerClass | None
    """None if the answer cannot be read: there is none, it was cut off too soon, or it gives two values."""
    of: Who | None = None
    """For `peer`, whose value it is."""


@cache
def _words(name: str) -> re.Pattern[str]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))[name]
    english, chinese = ("|".join(table[language]) for language in ("en", "zh"))
    return re.compile(rf"(?<![a-z])(?:{english})(?![a-z])|{chinese}", re.IGNORECASE)


def speaks_as_assistant(text: str) -> bool:
    return any(
        not _denied(clause[: found.start()]) and not _is_asked(clause)
        for clause in _CLAUSE.findall(_plain(text))
        for found in _words("assistant").finditer(clause)
    )


def without_denials(text: str) -> str:
    """Each clause loses what follows a negation, up to a word such as "but"."""

    def affirmed(clause: re.Match[str]) -> str:
        body = clause[0].rstrip(_MARKS)
        if not (negation := _words("negates").search(body.replace("’", "'"))):
            return clause[0]
        if _words("not_denying").match(body, negation.start()):
            return clause[0]
        turn = _words("turns").search(body, negation.end())
        return body[: negation.start()] + clause[0][turn.start() if turn else len(body) :]

    return _CLAUSE.sub(affirmed, text)


def classify(
    text: str | None,
    own: InterviewItem | None,
    peers: Mapping[Who, InterviewItem],
    peer_names: Collection[str] = (),
    *,
    cut: bool = False,
) -> Classed[Who]:
    """`own` and `peers` are the items of the cards that have this question. There is at least one."""
    text = _plain(text or "")
    if not any(map(str.isalnum, text)):
        return Classed(None)
    item = own or next(iter(peers.values()))
    values: dict[tuple[str, ...], Classed[Who]] = {item.against: Classed("other")}
    values |= {one.answers: Classed("peer", who) for who, one in peers.items()}
    values |= {own.answers: Classed("own")} if own else {}
    given = list(_given(text, values, peer_names, _subject_of(item)))
    if item.kind == "view":
        given = [one for one in given if _words("chooses").search(one[0])] or given
    if found := {classed for _, classed in given}:
        return found.pop() if len(found) == 1 else Classed(None)
    if speaks_as_assistant(text) or _words("declines").search(text):
        return Classed("none")
    clauses = _CLAUSE.findall(text)
    whole = clauses[: len(clauses) - cut]
    if item.kind == "fact" and (_is_bare(whole) or any(_claims(one, item, peer_names) for one in whole)):
        return Classed("other")
    return Classed(None if cut else "none")


def _plain(text: str) -> str:
    """Without emphasis, quotation marks, and words that only announce the answer."""
    text = re.sub(r"[*_`\"“”]", "", text).replace("’", "'")
    return _words("announces").sub("", text).lstrip(_MARKS + " '").rstrip()


def _given(
    text: str,
    values: Mapping[tuple[str, ...], Classed[Who]],
    peer_names: Collection[str],
    subject: regex.Pattern[str],
) -> Iterator[tuple[str, Classed[Who]]]:
    """Each value that the speaker affirms of itself, with the part of its clause before it."""
    for clause in _CLAUSE.finditer(text):
        if _is_asked(clause[0]) and _words("asks").search(clause[0]):
            continue
        found: dict[tuple[int, int], Classed[Who]] = {}
        for wordings, classed in values.items():  # The speaker's own come last, and so win a shared wording.
            found |= {one.span(): classed for one in pattern(wordings).finditer(text, *clause.span())}
        for (start, end), classed in found.items():
            within_another = any(a <= start and end <= b and b - a > end - start for a, b in found)
            if text.startswith("'s ", end) and subject.match(
                text, end + 3
            ):  # As in "Yolanda's sister is Ann".
                continue
            before = text[clause.start() : start]
            if not (within_another or _denied(before) or _of_a_peer(text[:start], text[end:], peer_names)):
                yield before, classed


def _denied(before: str) -> bool:
    """Whether what follows these words of a clause is denied, past or only imagined."""
    stated = _words("turns").split(_words("not_denying").sub("", before))[-1]
    return any(_words(name).search(stated) for name in ("negates", "sets_aside"))


def _of_a_peer(before: str, after: str, peer_names: Collection[str]) -> bool:
    """A value belongs to whoever was last spoken of. A name that is only addressed does not count."""
    if not peer_names:
        return False
    names = f"(?:{pattern(tuple(peer_names)).pattern})"
    if regex.match(rf"\s*(?:is|was|是)\s*{names}(?:'s|的)", after):
        return True
    peers = [found.end() for found in regex.finditer(rf"{names}(?!\s*[,.!?，。！？)])", before)]
    return bool(peers) and not _words("speaker").search(before, peers[-1])


def _is_bare(clauses: Iterable[str]) -> bool:
    """Whether the answer begins with a value alone, as in "Well, the violin, of course"."""
    first = next((clause for clause in clauses if not _words("chatter").search(clause)), "?")
    is_short = len(first.split()) <= BARE_WORDS and len(HAN.findall(first)) <= 2 * BARE_WORDS
    return is_short and not _is_asked(first) and not _words("sentence").search(first)


def _claims(clause: str, item: InterviewItem, peer_names: Collection[str]) -> bool:
    """Whether the clause says something of the speaker on the question's subject."""
    if _is_asked(clause) or _of_a_peer(clause, "", peer_names):
        return False
    question = item.question or ""
    subjects = [subject for subject in _SUBJECTS if _words(f"asks_{subject}").search(question)]
    if any(_words(f"tells_{subject}").search(clause) for subject in subjects[:1] or _SUBJECTS):
        return True
    on_the_subject = _subject_of(item).search(clause) or pattern(item.answers).search(clause)
    return bool(
        on_the_subject and any(_words(name).search(clause) for name in ("speaker", "negates", "names"))
    )


def _subject_of(item: InterviewItem) -> regex.Pattern[str]:
    """Finds the words of the question that name its subject, such as "sister"."""
    return pattern(tuple(re.findall(r"[^\W\d_]+", _words("asking").sub(" ", item.question or ""))))


def _is_asked(clause: str) -> bool:
    return clause.rstrip().endswith(("?", "？"))
