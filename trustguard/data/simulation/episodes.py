"""Simulated frauds, and for each of them an honest habit that looks much the same."""

import numpy as np
from numpy.typing import NDArray

from trustguard.data.simulation.population import HOURS, Orders, Population, WalletType

DAILY_LIMIT = 50_000
"""The rupee limit that structured payments stay just under."""


def fraud_orders(people: Population, rows: int) -> list[Orders]:
    """About `rows` fraudulent orders. Each pattern's share is divided by the rows in one episode."""
    return [
        *_takeovers(people, round(rows * 0.56 / 2)),
        *_cash_drains(people, round(rows * 0.08)),
        *_mule_fan_ins(people, round(rows * 0.2 / 6)),
        *_structuring(people, round(rows * 0.16 / 4)),
    ]


def look_alike_orders(people: Population, rows: int) -> list[Orders]:
    """Honest orders that trip the rules one would write against `rows` frauds."""
    return [
        *_sweeps(people, round(rows * 0.7)),
        *_remittances(people, round(rows * 0.09)),
        *_savings_committees(people, round(rows * 0.04)),
        *_supplier_payments(people, round(rows * 0.08)),
    ]


def _fraud_hours(people: Population, count: int) -> NDArray:
    """Spread evenly over the month, and often while the victim sleeps."""
    day = ((np.arange(count) + people.random.random(count)) / count * (HOURS // 24)).astype(int)
    night = people.chance(0.45, count)
    return day * 24 + people.random.integers(0, np.where(night, 6, 24))


def _mules(people: Population, victims: NDArray) -> NDArray:
    """Most are wallets opened for the purpose; some are customers who lend theirs."""
    count = len(victims)
    return np.where(people.chance(0.85, count), people.new_wallets(count), people.others(victims))


def _drained_shares(people: Population, count: int) -> NDArray:
    return np.where(people.chance(0.6, count), 1, people.random.uniform(0.45, 0.98, count))


def _mule_cash_outs(people: Population, hour: NDArray, mule: NDArray) -> Orders:
    count = len(mule)
    share = np.where(people.chance(0.7, count), 1, people.random.uniform(0.85, 1, count))
    later = hour + people.random.integers(1, 3, count)
    return Orders.of(
        later, WalletType.CASH_OUT, mule, people.any_of(people.agents, count), share=share, fraud=True
    )


def _takeovers(people: Population, count: int) -> list[Orders]:
    """A stolen PIN: the balance goes to a mule, who takes it out in cash."""
    victim, hour = people.some_customers(count), _fraud_hours(people, count)
    mule = _mules(people, victim)
    drain = Orders.of(
        hour, WalletType.TRANSFER, victim, mule, share=_drained_shares(people, count), fraud=True
    )
    return [drain, _mule_cash_outs(people, hour, mule)]


def _cash_drains(people: Population, count: int) -> list[Orders]:
    """A stolen phone, emptied at an agent whom its owner never uses."""
    victim, agent = people.some_customers(count), people.any_of(people.agents, count)
    share = _drained_shares(people, count)
    return [
        Orders.of(_fraud_hours(people, count), WalletType.CASH_OUT, victim, agent, share=share, fraud=True)
    ]


def _mule_fan_ins(people: Population, count: int) -> list[Orders]:
    """A prize or parcel scam: several victims pay one wallet within hours."""
    start, mule = _fraud_hours(people, count), people.new_wallets(count)
    scam = np.arange(count).repeat(people.random.integers(3, 8, count))
    victim = people.some_customers(len(scam))
    rupees = people.as_people_round(people.usual_rupees[victim] * people.random.uniform(2, 7, len(scam)))
    hour = start[scam] + people.random.integers(0, 8, len(scam))
    paid = Orders.of(hour, WalletType.TRANSFER, victim, mule[scam], rupees=rupees, fraud=True)
    return [paid, _mule_cash_outs(people, start + 7, mule)]


def _structuring(people: Population, count: int) -> list[Orders]:
    """A large deposit leaves in quick pieces, each just under the limit."""
    owner, start = people.some_customers(count), _fraud_hours(people, count)
    pieces = people.random.integers(3, 6, count)
    deposit = Orders.of(
        start, WalletType.CASH_IN, owner, people.home_agent[owner], rupees=pieces * DAILY_LIMIT
    )
    run = np.arange(count).repeat(pieces)
    hour = start[run] + people.random.integers(1, 6, len(run))
    rupees = _just_under_the_limit(people, len(run))
    return [
        deposit,
        Orders.of(
            hour, WalletType.TRANSFER, owner[run], _mules(people, owner[run]), rupees=rupees, fraud=True
        ),
    ]


def _just_under_the_limit(people: Population, count: int) -> NDArray:
    return DAILY_LIMIT - 100 * people.random.integers(1, 45, count)


def _sweeps(people: Population, count: int) -> list[Orders]:
    """People empty their own wallets too, but by day and to an agent or a payee whom they know."""
    owner, in_cash = people.some_customers(count), people.chance(0.55, count)
    payment = np.where(in_cash, WalletType.CASH_OUT, WalletType.TRANSFER)
    receiver = np.where(in_cash, people.home_agent[owner], people.payees[owner, 0])
    return [
        Orders.of(people.usual_hours(owner), payment, owner, receiver, share=_drained_shares(people, count))
    ]


def _remittances(people: Population, families: int) -> list[Orders]:
    """Money sent home to a wallet that is otherwise empty, and collected in full soon after."""
    earner, home = people.some_customers(families), people.new_wallets(families)
    agent = people.any_of(people.agents, families)
    family = np.arange(families).repeat(4)
    sender = earner[family]
    hour = people.usual_hours(sender)
    rupees = people.as_people_round(people.usual_rupees[sender] * people.random.uniform(1, 4, len(family)))
    collected = hour + people.random.choice([1, 2, 3, 22, 24, 26], len(family))
    return [
        Orders.of(hour, WalletType.TRANSFER, sender, home[family], rupees=rupees),
        Orders.of(collected, WalletType.CASH_OUT, home[family], agent[family], share=1),
    ]


def _savings_committees(people: Population, count: int) -> list[Orders]:
    """Members pay the month's collector on the same day."""
    collector = people.some_customers(count)
    committee = np.arange(count).repeat(people.random.integers(4, 10, count))
    hour = people.usual_hours(collector)[committee] + people.random.integers(0, 6, len(committee))
    dues = people.random.choice([2_000, 5_000, 10_000], count)[committee]
    return [
        Orders.of(
            hour, WalletType.TRANSFER, people.others(collector[committee]), collector[committee], rupees=dues
        )
    ]


def _supplier_payments(people: Population, count: int) -> list[Orders]:
    """A shopkeeper deposits the takings and pays regular suppliers as much as the limit allows."""
    owner = people.some_customers(count)
    start = people.usual_hours(owner)
    deposit = Orders.of(start, WalletType.CASH_IN, owner, people.home_agent[owner], rupees=3 * DAILY_LIMIT)
    payments = [
        Orders.of(
            start + wait, WalletType.TRANSFER, owner, supplier, rupees=_just_under_the_limit(people, count)
        )
        for wait, supplier in zip((1, 2, 24), people.payees[owner].T, strict=True)
    ]
    return [deposit, *payments]
