"""One statement on a product: its feeds, its latest file, its latest day and its week, the worst first."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

import sqlalchemy as sa

from trustguard.desk import rhythm
from trustguard.desk.latest_traffic import Reading
from trustguard.desk.retraining import Advice, Statement
from trustguard.workspace.outbox import Event, safe_text

_MAX_NAMED = 3
_FEEDS = {"files": ("Files", "new file"), "calls": ("API calls", "call")}
_BROKEN = (
    "So sudden a change looks like a broken feed, not a reason to retrain. "
    "Check the export, and withdraw the upload if it is wrong."
)
_VOLUME = "Unless it was a holiday or a campaign, rows are missing or were sent twice. Check the export."
_BEFORE_RETRAINING = "First check that the export is sound, and that confirmed frauds are being imported."
_ATTACK = (
    "No column explains it, so it may be an attack, or a new rule or threshold. "
    "Look at the queue before you change the model."
)


class Level(StrEnum):
    PROBLEM = "problem"
    WATCH = "watch"
    FINE = "fine"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Check:
    name: str
    """files, calls, file, day or week."""
    title: str
    level: Level
    headline: str
    details: tuple[str, ...] = ()
    advice: str = ""
    subject: str = ""
    """Tells one occasion from the next: a feed's last delivery, or an upload's number."""

    @property
    def words(self) -> str:
        return " ".join(filter(None, (*self.details, self.advice)))


def worst_first(checks: list[Check]) -> list[Check]:
    """Among equals the order stays. If all is well, the week leads."""
    urgent = {Level.PROBLEM: 0, Level.WATCH: 1}
    return sorted(checks, key=lambda check: urgent.get(check.level, 2 if check.name == "week" else 3))


def feed_checks(connection: sa.Connection, product: str, at: datetime) -> list[Check]:
    """For its files and its API calls, if it has any."""
    feeds = {
        "files": rhythm.file_deliveries(connection, product),
        "calls": rhythm.call_deliveries(connection, product, at),
    }
    newest = max((times[-1] for times in feeds.values() if times), default=at)
    return [
        _feed_check(name, times[-1], rhythm.longest_silence(times), at)
        for name, times in feeds.items()
        if times and newest - times[-1] <= rhythm.REPLACED_AFTER
    ]


def problem_events(product: str, checks: list[Check]) -> list[Event]:
    """For the notification channels. Each problem is told once for its subject."""
    problems = [check for check in checks if check.level is Level.PROBLEM]
    names = {check.name for check in problems}
    return [
        Event(
            "feed.stopped" if check.name in _FEEDS else "monitoring.problem",
            f"{product}: {check.headline}. {' '.join(check.details[:2])}",
            {"product": safe_text(product), "check": check.name, "headline": check.headline},
            once=f"{product} {check.name} {check.headline} {check.subject or date.today()}",
        )
        for check in problems
        if not (check.name == "day" and "file" in names)
    ]


def _feed_check(name: str, last: datetime, allowed: timedelta | None, at: datetime) -> Check:
    title, one = _FEEDS[name]
    ago = f"The last {one} came {_lasting(at - last)} ago."
    if allowed is None and at - last > rhythm.ONE_DELIVERY:
        return Check(
            name,
            title,
            Level.UNKNOWN,
            "No rhythm yet",
            (ago, "A rhythm takes four deliveries over three days."),
        )
    if allowed is None or at - last <= allowed:
        return Check(name, title, Level.FINE, "On time", (ago,))
    due = f"By the feed's own rhythm, the next was due within {_lasting(allowed)}."
    advice = "Nothing that it should bring is being scored. Check the job or system that sends it."
    return Check(
        name, title, Level.PROBLEM, f"{title} have stopped coming", (ago, due), advice, last.isoformat()
    )


def traffic_check(name: str, title: str, reading: Reading) -> Check:
    changes, surge = reading.changes, (reading.surge,) if reading.surge else ()
    if changes:
        details = [change.words for change in changes[:_MAX_NAMED]]
        if others := [change.subject for change in changes[_MAX_NAMED:]]:
            more = f" and {len(others) - 5} more" if len(others) > 5 else ""
            details.append(f"Also changed: {', '.join(others[:5])}{more}.")
        if [change.subject for change in changes] == ["Volume"]:
            headline = f"The latest {name} has an unusual volume"
            return Check(name, title, Level.PROBLEM, headline, (*details, *surge), _VOLUME)
        return Check(
            name, title, Level.PROBLEM, f"The latest {name} looks broken", (*details, *surge), _BROKEN
        )
    if surge:
        return Check(name, title, Level.PROBLEM, f"Alerts have surged in the latest {name}", surge, _ATTACK)
    count = f"{reading.rows:,} transaction{'' if reading.rows == 1 else 's'}"
    if not reading.compared:
        why = f"It has {count}. A comparison needs 30, and earlier traffic to hold them against."
        return Check(name, title, Level.UNKNOWN, "Not compared", (why,))
    return Check(name, title, Level.FINE, "As usual", (f"Its {count} look like earlier traffic.",))


def week_check(statement: Statement, *, feed_in_doubt: bool) -> Check:
    """While the feed is in doubt, the week holds its rows, and so neither advises nor reassures."""
    title = "Last 7 days"
    if feed_in_doubt:
        return Check(
            "week",
            title,
            Level.UNKNOWN,
            "Settle the latest traffic before any retraining",
            ("The week includes it.",),
        )
    levels = {Advice.RETRAIN: Level.PROBLEM, Advice.WATCH: Level.WATCH, Advice.KEEP: Level.FINE}
    level = levels.get(statement.advice, Level.UNKNOWN)
    advice = _BEFORE_RETRAINING if level is Level.PROBLEM else ""
    return Check("week", title, level, statement.advice.value, statement.reasons, advice)


def _lasting(time: timedelta) -> str:
    """
    >>> [_lasting(timedelta(hours=hours)) for hours in (0.2, 31, 80)]
    ['12 minutes', '31 hours', '3.3 days']
    """
    hours = max(time / timedelta(hours=1), 0)
    if hours < 2:
        return f"{hours * 60:.0f} minutes" if round(hours * 60) > 1 else "a moment"
    return f"{hours:.0f} hours" if hours < 72 else f"{hours / 24:.1f} days"
