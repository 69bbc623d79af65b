"""Scoring a file into a file, a part at a time where it is too large for memory."""

import shutil
from dataclasses import dataclass
from functools import lru_cache, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
import polars as pl

from trustguard.data.reading import read_table
from trustguard.data.writing import check_writable, write_table
from trustguard.errors import InputError
from trustguard.features.transactions import Transactions
from trustguard.files import replacing
from trustguard.models.bundle import Bundle, load_bundle
from trustguard.progress import Progress, silent
from trustguard.scale.keyed_history import KeyedHistory
from trustguard.scale.parts import Part, needs_parts, parts_of
from trustguard.scale.runners import Runner, runner
from trustguard.scoring.batch import Batch, read_for, read_history
from trustguard.scoring.scores import score, score_batch, with_results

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
    def of(cls, scored: pl.DataFrame, rows_before: int = 0) -> Self:
        noticed = scored["problem"].is_not_null().arg_true()
        first = (
            f"Row {rows_before + noticed[0] + 1:,}: {scored['problem'][noticed[0]]}" if len(noticed) else None
        )
        return cls(scored.height, scored["alert"].count(), int(scored["alert"].sum()), len(noticed), first)

    def __add__(self, later: "Tally") -> "Tally":
        return Tally(
            self.rows + later.rows,
            self.scored + later.scored,
            self.alerts + later.alerts,
            self.problems + later.problems,
            self.first_problem or later.first_problem,
        )


def score_file(
    model: Bundle,
    source: str | Path,
    out: str | Path,
    *,
    history: str | Path | None = None,
    spark: str | None = None,
    progress: Progress = silent,
) -> Tally:
    """Write what `score` gives. A Parquet folder or a very large Parquet file is never held in memory whole.

    With `spark`, the work runs on that master. For such input, an `out` with no extension becomes a folder.
    """
    source, out = Path(source), Path(out)
    earlier = Path(history) if history and model.uses_history else None
    if not (spark or needs_parts(source) or (earlier and needs_parts(earlier))):
        check_writable(out)
        scored = score(model, source, history=earlier, progress=progress)
        progress("Writing")
        write_table(scored, out)
        return Tally.of(scored)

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
        rules = model.features.history
        keyed = KeyedHistory(folder, model.schema, rules, (*own, *others), len(own)) if rules else None
        work = _Work(model.to_bytes(), own, keyed, folder / "scores", _PART_SUFFIXES[out.suffix])
        tally = work.run(run)
        progress("Writing")
        _join([work.output(part) for part in range(len(own))], out)
    return tally


@dataclass(frozen=True)
class _Work:
    """Small enough to send to every task."""

    bundle: bytes
    parts: list[Part]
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
        model, frame = _opened(self.bundle), self.history.parts[number].read()
        own = number < len(self.parts)
        conformed = read_for(model, frame).frame if own else read_history(model, frame)
        assert conformed is not None
        self.history.route(number, conformed, np.full(frame.height, own))

    def score(self, number: int) -> Tally:
        model, frame = _opened(self.bundle), self.parts[number].read()
        read = read_for(model, frame)
        columns = self.history.columns(number, frame.height) if self.history else None
        transactions = Transactions(read.frame, model.schema, model.features.history, computed=columns)
        scored = with_results(frame, score_batch(model, Batch(read, transactions)))
        if self.suffix == _PASSING:
            with replacing(self.output(number), durable=False) as scratch:
                scored.write_ipc(scratch, compression="lz4")
        else:
            write_table(scored, self.output(number))
        return Tally.of(scored, sum(part.rows for part in self.parts[:number]))

    def output(self, number: int) -> Path:
        return self.folder / f"part-{number:06}{self.suffix}"


@lru_cache(maxsize=1)
def _opened(bundle: bytes) -> Bundle:
    """Once for each process, since its SHAP tables take as long as scoring a small part."""
    return load_bundle(bundle)


def _parts(path: Path | None, copy: Path) -> list[Part]:
    """A day's CSV file may be scored against years of Parquet, or the other way round."""
    if path is None:
        return []
    if not path.is_dir() and path.suffix.lower() != ".parquet":
        write_table(read_table(path), path := copy.with_suffix(".parquet"))
    return parts_of(path)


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
