"""The bank's customers and their habits: where they live, what they carry, and whom they pay."""

import numpy as np
from numpy.typing import NDArray

MINUTE, HOUR, DAY = 60, 3_600, 86_400
CITIES = {
    # Latitude, longitude, and the percentage of customers who live there.
    "Karachi": (24.86, 67.01, 25),
    "Lahore": (31.52, 74.36, 19),
    "Islamabad": (33.68, 73.05, 8),
    "Rawalpindi": (33.57, 73.02, 8),
    "Faisalabad": (31.42, 73.08, 8),
    "Multan": (30.16, 71.52, 6),
    "Peshawar": (34.02, 71.52, 6),
    "Gujranwala": (32.19, 74.19, 5),
    "Hyderabad": (25.40, 68.36, 4),
    "Quetta": (30.18, 66.98, 3),
    "Sialkot": (32.49, 74.52, 3),
    "Bahawalpur": (29.35, 71.69, 2),
    "Sukkur": (27.72, 68.82, 2),
    "Abbottabad": (34.17, 73.22, 1),
}
SEGMENTS = ("Salaried", "Self-employed", "Student", "Pensioner", "Merchant")
SALARIED, SELF_EMPLOYED, STUDENT, PENSIONER, MERCHANT = range(len(SEGMENTS))
FAVOURITES = 4
MAX_NETWORKS = 1_000
"""In one city, of each kind: broadband and mobile."""
_CENTRES = np.array([city[:2] for city in CITIES.values()])
_CITY_SHARES = np.array([city[2] for city in CITIES.values()]) / 100


class Population:
    """Customers are numbered from 0, and so are parties: the bank's accounts first, then those elsewhere.

    A customer's main account has the customer's number. Times are seconds from the start of the period.
    """

    def __init__(self, customers: int, days: int, random: np.random.Generator) -> None:
        self.random, self.customers, self.days = random, customers, days
        self.owner = np.concatenate([np.arange(customers), np.flatnonzero(self.chance(0.08, customers))])
        self.accounts = self.parties = len(self.owner)
        self.devices = 0
        self._draw_people(customers)
        self._draw_homes(customers)
        self._draw_phones(customers)
        self._draw_payees(self.accounts)

    def _draw_people(self, count: int) -> None:
        random = self.random
        self.segment = random.choice(len(SEGMENTS), count, p=[0.48, 0.27, 0.14, 0.08, 0.03])
        youngest, oldest = np.array([(22, 60), (22, 65), (18.5, 26), (60, 82), (24, 65)])[self.segment].T
        self.age = random.uniform(youngest, oldest, count)
        self.days_a_customer = (4 + (self.age - 18) * 365 * random.beta(0.8, 3, count)).astype(int)
        self.usual_rupees = random.lognormal(8.2, 0.65, count) * np.array([1, 1.4, 0.4, 0.8, 2])[self.segment]
        night_owl = self.chance(0.07, count)
        self.usual_hour = np.where(night_owl, random.normal(23, 2, count), random.normal(15, 2.2, count))
        activity = random.gamma(2.5, size=self.accounts)
        activity[count:] *= 0.4
        self.activity = activity / activity.sum()
        self.opening_rupees = self.usual_rupees[self.owner] * random.lognormal(3, 0.8, self.accounts)

    def _draw_homes(self, count: int) -> None:
        """A household is a run of customers. It goes by the number of its first."""
        self.household = np.maximum.accumulate(np.arange(count) * self.chance(0.75, count))
        self.networks = np.clip(_CITY_SHARES * count / 30, 3, MAX_NETWORKS).astype(int)
        self.city = self.any_city(count)[self.household]
        self.home = self.somewhere_in(self.city)[self.household]
        self.home_address = self.any_address(self.city, mobile=False)[self.household]
        self.mobile_network = self.any_address(self.city, mobile=True) // 256
        self.trip_city = self.any_city(count)
        self.trip_start = np.where(self.chance(0.35, count), self.any_time(count), np.inf)
        self.trip_end = self.trip_start + self.random.uniform(2, 9, count) * DAY

    def _draw_phones(self, count: int) -> None:
        own = self.new_devices(count)
        self.phone = np.where(self.chance(0.35, count), own[self.household], own)
        self.computer = self.new_devices(count)[self.household]
        self.web_share = self.random.beta(1, 3, count) * self.chance(0.3, count)
        self.next_phone = self.new_devices(count)
        self.phone_changed = np.full(count, np.inf)

    def _draw_payees(self, count: int) -> None:
        self.billers = self.new_parties(12)
        self.employers = self.new_parties(max(3, count // 60))
        self.card_merchants = self.new_parties(max(20, count // 6))
        self.strangers = self.new_parties(2 * count)
        self.shopkeepers = np.union1d(np.flatnonzero(self.segment == MERCHANT), [0])
        shape = (count, FAVOURITES)
        self.usual_billers = self.popular(self.billers, count * FAVOURITES).reshape(shape)
        self.usual_merchants = self.popular(self.card_merchants, count * FAVOURITES).reshape(shape)
        self.usual_shops = self.random.choice(self.shopkeepers, shape)
        self.friends = self.anyone(count * FAVOURITES).reshape(shape)
        head = self.household[self.owner]
        self.friends[:, 0] = np.where(head == np.arange(count), self.friends[:, 0], head)

    def chance(self, probability: float | NDArray, count: int) -> NDArray:
        return self.random.random(count) < probability

    def new_parties(self, count: int) -> NDArray:
        self.parties += count
        return np.arange(self.parties - count, self.parties)

    def new_devices(self, count: int) -> NDArray:
        self.devices += count
        return np.arange(self.devices - count, self.devices)

    def some_accounts(self, count: int) -> NDArray:
        """Busy accounts come up more often."""
        return self.random.choice(self.accounts, count, p=self.activity)

    def popular(self, parties: NDArray, count: int) -> NDArray:
        """The first few of `parties` come up far more often than the rest."""
        return parties[(self.random.random(count) ** 2.5 * len(parties)).astype(int)]

    def anyone(self, count: int) -> NDArray:
        """A person's account, here or at another bank."""
        here = self.random.integers(0, self.accounts, count)
        return np.where(self.chance(0.25, count), here, self.random.choice(self.strangers, count))

    def new_payees(self, count: int) -> NDArray:
        """Like `anyone`, but many are accounts that the bank has never seen."""
        return np.where(self.chance(0.4, count), self.new_parties(count), self.anyone(count))

    def any_city(self, count: int) -> NDArray:
        return self.random.choice(len(CITIES), count, p=_CITY_SHARES)

    def somewhere_in(self, city: NDArray) -> NDArray:
        return _CENTRES[city] + self.random.normal(0, 0.035, (len(city), 2))

    def any_address(self, city: NDArray, *, mobile: bool | NDArray) -> NDArray:
        """An IP address as a number, on one of the city's /24 networks."""
        network = city * MAX_NETWORKS + self.random.integers(0, self.networks[city])
        private, carrier_grade = 10 << 24, (100 << 24) + (64 << 16)
        first = np.where(mobile, carrier_grade, private)
        return first + network * 256 + self.random.integers(2, 255, len(city))

    def any_time(self, count: int) -> NDArray:
        """It may lie just before the period, so that the first days are like the rest."""
        return self.random.uniform(-3 * DAY, self.days * DAY, count)

    def usual_times(self, account: NDArray, day: NDArray | None = None) -> NDArray:
        """Near each customer's own time of day, on `day` or on any."""
        day = self.any_time(len(account)) // DAY if day is None else day
        return day * DAY + self.random.normal(self.usual_hour[self.owner[account]], 3) % 24 * HOUR

    def wait(self, median: float, count: int) -> NDArray:
        """Seconds: often a third of `median`, and often three times it."""
        return MINUTE + median * self.random.lognormal(0, 1.1, count)

    def rupees(self, account: NDArray, size: float | NDArray) -> NDArray:
        """Amounts of about `size` times what is usual for each customer."""
        return self.usual_rupees[self.owner[account]] * size * self.random.lognormal(0, 0.75, len(account))
