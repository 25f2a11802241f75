import re
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest
from support.scripts import command

from report import scripted
from report.browsing import CHROMIUM, chromium


@pytest.fixture(scope="session")
def society(tmp_path_factory):
    return scripted.society(tmp_path_factory.mktemp("society"))


@pytest.fixture(scope="session")
def behavior(tmp_path_factory):
    return scripted.behavior(tmp_path_factory.mktemp("behavior"))


@pytest.fixture(scope="package")
def monitor(society, behavior, tmp_path_factory):
    """tools/monitor.py over copies of both folders."""
    cwd = tmp_path_factory.mktemp("monitor")
    for folder in (behavior, society):
        shutil.copytree(folder, cwd / "outputs" / folder.parent.name / folder.name)
    started = command("tools/monitor.py", "--port", 0)
    with subprocess.Popen(started, cwd=cwd, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            found = next(filter(None, (re.search(r"http://127.0.0.1:(\d+)", line) for line in server.stdout)))
            yield SimpleNamespace(url=found[0], port=int(found[1]), cwd=cwd, root=cwd / "outputs")
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


@pytest.fixture(scope="package")
def tab():
    """Playwright keeps an event loop running, so no other package's tests may run while it is open."""
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        yield browser.new_page(viewport={"width": 1200, "height": 900})


@pytest.fixture
def visit(tab):
    """Opens a file or a URL. The test fails on a console error, a stray request, or a script in a text."""
    allowed, requests, errors = [], [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "console": lambda message: errors.append(message.text),
        "pageerror": lambda error: errors.append(error),
    }

    def visit(where):
        url = where if isinstance(where, str) else where.as_uri()
        allowed.append(re.match(r"http://[^/]+/|.+", url)[0])
        tab.goto(url)
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield visit
    ran = tab.evaluate("window.ran ?? document.querySelector('img')")
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert (ran, errors) == (None, [])
    assert [url for url in requests if not url.startswith(tuple(allowed))] == []
