from dataclasses import replace
from datetime import date

import pytest

from trustguard.data.schema import Column, Join, JoinedColumn, Kind, Role
from trustguard.errors import InputError
from trustguard.reports import building
from trustguard.reports.formats import report_bytes
from trustguard.reports.limits import CashThreshold, note_over_caps, wallet_level_in
from trustguard.reports.rulebook import circumstances
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.library import Library

THRESHOLD = CashThreshold(2_000_000, date(2026, 1, 1))
POLICY = b"""# Fraud policy

## 1. Claims
1.1 When a customer reports a transaction as unauthorised, the branch shall log it within 30 minutes.
1.2 The fees for statements and cheque books are those in the schedule of charges.

## 2. Accounts
2.1 Reactivating an inoperative account requires a branch visit and the approval of two officers.
2.2 Payments to online gambling or betting sites are prohibited and shall be declined.
2.3 Staff shall take ten consecutive days of leave in each calendar year.
"""


def cited(report):
    return [citation.provision for citation in report.citations]


def found(report):
    return {finding.key for finding in report.findings}


@pytest.mark.parametrize(
    ("cells", "history", "expected"),
    [
        ({}, {}, set()),
        ({"amount": 900_000.0}, {}, {"drain"}),
        ({"amount": 600_000.0}, {}, set()),
        ({"amount": 600_000.0}, {"new_payee": 1.0, "amount_vs_norm": 30.0}, {"drain"}),
        ({"amount": 900_000.0, "type": "CASH_IN", "after": 1_800_000.0}, {}, set()),
        ({"amount": 2_000_000.0, "after": 900_000.0}, {}, set()),
        ({"amount": 900_000.0, "type": "CASH_OUT"}, {"inflow_passed_on": 0.98}, {"cash-out"}),
        ({}, {"inflow_passed_on": 0.95}, {"mule"}),
        ({}, {"senders_week": 12.0, "new_payee": 1.0}, {"mule"}),
        ({"type": "PAYMENT"}, {"senders_week": 120.0, "new_payee": 1.0}, set()),
        ({"amount": 49_000.0}, {"account_count_day": 3.0, "account_amount_day": 146_000.0}, {"structuring"}),
        ({"amount": 49_000.0}, {"account_count_day": 3.0, "account_amount_day": 900.0}, set()),
        ({"amount": 94_000.0}, {"account_count_day": 2.0, "account_amount_day": 410_000.0}, set()),
        ({"type": "POS purchase"}, {"amount_vs_norm": 8.0}, {"card-misuse"}),
    ],
)
def test_a_pattern_is_named_only_where_the_facts_support_it(report_on, explained, cells, history, expected):
    report = report_on(explained(history=history, **cells))
    assert {key for key in found(report) if circumstances()[key].pattern} == expected
    assert {"Regulation 2, para 21(e)", "section 7(1)", "section 34(1)"} <= set(cited(report))
    assert report.dropped == ()


@pytest.mark.parametrize(
    ("event", "hours", "alert", "evidence"),
    [
        ("SIM Change", 7, True, "The SIM was changed 7 hours earlier."),
        ("DEVICE_REGISTERED", 0, True, "A device was registered 0 seconds earlier."),
        ("passwordReset", 30, True, "The password was reset 1 day earlier."),
        ("SIM Change", 7, False, None),
        ("SIM Change", 100, True, None),
        ("SIM Change", None, True, None),
        ("Mobile Login", 1, True, None),
        ("Beneficiary Added", 1, True, None),
    ],
)
def test_an_alert_soon_after_a_change_of_access_is_a_possible_takeover(
    report_on, explained, event, hours, alert, evidence
):
    payment = explained(
        alert=alert, amount=900_000.0, since=hours and hours * 3600.0, history={"inflow_passed_on": 0.95}
    )
    join = Join(
        "events", (("account", "account"),), events=True, columns=(JoinedColumn("since", event=event),)
    )
    report = report_on(replace(payment, schema=replace(payment.schema, joins=(join,))))
    assert {each.key: each.evidence for each in report.findings}.get("access-changed") == evidence
    if evidence:
        assert "drain" in found(report) and "mule" not in found(report)
        assert not any("number already on file" in step.text for step in report.steps)


def test_an_ordinary_payment_gets_no_duties_even_if_it_empties_the_account(report_on, explained):
    report = report_on(explained(alert=False, amount=900_000.0))
    assert (report.findings, report.duties, report.steps, report.citations) == ((), (), (), ())
    assert "raises no alert" in report.summary


@pytest.mark.parametrize(
    ("fact", "provision", "deadline"),
    [
        ("disputed", "section 36(2)", "ten business days"),
        ("sanctions-match", "Regulation 4, para 7(c)", "48 hours"),
        ("large-cash", "section 7(3)", "seven working days"),
        ("suspicion", "section 7(1)", "Promptly"),
        ("card-stolen", "Regulation O-2", ""),
        ("pep", "Regulation 5, para 1(b)", ""),
        ("dormant", "Regulation 2, para 24(c)", ""),
        ("missing-originator", "Regulation 11, para 6", ""),
    ],
)
def test_citations_follow_what_the_analyst_states(report_on, explained, fact, provision, deadline):
    report = report_on(explained(alert=False), facts=[fact])
    [step] = [step for step in report.steps if step.citation and report.cited(step).provision == provision]
    assert deadline in step.deadline
    assert any("freez" in step.text.lower() for step in report.steps) == (fact == "sanctions-match")
    assert ("section 7(1)" in cited(report)) == (fact == "suspicion")


def test_the_customer_is_not_approached_where_that_would_tip_them_off(report_on, explained):
    report = report_on(explained(amount=900_000.0), facts=["checks-would-tip-off"])
    assert "section 7D(2)" in cited(report)
    assert not any(step.text.startswith("Contact the customer") for step in report.steps)


@pytest.mark.parametrize("currency", ["PKR", "USD", "INR", None])
def test_only_rupees_are_held_against_rupee_limits(report_on, explained, currency):
    withdrawal = explained(alert=False, currency=currency, type="CASH_OUT", amount=2_500_000.0, before=9e6)
    report = report_on(withdrawal, wallet_level=0, cash_threshold=THRESHOLD)
    assert found(report) - {"wallet"} == ({"limit-breach", "large-cash"} if currency == "PKR" else set())
    assert any("not compared" in notice for notice in report.notices) == (currency != "PKR")


def test_no_cash_threshold_is_assumed(report_on, explained):
    assert cited(report_on(explained(alert=False, type="CASH_OUT", amount=5e7, before=9e9))) == []


@pytest.mark.parametrize(
    ("note", "over"),
    [
        ("A Level 0 wallet sent Rs 30,000 today.", True),
        ("A Level 1 wallet sent Rs 30,000 today.", False),
        ("A Level 0 wallet sent Rs 30,000 over the month.", False),
        ("A Level 0 wallet's transfer of Rs. 30,000 was declined today.", False),
        ("A Level 0 wallet got a salary of Rs 90,000 today.", True),
        ("A Level 1 wallet got a salary of Rs 90,000 today.", False),
        ("A Level 1 wallet was credited Rs 90,000 by the holder's employer.", False),
        ("A Level 1 wallet paid a hospital Rs 90,000.", False),
        ("A Level 1 wallet got a salary of Rs 250,000.", True),
        ("The holder of a Level 0 wallet has a salary of Rs 90,000.", False),
        ("A Level 0 wallet received Rs 150,000 over the year.", False),
        ("A Level 0 wallet received Rs 250,000 in the last twelve months.", True),
        ("A Level 1 wallet received Rs 900,000 last year.", False),
        ("A Level 0 wallet received Rs 120,000 over three months.", False),
        ("A Level 0 wallet received Rs 150,000 this year and sent Rs 2,000 today.", False),
        ("A Level 0 wallet opened a year ago sent Rs 30,000.", True),
        ("A Level 0 wallet sent Rs 30,000 today. A second transfer was declined.", True),
        ("A Level 0 wallet sent USD 30,000 today.", False),
    ],
)
def test_a_notes_rupees_are_compared_with_the_wallets_level(note, over):
    assert bool(note_over_caps(note, wallet_level_in(note))) == over


def test_a_notes_rupees_break_a_limit_only_if_it_is_about_a_wallet(report_on):
    assert "limit-breach" in found(report_on(note="A Level 0 wallet sent Rs 30,000 today."))
    assert found(report_on(note="Level 1 support says that she sent Rs 90,000 to her son.")) == set()


def test_a_digest_entry_is_never_a_quotation(report_on):
    assert {(c.official, c.quote, bool(c.summary)) for c in report_on(facts=["pep"]).citations} == {
        (False, "", True)
    }


def test_the_official_text_is_quoted_with_its_page_and_edition(report_on, official):
    report = report_on(facts=["large-cash"], library=official)
    [citation] = report.citations
    assert (citation.page, citation.official, citation.summary) == (15, True, "")
    assert "seven working days" in citation.quote
    assert [edition.edition for edition in report.editions] == ["2022-09-02"]


@pytest.fixture(scope="module")
def with_policy():
    return Library([read_document(POLICY, "policy.md")], catalogue=())


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"facts": ["disputed"]}, ["1.1"]),
        ({"facts": ["dormant"]}, ["2.1"]),
        ({"facts": ["pep"]}, []),
        ({"note": "The customer sent Rs 9,000 to a betting website."}, ["2.2"]),
        ({"note": "A routine payment of an electricity bill."}, []),
    ],
)
def test_a_banks_own_policy_is_cited_where_it_applies_and_only_there(report_on, with_policy, case, expected):
    report = report_on(library=with_policy, **case)
    assert cited(report) == expected
    assert all(citation.quote in POLICY.decode() for citation in report.citations)


def test_a_duty_whose_document_is_absent_is_named_not_lost(report_on, with_policy):
    assert any("section 7(3)" in n for n in report_on(facts=["large-cash"], library=with_policy).notices)


def test_another_edition_in_the_library_is_pointed_out(report_on, digest, monkeypatch):
    monkeypatch.setattr(building, "further_passages", lambda *arguments: [])
    newer = replace(read_document(POLICY, "newer.md"), short_title=digest.document("aml-act").short_title)
    *_, notice = report_on(facts=["large-cash"], library=Library([newer])).notices
    assert "2022-09-02" in notice and "newer.md" in notice


def test_a_note_that_was_not_understood_says_so(report_on):
    assert report_on(note="Zorblat quuxed the frobnicator.").notices == (building.NOTHING_READ,)
    assert report_on(note="A routine bill payment.").notices == ()


def test_the_transaction_is_named_first_and_a_what_if_is_marked(report_on, explained):
    payment = explained(id="T-17")
    schema = replace(payment.schema, columns=(Column("id", Role.ID, Kind.TEXT), *payment.schema.columns))
    real, edited = (
        report_on(replace(payment, schema=schema), edited_from=was) for was in ({}, {"amount": 50.0})
    )
    assert real.subject == "Transaction T-17 · Transfer · PKR 3,100 · from A-771 · to B-902"
    assert not real.what_if and "What-if" not in report_bytes(real, ".md").decode()
    top, _, rest = report_bytes(edited, ".md").decode().partition("## Summary")
    assert edited.what_if and "What-if: not a real payment." in top and "edited from transaction T-17" in top
    assert "PKR 3,100 (edited from PKR 50)" in rest and "**Edited from:** T-17" in rest


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"note": " "}, "nothing to report on"),
        ({"facts": ["pepp"]}, "'pepp' is not a known fact"),
        ({"note": "x" * 5_001}, "Shorten it"),
        ({"facts": ["wallet"], "wallet_level": 2}, "Use 0 or 1"),
    ],
)
def test_bad_input_gets_one_message(report_on, case, message):
    with pytest.raises(InputError, match=message):
        report_on(**case)
