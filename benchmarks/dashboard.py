"""From process start to a first waterfall in Chromium, and from an edit to its new waterfall."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.harness import show
from tests.browser.conftest import CHROMIUMS, Dashboard, serving

EDITS = 9
AMOUNTS = (150, 45_000)
START_CLOCK = "() => addEventListener('keydown', () => window.pressed = performance.now(), {capture: true})"
BARS = "[...document.querySelectorAll('.waterfalllayer .point')].map(bar => bar.textContent).join()"


def rescore_ms(page: Page, amount: int) -> float:
    before, field = page.evaluate(BARS), page.get_by_label("Amount (PKR)")
    field.fill(str(amount))
    field.press("Enter")
    redrawn = f"before => !['', before].includes({BARS}) && performance.now() - window.pressed"
    return page.wait_for_function(redrawn, arg=before).json_value()


def visit(browser: Browser, home: Path) -> dict[str, object]:
    """The browser is already open, with an empty cache."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    start, kind = time.perf_counter(), "later" if home.exists() else "first ever"
    with serving(home) as server:
        page.goto(f"{server.url}/score")
        page.wait_for_function("document.querySelector('.waterfalllayer .point')")
        seconds = time.perf_counter() - start
        page.evaluate(START_CLOCK)
        dashboard = Dashboard(page, server)
        edits = [rescore_ms(dashboard.settle().page, AMOUNTS[number % 2]) for number in range(EDITS)]
        [process] = [child for child in psutil.Process().children() if "trustguard" in child.cmdline()]
        megabytes = process.memory_info().rss / 1e6
    page.close()
    return {
        "start": kind,
        "to a waterfall, s": seconds,
        "median edit, ms": statistics.median(edits),
        "MB": megabytes,
    }


def main() -> None:
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(
            executable_path=next(filter(None, map(shutil.which, CHROMIUMS)), None)
        )
        show("The dashboard in Chromium", [visit(browser, Path(folder) / "home") for _ in range(4)])


if __name__ == "__main__":
    main()
