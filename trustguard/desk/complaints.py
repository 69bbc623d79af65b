"""What a customer complained of, and what the institution has done about it."""

import math
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum

from trustguard.data.display import money
from trustguard.desk.policy import OWN_CLOCKS, Policy
from trustguard.errors import InputError

TAKEOVER, CARD_STOLEN, SCAM = "takeover", "card-stolen", "scam"
KINDS = {
    TAKEOVER: "SIM swap or account takeover",
    CARD_STOLEN: "Card lost or stolen",
    SCAM: "Tricked into paying",
    "transfer-error": "Failed or incorrect transfer",
    "": "Something else",
}
"""Where the report's rulebook has a circumstance for a kind, they have the same key."""
CHANNELS = ("Mobile app", "Internet banking", "Cards", "ATM", "USSD", "Wallet", "Phone banking", "All debits")
MAX_REFERENCE_LENGTH = 100
MAX_AMOUNT = 1e15


class Liability(StrEnum):
    INSTITUTION = "The institution"
    CUSTOMER = "The customer"
    OTHER_BANK = "The receiving bank"
    MERCHANT = "The merchant or agent"
    SHARED = "Shared"


@dataclass(frozen=True, kw_only=True)
class Complaint:
    """The day of the notice is the case's `notice_on`. A time with no zone is read in the desk's zone."""

    number: str = ""
    kind: str = ""
    notice_at: datetime | None = None
    """None if only the day is known."""
    channels: tuple[str, ...] = ()
    blocked_at: datetime | None = None
    raised_at: datetime | None = None
    """When a dispute was raised with the receiving bank."""
    raised_reference: str = ""
    not_needed: tuple[str, ...] = ()
    """The keys of the institution's own clocks that this complaint does without."""
    liability: Liability | None = None
    refunded: float | None = None
    refunded_on: date | None = None
    recovered: float | None = None
    recorded_at: datetime | None = None
    answered_at: datetime | None = None


def reference(text: str, what: str) -> str:
    """A number that someone else gave out, on one line."""
    text = " ".join(text.replace("\0", "").split())
    if len(text) > MAX_REFERENCE_LENGTH:
        raise InputError(f"The {what} has {len(text):,} characters. Shorten it to {MAX_REFERENCE_LENGTH}.")
    return text


def check(complaint: Complaint, notice_on: date, policy: Policy, now: datetime) -> None:
    """A block may come before the notice, since the institution may have seen the fraud first."""
    if complaint.kind not in KINDS or not set(complaint.channels) <= set(CHANNELS):
        raise InputError("The kind of complaint, or a channel, is unknown. Choose from the list.")
    times = {"notice": complaint.notice_at, "block": complaint.blocked_at, "dispute": complaint.raised_at}
    for what, at in times.items():
        if at and at > now:
            raise InputError(
                f"The time of the {what}, {policy.shown(at)}, is in the future: it is now "
                f"{policy.shown(now)}. Correct it. If the zone is wrong, an admin can set it under Settings."
            )
    if bool(complaint.channels) != bool(complaint.blocked_at):
        raise InputError("A block needs its channels and its time. Give both, or neither.")
    if complaint.raised_reference and not complaint.raised_at:
        raise InputError("The dispute with the receiving bank has a reference but no time. Give its time.")
    for what, amount in (("refunded", complaint.refunded), ("recovered", complaint.recovered)):
        if amount is not None and not (math.isfinite(amount) and 0 <= amount < MAX_AMOUNT):
            raise InputError(f"The amount {what} cannot be {amount:g}. Give 0 or more.")
    if bool(complaint.refunded) != bool(complaint.refunded_on):
        raise InputError("A refund needs its amount and its date. Give both, or neither.")
    if complaint.refunded_on and not notice_on <= complaint.refunded_on <= policy.day_of(now):
        raise InputError(f"The refund's date must be between the notice, {notice_on}, and today.")


def described(complaint: Complaint, notice_on: date, policy: Policy, currency: str | None) -> dict[str, str]:
    """What is known, under its labels."""
    c = complaint
    raised = c.raised_at and policy.shown(c.raised_at)
    lines = {
        "Complaint number": c.number,
        "Complaint of": c.kind and KINDS[c.kind],
        "Notice": policy.shown(c.notice_at or notice_on),
        "Channels blocked": c.blocked_at and f"{', '.join(c.channels)}, on {policy.shown(c.blocked_at)}",
        "Dispute raised": f"{raised}, reference {c.raised_reference}" if c.raised_reference else raised,
        "Not needed": ", ".join(OWN_CLOCKS[key].lower() for key in c.not_needed),
        "Liable": c.liability,
        "Refunded": c.refunded_on and f"{money(c.refunded, currency)}, on {policy.shown(c.refunded_on)}",
        "Recovered": c.recovered is not None and money(c.recovered, currency),
        "Customer answered": c.answered_at and policy.shown(c.answered_at),
    }
    return {label: str(text) for label, text in lines.items() if text}
