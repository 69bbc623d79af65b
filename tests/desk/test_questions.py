"""Questions about a case."""

import json
from datetime import date

import pytest

from tests.reports.test_answers import sentences
from tests.reports.test_llm import server  # noqa: F401
from trustguard.reports.answers.topics import topic_of
from trustguard.services.context import Clearance, NotAllowed
from trustguard.services.desk import cases, disputes, strs
from trustguard.services.desk.questions import ask_about_case
from trustguard.services.desk.queue import desk_policy


@pytest.fixture
def database():
    return "sqlite"


@pytest.mark.parametrize(
    ("question", "topic"),
    [
        ("By when do we have to respond?", "clocks"),
        ("Have we missed any deadline?", "clocks"),
        ("Does this need a suspicious transaction report?", "str"),
        ("Why did this alert fire?", "reasons"),
        ("What do I do now?", "steps"),
        ("Who owns this case?", "summary"),
        ("Did we refund her yet?", "complaint"),
        ("Which account received the funds?", "transactions"),
        ("Who is the account holder?", "customer"),
        ("Show me the notes", "notes"),
        ("Is any file attached?", "attachments"),
        ("When may an investigator attach property?", "library"),
        ("How many years are account records kept?", "library"),
        ("What is the punishment for tipping off?", "library"),
        ("What is a politically exposed person?", "library"),
    ],
)
def test_a_question_goes_to_the_part_of_the_record_that_answers_it(question, topic):
    assert topic_of(question) == topic


@pytest.mark.slow
def test_a_case_answers_from_its_record_and_keeps_its_str_on_this_machine(desk, server, command):  # noqa: F811
    desk.score()
    context, case = desk.context, desk.cases()[0]

    def ask(question, **options):
        return ask_about_case(context, case.number, question, **options)

    assert ask("When is our answer due?").text.startswith("No dispute is recorded")
    assert ask("Must we file an STR here?").text.startswith("No STR has been recommended")
    case = disputes.record_dispute(context, case, date.today())
    due = next(d for d in cases.open_file(context, case.number).deadlines if d.provision == "section 36(2)")
    code, printed = command("regulations", "ask", "when is our answer due?", "--case", case.number, "--json")
    found = json.loads(printed.splitlines()[0])
    assert code == 0 and f"in writing by {desk_policy(context).shown(due.on)}" in found["answer"]
    assert [each["provision"] for each in found["citations"]] == ["section 36(2)"]
    for question in ("Why was it flagged?", "Summarise it", "What next?", "What have we found?"):
        assert ask(question).facts and case.account not in ask(question).text
    assert ask("Any attachments?").text == "Nothing is attached."
    assert desk.alerts(case)[0].counterparty in ask("Where did the money go?").text
    cases.add_note(context, case.number, "...")
    assert ask("What do the notes say?").text.endswith(": ...")
    assert ask("What is the FTDH deadline?").text == ""

    case = strs.recommend_str(context, case, "Mehwish is a mule")
    answer = ask("Must we file an STR here?", llm=True)
    assert "in this case" in answer.facts[0] and "No STR" not in answer.text and "Mehwish" not in answer.text
    assert server.requests == [] and "leaves this machine" in answer.notices[0]

    server.body = sentences((1, "The result is owed in writing within ten business days."))
    answer = ask("When is our answer due?", llm=True)
    assert answer.text.startswith(answer.facts[0]) and answer.text.endswith("within ten business days.")
    sent = server.requests[0]["messages"][1]["content"].lower()
    assert "customer disputes" in sent
    assert [word for word in ("suspici", "mehwish", case.account[-4:], "owner") if word in sent] == []

    def as_analyst():
        return ask_about_case(desk.person("analyst"), case.number, "Has an STR been filed?")

    if case.awaits_approval:
        case = strs.review_str(context, case, "Agreed", approve=True)
    before = as_analyst()
    strs.record_filing(context, strs.recommendation(context, case), date.today(), "FMU-77")
    assert "recorded as filed on" in ask("Has an STR been filed?").text and as_analyst() == before

    with pytest.raises(NotAllowed):
        ask_about_case(desk.person("nobody", Clearance.NONE), case.number, "Has an STR been filed?")
    assert command("regulations", "ask", "What next?", "--case", 99_999)[0] == 2
