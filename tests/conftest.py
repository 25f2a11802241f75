import pytest


@pytest.fixture(autouse=True)
def no_real_endpoint(request, monkeypatch):
    """Keep a developer's own key and endpoint out of every test but the one that is meant for them."""
    if request.path.name != "test_alex_behavior.py":
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
