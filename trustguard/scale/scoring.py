"""Scoring a file into a file, a part at a time where it is too large for memory."""

import shutil
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import polars as pl

from trustguard.data.facts import facts_of
from trustguard.data.parsing.names import with_given_names
from trustguard.data.parsing.origin import RowNames, origin_of
from trustguard.data.reading import read_table
from trustguard.data.writing import check_writable, protect_inputs, write_table
from trustguard.errors import InputError
from trustguard.features.side_tables.lookup import SideTables
from trustguard.features.side_tables.tables import paths_among
from trustguard.features.transactions import Transactions
from trustguard.files import replacing
from trustguard.models.bundle import Bundle, cached_bundle
from trustguard.progress import Progress, silent
from trustguard.scale.keyed_history import KeyedHistory
from trustguard.scale.parts import FilePart, needs_parts, parts_of
from trustguard.scale.runners import Runner, runner
from trustguard.scale.side_files import SideFiles
from trustguard.scoring.batch import Batch, read_for, read_history
from trustguard.scoring.scores import score_batch, with_results

_PASSING = ".arrow"
_PART_SUFFIXES = {".parquet": _PASSING, ".csv": ".csv", "": ".parquet"}
"""By the output's. Parquet files cannot be laid end to end, so their parts are not encoded twice."""


@dataclass(frozen=True)
class Tally:
    rows: int
    scored: int
    alerts: int
    problems: int
    first_problem: str | None

    @classmethod
    def of(cls, scored: pl.DataFrame, names: RowNames) -> Self:
        noticed = scored["problem"].is_not_null()
        # A row that got no score matters more than an earlier one with a value to check.
        unscored = scored["alert"].is_null()
        rows = (unscored if unscored.any() else noticed).arg_true()
        first = f"{names[rows[0]]}: {scored['problem'][rows[0]]}" if len(rows) else None
        return cls(
            scored.height, scored["alert"].count(), int(scored["alert"].sum()), int(noticed.sum()), first
        )

    def __add__(self, later: "Tally") -> "Tally":
        first_unscored_is_later = self.scored == self.rows and later.scored < later.rows
        return Tally(
            self.rows + later.rows,
            self.scored + later.scored,
            self.alerts + later.alerts,
            self.problems + later.problems,
            later.first_problem if first_unscored_is_later else self.first_problem or later.first_problem,
        )


def score_file(
    model: Bundle,
    source: str | Path,
    out: str | Path,
    *,
    history: str | Path | None = None,
    join: Any = None,
    day_first: bool | None = None,
    time_zone: str | None = None,
    spark: str | None = None,
    progress: Progress = silent,
) -> Tally:
    """Write what `score` gives. A Parquet folder or a very large Parquet file is never held in memory whole.

    With `spark`, the work runs on that master. For such input, an `out` with no extension becomes a folder.
    """
    protect_inputs(out, source, history, *paths_among(join))
    model, source, out = (
        model.reading(day_first=day_first, time_zone=time_zone),
        Path(source).expanduser(),
        Path(out).expanduser(),
    )
    earlier = Path(history).expanduser() if history and model.uses_history else None
    sides = SideTables.of(model.schema, join)
    if not (spark or needs_parts(source) or (earlier and needs_parts(earlier))):
        check_writable(out)
        progress("Reading")
        frame = read_table(source)
        batch = Batch.of(model, frame, earlier, sides)
        scored, names = with_results(frame, score_batch(model, batch, progress)), batch.read.names
        del batch  # Its history takes more memory than the table.
        progress("Writing")
        write_table(scored, out, schema=model.schema)
        return Tally.of(scored, names)

    if out.suffix not in _PART_SUFFIXES:
        raise InputError(
            "Scores of a Parquet folder or a very large file go to .parquet, .csv or a new folder."
        )
    if not out.suffix and out.exists():
        raise InputError(f"'{out}' already exists. Name a new folder for the scores.")
    out.parent.mkdir(parents=True, exist_ok=True)
    # Beside the output, since that is where Spark's executors can also write.
    with TemporaryDirectory(prefix=".trustguard-", dir=out.parent) as scratch, runner(spark, progress) as run:
        folder = Path(scratch).resolve()
        own, others = (
            _parts(path, folder / name) for path, name in ((source, "source"), (earlier, "history"))
        )
        sides.require(own[0].read(1), [column.name for column in model.inputs])
        rules = model.features.history
        keyed = KeyedHistory(folder, model.schema, rules, (*own, *others), len(own)) if rules else None
        files = SideFiles.written(sides, folder)
        work = _Work(model.to_bytes(), own, files, keyed, folder / "scores", _PART_SUFFIXES[out.suffix])
        tally = work.run(run)
        progress("Writing")
        _join([work.output(part) for part in range(len(own))], out)
    return tally


@dataclass(frozen=True)
class _Work:
    """Small enough to send to every task."""

    bundle: bytes
    parts: list[FilePart]
    sides: SideFiles
    history: KeyedHistory | None
    folder: Path
    suffix: str

    def run(self, run: Runner) -> Tally:
        if self.history:
            run("Sorting rows by account", self.route, len(self.history.parts))
            run("Reading account history", self.history.compute, self.history.buckets)
            self.history.drop_logs()
        return reduce(Tally.__add__, run("Scoring", self.score, len(self.parts)))

    def route(self, number: int) -> None:
        assert self.history
        model, frame = cached_bundle(self.bundle), self.history.parts[number].read()
        if number < len(self.parts):
            read = read_for(model, frame, self.sides.tables)
            facts, skipped = (
                facts_of(read.frame, model.schema, self.history.rules.columns),
                read.unreadable.to_numpy(),
            )
            self.history.route(number, facts, np.ones(frame.height, bool), skipped)
        elif (earlier := read_history(model, frame, self.sides.tables)) is not None:
            self.history.route(number, earlier, np.zeros(frame.height, bool))

    def score(self, number: int) -> Tally:
        model, frame = cached_bundle(self.bundle), self.parts[number].read()
        read = read_for(model, frame, self.sides.tables)
        columns = self.history.columns(number, frame.height) if self.history else None
        transactions = Transactions(read.frame, model.schema, model.features.history, columns)
        scored = with_results(frame, score_batch(model, Batch(read, transactions)))
        if self.suffix == _PASSING:
            with replacing(self.output(number), durable=False) as scratch:
                with_given_names(scored).write_ipc(scratch, compression="lz4")
        else:
            write_table(scored, self.output(number))
        return Tally.of(scored, read.names)

    def output(self, number: int) -> Path:
        return self.folder / f"part-{number:06}{self.suffix}"


def _parts(path: Path | None, copy: Path) -> list[FilePart]:
    """A day's CSV file may be scored against years of Parquet, or the other way round."""
    if path is None:
        return []
    if path.is_dir() or path.suffix.lower() == ".parquet":
        return parts_of(path)
    frame = read_table(path)
    write_table(frame, path := copy.with_suffix(".parquet"))
    return [replace(part, origin=origin_of(frame)) for part in parts_of(path)]


def _join(parts: list[Path], out: Path) -> None:
    if not out.suffix:
        parts[0].parent.rename(out)
        return
    with replacing(out) as scratch:
        if out.suffix == ".parquet":
            pl.scan_ipc(parts, glob=False).sink_parquet(scratch, compression_level=1)
            return
        with scratch.open("wb") as joined:
            for part in parts:
                with part.open("rb") as rows:
                    if joined.tell():
                        rows.readline()
                    shutil.copyfileobj(rows, joined)
