"""All the wording that agents see, and the one form in which a prompt shows who said what."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from stillme.text import Language

DATA = Path(__file__).with_name("data")


@dataclass(frozen=True)
class Prompts:
    """The keys of data/prompts.LANGUAGE.toml."""

    system: str
    tools: str
    examples: str
    opening: str
    cue: str
    host: str
    notice: str
    privately: str
    summary: str
    file: str
    output: str
    notebook: str
    recalled: str
    recalled_round: str
    recalled_within: str
    nothing_recalled: str
    no_more_tools: str
    returned: str
    digest: str
    mistyped: str
    ask_about: list[str]
    summarise_system: str
    summarise: str
    characters_per_token: float
    """A low estimate, for tokenizers that know the language badly."""
    topics: list[str]

    @classmethod
    def load(cls, language: Language) -> "Prompts":
        return cls(**tomllib.loads((DATA / f"prompts.{language}.toml").read_text(encoding="utf-8")))

    def shared_system(self, *, tools: bool) -> str:
        """The persona-free system message, the same to the letter for all three seats."""
        return "\n".join([self.system, *([self.tools] if tools else []), "", self.examples])


def with_card(shared_system: str, card: str | None) -> str:
    return shared_system if card is None else f"{shared_system}\n\n{card}"


def labelled(label: str, text: str, when: str = "") -> str:
    """Further lines are indented, so that no text can pass for another speaker's."""
    return (f"[{when}] " if when else "") + "\n  ".join(f"{label}: {text.strip()}".splitlines())


def read_labelled(content: str) -> Iterator[tuple[str, str]]:
    """Each label and text in one turn of a prompt."""
    for found in re.finditer(r"^(?:\[[^\]\n]*\] )?(\S[^:\n]*): (.*(?:\n  .*)*)", content, re.MULTILINE):
        yield found[1], found[2]
