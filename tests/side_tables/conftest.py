"""A small bank whose frauds show only in its side tables: each comes within an hour of a SIM change."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import trustguard
from tests.ledger.conftest import open_bank as open_bank

START = datetime(2026, 1, 13)
CUSTOMERS, MINUTES = 150, 40 * 24 * 60
QUICK = {"hyperparameters": {"trees": 20}, "refit": False, "complete": True}


@dataclass(frozen=True)
class Export:
    payments: pl.DataFrame
    customers: pl.DataFrame
    events: pl.DataFrame

    @property
    def tables(self):
        return {"customers": self.customers, "events": self.events}


def at(minutes):
    return [START + timedelta(minutes=int(each)) for each in minutes]


def make_export(seed=0, rows=2_400):
    random = np.random.default_rng(seed)
    minutes, who = np.sort(random.integers(0, MINUTES, rows)), random.integers(0, CUSTOMERS, rows)
    fraud = random.random(rows) < 0.025
    payments = pl.DataFrame(
        {
            "Txn ID": [f"T{row}" for row in range(rows)],
            "Time": at(minutes),
            "Customer ID": 7000 + 3 * who,
            "Payee": [f"B{number}" for number in random.integers(500, 540, rows)],
            "City": random.choice(["Lahore", "Karachi", "Multan"], rows),
            "Amount": random.uniform(50, 9_000, rows).round(2),
            "Fraud": fraud.astype(int),
        }
    )
    customers = pl.DataFrame(
        {
            "Customer ID": 7000 + 3 * np.arange(CUSTOMERS),
            "City": random.choice(["Lahore", "Karachi", "Multan"], CUSTOMERS),
            "Date of Birth": at(-random.integers(20 * 365, 60 * 365, CUSTOMERS) * 24 * 60),
            "Account Opened": at(-random.integers(10, 2_000, CUSTOMERS) * 24 * 60),
        }
    )
    others = 1_500
    events = pl.DataFrame(
        {
            "Customer ID": 7000 + 3 * np.append(who[fraud], random.integers(0, CUSTOMERS, others)),
            "Event Time": at(
                np.append(
                    minutes[fraud] - random.integers(5, 60, fraud.sum()), random.integers(0, MINUTES, others)
                )
            ),
            "Event Type": ["SIM Change"] * fraud.sum() + [*random.choice(["Login", "Payee Added"], others)],
        }
    )
    return Export(payments, customers, events.sort("Event Time"))


@pytest.fixture(scope="session")
def export():
    return make_export()


@pytest.fixture(scope="session")
def joined_model(export):
    return trustguard.train(export.payments, join=export.tables, **QUICK)
