import pytest
from playwright.sync_api import expect
from reportlab.pdfgen.canvas import Canvas

pytestmark = pytest.mark.slow


def circular(path, minutes):
    canvas = Canvas(str(path))
    canvas.drawString(72, 700, "Quayside Fraud Circular")
    canvas.drawString(72, 660, "1. Replacement cards travel by bonded courier.")
    canvas.drawString(
        72, 630, f"2. The night desk telephones the *customer* within {minutes} minutes of an alert."
    )
    canvas.save()
    return path


def test_search_add_see_on_the_page_replace_and_remove(fresh_app, tmp_path):
    app, question = fresh_app, "When does the night desk telephone the customer?"
    app.open("regulations").click("When is a CTR due?").sees("section 7(3), p. 15").sees(
        "Model-written summary"
    )
    app.fill("Question", "mango pickle recipe").sees("Nothing in the library answers")
    app.fill("Question", "FTDH deadline").sees("BPRD Circular 04 of 2023 is not in the library")
    app.sees("Nothing in the library answers")

    (tmp_path / "broken.pdf").write_bytes(b"%PDF-1.4 cut short")
    app.main.get_by_role("tab", name="Documents").click()
    app.settle().upload(tmp_path / "broken.pdf").sees("broken.pdf is damaged")
    app.upload(circular(tmp_path / "circular.pdf", 20)).sees("Added circular.pdf")
    app.upload(circular(tmp_path / "circular.pdf", 45)).sees("Replaced circular.pdf")
    (other := tmp_path / "other").mkdir()
    canvas = Canvas(str(other / "circular.pdf"))
    canvas.drawString(72, 700, "Quayside Leave Circular")
    canvas.drawString(72, 660, "1. Tellers get twenty days of leave a year.")
    canvas.save()
    app.upload(other / "circular.pdf").sees("A different document is already called circular.pdf")
    app.click("Cancel")
    expect(app.main).not_to_contain_text("Leave Circular")

    app.main.get_by_role("tab", name="Search").click()
    app.settle().fill("Question", question).sees("para 2, p. 1").sees("the *customer* within 45 minutes")
    expect(app.main.get_by_test_id("stImage")).to_contain_text("Page 1")

    app.main.get_by_role("tab", name="Documents").click()
    app.settle().click("Remove").click("Remove it").sees("Removed circular.pdf")
    app.main.get_by_role("tab", name="Search").click()
    expect(app.settle().main.get_by_label("Question", exact=True)).to_have_value(question)
    expect(app.main).not_to_contain_text("45 minutes")
