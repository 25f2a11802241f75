"""A role card, and its text as a prompt."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import Field

from stillme.cards.character_card import PROMPT_FIELDS
from stillme.cards.interview import Interview
from stillme.cards.lore import Lorebook
from stillme.cards.macros import NAME_MACRO, expand
from stillme.cards.names import name_in, rename
from stillme.cards.notation import sheets_in
from stillme.cards.wording import Words, wording
from stillme.core.language import language_of
from stillme.core.records import Record, omitted
from stillme.core.text import Language, clean, seed_from

MAX_CARD_CHARACTERS = 50_000

REMEMBERED = "remembered"
"""The stance that to be remembered is to exist."""


class Card(Record):
    card_id: str
    category_id: str | None = None
    dimension_id: str | None = None
    language: Language | None = None
    """Known only for cards that the stages made."""
    source_values: dict[str, Any] = Field(default_factory=dict)
    """The value drawn for each attribute of the schema."""
    compiled_by: str | None = None
    """A model's name, or `template`."""
    role_card: dict[str, Any] | str
    interview: Interview = ()
    """It never reaches a prompt."""
    lorebook: Lorebook | None = omitted(None)

    @property
    def stance(self) -> str | None:
        stance = self.source_values.get("stance")
        return stance if isinstance(stance, str) else None

    def name(self, language: Language) -> str | None:
        """The name in its `name` field, or else the one that its prose, W++ or PList gives."""
        text = self._written(language)
        own = self._field("name") or name_in(text) or next((name for name, _ in sheets_in(text)), None)
        return None if not own or NAME_MACRO.search(own) else own

    def fields(self, language: Language) -> dict[str, Any]:
        """Its fields, with those that its text gives the character in W++ or PList."""
        found: dict[str, Any] = {}
        own = set((self.name(language) or "").casefold().split())
        for name, fields in sheets_in(self._written(language)):
            if (
                (words := set(name.casefold().split())) <= own
                or (own and own <= words)
                or NAME_MACRO.search(name)
            ):
                found = fields | found
        return found | (self.role_card if isinstance(self.role_card, dict) else {})

    def text(self, language: Language, name: str | None = None) -> str:
        """The persona as prompt text. If `name` is given, it replaces the card's own name."""
        return self._filler(language, name)(self._written(language))

    def lore(self, language: Language, name: str | None = None) -> Lorebook | None:
        """The entries that depend on the conversation, with names and macros as in `text`."""
        words = wording().words(language)
        heading = (words.labels["constant_lore"] + words.colon).rstrip()
        return self.lorebook and self.lorebook.rewritten(self._filler(language, name), heading)

    def _written(self, language: Language) -> str:
        return "\n".join(_lines(self.role_card, wording().words(language)))

    def _filler(self, language: Language, name: str | None) -> Callable[[str], str]:
        words, own = wording().words(language), self.name(language)
        # Only in a Character Card does the nickname stand for {{char}}.
        nickname = self._field("nickname") if set(self.role_card) <= set(PROMPT_FIELDS) else None
        character = name or nickname or own or words.character

        def filled(text: str) -> str:
            seed = seed_from(text)  # Before renaming, so that random macros draw the same in every seat.
            return expand(rename(text, own, name) if name and own else text, character, words.user, seed)

        return filled

    def _field(self, key: str) -> str | None:
        value = self.role_card.get(key) if isinstance(self.role_card, dict) else None
        return _tidy(value) if isinstance(value, str) else None


def card_language(card: Card) -> Language:
    return card.language or language_of(card.text("en"))


def _lines(value: object, words: Words) -> Iterator[str]:
    """Format any JSON value as an indented outline, leaving out empty values."""
    if isinstance(value, dict):
        for key, inner in value.items():
            label = words.labels.get(key) or (key[:1].upper() + key[1:]).replace("_", " ")
            lines = list(_lines(inner, words))
            if lines and isinstance(inner, dict | list):
                yield (label + words.colon).rstrip()
                yield from (f"  {line}" for line in lines)
            elif lines:
                yield label + words.colon + lines[0]
    elif isinstance(value, list):
        for inner in value:
            yield from (("  " if number else "- ") + line for number, line in enumerate(_lines(inner, words)))
    elif value is not None and (text := _tidy(str(value))):
        yield text


def _tidy(text: str) -> str:
    """Normalise invisible characters: no-break spaces, trailing spaces and carriage returns."""
    return "\n".join(map(str.rstrip, clean(text).replace("\xa0", " ").splitlines())).strip()
