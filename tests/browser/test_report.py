import json

from playwright.sync_api import expect


def test_from_a_score_and_its_waterfall_to_a_cited_report(app):
    app.open("score")
    expect(app.main.locator(".js-plotly-plot .waterfalllayer")).to_be_visible()
    chance = app.main.locator(".tg-chance").inner_text()

    app.go("Report").sees("section 7(1), p. 15").sees("Model-written summary").sees("Internal.")
    assert app.main.locator(".tg-chance").inner_text() == chance
    assert "section 36(2)" not in app.main.inner_text()

    app.click("Customer disputes the transaction").sees("Within ten business days")
    citations = json.loads(app.download("JSON"))["citations"]
    assert {"section 36(2)", "section 7(1)"} <= {citation["provision"] for citation in citations}
    assert app.download("PDF").startswith(b"%PDF")

    app.go("Score").fill("Amount (PKR)", 12).go("Report").sees("PKR 12").sees("section 36(2)")
    app.go("Score").click("Ordinary").go("Report").sees("Low risk")
    assert "section 36(2)" not in app.main.inner_text()


def test_a_situation_told_in_words(app):
    app.open("report").click("A situation").sees("describe the situation")
    note = app.main.get_by_label("Note", exact=True)
    note.fill("Not a PEP, but <b>her</b> card 4111111111111234 was stolen.")
    note.press("Control+Enter")
    app.sees("Regulation O-2, p. 21").sees("<b>her</b> card •••• 1234")
    assert "Regulation 5" not in app.main.inner_text()
