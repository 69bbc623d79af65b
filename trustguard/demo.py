"""The demo's simulated traffic. `python -m trustguard.demo` rebuilds the models and runs that ship for it."""

from dataclasses import replace
from datetime import date, timedelta

import polars as pl

from trustguard.data.simulation.bank.export import LAST_DAY, SimulatedBank, simulate_bank
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.shipped import DEMO_MODEL

ID, TIME, LABEL, REPORTED = "Transaction ID", "Transaction Date Time", "Is Fraud", "Fraud Reported Date"
DESK_DAYS = 12
"""The bank's last days, whose alerts are in the queue."""
UNTRAINED_DAYS = DESK_DAYS + 10
"""The training data ends this long before the last day, so that most of its frauds had been reported."""
_ROWS, _SEED = 120_000, 7
_BANK_ROWS, _BANK_DAYS, _BANK_SEED = 60_000, 90, 7


def demo_transactions() -> pl.DataFrame:
    """Those of the mobile-money product."""
    return simulate(_ROWS, seed=_SEED)


def demo_bank(last_day: date = LAST_DAY) -> SimulatedBank:
    """Always the same bank, with its dates moved so that it ends on this day. Later reports are left out."""
    bank = simulate_bank(_BANK_ROWS, seed=_BANK_SEED, days=_BANK_DAYS)
    moved = pl.selectors.temporal() + (last_day - LAST_DAY)
    return replace(
        bank,
        transactions=known_on(last_day, bank.transactions.with_columns(moved)),
        customers=bank.customers.with_columns(moved),
        events=bank.events.with_columns(moved),
    )


def training_rows(bank: SimulatedBank, last_day: date) -> pl.DataFrame:
    """What the bank could have exported for training before the desk's first day."""
    rows = bank.transactions.filter(pl.col(TIME).dt.date() <= last_day - timedelta(UNTRAINED_DAYS))
    return known_on(last_day - timedelta(DESK_DAYS), rows)


def known_on(day: date, transactions: pl.DataFrame) -> pl.DataFrame:
    """A fraud that has not been reported by this day looks like any other transaction."""
    reported = (pl.col(REPORTED) <= day).fill_null(False)
    return transactions.with_columns(reported.cast(pl.Int64).alias(LABEL), pl.when(reported).then(REPORTED))


def rebuild() -> None:
    from trustguard.models.card_text import card_text
    from trustguard.models.training import train
    from trustguard.services.demo.recording import record_bank

    # The demo's desk replays the last days of this traffic, so its model must not have learnt from them.
    bundle = train(demo_transactions(), schema=simulated_schema(), refit=False, entities=())
    bundle.save(DEMO_MODEL)
    print(card_text(bundle), card_text(record_bank()), sep="\n\n")


if __name__ == "__main__":
    rebuild()
