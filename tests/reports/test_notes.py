import time

import pytest

from trustguard.reports.findings import MAX_NOTE_LENGTH
from trustguard.reports.notes import read_note
from trustguard.retrieval.search.encoders import encoders


def keys(note, embed=None):
    return {finding.key for finding in read_note(note, embed).findings}


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("Client says he didn't authorise the payment. The correct OTP was entered.", {"disputed"}),
        ("After a SIM swap Rs 300,000 left. She insists she never approved it.", {"takeover", "disputed"}),
        ("She did not notice that her card was stolen.", {"card-stolen"}),
        ("The account belongs to the son of a provincial minister.", {"pep"}),
        ("Not a PEP, but the account is dormant.", {"dormant"}),
        ("The payee is on NACTA's Fourth Schedule.", {"sanctions-match", "proscribed"}),
        ("The name is similar to that of a UN-designated person.", {"possible-sanctions-match"}),
        ("The applicant is the brother of a proscribed person.", {"sanctions-associate", "proscribed"}),
        ("The account was frozen by mistake after a sanctions match.", {"wrongly-frozen"}),
        ("We received an order from the FMU to freeze the funds.", {"fmu-freeze"}),
        ("A remittance arrived with no sender name or account number.", {"missing-originator"}),
        ("A dealer paid in Rs 3.5 million in cash. There is nothing suspicious about it.", {"large-cash"}),
        ("Each deposit was just under the reporting threshold.", {"structuring"}),
        ("A wallet got 40 transfers from unrelated people and sent them on.", {"mule", "wallet"}),
        ("A walk-in customer will not show his CNIC.", {"cdd-incomplete"}),
        ("We filed an STR. The customer asks why his transfer is held.", {"asks-about-report"}),
        ("This is a personal account. It is full of donations.", {"donations-in-personal"}),
        ("FIA has asked for five years of statements.", {"authority-request"}),
    ],
)
def test_a_note_is_read_by_its_words(note, expected):
    assert keys(note) == expected


@pytest.mark.parametrize(
    "note",
    [
        "The customer is not a PEP and there is no sanctions match.",
        "No PEP, sanctions or dormancy flags. The customer does not dispute the payment.",
        "PEP screening was negative. The card was not stolen.",
        "PEP: no. Sanctions match: none. Dormant: no.",
        "He isn't politically exposed, and the account has never been dormant.",
        "Neither party is sanctioned or politically exposed.",
        "There is no evidence of money laundering or structuring.",
        "The hit on the sanctions list was a false positive.",
        "Nothing suspicious: she paid school fees of Rs 18,000, as she does every term.",
        "The cardholder still has the card and recognises all of the charges.",
        "An inward remittance with the sender's name, account number and address all present.",
        "The customer lost his job last year and uses his card less.",
        "گاہک نے بل ادا کیا",
    ],
)
def test_a_denial_or_an_ordinary_payment_finds_nothing(note):
    assert keys(note, encoders().embed) == set()


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("On his statement the client spotted four debits he doesn't recall making.", "disputed"),
        ("The account holder now chairs a large government-owned enterprise.", "pep"),
        ("Three transfers in five minutes took the balance from Rs 740,000 to Rs 300.", "unusual"),
    ],
)
def test_a_paraphrase_is_read_by_its_meaning(note, expected):
    assert (keys(note), keys(note, encoders().embed)) == (set(), {expected})


@pytest.mark.parametrize("filler", ["no a, ", "card not ", "1,", "not a or ", "customer says "])
def test_the_longest_note_is_read_quickly_whatever_it_holds(filler):
    start = time.process_time()
    read_note((filler * MAX_NOTE_LENGTH)[: MAX_NOTE_LENGTH - 8] + " pep")
    assert time.process_time() - start < 3
