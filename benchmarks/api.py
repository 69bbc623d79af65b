"""The scoring API on the simulated bank, with its entities, side tables, starter rules and a long block list.

    python -m benchmarks.api [SECONDS] [--rate N] [--stored N]

The load is open-loop: requests leave on a fixed schedule, and each one's time counts from when it was due, so
a stall cannot hide. Server and load share this machine. Set TRUSTGUARD_DATABASE_URL to an empty database to
measure PostgreSQL.
"""

import argparse
import asyncio
import gc
import io
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import aiohttp
import numpy as np
import polars as pl
import psutil

from benchmarks.harness import show, timed
from trustguard.api.messages import MAX_ITEMS
from trustguard.data.schema import Role
from trustguard.data.simulation.bank.export import SimulatedBank, simulate_bank
from trustguard.desk.lists import ListName
from trustguard.models.training import train
from trustguard.services.admin.tokens import create_token
from trustguard.services.context import owner_context
from trustguard.services.desk.lists import import_entries
from trustguard.services.desk.rules import list_rules, save_rule, tried_starters
from trustguard.services.history import fill_history
from trustguard.services.modelling.registry import import_model, promote_model
from trustguard.services.products import list_products
from trustguard.services.scoring.scorers import Scorer, serving_scorers
from trustguard.services.scoring.serving import Call, Serving
from trustguard.services.scoring.submissions import Submission
from trustguard.services.side_tables import refresh_tables

TRAINING_ROWS, LIST_ENTRIES, WARM_UP_ROWS, BATCHES = 100_000, 100_000, 300, 50
MAX_IN_FLIGHT, TIMEOUT_SECONDS = 500, 10
ROUNDS = {1: 200, 4: 100, MAX_ITEMS: 10}
"""How many rounds of each size are timed in process."""
BUSY_PARTIES, BUSY_CALLS = (10_000, 1_000_000), 200
LISTED_KINDS = ("account", "device", "ip", "customer")
ID, LABELS = "Transaction ID", ("Is Fraud", "Fraud Reported Date")


@dataclass
class Load:
    seconds: list[float] = field(default_factory=list)
    errors: int = 0
    alerts: int = 0
    earlier_rows: int = 0
    megabytes: list[float] = field(default_factory=list)


def set_up(bank: SimulatedBank, stored: int) -> Scorer:
    """A live model that learnt from another simulated bank, with this one's first rows as its history."""
    context, other = owner_context(), simulate_bank(TRAINING_ROWS, seed=2)
    bundle = train(other.transactions, join={"customers": other.customers, "events": other.events})
    model = import_model(context, "bank.tgm", bundle.to_bytes()).model
    tables = [("customers.parquet", _as_file(bank.customers)), ("events.parquet", _as_file(bank.events))]
    refresh_tables(context, model.product, bundle.schema, tables)
    promote_model(context, model.id)
    fill_history(context, model.product, "past", bank.transactions.head(stored), bundle.schema)
    (scorer,) = serving_scorers(context)
    for rule in tried_starters(context, scorer):
        save_rule(context, scorer, replace(rule, on=True))
    entries = (f"{LISTED_KINDS[n % len(LISTED_KINDS)]},X{n:020}\n" for n in range(LIST_ENTRIES))
    import_entries(context, ListName.BLOCK, "list.csv", "".join(["Kind,Value\n", *entries]).encode())
    return scorer


def _as_file(table: pl.DataFrame) -> io.BytesIO:
    table.write_parquet(file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def payments(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """As a payment switch sends them: with no label, and with times in ISO 8601."""
    sent = rows.drop(LABELS).with_columns(pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S"))
    return [{"id": row[ID], "transaction": row} for row in sent.iter_rows(named=True)]


@contextmanager
def serving() -> Iterator[tuple[psutil.Process, str]]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "trustguard", "serve", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 120
            while not _listens(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("The server did not start")
                time.sleep(0.2)
            yield psutil.Process(server.pid), f"http://127.0.0.1:{port}/v1/score"
        finally:
            server.terminate()


def _listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


def _session(token: str) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        connector=aiohttp.TCPConnector(limit=MAX_IN_FLIGHT),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
        raise_for_status=True,
    )


async def apply_load(server: psutil.Process, address: str, token: str, bodies: list[str], rate: int) -> Load:
    load, flying = Load(), set[asyncio.Task[None]]()

    async def send(body: str, due: float) -> None:
        try:
            async with session.post(address, data=body) as response:
                answer = await response.json()
            load.alerts += answer["action"] != "allow"
            load.earlier_rows += answer["history_rows"]
        except (aiohttp.ClientError, TimeoutError):
            load.errors += 1
        load.seconds.append(time.perf_counter() - due)

    async with _session(token) as session:
        start = time.perf_counter()
        for number, body in enumerate(bodies):
            due = start + number / rate
            await asyncio.sleep(due - time.perf_counter())
            if len(flying) >= MAX_IN_FLIGHT:
                load.errors += 1
                continue
            flying.add(task := asyncio.create_task(send(body, due)))
            task.add_done_callback(flying.discard)
            if number % rate == 0:
                load.megabytes.append(server.memory_info().rss / 1e6)
        await asyncio.gather(*flying)
    return load


async def send_batches(address: str, token: str, bodies: list[str]) -> None:
    """One after the other, so that each sees those before it."""
    async with _session(token) as session:
        for body in bodies:
            async with session.post(f"{address}/batch", data=body) as response:
                await response.read()


def over_http(single: pl.DataFrame, batched: pl.DataFrame, rate: int) -> Load:
    token = create_token(owner_context(), "benchmark")
    bodies = [json.dumps(payment) for payment in payments(single)]
    batches = [json.dumps({"transactions": payments(part)}) for part in batched.iter_slices(MAX_ITEMS)]
    gc.freeze()  # A pause of the load generator would count against the server.
    with serving() as (server, address):
        asyncio.run(apply_load(server, address, token, bodies[:WARM_UP_ROWS], 50))
        before = sum(server.cpu_times()[:4])
        load, elapsed = timed(
            lambda: asyncio.run(apply_load(server, address, token, bodies[WARM_UP_ROWS:], rate))
        )
        cpu, count = sum(server.cpu_times()[:4]) - before, len(load.seconds)
        _, batch_seconds = timed(lambda: asyncio.run(send_batches(address, token, batches)))
    times = (np.percentile(load.seconds, [50, 99, 100]) * 1e3).tolist()
    calls = dict(zip(("median ms", "99th percentile ms", "worst ms"), times, strict=True))
    calls |= {"per second": count / elapsed, "errors": load.errors, "server CPU ms each": 1e3 * cpu / count}
    show(f"{len(bodies) - WARM_UP_ROWS:,} calls, {rate} a second", [calls])
    fifths = np.array_split(load.megabytes, min(5, len(load.megabytes)))
    show(
        "The server's peak MB in each part of the run",
        [{str(n): round(max(part)) for n, part in enumerate(fifths, 1)}],
    )
    show(
        f"{len(batches)} batches of {MAX_ITEMS:,}",
        [{"rows a second": f"{batched.height / batch_seconds:,.0f}"}],
    )
    return load


def round_ms(server: Serving, rows: pl.DataFrame) -> float:
    """The CPU time of one round. A few rows are a call each, and a full round is one batch."""
    sent = [Submission(each["id"], each["transaction"]) for each in payments(rows)]
    calls = [Call("benchmark", sent)] if len(sent) == MAX_ITEMS else [Call("benchmark", [s]) for s in sent]
    start = time.process_time()
    replies = server.answer(calls)
    spent = time.process_time() - start
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return 1e3 * spent


def rounds(rows: pl.DataFrame) -> None:
    (server := Serving(owner_context().workspace)).keep_up()
    lines = []
    for size, count in ROUNDS.items():
        parts, rows = rows.head(size * count).iter_slices(size), rows.slice(size * count)
        median = float(np.median([round_ms(server, part) for part in parts]))
        lines.append({"rows": f"{size:,}", "median CPU ms": median})
    show("One scoring round, in process", lines)


def busy_parties(scorer: Scorer) -> None:
    """Calls for a new pair of parties take turns with calls for an account and a payee that are both busy."""
    lines, schema = [], scorer.bundle.schema
    parties = [schema[role] for role in (Role.ACCOUNT, Role.COUNTERPARTY)]

    def between(rows: pl.DataFrame, name: str) -> pl.DataFrame:
        named = {party: pl.lit(f"{party[0]}{name}") for party in parties}
        return rows.with_columns(pl.col(ID) + name, **named)

    for count in BUSY_PARTIES:
        rows = simulate_bank(count + BUSY_CALLS, seed=count).transactions
        fill_history(owner_context(), scorer.product, "busy", between(rows.head(count), str(count)), schema)
        (server := Serving(owner_context().workspace)).keep_up()
        spent = [
            [round_ms(server, between(row, name)) for name in (str(count), f"{count}N{number}")]
            for number, row in enumerate(rows.tail(BUSY_CALLS).iter_slices(1))
        ]
        busy, new = np.median(spent, axis=0).tolist()
        told = {"median CPU ms": busy, "for new parties": new, "ratio": busy / new}
        lines.append({"each party's labelled payments": f"{count:,}"} | told)
    show("One payment between busy parties, in process", lines)


def measure(seconds: int, rate: int, stored: int) -> None:
    sizes = [
        stored,
        WARM_UP_ROWS + seconds * rate,
        BATCHES * MAX_ITEMS,
        sum(n * m for n, m in ROUNDS.items()),
    ]
    bank = simulate_bank(sum(sizes), seed=1)
    scorer, starts = set_up(bank, stored), np.cumsum(sizes).tolist()
    single, batched, in_rounds = map(bank.transactions.slice, starts, sizes[1:])
    features = scorer.bundle.features
    served = {
        "stored transactions": f"{stored:,}",
        "features": len(features.features),
        "entities": len(features.history.entities if features.history else ()),
        "side tables": len(features.schema.joins),
        "rules": len(list_rules(owner_context())),
        "list entries": f"{LIST_ENTRIES:,}",
    }
    show("What is served", [served])
    load = over_http(single, batched, rate)
    rounds(in_rounds)
    (product,) = list_products(owner_context())
    checks = {
        "alerts": load.alerts,
        "mean earlier rows of the account": load.earlier_rows / len(load.seconds),
    }
    show("What it did", [checks | {"missing from the history": sum(sizes) - product.transactions}])
    busy_parties(scorer)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Load the scoring API on loopback.")
    parser.add_argument(
        "seconds", nargs="?", type=int, default=300, choices=range(1, 3601), metavar="SECONDS"
    )
    parser.add_argument("--rate", type=int, default=300, choices=range(1, 1001), metavar="N")
    parser.add_argument("--stored", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRUSTGUARD_HOME"] = home
        measure(**vars(parser.parse_args()))
