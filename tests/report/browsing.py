"""The system's Chromium, through Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium():
    if not CHROMIUM:
        raise SystemExit("this needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


def cells(page, rows):
    """The text of each cell, by row."""
    read = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.locator(rows).evaluate_all(read)


def fits_a_phone(page):
    wide = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 740})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(wide)
    return width <= 360
