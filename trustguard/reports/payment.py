"""A scored transaction seen as a payment: what kind it is, and what the account did before it."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

from trustguard.data.display import money
from trustguard.data.events import Status, has_direction
from trustguard.data.payment_kinds import PaymentKind, is_by_card, is_by_wallet, is_cash, kind_of
from trustguard.data.schema import Role
from trustguard.data.values import words
from trustguard.scoring.balances import event_of
from trustguard.scoring.results import Explanation


@dataclass(frozen=True)
class ScoredTransaction:
    explanation: Explanation

    def number(self, role: Role) -> float | None:
        return _finite(self._cell(role))

    def number_in(self, column: str) -> float | None:
        return _finite(self.explanation.transaction.get(column))

    def feature(self, name: str) -> float | None:
        """A history feature's value; None if the model has no such feature, or the account no history."""
        return _finite(next((p.value for p in self.explanation.contributions if p.feature == name), None))

    def money(self, amount: float) -> str:
        return money(amount, self.explanation.schema.currency)

    @property
    def amount(self) -> float:
        return abs(self.number(Role.AMOUNT) or 0.0)

    @property
    def in_rupees(self) -> bool:
        return self.explanation.schema.currency == "PKR"

    @cached_property
    def incoming(self) -> bool:
        """A model that knows no direction leaves it to the type and the balances."""
        schema = self.explanation.schema
        before, after = self.number(Role.BALANCE_BEFORE), self.number(Role.BALANCE_AFTER)
        balance_rose = before is not None and after is not None and after > before
        comes_in, _ = self.event
        return comes_in or (balance_rose and self.settled and not has_direction(schema))

    @cached_property
    def event(self) -> tuple[bool, Status]:
        return event_of(self.explanation.transaction, self.explanation.schema)

    @property
    def status(self) -> Status:
        return self.event[1]

    @property
    def settled(self) -> bool:
        return self.status is Status.SETTLED

    def called(self, noun: str) -> str:
        """The noun with what sets this row apart from a settled payment out, as in "declined transfer"."""
        if not self.settled:
            return f"{self.status.name.lower()} {noun}"
        return f"incoming {noun}" if self.incoming else noun

    @property
    def cash(self) -> bool:
        return is_cash(self._cell(Role.TYPE))

    @property
    def transfer(self) -> bool:
        return kind_of(self._cell(Role.TYPE)) is PaymentKind.TRANSFER

    @property
    def salary(self) -> bool:
        return kind_of(self._cell(Role.TYPE)) is PaymentKind.SALARY

    @property
    def on_paper(self) -> bool:
        return is_on_paper(self._cell(Role.TYPE))

    @property
    def by_card(self) -> bool:
        parties = (self.explanation.schema.name(role) or "" for role in (Role.ACCOUNT, Role.COUNTERPARTY))
        return is_by_card(self._cell(Role.TYPE)) or _mentions(" ".join(parties), "card|cc|pan|terminal")

    @property
    def from_wallet(self) -> bool:
        account = self.explanation.schema.name(Role.ACCOUNT) or ""
        return is_by_wallet(self._cell(Role.TYPE)) or _mentions(account, "wallet|msisdn")

    def _cell(self, role: Role) -> object:
        return self.explanation.transaction.get(self.explanation.schema.name(role) or "")


def is_on_paper(type_: object) -> bool:
    """Whether a type plainly names a cheque or the like. "Clearing" alone may be electronic.

    >>> is_on_paper("CASH_CHEQUE"), is_on_paper("ACH clearing"), is_on_paper("Cheque book fee")
    (True, False, False)
    """
    named = _mentions(str(type_), "cheques?|chq|^check|pay ?order|demand draft")
    return named and kind_of(type_) in (PaymentKind.CHEQUE, PaymentKind.WITHDRAWAL)


def _mentions(name: str, pattern: str) -> bool:
    return bool(re.search(rf"\b(?:{pattern})\b", " ".join(words(name)), re.IGNORECASE))


def _finite(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None
