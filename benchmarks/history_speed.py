"""Every history column for 1.75M rows, beside twelve rolling windows in pandas."""

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import show, timed
from trustguard import infer_schema
from trustguard.features.history import HistoryRules
from trustguard.features.transactions import Transactions

ROWS, CUSTOMERS, TERMINALS, DAYS = 1_750_000, 5000, 10_000, 183


def card_traffic() -> pl.DataFrame:
    """The size and shape of the Fraud Detection Handbook's full data."""
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(0, DAYS * 86400, ROWS))
    return pl.DataFrame(
        {
            "time": np.datetime64("2018-04-01", "us") + seconds * 10**6,
            "customer_id": random.integers(0, CUSTOMERS, ROWS),
            "terminal_id": random.integers(0, TERMINALS, ROWS),
            "amount": random.gamma(2, 25, ROWS).round(2),
            "is_fraud": (random.random(ROWS) < 0.008).astype(np.int8),
        }
    )


def pandas_windows(rows: pd.DataFrame) -> pd.DataFrame:
    for key in ("customer_id", "terminal_id"):
        rows = rows.sort_values([key, "time"])
        for window in ("1D", "7D", "30D"):
            rolling = rows.groupby(key).rolling(window, on="time", closed="left")["amount"]
            rows[f"{key}_count_{window}"] = rolling.count().to_numpy()
            rows[f"{key}_amount_{window}"] = rolling.sum().to_numpy()
    return rows.sort_index()


def main() -> None:
    frame = card_traffic()
    schema, plain_rows = infer_schema(frame), frame.to_pandas()
    plain, plain_seconds = timed(lambda: pandas_windows(plain_rows))
    ours, seconds = timed(lambda: Transactions.of(frame, schema, HistoryRules()).rows(np.arange(ROWS)))
    np.testing.assert_allclose(
        ours["history:account_amount_week"], plain["customer_id_amount_7D"].fillna(0), 1e-5
    )
    rows = [
        {"Work": "pandas groupby-rolling", "Columns": plain.shape[1] - frame.width, "Seconds": plain_seconds},
        {
            "Work": "TrustGuard",
            "Columns": ours.width - frame.width,
            "Seconds": seconds,
            "Times faster": plain_seconds / seconds,
        },
    ]
    show(f"History for {ROWS:,} rows", rows)


if __name__ == "__main__":
    main()
