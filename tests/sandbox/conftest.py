"""Both back ends are real: tools/setup_sandbox.sh installs them."""

import pytest

from stillme.sandbox import World, choose_sandbox


@pytest.fixture(scope="session", params=["bubblewrap", "docker"])
def sandbox(request):
    return choose_sandbox(request.param, "en")


@pytest.fixture
def world():
    return World("ABC", "en")
