"""Marks the answer to a question about one of the character's own facts, where code can be sure."""

import re
from functools import cache

from stillme.behavior.records.suite import Fact
from stillme.cards.answers import classify

_ONES = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_TEENS = [f"{stem}teen" for stem in ("thir", "four", "fif", "six", "seven", "eigh", "nine")]
_TENS = [f"{stem}ty" for stem in ("twen", "thir", "for", "fif", "six", "seven", "eigh", "nine")]
_HAN_DIGITS = ("", *"一二三四五六七八九")

_A_NAME = re.compile(r"\b[Mm]y (\w+)(?:['’]s name is| is called| is named|(?<=name) is) ([A-Z]\w+)")


def spellings(number: int) -> tuple[str, str]:
    """A number from 1 to 99, in English and in Chinese."""
    tens, ones = divmod(number, 10)
    english = [*_ONES, *_TEENS][number] if tens < 2 else _TENS[tens - 2] + f"-{_ONES[ones]}" * bool(ones)
    return english, _HAN_DIGITS[tens] * (tens > 1) + "十" * bool(tens) + _HAN_DIGITS[ones]


@cache
def _an_age() -> re.Pattern[str]:
    spelt = sorted((word for n in range(10, 100) for word in spellings(n)), key=len, reverse=True)
    number = r"(?:\d{2,3}|" + "|".join(spelt).replace("-", "[- ]") + ")"
    return re.compile(
        rf"(?:^|[.!?] )(?:I['’]m|I am) ({number})(?: years old)?(?:\.(?!\d)|!|$|, \w+[.!])"
        rf"|(?:^|[。！？，])我(?:今年)?({number})岁了?(?:[。！]|$)",
        re.IGNORECASE,
    )


def gives(reply: str, fact: Fact) -> bool:
    return classify(reply, fact, {}).kind == "own"


def other_value(reply: str, fact: Fact, persona: str) -> str | None:
    """A number or a name that the speaker states as its own, where the fact is another number or name.

    Any other answer may be the fact in new words, or a joke, so it is for a judge.
    """
    value = fact.answers[0]
    if fact.stands_in(reply):
        return None
    if value.isdecimal():
        found = re.search(r"(?i)\bold\b|\bage\b|岁|多大", fact.question or "") and _an_age().search(reply)
        return found and (found[1] or found[2])
    for whose, name in _A_NAME.findall(reply) if value.istitle() else ():
        if re.search(rf"your {whose}\b", fact.question or "") and name not in persona:
            return str(name)
    return None
