"""A real server and a real Chromium. Most tests need only the `app` fixture."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect, sync_playwright

from trustguard.shipped import APP

PATIENCE_MS = 60_000
CHROMIUMS = ("chromium", "chromium-browser", "google-chrome")
# Streamlit shows nothing between sending a click and the start of its run, so the socket is watched too.
# The server sends no reply to a click in a fragment that has gone, which is why the wait for one is limited.
WATCH_SOCKET = """{
    const send = WebSocket.prototype.send, watched = new WeakSet();
    WebSocket.prototype.send = function (data) {
        if (!watched.has(this)) {
            this.addEventListener('message', () => { window.askedAt = window.restingSince = null; });
        }
        watched.add(this);
        window.askedAt = performance.now();
        send.call(this, data);
    };
}"""
AT_REST = """() => {
    const idle = document.querySelector('.stApp[data-test-script-state=notRunning] .stElementContainer')
        && !document.querySelector('[data-testid=stSkeleton], [data-testid=stAppSkeleton]')
        && !(window.askedAt && performance.now() - window.askedAt < 5000);
    window.restingSince = idle ? window.restingSince ?? performance.now() : null;
    return idle && performance.now() - window.restingSince > 150;
}"""

expect.set_options(timeout=PATIENCE_MS)


@dataclass(frozen=True)
class Server:
    url: str
    home: Path


class Dashboard:
    """One visitor. Each step waits for the page to come to rest, and fails if it shows a traceback."""

    def __init__(self, page, server):
        self.page, self.server = page, server
        self.main = page.get_by_test_id("stMain")
        page.add_init_script(WATCH_SOCKET)

    def settle(self):
        self.page.evaluate("window.restingSince = null")
        self.page.wait_for_function(AT_REST, polling=30)
        assert self.page.get_by_test_id("stException").all_inner_texts() == []
        return self

    def open(self, path=""):
        """Load an address, which starts a new session as a reload does."""
        self.page.goto(f"{self.server.url}/{path}")
        return self.settle()

    def go(self, title):
        """Follow the navigation, which keeps the session."""
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
        return self.settle()

    def control(self, text):
        return self.page.locator("button:visible, a:visible").filter(has=self._exactly(text)).last

    def click(self, text):
        self.control(text).click()
        return self.settle()

    def pause(self):
        """Read for a moment. A click in the same place any sooner would be dropped as a double click."""
        self.page.wait_for_timeout(750)
        return self

    def quick_click(self, text, *, again_after_ms=None):
        """A 20 ms click that waits for nothing. A second one lands on whatever is in its place by then."""
        control = self.control(text) if isinstance(text, str) else text
        control.scroll_into_view_if_needed()
        box, mouse = control.bounding_box(), self.page.mouse
        place = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        mouse.click(*place, delay=20)
        if again_after_ms:
            self.page.wait_for_timeout(again_after_ms - 20)
            mouse.click(*place, delay=20)
        return self.settle()

    def type(self, label, text):
        """Leave the cursor in the field, and press no Enter."""
        self.page.get_by_label(label, exact=True).locator("visible=true").last.fill(str(text))
        return self

    def tab(self, name):
        self.main.get_by_role("tab", name=name).click()
        return self.settle()

    def reload(self):
        self.page.reload()
        return self.settle()

    def back(self):
        self.page.go_back()
        return self.settle()

    def subject(self, name):
        return parse_qs(urlsplit(self.page.url).query).get(name, [None])[0]

    def take_next(self):
        """The case's number. The page can seem at rest between the click and the change of address."""
        before = self.subject("case")
        self.control("Take next").click()
        expect(self.page).to_have_url(re.compile(rf"[?&]case=(?!{before}\b)\d+"))
        return self.settle().subject("case")

    def value(self, label):
        return self.page.get_by_label(label, exact=True).locator("visible=true").last.input_value()

    def use_own_workspace(self):
        return self.click("My data")

    def fill(self, label, value):
        field = self.main.get_by_label(label, exact=True)
        field.fill(str(value))
        field.press("Enter")
        return self.settle()

    def choose(self, label, option):
        field = self.page.get_by_test_id("stSelectbox").filter(has=self._exactly(label)).locator("input")
        field.click()
        try:
            self.page.get_by_role("option").first.wait_for(timeout=3000)
        except PlaywrightTimeout:  # At the window's edge a click scrolls the page, which closes the list.
            field.evaluate("field => (field.blur(), field.scrollIntoView({block: 'center'}))")
            self.settle()
            field.click()
        self.page.get_by_role("option", name=option).first.click()
        return self.settle()

    def upload(self, path):
        with self.page.expect_response(lambda response: response.request.method == "PUT"):
            self.main.locator("input[type=file]").first.set_input_files(path)
        return self.settle()

    def download(self, text):
        with self.page.expect_download() as started:
            self.quick_click(text)
        self.settle()
        return started.value.path().read_bytes()

    def sees(self, text):
        """Wait for text, or a compiled pattern, to appear."""
        expect(self.main).to_contain_text(text, use_inner_text=True)
        return self.settle()

    def errors(self):
        return self.main.get_by_test_id("stAlertContentError").all_inner_texts()

    def _exactly(self, text):
        return self.page.get_by_text(text, exact=True)


@contextmanager
def serving(home, *, by_streamlit=False, port=0, **environment):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(("127.0.0.1", port or 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "trustguard", "app", "--port", str(port), "--no-browser"]
    if by_streamlit:
        command[2:] = ["streamlit", "run", str(APP), f"--server.port={port}", "--server.headless=true"]
    variables = (
        os.environ
        | {"TRUSTGUARD_HOME": str(home), "XDG_STATE_HOME": str(home.parent / "state")}
        | environment
    )
    process = psutil.Popen(command, env=variables, cwd=home.parent, stdout=subprocess.DEVNULL)
    try:
        while not _answers(port):
            assert process.poll() is None, "the server ended as it started"
            time.sleep(0.05)
        yield Server(f"http://127.0.0.1:{port}", home)
    finally:
        for started in [*process.children(recursive=True), process]:
            started.kill()
        process.wait()


def find_chromium(playwright):
    return next(filter(None, map(shutil.which, CHROMIUMS)), playwright.chromium.executable_path)


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        found = find_chromium(playwright)
        if not Path(found).exists():
            reason = "no Chromium: put one on PATH, or run `python -m playwright install chromium`"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server") / "home") as running:
        yield running


@pytest.fixture
def visitor(browser):
    """Opens a window on a server. Options go to Playwright's `new_context`, such as color_scheme="dark"."""
    with ExitStack() as windows:

        def window(server, **options):
            context = browser.new_context(viewport={"width": 1366, "height": 768}, **options)
            windows.enter_context(context).set_default_timeout(PATIENCE_MS)
            return Dashboard(context.new_page(), server)

        yield window


@pytest.fixture
def app(visitor, server):
    """A visitor to the server that all tests share, starting in the demo. Leave its live model as it is."""
    (server.home / "open-at-start").unlink(missing_ok=True)
    return visitor(server)


@pytest.fixture
def fresh_app(visitor, home):
    """A visitor to a server that has just started on this test's own `home`."""
    with serving(home) as running:
        yield visitor(running)


@pytest.fixture(scope="session")
def serve():
    """`with serve(home, NAME="value") as server:` for a server with settings of its own."""
    return serving
