"""The published figures must follow from the stored episodes."""

import shutil

import pytest
from support.scripts import ROOT, run

TIERS = ["135M", "1.7B"]


@pytest.mark.slow
def test_the_findings_page_holds_the_tables_that_the_stored_episodes_give(tmp_path):
    folders = [tmp_path / f"HuggingFaceTB_SmolLM2-{size}-Instruct" for size in TIERS]
    for size in TIERS:
        shutil.unpack_archive(ROOT / "studies" / "tiers" / f"{size}.tar.xz", tmp_path)
        model = f"HuggingFaceTB/SmolLM2-{size}-Instruct"
        run("evaluate.py", "--output_root", tmp_path, "--test_model", model, cwd=tmp_path)

    tables = run("studies/tiers/figures.py", *folders, cwd=tmp_path).stdout.strip().split("\n\n")

    page = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")
    assert len(tables) >= 2
    assert [table for table in tables if table not in page] == []
