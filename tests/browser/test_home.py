"""The demo as a new user meets it."""

import re
import shutil

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_home_is_the_days_work_and_both_guided_paths_reach_their_ends(bank_demo, home, serve, visitor):
    with serve(home) as server:
        app = visitor(server).open().sees("Open cases").sees("No need to retrain")
        cases, due = re.search(r"Open cases\s+(\d+).*?(\d+) dispute", app.main.inner_text(), re.S).groups()
        app.click("Open cases").sees(re.compile(rf"Open\s+{cases}\b")).back().click("Due")
        assert app.sees(re.compile(rf"Due\s+{due}\b")).subject("view") == "Due"
        assert app.back().click("Model health").subject("product") == "Simulated bank"

        app.go("Home").quick_click("Follow a SIM-swap", again_after_ms=150).sees("1 of 5")
        app.pause().quick_click("Next", again_after_ms=150).sees("2 of 5").sees("password was reset")
        app.pause().click("Next").sees("3 of 5")
        expect(app.main.locator(".tg-waterfall")).to_be_in_viewport()
        app.pause().click("Next").sees("A suspected ring").pause().click("Next").sees("Duties that apply")
        app.reload().sees("5 of 5").back().sees("4 of 5").go("Rules").click("Return to this step")
        app.sees("A suspected ring").pause().click("End the tour")
        assert " of 5" not in app.reload().main.inner_text()

        app.go("Home").click("Watch a model and a GAN learn")
        for shown in ("Frauds", "Trained v2", "Replay epoch"):
            app.sees(shown).pause().click("Next")
        app.sees("Against SMOTE").pause().click("Finish")
        app.sees("Open cases").use_own_workspace().sees("Next: import transactions")


def test_a_visitor_is_told_that_their_sandbox_expired_but_not_when_they_start_again(home, serve, visitor):
    sandboxes, told = home.with_name("sandboxes"), "earlier sandbox has expired"

    def expire():
        (sandbox,) = sandboxes.glob("visitor-*")
        shutil.rmtree(sandbox.rename(sandbox.with_name("expired")), ignore_errors=True)

    with serve(home, TRUSTGUARD_DEMO="1", TRUSTGUARD_SANDBOXES=str(sandboxes)) as server:
        app = visitor(server).open("queue").sees("Take next")
        assert told not in app.reload().sees("Take next").main.inner_text()
        expire()
        assert told not in app.go("Score").sees(told).click("Dismiss").main.inner_text()
        expire()
        app.reload().sees(told).click("Start again").click("Delete it and start again")
        assert told not in app.sees("Demo workspace").main.inner_text()
