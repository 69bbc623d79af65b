"""The desk with a million alerts, with eight processes at once, and under fifty kills.

python -m benchmarks.desk [scale] [crowd] [kills]
"""

import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median

import polars as pl
import sqlalchemy as sa

from benchmarks import desk_stress
from benchmarks.harness import show, timed
from trustguard.data.simulation.mobile_money import simulate
from trustguard.desk import filing, tables
from trustguard.desk.casework import CaseSession
from trustguard.desk.filing import NewAlert
from trustguard.desk.queue import Search, View
from trustguard.ledger.records import new_key
from trustguard.models.bundle import load_bundle
from trustguard.scoring.batch import read_for
from trustguard.services.admin.workspaces import remember_workspace
from trustguard.services.context import OWNER, Context, owner_context
from trustguard.services.desk import cases, queue
from trustguard.services.desk.monitoring import desk_figures
from trustguard.services.history import fill_history
from trustguard.services.ingestion import Arrival, assess, ingest, ready_to_file
from trustguard.services.scoring.scorers import Scorer, list_scorers
from trustguard.shipped import DEMO_MODEL
from trustguard.workspace import registry
from trustguard.workspace.database import now

PRODUCT = "benchmark"
ALERTS, REPEATS = 1_000_000, 5


def _desk(home: Path, past: pl.DataFrame) -> tuple[Context, Scorer]:
    """The demo's model, passed off as a real one so that it may file alerts outside the demo."""
    os.environ["TRUSTGUARD_HOME"] = str(home)
    context, demo = owner_context(), load_bundle(DEMO_MODEL)
    bundle = replace(demo, features=replace(demo.features, schema=replace(demo.schema, simulated=False)))
    fill_history(context, PRODUCT, "past", past, bundle.schema)
    model = registry.write(context.workspace, "Benchmark", bundle.to_bytes(), product=PRODUCT)
    with context.workspace.writing() as connection:
        registry.promote(connection, registry.add(connection, model).id, actor="benchmark")
    return context, list_scorers(context)[0]


def _fill(context: Context, scorer: Scorer, traffic: pl.DataFrame) -> None:
    """Real alerts, then copies of them on other accounts, all through the real filing and over 90 days."""
    real = ready_to_file(context, assess(context, _arrival(scorer, traffic)), pl.Series())
    rounds = -(-ALERTS // len(real))
    for turn in range(rounds):
        copies = [_moved(new, turn) for new in real[: ALERTS - turn * len(real)]]
        at = now() - timedelta(90) * (1 - (turn + 1) / rounds)
        with context.workspace.writing() as connection:
            filing.file(CaseSession(connection, "benchmark", at), copies, [])


def _moved(new: NewAlert, turn: int) -> NewAlert:
    """The copies' losses are smaller, so that the cases that are opened have their accounts in the ledger."""
    if not turn:
        return replace(new)
    alert = new.alert
    changed = {"account": f"{alert['account']}-{turn}", "key": new_key(), "amount": alert["amount"] / 9}
    return replace(new, alert=alert | changed, gathers=changed["account"])


def _arrival(scorer: Scorer, traffic: pl.DataFrame) -> Arrival:
    return Arrival(PRODUCT, scorer.bundle, read_for(scorer.bundle, traffic), "traffic.csv")


def _open_queue(context: Context, search: Search, page: int = 1) -> None:
    queue.overview(context)
    queue.find_cases(context, search, page)


def _open_next_case(context: Context) -> None:
    file = cases.open_file(context, cases.take_next(context).number)
    cases.types_of(context, file.alerts)
    cases.explanation_of(context, file.alerts[0])
    cases.report_on(context, file.case, file.alerts[0])
    assert cases.timeline_of(context, file)


def _plain_queue(context: Context) -> None:
    alert = tables.alerts.c
    loss = sa.func.sum(alert.probability * alert.amount)
    context.workspace.rows(
        sa.select(alert.account, loss).group_by(alert.account).order_by(loss.desc()).limit(25)
    )


def _row(name: str, work: Callable[[], object]) -> dict[str, object]:
    seconds = [timed(work)[1] for _ in range(REPEATS)]
    return {"step": name, "first (s)": seconds[0], "median (s)": median(seconds)}


def _in_browser(home: Path) -> list[dict[str, object]]:
    """From the click until the page has come to rest, on a server that has shown the Score page."""
    from playwright.sync_api import sync_playwright

    from tests.browser.conftest import Dashboard, find_chromium, serving

    remember_workspace(OWNER, demo=False)
    with sync_playwright() as playwright, serving(home) as server:
        browser = playwright.chromium.launch(executable_path=find_chromium(playwright))
        app = Dashboard(browser.new_page(viewport={"width": 1366, "height": 768}), server).open("score")
        turns = [
            (timed(lambda: app.go("Queue"))[1], timed(lambda: app.click("Take next"))[1])
            for _ in range(REPEATS)
        ]
        app.sees("Counterparties, two hops out")
    names = "Browser: open the queue", "Browser: take next and open its case"
    return [
        {"step": name, "first (s)": seconds[0], "median (s)": median(seconds)}
        for name, seconds in zip(names, zip(*turns, strict=True), strict=True)
    ]


def scale(home: Path) -> None:
    traffic = simulate(1_000_000, seed=1)
    context, scorer = _desk(home, traffic)
    _, seconds = timed(lambda: _fill(context, scorer, traffic))
    steps = {
        "Baseline: rank the accounts from the alerts at each look": lambda: _plain_queue(context),
        "Queue": lambda: _open_queue(context, Search()),
        "Queue, page 10,000": lambda: _open_queue(context, Search(), 10_000),
        "Queue, search by part of an account": lambda: _open_queue(context, Search(account="7731")),
        "Queue, all cases": lambda: _open_queue(context, Search(view=View.ALL)),
        "Queue, raised by a rule": lambda: _open_queue(context, Search(by_rule=True)),
        "Take next; explanation, report, timeline and graph": lambda: _open_next_case(context),
        "Monitoring's figures": lambda: desk_figures(context, scorer),
    }
    title = (
        f"{ALERTS:,} alerts in {queue.find_cases(context, Search()).total:,} cases, filed in {seconds:.0f} s"
    )
    show(title, [*(_row(name, work) for name, work in steps.items()), *_in_browser(home)])


def crowd(home: Path) -> None:
    traffic = simulate(120_000, seed=2)
    context, scorer = _desk(home, traffic)
    ingest(context, _arrival(scorer, traffic))
    waiting = queue.find_cases(context, Search()).total
    show(
        "Eight processes take and close cases",
        [{"cases": waiting} | desk_stress.crowd(home.with_suffix(".log"))],
    )


def kills(home: Path) -> None:
    traffic = simulate(20_000, seed=3)
    _desk(home, traffic.head(-2_000))
    show(
        "Fifty kills",
        [desk_stress.kills(home.with_suffix(".log"), traffic.tail(2_000).drop("isFraud"), count=50)],
    )


if __name__ == "__main__":
    for part in (scale, crowd, kills):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder) / "home")
