"""The simulated bank's tables, as a bank would export them, and the truth that they leave out."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from trustguard.data.roles import infer_schema
from trustguard.data.schema import Schema
from trustguard.data.simulation.bank import honest, identifiers
from trustguard.data.simulation.bank.activity import EVENTS, FRAUDS, NONE, TYPES, Activity, Scenario
from trustguard.data.simulation.bank.frauds import commit_frauds
from trustguard.data.simulation.bank.identifiers import digits, pick, serials
from trustguard.data.simulation.bank.population import CITIES, SEGMENTS, Population
from trustguard.data.simulation.bank.postings import CHANNELS, log_sessions, posted
from trustguard.errors import InputError

MIN_ROWS, MAX_ROWS = 1_000, 20_000_000
MIN_DAYS, MAX_DAYS = 14, 365
LAST_DAY = date(2025, 12, 31)
_ROWS_A_CUSTOMER_A_DAY, _MIN_CUSTOMERS = 0.55, 40


@dataclass(frozen=True)
class SimulatedBank:
    transactions: pl.DataFrame
    customers: pl.DataFrame
    events: pl.DataFrame
    truth: pl.DataFrame
    """Row for row: the `scenario`, whether it was `fraud`, reported or not, and the `ring`."""
    rings: pl.DataFrame
    """Each mule's `ring`, `account`, `customer` and `role`, and whether a `labelled` row names it."""

    @property
    def schema(self) -> Schema:
        """The transactions' roles. A model trained with this schema is marked as simulated."""
        return replace(infer_schema(self.transactions), simulated=True)


def simulate_bank(
    rows: int = 100_000, *, seed: int = 0, days: int = 90, last_day: date = LAST_DAY
) -> SimulatedBank:
    """Exactly `rows` transactions in time order. The same arguments give the same tables."""
    if not MIN_ROWS <= rows <= MAX_ROWS:
        raise InputError(
            f"Cannot simulate a bank of {rows:,} rows. Ask for between {MIN_ROWS:,} and {MAX_ROWS:,}."
        )
    if not MIN_DAYS <= days <= MAX_DAYS:
        raise InputError(f"Cannot simulate {days:,} days. Ask for between {MIN_DAYS} and {MAX_DAYS}.")
    if seed < 0:
        raise InputError(f"The seed is {seed}. Use 0 or more.")
    first_day = last_day - timedelta(days - 1)
    customers = round(rows / days / _ROWS_A_CUSTOMER_A_DAY)
    log = Activity(Population(max(customers, _MIN_CUSTOMERS), days, np.random.default_rng(seed)))
    rings = commit_frauds(log, round(rows * _fraud_rate(rows)))
    honest.new_phones(log)
    honest.large_payments(log, rows // 150)
    honest.money_passed_on(log, rows // 200)
    honest.shopkeepers(log, rows // 20)
    honest.committees(log, first_day)
    honest.salaries(log, first_day, rows)
    honest.stray_events(log)
    honest.everyday(log, round((rows - log.count) * (1 + 3 / days)))
    postings = posted(log, rows)
    log_sessions(log, postings)
    return _Tables(log.people, first_day).of(postings, log.events(), rings.members())


def _fraud_rate(rows: int) -> float:
    """The share of rows that are labelled. A small table gets more, to have enough to learn from."""
    return float(np.clip(200 / rows, 0.004, 0.02))


class _Tables:
    """Puts names, numbers and dates in place of the simulation's counters."""

    def __init__(self, people: Population, first_day: date) -> None:
        self.people, self.start = people, np.datetime64(first_day)
        self.customer_ids = "CIF" + serials(people.random, people.customers, 8)
        self.ibans = identifiers.ibans(people.random, people.accounts, people.parties)

    def of(self, postings: pl.DataFrame, events: pl.DataFrame, members: pl.DataFrame) -> SimulatedBank:
        transactions = self._transactions(postings)
        truth = pl.DataFrame(
            {
                "scenario": pick(
                    tuple(one.name.lower().replace("_", " ") for one in Scenario), postings["scenario"]
                ),
                "fraud": postings["scenario"].is_in([int(one) for one in FRAUDS]),
                "ring": _or_blank(postings["ring"]),
            }
        )
        return SimulatedBank(
            transactions, self._customers(), self._events(events), truth, self._rings(members, postings)
        )

    def _transactions(self, rows: pl.DataFrame) -> pl.DataFrame:
        random, reported = self.people.random, rows["reported"] != NONE
        devices = "DEV-" + serials(random, self.people.devices, 10)
        references = random.integers(10**8, 10**9) + np.cumsum(random.integers(1, 40, rows.height))
        types = TYPES + tuple(f"{name} Reversal" for name in TYPES)
        return pl.DataFrame(
            {
                "Transaction ID": "FT" + digits(references, 10),
                "Transaction Date Time": self._times(rows["time"]),
                "Customer ID": self._customer_of(rows["account"]),
                "Account IBAN": self.ibans.gather(rows["account"]),
                "Beneficiary IBAN": self.ibans.gather(_or_blank(rows["party"])),
                "Channel": pick(CHANNELS, rows["channel"]),
                "Transaction Type": pick(types, rows["type"] + rows["reversal"].cast(pl.Int8) * len(TYPES)),
                "Amount (PKR)": rows["paisa"].to_numpy() / 100,
                "Dr/Cr": pick(("Dr", "Cr"), rows["credit"].cast(pl.Int8)),
                "Response Code": digits(rows["response"], 2),
                "Device ID": devices.gather(_or_blank(rows["device"])),
                "IP Address": identifiers.ip_addresses(rows["address"]),
                "City": pick(tuple(CITIES), rows["city"]),
                "Latitude": rows["latitude"],
                "Longitude": rows["longitude"],
                "Balance Before": rows["balance"].to_numpy() / 100,
                "Is Fraud": reported.cast(pl.Int64),
                "Fraud Reported Date": pl.Series(self.start + rows["reported"].to_numpy()).set(
                    ~reported, None
                ),
            }
        )

    def _customers(self) -> pl.DataFrame:
        people = self.people
        customers = {
            "Customer ID": self.customer_ids,
            **identifiers.personal_details(people.random, people.customers),
            "Date of Birth": self.start - (people.age * 365.25).astype(int),
            "Account Opened": self.start - people.days_a_customer,
            "Home City": pick(tuple(CITIES), people.city),
            "Home Latitude": people.home[:, 0].round(4),
            "Home Longitude": people.home[:, 1].round(4),
            "Segment": pick(SEGMENTS, people.segment),
        }
        return pl.DataFrame(customers).sort("Customer ID")

    def _events(self, events: pl.DataFrame) -> pl.DataFrame:
        named = {
            "Customer ID": self.customer_ids.gather(events["customer"]),
            "Event Time": self._times(events["time"]),
            "Event Type": pick(EVENTS, events["kind"]),
        }
        return pl.DataFrame(named).sort("Event Time", "Customer ID", maintain_order=True)

    def _rings(self, members: pl.DataFrame, postings: pl.DataFrame) -> pl.DataFrame:
        """A recruit through whom no money went is left out: nothing could show that they are a member."""
        account = members["account"].to_numpy()
        laundering = postings.filter(pl.col("scenario") == Scenario.MULE.value)
        labelled = postings.filter(pl.col("reported") != NONE).select("account", "party")
        return members.with_columns(
            account=self.ibans.gather(account),
            customer=self._customer_of(members["account"]),
            labelled=np.isin(account, labelled.to_numpy()),
        ).filter(np.isin(account, laundering["account"].to_numpy()))

    def _customer_of(self, accounts: pl.Series) -> pl.Series:
        return self.customer_ids.gather(self.people.owner[accounts.to_numpy()])

    def _times(self, seconds: pl.Series) -> pl.Series:
        return pl.Series((self.start + seconds.to_numpy().astype("timedelta64[s]")).astype("datetime64[us]"))


def _or_blank(numbers: pl.Series) -> pl.Series:
    return numbers.replace(NONE, None)
