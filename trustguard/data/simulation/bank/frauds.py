"""SIM-swap takeovers, scams, and the mule rings that carry the money away."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.simulation.bank import activity as bank
from trustguard.data.simulation.bank.activity import NONE, Activity, Scenario, as_people_round
from trustguard.data.simulation.bank.honest import in_instalments, take_up_phone
from trustguard.data.simulation.bank.population import DAY, MINUTE

MAX_REPORT_DAYS = 30
_LABELS_A_RING = 45


class Rings:
    """Each ring is busy for a few weeks. Its members are customers, who also lead ordinary lives.

    Collectors receive what victims pay, and pass it to cashers, who draw it or send it out of the bank.
    """

    def __init__(self, log: Activity, count: int) -> None:
        people, random = log.people, log.people.random
        self.log, self.count = log, count
        self.collectors, self.cashers = random.integers(2, 5, count), random.integers(2, 6, count)
        size = self.collectors + self.cashers
        self.first, self.ring = np.cumsum(size) - size, np.repeat(np.arange(count), size)
        members = len(self.ring)
        self.collects = np.arange(members) - self.first[self.ring] < self.collectors[self.ring]
        appeal = (1 + 3 * (people.days_a_customer < 365) + (people.age < 30))[people.owner]
        self.account = random.choice(people.accounts, members, replace=False, p=appeal / appeal.sum())
        self.phone, self.city = people.new_devices(count), people.any_city(count)
        self.address = people.any_address(self.city, mobile=people.chance(0.6, count))
        self.exits = people.new_parties(2 * count).reshape(count, 2)
        self.on_ring_phone = people.chance(0.8, count)[self.ring] & people.chance(0.6, members)
        investigated = np.arange(count) % 3 == random.integers(min(count, 3))
        self.found_out = self.collects & investigated[self.ring] & people.chance(0.85, members)
        self.first_payment = np.full(members, np.inf)
        # Not all stolen money goes through this bank's accounts.
        self.outside_mules = people.new_parties(6 * count).reshape(count, 6)

    def busy_at(self, time: NDArray) -> NDArray:
        people = self.log.people
        place = (time + people.random.normal(0, 5 * DAY, len(time))) / (people.days * DAY)
        return (np.abs(1 - np.abs(1 - place)) * self.count).astype(int).clip(0, self.count - 1)

    def collector_in(self, ring: NDArray, *, local: bool) -> NDArray:
        """This bank's victims pay only the first half of a ring's collectors. Victims elsewhere pay any."""
        choices = (self.collectors[ring] + 1) // 2 if local else self.collectors[ring]
        return self.first[ring] + self.log.people.random.integers(0, choices)

    def receive(self, episode: NDArray, time: NDArray, ring: NDArray, **fields: NDArray | int) -> None:
        """Victims' payments. Each episode has a `ring`, and pays its collector or a mule at another bank."""
        people, count = self.log.people, len(ring)
        member, here = self.collector_in(ring, local=True)[episode], people.chance(0.45, count)[episode]
        used_before = self.outside_mules[ring, people.random.integers(0, 6, count)]
        outside = np.where(people.chance(0.6, count), used_before, people.new_parties(count))[episode]
        order = self.log.order(
            time=time,
            type=self.log.transfers(len(time)),
            party=np.where(here, self.account[member], outside),
            ring=np.where(here, ring[episode], NONE),
            **fields,
        )
        self._launder(member[here], order[here], time[here])

    def receive_from_other_banks(self, count: int) -> None:
        people = self.log.people
        victim = people.some_accounts(count)  # Only lends its hours and amounts to a victim elsewhere.
        time = people.usual_times(victim)
        member = self.collector_in(self.busy_at(time), local=False)
        order = self.log.order(
            time=time,
            scenario=Scenario.MULE,
            type=self.log.transfers(count),
            account=self.account[member],
            party=people.random.choice(people.strangers, count),
            credit=True,
            rupees=as_people_round(people, people.rupees(victim, 8)),
            ring=self.ring[member],
        )
        self._launder(member, order, time)

    def _launder(self, member: NDArray, order: NDArray, time: NDArray) -> None:
        people, ring, count = self.log.people, self.ring[member], len(member)
        casher = self.first[ring] + self.collectors[ring] + people.random.integers(0, self.cashers[ring])
        time = time + people.wait(40 * MINUTE, count)
        order = self._pass_on(member, order, time, self.account[casher])
        abroad = self.exits[ring, people.random.integers(0, 2, count)]
        payee = np.where(people.chance(0.5, count), NONE, abroad)
        self._pass_on(casher, order, time + people.wait(90 * MINUTE, count), payee)

    def _pass_on(self, member: NDArray, order: NDArray, time: NDArray, payee: NDArray) -> NDArray:
        ring, count = self.ring[member], len(member)
        handled = self.on_ring_phone[member] & (payee != NONE)
        np.minimum.at(self.first_payment, member[handled], time[handled])
        return self.log.order(
            time=time,
            scenario=Scenario.MULE,
            type=np.where(payee == NONE, bank.ATM, self.log.transfers(count)),
            account=self.account[member],
            party=payee,
            follows=order,
            share=self.log.people.random.uniform(0.85, 1, count),
            device=np.where(handled, self.phone[ring], NONE),
            city=np.where(handled, self.city[ring], NONE),
            address=np.where(handled, self.address[ring], NONE),
            ring=ring,
            reported=_report_day(self.log, time, self.found_out[member], 8 * DAY),
        )

    def register_phones(self) -> None:
        people, used = self.log.people, np.isfinite(self.first_payment)
        time = self.first_payment[used] - 20 * MINUTE - people.wait(DAY, used.sum())
        take_up_phone(self.log, people.owner[self.account[used]], time, sim_change=0.1, reset=0.4)

    def members(self) -> pl.DataFrame:
        role = np.where(self.collects, "collector", "casher")
        return pl.DataFrame({"ring": self.ring, "account": self.account, "role": role})


def commit_frauds(log: Activity, labels: int) -> Rings:
    """Enough fraud for about `labels` rows to be reported."""
    rings = Rings(log, max(1, round(labels / _LABELS_A_RING)))
    _sim_swaps(log, rings, max(1, round(labels * 0.2)))
    _scams(log, rings, max(1, round(labels * 0.24)))
    rings.receive_from_other_banks(round(labels * 0.35))
    rings.register_phones()
    return rings


def _sim_swaps(log: Activity, rings: Rings, count: int) -> None:
    """With the victim's number, a fraudster resets the password, registers a phone and takes the money."""
    people, random = log.people, log.people.random
    victim = people.some_accounts(count)
    day = _days_throughout(log, count)
    start = np.where(
        people.chance(0.4, count), (day + random.random(count)) * DAY, people.usual_times(victim, day)
    )
    # The mobile operator does not tell the bank of every swap.
    ready = take_up_phone(log, people.owner[victim], start, sim_change=0.8, reset=0.8)
    ready += people.wait(15 * MINUTE, count)
    ring, gang_phone = rings.busy_at(start), people.chance(0.3, count)
    city = np.where(people.chance(0.45, count), people.city[people.owner[victim]], people.any_city(count))
    address = people.any_address(city, mobile=people.chance(0.7, count))
    episode, time = in_instalments(log, ready, 1.1, 10 * MINUTE)
    rings.receive(
        episode,
        time,
        ring,
        scenario=Scenario.SIM_SWAP,
        account=victim[episode],
        share=1.15 * random.beta(2, 2, len(time)),
        device=np.where(gang_phone, rings.phone[ring], people.new_devices(count))[episode],
        city=np.where(gang_phone, rings.city[ring], city)[episode],
        address=np.where(gang_phone, rings.address[ring], address)[episode],
        reported=_report_day(log, _last(episode, time), people.chance(0.93, count), DAY)[episode],
    )


def _scams(log: Activity, rings: Rings, count: int) -> None:
    """A caller talks the customer into paying, from their own phone, and often into paying again."""
    people = log.people
    victim = people.some_accounts(count)
    start = people.usual_times(victim, _days_throughout(log, count))
    episode, time = in_instalments(log, start, 0.9, 45 * MINUTE)
    rings.receive(
        episode,
        time,
        rings.busy_at(start),
        scenario=Scenario.SCAM,
        account=victim[episode],
        share=1.15 * people.random.beta(1.6, 2.5, len(time)),
        reported=_report_day(log, _last(episode, time), people.chance(0.78, count), 3 * DAY)[episode],
    )


def _days_throughout(log: Activity, count: int) -> NDArray:
    """One in each equal stretch of the period, so that no part of a small table is without fraud."""
    return np.floor((np.arange(count) + log.people.random.random(count)) / count * log.people.days)


def _last(episode: NDArray, time: NDArray) -> NDArray:
    return time[np.cumsum(np.bincount(episode)) - 1]


def _report_day(log: Activity, time: NDArray, reported: NDArray, usual_delay: float) -> NDArray:
    """The next day at the earliest, because a date without an hour is read as its midnight."""
    delay = np.minimum(log.people.wait(usual_delay, len(time)), (MAX_REPORT_DAYS - 1) * DAY)
    return np.where(reported, (time + delay) // DAY + 1, NONE)
