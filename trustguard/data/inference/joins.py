"""What the cells show about the parties, where headers alone would mislead.

A table of customers that is joined to the payments brings columns such as `Mobile`, `Status` and
`Created At`. They look like a payment's, but each has one value for each account.
"""

import re
from dataclasses import dataclass
from typing import Self

import polars as pl

from trustguard.data.inference import headers
from trustguard.data.inference.shapes import Sampled
from trustguard.data.schema import Role

_ROWS = 20_000
_MIN_ROWS = 50
_MIN_EXPECTED_CHANGES = 10
_DOUBTFUL, _JOINED = 3.5, 1.5
"""Added to a header's rank where the cells speak against it: as the account, and in another role."""
_OF_THE_PAYMENT = (Role.TIME, Role.AMOUNT, Role.TYPE, Role.COUNTERPARTY)
_ALSO_OF_AN_ACCOUNT = r"(?i)^(?:debit|credit|prepaid|approved|pending|rejected|blocked|cancell?ed)$"
_COPY_MARK = r"(?:[._ ][12]|_duplicated_0)"


@dataclass(frozen=True)
class Joins:
    rows: pl.DataFrame
    accounts: dict[str, float]
    """Each column that could be the account, with its rank. Lower is surer."""

    @classmethod
    def of(cls, frame: pl.DataFrame, candidates: list[Sampled]) -> Self:
        rows = frame.head(_ROWS)
        named = {c.name: headers.NAMINGS[Role.ACCOUNT].rank(c.name) or 0 for c in candidates}
        ranks = {}
        for place, (name, rank) in enumerate(named.items()):
            keys = [key for key in list(named)[:place] if _is_key_of(rows, key, named[key], name)]
            doubtful = bool(keys) or _identifies_nobody(rows[name])
            ranks[name] = rank + _phone_penalty(name) + (_DOUBTFUL if doubtful else 0)
        return cls(rows, ranks)

    def weighed(self, role: Role, ranks: dict[str, float]) -> dict[str, float]:
        """The ranks that headers give for a role, corrected by what the cells show."""
        if role is Role.ACCOUNT:
            return {name: self.accounts[name] for name in ranks}
        if role in headers.EVENT_NAMINGS:
            return {name: rank for name, rank in ranks.items() if not self.is_lookalike(name)}
        if role not in _OF_THE_PAYMENT or len(ranks) < 2:
            return ranks
        return {
            name: rank + _phone_penalty(name) + (_JOINED if self.describes_account(name) else 0)
            for name, rank in ranks.items()
        }

    def is_lookalike(self, name: str) -> bool:
        """A card's `Type` of Debit or Credit, or a customer's `Status` of Approved or Rejected."""
        if not self.describes_account(name):
            return False
        return self.rows[name].cast(pl.String).str.contains(_ALSO_OF_AN_ACCOUNT).all()

    def describes_account(self, name: str) -> bool:
        account = min(self.accounts, key=self.accounts.__getitem__, default=name)
        return account != name and _follows(self.rows, account, name)

    def twins(self, roles: dict[str, Role]) -> dict[str, Role]:
        """`Account` and `Account.1` are payer and payee, in that order unless `To Bank` comes first."""
        account = next((name for name, role in roles.items() if role is Role.ACCOUNT), None)
        if account is None or Role.COUNTERPARTY in roles.values():
            return {}
        names = self.rows.columns
        twin = next((name for name in names if re.fullmatch(re.escape(account) + _COPY_MARK, name)), None)
        if twin is None or twin in roles:
            return {}
        same = self.rows[account].cast(pl.String) == self.rows[twin].cast(pl.String)
        if 2 * same.sum() > same.count() or self.describes_account(twin):
            return {}
        before = names[: names.index(account)][-1:]
        if before and headers.RECEIVING.rank(before[0]) is not None:
            return {twin: Role.ACCOUNT, account: Role.COUNTERPARTY}
        return {twin: Role.COUNTERPARTY}


def _phone_penalty(name: str) -> float:
    """A phone number is a wallet's account, but only a contact detail beside an account number."""
    return 0.5 if headers.PHONE.rank(name) is not None else 0


def _identifies_nobody(cells: pl.Series) -> bool:
    """Often blank, or never the same twice."""
    return len(cells) >= _MIN_ROWS and (cells.null_count() > len(cells) / 5 or cells.n_unique() == len(cells))


def _is_key_of(rows: pl.DataFrame, key: str, rank: int, later: str) -> bool:
    """Whether a later column was looked up by `key`, and tells accounts apart no better."""
    if rank > 2 or not _follows(rows, key, later):
        return False
    if rows[key].n_unique() > rows[later].drop_nulls().n_unique():
        return True
    return rank <= 1 and not _phone_penalty(key)


def _follows(rows: pl.DataFrame, key: str, name: str) -> bool:
    """Whether `name` keeps one value for each `key`, where chance would have changed it many times."""
    if rows[name].dtype.is_nested() or rows[name].dtype == pl.Object:
        return False
    pairs = pl.DataFrame({"key": rows[key], "value": rows[name]}).drop_nulls()
    if pairs.is_empty():
        return False
    keys, shares = pairs["key"].n_unique(), pairs["value"].unique_counts() / pairs.height
    expected = (pairs.height - keys) * (1 - (shares**2).sum())
    return expected >= _MIN_EXPECTED_CHANGES and pairs.n_unique() - keys <= min(expected, keys) / 50
