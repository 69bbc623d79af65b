from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trustguard.data.display import money
from trustguard.reports.checker import check
from trustguard.reports.figures import figures_in
from trustguard.reports.results import Citation, Claim, ReportText
from trustguard.retrieval.provisions import Provision

TEXT = "(2) A bank shall answer within ten Business Days, or pay [five] hundred thousand rupees (section 9)."
PLACE = {"document": "act.pdf", "title": "Act", "edition": "2020", "provision": "section 4(2)", "page": 3}
PROVISION = Provision(**PLACE, key="", short_title="Act", heading="", text=TEXT, official=True)
CITATION = Citation(**PLACE, number=1, place="section 4(2), p. 3", official=True, quote=TEXT)
FACTS = "PKR 41,000; 93.0%; 7,250; the last payment was 3 days earlier"


def checked(text="A duty.", *, citation=CITATION, provision=PROVISION, number=1):
    draft = ReportText(summary="", duties=(Claim(text, number),), citations=(citation,))
    return check(draft, [provision], FACTS)


@pytest.mark.parametrize(
    "text",
    [
        "Answer within 10 working days.",
        "The penalty is Rs 500,000, or Rs. 5 lakh.",
        "The transfer of Rs 41,000, scored at 93%, must be answered.",
        "Section 4(2) says “shall answer within ten Business Days”, and refers to section 9.",
        "It is the bank's duty, and one that the customer's letter starts.",
    ],
)
def test_what_the_provision_or_the_facts_bear_out_is_kept(text):
    draft, dropped = checked(text)
    assert (len(draft.duties), dropped) == (1, ())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Answer within seven business days.", "figure"),
        ("Answer within ten days.", "figure"),
        ("Keep it for ten years.", "figure"),
        ("Answer within a week.", "figure"),
        ("Answer within 3 days.", "figure"),
        ("Answer in 48hrs.", "figure"),
        ("Report anything above Rs 2 million.", "figure"),
        ("Report anything above 2,000,000.", "figure"),
        ("The transfer was of $41,000.", "figure"),
        ("The balance was PKR 7,250.", "figure"),
        ("Refund fifty per cent.", "figure"),
        ("It says “shall answer at once”.", "quotation"),
        ("It says 'shall never answer'.", "quotation"),
        ('It says "shall answer at once', "quotation"),
        ("See section 4(3).", "provision"),
        ("See Regulation 4, para 2 and s. 77.", "provision"),
        ("The bank violated the Act.", "law was broken"),
    ],
)
def test_what_they_do_not_is_dropped_and_counted(text, reason):
    draft, [dropped] = checked(text)
    assert draft.duties == ()
    assert reason in dropped.reason


@pytest.mark.parametrize(
    "change",
    [{"page": 4}, {"provision": "section 5"}, {"document": "other.pdf"}, {"quote": "A bank may answer"}],
)
def test_a_false_citation_takes_its_duty_with_it(change):
    draft, dropped = checked(citation=replace(CITATION, **change))
    assert (draft.citations, draft.duties) == ((), ())
    assert [item.part for item in dropped] == ["citation", "duty"]


@pytest.mark.parametrize("number", [None, 2])
def test_a_duty_needs_a_citation(number):
    assert checked(number=number)[0].duties == ()


def test_a_summary_cannot_be_quoted():
    citation, summary = replace(CITATION, official=False, quote=""), replace(PROVISION, official=False)
    assert checked("It says “A bank shall”.", citation=citation, provision=summary)[0].duties == ()


def test_only_the_false_sentence_of_a_summary_is_dropped():
    draft, dropped = check(ReportText(summary="Rs. 41,000 left. File in 7 days. Look into it."), [], FACTS)
    assert (draft.summary, len(dropped)) == ("Rs. 41,000 left. Look into it.", 1)


@given(st.integers(1, 10**12), st.sampled_from(["PKR", "USD", None]))
def test_any_amount_that_a_report_prints_is_read_back(cents, currency):
    [figure] = figures_in(f"A payment of {money(cents / 100, currency)} is low risk.")
    assert (figure.value * 100, figure.unit) == (cents, currency or "")
