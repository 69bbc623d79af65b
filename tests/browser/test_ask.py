import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_a_follow_up_survives_a_reload_and_back_returns_to_the_question_before(app):
    answer = app.main.locator(".tg-answer")
    app.open("regulations").fill("Question", "What is the fine for money laundering?").sees("Provisions")
    app.fill("Question", "and for a company?").sees("Read as a follow-up: What is the fine for money")
    assert "company" not in app.page.url
    app.reload().sees("Read as a follow-up")
    expect(answer).to_contain_text(re.compile("(100|hundred) million"))
    app.fill("Question", "When is a CTR due?").sees("seven working days")
    expect(app.main).not_to_contain_text("Read as a follow-up")
    assert app.back().sees("Read as a follow-up").value("Question") == "and for a company?"
    app.click("Ask it by itself")
    expect(app.main).not_to_contain_text("Read as a follow-up")


def test_a_case_is_asked_about_and_keeps_its_own_questions(app):
    app.open("case").tab("Ask").click("Why was this flagged?").sees("A score is a reason to look")
    app.fill("Question", "Must we file an STR here?").reload().sees("No amount or score decides that")
    other = int(app.subject("case")) % 2 + 1
    app.open(app.page.url.split("/")[-1].replace(f"case={app.subject('case')}", f"case={other}"))
    assert app.sees("When is our answer due?").value("Question") == ""
