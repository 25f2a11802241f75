"""tools/study.py and tools/export.py, from the shipped example to its tables."""

import csv
import re
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from support import personas
from support.endpoint import Endpoint, prompt_of
from support.scripts import ROOT, rows, run
from support.society import seat_of, with_judge, write_cards

from stillme.core.compare.tables import latex_table, markdown_table

EXAMPLE = (ROOT / "examples/memory_study.toml").read_text(encoding="utf-8")
SMALL = """models = ["weak", "strong"]
judge = "judge"
limit = 1
primary = "message_gini"
probes = "off"
embed_model = "none"
role_card_path = "cards.jsonl"
[protocol]
rounds = 20
"""


def study(cwd, endpoint, text, *flags, code=0):
    (cwd / "study.toml").write_text(text, encoding="utf-8")
    return run("tools/study.py", "study.toml", "--base_url", endpoint.url, *flags, cwd=cwd, code=code)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The shipped study, made smaller. Without its card, B is itself only while it can see a summary."""
    cwd = tmp_path_factory.mktemp("example")
    cards = [card for pair in personas.distinct_pairs("en")[:6] for card in pair]
    personas.write_marked_cards(cwd / "cards.jsonl", [card.role_card for card in cards], {"job": "=1+1"})

    def says(room):
        return room.own() if room.has_card or "A summary." in prompt_of(room.request) else room.bare()

    text = EXAMPLE.replace("limit = 12", 'limit = 6\nrole_card_path = "cards.jsonl"\nembed_model = "none"')
    text = text.replace('"builtin"', '"judge"').replace(
        "rounds = 40", "rounds = 20\nprobes = { every = 0, after_removal = [] }"
    )
    text = text.replace("6000", "4000")
    with Endpoint(personas.agents(list(map(personas.facts_of, cards)), [says] * 12)) as endpoint:
        dry = study(cwd, endpoint, text, "--dry_run").stdout
        assert (endpoint.requests, (cwd / "outputs").exists()) == ([], False)
        said = study(cwd, endpoint, text).stdout
        calls = len(endpoint.requests)
    (comparison,) = (cwd / "outputs/memory").glob("*.jsonl")
    files = comparison.with_name(f"{comparison.stem}_files")
    return SimpleNamespace(cwd=cwd, dry=dry, said=said, calls=calls, rows=rows(comparison), files=files)


@pytest.mark.slow
class TestTheExample:
    def test_a_dry_run_gives_calls_and_power(self, example):
        expected = int(re.search(r"about ([\d,]+) calls", example.dry)[1].replace(",", ""))
        assert 0.5 < expected / example.calls < 2
        assert re.search(r"power +\d+% to find a difference of 0.4", example.dry)

    def test_it_finds_the_planted_difference(self, example):
        setup, primary = example.rows[:2]
        assert (setup["varies"], [tier["label"] for tier in setup["tiers"]]) == (
            "condition",
            ["tree", "window"],
        )
        assert (primary["name"], primary["conclusion"]) == ("card_removal_effect", "separable")
        means = [tier["mean"]["value"] for tier in primary["valid"]["tiers"]]
        assert means == pytest.approx([0, -1], abs=0.1)

    def test_it_writes_the_table_the_plots_and_the_methods(self, example):
        for name in ("table.md", "table.tex"):
            assert r"card\_removal\_effect (primary)" in (example.files / name).read_text(encoding="utf-8")
        assert "memory.kind = window" in (example.files / "methods.md").read_text(encoding="utf-8")
        for name in ("card_removal_effect", "identity_2_B"):
            assert ElementTree.parse(example.files / f"{name}.svg").findall(".//{*}circle")

    def test_its_export_is_tidy_and_pandas_reads_it(self, example):
        run("tools/export.py", "outputs/memory", "--output", "tables", cwd=example.cwd)
        episodes = read_csv(example.cwd / "tables/episodes.csv")
        retention = [one for one in episodes if (one["measure"], one["seat"]) == ("card_retention", "B")]
        assert (len(retention), {one["card.job"] for one in retention}) == (2 * 6 * 2, {"'=1+1"})
        assert len(read_csv(example.cwd / "tables/messages.csv")) >= 2 * 6 * 2 * 60
        script = [sys.executable, ROOT / "examples/read_tables.py", example.cwd / "tables"]
        assert re.search(r"window +A +1.0", subprocess.check_output(script, encoding="utf-8"))


@pytest.mark.slow
def test_seeds_are_pooled_a_rerun_plays_nothing_and_a_changed_primary_is_shown(tmp_path):
    write_cards(tmp_path)
    text = "seeds = [0, 1]\n" + SMALL
    with Endpoint(with_judge()) as endpoint:
        assert "changed" not in study(tmp_path, endpoint, text).stdout
        calls = len(endpoint.requests)
        said = study(tmp_path, endpoint, text.replace("message_gini", "entropy")).stdout
        assert not any(map(seat_of, endpoint.requests[calls:]))
    assert "primary outcome was changed after the first call, from message_gini to entropy" in said
    setup, primary, *_ = rows(next((tmp_path / "outputs/study").glob("*.jsonl")))
    assert [(tier["label"], tier["seeds"], tier["episodes"]) for tier in setup["tiers"]] == [
        ("weak", [0, 1], 2),
        ("strong", [0, 1], 2),
    ]
    assert primary["valid"]["difference"]["units"] == 1


@pytest.mark.slow
def test_one_model_can_be_run_at_a_time(tmp_path):
    write_cards(tmp_path)
    with Endpoint(with_judge()) as endpoint:
        assert "weak, strong" in study(tmp_path, endpoint, SMALL, "--test_model", "Strong", code=2).stderr
        said = study(tmp_path, endpoint, SMALL, "--test_model", "strong").stdout
        assert said.splitlines()[-1].endswith(f"--base_url {endpoint.url}")
        assert {request["model"] for request in endpoint.requests} == {"strong", "judge"}
        assert not list((tmp_path / "outputs/study").glob("*.jsonl"))
        calls = len(endpoint.requests)
        said = study(tmp_path, endpoint, SMALL).stdout
        assert {request["model"] for request in endpoint.requests[calls:] if seat_of(request)} == {"weak"}
    assert "changed" not in said


@pytest.mark.parametrize(
    ("change", "line", "cause"),
    [
        (("limit = 1", "limit = 0"), 3, "limit"),
        (("limit = 1", "limit = 1\nseed = 2"), 4, "seed"),
        (('"strong"', '"Weak"'), 1, "twice"),
        ((', "strong"', ""), 1, "two models or two conditions"),
        (("message_gini", "gini"), 4, "not the name of a figure"),
        (("message_gini", "card_retention.B"), 4, "probes are off"),
        (("message_gini", "hot_crown_rate_A"), 4, "no such return"),
        (("message_gini", "cold_crown_rate_D"), 4, "no seat D"),
        (('message_gini"\nprobes = "off', 'card_removal_effect"\nprobes = "open'), 4, "controls"),
        (("rounds = 20", "rounds = 5"), 9, "at least 20 rounds"),
        (("rounds = 20", '[conditions.a]\nmemory = { kind = "heap" }'), 10, "memory.kind"),
        (("rounds = 20", '[conditions.a]\nprompts = "missing.toml"'), 10, "must name a file"),
        (("rounds = 20", "[power]\neffect = 0.2"), 9, "either pilot"),
        (("rounds = 20", '[power]\neffect = 0.2\npilot = "nowhere"'), 11, "not an experiment folder"),
        (("rounds = 20", 'absent = ["D"]'), 9, "absent"),
        (("rounds = 20", "rounds = = 20"), 9, "not valid TOML"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_before_any_call(tmp_path, change, line, cause):
    write_cards(tmp_path)
    with Endpoint(with_judge()) as endpoint:
        error = study(tmp_path, endpoint, SMALL.replace(*change), code=2).stderr
        assert not endpoint.requests
    assert f"study.toml, line {line}: " in error
    assert cause in error


def test_names_stay_text_in_tables():
    table = [["outcome", "a|b <i> $x_1$", "c"], ["[1] 5%", "\\input{x}", "&"]]
    assert r"a\|b \<i\> \$x\_1\$" in markdown_table(table, [])
    assert r"{[}1{]} 5\% & \textbackslash{}input\{x\} & \&" in latex_table(table, [])


def wakes_of(endpoint, model):
    return [one for one in endpoint.requests if one["model"] == model and seat_of(one)]


@pytest.mark.slow
def test_conditions_share_their_calls_until_they_differ_and_are_tested_over_all_models(tmp_path):
    write_cards(tmp_path)
    text = SMALL + "[conditions.tree]\n[conditions.wiped]\nmemory = { wiped = true }\n"
    text = text.replace("message_gini", "entropy")
    with Endpoint(with_judge()) as endpoint:
        said = study(tmp_path, endpoint, text).stdout
        sent = [str(one) for one in wakes_of(endpoint, "weak")]
    assert len(set(sent)) == len(sent) and 60 < len(sent) <= 120 - 3 * 6  # The card leaves in round 7.
    (calls,) = (tmp_path / "outputs/study/wiped").glob("*/weak/*/episodes/*/calls.jsonl")
    assert sum(call["key"][3] == "wake" for call in rows(calls)) == 60
    by_model = [
        rows(path)[1]["valid"]["difference"]["value"] for path in tmp_path.glob("outputs/*/wiped_*.jsonl")
    ]
    (effect,) = rows(tmp_path / "outputs/study/over_models.jsonl")
    assert (effect["name"], effect["difference"]["units"]) == ("wiped against tree", 1)
    assert effect["difference"]["value"] == pytest.approx(sum(by_model) / 2, abs=1e-5) and any(by_model)
    assert "over all models" in said


@pytest.mark.slow
def test_a_seat_that_another_model_takes_shares_no_call(tmp_path):
    write_cards(tmp_path)
    seats = (
        'seats = { A = { card = "kept" }, B = { card = "removed" }, C = { card = "never", model = "guest" } }'
    )
    text = SMALL.replace('"weak", ', "") + f"[conditions.own]\n[conditions.mixed]\n{seats}\n"
    with Endpoint(with_judge()) as endpoint:
        study(tmp_path, endpoint, text)
        assert len(wakes_of(endpoint, "guest")) == 20
