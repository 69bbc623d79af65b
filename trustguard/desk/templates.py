"""Rules for the limits that regulation speaks of. None is on until the institution confirms it."""

from trustguard.desk.rules import Condition, Rule
from trustguard.reports.limits import REPORTED_CASH_THRESHOLD, WALLET_CAPS, CashThreshold

_WALLET_BASIS = (
    "Branchless Banking Regulations, 4.3, edition of 30 December 2019, whose limits appear to have been "
    "superseded. Check the limit in force, and add a condition that picks out wallets of this level. "
    "The totals are of payments only, though receipts have the same limits. Level 1's daily limit exempts "
    "salary credits and payments to trusted merchants. Level 0's yearly limit of PKR 200,000 has no "
    "template, because totals reach back only 30 days."
)


def templates(cash: CashThreshold | None) -> list[Rule]:
    limits = {
        f"Level {level} wallet: {kind} limit": Condition(field, ">", float(cap))
        for level, caps in WALLET_CAPS.items()
        for kind, field, cap in (
            ("daily", "total_day", caps.day),
            ("monthly", "total_month", caps.month),
            ("balance", "balance after", caps.balance),
        )
        if cap
    }
    wallets = [_template(name, (condition,), _WALLET_BASIS) for name, condition in limits.items()]
    return [_cash_template(cash), *wallets]


def _cash_template(cash: CashThreshold | None) -> Rule:
    figure = (
        f"The amount is this deployment's setting, as of {cash.as_of}."
        if cash
        else "A notification sets the amount. It is not in the library: this one is from secondary sources."
    )
    limit = cash.rupees if cash else REPORTED_CASH_THRESHOLD
    return _template(
        "Cash above the reporting threshold",
        (Condition("cash", "is", True), Condition("amount", ">", limit)),
        f"Anti-Money Laundering Act, section 7(3), edition of 2022: currency transaction reports. {figure}",
    )


def _template(name: str, conditions: tuple[Condition, ...], basis: str) -> Rule:
    return Rule(name, conditions, currency="PKR", basis=basis)
