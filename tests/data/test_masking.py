"""Which numbers are masked. The notes are model-written."""

import re
from dataclasses import dataclass
from datetime import date
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stdnum import iban, luhn

from trustguard.data.display import clipped
from trustguard.data.masking import masked, masked_for_good, masked_labels, masked_text, masked_values

SCRIPTS = ["0123456789", "۰۱۲۳۴۵۶۷۸۹", "٠١٢٣٤٥٦٧٨٩"]
SCHEMES = [("4", 16), ("53", 16), ("2205", 16), ("2720", 16), ("62", 16), ("37", 15), ("36", 14), ("62", 19)]
LAYOUTS = {14: (4, 6, 4), 15: (4, 6, 5), 16: (4, 4, 4, 4), 19: (4, 4, 4, 4, 3), 13: (5, 7, 1)}
BEFORE = [
    "",
    "used ",
    "(",
    "no.",
    "نمبر",
    "holder",
    "Rs 5,000 ",
    "on 03/01/2026 ",
    "0300-1234567 ",
    "2) ",
    "7 ",
]
AFTER = ["", ".", "was", ", then", " ہے", " 12/28", " 5000", " 03001234567", "\n2026-01-03", "'s", " 14:05"]


def digits(count):
    return st.integers(0, 2**32).map(lambda seed: "".join(Random(seed).choices(SCRIPTS[0], k=count)))


@st.composite
def cards(draw):
    issuer, length = draw(st.sampled_from(SCHEMES))
    body = issuer + draw(digits(length - len(issuer) - 1))
    return body + luhn.calc_check_digit(body)


cnics = st.builds(str.__add__, st.sampled_from(["17", "21", "35", "42", "54", "61", "71", "82"]), digits(11))
mobiles = st.builds(
    "{}3{}{}{}".format,
    st.sampled_from(["0", "92", "+92", "+92 ", "0092-"]),
    digits(2),
    st.sampled_from(["", "-", " "]),
    digits(7),
)


@st.composite
def ibans(draw):
    country, bank, length = draw(st.sampled_from([("PK", "MEZN", 16), ("GB", "NWBK", 14), ("AE", "", 19)]))
    account = bank + draw(digits(length))
    whole = country + iban.calc_check_digits(f"{country}00{account}") + account
    return draw(st.sampled_from([whole, iban.format(whole)]))


@st.composite
def typed(draw, numbers):
    number, script = draw(numbers), draw(st.sampled_from(SCRIPTS))
    groups = re.fullmatch("".join(f"(.{{{size}}})" for size in LAYOUTS[len(number)]), number).groups()
    separator = draw(st.sampled_from(["", " ", "-", " - ", "–", "\u00a0", ".", "\u200e-\u200e"]))
    return separator.join(groups).translate(str.maketrans(SCRIPTS[0], script))


def digits_in(text):
    return "".join(str(int(character)) for character in text if character.isdecimal())


@settings(max_examples=300)
@given(st.sampled_from(BEFORE), typed(cards() | cnics), st.sampled_from(AFTER))
def test_a_card_or_cnic_is_masked_however_it_is_typed_and_whatever_is_beside_it(before, number, after):
    for mask in (masked, masked_text, masked_for_good):
        shown = mask(before + number + after)
        assert "••••" in shown
        assert len(digits_in(shown)) <= len(digits_in(before + after)) + 4


@settings(max_examples=100)
@given(
    typed(cards() | cnics), st.lists(mobiles | ibans(), min_size=1, max_size=3), st.dates(date(1990, 1, 1))
)
def test_the_rest_of_a_note_stays_as_written_but_not_in_a_permanent_record(number, others, day):
    rest = f"Rs 12,500,000 on {day.replace(year=2024):%d/%m/%Y}"
    shown = masked_text(f"{number} lost {rest} to {' or '.join(others)}")
    assert shown == f"•••• {digits_in(number)[-4:]} lost {rest} to {' or '.join(others)}"
    assert masked_text(shown) == shown
    kept = masked_for_good(shown)
    assert rest in kept and not any(other in kept for other in others)


@given(st.text())
def test_a_text_with_few_digits_is_never_changed(text):
    text = re.sub(r"\d", "", text) + " 1234567"
    assert masked(text) == masked_text(text) == masked_for_good(text) == text


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        ("4111 1111 1111 1111 5500 0000 0000 0004", "•••• 1111 •••• 0004"),
        ("4111111111111111,3520212345671", "•••• 1111,•••• 5671"),
        ("4111111111111111 500 taken", "•••• 1111 500 taken"),
        ("mistyped 4111 1111 1111 1234", "mistyped •••• 1234"),
        ("4111*1111*1111*1111 or 5500 | 0000 | 0000 | 0004", "•••• 1111 or •••• 0004"),
        ("ref 4111111111111111", "ref •••• 1111"),
        ("CNIC # 35202-123456-1, a digit short", "CNIC # •••• 4561, a digit short"),
        ("شناختی کارڈ نمبر ۹۵۲۰۲۱۲۳۴۵۶۷۱ ہے", "شناختی کارڈ نمبر •••• 5671 ہے"),
        ("1-1234567-35202", "•••• 5202"),
        ("Excel shows 4,111,111,111,111,111.00", "Excel shows •••• 1111.00"),
        ("with its expiry 41111111111111111228", "with its expiry •••• 1228"),
        ("read out as 41 11 11 11 11 11 11 11", "read out as •••• 1111"),
        ("4111 1111\n1111 1111", "•••• 1111"),
        (";4111111111111111=2812101?", ";•••• 1111=2812101?"),
    ],
)
def test_awkward_notes(note, shown):
    assert masked_text(note) == shown


@pytest.mark.parametrize(
    "note",
    [
        "RRN 612345678901, STAN 004512, Trx ID: 3520212345671",
        "The reference number is 4111111111111112.",
        "Raast 20260103141500123456 to a/c 0015010112345678",
        "Withdrew 5000 4500 3000 2500 on the card 49,500 49,000 48,500",
        "Statements for 2023 2024 2025 2026, 25-01-2026 26-01-2026",
        "Rang +4915112345678, +971 50 123 4567 and 042-35761234",
        "Cheque no 3520212345671, FT2601031234567, fingerprint 578735690946556d",
        "IMEI 356938035643801 from 203.135.62.101",
        "probability 0.4111111111111111 in job 3520212345671aaaaaaaaaaaaaaaaaaa",
    ],
)
def test_other_numbers_stay_readable(note):
    assert masked_text(note) == note


def test_a_cell_of_a_cards_length_is_masked_without_further_evidence():
    assert masked("9999 0000 1111 2222") == masked(9999000011112222) == "•••• 2222"
    assert masked("POS 999900001111 Lahore") == "POS •••• 1111 Lahore"
    assert masked("PK36SCBL0000001123456702") == "PK36SCBL0000001123456702"


def test_a_cut_leaves_no_part_of_a_card():
    assert not any("411111" in clipped("Paid by 4111111111111111 today", length) for length in range(2, 32))


def test_nested_values_keep_their_shape():
    @dataclass(frozen=True)
    class Entry:
        texts: tuple
        amount: float

    assert masked_values({"3520212345671": [Entry(("35202-1234567-1", None), 1e15)]}) == {
        "•••• 5671": [Entry(("•••• 5671", None), 1e15)]
    }


@given(st.lists(st.builds("{}{}1111".format, st.sampled_from(["411111", "550000", "352"]), digits(6))))
def test_labels_differ_hide_the_middle_and_stay_as_the_list_grows(numbers):
    labels = masked_labels(numbers)
    assert len(set(labels.values())) == len(set(numbers))
    assert not any(re.search(r"\d{7}", label) for label in labels.values())
    assert masked_labels(numbers[:-1]).items() <= labels.items()
