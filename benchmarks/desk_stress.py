"""Processes that work one desk at once, or are killed while they do. The tests run short versions of both.

The workspace is that of TRUSTGUARD_HOME, with a live model. A process acknowledges a write by adding a line
to a file once the service has returned.
"""

import io
import itertools
import json
import multiprocessing
import os
import random
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import COUNTERPARTY
from trustguard.data.schema import Role
from trustguard.desk import tables
from trustguard.desk.cases import Outcome
from trustguard.ledger import labels, uploads
from trustguard.scoring.batch import read_for
from trustguard.services.context import Actor, Clearance, Context
from trustguard.services.desk import cases
from trustguard.services.history import history_of
from trustguard.services.ingestion import Arrival, ingest
from trustguard.services.modelling.datasets import import_upload
from trustguard.services.scoring.scorers import list_scorers
from trustguard.workspace import audit, datasets
from trustguard.workspace.folder import Workspace, own_workspace

STAGES = ("import", "scoring", "closing")
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__, "xgboost"])


def crowd(log: Path, *, processes: int = 8) -> dict[str, Any]:
    """Let them take and close cases until none is left, and count what went wrong."""
    barrier = _PROCESSES.Barrier(processes)
    workers = [_started(_take_and_close, log, f"analyst {n}", barrier) for n in range(processes)]
    for worker in workers:
        worker.join()
    closed = _acknowledged(log, "closing")
    times = [entry["at"] for entry in _acknowledged(log, "taken") + closed]
    return {
        "closed": len(closed),
        "closers": len({entry["by"] for entry in closed}),
        "seconds": max(times) - min(times),
        "taken twice": sum(n - 1 for n in Counter(e["case"] for e in _acknowledged(log, "taken")).values()),
        "crashed": sum(bool(worker.exitcode) for worker in workers),
        "faults": faults(own_workspace(), log),
    }


def kills(log: Path, traffic: pl.DataFrame, *, count: int, seed: int = 0) -> dict[str, Any]:
    """Kill a worker at a random moment of each stage in turn, and have a new process inspect what it left."""
    chance, found, hit = random.Random(seed), [], Counter[str]()
    for number, stage in zip(range(count), itertools.cycle(STAGES), strict=False):
        begun = _PROCESSES.Event()
        worker = _started(_work_until_killed, log, traffic, number, stage, begun)
        while not begun.wait(0.1) and worker.is_alive():
            pass
        if worker.is_alive():
            time.sleep(chance.uniform(0, 1.5) * _acknowledged(log, stage)[-1]["seconds"])
        worker.kill()
        worker.join()
        found += [f"worker {number} crashed"] * (worker.exitcode != -9)
        hit[_acknowledged(log, "begun")[-1]["stage"]] += 1
        _started(_inspect, log).join()
    inspections = _acknowledged(log, "inspected")
    found += [fault for inspection in inspections for fault in inspection["faults"]]
    written = sum(len(_acknowledged(log, stage)) for stage in STAGES)
    return {"opened": len(inspections), "killed in": dict(hit), "acknowledged": written, "faults": found}


def faults(workspace: Workspace, log: Path) -> list[str]:
    """Acknowledged writes that are missing, and writes that are only half there."""

    def total(query: sa.Select) -> int:
        return next(iter(workspace.rows(query)[0].values())) or 0

    case, alert, count = tables.cases.c, tables.alerts.c, sa.func.count()
    stored = {
        row["number"]: (row["outcome"], row["assignee"]) for row in workspace.rows(tables.cases.select())
    }
    heights = {dataset.id: dataset.read().height for dataset in datasets.listed(workspace)}
    scorer = list_scorers(context := _context("inspector"))[0]
    payees = history_of(context, scorer.product, scorer.bundle.schema).facts()[COUNTERPARTY]
    with workspace.reading() as connection:
        files = uploads.listed(connection)

    def batch(mark: str) -> list[int]:
        filed = total(sa.select(count).where(alert.counterparty.endswith(mark)))
        return [payees.str.ends_with(mark).sum(), filed]

    decided = total(sa.select(count).where(alert.outcome.is_not(None)))
    checks = {
        "a decision": all(
            stored[e["case"]] == (e["outcome"], e["by"]) for e in _acknowledged(log, "closing")
        ),
        "a dataset": all(heights.get(e["id"]) == e["rows"] for e in _acknowledged(log, "import")),
        "a batch": all(batch(e["mark"]) == e["kept"] for e in _acknowledged(log, "scoring")),
        "part of a batch": len(payees) == sum(file.counts["added"] for file in files)
        and total(sa.select(count).select_from(tables.alerts))
        == sum(f.counts.get("alerts", 0) for f in files),
        "an audit entry": total(sa.select(count).where(case.state == "closed"))
        == total(sa.select(count).where(audit.table.c.action == "case closed")),
        "a label": decided == total(sa.select(count).select_from(labels.table)),
        "a report": decided == total(sa.select(count).select_from(tables.decisions)),
        "an alert": total(sa.select(sa.func.sum(case.alerts)))
        == total(sa.select(count).select_from(tables.evidence)),
        "the audit chain": audit.first_break(workspace) is None,
    }
    return [f"{what} was lost" for what, whole in checks.items() if not whole]


def _take_and_close(log: Path, name: str, barrier: Any) -> None:
    context = _context(name)
    barrier.wait()
    while closed := _close_next(context, log):
        _acknowledge(log, "closing", **closed)


def _close_next(context: Context, log: Path) -> dict[str, Any] | None:
    case = cases.take_next(context)
    if case is None:
        return None
    _acknowledge(log, "taken", case=case.number)
    outcome = list(Outcome)[case.number % len(Outcome)]
    cases.close(context, [case], outcome, "Decided under stress")
    return {"case": case.number, "outcome": outcome, "by": context.actor.name}


def _work_until_killed(log: Path, traffic: pl.DataFrame, number: int, target: str, begun: Any) -> None:
    """The first round shows how long each stage takes."""
    context = _context("worker")
    scorer = list_scorers(context)[0]
    bundle = scorer.bundle
    for turn in itertools.count():
        mark = f"-{number}-{turn}."
        frame = traffic.with_columns(
            pl.col(bundle.schema[role]) + mark for role in (Role.ACCOUNT, Role.COUNTERPARTY)
        )
        for stage in STAGES:
            _acknowledge(log, "begun", stage=stage)
            if turn and stage == target:
                begun.set()
            start, done = time.perf_counter(), None
            if stage == "import":
                dataset = import_upload(context, io.BytesIO(frame.write_csv().encode()), "traffic.csv")
                done = {"id": dataset.id, "rows": frame.height}
            elif stage == "scoring":
                got = ingest(context, Arrival(scorer.product, bundle, read_for(bundle, frame), mark, frame))
                done = {"mark": mark, "kept": [got.counts.added, got.filed.new]}
            else:
                done = _close_next(context, log)
            if done:
                _acknowledge(log, stage, **done, seconds=time.perf_counter() - start)


def _inspect(log: Path) -> None:
    _acknowledge(log, "inspected", faults=faults(own_workspace(), log))


def _context(name: str) -> Context:
    return Context(Actor(name, Clearance.SCIENTIST), own_workspace())


def _started(work: Callable[..., None], *arguments: Any) -> Any:
    process = _PROCESSES.Process(target=_within, args=(dict(os.environ), work, *arguments), daemon=True)
    process.start()
    return process


def _within(environment: dict[str, str], work: Callable[..., None], *arguments: Any) -> None:
    """The fork server has the environment of its own start."""
    os.environ.update(environment)
    work(*arguments)


def _acknowledge(log: Path, kind: str, **facts: Any) -> None:
    with log.open("ab", buffering=0) as file:
        file.write(json.dumps({"kind": kind, "at": time.time(), **facts}).encode() + b"\n")


def _acknowledged(log: Path, kind: str) -> list[dict[str, Any]]:
    whole_lines = log.read_text().split("\n")[:-1]
    return [entry for entry in map(json.loads, whole_lines) if entry["kind"] == kind]
