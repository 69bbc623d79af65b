"""The scoring API under steady load, with account history and a million stored transactions.

    python -m benchmarks.api [SECONDS] [--rate N] [--stored N]

The load is open-loop: requests leave on a fixed schedule, and each one's time counts from when it was due, so
a stall cannot hide. Server and load share this machine. Set TRUSTGUARD_DATABASE_URL to an empty database to
measure PostgreSQL.
"""

import argparse
import asyncio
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
from functools import partial

import aiohttp
import numpy as np
import polars as pl
import psutil

from benchmarks.harness import show, timed
from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.models.bundle import Bundle
from trustguard.models.training import train
from trustguard.scoring.batch import read_for
from trustguard.services.admin.tokens import create_token
from trustguard.services.context import owner_context
from trustguard.services.history import fill_history
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.products import list_products
from trustguard.services.scoring.serving import Call, Serving
from trustguard.services.scoring.submissions import Submission
from trustguard.workspace import registry

PRODUCT = "wallets"
TRAINING_ROWS, BASELINE_ROWS, WARM_UP_ROWS = 100_000, 30, 50
MAX_IN_FLIGHT, TIMEOUT_SECONDS = 500, 10
BUSY_PARTIES, BUSY_CALLS = (10_000, 1_000_000), 200


@dataclass
class Load:
    seconds: list[float] = field(default_factory=list)
    errors: int = 0
    alerts: int = 0
    earlier_rows: int = 0
    megabytes: list[float] = field(default_factory=list)


def set_up(past: pl.DataFrame) -> Bundle:
    context, schema = owner_context(), replace(simulated_schema(), simulated=False)
    bundle = train(simulate(TRAINING_ROWS, seed=2), schema=schema)
    fill_history(context, PRODUCT, "past", past, schema)
    model = registry.write(context.workspace, "Wallets", bundle.to_bytes(), product=PRODUCT)
    with context.workspace.writing() as connection:
        registry.promote(connection, registry.add(connection, model).id, actor="benchmark")
    return bundle


def as_a_batch_of_one(bundle: Bundle, row: pl.DataFrame) -> None:
    """The baseline: what the Batch page does with a file, done for one transaction, with no HTTP."""
    ingest(owner_context(), Arrival(PRODUCT, bundle, read_for(bundle, row), "one.csv", row))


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


async def apply_load(server: psutil.Process, address: str, token: str, bodies: list[str], rate: int) -> Load:
    load, flying = Load(), set[asyncio.Task[None]]()

    async def send(body: str, due: float) -> None:
        try:
            async with session.post(address, data=body, raise_for_status=True) as response:
                answer = await response.json()
            load.alerts += answer["action"] != "allow"
            load.earlier_rows += answer["history_rows"]
        except (aiohttp.ClientError, TimeoutError):
            load.errors += 1
        load.seconds.append(time.perf_counter() - due)

    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        connector=aiohttp.TCPConnector(limit=MAX_IN_FLIGHT),
        timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
    ) as session:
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


def measure(seconds: int, rate: int, stored: int) -> None:
    needed = BASELINE_ROWS + WARM_UP_ROWS + seconds * rate
    traffic = simulate(stored + needed, seed=1)
    bundle, new = set_up(traffic.head(stored)), traffic.tail(needed).drop("isFraud", "isFlaggedFraud")
    del traffic
    baseline = [timed(lambda n=n: as_a_batch_of_one(bundle, new[n]))[1] for n in range(BASELINE_ROWS)]
    rows = new[BASELINE_ROWS:].iter_rows(named=True)
    bodies = [json.dumps({"id": f"T{number}", "transaction": row}) for number, row in enumerate(rows)]
    token = create_token(owner_context(), "benchmark")
    with serving() as (server, address):
        asyncio.run(apply_load(server, address, token, bodies[:WARM_UP_ROWS], 50))
        before = sum(server.cpu_times()[:4])
        load, elapsed = timed(
            lambda: asyncio.run(apply_load(server, address, token, bodies[WARM_UP_ROWS:], rate))
        )
        cpu = sum(server.cpu_times()[:4]) - before
    count, (product,) = len(load.seconds), list_products(owner_context())
    api = {"per second": count / elapsed, "errors": load.errors, "server CPU ms each": 1e3 * cpu / count}
    show(
        f"{seconds * rate:,} requests in {seconds} s, on {stored:,} stored transactions",
        [
            {"path": "scoring API, over HTTP"} | _percentiles(load.seconds) | api,
            {"path": "a batch of one, in process"}
            | _percentiles(baseline)
            | {"per second": 1 / np.mean(baseline)},
        ],
    )
    fifths = np.array_split(load.megabytes, min(5, len(load.megabytes)))
    show(
        "The server's peak MB in each part of the run",
        [{str(n): round(max(part)) for n, part in enumerate(fifths, 1)}],
    )
    checks = {"alerts": load.alerts, "mean earlier rows of the account": load.earlier_rows / count}
    show("What it did", [checks | {"missing from the history": stored + needed - product.transactions}])
    busy_parties(bundle)


def busy_parties(bundle: Bundle) -> None:
    """Calls for a new pair of parties take turns with calls for an account and a payee that are both busy."""
    lines = []
    for payments in BUSY_PARTIES:
        parties = {"nameOrig": f"C{payments}", "nameDest": f"M{payments}"}
        rows = simulate(payments + BUSY_CALLS, seed=payments).with_columns(
            **{n: pl.lit(v) for n, v in parties.items()}
        )
        fill_history(owner_context(), PRODUCT, "busy", rows.head(payments), bundle.schema)
        (server := Serving(owner_context().workspace)).keep_up()
        seconds: dict[str, list[float]] = {"busy": [], "new": []}
        for number, row in enumerate(rows.tail(BUSY_CALLS).drop("isFraud").iter_rows(named=True)):
            strangers = {name: f"{party}-{number}" for name, party in parties.items()}
            for kind, sent in (("busy", row), ("new", row | strangers)):
                call = Call("benchmark", [Submission(f"{kind}-{payments}-{number}", sent)])
                seconds[kind].append(timed(partial(server.answer, [call]))[1])
        busy, new = (1e3 * float(np.median(each)) for each in seconds.values())
        lines.append(
            {
                "each party's labelled payments": f"{payments:,}",
                "median ms": busy,
                "for new parties": new,
                "ratio": busy / new,
            }
        )
    show("One payment between busy parties, in process", lines)


def _percentiles(seconds: list[float]) -> dict[str, object]:
    times = np.percentile(seconds, [50, 99, 100]) * 1e3
    return dict(zip(("median ms", "99th percentile ms", "worst ms"), times.tolist(), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Load the scoring API on loopback.")
    parser.add_argument("seconds", nargs="?", type=int, default=300, choices=range(1, 901), metavar="SECONDS")
    parser.add_argument("--rate", type=int, default=150, choices=range(1, 1001), metavar="N")
    parser.add_argument("--stored", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRUSTGUARD_HOME"] = home
        measure(**vars(parser.parse_args()))
