"""Commands that bring transactions and labels into the workspace, and take them out again."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trustguard.cli.audit import reader_context
from trustguard.cli.console import counted, print_json, progress_bars
from trustguard.cli.modelling import DayFirst, DecimalComma, Json, Table, TimeZone
from trustguard.cli.side_tables import JoinFiles, refresh_first, refresh_words
from trustguard.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from trustguard.data.queries import Query
    from trustguard.services.context import Context
    from trustguard.services.scoring.scorers import Scorer

history = typer.Typer(no_args_is_help=True, help="Give a product its past transactions.")
uploads = typer.Typer(no_args_is_help=True, help="List the files that were recorded, or withdraw one.")

Product = Annotated[
    str | None, typer.Option(metavar="NAME", help="By default, the product whose model fits the columns.")
]
Database = Annotated[
    str | None, typer.Option(metavar="URL", help="A SQLAlchemy address. By default, TRUSTGUARD_SOURCE_URL.")
]
Sql = Annotated[str | None, typer.Option(metavar="SQL", help="A SELECT to read in place of a file.")]
Told = dict[str, Any]
_COUNTS = ("rows", "added", "repeated", "corrected", "unreadable", "doubtful", "relabelled", "alerts")
_LABEL_COUNTS = ("rows", "added", "repeated", "legitimate", "unmatched", "conflicts")
NO_MODEL = (
    "The workspace has no live model. Add one with `trustguard models import FILE`, "
    "and make it live with `trustguard models promote VERSION`."
)


def ingest(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Transactions, or a folder that exports land in.")
    ] = None,
    pattern: Annotated[str, typer.Option(metavar="GLOB", help="Which of a folder's files to take.")] = "*",
    database: Database = None,
    query: Sql = None,
    new_by: Annotated[
        str | None, typer.Option(metavar="COL", help="A growing id or time, by which to fetch only new rows.")
    ] = None,
    product: Product = None,
    join: JoinFiles = None,
    day_first: DayFirst = None,
    time_zone: TimeZone = None,
    decimal_comma: DecimalComma = None,
    as_json: Json = False,
) -> None:
    """Score a file, a folder or a query with the live model, record it and file its alerts."""
    source = _source(file, database, query)
    if new_by and isinstance(source, Path):
        raise InputError("--new-by names a column of a query. Give --query too, or leave it out.")
    run = _Ingest(live_context(), product, (day_first, time_zone, decimal_comma), join, as_json)
    if not isinstance(source, Path):
        told = run.query(source, new_by)
    else:
        told = run.folder(source, pattern) if source.is_dir() else run.file(source)
    if as_json:
        print_json(told)
    if told.get("refused"):
        raise InputError("\n".join(told["refused"]))


@dataclass
class _Ingest:
    """One run of the command. Each of its sources gives the fields of `--json`."""

    context: "Context"
    product: str | None
    conventions: tuple[bool | None, str | None, bool | None]
    join: list[Path] | None
    as_json: bool

    def file(self, path: Path) -> Told:
        """It is recorded even if it was before, since it was asked for by name."""
        from trustguard.data.reading import read_table
        from trustguard.services.unattended.folders import Dropped

        if not (path.is_file() and os.access(path, os.R_OK)):  # A pipe cannot be read twice.
            return self._record(path.name, read_table(path))
        dropped = Dropped.at(path)
        _ = dropped.digest  # Before the rows are read, so that it never covers rows that came later.
        return self._record(path.name, read_table(path), dropped.mark)

    def folder(self, folder: Path, pattern: str) -> Told:
        from trustguard.services.unattended.folders import Dropped, sweep

        def record(file: Dropped, frame: "pl.DataFrame") -> Told:
            return {"file": file.path.name} | self._record(file.path.name, frame, file.mark)

        done = sweep(self.context, folder, pattern, lambda frame: self._scorer(frame, warn=False), record)
        for table in done.tables:
            self._say(refresh_words(table))
        for name in done.waiting:
            print(f"Warning: {name} is still being written, and is left for the next run.", file=sys.stderr)
        self._say(f"{counted(len(done.files), 'file')} recorded, {done.skipped:,} with nothing new.")
        return {name: sum(told[name] for told in done.files) for name in _COUNTS} | asdict(done)

    def query(self, query: "Query", new_by: str | None) -> Told:
        from trustguard.data.queries import Position, read_new_rows
        from trustguard.workspace import bookmarks

        workspace = self.context.workspace
        bookmark = bookmarks.named("query", query.place, " ".join(query.sql.split()), new_by, self.product)
        with bookmarks.sole_run(workspace, bookmark):
            stored = bookmarks.get(workspace, bookmark)
            last = Position(**stored) if stored else None
            frame, position = read_new_rows(query, new_by, last)
            if frame.is_empty() or (last and position == last and frame.height == last.rows):
                self._say("The query gave no new rows.")
                return dict.fromkeys(_COUNTS, 0)
            mark = partial(bookmarks.put, bookmark=bookmark, value=position) if position else None
            return self._record(query.name, frame, mark)

    def _scorer(self, frame: "pl.DataFrame", *, warn: bool = True) -> "Scorer":
        return _scorer(self.context, self.product, frame, *self.conventions, warn=warn)

    def _say(self, *lines: str) -> None:
        if not self.as_json:
            print(*lines, sep="\n")

    def _record(self, name: str, frame: "pl.DataFrame", mark: Callable[[Any], object] | None = None) -> Told:
        """`mark` gets the connection that commits the rows."""
        from trustguard.services import ingestion
        from trustguard.services.history import keeps_records, missing_history
        from trustguard.services.scoring.traffic import why_not_traffic
        from trustguard.services.side_tables import read_with_tables

        context, scorer, doubts = self.context, self._scorer(frame), []
        if not keeps_records(context, scorer.bundle.schema):
            raise InputError(
                f"{scorer.name} is the demo's model, which records nothing here. Promote your own."
            )
        refresh_first(context, scorer.product, scorer.bundle.schema, self.join)
        self.join = None
        read = read_with_tables(context, scorer.product, scorer.bundle, frame)
        unread = next(
            (f"{read.names[row]}: {read.problems[row]}" for row in read.unreadable.arg_true()), None
        )
        if read.unreadable.all():
            raise InputError(f"No row of {name} can be read. {unread}.")

        def admit(assessment: ingestion.Assessment) -> bool:
            doubts.append(why_not_traffic(context, assessment.scored))
            return True

        lacking = missing_history(context, scorer.product, scorer.bundle)
        arrival = ingestion.Arrival(scorer.product, scorer.bundle, read, name, frame)
        with progress_bars() as progress:
            receipt = ingestion.ingest(
                context,
                arrival,
                admit=admit,
                finish=lambda connection, _: mark and mark(connection),
                progress=progress,
            )
        assert receipt.counts and receipt.filed and receipt.upload
        filed, number = asdict(receipt.filed), receipt.upload.number
        told = {
            "product": scorer.product,
            "upload": number,
            "model": scorer.bundle.version,
            "rows": frame.height,
        }
        told |= asdict(receipt.counts) | {"first_unreadable": unread, "alerts": filed.pop("new")}
        problems = receipt.assessment.scored.results["problem"]
        doubtful = (problems.is_not_null() & ~read.unreadable).arg_true()
        first = next((f"{read.names[row]}: {problems[row]}" for row in doubtful), None)
        told |= {"doubtful": len(doubtful), "first_doubtful": first}
        told |= {f"alerts_{kind}": count for kind, count in filed.items()}
        actions = receipt.assessment.verdicts["action"]
        told |= {f"to_{action}": int((actions == action).sum()) for action in ("review", "hold", "decline")}
        if receipt.upload.name != name:
            self._say(f"{name} holds the same transactions as an earlier upload.")
        self._say(f"{receipt.upload.title}, is recorded under '{scorer.product}'.")
        self._say(_rows_sentences(told), _alerts_sentence(told))
        for rule in receipt.assessment.rules_not_applied:
            print(f"Warning: a rule was not applied. {rule}", file=sys.stderr)
        if doubts[-1]:
            print(
                f"Warning: this may not be real, whole traffic: {doubts[-1]}. "
                f"To take it back, run `trustguard uploads withdraw {number}`.",
                file=sys.stderr,
            )
        warn_of_missing_history(lacking, scorer.product)
        return told


def labels(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Chargebacks or other confirmed frauds.")
    ] = None,
    database: Database = None,
    query: Sql = None,
    product: Product = None,
    day_first: DayFirst = None,
    time_zone: TimeZone = None,
    decimal_comma: DecimalComma = None,
    as_json: Json = False,
) -> None:
    """Label recorded transactions from a list of confirmed frauds. A second run adds nothing."""
    from trustguard.data.queries import read_query
    from trustguard.data.reading import read_table
    from trustguard.services.labels import import_labels, scorer_for_list
    from trustguard.services.scoring.scorers import serving_scorers

    source, context = _source(file, database, query), live_context()
    frame = read_table(source) if isinstance(source, Path) else read_query(source)
    if frame.is_empty():
        print_json(dict.fromkeys(_LABEL_COUNTS, 0)) if as_json else print("The query gave no rows.")
        return
    if product is None and (fitting := scorer_for_list(serving_scorers(context), frame)):
        product = fitting.product
    scorer = _scorer(context, product, frame, day_first, time_zone, decimal_comma)
    done = import_labels(context, scorer, frame, source.name)
    told = {"product": scorer.product, "rows": frame.height, **vars(done), "unmatched": done.unmatched.height}
    if as_json:
        print_json(told)
        return
    print(f"{counted(done.added, 'label')} added to '{scorer.product}', {done.repeated:,} known already.")
    if done.added:
        print(f"They are dated by '{done.dated_by}'." if done.dated_by else "They are dated today.")
    for count, fact in (
        (done.legitimate, "New labels that say legitimate"),
        (done.unmatched.height, "Rows that name no recorded transaction, or fit several"),
        (done.conflicts, "Transactions whose labels now disagree"),
    ):
        if count:
            print(f"{fact}: {count:,}.")


@history.command()
def fill(
    file: Table,
    product: Product = None,
    join: JoinFiles = None,
    day_first: DayFirst = None,
    time_zone: TimeZone = None,
    decimal_comma: DecimalComma = None,
    as_json: Json = False,
) -> None:
    """Add past transactions and their labels, without scoring them or filing alerts."""
    from trustguard.data.reading import read_table
    from trustguard.services.history import fill_history

    context, frame = live_context(), read_table(file)
    scorer = _scorer(context, product, frame, day_first, time_zone, decimal_comma)
    refresh_first(context, scorer.product, scorer.bundle.schema, join)
    # The model may have been trained on a sample, which says nothing about this file.
    schema = replace(scorer.bundle.schema, legit_weight=1.0)
    with progress_bars() as progress:
        counts = fill_history(context, scorer.product, file.name, frame, schema, progress=progress)
    if counts.unreadable == frame.height:
        raise InputError(f"No row of {file.name} has a time, an amount and parties that can be read.")
    told = {"product": scorer.product, "rows": frame.height, **asdict(counts)}
    if as_json:
        print_json(told)
    else:
        print(f"{file.name} is in the history of '{scorer.product}'.", _rows_sentences(told), sep="\n")


@uploads.command(name="list")
def list_uploads(as_json: Json = False) -> None:
    """Each recorded file, the newest first."""
    from trustguard.services import uploads as service

    found = service.list_uploads(reader_context())
    if as_json:
        shown = ("number", "product", "name", "kind", "actor", "at", "rows", "counts", "withdrawn_at")
        print_json([{name: getattr(upload, name) for name in shown} for upload in found])
        return
    for upload in found:
        state = "withdrawn" if upload.withdrawn_at else upload.kind
        when, rows = f"{upload.at:%Y-%m-%d %H:%M}", counted(upload.rows, "row")
        print(upload.number, upload.product, upload.name, when, rows, state, sep="\t")


@uploads.command()
def withdraw(
    number: Annotated[int, typer.Argument(help="From `trustguard uploads list`.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="For the audit log.")] = "",
) -> None:
    """Take back a file's transactions, corrections, labels and undecided alerts."""
    from trustguard.services.uploads import find_upload, withdraw_upload

    context = reader_context()
    upload = find_upload(context, number)
    if upload.withdrawn_at:
        print(f"{upload.title}, has been withdrawn already.")
        return
    done = withdraw_upload(context, number, reason)
    gone = counted(done.removed, "transaction"), counted(done.labels, "label"), counted(done.alerts, "alert")
    print(f"{upload.title}, is withdrawn, with {gone[0]}, {gone[1]} and {gone[2]}.")
    if done.restored:
        print(f"Corrections undone: {done.restored:,}.")
    if done.kept:
        print(f"Transactions that stay because another upload or the API sent them too: {done.kept:,}.")
    if done.decided:
        print(f"Alerts that stay because they were decided: {done.decided:,}.")


def warn_of_missing_history(warning: str | None, product: str) -> None:
    import shlex

    if warning:
        command = f"trustguard history fill FILE --product {shlex.quote(product)}"
        print(f"Warning: {warning} Fill it from past transactions with `{command}`.", file=sys.stderr)


def _source(file: Path | None, database: str | None, query: str | None) -> "Path | Query":
    from trustguard.data.queries import Query
    from trustguard.workspace.settings import load_settings

    # An address in a file's place would be quoted, with its password, in the message about a missing file.
    if file and not (database or query or re.match(r"[\w+]{2,}:/", file.as_posix())):
        return file.expanduser()
    if file or not query:
        raise InputError("Give either a FILE, or --database URL with --query SQL.")
    stored = load_settings().source_url
    if not (address := database or (stored and stored.get_secret_value())):
        raise InputError("The query needs a database. Give --database URL, or set TRUSTGUARD_SOURCE_URL.")
    return Query.of(address, query)


def live_context() -> "Context":
    """The owner's, in a workspace that has a live model. Real traffic is never given to the demo's."""
    from trustguard.services.context import OWNER, Context
    from trustguard.workspace import registry
    from trustguard.workspace.folder import own_or_blank_workspace

    workspace = own_or_blank_workspace()
    if not registry.live(workspace):
        raise InputError(NO_MODEL)
    return Context(OWNER, workspace)


def _scorer(
    context: "Context",
    product: str | None,
    frame: "pl.DataFrame",
    day_first: bool | None,
    time_zone: str | None,
    decimal_comma: bool | None,
    *,
    warn: bool = True,
) -> "Scorer":
    """The options say how this one file is written. They do not change the product."""
    from trustguard.services.products import needed_columns, scorer_for
    from trustguard.services.scoring.scorers import serving_scorers

    scorers = serving_scorers(context)
    scorer = scorer_for(scorers, product, frame.columns)
    twin = scorer_for(scorers[::-1], product, frame.columns)
    if warn and product is None and twin is not scorer and not needed_columns(twin.bundle, frame):
        both = f"'{scorer.product}' and '{twin.product}'"
        print(f"Warning: the file fits {both}. The first is taken: choose with --product.", file=sys.stderr)
    options = {"day_first": day_first, "time_zone": time_zone, "decimal_comma": decimal_comma}
    stated = dict(scorer.conventions) | {name: value for name, value in options.items() if value is not None}
    return replace(scorer, conventions=tuple(stated.items()))


def _rows_sentences(told: dict[str, Any]) -> str:
    parts = ", ".join(f"{told[name]:,} {name}" for name in ("added", "repeated", "corrected", "unreadable"))
    lines = [f"{counted(told['rows'], 'row')}: {parts}."]
    if told.get("first_unreadable"):
        lines.append(f"The first that was left out: {told['first_unreadable']}.")
    if told.get("doubtful"):
        lines.append(f"Scored, with values to check: {told['doubtful']:,}. {told['first_doubtful']}.")
    if told["relabelled"]:
        lines.append(f"{counted(told['relabelled'], 'recorded transaction')} got a new label.")
    if told["reused_ids"]:
        lines.append(f"{counted(told['reused_ids'], 'new transaction')} reused the id of an earlier one.")
    return "\n".join(lines)


def _alerts_sentence(told: dict[str, Any]) -> str:
    others = {
        "repeated": "filed before",
        "suppressed": "suppressed by a rule or list",
        "updated": "updated by a correction or a stricter rule",
        "withdrawn": "withdrawn by a correction",
        "decided": "kept as decided, though the transaction was corrected",
    }
    parts = [f"{count:,} {words}" for name, words in others.items() if (count := told[f"alerts_{name}"])]
    verdicts = [
        f"{count:,} to {name}" for name in ("decline", "hold", "review") if (count := told[f"to_{name}"])
    ]
    sentence = ", ".join([f"Alerts: {told['alerts']:,} new", *parts]) + "."
    return f"{sentence}\nVerdicts: {', '.join(verdicts)}." if verdicts else sentence
