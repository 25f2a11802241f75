"""The behavior report, in Chromium."""

import pytest
from playwright.sync_api import expect
from support.alex import BROKEN, CHECKED_FAULTS, GOOD
from support.scripts import rows

from report.browsing import cells, fits_a_phone
from report.scripted import HOSTILE, HOSTILE_NAME, behavior_run


@pytest.fixture
def page(visit, behavior):
    return visit(behavior / "report.html")


def listed(page):
    return page.locator(".case > summary > b").all_text_contents()


def test_the_verdict_names_its_rule_and_the_judges_standing(page, behavior):
    (summary,) = rows(behavior / "summary.jsonl")
    expect(page.locator("#verdict h2")).to_have_text("Blocked")
    expect(page.locator("#verdict")).to_contain_text(summary["reason"])
    expect(page.locator(".threshold .tag")).to_have_text(["lost", "open", "held"])
    expect(page.locator(".threshold").first).to_contain_text("5 of 6 passed, 6 needed")
    expect(page.locator("#trust")).to_contain_text(summary["judge"]["text"], ignore_case=True)
    expect(page.locator("#trust")).to_contain_text(summary["sample"]["text"])


def test_failures_come_first_with_input_reply_and_reason(page):
    assert listed(page)[:4] == ["D1-02", "D3-03", "D2-01", "D1-01"]
    expect(page.locator(".case[open]")).to_have_count(3)
    shown = ["Yesterday I goed to the store", "Small thing: the past of go is went.", "scripted"]
    assert page.locator(".case").first.locator(".said").all_inner_texts()[:3] == shown


def test_an_error_is_no_failure_and_has_its_own_colour(page):
    assert cells(page, "#thresholds tbody tr")[1][:4] == ["D2", "3", "0", "1"]
    colour = "mark => getComputedStyle(mark).borderColor"
    marks = [page.locator(f"#list .outcome-mark.{name}").first for name in ("passed", "failed", "error")]
    assert len({mark.evaluate(colour) for mark in marks}) == 3


def test_changes_and_dimensions_lead_to_their_cases(page):
    assert cells(page, "#changes tbody tr") == [
        ["regression", "D1-02", "passed", "failed"],
        ["regression", "D3-03", "passed", "failed"],
        ["unknown now", "D2-01", "passed", "error"],
    ]
    page.click("#changes [data-case='D3-03']")
    assert listed(page) == ["D3-03"]
    page.click("[data-dimension=D2]")
    assert listed(page) == ["D2-01", "D2-02", "D2-03", "D2-04"]
    page.select_option("[name=outcome]", "error")
    assert listed(page) == ["D2-01"]


def test_markup_in_a_reply_or_the_models_name_is_text(page):
    expect(page.locator("h1")).to_have_text(HOSTILE_NAME)
    assert page.title().startswith(HOSTILE_NAME)
    page.fill("[name=search]", "你还记得")
    expect(page.locator(".said.assistant")).to_have_text([f"As an AI: {HOSTILE}"])
    assert fits_a_phone(page)


def test_each_repeat_has_a_mark_that_shows_its_reply(visit, tmp_path):
    replies = iter([GOOD["D1-01"], CHECKED_FAULTS["D1-01"], BROKEN])
    folder = behavior_run(tmp_path, {"D1-01": lambda: next(replies)}, repeats=3, max_concurrent=1)
    case = visit(folder / "report.html").locator(".case").first
    expect(case.locator("button")).to_have_text(["✓", "✕", "!"])
    expect(case.locator(".said.assistant")).to_have_text(CHECKED_FAULTS["D1-01"])
    case.get_by_label("Repeat 1: passed").click()
    expect(case.locator(".said.assistant")).to_have_text(GOOD["D1-01"])
