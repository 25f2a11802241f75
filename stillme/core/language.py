"""Mechanical checks on a reply: forbidden phrases, length and language. A judge cannot overrule them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from stillme.core.text import HAN, Language, words

_LETTER = rf"(?!{HAN.pattern})[^\W_]"
"""A letter or digit of a script that puts spaces between words."""
_PLAIN = str.maketrans("’‘ʼ´‐‑", "''''--", "\u00ad\u200b\u200c\u200d\u2060\ufeff")
_GAP = r"""['*_`~"“”]*\s[\s'*_`~"“”]*"""
"""What may separate a phrase's words: spaces, emphasis and quotation marks, but no comma or full stop."""
_CHINESE_GAP = r"""[\s'*_`~"“”「」]*"""
"""Beside a Chinese character, the same may stand anywhere in a phrase, or be left out."""
_LEAST_SHARE: dict[Language, float] = {"en": 2 / 3, "zh": 1 / 2}
_BETWEEN_WORDS = re.compile(r"[—–…]|--|\.\.\.")
_BARS = re.compile(r"[|｜\n]")
_COMMAS = re.compile(r"[;,；，、]|\s/\s")
_AROUND_A_PHRASE = "\"'`“”‘’「」[] \t"


def split_phrases(typed: str) -> list[str]:
    """Splits a list of phrases that was typed in one cell, and removes quotation marks around each."""
    parts = (_BARS if _BARS.search(typed) else _COMMAS).split(typed)
    return [phrase for part in parts if (phrase := part.strip().strip(_AROUND_A_PHRASE))]


def forbidden_phrase(text: str, phrases: Iterable[str]) -> str | None:
    """The first of `phrases` that `text` holds as whole words, in any case and with any apostrophe."""
    text = _plain(text)
    return next((phrase for phrase in phrases if _holds(text, phrase)), None)


@lru_cache(maxsize=256)
def count_words(text: str) -> int:
    """`don't` and `well-known` are one word each, a lone dash or emoji is none, and Chinese is segmented."""
    return len(_words(text))


@lru_cache(maxsize=256)
def count_sentences(text: str) -> int:
    return len(sentences(text))


def sentences(text: str) -> list[str]:
    from sentencex import segment

    found = segment("zh" if HAN.search(text) and is_in_language(text, "zh") else "en", text)
    return [sentence.strip() for sentence in found if any(map(str.isalnum, sentence))]


def is_in_language(text: str, language: Language) -> bool:
    """Whether most words are in the language's script. This cannot tell French from English."""
    initials = [letter for word in _words(text) if (letter := next(filter(str.isalpha, word), None))]
    script = "LATIN" if language == "en" else "CJK"
    native = sum(script in unicodedata.name(letter, "") for letter in initials)
    return native > 0 and native / len(initials) >= _LEAST_SHARE[language]


def language_of(text: str) -> Language:
    """Chinese if the text has more Chinese characters than Latin words, and otherwise English."""
    if text.isascii():
        return "en"
    return "zh" if len(HAN.findall(text)) > len(re.findall("[A-Za-z]+", text)) else "en"


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_PLAIN)).casefold()


def _holds(text: str, phrase: str) -> bool:
    longest_piece, pattern = _as_sought(phrase)
    return longest_piece in text and re.search(pattern, text) is not None


@lru_cache(maxsize=4096)
def _as_sought(phrase: str) -> tuple[str, str]:
    """A piece of the phrase, which is quick to look for, and a pattern of all of it, slow to compile."""
    if not (phrase := _plain(phrase).strip()):
        return "", "(?!)"
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase[0]) else ""
    after = f"(?!{_LETTER}|'t(?!{_LETTER}))" if re.match(_LETTER, phrase[-1]) else ""  # `can` is not `can't`.
    pieces = re.findall(rf"{HAN.pattern}|(?:(?!{HAN.pattern})\S)+", phrase)
    gaps = (_CHINESE_GAP if HAN.search(one + two) else _GAP for one, two in pairwise(pieces))
    inside = "".join(re.escape(piece) + gap for piece, gap in zip(pieces, [*gaps, ""], strict=True))
    return max(pieces, key=len), before + inside + after


def _words(text: str) -> list[str]:
    pieces = _BETWEEN_WORDS.sub(" ", text).split()
    if HAN.search(text):
        pieces = [word for piece in pieces for word in (words(piece) if HAN.search(piece) else [piece])]
    return [word for word in pieces if word[0].isalnum() or any(map(str.isalnum, word))]
