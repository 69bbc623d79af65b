"""What the institution sets for its desk: its business days, and when silence counts as legitimate."""

import re
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.desk.tables import policy as table
from trustguard.errors import InputError

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MAX_PRESUMPTION_DAYS = 3650


@dataclass(frozen=True, kw_only=True)
class Policy:
    business_days: tuple[str, ...] = WEEKDAYS[:5]
    holidays: tuple[date, ...] = ()
    presume_after_days: int = 60
    version: int = 0

    def business_days_after(self, day: date, count: int) -> date:
        """The day itself never counts, whether or not the institution was open.

        >>> Policy(holidays=(date(2026, 3, 23),)).business_days_after(date(2026, 3, 21), 1)
        datetime.date(2026, 3, 24)
        """
        open_on = [name in self.business_days for name in WEEKDAYS]
        return np.busday_offset(day, count, "backward", open_on, list(self.holidays)).astype(date)


_STORED = TypeAdapter(Policy)


def read_holidays(text: str) -> tuple[date, ...]:
    """
    >>> read_holidays("2026-03-23, 2026-08-14")
    (datetime.date(2026, 3, 23), datetime.date(2026, 8, 14))
    """
    days = []
    for word in re.findall(r"[^\s,;]+", text):
        try:
            days.append(date.fromisoformat(word))
        except ValueError:
            raise InputError(f"'{word[:30]}' is not a date. Write each holiday as YYYY-MM-DD.") from None
    return tuple(days)


def current(connection: sa.Connection) -> Policy:
    latest = connection.scalar(sa.select(table.c.definition).order_by(table.c.version.desc()).limit(1))
    return _STORED.validate_python(latest or {})


def save(connection: sa.Connection, policy: Policy) -> Policy:
    if not policy.business_days or not set(policy.business_days) <= set(WEEKDAYS):
        raise InputError(f"The institution needs a business day. Choose from {', '.join(WEEKDAYS)}.")
    if not 1 <= policy.presume_after_days <= MAX_PRESUMPTION_DAYS:
        raise InputError(f"The period must be from 1 to {MAX_PRESUMPTION_DAYS:,} days. Choose another.")
    if current(connection).version != policy.version:
        raise InputError("Someone changed these settings while you had them open. Look at them again.")
    saved = replace(policy, holidays=tuple(sorted(set(policy.holidays))), version=policy.version + 1)
    connection.execute(table.insert().values(version=saved.version, definition=saved))
    return saved
