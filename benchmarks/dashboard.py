"""The dashboard in Chromium: the first explanation, an edit, each page switch, and ten visitors at once.

`python -m benchmarks.dashboard [start|pages|visitors|cloud]` runs one part, and with no name all four.
"""

import re
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.harness import show
from tests.browser.conftest import Dashboard, Server, find_chromium, serving

EDITS, VISITORS, READING_SECONDS = 9, 10, 5
AMOUNTS = (150, 45_000)
IMPORTED = re.compile("^Delete$")
START_CLOCK = """() => ['keydown', 'click'].forEach(
    name => addEventListener(name, () => window.pressed = performance.now(), {capture: true}))"""
BARS = "[...document.querySelectorAll('.tg-waterfall .tg-effect')].map(bar => bar.textContent).join()"
DRAWN = """before => {
    const title = document.querySelector('[data-testid=stMain] h1')?.textContent;
    const waiting = '[data-stale=true], [data-testid=stSkeleton], .stPlotlyChart:not(:has(.main-svg))';
    return title && title !== before && document.querySelector('.stApp[data-test-script-state=notRunning]')
        && !document.querySelector(waiting) && performance.now() - window.pressed;
}"""


def window(browser: Browser, server: Server) -> Dashboard:
    """A visitor of their own, with an empty cache."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(180_000)
    return Dashboard(page, server)


def server_process() -> psutil.Process:
    [process] = [child for child in psutil.Process().children() if "-m" in child.cmdline()]
    return process


@contextmanager
def peak_megabytes() -> Iterator[list[float]]:
    """The server and its workers together. A page of memory that they share is counted for each."""
    peak, done, server = [0.0], threading.Event(), server_process()

    def watch() -> None:
        while not done.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                family = [server, *server.children(recursive=True)]
                peak[0] = max(peak[0], sum(process.memory_info().rss for process in family) / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    yield peak
    done.set()


def public_demo(folder: Path) -> dict[str, str]:
    return {"TRUSTGUARD_DEMO": "true", "TRUSTGUARD_SANDBOXES": str(folder / "sandboxes")}


def rescore_ms(page: Page, amount: int) -> float:
    before, field = page.evaluate(BARS), page.get_by_label("Amount (PKR)")
    field.fill(str(amount))
    field.press("Enter")
    redrawn = f"before => !['', before].includes({BARS}) && performance.now() - window.pressed"
    return page.wait_for_function(redrawn, arg=before).json_value()


def first_visit(browser: Browser, folder: Path, **settings: str) -> dict[str, object]:
    """The browser is already open."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    start = time.perf_counter()
    with serving(folder / "home", **settings) as server:
        page.goto(f"{server.url}/score")
        page.wait_for_function(BARS)
        seconds, megabytes = time.perf_counter() - start, server_process().memory_info().rss / 1e6
        page.evaluate(START_CLOCK)
        dashboard = Dashboard(page, server)
        edits = [rescore_ms(dashboard.settle().page, AMOUNTS[number % 2]) for number in range(EDITS)]
    page.close()
    return {
        "to a waterfall, s": seconds,
        "MB": megabytes,
        "median edit, ms": statistics.median(edits),
        "slowest edit, ms": max(edits),
    }


def start(browser: Browser, folder: Path) -> None:
    rows = [
        {"mode": mode, "start": kind} | first_visit(browser, folder, **settings)
        for mode, settings in {"local": {}, "demo": public_demo(folder)}.items()
        for kind in ("first ever", "later")
    ]
    show("From process start to a first explanation, and from an edit to its new waterfall", rows)


def switch_ms(app: Dashboard, title: str) -> float:
    before = app.main.locator("h1").first.text_content()
    app.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    milliseconds = app.page.wait_for_function(DRAWN, arg=before).json_value()
    app.settle()
    return milliseconds


def pages(browser: Browser, folder: Path) -> None:
    with serving(folder / "home") as server:
        app = window(browser, server).open()
        app.page.evaluate(START_CLOCK)
        time.sleep(READING_SECONDS)
        links = app.page.get_by_test_id("stSidebarNavLink").all_inner_texts()
        home, *others = (link.splitlines()[-1] for link in links)
        first, second = ({title: switch_ms(app, title) for title in [*others, home]} for _ in range(2))
    app.page.close()
    rows = [{"page": title, "first visit, ms": first[title], "again, ms": second[title]} for title in first]
    show(f"From a click to the page fully drawn, on a new workspace after {READING_SECONDS} s on Home", rows)


def visitors(browser: Browser, folder: Path) -> None:
    """Every visitor begins each step before any is waited for. Their files have one name and other rows."""
    sizes = [1111 + 101 * number for number in range(VISITORS)]
    with serving(folder / "home", **public_demo(folder)) as server, peak_megabytes() as peak:
        apps, began, errors = [window(browser, server) for _ in sizes], time.perf_counter(), []

        def together(step: Callable[[Dashboard, int], object], shown: str | re.Pattern[str]) -> None:
            for app, size in zip(apps, sizes, strict=True):
                step(app, size)
            for app in apps:
                app.main.get_by_text(shown).first.wait_for()
                errors.extend(app.settle().errors())

        def follow(title: str) -> Callable[[Dashboard, int], object]:
            return lambda app, _: (
                app.page.get_by_test_id("stSidebarNav").get_by_text(title, exact=True).click()
            )

        def upload(app: Dashboard, size: int) -> None:
            rows = "".join(f"{size + row},{int(row % 50 == 0)}\n" for row in range(size))
            file = {"name": "same.csv", "mimeType": "text/csv", "buffer": f"amount,fraud\n{rows}".encode()}
            app.main.locator("input[type=file]").first.set_input_files(file)

        together(lambda app, _: app.page.goto(f"{server.url}/score", wait_until="commit"), "chance of fraud")
        together(follow("Report"), "section 7(1)")
        together(follow("Queue"), "Take next")
        together(follow("Batch"), "Score a sample")
        together(lambda app, _: app.main.get_by_text("Score a sample").click(), "Riskiest rows")
        together(follow("Data"), "A file that you import")
        together(upload, IMPORTED)
        together(lambda app, _: app.page.reload(wait_until="commit"), IMPORTED)
        seen = [[size for size in sizes if f"{size:,}" in app.main.inner_text()] for app in apps]
        row = {
            "visitors": VISITORS,
            "errors": len(errors),
            "saw their own file and no other": sum(
                own == [size] for own, size in zip(seen, sizes, strict=True)
            ),
            "seconds": time.perf_counter() - began,
            "peak MB, all processes": peak[0],
        }
    for app in apps:
        app.page.close()
    show("Visitors to the demo who score, report, open the queue, score a file, import and reload", [row])


def cloud(browser: Browser, folder: Path) -> None:
    """The search models are loaded too, since a busy demo soon has them."""
    with (
        serving(folder / "home", by_streamlit=True, **public_demo(folder)) as server,
        peak_megabytes() as peak,
    ):
        trainer, reader = window(browser, server).open("gan"), window(browser, server).open("regulations")
        reader.click("When is a CTR due?").main.get_by_text("section 7(3)").first.wait_for()
        trainer.control("Start").click()
        trainer.main.get_by_text("Finish now and keep the best").wait_for()
        assert reader.go("Report").sees("section 7(1)").download("PDF").startswith(b"%PDF")
        reader.go("Queue").sees("Take next")
        trainer.main.get_by_text("Kept epoch").first.wait_for()
        row = {"errors": len(trainer.errors() + reader.errors()), "peak MB, all processes": peak[0]}
    show("One visitor trains the GAN while another searches and opens a report", [row])


def main() -> None:
    parts = {part.__name__: part for part in (start, pages, visitors, cloud)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(playwright))
        for name in sys.argv[1:] or parts:
            with tempfile.TemporaryDirectory() as folder:
                parts[name](browser, Path(folder))


if __name__ == "__main__":
    main()
