import json

import pytest
from playwright.sync_api import expect


def test_from_a_score_and_its_waterfall_to_a_cited_report(app):
    app.open("score")
    expect(app.main.locator(".tg-waterfall")).to_be_visible()
    chance = app.main.locator(".tg-chance").inner_text()

    app.go("Report").sees("section 7(1), p. 15").sees("Model-written summary").sees("Internal.")
    assert app.main.locator(".tg-chance").inner_text() == chance
    assert "section 36(2)" not in app.main.inner_text()

    app.click("Customer disputes the transaction").sees("Within ten business days")
    citations = json.loads(app.download("JSON"))["citations"]
    assert {"section 36(2)", "section 7(1)"} <= {citation["provision"] for citation in citations}
    assert app.download("PDF").startswith(b"%PDF")

    app.go("Score").fill("Amount (PKR)", 12).go("Report").sees("PKR 12").sees("section 36(2)")
    app.sees("What-if: not a real payment.").sees("(edited from PKR")
    app.go("Score").click("Ordinary").go("Report").sees("Low risk")
    assert "section 36(2)" not in app.main.inner_text() and "What-if" not in app.main.inner_text()


def test_a_situation_told_in_words(app):
    app.open("report").click("A situation").sees("describe the situation")
    note = app.main.get_by_label("Note", exact=True)
    note.fill("Not a PEP, but <b>her</b> card 4111111111111234 was stolen.")
    note.press("Control+Enter")
    app.sees("Regulation O-2, p. 21").sees("<b>her</b> card •••• 1234")
    assert "Regulation 5" not in app.main.inner_text()


@pytest.mark.slow
@pytest.mark.parametrize("page", ["report", "case"])
def test_what_is_read_from_a_note_can_be_confirmed_and_cleared(app, page):
    note = "Her card was stolen. The payee is on the UN sanctions list. Possible SIM swap?"
    if page == "case":
        app.open("queue").click("Take next").type("Note", note).click("Add note").tab("Risk report")
    else:
        app.open("report").click("A situation").type("Note", note).page.keyboard.press("Control+Enter")
    app.sees("Counted. Her card was stolen").sees("Suggested. Possible SIM swap?")
    assert "Freeze the funds" not in app.main.inner_text()

    def toggle(label):
        app.main.get_by_test_id("stCheckbox").get_by_text(label, exact=True).click()
        return app.settle()

    toggle("Sanctions match").sees("Confirmed. The payee").sees("Freeze the funds")
    toggle("Card reported lost or stolen").sees("Cleared. Her card was stolen")
    app.click("Clear").sees("Cleared. Possible SIM swap?")
    app.reload().sees("Cleared. Her card was stolen").sees("Freeze the funds")
    assert "Block the card" not in app.main.inner_text() and app.errors() == []
