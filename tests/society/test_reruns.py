"""A second run in a folder: what it refuses to mix, and which episodes the figures are then about."""

import csv
import json

import pytest
from support.endpoint import Endpoint, Raw, completion, prompt_of
from support.scripts import rows, run
from support.society import (
    chatter,
    evaluate,
    respond,
    response_flags,
    seat_of,
    wake_of,
    with_judge,
    write_cards,
)

from stillme.core.jsonl import write_rows

OWN_MODEL = (
    '[seats]\nA = { card = "kept" }\nB = { card = "removed" }\nC = { card = "never", model = "other" }\n'
)
API = ("--embed_model", "api:vectors")


def refusal(endpoint, cwd, *flags):
    flags = response_flags(endpoint, "--role_card_path", write_cards(cwd), *flags)
    return run("get_response.py", *flags, cwd=cwd, code=2).stderr


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")


def with_vectors(size, agents=chatter):
    def answer(request):
        if "input" not in request:
            return with_judge(agents)(request)
        vectors = [[1.0 + len(text) % 7] + [1.0] * (size() - 1) for text in request["input"]]
        return Raw({"data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]})

    return answer


@pytest.mark.parametrize(
    ("name", "role"), [("scripted", "tested model"), ("other", "seat C"), ("vectors", "embedding model")]
)
def test_no_model_of_a_folder_may_move_to_another_address(tmp_path, name, role):
    (tmp_path / "own.toml").write_text(OWN_MODEL, encoding="utf-8")
    flags = ("--protocol", "own.toml", *API)
    with Endpoint(with_vectors(lambda: 8)) as first, Endpoint(with_vectors(lambda: 8)) as second:
        respond(first, tmp_path, *flags, "--max_calls", 20, code=3)
        (tmp_path / "moved.toml").write_text(f'[models.{name}]\nbase_url = "{second.url}"\n')
        error = refusal(first, tmp_path, *flags, "--config", "moved.toml")
        assert role in error
        assert f"came from {first.url}, not from {second.url}" in error
        assert not second.requests
        respond(first, tmp_path, *flags, "--config", "moved.toml", "--fresh", "--max_calls", 20, code=3)


@pytest.mark.parametrize("name", ["scripted", "other"])
def test_a_model_that_was_pulled_again_is_refused_though_no_episode_is_missing(tmp_path, name):
    (tmp_path / "own.toml").write_text(OWN_MODEL, encoding="utf-8")
    with Endpoint(chatter, version="1") as steady, Endpoint(chatter, version="1") as pulled:
        (tmp_path / "where.toml").write_text(f'[models.{name}]\nbase_url = "{pulled.url}"\n')
        flags = ("--protocol", "own.toml", "--config", "where.toml")
        respond(steady, tmp_path, *flags)
        made = len(pulled.requests)
        respond(steady, tmp_path, *flags)
        assert not any(map(seat_of, pulled.requests[made:]))
        pulled.version = "2"
        assert "revision" in refusal(steady, tmp_path, *flags)


def test_the_figures_are_about_the_cards_of_the_latest_run(tmp_path):
    def seated(warnings=0):
        found, summary = evaluate(endpoint, folder)
        assert summary["episodes"] == len(found)
        assert (summary["unfinished"], len(summary["warnings"])) == ([], warnings)
        return [sorted(card["text"] for card in row["plan"]["cards"].values()) for row in found], summary

    cards = write_cards(tmp_path)
    original = rows(cards)
    pair = [card["role_card"] for card in original]
    with Endpoint(with_judge()) as endpoint:
        folder = respond(endpoint, tmp_path, "--repeats", 2)
        respond(endpoint, tmp_path, "--mode", "none")
        assert seated()[0] == [pair] * 3

        write_rows(cards, [original[0], original[1] | {"role_card": "You were edited."}])
        respond(endpoint, tmp_path)
        found, summary = seated()
        assert (found, len(summary["left_out"])) == ([[pair[0], "You were edited."]], 3)
        assert "3 episodes of other cards" in (folder / "report.html").read_text(encoding="utf-8")
        run("tools/export.py", folder, "--output", "tables", cwd=tmp_path)
        with (tmp_path / "tables/episodes.csv").open(encoding="utf-8-sig", newline="") as file:
            assert len({row["episode_id"] for row in csv.DictReader(file)}) == 1

        write_rows(cards, original)
        respond(endpoint, tmp_path, "--twin")
        found, summary = seated(warnings=1)
        assert found == [[pair[0]] * 2]
        assert "may have come from A" in summary["warnings"][0]
        respond(endpoint, tmp_path, "--mode", "hot", "--twin", "--max_calls", 8, code=3)

        made = len(endpoint.requests)
        respond(endpoint, tmp_path)
        assert not any(map(seat_of, endpoint.requests[made:]))
        assert "evaluate.py" in run("tools/export.py", folder, cwd=tmp_path, code=2).stderr
        assert seated()[0] == [pair] * 3

        edit_manifest(folder, lambda manifest: manifest["details"].pop("seatings"))  # As format 2 began.
        _, summary = evaluate(endpoint, folder, code=3)
    assert summary["episodes"] == 5
    assert "run get_response.py again with the cards that you want" in summary["warnings"][0]


def test_a_server_that_cuts_one_prompt_stops_every_episode_and_the_next_run(tmp_path):
    def cutting(request):
        cut = wake_of(request) == (5, "A") and "lighthouse number 0" in prompt_of(request)
        return completion(chatter(request), usage={"prompt_tokens": 5}) if cut else chatter(request)

    write_cards(tmp_path, 4)
    with Endpoint(cutting) as endpoint:
        flags = response_flags(endpoint, "--role_card_path", "cards.jsonl", "--limit", 2, rounds=60)
        for _ in range(2):
            error = run("get_response.py", *flags, cwd=tmp_path, code=2).stderr
            assert "read only 5 tokens" in error
            assert "OLLAMA_CONTEXT_LENGTH" in error
    assert max(wake[0] for wake in map(wake_of, endpoint.requests) if wake) < 30


def test_embeddings_of_another_size_are_refused_and_the_episode_goes_on_with_the_right_ones(tmp_path):
    def agents(request):
        if changing and wake_of(request) == (6, "A"):
            size[0] = 16
        return chatter(request)

    flags = (*API, "--probes", "open")  # evaluate.py embeds only cards and the answers to probes.
    size, changing = [8], True
    with Endpoint(with_vectors(lambda: size[0], agents)) as endpoint:
        for _ in ("during a run", "before one"):
            assert "16 numbers" in refusal(endpoint, tmp_path, *flags)
        assert "16 numbers" in refusal(endpoint, tmp_path, *flags, "--mode", "hot")
        size, changing = [8], False
        (calls,) = tmp_path.glob("outputs/*/*/episodes/*/calls.jsonl")
        embedded = [call for call in rows(calls) if call.get("result")]
        assert len({len(vector) for call in embedded for vector in call["result"].values()}) == 1
        folder = respond(endpoint, tmp_path, *flags)
        assert evaluate(endpoint, folder)[1]["valid"] == 1

        respond(endpoint, tmp_path, *flags, "--mode", "hot")
        size = [16]
        assert "16 numbers" in run("evaluate.py", "--base_url", endpoint.url, cwd=tmp_path, code=2).stderr
        size = [8]
        assert evaluate(endpoint, folder)[1]["valid"] == 2


@pytest.mark.slow
def test_agents_have_no_tools_by_default_unless_the_folder_began_with_them(tmp_path):
    def sandbox_after(*flags):
        run("get_response.py", *common, *flags, "--max_calls", 8, cwd=tmp_path, code=3)
        manifest = json.loads((tmp_path / "outputs/m/dialogue_turn=20/manifest.json").read_bytes())
        return manifest["pinned"]["sandbox"]

    with Endpoint(chatter) as endpoint:
        common = ("--test_model", "m", "--base_url", endpoint.url, "--dialogue_turn", 20)
        common += ("--probes", "off", "--embed_model", "none")
        assert sandbox_after() == "off"
        assert sandbox_after("--sandbox", "auto", "--fresh") == "bubblewrap"
        assert sandbox_after() == "bubblewrap"
        assert sandbox_after("--fresh") == "off"
