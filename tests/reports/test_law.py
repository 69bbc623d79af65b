"""The scope, conditions and exceptions of duties, each as its provision has it."""

from datetime import date

import pytest

from trustguard.reports.limits import CashThreshold
from trustguard.retrieval.documents import read_document
from trustguard.retrieval.library import Library

CLOCKS = {"section 36(2)", "section 37", "section 38"}


@pytest.fixture(scope="module")
def eft_act(digest):
    """A library that is quick to index, and full of rules that look like answers."""
    return Library(catalogue=[edition for edition in digest.catalogue if edition.key == "eft-act"])


def said(report):
    """Each provision's duty, step and deadline."""
    words = {citation.provision: "" for citation in report.citations}
    for claim in (*report.duties, *report.steps):
        if cited := report.cited(claim):
            words[cited.provision] += f"{claim.text} {claim.deadline} "
    return words


@pytest.mark.parametrize(
    ("facts", "provision", "ours", "theirs"),
    [
        ("card-stolen", "Regulation O-2", "credit card", "credit card holders"),
        ("card-stolen", "Regulation O-2", "amounts wrongly charged", "limited to those amounts"),
        ("card-stolen", "Part A, para 3", "also apply to debit", "applicable on charge cards, debit cards"),
        ("card-not-received", "Part A, para 3", "not apply to corporate", "Corporate Cards will not"),
        ("order-not-followed", "section 43", "funds were insufficient", "insufficient funds"),
        ("order-not-followed", "section 43", "credit limit", "credit limit"),
        ("order-not-followed", "section 44", "beyond its control", "beyond its control"),
        ("unsolicited-card", "section 47(1)", "not validated", "not validated"),
        ("dispute-overdue", "section 39", "no reasonable basis", "reasonable basis"),
        ("dispute-rejected", "section 39", "knowingly and wilfully", "knowingly and willfully"),
        ("disputed", "section 37", "business day of determining", "after such determination"),
        ("disputed", "section 36(4)", "written confirmation", "written confirmation"),
        ("cdd-incomplete wallet", "4.2(b)(xii)", "and file an STR", "and file Suspicious"),
        ("sanctions-match", "Regulation 4, para 7(d)", "issue the Form-B notice", "under UNSC Act"),
        ("possible-sanctions-match", "question 7", "with a UN-designated person", "with designated person"),
        ("authority-request", "section 25(1)", "predicate offences", "predicate offences"),
        ("authority-request", "section 2(xviii)", "NAB, FIA, ANF", "Anti-Narcotics Force"),
        ("suspicion", "section 7(4)", "ten years from the report", "after reporting"),
        ("no-biometrics", "question 9", "still due", "once the issue is resolved"),
        ("limit-breach", "4.3, row 4", "Rs 200,000 a year", "200,000 per year"),
        ("hidden-owner", "Regulation 2, para 10", "by other means", "through other means"),
        (
            "business-in-personal",
            "Regulation 2, para 25",
            "no constituent documents",
            "constituent documents",
        ),
    ],
)
def test_a_duty_keeps_its_provisions_conditions(report_on, official, facts, provision, ours, theirs):
    report = report_on(facts=facts.split(), library=official)
    assert ours in said(report)[provision]
    [citation] = [citation for citation in report.citations if citation.provision == provision]
    assert theirs in " ".join(official.provision(citation.document, provision).text.split())


def test_a_wallets_failed_due_diligence_is_reported_not_considered(report_on):
    steps = " ".join(step.text for step in report_on(facts=["cdd-incomplete", "wallet"]).steps)
    assert "file an STR" in steps and "consider" not in steps


@pytest.mark.parametrize(
    ("note", "runs"),
    [
        ("The customer disputes the transaction.", True),
        ("The Rs 5,000 debit is disputed.", True),
        ("She deposited a cheque and disputes an ATM withdrawal.", True),
        ("He disputes a cheque of Rs 90,000, saying that the signature is forged.", False),
        ("There is a family dispute over the property.", False),
        ("She mentioned a dispute with her employer about salary payments.", False),
        ("A land dispute has been unresolved for months.", False),
    ],
)
def test_the_eft_acts_clocks_run_only_for_a_disputed_electronic_transfer(report_on, note, runs):
    assert CLOCKS & said(report_on(note=note)).keys() == (CLOCKS if runs else set())


def test_a_dispute_over_nothing_named_is_only_suggested(report_on):
    report = report_on(note="He has raised a dispute.")
    assert report.findings == () and "disputed" in {each.key for each in report.suggested}


def test_the_payments_own_type_says_whether_it_is_a_cheque(report_on, explained):
    cheque = report_on(explained(alert=False, type="CHEQUE"), facts=["disputed"])
    assert list(said(cheque)) == ["section 2(1)(t)"]
    transfer = report_on(explained(alert=False), facts=["disputed"], note="He usually pays by cheque.")
    assert said(transfer).keys() >= CLOCKS


def test_a_proscribed_person_gets_neither_the_temporary_freeze_nor_form_b(report_on):
    possible = report_on(facts=["possible-sanctions-match", "proscribed"])
    assert "question 8" in said(possible) and not any("freez" in step.text for step in possible.steps)
    certain = said(report_on(note="The payee is on NACTA's Fourth Schedule.", facts=["sanctions-match"]))
    assert "Regulation 4, para 7(a)" in certain and "Regulation 4, para 7(d)" not in certain


def test_a_sim_swap_is_first_stopped_and_disputed_with_the_receiving_bank(report_on):
    report = report_on(note="After a SIM swap the account was drained. She insists she never approved it.")
    block, dispute, *rest = report.steps
    assert (block.deadline, dispute.deadline, report.dropped) == ("At once", "At once", ())
    assert "First step: block the account's digital channels" in report.summary
    assert "receiving bank" in dispute.text
    assert not any("number already on file" in step.text for step in rest)
    assert "BPRD Circular 04 of 2023" in report.notices[0] and "sbp.org.pk/bprd/2023/C4" in report.notices[0]
    assert report_on(facts=["takeover", "sanctions-match"]).steps[0].text.startswith("Freeze")


@pytest.mark.parametrize(
    ("level", "cells", "over"),
    [
        (1, {"type": "SALARY", "amount": 90_000.0}, False),
        (0, {"type": "SALARY", "amount": 90_000.0}, True),
        (1, {"type": "SALARY", "amount": 250_000.0}, True),
        (1, {"type": "CASH_IN", "amount": 90_000.0}, True),
        (0, {"type": "CASH_IN", "amount": 9_000.0, "history": {"account_amount_day": 24_000.0}}, False),
        (0, {"type": "CASH_IN", "amount": 9_000.0, "history": {"account_received_day": 24_000.0}}, True),
    ],
)
def test_a_wallets_receipts_have_limits_of_their_own(report_on, explained, level, cells, over):
    receipt = explained(alert=False, before=0.0, after=cells["amount"], **cells)
    report = report_on(receipt, wallet_level=level)
    assert ("4.3, item 4" in said(report)) == over
    assert any("yearly limit was not checked" in notice for notice in report.notices) == (level == 0)


def test_cash_that_could_not_be_checked_is_not_called_routine(report_on, explained):
    cells = {"alert": False, "type": "CASH_DEPOSIT", "amount": 5e6, "after": 5.9e6}
    unset = report_on(explained(**cells))
    assert "could not be checked, because no cash threshold is set" in unset.summary
    assert "No duty" not in unset.summary and "FMU Circular 01 of 2025" in unset.notices[0]
    threshold = CashThreshold(6e6, date(2026, 1, 1))
    assert "No duty" in report_on(explained(**cells), cash_threshold=threshold).summary
    dollars = report_on(explained(currency="USD", **cells), cash_threshold=threshold)
    assert "not known to be in rupees" in dollars.summary


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("BPRD Circular 04 of 2023", "SBP BPRD Circular 04 of 2023"),
        ("liability under bprd circular no. 4/2023", "SBP BPRD Circular 04 of 2023"),
        ("FTDH deadline", "SBP BPRD Circular 04 of 2023"),
        ("PSD Circular 4 of 2023 on refunds", "PSD Circular 4 of 2023"),
        ("Refunds in the EFT Regulations", "SBP Electronic Fund Transfers Regulations 2018"),
        ("What does the Banking Companies Ordinance say on secrecy?", "Banking Companies Ordinance"),
        ("Fraud in the Prevention of Electronic Crimes Act", "Prevention of Electronic Crimes Act"),
        ("Branchless Banking Regulations 2025 wallet limits", "Branchless Banking Regulations 2025"),
    ],
)
def test_a_document_that_the_library_lacks_is_named_and_not_answered_from_another(
    digest, eft_act, query, title
):
    assert eft_act.search(query) == []
    assert digest.lacking(query)[0].title == title


@pytest.mark.parametrize(
    "query",
    [
        "Explain AML Act section 7",
        "Section 36 EFT Act",
        "Penalty for Breach of AML Act",
        "PEP AML Regulations 2022",
        "PS&EFT Act s.36",
        "penalty aml act 2010",
        "Payment Systems and Electronic Fund Transfers Act",
        "Is a person proscribed under the Anti-Terrorism Act frozen?",
        "AML rules on PEPs",
        "What Are The Wallet Limit Rules",
    ],
)
def test_a_held_document_or_loose_talk_is_not_taken_for_a_missing_one(digest, query):
    assert digest.lacking(query) == []


def test_a_topic_of_a_missing_document_is_still_answered(eft_act):
    query = "How long do we have to investigate a dispute?"
    assert eft_act.search(query)
    assert "Fair Treatment" in eft_act.lacking(query)[0].title


def test_a_missing_document_stops_being_missing_once_it_is_added():
    circular = b"BPRD Circular No. 04 of 2023\n\n1. Banks shall raise a dispute in FTDH without delay.\n"
    procedure = b"# FTDH procedure\n\n1. Staff shall follow BPRD Circular 04 of 2023.\n"
    assert Library([read_document(circular, "c4.txt")]).lacking("FTDH deadline", ["takeover"]) == []
    assert Library([read_document(procedure, "ftdh.md")]).lacking("FTDH deadline")
