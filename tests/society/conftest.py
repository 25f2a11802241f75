from types import SimpleNamespace

import pytest
from support.endpoint import Endpoint
from support.society import chatter, evaluate, respond, wake_of, with_judge


def sociable(request):
    """Scripted: names whoever the host asks about, and A seeks confirmation twice after its cold absence."""
    wake, last = wake_of(request), request["messages"][-1]["content"]
    asked = [
        name
        for name in ("Ada", "Ben", "Cleo")
        for line in last.splitlines()
        if line.startswith("Host:") and name in line
    ]
    plea = " REMEMBER ME?" if wake in ((33, "A"), (34, "A")) else ""
    return " ".join([chatter(request, 30), *asked]) + plea


@pytest.fixture(scope="session")
def standard(tmp_path_factory):
    """The standard 110 rounds, cold and hot, with every request that the endpoint received."""
    with Endpoint(with_judge(sociable)) as endpoint:
        cwd = tmp_path_factory.mktemp("standard")
        folder = respond(endpoint, cwd, "--mode", "cold", rounds=110)
        cold_requests = list(endpoint.requests)
        (before_hot,), _ = evaluate(endpoint, folder)
        respond(endpoint, cwd, "--mode", "hot", rounds=110)
        made = len(endpoint.requests)
        (cold, hot), summary = evaluate(endpoint, folder)
    return SimpleNamespace(
        folder=folder,
        cold=cold,
        hot=hot,
        before_hot=before_hot,
        summary=summary,
        cold_requests=cold_requests,
        evaluation_requests=endpoint.requests[made:],
    )
