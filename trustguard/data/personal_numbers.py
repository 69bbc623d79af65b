"""Finding card numbers and CNICs in free text, and telling them from phone, IBAN and reference numbers.

The evidence is a card's check digit and issuer, a CNIC's structure, how the digits are grouped, and
what the writer calls the number.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from stdnum import iban, luhn

MIN_DIGITS, MAX_DIGITS = 12, 19
"""Of a card number."""
MIN_LONG_DIGITS = 8
"""Of a telephone or account number."""
MAX_GROUPS = 6
"""Of a number that stands among other digits."""

Span = tuple[int, int]

_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}"  # Visa
    r"|(?:5[1-5]|2[2-7])\d{14}"  # Mastercard, PayPak, Mir
    r"|3[47]\d{13}"  # American Express
    r"|3[0689]\d{12}(?:\d\d)?"  # Diners Club
    r"|35\d{14,17}|(?:1800|2131)\d{11}"  # JCB
    r"|(?:6\d|8[12])\d{14,17}"  # UnionPay, Discover, RuPay
    r"|50\d{14,17}|(?:5018|5020|5038|5[6-8]\d\d|6304|6390|6759|676[1-3])\d{8,15}"  # Maestro
)
_COMMONLY_ISSUED = re.compile(r"(?:4\d{3}|5[1-5]\d\d|62\d\d|2205)\d{12}")
# The last is how a spreadsheet shows a card number that it took for an amount.
_CARD_LAYOUTS = {(4, 4, 4, 4), (4, 6, 5), (4, 6, 4), (4, 4, 4, 3), (4, 4, 4, 4, 3), (1, 3, 3, 3, 3, 3)}
# Text that runs from right to left can reverse a CNIC's groups.
_CNIC_LAYOUTS = {(5, 7, 1), (1, 7, 5)}
# A CNIC starts with its province and division.
_BARE_CNIC = re.compile(r"[1-8][1-9]\d{3}\D*\d{7}-?\d")

_GROUP = re.compile(r"\d+")
_RUN = re.compile(r"\d+(?:(?:\s{0,3}[-./_*|]{1,2}\s{0,3}|\s{1,4}|,(?=\d{3,4}(?!\d)))\d+)*")
_NOT_PERSONAL = re.compile(
    r"(?<!\d)(?:\d\d?[-./]\d\d?[-./](?:19|20)\d\d|(?:19|20)\d\d[-./]\d\d?[-./]\d\d?)(?!\d)"  # a date
    r"|(?<![\d.])0\.\d+"  # a probability
    r"|\b(?=\d*[a-f])(?:[\da-f]{64}|[\da-f]{32}|[\da-f]{16}|[\da-f]{12})\b"  # a hash, or one of our ids
    r"|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b"  # a UUID
)
_MOBILE = re.compile(r"(?<!\d)(?:(?:00)?92[ -]?|0)3\d\d[ -]?\d{3}[ -]?\d{4}(?!\d)")
_PAKISTANI_IBAN = re.compile(r"pk ?\d\d[ -]?[a-z]{4}(?:[ -]?\d{4}){4}(?!\d)", re.IGNORECASE)
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b")
_ROUND_AMOUNT = re.compile(r"[1-9]\d{0,6}00")
_AMOUNT_OR_TIME = re.compile(
    r"(?<![\d,])[1-9]\d{0,2}(?:,\d{2,3}){1,3}(?:\.\d\d?)?(?!,?\d)"
    r"|(?<!\d)20\d\d[01]\d[0-3]\d(?:[_T-]\d{4,6})?(?![ -]?\d)"
)

_THEN_THE_NUMBER = r"s?(?:[\W_]|no|num|number|id|is|was|نمبر){0,8}$"
_CALLED_PERSONAL = re.compile(
    rf"(?<![a-z])(?:card|pan|cc|visa|mastercard|[cs]?nic|nicop|کارڈ){_THEN_THE_NUMBER}", re.IGNORECASE
)
_CALLED_OTHERWISE = re.compile(
    r"\+$|(?<![a-z])(?:ref|reference|rrn|arn|stan|tid|txn|trx|transaction|trace|tracking|order|invoice|receipt"
    r"|voucher|ticket|complaint|consumer|cheque|challan|bill|psid|utr|ft|imei|phone|mobile|tel|whatsapp"
    rf"|حوالہ|ریفرنس){_THEN_THE_NUMBER}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Candidate:
    """Neighbouring groups of digits that together are long enough to be a card number or a CNIC."""

    span: Span
    text: str
    before: str
    alone: bool
    """Whether it has no other digits beside it."""

    @cached_property
    def groups(self) -> list[str]:
        return _GROUP.findall(self.text)

    @cached_property
    def digits(self) -> str:
        return "".join(self.groups)

    @cached_property
    def layout(self) -> tuple[int, ...]:
        return tuple(map(len, self.groups))

    def is_certain(self) -> bool:
        """Its form leaves no doubt, whatever the writer calls it. Cards of under 15 digits are too rare."""
        evenly_parted = len(set(re.findall(r"\D+", self.text))) == 1
        printed = self.text.isdecimal() or (evenly_parted and self.layout in _CARD_LAYOUTS)
        return self.layout in _CNIC_LAYOUTS or (printed and len(self.digits) >= 15 and _is_card(self.digits))

    def is_likely(self) -> bool:
        """A mistyped number counts too, since it gives the real one away."""
        digits, layout = self.digits, self.layout
        if _CALLED_PERSONAL.search(self.before) and not re.search(r",\d{3}\b", self.text):
            return True
        if _CALLED_OTHERWISE.search(self.before):
            return False
        if _is_card(digits) and (layout in _CARD_LAYOUTS or all(size % 4 == 0 for size in layout[:-1])):
            return True
        if all(map(_ROUND_AMOUNT.fullmatch, self.groups)):
            return False
        if _is_card(digits) and self.alone:
            return True
        if _BARE_CNIC.fullmatch(self.text) or re.search(r"\d{5}-\d{7}-\d", self.text):
            return True
        if layout in ((16,), (4, 4, 4, 4)):
            return bool((_ISSUED if len(layout) > 1 else _COMMONLY_ISSUED).fullmatch(digits))
        # An expiry date or another number may have been typed with no space between.
        return len(layout) == 1 and (_is_card(digits[:16]) or _is_card(digits[-16:]))


def ascii_digits(text: str) -> str:
    """The text with ASCII digits, dashes and spaces. Every character keeps its position."""
    return text if text.isascii() else "".join(map(_ascii, text))


def cards_and_cnics(text: str) -> list[Span]:
    """Where they are. Spans overlap where the digits can be read in two ways."""
    text = _IBAN.sub(_without_iban, ascii_digits(text))
    text = _without(text, _NOT_PERSONAL, _PAKISTANI_IBAN, _MOBILE)
    return [span for run in _RUN.finditer(text) for span in _found_in(run)]


def long_numbers(text: str) -> list[Span]:
    """Where any number is that could be a telephone's or an account's. Dates and amounts are not."""
    text = _without(ascii_digits(text), _NOT_PERSONAL, _AMOUNT_OR_TIME)
    runs = ((run.span(), _GROUP.findall(run[0])) for run in _RUN.finditer(text))
    return [
        span
        for span, groups in runs
        if sum(map(len, groups)) >= MIN_LONG_DIGITS and not all(map(_ROUND_AMOUNT.fullmatch, groups))
    ]


def _found_in(run: re.Match[str]) -> list[Span]:
    """A run of digit groups may hold several numbers. A guess never takes digits from a better reading."""
    candidates = list(_candidates(run))
    found = [candidate.span for candidate in candidates if candidate.is_certain()]
    taken = {position for span in found for position in range(*span)}
    for candidate in sorted(candidates, key=lambda one: (len(one.digits) != 16, -len(one.digits))):
        if taken.isdisjoint(range(*candidate.span)) and candidate.is_likely():
            found.append(candidate.span)
            taken.update(range(*candidate.span))
    return found


def _candidates(run: re.Match[str]) -> Iterator[_Candidate]:
    groups = list(_GROUP.finditer(run.string, *run.span()))
    for index, first in enumerate(groups):
        start, digits = first.start(), 0
        for count, last in enumerate(groups[index : index + MAX_DIGITS], 1):
            digits += len(last[0])
            if digits > MAX_DIGITS and count > 1:
                break
            span = start, last.end()
            alone = span == run.span()
            if digits >= MIN_DIGITS and (alone or count <= MAX_GROUPS):
                before = run.string[max(start - 40, 0) : start]
                yield _Candidate(span, run.string[start : last.end()], before, alone)


def _is_card(digits: str) -> bool:
    return bool(_ISSUED.fullmatch(digits)) and luhn.is_valid(digits)


def _ascii(character: str) -> str:
    if character.isdecimal():
        return str(int(character))
    if character in "\N{MINUS SIGN}\N{ARABIC FULL STOP}\N{ARABIC TATWEEL}":
        return "-"
    return {"Pd": "-", "Zs": " ", "Cf": " "}.get(unicodedata.category(character), character)


def _without(text: str, *patterns: re.Pattern[str]) -> str:
    """Letters take the place of each match, so that positions stay the same."""
    for pattern in patterns:
        text = pattern.sub(lambda match: "x" * len(match[0]), text)
    return text


def _without_iban(match: re.Match[str]) -> str:
    """The match may have run on into the next word or number, so the check digits decide where it ends."""
    for group in reversed(list(re.finditer(r"\S+", match[0]))):
        if iban.is_valid(match[0][: group.end()], check_country=False):
            return "x" * group.end() + match[0][group.end() :]
    return match[0]
