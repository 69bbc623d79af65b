"""From orders to a statement's rows: both sides of a transfer, declines, reversals, devices and places."""

import numpy as np
import polars as pl

from trustguard.data.simulation.bank import activity as bank
from trustguard.data.simulation.bank.activity import NONE, Activity, Scenario, stays_in_bank
from trustguard.data.simulation.bank.population import MINUTE, Population

CHANNELS = ("Mobile App", "Internet Banking", "POS", "ATM", "Branch", "Inward Clearing")
APP, WEB, POS, ATM, BRANCH, INWARD = range(len(CHANNELS))
_REVERSED_SHARE, _MIN_RETRIED_SHARE = 0.006, 0.01
_DO_NOT_HONOUR, _WRONG_PIN, _SWITCH_DOWN = 5, 55, 91
_APPROVED = pl.col("response") == bank.APPROVED


def posted(log: Activity, rows: int) -> pl.DataFrame:
    """Exactly `rows` rows in time order, each with the balance before it."""
    people = log.people
    _reverse_some(log)
    orders = _with_context(bank.settled(_fitting(log, rows), people), people).with_row_index("turn")
    received = orders.filter(stays_in_bank(people), _APPROVED)
    received = received.with_columns(account="party", party="account", credit=True, reported=NONE)
    postings = pl.concat([orders, _with_context(received, people)], how="vertical_relaxed")
    postings = pl.concat(
        [postings, _failed_tries(orders, rows - postings.height, people)], how="vertical_relaxed"
    )
    change = pl.when(_APPROVED).then(pl.when("credit").then("paisa").otherwise(-pl.col("paisa"))).otherwise(0)
    opening = pl.lit(pl.Series(bank.opening_paisa(people))).gather(pl.col("account"))
    postings = postings.sort("time", "turn", "credit")
    return postings.with_columns(balance=opening + change.cum_sum().over("account") - change)


def _reverse_some(log: Activity) -> None:
    """A payment to another bank times out, and the money comes back."""
    people, orders = log.people, log.orders()
    failed = orders.filter(
        ~pl.col("credit"), ~stays_in_bank(people), people.chance(_REVERSED_SHARE, orders.height)
    )
    log.order(
        **{name: failed[name].to_numpy() for name in ("scenario", "type", "account", "party", "ring")},
        time=failed["time"].to_numpy() + people.wait(10 * MINUTE, failed.height),
        follows=failed["number"].to_numpy(),
        share=1,
        credit=True,
        reversal=True,
    )


def _fitting(log: Activity, rows: int) -> pl.DataFrame:
    """Leave out the everyday orders that would make too many rows. They were added last, in no order."""
    orders = log.orders().sort(~pl.col("reversal"), maintain_order=True)
    return orders.filter((1 + stays_in_bank(log.people)).cum_sum() <= rows * (1 - _MIN_RETRIED_SHARE))


def _with_context(rows: pl.DataFrame, people: Population) -> pl.DataFrame:
    """Give each row its channel, device, address and place. A credit is booked in the customer's city."""
    random, count = people.random, rows.height
    time, kind, credit, scenario = (rows[name].to_numpy() for name in ("time", "type", "credit", "scenario"))
    customer = people.owner[rows["account"].to_numpy()]
    handled = (rows["device"].to_numpy() != NONE) & ~credit
    online, on_web = ~credit & (kind <= bank.BILL), people.chance(people.web_share[customer], count)
    # A reversal is booked to its payment's channel.
    remote = online | (rows["reversal"].to_numpy() & (kind <= bank.BILL))
    channel = np.select(
        [remote & on_web, remote, kind == bank.CARD, kind == bank.ATM, kind == bank.DEPOSIT],
        [WEB, APP, POS, ATM, BRANCH],
        INWARD,
    )
    phone = np.where(
        time < people.phone_changed[customer], people.phone[customer], people.next_phone[customer]
    )
    device = np.where(handled, rows["device"], np.where(on_web, people.computer[customer], phone))

    on_trip = (time > people.trip_start[customer]) & (time < people.trip_end[customer])
    city = np.where(on_trip & ~credit, people.trip_city[customer], people.city[customer])
    # A day out, or a mobile network that places its user in another city.
    city = np.where(~credit & people.chance(0.03, count), people.any_city(count), city)
    city = np.where(handled, rows["city"], city)
    away = city != people.city[customer]
    at_home = online & ~away & ~handled & people.chance(0.55, count)
    own_network = ~away & people.chance(0.8, count)
    address = np.select(
        [handled, at_home, own_network],
        [
            rows["address"],
            people.home_address[customer],
            people.mobile_network[customer] * 256 + random.integers(2, 255, count),
        ],
        people.any_address(city, mobile=people.chance(0.7, count)),
    )
    home = people.home[customer] + random.normal(0, 0.002, (count, 2))
    place = np.where(at_home[:, None], home, people.somewhere_in(city)).round(4)

    shared = online & (np.bincount(people.phone, minlength=people.devices)[device] > 1)
    plain = scenario == Scenario.EVERYDAY
    scenario = np.select(
        [plain & away & on_trip, plain & shared], [Scenario.TRAVEL, Scenario.FAMILY_DEVICE], scenario
    )
    return rows.with_columns(
        scenario=scenario.astype(np.int8),
        channel=channel.astype(np.int8),
        device=np.where(online, device, NONE).astype(np.int32),
        address=np.where(online, address, NONE),
        city=city.astype(np.int8),
        latitude=place[:, 0],
        longitude=place[:, 1],
    )


def _failed_tries(orders: pl.DataFrame, count: int, people: Population) -> pl.DataFrame:
    """Declined tries just before some payments. They move no money, so they can make up the row count."""
    debits = orders.filter(~pl.col("credit"), pl.col("time") > 3 * MINUTE)
    tries = debits[people.random.integers(0, debits.height, count)]
    codes = np.array([_DO_NOT_HONOUR, _WRONG_PIN, _SWITCH_DOWN], np.int8)
    earlier = people.random.integers(15, 3 * MINUTE, count, np.int32)
    return tries.with_columns(time=pl.col("time") - earlier, response=people.random.choice(codes, count))


def log_sessions(log: Activity, postings: pl.DataFrame) -> None:
    """The logins before online payments, and the beneficiaries added for them. Fraud gets the same."""
    people, random = log.people, log.people.random
    online = postings.select("time", "account", "party", "type", "device").filter(pl.col("device") != NONE)
    starts = online.filter(pl.col("time").diff().over("account", "device").fill_null(np.inf) > 15 * MINUTE)
    customer = people.owner[starts["account"].to_numpy()]
    time = starts["time"].to_numpy() - random.uniform(2 * MINUTE, 5 * MINUTE, starts.height)
    log.event(bank.LOGIN, customer, time)
    log.event(bank.FAILED_LOGIN, customer, time - random.uniform(5, MINUTE, starts.height), 0.05)

    firsts = online.filter(pl.col("type") <= bank.IBFT).unique(
        ["account", "party"], keep="first", maintain_order=True
    )
    account, party, time = (firsts[name].to_numpy() for name in ("account", "party", "time"))
    saved = (np.hstack([people.friends, people.usual_shops])[account] == party[:, None]).any(axis=1)
    added = time - random.uniform(20, 2 * MINUTE, len(time))
    log.event(bank.BENEFICIARY_ADDED, people.owner[account], added, 0.75 * ~saved)
