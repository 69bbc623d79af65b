"""The simulated wallet's accounts, and the everyday payments that follow from their habits."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

HOURS = 31 * 24
_ROWS_A_CUSTOMER = 30
_FAVOURITES = 3


class WalletType(IntEnum):
    PAYMENT = 0
    CASH_OUT = 1
    CASH_IN = 2
    TRANSFER = 3
    DEBIT = 4


_TYPE_MIXES = np.array(
    [
        [0.55, 0.14, 0.20, 0.10, 0.01],  # shoppers and bill payers
        [0.20, 0.44, 0.28, 0.07, 0.01],  # people who live on cash
        [0.20, 0.18, 0.30, 0.30, 0.02],  # traders
    ]
)
_SIZE_BY_TYPE = np.array([0.4, 1.3, 2.2, 1.4, 0.8])


@dataclass(frozen=True)
class Orders:
    """Payments as they are asked for. What is paid depends on the balance when the hour comes."""

    hour: NDArray
    type: NDArray
    sender: NDArray
    receiver: NDArray
    rupees: NDArray
    share: NDArray
    """Above zero, the order is for this share of the balance, whatever `rupees` says."""
    fraud: NDArray

    @classmethod
    def of(
        cls,
        hour: ArrayLike,
        payment: ArrayLike,
        sender: ArrayLike,
        receiver: ArrayLike,
        *,
        rupees: ArrayLike = 0.0,
        share: ArrayLike = 0.0,
        fraud: bool = False,
    ) -> Self:
        parts = np.broadcast_arrays(
            np.minimum(hour, HOURS - 1), payment, sender, receiver, rupees, share, fraud
        )
        types = (np.int16, np.int8, np.int32, np.int32, np.float64, np.float32, np.bool_)
        return cls(*(part.astype(kind) for part, kind in zip(parts, types, strict=True)))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, rows: NDArray | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.hour)


class Population:
    """Accounts are numbered: customers, then agents, banks and merchants, then wallets opened on the way."""

    def __init__(self, rows: int, random: np.random.Generator) -> None:
        self.random = random
        self.customers = size = max(40, rows // _ROWS_A_CUSTOMER)
        self.agents = range(size, size + max(8, size // 25))
        self.banks = range(self.agents.stop, self.agents.stop + 5)
        self.merchants = range(self.banks.stop, self.banks.stop + max(12, size // 8))
        self.accounts = self.merchants.stop

        self.segment = random.choice(len(_TYPE_MIXES), size, p=[0.5, 0.38, 0.12])
        self.usual_rupees = random.lognormal(7.8, 0.7, size) * np.where(self.segment == 2, 3.5, 1)
        activity = random.gamma(3, size=size)
        self.activity = activity / activity.sum()
        night_owl = random.random(size) < 0.03
        self.usual_hour = np.where(night_owl, random.normal(24, 2, size), random.normal(14.5, 2.2, size))
        self.home_agent = self.any_of(self.agents, size)
        self.payees = self.others(np.arange(size).repeat(_FAVOURITES)).reshape(size, _FAVOURITES)
        self.shops = self.any_of(self.merchants, size * _FAVOURITES).reshape(size, _FAVOURITES)

    def any_of(self, accounts: range, count: int) -> NDArray:
        return self.random.integers(accounts.start, accounts.stop, count)

    def some_customers(self, count: int) -> NDArray:
        return self.any_of(range(self.customers), count)

    def others(self, customers: NDArray) -> NDArray:
        return (customers + self.random.integers(1, self.customers, len(customers))) % self.customers

    def new_wallets(self, count: int) -> NDArray:
        self.accounts += count
        return np.arange(self.accounts - count, self.accounts)

    def chance(self, probability: float, count: int) -> NDArray:
        return self.random.random(count) < probability

    def usual_hours(self, customers: NDArray) -> NDArray:
        """An hour of the month near each customer's own time of day."""
        clock = self.random.normal(self.usual_hour[customers], 2.8).astype(int) % 24
        return self.random.integers(0, HOURS // 24, len(customers)) * 24 + clock

    def opening_rupees(self) -> NDArray:
        rupees = self.random.lognormal(13, 0.8, self.accounts)
        rupees[: self.customers] = self.usual_rupees * self.random.lognormal(2.3, 0.7, self.customers)
        wallets = self.accounts - self.merchants.stop
        rupees[self.merchants.stop :] = self.random.exponential(400, wallets) * self.chance(0.5, wallets)
        return rupees

    def everyday_orders(self, count: int) -> Orders:
        sender = self.random.choice(self.customers, count, p=self.activity)
        draw, payment = self.random.random(count), np.zeros(count, np.int8)
        for bound in _TYPE_MIXES.cumsum(axis=1).T[:-1]:
            payment += draw > bound[self.segment[sender]]
        rupees = self.usual_rupees[sender] * _SIZE_BY_TYPE[payment] * self.random.lognormal(0, 0.55, count)
        rupees = np.where(payment == WalletType.PAYMENT, rupees, self.as_people_round(rupees))
        return Orders.of(
            self.usual_hours(sender), payment, sender, self._receivers(sender, payment), rupees=rupees
        )

    def as_people_round(self, rupees: NDArray) -> NDArray:
        unit = np.where(self.chance(0.7, len(rupees)), np.where(rupees > 5_000, 500, 50), 1)
        return np.ceil(rupees / unit) * unit

    def _receivers(self, sender: NDArray, payment: NDArray) -> NDArray:
        count = len(sender)
        favourite, habit = self.random.integers(0, _FAVOURITES, count), self.chance(0.9, count)
        return np.select(
            [payment == WalletType.PAYMENT, payment == WalletType.TRANSFER, payment == WalletType.DEBIT],
            [
                np.where(habit, self.shops[sender, favourite], self.any_of(self.merchants, count)),
                np.where(habit, self.payees[sender, favourite], self.others(sender)),
                self.banks.start + sender % len(self.banks),
            ],
            np.where(habit, self.home_agent[sender], self.any_of(self.agents, count)),
        )
