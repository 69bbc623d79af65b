"""What the words in a transaction's type mean: its kind, which way the money goes, and whether it is cash."""

import re
from collections.abc import Callable
from enum import StrEnum
from functools import lru_cache

import polars as pl

from trustguard.data.values import words


class PaymentKind(StrEnum):
    """Each value is the noun that a sentence uses."""

    REFUND = "refund"
    FEE = "fee"
    WALLET_LOAD = "wallet load"
    TOP_UP = "top-up"
    SALARY = "salary"
    EARNINGS = "credit"
    CHEQUE = "cheque"
    TRANSFER = "transfer"
    BILL = "bill payment"
    PURCHASE = "purchase"
    CASH_IN = "cash-in"
    CASH_DEPOSIT = "cash deposit"
    CASH_OUT = "cash-out"
    WITHDRAWAL = "withdrawal"
    CASH = "cash transaction"
    DEPOSIT = "deposit"
    OTHER = "payment"


def _any_of(*phrases: str) -> re.Pattern[str]:
    """Whole words, singular or plural. A space in a phrase may be left out, as in CASHOUT."""
    return re.compile(rf"\b(?:{'|'.join(phrases).replace(' ', ' ?')})s?\b")


_TRANSFER = (
    "transfer|trf|tfr|xfer|ft|ift|ibft|raast|p2p|wire|remittance|remit|rtgs|swift|ach|sepa|neft|imps|"
    "faster payment|fp[io]|standing order|(?:send|receive) money|money (?:sent|received)|send"
)
_LOAD = "(?:top up|load|reload|recharge|funding)"
_KINDS = (
    # The first match wins: an "ATM fee refund" is a refund, and an "ATM fee" is a fee.
    (
        PaymentKind.REFUND,
        _any_of(
            "refund(?:ed)?",
            "charge back",
            "rfnd",
            "(?:purchase|merchandise|merchant|pos) (?:return|credit)",
            "^return$",
        ),
    ),
    (PaymentKind.FEE, _any_of("fee", "(?<!^)charge", "^charges", "chg", "tax", "wht", "zakat")),
    (PaymentKind.CASH_IN, _any_of("cash in(?! transit)")),
    (PaymentKind.CASH_OUT, _any_of("cash out")),
    (
        PaymentKind.CASH_DEPOSIT,
        _any_of("(?:cash|csh|atm) dep(?:osit(?:ed)?)?", "deposit (?:of )?cash", "cdm"),
    ),
    (
        PaymentKind.WALLET_LOAD,
        _any_of(f"(?:wallet|account|card) {_LOAD}", "(?:add|load) (?:money|fund|wallet)"),
    ),
    (PaymentKind.TOP_UP, _any_of("top up", "recharge", "airtime", "(?:easy|mobile|prepaid) load")),
    (PaymentKind.SALARY, _any_of("salary", "salaries", "sal", "payroll", "wage", "pension(?! contribution)")),
    (
        PaymentKind.PURCHASE,
        _any_of("purchase", "pos", "point of sale", "e com(?:merce)?", "sale", "merchant"),
    ),
    (
        PaymentKind.EARNINGS,
        _any_of(
            "profit",
            "income",
            "bonus",
            "loan disburse(?:ment|d)",
            "dividend",
            "interest (?:earned|credit)",
            "cash back",
            "reward",
        ),
    ),
    (PaymentKind.WITHDRAWAL, _any_of("(?:cash|csh) (?:withdrawal|wdl|advance|cheque|chq)", "encashment")),
    (PaymentKind.CHEQUE, _any_of("cheque", "check", "chq", "clearing", "pay order", "demand draft")),
    (PaymentKind.TRANSFER, _any_of(_TRANSFER, "withdraw(?:al)? to")),
    (PaymentKind.BILL, _any_of("bill(?: pay(?:ment)?)?", "utility", "utilities", "direct debit")),
    (PaymentKind.WITHDRAWAL, _any_of("withdraw(?:al|n|l)?", "wdl", "cwd")),
    (PaymentKind.CASH, _any_of("cash", "csh", "atm(?! (?:balance|[ei]nquiry|mini|pin))")),
    (PaymentKind.DEPOSIT, _any_of("deposit(?:ed)?", "dep")),
)
_CASH_KINDS = frozenset(
    {
        PaymentKind.CASH_IN,
        PaymentKind.CASH_DEPOSIT,
        PaymentKind.CASH_OUT,
        PaymentKind.WITHDRAWAL,
        PaymentKind.CASH,
    }
)
_ALWAYS_OUTGOING = frozenset(
    {PaymentKind.FEE, PaymentKind.CASH_OUT, PaymentKind.WITHDRAWAL, PaymentKind.PURCHASE}
)
_INCOMING = frozenset({PaymentKind.REFUND, PaymentKind.CASH_IN, PaymentKind.CASH_DEPOSIT}) | {
    PaymentKind.WALLET_LOAD,
    PaymentKind.SALARY,
    PaymentKind.EARNINGS,
}
_SAYS_IN = _any_of(
    "(?:in(?:ward|coming|bound|flow|w)|i w)(?! (?:clearing|cheque|chq))",
    "receive[ds]?|receipt|credit(?:ed)?|cr|deposit(?:ed)?|direct dep|dep|fpi|bgc|(?:home|foreign) remittance",
    f"(?:{_TRANSFER}|money|pay|paid|payment|fund)s? in",
    f"^in$|^in (?:{_TRANSFER})|(?:{_TRANSFER}|payment) from(?!.* to\\b)",
    "outward (?:clearing|cheque|chq)",  # A cheque that the customer paid in goes out to be cleared.
)
_SAYS_OUT = _any_of(
    "out(?:ward|going|bound|flow)?(?! (?:clearing|cheque|chq))", "sen[dt]|debit(?:ed)?|dr|fpo|repayment"
)
_MISLEADING = (
    # Names of products and brands, whose words say nothing of the direction or of cash.
    (_any_of("(?:credit|debit|cr|dr|atm|charge) card"), "card"),
    (_any_of("(?:jazz|easy|u|g|eco|m) cash", "cash app"), "wallet"),
    (_any_of("(?:fixed|term|time|security|recurring) deposit", "credit (?:transfer|line|limit)"), "transfer"),
    (_any_of("(?:mobile|phone|airtime) credit"), "airtime"),
    (_any_of("non cash", "cash on delivery", "gift card load", "merchant payment(?= received)"), "payment"),
)
_CARD = _any_of("card", "pos", "point of sale")
_WALLET = _any_of("wallet", "cash (?:in|out)", "easy paisa")


def kind_of(text: object) -> PaymentKind:
    """
    >>> kind_of("IBFT-In"), kind_of("ATM fee")
    (<PaymentKind.TRANSFER: 'transfer'>, <PaymentKind.FEE: 'fee'>)
    """
    return _meaning(str(text or ""))[0]


def is_incoming(text: object) -> bool:
    """Whether the words say that the account receives money. A bare "transfer" or "top-up" does not."""
    return _meaning(str(text or ""))[1]


def is_cash(text: object) -> bool:
    """Whether notes and coins changed hands, in either direction."""
    return kind_of(text) in _CASH_KINDS


def is_by_card(text: object) -> bool:
    return bool(_CARD.search(_plain(str(text or ""))))


def is_by_wallet(text: object) -> bool:
    return bool(_WALLET.search(_plain(str(text or ""))))


def types_where(test: Callable[[object], bool], types: pl.Series) -> pl.Series:
    """A test such as `is_cash` for a whole column. Each spelling is read once, and a blank is False."""
    spellings = types.unique().drop_nulls().cast(pl.String)
    return types.cast(pl.String).is_in([text for text in spellings if test(text)]).fill_null(False)


@lru_cache(maxsize=4096)
def _meaning(text: str) -> tuple[PaymentKind, bool]:
    plain = _plain(text)
    kind = next((kind for kind, pattern in _KINDS if pattern.search(plain)), PaymentKind.OTHER)
    if kind in _ALWAYS_OUTGOING or (_SAYS_OUT.search(plain) and kind is not PaymentKind.REFUND):
        return kind, False
    return kind, kind in _INCOMING or bool(_SAYS_IN.search(plain))


def _plain(text: str) -> str:
    plain = " ".join(words(text)).casefold()
    for pattern, replacement in _MISLEADING:
        plain = pattern.sub(replacement, plain)
    return plain
