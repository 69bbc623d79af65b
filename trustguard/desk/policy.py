"""What the institution sets for its desk: its calendar, its own clocks, and when silence is legitimate."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.data.display import moment
from trustguard.data.schema import Schema
from trustguard.desk.tables import policy as table
from trustguard.errors import InputError

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MAX_PRESUMPTION_DAYS = 3650
MAX_PERIOD = 10_000
MINUTES, HOURS, BUSINESS_DAYS = UNITS = ("minutes", "hours", "business days")
BLOCK, RAISE, ANSWER = "block", "raise", "answer"
OWN_CLOCKS = {
    BLOCK: "Block the customer's channels",
    RAISE: "Raise a dispute with the receiving bank",
    ANSWER: "Answer the complaint",
}
"""The clocks whose periods the institution sets. Each runs from the customer's notice."""


@dataclass(frozen=True)
class Period:
    count: int
    unit: str = BUSINESS_DAYS

    @property
    def in_days(self) -> bool:
        return self.unit == BUSINESS_DAYS

    def __str__(self) -> str:
        return f"{self.count:,} {self.unit.removesuffix('s') if self.count == 1 else self.unit}"


@dataclass(frozen=True, kw_only=True)
class Policy:
    business_days: tuple[str, ...] = WEEKDAYS[:5]
    holidays: tuple[date, ...] = ()
    presume_after_days: int = 60
    time_zone: str | None = None
    """None stands for the server's."""
    clocks: dict[str, Period] = field(
        default_factory=lambda: {BLOCK: Period(15, MINUTES), RAISE: Period(30, MINUTES)}
    )
    officers: tuple[str, ...] = ()
    """The members who handle STRs, besides the admins."""
    version: int = 0

    @property
    def zone_name(self) -> str:
        return self.now().tzname() or ""

    def placed(self, at: datetime) -> datetime:
        """In the desk's zone. A time with no zone is taken to be in it."""
        zone = ZoneInfo(self.time_zone) if self.time_zone else None
        return (at if at.tzinfo else at.replace(tzinfo=zone)).astimezone(zone)

    def now(self) -> datetime:
        return self.placed(datetime.now(UTC)).replace(second=0, microsecond=0)

    def day_of(self, at: datetime) -> date:
        return self.placed(at).date()

    def end_of(self, day: date) -> datetime:
        return self.placed(datetime.combine(day, time(23, 59, 59)))

    def shown(self, at: date) -> str:
        """
        >>> Policy(time_zone="Asia/Karachi").shown(datetime(2026, 3, 1, 20, 5, tzinfo=UTC))
        '2 Mar 2026, 01:05 PKT'
        """
        if not isinstance(at, datetime):
            return moment(at, Schema(()))
        return f"{moment(self.placed(at), Schema(()))} {self.placed(at):%Z}"

    def after(self, start: datetime, period: Period) -> datetime:
        """Minutes and hours run through nights and holidays. Business days run to the end of the last."""
        if period.in_days:
            return self.end_of(self.business_days_after(self.day_of(start), period.count))
        return self.placed(start.astimezone(UTC) + timedelta(**{period.unit: period.count}))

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


def pakistan_holidays(*years: int) -> dict[date, str]:
    """To offer, never to assume: the name of a holiday that follows the moon ends in "(estimated)"."""
    from holidays import country_holidays

    return dict(sorted(country_holidays("PK", years=years, language="en_US").items()))


def current(connection: sa.Connection) -> Policy:
    latest = connection.scalar(sa.select(table.c.definition).order_by(table.c.version.desc()).limit(1))
    return _STORED.validate_python(latest or {})


def save(connection: sa.Connection, policy: Policy) -> Policy:
    if not policy.business_days or not set(policy.business_days) <= set(WEEKDAYS):
        raise InputError(f"The institution needs a business day. Choose from {', '.join(WEEKDAYS)}.")
    if not 1 <= policy.presume_after_days <= MAX_PRESUMPTION_DAYS:
        raise InputError(f"The period must be from 1 to {MAX_PRESUMPTION_DAYS:,} days. Choose another.")
    if policy.time_zone and policy.time_zone not in available_timezones():
        raise InputError(f"There is no time zone '{policy.time_zone[:40]}'. Name one such as Asia/Karachi.")
    for key, period in policy.clocks.items():
        if key not in OWN_CLOCKS or period.unit not in UNITS or not 1 <= period.count <= MAX_PERIOD:
            raise InputError(f"A clock runs for 1 to {MAX_PERIOD:,} minutes, hours or business days.")
    if current(connection).version != policy.version:
        raise InputError("Someone changed these settings while you had them open. Look at them again.")
    saved = replace(
        policy,
        holidays=tuple(sorted(set(policy.holidays))),
        officers=tuple(sorted({name.lower() for name in policy.officers})),
        version=policy.version + 1,
    )
    connection.execute(table.insert().values(version=saved.version, definition=saved))
    return saved
