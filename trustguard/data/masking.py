"""Card numbers and CNICs show only their last four digits.

What a user wrote is stored as written. Whatever shows it, exports it or logs it calls this module.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate

from stdnum import iban, luhn

MASK = "••••"
MIN_DIGITS, MAX_DIGITS = 12, 19
CNIC_DIGITS = 13

Span = tuple[int, int]

# How each scheme's numbers begin, and how long they are.
_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}"  # Visa
    r"|(?:5[1-5]|2[2-7])\d{14}"  # Mastercard, PayPak, Mir
    r"|3[47]\d{13}"  # American Express
    r"|3[0689]\d{12}(?:\d\d)?"  # Diners Club
    r"|35\d{14,17}|(?:1800|2131)\d{11}"  # JCB
    r"|(?:6\d|8[12])\d{14,17}"  # UnionPay, Discover, RuPay
    r"|5[06-8]\d{14,17}|(?:5018|5020|5038|5893|6304|6390|6759|676[1-3])\d{8,15}"  # Maestro
)
_RUN = re.compile(r"\d+(?:(?:\s{0,3}[-./_]{1,2}\s{0,3}|\s{1,4}|,(?=\d{3}(?!\d)))\d+)*")
_OTHER_NUMBER = re.compile(
    r"(?<!\d)(?:"
    r"(?:(?:\+|00)?92[ -]?|0)3\d\d[ -]?\d{3}[ -]?\d{4}"  # a mobile number
    r"|\d\d?[-./]\d\d?[-./](?:19|20)\d\d|(?:19|20)\d\d[-./]\d\d?[-./]\d\d?"  # a date
    r"|0\.\d+"  # a probability
    r"|pk\d\d[ -]?[a-z]{4}(?:[ -]?\d{4}){4}"  # a Pakistani IBAN, even a mistyped one
    r")(?!\d)"
    r"|\b(?=\d*[a-f])(?:[\da-f]{32}){1,2}\b|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b",  # a hash or UUID
    re.IGNORECASE,
)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b")
_FILLER = r"(?:[\W_]|no|num|number|id|is|was|نمبر){0,8}$"
_CALLED_PERSONAL = re.compile(
    rf"(?<![a-z])(?:card|pan|cc|visa|mastercard|[cs]?nic|nicop|کارڈ){_FILLER}", re.IGNORECASE
)
_CALLED_REFERENCE = re.compile(
    rf"(?<![a-z])(?:ref|reference|rrn|arn|tid|txn|trx|transaction|order|invoice|ticket|imei|حوالہ){_FILLER}",
    re.IGNORECASE,
)


def masked(identifier: object) -> str:
    """A value that names an account or a party. Any number as long as a card's is taken for one.

    >>> masked(4958589671582726), masked("35202-1234567-1"), masked("C467632528")
    ('•••• 2726', '•••• 5671', 'C467632528')
    """
    text = "blank" if identifier is None else str(identifier)
    digits = re.sub(r"[\s-]", "", _plain(text))
    if digits.isdecimal() and MIN_DIGITS <= len(digits) <= MAX_DIGITS:
        return f"{MASK} {digits[-4:]}"
    return masked_text(text)


def masked_text(text: str) -> str:
    """Free text with its card numbers and CNICs masked. Other numbers stay readable.

    >>> masked_text("4111 1111 1111 1111 paid Rs 1,250,000 to 923001234567, CNIC 35202-1234567-1")
    '•••• 1111 paid Rs 1,250,000 to 923001234567, CNIC •••• 5671'
    """
    if sum(map(str.isdecimal, text)) < MIN_DIGITS:
        return text
    plain = _plain(text)
    searched = _OTHER_NUMBER.sub(_hidden, _IBAN.sub(_hidden_iban, plain))
    pieces, done = [], 0
    for start, end in _joined([span for run in _RUN.finditer(searched) for span in _personal(run)]):
        last_four = re.sub(r"\D", "", plain[start:end])[-4:]
        pieces += [text[done:start], f"{MASK} {last_four}"]
        done = end
    return "".join(pieces) + text[done:]


def _plain(text: str) -> str:
    """The text with ASCII digits, dashes and spaces. Every character keeps its position."""
    return text if text.isascii() else "".join(map(_plain_character, text))


def _plain_character(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if character in "−۔ـ":
        return "-"
    return {"Pd": "-", "Zs": " ", "Cf": " "}.get(unicodedata.category(character), character)


def _hidden(match: re.Match[str]) -> str:
    return "x" * len(match[0])


def _hidden_iban(match: re.Match[str]) -> str:
    """The match may have run on into the next word or number."""
    for end in reversed([group.end() for group in re.finditer(r"\S+", match[0])]):
        if iban.is_valid(match[0][:end], check_country=False):
            return "x" * end + match[0][end:]
    return match[0]


def _personal(run: re.Match[str]) -> list[Span]:
    """Where the card numbers and CNICs are in a run of digit groups, which may hold other numbers too."""
    certain: list[Span] = []
    likely: list[Span] = []
    for (start, end), groups in _stretches(run):
        before = run.string[max(start - 40, 0) : start]
        if _is_certain(groups, alone=(start, end) == run.span()):
            certain.append((start, end))
        elif _is_likely(groups, before):
            likely.append((start, end))
    covered = {position for span in certain for position in range(*span)}
    for span in likely:
        if covered.isdisjoint(range(*span)):
            certain.append(span)
            covered.update(range(*span))
    return certain


def _stretches(run: re.Match[str]) -> Iterator[tuple[Span, list[str]]]:
    """Each sequence of neighbouring groups that has enough digits."""
    groups = list(re.compile(r"\d+").finditer(run.string, *run.span()))
    for first in range(len(groups)):
        following = groups[first : first + MAX_DIGITS]
        totals = list(accumulate(len(group[0]) for group in following))
        for count in range(len(following), 0, -1):
            if totals[count - 1] >= MIN_DIGITS and (totals[count - 1] <= MAX_DIGITS or count == 1):
                span = following[0].start(), following[count - 1].end()
                yield span, [group[0] for group in following[:count]]


def _is_certain(groups: list[str], alone: bool) -> bool:
    digits, sizes = "".join(groups), tuple(map(len, groups))
    if sizes == (5, 7, 1):
        return True
    return (alone or _is_card_layout(sizes)) and _is_card(digits)


def _is_likely(groups: list[str], before: str) -> bool:
    digits, sizes = "".join(groups), tuple(map(len, groups))
    if _CALLED_PERSONAL.search(before):
        return True
    if _CALLED_REFERENCE.search(before):
        return False
    if len(digits) == CNIC_DIGITS and sizes in ((13,), (5, 8), (12, 1)):
        return digits[0] in "12345678"
    if sizes == (4, 4, 4, 4):
        return bool(_ISSUED.fullmatch(digits)) and not all(group.endswith("0") for group in groups)
    return len(sizes) == 1 and (_is_card(digits[:16]) or _is_card(digits[-16:]))


def _is_card(digits: str) -> bool:
    return bool(_ISSUED.fullmatch(digits)) and luhn.is_valid(digits)


def _is_card_layout(sizes: tuple[int, ...]) -> bool:
    return all(size % 4 == 0 for size in sizes[:-1]) or sizes in ((4, 6, 5), (4, 6, 4), (6, 6, 4))


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
