import csv
import io

import pytest

from trustguard.desk.queue import Search
from trustguard.services.context import OWNER, Context
from trustguard.services.desk import cases
from trustguard.services.desk.queue import find_cases
from trustguard.workspace import audit
from trustguard.workspace.folder import demo_workspace, open_workspace

pytestmark = pytest.mark.slow


def search(app, text):
    box = app.page.get_by_label("Search anyone", exact=True)
    box.fill(text)
    box.press("Enter")
    return app


def test_from_a_payee_to_its_profile_its_case_and_back(app):
    app.open("queue")
    context = Context(OWNER, demo_workspace(open_workspace(app.server.home)))
    case = find_cases(context, Search()).cases[0]
    payee = cases.open_file(context, case.number).alerts[0].counterparty

    search(app, f" {payee.lower()} ").sees("Settled in").sees(payee)
    assert payee not in app.page.url and app.value("Search anyone") == ""
    rows = list(csv.DictReader(io.StringIO(app.download("Export").decode("utf-8-sig"))))
    assert any(row["counterparty"] == case.account and row["money_in"] for row in rows)
    app.tab("Cases").sees("payee")
    logged = [entry.action for entry in audit.latest(context.workspace, 3)]
    assert logged == ["statement exported", "profile viewed", "searched"]

    app.page.evaluate("window.sameLoad = true")
    app.click(case.title).sees("Risk report").tab("Details").sees("The transaction, as it came")
    app.tab("Statement").sees("In this case")
    assert app.subject("case") == str(case.number) and app.page.evaluate("window.sameLoad")
    search(app, "nobody at all").sees("Nothing in this workspace matches").reload().sees("“nobody at all”")
    search(app, f"case {case.number}").sees("Risk report")
    app.back().sees("Nothing in this workspace matches")
    app.open("profile?workspace=demo&entity=cut").sees("This link is incomplete")
