"""A fitted judge's network: the first layers of a model, in 8-bit integers, read for hidden states."""

import hashlib
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any

import torch
from transformers import DynamicCache

from stillme.core.chat import Message
from stillme.models.int8 import quantise
from stillme.models.local.network import read_network
from stillme.models.local.template import Template

_POOLED = 9
"""The features are the mean hidden state of this many tokens at the prompt's end."""


class HiddenStates:
    """Use it from one thread. It runs on the CPU, so that a fit gives the same results on every machine."""

    def __init__(self, name: str, layers: int) -> None:
        self._template = Template(name, None, {"enable_thinking": False})
        network = read_network(name, None, "bfloat16").model
        network.layers, network.norm = network.layers[:layers], torch.nn.Identity()
        self.weights_id = self._identify(network)
        quantise(network.layers)
        network.embed_tokens.register_forward_hook(lambda _module, _tokens, vectors: vectors.float())
        self.network = network
        self._last: dict[str, tuple[list[int], Any]] = {}

    def read(self, messages: Sequence[Message]) -> tuple[list[float], int]:
        """The features, and the prompt's length in tokens.

        Only the tokens after those shared with the last prompt under the same system text are computed.
        """
        tokens, system = self._template.encode(messages), messages[0]["content"]
        last, cache = self._last.pop(system, ([], DynamicCache()))
        shared = len(commonprefix([last, tokens[:-_POOLED]]))
        if shared < len(last):
            cache.crop(shared - len(last))
        with torch.inference_mode():
            output = self.network(torch.tensor([tokens[shared:]]), cache=cache, use_cache=True)
        self._last[system] = tokens, cache
        return self.pooled(output.last_hidden_state), len(tokens)

    @staticmethod
    def pooled(states: torch.Tensor) -> list[float]:
        features: list[float] = states[0, -_POOLED:].mean(0).tolist()
        return features

    def _identify(self, network: Any) -> str:
        """A hash of the chat template and of the start of every weight tensor that is used."""
        trial = self._template.encode([{"role": "system", "content": "S"}, {"role": "user", "content": "U"}])
        found = hashlib.sha256(repr((trial, _POOLED)).encode())
        for weights in network.parameters():
            found.update(weights.detach().flatten()[:4096].float().numpy().tobytes())
        return found.hexdigest()[:12]
