"""How many of the simulated bank's ring members are found, of those that no label names."""

import tempfile
from pathlib import Path

import polars as pl

from benchmarks.harness import show, timed
from trustguard.data.roles import infer_schema
from trustguard.data.simulation.bank.export import SimulatedBank, simulate_bank
from trustguard.desk.rings.survey import survey_of
from trustguard.services.context import OWNER, Context
from trustguard.services.history import fill_history, history_of
from trustguard.workspace.folder import open_workspace

SEEDS = range(101, 106)
"""The patterns were set on seeds 1 to 11."""


def measure(bank: SimulatedBank, table: pl.DataFrame) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        context, schema = Context(OWNER, open_workspace(Path(folder))), infer_schema(bank.transactions)
        fill_history(context, "Bank", "bank", table, schema)
        survey, seconds = timed(lambda: survey_of(history_of(context, "Bank", schema)))
    named = {member.name.value for member in survey.members_of(survey.rings) if member.ours}
    unlabelled = set(bank.rings.filter(~pl.col("labelled"))["account"])
    wrong = named - set(bank.rings["account"])
    return {
        "hidden": len(unlabelled),
        "found": len(named & unlabelled),
        "wrong": len(wrong),
        "seconds": seconds,
    }


def summary(name: str, rows: int, seeds: range, *, labels: bool = True) -> dict[str, object]:
    runs = []
    for seed in seeds:
        bank = simulate_bank(rows, seed=seed)
        blank = (
            {}
            if labels
            else {"Is Fraud": pl.lit(None, pl.Int64), "Fraud Reported Date": pl.lit(None, pl.Date)}
        )
        runs.append(measure(bank, bank.transactions.with_columns(**blank)))
    table, found = pl.DataFrame(runs), pl.col("found")
    shares = {"recall": found / pl.col("hidden"), "error": pl.col("wrong") / (found + pl.col("wrong"))}
    each, whole = table.select(**shares), table.sum().select(**shares)
    return {
        "Bank": name,
        "Seeds": len(seeds),
        "Unlabelled members": table["hidden"].sum(),
        "Found (worst seed)": f"{whole['recall'].item():.0%} ({each['recall'].min():.0%})",
        "Wrong (worst seed)": f"{whole['error'].item():.0%} ({each['error'].max():.0%})",
        "Seconds": table["seconds"].median(),
    }


if __name__ == "__main__":
    show(
        "Ring members",
        [
            summary("100,000 rows", 100_000, SEEDS),
            summary("100,000 rows, no labels", 100_000, SEEDS, labels=False),
            summary("1,000,000 rows", 1_000_000, SEEDS[:1]),
        ],
    )
