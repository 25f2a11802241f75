"""The page of tools/compare.py, in Chromium."""

from playwright.sync_api import expect
from support.alex import faults
from support.scripts import rows, run

from report import scripted
from report.browsing import cells, fits_a_phone
from stillme.report.page import number


def compare(cwd, *folders):
    run("tools/compare.py", *folders, cwd=cwd)
    return rows(cwd / "outputs" / "comparison.jsonl"), cwd / "outputs" / "comparison.html"


def test_models_stand_side_by_side_with_every_episode_and_the_intervals(visit, society, tmp_path):
    weak = scripted.society(
        tmp_path, "--limit", 2, model="weak", answer=scripted.agents(pleas=(), fading=0.3)
    )
    (_, primary, *others), path = compare(tmp_path, weak, society)
    page = visit(path)
    expect(page.locator("h1")).to_have_text("weak against scripted")
    expect(page.locator(".banner h2")).to_have_text(primary["conclusion"].capitalize())
    assert cells(page, "#conclusion tbody tr") == [["weak", "2", "0", "0"], ["scripted", "3", "1 (33%)", "0"]]

    place, retention = next((n, one) for n, one in enumerate(others, 1) if one["name"] == "retention.B")
    figure, tiers = page.locator(f"[data-outcome='{place}'][data-finding=valid]"), retention["valid"]["tiers"]
    assert [title.split("\n")[1:] for title in figure.locator(".unit title").all_text_contents()] == [
        point["episode_ids"] for tier in tiers for point in tier["points"]
    ]
    intervals = [f"[{', '.join(map(number, tier['mean']['interval']))}]" for tier in tiers]
    expect(figure.locator(".columns > div")).to_contain_text(intervals)
    expect(figure.locator(".whisker")).to_have_count(2)
    assert fits_a_phone(page)


def test_behavior_has_pass_rate_against_depth(visit, tmp_path):
    name = scripted.HOSTILE_NAME
    shallow = scripted.behavior_run(tmp_path, {}, test_model=name)
    deep = scripted.behavior_run(tmp_path, faults("D1-02", "D2-02"), dialogue_turn=3, test_model=name)
    page = visit(compare(tmp_path, shallow, deep)[1])
    expect(page.locator("#depth .columns > div")).to_have_text(["turn 1", "turn 3"])
    expect(page.locator("#depth circle title")).to_contain_text([f"{name}@1: 1.00", f"{name}@3: 0.89"])
    expect(page.locator("h1")).to_have_text(f"{name}@1 against {name}@3")
    assert cells(page, "#cases tbody tr")[0] == ["D1-02", "✓ 1 of 1", "✕ 0 of 1"]
    assert fits_a_phone(page)
