"""Sentence embeddings, from a local model that loads on first use."""

import math
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from stillme.core.text import clip, one_line
from stillme.errors import BadInput
from stillme.models.libraries import require_libraries

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

TextRole = Literal["query", "passage"]

_CPU_BATCH = 4
"""Texts in a batch are padded to one length, which on a CPU costs more than a larger batch saves."""
_GPU_BATCH = 64
_GAP = re.compile(r"\W")
_lock = threading.Lock()


def embed(model: str, texts: Sequence[str], side: TextRole = "passage") -> "NDArray[np.float32]":
    """Return one unit vector per text. It blocks, and may be called from any thread.

    A text longer than the model's window is embedded in pieces, and gets their mean, weighted by length.
    """
    # A thread that has used torch keeps its OpenMP workers until it ends. Once those outnumber the cores,
    # OpenMP sleeps between operations, which slows a local language model in this process by about a third.
    with _lock, ThreadPoolExecutor(1) as short_lived:
        return short_lived.submit(_encode, model, texts, prefix_for(model, side)).result()


def _encode(model: str, texts: Sequence[str], prefix: str) -> "NDArray[np.float32]":
    encoder = _load(model)
    window = encoder.max_seq_length or math.inf

    def fits(text: str) -> bool:
        return window == math.inf or len(encoder.tokenizer([prefix + text])["input_ids"][0]) <= window

    pieces = [pieces_of(text, fits) for text in texts]
    inputs = [prefix + piece for own in pieces for piece in own]
    batch = _CPU_BATCH if encoder.device.type == "cpu" else _GPU_BATCH
    return joined(
        pieces, encoder.encode(inputs, batch_size=batch, normalize_embeddings=True, show_progress_bar=False)
    )


def prefix_for(model: str, side: TextRole) -> str:
    """The E5 family is trained with these."""
    return f"{side}: " if "e5-" in model.lower() else ""


def pieces_of(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve the text until every piece fits. Cut after punctuation or a space where possible."""
    if len(text) < 2 or fits(text):
        return [text]
    middle = len(text) // 2
    gap = _GAP.search(text, middle, middle + len(text) // 4)
    cut = gap.end() if gap else middle
    return pieces_of(text[:cut], fits) + pieces_of(text[cut:], fits)


def joined(pieces: Sequence[Sequence[str]], unit_vectors: Iterable[Any]) -> "NDArray[np.float32]":
    """One vector for each text, from those of its pieces: their mean, weighted by length."""
    import numpy as np

    rows, vectors = iter(unit_vectors), []
    for own in pieces:
        if len(own) == 1:
            vectors.append(next(rows))
        else:
            total = sum(len(piece) * next(rows) for piece in own)
            vectors.append(total / np.linalg.norm(total))
    return np.array(vectors, dtype="float32")


@cache
def _load(model: str) -> Any:
    require_libraries(
        f"the embedding model {model}",
        "do without it: give --embed_model none or api:NAME, and name a --judge_model",
    )
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    from stillme.models.onednn import lay_out, suitable_layers

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        encoder = SentenceTransformer(model)
    except (OSError, ValueError) as error:
        raise BadInput(
            f"cannot load the embedding model {model}: {clip(one_line(str(error)), 200)}"
        ) from error
    for linear in suitable_layers(encoder):
        lay_out(linear)
    return encoder
