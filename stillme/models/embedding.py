"""Sentence embeddings, from a local model that loads on first use."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from stillme.errors import BadInput
from stillme.text import Language, clip, one_line

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_EMBED_MODEL: dict[Language, str] = {
    "en": "intfloat/e5-small-v2",
    "zh": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}

Side = Literal["query", "passage"]

_lock = threading.Lock()


def embed(model: str, texts: Sequence[str], side: Side = "passage") -> "NDArray[np.float32]":
    """One unit vector per text. Blocks, and may be called from any thread."""
    prefix = f"{side}: " if "e5-" in model.lower() else ""  # The E5 family is trained with these.
    # A thread that has used torch keeps its OpenMP workers until it ends. Once those outnumber the cores,
    # OpenMP sleeps between operations, which slows a local language model in this process by about a third.
    with _lock, ThreadPoolExecutor(1) as short_lived:
        return short_lived.submit(_encode, model, [prefix + text for text in texts]).result()


def _encode(model: str, texts: list[str]) -> "NDArray[np.float32]":
    vectors: NDArray[np.float32] = _load(model).encode(
        texts, normalize_embeddings=True, show_progress_bar=False
    )
    return vectors.astype("float32", copy=False)


@cache
def _load(model: str) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        return SentenceTransformer(model)
    except (OSError, ValueError) as error:
        raise BadInput(
            f"cannot load the embedding model {model}: {clip(one_line(str(error)), 200)}"
        ) from error
