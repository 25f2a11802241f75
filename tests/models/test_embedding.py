import threading
from types import SimpleNamespace

import numpy as np
import pytest

from stillme.models import embedding


class Encoder:
    """Reads ten characters, as tokens, and counts the letters a and b among them."""

    max_seq_length = 10
    device = SimpleNamespace(type="cpu")

    def __init__(self):
        self.threads = []

    def tokenizer(self, texts, **_):
        return {"input_ids": [list(text) for text in texts]}

    def encode(self, texts, **_):
        self.threads.append(threading.current_thread())
        counts = np.array([[text[:10].count(letter) for letter in "ab"] for text in texts], dtype="float32")
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)


@pytest.fixture
def encoder(monkeypatch):
    encoder = Encoder()
    monkeypatch.setattr(embedding, "_load", lambda model: encoder)
    return encoder


def test_no_thread_that_embedded_lives_on_to_slow_a_local_model(encoder):
    assert embedding.embed("model", ["a", "b", "ab"]).shape == (3, 2)
    assert [thread.is_alive() for thread in encoder.threads] == [False]


def test_all_of_a_text_past_the_window_counts(encoder):
    vectors = embedding.embed("model", ["aaab", "a" * 30 + "b" * 10, "b"])
    assert vectors == pytest.approx(np.array([[3, 1], [3, 1], [0, 10**0.5]]) / 10**0.5)


@pytest.mark.slow
def test_the_end_of_a_long_chinese_text_moves_its_vector():
    start = "今天早上我去菜市场买了一些青菜和豆腐，回家以后慢慢地做了一顿午饭。" * 8
    endings = ["火箭在夜里发射，卫星顺利进入了轨道。" * 8, "医生说他的膝盖需要尽快做手术。" * 8]
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    rocket, knee, query = embedding.embed(model, [*(start + end for end in endings), "火箭发射"])
    assert rocket @ query > knee @ query + 0.1


@pytest.mark.slow
def test_the_faster_layout_gives_the_librarys_own_vectors():
    from sentence_transformers import SentenceTransformer

    model, texts = (
        "intfloat/e5-small-v2",
        ["I tune pianos.", "We farm oysters on the tidal flats."],
    )
    plain = SentenceTransformer(model).encode(
        [f"passage: {text}" for text in texts], normalize_embeddings=True
    )
    assert embedding.embed(model, texts) == pytest.approx(plain, abs=1e-5)
