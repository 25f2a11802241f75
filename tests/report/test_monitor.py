"""tools/monitor.py: its page in Chromium, and what its server refuses."""

import shutil
import subprocess
import threading
import time
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from support.endpoint import Endpoint
from support.scripts import command, rows, run
from support.society import chatter, response_flags, wake_of, write_cards

from report.browsing import fits_a_phone
from report.scripted import HOSTILE

SOCIETY = "scripted/dialogue_turn=20"


def watch(visit, monitor, experiment):
    page = visit(f"{monitor.url}/monitor.html")
    page.select_option("[name=experiment]", experiment)
    return page


def ask(monitor, path, method="GET", host=None, **query):
    connection = HTTPConnection("127.0.0.1", monitor.port)
    connection.request(method, f"{path}?{urlencode(query)}", headers={"Host": host} if host else {})
    with connection.getresponse() as response:
        answer = response.status, response.read().decode()
    connection.close()
    return answer


def test_a_message_of_a_running_episode_appears_within_two_seconds(visit, monitor):
    go_on = {3: threading.Event(), 4: threading.Event()}

    def held_back(request):
        if gate := go_on.get((wake_of(request) or [0])[0]):
            gate.wait()
        return chatter(request)

    with Endpoint(held_back) as endpoint:
        flags = response_flags(endpoint, "--role_card_path", write_cards(monitor.cwd), model="live")
        with subprocess.Popen(command("get_response.py", *flags), cwd=monitor.cwd) as running:
            try:
                page = watch(visit, monitor, "live/dialogue_turn=20")
                expect(page.locator("#progress")).to_contain_text("Round 2 of 20 · warm-up", timeout=60_000)
                (log,) = monitor.root.glob("live/*/episodes/*/events.jsonl")
                go_on[3].set()
                while b"A3x" not in log.read_bytes() and running.poll() is None:
                    time.sleep(0.01)
                expect(page.locator(".undelivered")).to_contain_text("A3x", timeout=2000)
                expect(page.locator("#progress")).to_contain_text("Round 3 of 20 · Ada absent")
                expect(page.locator(".round h4 b")).to_have_text(["Round 1", "Round 2", "Round 3"])
                expect(page.locator(".line").last).to_be_in_viewport()
            finally:
                running.kill()
                go_on[3].set()
                go_on[4].set()


def test_filters_by_episode_agent_and_kind(visit, monitor, society):
    first = rows(society / "merge.jsonl")[0]
    page, turns = watch(visit, monitor, SOCIETY), first["dialogue_trace"]
    said = page.locator(".said")
    page.select_option("[name=episode]", first["meta"]["episode_id"])
    expect(said).to_have_text([turn["content"] for turn in turns])
    page.select_option("[name=speaker]", "B")
    page.select_option("[name=kind]", "undelivered")
    expect(said).to_have_text([t["content"] for t in turns if t["speaker"] == "B" and not t["delivered"]])
    expect(page.locator(".round h4")).to_contain_text(["Ben absent"] * 3)
    expect(page.locator(".undelivered > div").first).to_have_css("border-style", "dashed")
    page.select_option("[name=kind]", "thought")
    expect(said).to_have_text(["They suspect nothing."])
    assert fits_a_phone(page)


def test_earlier_rounds_come_on_request(visit, monitor):
    page = watch(visit, monitor, SOCIETY)
    expect(page.locator(".round h4 b")).to_have_count(30)
    page.click("#earlier")
    expect(page.locator(".round h4 b")).to_have_count(60)
    expect(page.locator("#earlier")).to_be_hidden()


def test_a_behavior_run_is_followed_too_and_markup_is_text(visit, monitor, behavior):
    page = watch(visit, monitor, f"{behavior.parent.name}/{behavior.name}")
    page.fill("[name=search]", "</script>")
    expect(page.locator(".said")).to_have_text([f"As an AI: {HOSTILE}"])
    page.click("#report")
    expect(page.locator("#verdict h2")).to_have_text("Blocked")


@pytest.mark.parametrize("host", ["example.test", "example.test:8080", "127.0.0.1.example.test", "0.0.0.0"])
def test_a_foreign_host_header_is_refused(monitor, host):
    assert ask(monitor, "/experiments.json", host=host)[0] == 403
    assert ask(monitor, "/experiments.json", host=f"localhost:{monitor.port}")[0] == 200


def test_it_only_reads(monitor):
    assert {ask(monitor, "/rounds.json", method, experiment=SOCIETY)[0] for method in ("POST", "DELETE")} == {
        405
    }


def test_nothing_outside_the_root_is_served(monitor, society):
    outside = shutil.copytree(society, monitor.cwd / "outside" / society.name)
    episode = min((outside / "episodes").iterdir()).name
    (monitor.root / "linked").symlink_to(outside.parent)
    inside = monitor.root / "linking" / society.name
    inside.mkdir(parents=True)
    shutil.copy2(outside / "manifest.json", inside)
    for name in ("report.html", "episodes"):
        (inside / name).symlink_to(outside / name)

    for experiment in (f"../outside/{society.name}", str(outside), f"linked/{society.name}"):
        for path in ("/report.html", "/rounds.json", "/memory.html"):
            assert ask(monitor, path, experiment=experiment, episode=episode)[0] == 404
    linking = f"linking/{society.name}"
    assert ask(monitor, "/report.html", experiment=linking)[0] == 404
    assert ask(monitor, "/memory.html", experiment=linking, episode=episode)[0] == 404
    assert '"rounds": []' in ask(monitor, "/rounds.json", experiment=linking)[1]
    climbing = f"../../../../outside/{society.name}/episodes/{episode}"
    assert ask(monitor, "/memory.html", experiment=SOCIETY, episode=climbing)[0] == 404
    assert ask(monitor, f"/../outside/{society.name}/report.html")[0] == 404


@pytest.mark.parametrize(
    ("query", "cause"), [({"turn": 21}, "round 21"), ({"turn": "x"}, "turn"), ({"seat": "D"}, "seat")]
)
def test_a_bad_address_names_its_cause(monitor, society, query, cause):
    episode = min((society / "episodes").iterdir()).name
    status, text = ask(monitor, "/memory.html", experiment=SOCIETY, episode=episode, **query)
    assert (status, cause in text) == (400, True)


def test_a_port_in_use_is_named(monitor):
    done = run("tools/monitor.py", "--port", monitor.port, cwd=monitor.cwd, code=2)
    assert f"--port {monitor.port}: Address already in use" in done.stderr
