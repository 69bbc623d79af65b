import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.unattended.receivers import eventually, receiving

pytestmark = pytest.mark.slow


def test_an_admin_switches_a_webhook_on_and_the_owner_imports_a_query(
    visitor, serve, home, traffic, tmp_path
):
    with receiving() as switch, serve(home, no_proxy="127.0.0.1") as server:
        app = visitor(server).open("admin")
        app.type("Channel name", "Switch").type("Channel address", f"{switch.url}?key=hunter2")
        app.quick_click("Switch on", again_after_ms=150).sees("Copy the signing secret now")
        secret = re.search(r"whsec_\S+", app.main.inner_text())[0]
        assert app.errors() == [] and app.value("Channel address") == ""
        app.click("Send a test")
        eventually(lambda: switch.calls)
        ((_, headers, body),) = switch.calls
        assert Webhook(secret).verify(body, headers)["type"] == "test"

        switch.answer = 503
        app.reload().click("Send a test").sees("The server answered 503.")
        assert not re.search("whsec_|hunter2", app.page.content())
        app.click("Switch off").click("Switch it off")
        assert "Send a test" not in app.main.inner_text()

        with closing(sqlite3.connect(tmp_path / "core.db")) as core:
            traffic.head(2_000).to_pandas().to_sql("payments", core, index=False)
        app.go("Data").click("From SQL").type("Database address", f"sqlite:///{tmp_path}/core.db")
        app.type("Query", "SELECT * FROM missing").click("Run and import")
        expect(app.page.get_by_role("dialog")).to_contain_text("no such table: missing")
        app.type("Query", "SELECT * FROM payments").click("Run and import").sees("2,000")
        assert app.value("Dataset") == "Query of core"
