"""A product's history, alerts and labels, worked out one row at a time in the slow and obvious way."""

from dataclasses import dataclass, field
from datetime import timedelta

HOUR, DAY, WEEK, MONTH = (timedelta(hours=hours) for hours in (1, 24, 168, 720))
WINDOWS = {"hour": HOUR, "day": DAY, "week": WEEK, "month": MONTH}


def is_credit(row):
    return row["Dr/Cr"] == "CR"


def kind(row):
    return "reversal" if row["Status"] == "Reversed" else "credit" if is_credit(row) else "payment"


def same_transaction(one, other):
    """As the manual states it, for rows with an id and an account."""
    if (one["Txn ID"], one["Account"], kind(one)) != (other["Txn ID"], other["Account"], kind(other)):
        return False
    return abs(one["Time"] - other["Time"]) <= timedelta(seconds=60)


@dataclass(eq=False)
class Stored:
    row: dict
    reported: int | None = None
    decided: int | None = None
    alert: float | None = None
    """The amount that its standing alert shows."""
    is_decided: bool = False

    @property
    def label(self):
        sources = (self.reported or None, self.decided, self.reported, self.row["Fraud"])
        return next((label for label in sources if label is not None), None)


@dataclass
class Reference:
    stored: list[Stored] = field(default_factory=list)

    def find(self, row):
        return next((each for each in self.stored if same_transaction(each.row, row)), None)

    def take(self, rows):
        """Stores a group of rows. Returns each row's version, how many are new, and the corrected."""
        before, versions = {each: dict(each.row) for each in self.stored}, []
        for row in rows:
            if known := self.find(row):
                known.row |= {name: cell for name, cell in row.items() if cell is not None and name != "Time"}
            else:
                self.stored.append(known := Stored(dict(row)))
            versions.append((known, dict(known.row)))
        corrected = {each for each, was in before.items() if was | {"Fraud": 0} != each.row | {"Fraud": 0}}
        return versions, len(self.stored) - len(before), corrected

    def history(self, row):
        """The history columns of a row, from everything that is stored."""
        now, earlier = row["Time"], [each for each in self.stored if each.row["Time"] < row["Time"]]
        moved = self._not_reversed([each.row for each in earlier])
        found = {"rows": sum(each.row["Account"] == row["Account"] for each in earlier)}
        for role, name in (("account", "Account"), ("counterparty", "Payee")):
            own = [each for each in earlier if each.row[name] == row[name]]
            tried = [each.row for each in own if not is_credit(each.row)]
            paid = [other for other in moved if other[name] == row[name] and not is_credit(other)]
            columns = {"usual_amount": sum(p["Amount"] for p in paid) / len(paid) if paid else None}
            columns["idle"] = _since(now, [p["Time"] for p in tried if p["Status"] == "Approved"])
            for window, length in WINDOWS.items():
                recent = [p["Amount"] for p in paid if p["Time"] >= now - length]
                columns |= {f"count_{window}": len(recent), f"amount_{window}": sum(recent)}
                declined = [p for p in tried if p["Status"] == "Declined" and p["Time"] >= now - length]
                columns[f"declines_{window}"] = len(declined)
            columns |= _outcomes(now, [(each.row["Time"] + WEEK, each.label) for each in own])
            found |= {f"{role}_{key}": None if row[name] is None else value for key, value in columns.items()}
        mine = [other for other in moved if other["Account"] == row["Account"]]
        credits = [other["Amount"] for other in mine if is_credit(other) and other["Time"] >= now - DAY]
        payers = {
            each.row["Account"]
            for each in earlier
            if each.row["Payee"] == row["Payee"]
            and (kind(each.row), each.row["Status"]) == ("payment", "Approved")
            and each.row["Time"] >= now - WEEK
        }
        new_payee = not any(other["Payee"] == row["Payee"] and not is_credit(other) for other in mine)
        return found | {
            "account_received_day": sum(credits),
            "account_receipts_day": len(credits),
            "new_payee": None if row["Payee"] is None else new_payee,
            "senders_week": None if row["Payee"] is None else len(payers),
        }

    @staticmethod
    def _not_reversed(rows):
        standing = []
        for row in sorted(rows, key=lambda row: (row["Time"], kind(row) == "reversal", is_credit(row))):
            twins = [p for p in standing if all(p[n] == row[n] for n in ("Account", "Payee", "Amount"))]
            if row["Status"] == "Approved":
                standing.append(row)
            elif row["Status"] == "Reversed" and twins and row["Time"] - twins[-1]["Time"] <= MONTH:
                standing = [p for p in standing if p is not twins[-1]]
        return standing


def _since(now, times):
    return (now - max(times)).total_seconds() if times else None


def _outcomes(now, labels):
    frauds, goods = ([when for when, label in labels if label == wanted and when < now] for wanted in (1, 0))
    found = {"since_fraud": _since(now, frauds), "since_good": _since(now, goods)}
    found["fraud_streak"] = sum(not goods or when >= max(goods) for when in frauds)
    for window in ("week", "month"):
        bad, good = (sum(when >= now - WINDOWS[window] for when in each) for each in (frauds, goods))
        found[f"fraud_rate_{window}"] = bad / (bad + good) if bad + good else None
    return found
