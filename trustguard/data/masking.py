"""Card numbers and CNICs show only their last four digits.

What a user wrote is stored as written. Whatever shows it, exports it or logs it calls this module.
"""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TextIO

from trustguard.data.personal_numbers import (
    MAX_DIGITS,
    MIN_DIGITS,
    Span,
    ascii_digits,
    cards_and_cnics,
    long_numbers,
)

BLANK = "blank"
MASK = "••••"
_CARD_LENGTH = re.compile(rf"(?<![\w.-])\d{{{MIN_DIGITS},{MAX_DIGITS}}}(?!\w)")


def masked(identifier: object) -> str:
    """A cell of a table, such as an account. Here any number as long as a card's is taken for one.

    >>> masked(4958589671582726), masked("35202-1234567-1"), masked("C467632528")
    ('•••• 2726', '•••• 5671', 'C467632528')
    """
    text = BLANK if identifier is None else str(identifier)
    if _has_few_digits(text):
        return text
    if _CARD_LENGTH.fullmatch(digits := re.sub(r"[\s-]", "", ascii_digits(text))):
        return f"{MASK} {digits[-4:]}"
    return _hidden(text, [*cards_and_cnics(text), *(match.span() for match in _CARD_LENGTH.finditer(text))])


def masked_text(text: str) -> str:
    """Free text with its card numbers and CNICs masked. Other numbers stay readable.

    >>> masked_text("4111 1111 1111 1111 paid Rs 1,250,000 to 923001234567, CNIC 35202-1234567-1")
    '•••• 1111 paid Rs 1,250,000 to 923001234567, CNIC •••• 5671'
    """
    return text if _has_few_digits(text) else _hidden(text, cards_and_cnics(text))


def masked_for_good(text: str) -> str:
    """Free text for a record that can never be corrected: phone and account numbers are masked too.

    >>> masked_for_good("Rang 0300-1234567 on 2026-03-01 about Rs 12,500,000 to PK36SCBL0000001123456702")
    'Rang •••• 4567 on 2026-03-01 about Rs 12,500,000 to PK36SCBL•••• 6702'
    """
    return _hidden(text, [*cards_and_cnics(text), *long_numbers(text)])


def masked_values(value: Any, mask: Callable[[str], str] = masked_text) -> Any:
    """A copy of nested dataclasses, mappings and sequences with every text in them masked."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, Mapping):
        return {masked_values(key, mask): masked_values(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [masked_values(item, mask) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in fields(value) if field.init]
        return replace(value, **{name: masked_values(getattr(value, name), mask) for name in names})
    return value


def masked_labels(identifiers: Iterable[str]) -> dict[str, str]:
    """A masked label for each, and no two alike. Adding an identifier at the end changes no earlier label.

    A card that ends like an earlier one shows its issuer's six digits if those differ, or else a count.

    >>> list(masked_labels(["4111111111111111", "5500000000081111", "4111110000091111"]).values())
    ['•••• 1111', '•••• 1111 (starts 550000)', '•••• 1111 (2)']
    """
    labels: dict[str, str] = {}
    issuers: dict[str, list[str]] = {}
    for identifier in dict.fromkeys(identifiers):
        label, digits = masked(identifier), re.sub(r"\D", "", ascii_digits(identifier))
        # In a shorter number, such as a CNIC, six more digits would leave too few hidden.
        issuer = digits[:6] if len(digits) >= 15 else ""
        earlier = issuers.setdefault(label, [])
        if earlier and issuer and issuer != earlier[0]:
            label += f" (starts {issuer})"
        distinct, count = label, 1
        while distinct in labels.values():
            count += 1
            distinct = f"{label} ({count})"
        earlier.append(issuer)
        labels[identifier] = distinct
    return labels


def mask_standard_streams() -> None:
    """From now on this process masks all the text that it prints: results, logs, warnings and tracebacks."""
    sys.stdout, sys.stderr = _MaskedStream(sys.stdout), _MaskedStream(sys.stderr)


class _MaskedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(masked_text(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _has_few_digits(text: str) -> bool:
    return len(text) < MIN_DIGITS or sum(map(str.isdecimal, text)) < MIN_DIGITS


def _hidden(text: str, spans: list[Span]) -> str:
    """Overlapping spans are masked as one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    for start, end in reversed(joined):
        last_four = re.sub(r"\D", "", ascii_digits(text[start:end]))[-4:]
        text = f"{text[:start]}{MASK} {last_four}{text[end:]}"
    return text
