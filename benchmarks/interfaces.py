"""Seconds for each feature through each interface, on a CSV of 1,000, 100,000 and 6.36M rows.

Arguments choose other sizes.
"""

import json
import os
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl
from playwright.sync_api import expect, sync_playwright

import trustguard
from benchmarks import api
from benchmarks.dashboard import window
from benchmarks.full_size import ROWS, write_traffic
from benchmarks.harness import run_python, show, timed
from tests.browser.conftest import find_chromium, serving
from trustguard.api.messages import MAX_ITEMS
from trustguard.services.admin.tokens import create_token
from trustguard.services.context import owner_context

Steps = Iterator[tuple[str, Callable[[], object]]]
MAX_ROWS_BY_API = 100_000
PATIENCE_MS = 900_000
LATER, LATEST = "later.csv", "latest.csv"


def write_periods(folder: Path, rows: int) -> Path:
    """One population's traffic, cut into a file to train on, the next for the page, and one for the API."""
    names = ["traffic.csv", LATER, LATEST][: 2 + (rows <= MAX_ROWS_BY_API)]
    write_traffic(whole := folder / "whole.parquet", len(names) * rows)
    for number, name in enumerate(names):
        pl.scan_parquet(whole).slice(number * rows, rows).sink_csv(folder / name)
    return folder / names[0]


def in_python(table: Path, rows: int) -> Steps:
    saved = table.with_name("model.tgm")
    yield "Train", lambda: trustguard.train(table).save(saved)
    model = trustguard.load_bundle(saved)
    yield "Score", lambda: trustguard.score(model, table)
    yield "Explain a row and report", lambda: trustguard.report(trustguard.explain(model, table, row=rows))


def by_command(table: Path, rows: int) -> Steps:
    model, out = table.with_name("model.tgm"), table.with_name("out")
    commands = {
        "Train": ("train", table, "--out", model),
        "Score": ("score", table, "--model", model, "--out", f"{out}.csv"),
        "Explain a row and report": ("report", table, "--model", model, "--row", rows, "--out", f"{out}.pdf"),
        "GAN": ("gan", table, "--out", f"{out}.csv"),
    }
    for name, command in commands.items():
        yield name, lambda command=command: run_python("-m", "trustguard", *command)


def on_pages(table: Path, rows: int) -> Steps:
    with sync_playwright() as playwright, serving(Path(os.environ["TRUSTGUARD_HOME"])) as server:
        app = window(playwright.chromium.launch(executable_path=find_chromium(playwright)), server)

        def until(text: str, action: Callable[[], object]) -> Callable[[], object]:
            return lambda: (action(), expect(app.main).to_contain_text(text, timeout=PATIENCE_MS))

        app.open("data").use_own_workspace()
        yield "Upload and profile", until("Fraud rate", lambda: app.upload(table))
        app.go("Train")
        yield "Train", until("Compare and promote", lambda: app.click("Start training"))
        app.click("Compare and promote").click("Promote").go("Batch")
        yield "Score and file alerts", until("Riskiest rows", lambda: app.upload(table.with_name(LATER)))
        yield "Open the queue", lambda: app.go("Queue")
        yield "Open a case", lambda: app.click("Take next")


def through_the_api(table: Path, rows: int) -> Steps:
    """Serves the model that the pages promoted, on the traffic after theirs."""
    if rows > MAX_ROWS_BY_API:
        return
    payments = pl.read_csv(table.with_name(LATEST)).drop("isFraud")
    items = [{"id": f"T{n}", "transaction": row} for n, row in enumerate(payments.iter_rows(named=True))]
    headers = {
        "Authorization": f"Bearer {create_token(owner_context(), 'benchmark')}",
        "Content-Type": "application/json",
    }

    def post_all(address: str) -> None:
        for start in range(0, rows, MAX_ITEMS):
            body = json.dumps({"transactions": items[start : start + MAX_ITEMS]}).encode()
            urllib.request.urlopen(urllib.request.Request(f"{address}/batch", body, headers)).read()

    with api.serving() as (_, address):
        yield "Score and file alerts", lambda: post_all(address)


def main(sizes: list[int]) -> None:
    interfaces = {"Python": in_python, "Command": by_command, "Page": on_pages, "API": through_the_api}
    table: dict[tuple[str, str], dict[str, object]] = {}
    trustguard.train(
        trustguard.simulate(5000)
    )  # Python's figures leave imports out; the commands' include them.
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TRUSTGUARD_HOME"] = str(Path(folder) / "home")
            file = write_periods(Path(folder), rows)
            for interface, steps in interfaces.items():
                for work, step in steps(file, rows):
                    line = table.setdefault((interface, work), {"Interface": interface, "Work": work})
                    line[f"{rows:,} rows"] = round(timed(step)[1], 2)
    show("Seconds", list(table.values()))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1000, 100_000, ROWS])
