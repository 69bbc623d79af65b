"""Blocking from a case, releasing a held payment, keeping the lists and sorting the queue, in the demo."""

import pytest

from trustguard.desk.lists import ListSearch
from trustguard.desk.queue import Search
from trustguard.scoring.verdicts import Recommendation
from trustguard.services.context import OWNER, Context
from trustguard.services.desk.cases import open_file
from trustguard.services.desk.lists import find_entries
from trustguard.services.desk.queue import find_cases

pytestmark = pytest.mark.slow


def test_an_analyst_blocks_releases_and_keeps_the_lists(fresh_app, tmp_path):
    app = fresh_app.open("queue").sees("the worst first")
    demo = Context(OWNER, OWNER.demo_workspace())
    table = app.main.get_by_test_id("stDataFrame").bounding_box()
    app.page.mouse.click(table["x"] + 150, table["y"] + 15)
    app.sees("sorted by “Verdict”")

    case = find_cases(demo, Search(action=Recommendation.HOLD)).cases[-1]
    payee = open_file(demo, case.number).alerts[0].counterparty
    app.open(f"case?workspace=demo&case={case.number}").click("Block or watch")
    app.quick_click(
        app.page.get_by_test_id("stPopoverBody").get_by_role("button", name="Block").first, again_after_ms=150
    )
    app.sees(f"Account {payee}")
    assert [entry.case_number for entry in find_entries(demo, ListSearch(text=payee))[0]] == [case.number]

    app.click("Release").type("Why it may go ahead", "The customer confirmed it.").quick_click(
        "Release the payment"
    )
    assert any(alert.released_at for alert in open_file(demo, case.number).alerts)
    app.click("Audit trail").reload().sees("Entries: 2,")

    (file := tmp_path / "mules.csv").write_text("M100\nM200\n")
    app.go("Rules").tab("Lists").click("Upload a file")
    with app.page.expect_response(lambda response: response.request.method == "PUT"):
        app.page.locator("input[type=file]").set_input_files(file)
    app.settle().choose("Kind", "Account").click("Add to the block list").sees("2 added.")
    app.click("Add").type("Values, one a line", "m100\nM300").type("Reason", "Typed")
    app.quick_click("Add to the block list").sees("1 added, 1 there already.")
    assert app.errors() == []
