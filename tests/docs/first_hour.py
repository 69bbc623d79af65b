"""Follows docs/first-hour.md in Chromium. `python -m tests.docs.first_hour` retakes its screenshots."""

import io
import re
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.browser.conftest import PATIENCE_MS, Dashboard, find_chromium, serving
from tests.docs.manual import BLOCKS
from tests.docs.terminal import shell
from trustguard.shipped import ROOT

EXPORT_BLOCK = ("first-hour.md", "1. Get an export", "sh")
IMAGES = ROOT / "docs" / "images"
WINDOW = {"width": 1280, "height": 1300}


def follow_walkthrough(app, images):
    """Writes the export into the current folder, and the screenshots into `images`."""
    (export,) = (block for block in BLOCKS if block.place == EXPORT_BLOCK)
    with shell(export.text) as bash:
        assert bash.wait() == 0
    app.page.set_viewport_size(WINDOW)

    app.open().click("My data").go("Data").upload("past.csv").sees("Fraud rate by type")
    photograph(app, images / "data.png", height=660)
    side_tables = app.tab("Side tables").main.locator("input[type=file]").last
    side_tables.set_input_files(["bank-customers.csv", "bank-events.csv"])
    app.sees("find their row").sees("have an earlier event")

    app.click("Train a model on it").click("Start training").sees("Trained v1")
    app.sees("Frauds caught").sees("Alerts that were fraud")
    photograph(app, images / "train.png", height=452)
    app.click("Compare and promote").click("Promote").sees("Live")

    app.go("Batch").upload("new.csv").sees("in the queue").go("Queue")
    photograph(app, images / "queue.png", height=460)

    app.click("Take next").sees("SIM change").sees("A beneficiary was added 1 minute earlier").sees(
        "Linked to a ring"
    )
    photograph(app, images / "case.png", height=806, with_sidebar=True)

    app.tab("Network").sees("A suspected ring")
    photograph(app, images / "ring.png", height=580, start=app.main.get_by_role("tablist"))
    app.click("Block the ring").quick_click(app.page.get_by_role("button", name=re.compile(r"^Block \d+$")))
    app.page.keyboard.press("Escape")

    app.tab("Risk report").sees("Duties that apply").sees("Model-written summary")
    photograph(app, images / "report.png", height=764, start=app.main.get_by_role("tablist"))

    app.click("Close").page.get_by_test_id("stRadio").get_by_text("Fraud", exact=True).click()
    app.type("Reason", "The customer denies the payment").click("Close the case").sees("Closed: Fraud")
    app.go("Train").click("Use transaction history").sees("analyst's decision")


def photograph(app, path, *, height, start=None, with_sidebar=False):
    """Saves a strip of the window, from its top or from `start`. It has 256 colours, to keep it small."""
    app.page.mouse.move(0, 0)
    app.page.wait_for_timeout(1000)  # Charts and tables are drawn after the page has come to rest.
    left = 0 if with_sidebar else app.main.bounding_box()["x"]
    top = start.first.bounding_box()["y"] if start else 0
    strip = {"x": left, "y": top, "width": WINDOW["width"] - left, "height": height}
    picture = app.page.screenshot(clip=strip, style="[data-testid=stToast] {display: none}")
    with Image.open(io.BytesIO(picture)) as image:
        image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        serving(Path(folder) / "home") as server,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=find_chromium(playwright)).new_page()
        page.set_default_timeout(PATIENCE_MS)
        follow_walkthrough(Dashboard(page, server), IMAGES)
