"""Honest traffic: everyday payments, and the episodes that look like fraud."""

from datetime import date

import numpy as np
from numpy.typing import NDArray

from trustguard.data.simulation.bank import activity as bank
from trustguard.data.simulation.bank.activity import NONE, Activity, Scenario, as_people_round
from trustguard.data.simulation.bank.population import DAY, FAVOURITES, HOUR, MINUTE, PENSIONER, SALARIED

_EVERYDAY = (
    # The type, whether it is a credit, its share of everyday orders, and its size against the usual amount.
    (bank.RAAST, False, 0.22, 1.0),
    (bank.IBFT, False, 0.11, 2.0),
    (bank.BILL, False, 0.14, 0.7),
    (bank.CARD, False, 0.22, 0.6),
    (bank.ATM, False, 0.14, 1.6),
    (bank.RAAST, True, 0.08, 2.5),
    (bank.IBFT, True, 0.05, 4.0),
    (bank.DEPOSIT, True, 0.03, 7.0),
    (bank.REMITTANCE, True, 0.01, 12.0),
)


def everyday(log: Activity, count: int) -> None:
    people, random = log.people, log.people.random
    account = people.some_accounts(count)
    types, credits, shares, sizes = map(np.array, zip(*_EVERYDAY, strict=True))
    drawn = random.choice(len(_EVERYDAY), count, p=shares)
    kind, credit = types[drawn], credits[drawn]
    habit, favourite = people.chance(0.85, count), people.popular(np.arange(FAVOURITES), count)
    party = np.select(
        [kind <= bank.IBFT, kind == bank.BILL, kind == bank.CARD],
        [
            np.where(habit, people.friends[account, favourite], people.new_payees(count)),
            people.usual_billers[account, favourite],
            np.where(
                habit,
                people.usual_merchants[account, favourite],
                people.popular(people.card_merchants, count),
            ),
        ],
        NONE,
    )
    # Money from one of the bank's own accounts arrives through that account's order.
    from_here = credit & (party != NONE) & (party < people.accounts)
    party[from_here] = people.strangers[party[from_here]]
    rupees = people.rupees(account, sizes[drawn])
    rupees = np.select(
        [kind == bank.CARD, kind == bank.BILL, np.isin(kind, (bank.ATM, bank.DEPOSIT))],
        [rupees.round(2), np.ceil(rupees), np.ceil(rupees / 500) * 500],
        as_people_round(people, rupees),
    )
    log.order(
        time=people.usual_times(account),
        type=kind,
        account=account,
        party=party,
        credit=credit,
        rupees=rupees,
    )


def salaries(log: Activity, first_day: date, rows: int) -> None:
    people, random = log.people, log.people.random
    account = np.flatnonzero(np.isin(people.segment, (SALARIED, PENSIONER)))
    employer = random.integers(0, len(people.employers), len(account))
    orders_a_month = people.activity[account] * rows * 30 / people.days
    rupees = np.round(people.usual_rupees[account] * (4 + 0.35 * orders_a_month))
    for first in _month_starts(first_day, people.days):
        paid = (first + employer % 5) * DAY + 10 * HOUR + random.uniform(0, 4 * HOUR, len(account))
        log.order(
            time=paid,
            type=bank.SALARY,
            account=account,
            party=people.employers[employer],
            credit=True,
            rupees=rupees,
        )


def take_up_phone(
    log: Activity, customer: NDArray, time: NDArray, *, sim_change: float, reset: float
) -> NDArray:
    """The events of moving an account to another phone, whoever does it. Returns when it can first pay."""
    people, count = log.people, len(customer)
    log.event(bank.SIM_CHANGE, customer, time - people.wait(4 * HOUR, count), sim_change)
    forgot = people.chance(reset, count)
    for _ in range(3):
        log.event(
            bank.FAILED_LOGIN, customer, time - people.random.uniform(5, MINUTE, count), 0.1 + 0.3 * forgot
        )
    log.event(bank.PASSWORD_RESET, customer, time, forgot)
    registered = time + people.random.uniform(1, 6, count) * MINUTE
    log.event(bank.DEVICE_REGISTERED, customer, registered)
    return registered + 10 * MINUTE


def in_instalments(log: Activity, start: NDArray, more: float, gap: float) -> tuple[NDArray, NDArray]:
    """Each episode pays once, and on average `more` times again. Returns each payment's episode and time."""
    payments = 1 + log.people.random.poisson(more, len(start))
    episode = np.repeat(np.arange(len(start)), payments)
    clock = np.cumsum(log.people.wait(gap, len(episode)))
    return episode, start[episode] + clock - clock[np.cumsum(payments) - payments][episode]


def new_phones(log: Activity) -> None:
    """Some replace a lost phone and its SIM, and some then have a large payment to catch up on."""
    people, random = log.people, log.people.random
    customer = np.flatnonzero(people.chance(min(0.9, people.days / 450), people.customers))
    ready = take_up_phone(log, customer, people.usual_times(customer), sim_change=0.35, reset=0.45)
    people.phone_changed[customer] = ready
    pays = people.chance(0.6, len(customer))
    episode, time = in_instalments(log, ready[pays] + people.wait(25 * MINUTE, pays.sum()), 0.7, 15 * MINUTE)
    account, count = customer[pays][episode], len(episode)
    log.order(
        time=time,
        scenario=Scenario.NEW_PHONE,
        type=log.transfers(count),
        account=account,
        party=np.where(people.chance(0.5, count), people.new_payees(count), people.friends[account, 0]),
        share=1.15 * random.beta(1, 3, count),
    )


def stray_events(log: Activity) -> None:
    """Events that lead to nothing: a balance checked, a password forgotten, a SIM upgraded."""
    people = log.people
    yearly = {
        bank.LOGIN: 30,
        bank.FAILED_LOGIN: 4,
        bank.PASSWORD_RESET: 0.7,
        bank.SIM_CHANGE: 0.25,
        bank.BENEFICIARY_ADDED: 1,
    }
    for kind, rate in yearly.items():
        account = people.some_accounts(round(people.customers * rate * people.days / 365))
        log.event(kind, people.owner[account], people.usual_times(account))


def large_payments(log: Activity, count: int) -> None:
    """A motorcycle, a wedding hall or a term's fees: much of the balance goes to a new payee."""
    people, random = log.people, log.people.random
    account = people.some_accounts(count)
    episode, time = in_instalments(log, people.usual_times(account), 0.5, 30 * MINUTE)
    log.order(
        time=time,
        scenario=Scenario.LARGE_PAYMENT,
        type=log.transfers(len(time)),
        account=account[episode],
        party=people.new_payees(count)[episode],
        share=1.15 * random.beta(1.3, 2.5, len(time)),
    )


def money_passed_on(log: Activity, count: int) -> None:
    """Money arrives for somebody else, and is sent on or drawn within hours, sometimes in two steps."""
    people, random = log.people, log.people.random
    account = people.some_accounts(count)
    time, abroad = people.usual_times(account), people.chance(0.3, count)
    order = log.order(
        time=time,
        scenario=Scenario.MONEY_PASSED_ON,
        type=np.where(abroad, bank.REMITTANCE, log.transfers(count)),
        account=account,
        party=np.where(abroad, NONE, random.choice(people.strangers, count)),
        credit=True,
        rupees=as_people_round(people, people.rupees(account, 9)),
    )
    for cash_share in (0.2, 0.8):
        count = len(account)
        cash, time = people.chance(cash_share, count), time + people.wait(2 * HOUR, count)
        payee = np.where(people.chance(0.7, count), people.friends[account, 0], people.new_payees(count))
        order = log.order(
            time=time,
            scenario=Scenario.MONEY_PASSED_ON,
            type=np.where(cash, bank.ATM, log.transfers(count)),
            account=account,
            party=np.where(cash, NONE, payee),
            follows=order,
            share=random.uniform(0.8, 1, count),
        )
        here = ~cash & (payee < people.accounts)
        account, time, order = payee[here], time[here], order[here]


def shopkeepers(log: Activity, count: int) -> None:
    """Many people pay a shop by Raast, and it sends most of its takings to its suppliers."""
    people, random = log.people, log.people.random
    buyer, here = people.some_accounts(count), people.chance(0.5, count)
    shop = people.usual_shops[buyer, people.popular(np.arange(FAVOURITES), count)]
    log.order(
        time=people.usual_times(buyer),
        scenario=Scenario.SHOPKEEPER,
        account=np.where(here, buyer, shop),
        party=np.where(here, shop, random.choice(people.strangers, count)),
        credit=~here,
        rupees=as_people_round(people, people.rupees(buyer, 0.6)),
    )
    shop = shop[: count // 12]
    log.order(
        time=people.usual_times(shop),
        scenario=Scenario.SHOPKEEPER,
        type=log.transfers(len(shop)),
        account=shop,
        party=people.friends[shop, random.integers(1, FAVOURITES, len(shop))],
        share=random.uniform(0.3, 0.95, len(shop)),
    )


def committees(log: Activity, first_day: date) -> None:
    """A savings circle: each month its members pay the collector, who hands the pot to one of them."""
    people, random = log.people, log.people.random
    count = max(1, people.customers // 100)
    collector, size = people.some_accounts(count), random.integers(6, 15, count)
    dues, due_day = random.choice([2_000, 5_000, 10_000, 20_000], count), random.integers(2, 20, count)
    circle = np.repeat(np.arange(count), size)
    here = people.chance(0.55, len(circle))
    member = np.where(here, people.some_accounts(len(circle)), random.choice(people.strangers, len(circle)))
    account = np.where(here, member, collector[circle])
    for month, first in enumerate(_month_starts(first_day, people.days)):
        log.order(
            time=people.usual_times(account, first + due_day[circle] + random.integers(0, 3, len(circle))),
            scenario=Scenario.COMMITTEE,
            type=log.transfers(len(circle)),
            account=account,
            party=np.where(here, collector[circle], member),
            credit=~here,
            rupees=dues[circle],
        )
        log.order(
            time=people.usual_times(collector, first + due_day + 3),
            scenario=Scenario.COMMITTEE,
            type=log.transfers(count),
            account=collector,
            party=member[np.cumsum(size) - size + month % size],
            rupees=dues * size,
        )


def _month_starts(first_day: date, days: int) -> NDArray:
    """The first of each month that the period touches, in days from its start."""
    start = np.datetime64(first_day)
    months = np.unique((start + np.arange(days)).astype("datetime64[M]"))
    return (months - start).astype(int)
