"""What a list of 100,000 entries costs an API call, also just after a change, and sorting 100,000 cases.

python -m benchmarks.lists

Times are the calling thread's CPU. A call's own time varies by more than the lists' share of it, so that
share is timed inside each call.
"""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from pydantic_core import to_jsonable_python

from benchmarks.harness import show
from trustguard.data.simulation.bank.export import simulate_bank
from trustguard.desk import controls, filing
from trustguard.desk.casework import CaseSession
from trustguard.desk.lists import ListName
from trustguard.desk.queue import Search, Sort
from trustguard.features.entity_names import EntityName
from trustguard.models.training import train
from trustguard.scoring.batch import read_for
from trustguard.services import ingestion
from trustguard.services.context import Context, owner_context
from trustguard.services.desk.lists import add_entries, import_entries
from trustguard.services.desk.queue import find_cases
from trustguard.services.history import fill_history
from trustguard.services.modelling.registry import import_model, promote_model
from trustguard.services.scoring.serving import Call, Serving
from trustguard.services.scoring.submissions import Submission
from trustguard.workspace.database import now

ENTRIES, CASES, PAST_ROWS, CALLS = 100_000, 100_000, 10_000, 100
KINDS = ("account", "device", "ip", "customer")


def cpu_ms(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return 1000 * (time.thread_time() - start)


def calls(serving: Serving, rows: pl.DataFrame, before: Callable[[int], object]) -> dict[str, object]:
    """The lists' share is reading what has changed, and looking the payment's entities up."""
    spent: list[float] = []

    def counted(function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            start = time.thread_time()
            result = function(*arguments)
            spent.append(1000 * (time.thread_time() - start))
            return result

        return timed

    whole, shares = [], []
    with (
        patch.object(controls, "current", counted(controls.current)),
        patch.object(controls, "at_revision", counted(controls.at_revision)),
        patch.object(ingestion, "on_lists", counted(ingestion.on_lists)),
    ):
        for turn, row in enumerate(to_jsonable_python(rows.to_dicts())):
            before(turn)
            spent.clear()
            whole.append(
                cpu_ms(partial(serving.answer, [Call("benchmark", [Submission(row["Transaction ID"], row)])]))
            )
            shares.append(sum(spent))
    return {
        "whole call, median ms": float(np.median(whole)),
        "lists, median ms": float(np.median(shares)),
        "lists, 95th percentile ms": float(np.percentile(shares, 95)),
    }


def lists(context: Context, serving: Serving, new: pl.DataFrame) -> None:
    parts = new.iter_slices(CALLS)
    calls(serving, next(parts), lambda _: None)
    rows = [{"lists": "empty"} | calls(serving, next(parts), lambda _: None)]
    file = "Kind,Value\n" + "".join(f"{KINDS[n % len(KINDS)]},X{n:020}\n" for n in range(ENTRIES))
    stored = cpu_ms(lambda: import_entries(context, ListName.BLOCK, "list.csv", file.encode()))
    loaded = cpu_ms(serving.keep_up)
    rows.append({"lists": f"{ENTRIES:,} entries"} | calls(serving, next(parts), lambda _: None))

    def add_one(turn: int) -> None:
        add_entries(context, ListName.BLOCK, [EntityName("account", f"NEW{turn}")], "Benchmark")

    rows.append({"lists": "the same, one added before each call"} | calls(serving, next(parts), add_one))
    show(f"Importing the list takes {stored:,.0f} ms, and a server reads it once in {loaded:,.0f} ms", rows)


def queue(context: Context, arrival: ingestion.Arrival) -> None:
    random = np.random.default_rng(0)
    (one,) = ingestion.ready_to_file(context, ingestion.assess(context, arrival), pl.Series(), by_hand=True)
    varied = zip(random.lognormal(9, 2, CASES).tolist(), random.random(CASES).tolist(), strict=True)
    copies = [
        replace(
            one,
            alert=one.alert | {"key": n, "account": f"A{n}", "amount": amount, "probability": p},
            gathers=f"A{n}",
        )
        for n, (amount, p) in enumerate(varied)
    ]
    with context.workspace.writing() as connection:
        filing.file(CaseSession(connection, "benchmark", now()), copies, [])
    rows = [
        {"order": str(sort or "Worst first")}
        | {
            f"page {page:,}, ms": cpu_ms(partial(find_cases, context, Search(sort=sort), page))
            for page in (1, 2000)
        }
        for sort in (None, *Sort)
    ]
    show(f"A page of {CASES:,} open cases", rows)


def main() -> None:
    traffic, context = simulate_bank(PAST_ROWS + 4 * CALLS + 1, seed=1).transactions, owner_context()
    past, new = traffic.head(PAST_ROWS), traffic.slice(PAST_ROWS).drop("Is Fraud", "Fraud Reported Date")
    bundle = train(past, hyperparameters={"trees": 60}, refit=False)
    model = import_model(context, "bank.tgm", bundle.to_bytes()).model
    promote_model(context, model.id)
    fill_history(context, model.product, "past", past, bundle.schema)
    serving = Serving(context.workspace)
    serving.keep_up()
    lists(context, serving, new)
    queue(context, ingestion.Arrival(model.product, bundle, read_for(bundle, new.tail(1))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRUSTGUARD_HOME"] = str(Path(folder) / "home")
        main()
