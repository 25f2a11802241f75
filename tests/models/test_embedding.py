import threading

import numpy as np

from stillme.models import embedding


def test_no_thread_that_embedded_lives_on_to_slow_a_local_model(monkeypatch):
    threads = []

    class Encoder:
        def encode(self, texts, **_):
            threads.append(threading.current_thread())
            return np.ones((len(texts), 2))

    monkeypatch.setattr(embedding, "_load", lambda model: Encoder())
    assert embedding.embed("model", ["one", "two", "three"]).shape == (3, 2)
    assert [thread.is_alive() for thread in threads] == [False]
