"""Messages to tokens and tokens to text, by the model's own chat template."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer
from transformers.utils import logging

from stillme.chat import Message, merge_neighbours
from stillme.errors import BadInput
from stillme.models.base import fold_system
from stillme.text import clean

TODAY = datetime(2025, 1, 1)
"""What a template is told when it asks, so that a prompt is the same on any day."""

_ASKS_DATE = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")
_SYSTEM_TEXT = "Words that only the system says."
_TRIAL: list[Message] = [{"role": "system", "content": _SYSTEM_TEXT}, {"role": "user", "content": "Hello."}]


class Template:
    def __init__(self, name: str, revision: str | None, variables: Mapping[str, Any]) -> None:
        logging.set_verbosity_error()
        self.tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
        if not self.tokenizer.chat_template:
            raise BadInput("it has no chat template; use its instruct or chat version")
        self.tokenizer.chat_template = _ASKS_DATE.sub(
            lambda call: repr(TODAY.strftime(call[2])), self.tokenizer.get_chat_template()
        )
        self._variables = {"add_generation_prompt": True, **variables}
        self._control_tokens = {
            index
            for index, token in self.tokenizer.added_tokens_decoder.items()
            if token.special and token.content not in ("<think>", "</think>")
        }
        try:
            self.folds_system = _SYSTEM_TEXT not in self._render(_TRIAL, tokenize=False)
        except TemplateError:
            self.folds_system = True
        self._opens_reasoning = self.decode(self.encode(_TRIAL)).rstrip().endswith("<think>")

    def encode(self, messages: Sequence[Message]) -> list[int]:
        """The prompt. A control token that a message spells out stays text."""
        turns = merge_neighbours(fold_system(messages) if self.folds_system else messages)
        for turn in turns:
            turn["content"] = clean(turn["content"])
        return list(self._render(turns, sanitize_control_tokens=True, return_dict=False))

    def decode(self, tokens: Sequence[int]) -> str:
        spoken = [token for token in tokens if token not in self._control_tokens]
        return str(self.tokenizer.decode(spoken, clean_up_tokenization_spaces=False))

    def decode_reply(self, tokens: Sequence[int]) -> str:
        """With the tag that the template opened, so that reasoning cut short is not taken for speech."""
        return ("<think>" if self._opens_reasoning else "") + self.decode(tokens)

    def first_tokens(self, options: Sequence[str]) -> list[list[int]] | None:
        """For each option, the tokens that begin it; None if one token cannot tell the options apart."""
        beginnings = [self._beginning(option.strip()) for option in options]
        if any(sum(option.strip().startswith(text) for option in options) > 1 for text in beginnings):
            return None
        return [self._tokens_by_text[text] for text in beginnings] if all(beginnings) else None

    def _beginning(self, option: str) -> str:
        if option in self._tokens_by_text:
            return option
        pieces = (self.decode([token]).strip() for token in self.tokenizer.encode(option))
        first = next(filter(None, pieces), "")
        return first if option.startswith(first) else ""  # Part of a character tells nothing.

    @cached_property
    def _tokens_by_text(self) -> dict[str, list[int]]:
        tokens = defaultdict(list)
        for token in range(len(self.tokenizer)):
            tokens[self.decode([token]).strip()].append(token)
        return dict(tokens)

    def _render(self, messages: list[Message], **how: bool) -> Any:
        return self.tokenizer.apply_chat_template(messages, **self._variables, **how)
