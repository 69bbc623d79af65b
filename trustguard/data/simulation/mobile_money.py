"""A month of made-up mobile-money traffic in PaySim's columns, for a first start and for tests."""

from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import Column, Kind, Meaning, Role, Schema
from trustguard.data.simulation.episodes import fraud_orders, look_alike_orders
from trustguard.data.simulation.population import Orders, Population, WalletType
from trustguard.errors import InputError

MAX_ROWS = 100_000_000
_FLAGGED_ABOVE = 200_000
_MIN_PAISA = 1_000
_STRIDE, _NAMES = 387_420_489, 2_000_000_000
_WAYS = (
    ("CASH_IN", Meaning.IN),
    *((name, Meaning.OUT) for name in ("CASH_OUT", "DEBIT", "PAYMENT", "TRANSFER")),
)
_COLUMNS = (
    Column("step", Role.TIME, Kind.NUMBER),
    Column("type", Role.TYPE, Kind.CATEGORY, meanings=_WAYS),
    Column("amount", Role.AMOUNT, Kind.NUMBER),
    Column("nameOrig", Role.ACCOUNT, Kind.TEXT),
    Column("oldbalanceOrg", Role.BALANCE_BEFORE, Kind.NUMBER),
    Column("newbalanceOrig", Role.BALANCE_AFTER, Kind.NUMBER),
    Column("nameDest", Role.COUNTERPARTY, Kind.TEXT),
    Column("oldbalanceDest", Role.COUNTERPARTY_BALANCE_BEFORE, Kind.NUMBER),
    Column("newbalanceDest", Role.COUNTERPARTY_BALANCE_AFTER, Kind.NUMBER),
    Column("isFraud", Role.LABEL, Kind.LABEL),
    Column("isFlaggedFraud", Role.INPUT, Kind.NUMBER),
)


def simulated_schema() -> Schema:
    return Schema(_COLUMNS, currency="PKR", seconds_per_tick=3600.0, simulated=True)


def simulate(rows: int, *, seed: int = 0, repeat_customers: bool = True) -> pl.DataFrame:
    """Exactly `rows` labelled payments in time order; the same seed gives the same table.

    Without `repeat_customers` nearly every sender has a name of its own, as in the real PaySim file.
    """
    if not 1 <= rows <= MAX_ROWS:
        raise InputError(f"Cannot simulate {rows:,} rows. Ask for between 1 and {MAX_ROWS:,}.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Use 0 or more.")
    people = Population(rows, np.random.default_rng(seed))
    frauds = round(rows * _fraud_rate(rows))
    episodes = Orders.joined([*fraud_orders(people, frauds), *look_alike_orders(people, frauds)])
    orders, turns = _in_turns(Orders.joined([episodes, people.everyday_orders(rows - len(episodes))]), people)
    opening = np.round(people.opening_rupees() * 100).astype(np.int64)
    paisa = _settle(orders, turns, opening.copy(), people)
    return _table(orders, paisa, opening, people, repeat_customers)


def are_simulated(names: pl.Series) -> bool:
    """Whether `simulate` made up these accounts: unscrambled, its names are neighbours, as no others are."""
    digits = names.cast(pl.String).unique().str.extract(r"^[CM]([0-9]{9,10})$").drop_nulls().cast(pl.Int64)
    gaps = np.diff(np.sort(digits.to_numpy() % _NAMES * pow(_STRIDE, -1, _NAMES) % _NAMES))
    # Names drawn at random would lie about _NAMES / len(gaps) apart.
    return len(gaps) >= 10 and bool(np.median(gaps) * len(gaps) < _NAMES / 100)


def _fraud_rate(rows: int) -> float:
    """One in 500 at full size. A small table gets more, or it would have too few to learn from."""
    return float(np.clip(0.035 * (rows / 5_000) ** -0.5, 0.002, 0.04))


def _in_turns(orders: Orders, people: Population) -> tuple[Orders, NDArray]:
    """Sort into turns, in each of which an account orders at most once; also gives where the turns start."""
    shuffled = people.random.permutation(len(orders))
    keys = pl.DataFrame({"hour": orders.hour[shuffled], "sender": orders.sender[shuffled]})
    place = pl.int_range(pl.len()).over("hour", "sender")
    turn = keys.select(pl.col("hour").cast(pl.Int64) * len(orders) + place).to_series().to_numpy()
    order = np.argsort(turn, kind="stable")
    return orders[shuffled[order]], np.flatnonzero(np.diff(turn[order], prepend=-1))


def _settle(orders: Orders, turns: NDArray, balance: NDArray, people: Population) -> NDArray:
    """The paisa that each order moves. An order that finds too little money is rewritten as a top-up."""
    paisa = np.round(orders.rupees * 100).astype(np.int64)
    for start, stop in pairwise([*turns, len(orders)]):
        turn, paid = orders[start:stop], paisa[start:stop]
        held = balance[turn.sender]
        np.copyto(paid, (held * turn.share).astype(np.int64), where=turn.share > 0)
        np.minimum(paid, held, out=paid, where=turn.fraud)
        short = (turn.type != WalletType.CASH_IN) & (
            (paid > held) | ((paid < _MIN_PAISA) & (held < 10 * _MIN_PAISA))
        )
        if short.any():
            paid[short] = (paid[short] * 2 // 50_000 + 1) * 50_000
            turn.type[short], turn.fraud[short] = WalletType.CASH_IN, False
            turn.receiver[short] = people.home_agent[turn.sender[short] % people.customers]
        sent = _sent(turn.type, paid)
        balance[turn.sender] -= sent
        np.add.at(balance, turn.receiver, sent)
    return paisa


def _sent(payment: NDArray, paisa: NDArray) -> NDArray:
    """A cash-in moves e-money the other way, from the agent to the customer."""
    return np.where(payment == WalletType.CASH_IN, -paisa, paisa)


def _balances_after(orders: Orders, sent: NDArray, opening: NDArray) -> NDArray:
    """The sender's and the receiver's balance after each row, from one running total per account."""
    account = np.column_stack([orders.sender, orders.receiver]).ravel()
    legs = pl.DataFrame({"account": account, "change": np.column_stack([-sent, sent]).ravel()})
    moved = legs.select(pl.col("change").cum_sum().over("account")).to_series().to_numpy()
    needed = np.zeros_like(opening)
    np.maximum.at(needed, account, -moved)
    # An agent starts the month with enough float for the cash-ins to come.
    opening = np.where(needed > opening, opening + needed, opening)
    return (moved + opening[account]).reshape(-1, 2).T


def _names(numbers: NDArray, is_merchant: NDArray, offset: int) -> pl.Series:
    scrambled = (numbers.astype(np.int64) * _STRIDE + offset) % _NAMES + 100_000_000
    return pl.Series(["C", "M"]).gather(is_merchant.astype(np.int8)) + pl.Series(scrambled).cast(pl.String)


def _table(
    orders: Orders, paisa: NDArray, opening: NDArray, people: Population, repeat_customers: bool
) -> pl.DataFrame:
    rows, sent = len(orders), _sent(orders.type, paisa)
    sender_after, receiver_after = _balances_after(orders, sent, opening)
    sender, receiver, to_shop = orders.sender, orders.receiver, orders.type == WalletType.PAYMENT
    offset = int(people.random.integers(10**9))
    if not repeat_customers:
        unused = people.accounts + np.arange(rows)
        sender = np.where(people.chance(0.002, rows), sender, unused)
        receiver = np.where(to_shop, unused, receiver)
    columns = (
        np.maximum(orders.hour, 1).astype(np.int64),
        pl.Series([payment.name for payment in WalletType]).gather(orders.type),
        paisa / 100,
        _names(sender, np.zeros(rows), offset),
        (sender_after + sent) / 100,
        sender_after / 100,
        _names(receiver, to_shop, offset),
        (receiver_after - sent) / 100,
        receiver_after / 100,
        orders.fraud.astype(np.int64),
        ((orders.type == WalletType.TRANSFER) & (paisa > _FLAGGED_ABOVE * 100)).astype(np.int64),
    )
    return pl.DataFrame({column.name: cells for column, cells in zip(_COLUMNS, columns, strict=True)})
