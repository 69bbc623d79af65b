"""A SIM-swap complaint, its papers and its STR, as an analyst and a compliance officer work them."""

import pypdfium2 as pdfium
import pytest

pytestmark = pytest.mark.slow


def text_of(pdf):
    return " ".join(page.get_textpage().get_text_range() for page in pdfium.PdfDocument(pdf))


def test_from_the_complaint_to_the_filed_str(app, tmp_path):
    number = app.open("queue").take_next()
    app.click("Dispute").choose("Complaint of", "SIM swap").type("Complaint number", "C-17")
    app.quick_click("Start the clock", again_after_ms=150).sees("desk setting of 15 minutes")
    app.page.get_by_test_id("stMultiSelect").locator("input").click()
    app.page.get_by_role("option", name="Mobile app").click()
    app.page.keyboard.press("Escape")
    app.settle().type("Dispute with the receiving bank: reference", "FTDH-9").type("Refunded", 500)
    app.quick_click("Save the complaint").sees("Done in time")
    assert app.reload().value("Dispute with the receiving bank: reference") == "FTDH-9"
    assert "due in" in app.main.inner_text() and app.errors() == []

    slip = tmp_path / "**slip** [a](b).txt"
    slip.write_text("The customer's letter")
    app.tab("Papers").upload(slip).sees(slip.name).upload(slip).sees("not added again: 1 file")
    assert app.download("Download") == slip.read_bytes()

    app.click("Recommend an STR").type("Grounds for suspicion", "Passed straight on").click("Recommend")
    pdf = app.download("Case file")
    file = text_of(pdf)
    assert "FTDH-9" in file and slip.name in file and "Passed straight on" not in file

    app.click("STR draft").sees(f"STR on case {number}")
    drafted = app.value("Narrative")
    assert "Passed straight on" in drafted and "C-17" in drafted
    app.type("Narrative", f"{drafted} Added.").quick_click("Save the narrative").sees("Edited by an officer")
    assert app.reload().value("Narrative") == f"{drafted} Added."
    app.click("Review the STR").type("Your view", "Agreed")
    app.click("Approve").sees("STR approved")
    app.click("Record the filing").type("FMU reference", "FMU-1").quick_click("Record", again_after_ms=150)
    pdf = app.sees("STR filed").download("PDF")
    assert "Added." in text_of(pdf)
    assert b"FMU-1" in app.click("All STRs").download("Export")
    app.back().sees(f"STR on case {number}")


def test_an_admin_confirms_a_holiday_and_sets_the_time_zone(fresh_app):
    app = fresh_app.open("queue?workspace=own").click("Settings")
    for label, typed in (("Time zone of complaints", "Karachi"), ("Add Pakistan's", "Pakistan Day")):
        app.page.get_by_role("combobox", name=label).fill(typed)
        app.page.get_by_role("option", name=typed).first.click()
    app.page.get_by_text("Business days", exact=True).click()
    app.click("Save").click("Settings")
    assert app.value("Holidays, one a line").endswith("-03-23")
    assert "Asia/Karachi" in app.page.get_by_role("combobox", name="Time zone of complaints").input_value()
