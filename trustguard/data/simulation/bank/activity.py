"""What customers and fraudsters ask the bank to do, and what becomes of it once balances are checked."""

from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from trustguard.data.simulation.bank.population import DAY, Population

TYPES = (
    "Raast",
    "IBFT",
    "Bill Payment",
    "Card Purchase",
    "ATM Withdrawal",
    "Cash Deposit",
    "Salary",
    "Home Remittance",
)
RAAST, IBFT, BILL, CARD, ATM, DEPOSIT, SALARY, REMITTANCE = range(len(TYPES))
EVENTS = ("Login", "Failed Login", "SIM Change", "Device Registered", "Password Reset", "Beneficiary Added")
LOGIN, FAILED_LOGIN, SIM_CHANGE, DEVICE_REGISTERED, PASSWORD_RESET, BENEFICIARY_ADDED = range(len(EVENTS))
NONE = -1
APPROVED, INSUFFICIENT_FUNDS = 0, 51
_SMALLEST_PAISA = 10_000


class Scenario(IntEnum):
    EVERYDAY = 0
    NEW_PHONE = 1
    LARGE_PAYMENT = 2
    MONEY_PASSED_ON = 3
    SHOPKEEPER = 4
    COMMITTEE = 5
    TRAVEL = 6
    FAMILY_DEVICE = 7
    SIM_SWAP = 8
    SCAM = 9
    MULE = 10


FRAUDS = (Scenario.SIM_SWAP, Scenario.SCAM, Scenario.MULE)
_FIELDS: dict[str, tuple[type, float]] = {
    # Each field of an order, with its type and its default.
    "time": (np.int32, 0),
    "scenario": (np.int8, Scenario.EVERYDAY),
    "type": (np.int8, RAAST),
    "account": (np.int32, NONE),
    "party": (np.int32, NONE),
    "credit": (np.bool_, False),
    "rupees": (np.float64, 0),
    "share": (np.float32, 0),  # In place of rupees: this share of the balance, or of the order it follows.
    "follows": (np.int32, NONE),  # An earlier order. If that moves no money, this one is never made.
    "reversal": (np.bool_, False),
    "device": (np.int32, NONE),  # Without a device and a city, the customer's own are used.
    "city": (np.int8, NONE),
    "address": (np.int64, NONE),
    "ring": (np.int32, NONE),
    "reported": (np.int32, NONE),  # The day on which the bank learns that it was fraud.
}


class Activity:
    """Collects the orders and events of every scenario."""

    def __init__(self, people: Population) -> None:
        self.people = people
        self.count = 0
        self._orders: list[pl.DataFrame] = []
        self._events: list[pl.DataFrame] = []

    def order(self, **given: ArrayLike) -> NDArray:
        """Add orders with these `_FIELDS`, and return their numbers."""
        size = np.size(given["time"])
        fields: dict[str, NDArray] = {
            name: np.broadcast_to(given.pop(name, default), size).astype(kind)
            for name, (kind, default) in _FIELDS.items()
        }
        assert not given, given.keys()
        numbers = np.arange(self.count, self.count + size, dtype=np.int32)
        self._orders.append(pl.DataFrame({"number": numbers, **fields}))
        self.count += size
        return numbers

    def event(self, kind: int, customer: NDArray, time: NDArray, chance: float | NDArray = 1.0) -> None:
        events = pl.DataFrame({"customer": customer.astype(np.int32), "time": time.astype(np.int32)})
        happened = self.people.chance(chance, len(time))
        self._events.append(events.filter(happened).with_columns(kind=pl.lit(kind, pl.Int8)))

    def transfers(self, count: int) -> NDArray:
        return np.where(self.people.chance(0.6, count), RAAST, IBFT)

    def orders(self) -> pl.DataFrame:
        """Those within the period, in the order in which they were added."""
        within = pl.col("time").is_between(0, self.people.days * DAY, closed="left")
        return pl.concat(self._orders).filter(within, pl.col("account") != pl.col("party"))

    def events(self) -> pl.DataFrame:
        return pl.concat(self._events).filter(pl.col("time") < self.people.days * DAY).sort(pl.all())


def stays_in_bank(people: Population) -> pl.Expr:
    """Whether an order pays one of the bank's own accounts, and so makes a second row."""
    return pl.col("party").is_between(0, people.accounts, closed="left")


def settled(orders: pl.DataFrame, people: Population) -> pl.DataFrame:
    """The orders that were made, in time order, with their `paisa` and the bank's `response`.

    Each depends on the balance that the ones before it left, so this is the simulator's only loop over rows.
    """
    orders = orders.sort("time", "number")
    balance = opening_paisa(people).tolist()
    moved = np.zeros(orders["number"].to_numpy().max() + 1, np.int64).data
    paisa, response = np.zeros(orders.height, np.int64), np.zeros(orders.height, np.int8)
    asked, answers = paisa.data, response.data
    fields = orders.select(
        "number",
        "account",
        pl.when(stays_in_bank(people)).then("party").otherwise(NONE),
        "credit",
        (pl.col("rupees") * 100).round().cast(pl.Int64),
        "share",
        "follows",
        careful=people.chance(0.85, orders.height),
    )
    rows = zip(*(cells.to_numpy().data for cells in fields), strict=True)
    for row, (number, account, payee, credit, amount, share, follows, careful) in enumerate(rows):
        held = balance[account]
        if follows != NONE:
            amount = moved[follows] if share == 1 else _rounded_down(moved[follows] * share)
        elif share:
            amount = _rounded_down(held * share)
        elif amount > held > 10 * _SMALLEST_PAISA and careful and not credit:
            amount = _rounded_down(held * held / (held + amount))  # Most people spend only what they have.
        asked[row] = amount
        if credit:
            balance[account] += amount
        elif amount > held:
            answers[row] = INSUFFICIENT_FUNDS
            continue
        else:
            balance[account] -= amount
            if payee != NONE:
                balance[payee] += amount
        moved[number] = amount
    return (
        orders.drop("rupees", "share", "follows")
        .with_columns(paisa=paisa, response=response)
        .filter(paisa > 0)
    )


def opening_paisa(people: Population) -> NDArray:
    return (people.opening_rupees * 100).astype(np.int64)


def _rounded_down(paisa: float) -> int:
    unit = 100_000 if paisa > 1_000_000 else 50_000 if paisa > 50_000 else _SMALLEST_PAISA
    return int(paisa // unit) * unit


def as_people_round(people: Population, rupees: NDArray) -> NDArray:
    unit = np.where(people.chance(0.85, len(rupees)), np.where(rupees > 10_000, 1_000, 100), 1)
    return np.ceil(rupees / unit) * unit
