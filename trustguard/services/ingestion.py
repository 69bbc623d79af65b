"""The one way in for transactions: fetch history, score, apply the rules, and record all or nothing.

The Batch page, the API, the `ingest` command and the demo call `ingest`. `assess` is its read-only half.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime

import numpy as np
import polars as pl
import sqlalchemy as sa

from trustguard.data.conform import Conformed
from trustguard.data.facts import CELL, ID, identifier_key
from trustguard.data.identity import may_match
from trustguard.data.schema import Role
from trustguard.desk import controls, filing, notices
from trustguard.desk.casework import CaseSession
from trustguard.desk.evidence import keep_model
from trustguard.desk.fields import fields_of, has_parties
from trustguard.desk.filing import Filed, NewAlert
from trustguard.desk.lists import Listed, ListIndex
from trustguard.desk.rules import Rule
from trustguard.desk.screening import Scored, entities_read_by, look_at_history, screen
from trustguard.errors import InputError
from trustguard.features.entity_names import entity_columns
from trustguard.features.history import HistoryRules
from trustguard.features.history_index import History, related_to
from trustguard.features.side_tables.lookup import SideTables
from trustguard.features.transactions import Transactions
from trustguard.ledger import store, uploads
from trustguard.ledger.changes import Changes, Counts, Overtaken
from trustguard.ledger.index import Index
from trustguard.ledger.records import FIXED, KEY, NO_UPLOAD, history_facts, new_key, records_of
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.ledger.uploads import Upload
from trustguard.models.bundle import Bundle
from trustguard.progress import Progress, silent
from trustguard.scoring.batch import Batch
from trustguard.scoring.scores import score_batch
from trustguard.scoring.verdicts import Recommendation
from trustguard.services.context import Clearance, Context
from trustguard.services.history import keeper_of, keeps_records
from trustguard.services.side_tables import tables_of
from trustguard.workspace import products
from trustguard.workspace.database import now

MAX_ALERTS = 250_000
"""They are filed in one database transaction, for which every other writer waits."""
_ATTEMPTS = 4
_NOTHING_STORED = pl.DataFrame(schema=FIXED)


@dataclass(frozen=True, eq=False)
class Arrival:
    """Checked rows on their way in."""

    product: str
    bundle: Bundle
    read: Conformed
    upload: str | None = None
    """The name of the file. Without one, the rows are a call's."""
    given: pl.DataFrame | None = None
    """The table as it came, whose other columns are stored too."""
    call_ids: Sequence[str] = ()
    """They stand in for the rows' ids, in a product that has none."""
    by_hand: bool = False
    """An analyst wants an alert for each row, and corrects nothing."""
    files_alerts: bool = True
    keys: pl.Series | None = None
    """Those of rows that are stored already, and are scored again."""
    revision: controls.Revision | None = None
    """That of the rules and lists, if the caller has just read it."""
    tables: SideTables | None = None
    """The product's side tables, likewise."""


@dataclass(frozen=True, eq=False)
class Assessment:
    scored: Scored
    verdicts: pl.DataFrame
    """A row for each alert, as `screen` gives them."""
    rules_not_applied: tuple[str, ...]
    """Each rule that is on and cannot be held against this data, with the reason."""
    changes: Changes
    first_key: int
    index: Index | None
    """The index that was given, with these rows in it."""


@dataclass(frozen=True, eq=False)
class Receipt:
    """What was recorded. It is empty for rows that no history takes."""

    assessment: Assessment
    counts: Counts | None = None
    filed: Filed | None = None
    alerts: Sequence[NewAlert] = ()
    upload: Upload | None = None
    index: Index | None = None
    """The index as it stands after the commit, if no other writer came between."""


def assess(
    context: Context,
    arrival: Arrival,
    *,
    index: Index | None = None,
    history: Snapshot | None = None,
    progress: Progress = silent,
) -> Assessment:
    """Nothing is written. An `index` that is up to date spares reading the product's `history`."""
    context.require(Clearance.ANALYST)
    bundle, read, schema, first_key = arrival.bundle, arrival.read, arrival.bundle.schema, new_key()
    held = controls.current(context.workspace, arrival.revision)
    obstacles = applicable_rules(context, arrival.product, bundle, held.revision)
    applied = [rule for rule, obstacle in obstacles.items() if not obstacle]
    looks_back = looking_back(bundle, applied)

    progress("Finding transaction history")
    records = records_of(read.frame, schema, first_key, arrival.given)
    if arrival.call_ids and not schema.has(Role.ID):
        called = identifier_key(pl.Series(ID, arrival.call_ids, pl.String))
        records.replace_column(records.get_column_index(ID), called)
    if arrival.keys is not None:
        records = records.with_columns(arrival.keys)
    keeper = keeper_of(context, schema)
    index = index if index and index.serves(schema, looks_back) else None
    if index and not index.may_hold(records):
        history, stored = Snapshot(keeper, index.product, schema, []), _NOTHING_STORED
    else:
        history = history or Snapshot.of(keeper, arrival.product, schema)
        index = index if index and index.product.revision == history.product.revision else None
        near = may_match(records)
        if index or not looks_back:
            stored = history.facts(near)
        else:
            stored = history.read_by(looks_back).facts(near | (STANDING & related_to(records, looks_back)))
    correcting = first_key if arrival.by_hand or arrival.keys is not None else None
    changes = Changes.of(history, records, stored, read.unreadable.to_numpy(), correcting=correcting)
    index, past = _with_history(history, changes, stored, index, looks_back)

    batch = Batch(read, Transactions(read.frame, schema, looks_back, past))
    results, listed = score_batch(bundle, batch, progress), on_lists(context, arrival, records, held.lists)
    scored = Scored(arrival.product, bundle, batch, results, changes.facts, listed)
    unfit = tuple(f"{rule.title}: {why}" for rule, why in obstacles.items() if why)
    return Assessment(scored, screen(scored, applied), unfit, changes, first_key, index)


def ingest(
    context: Context,
    arrival: Arrival,
    *,
    index: Index | None = None,
    admit: Callable[[Assessment], bool] = lambda _: True,
    finish: Callable[[sa.Connection, Receipt], object] = lambda *_: None,
    at: datetime | None = None,
    rehearsal: bool = False,
    progress: Progress = silent,
) -> Receipt:
    """History, alerts and the audit entry are committed together, with whatever `finish` writes.

    Rows that `admit` turns away are scored and not recorded. A `rehearsal` is undone at the end.
    """
    context.require(Clearance.ANALYST)
    workspace, recorded = context.workspace, keeps_records(context, arrival.bundle.schema)

    def attempt(index: Index | None) -> Receipt:
        assessment = assess(context, arrival, index=index, progress=progress)
        if admit(assessment) and recorded:
            return _record(context, arrival, assessment, finish, at or now(), rehearsal, progress)
        with _writing(context, rehearsal) as connection:
            finish(connection, receipt := Receipt(assessment))
        return receipt

    with ExitStack() as held:
        if arrival.upload and recorded:
            held.enter_context(store.sole_writer(workspace, arrival.product))
            store.compact(workspace, arrival.product)
        for _ in range(_ATTEMPTS - 1):
            with suppress(Overtaken):
                return attempt(index)
            index = None
        return attempt(None)


def looking_back(bundle: Bundle, applied: Sequence[Rule], *, ready: bool = False) -> HistoryRules | None:
    """How history is counted, if the model or a rule reads it; with `ready`, also if a later rule could."""
    wanted = bundle.uses_history or look_at_history(applied, bundle)
    if not (wanted or (ready and has_parties(bundle.schema))):
        return None
    return (bundle.features.history or HistoryRules()).with_entities(entities_read_by(applied, bundle))


def applicable_rules(
    context: Context, product: str, bundle: Bundle, revision: controls.Revision | None = None
) -> dict[Rule, str | None]:
    """The rules in force, each with what keeps it from being applied to this model's traffic, or None."""
    context.require(Clearance.ANALYST)
    in_force = controls.current(context.workspace, revision).in_force(product, date.today())
    fields = fields_of(bundle) if in_force else {}
    return {rule: rule.obstacle(fields, bundle.schema.currency) for rule in in_force}


def on_lists(context: Context, arrival: Arrival, records: pl.DataFrame, lists: ListIndex) -> Listed:
    """A customer's CNIC or phone is often in a side table only, and is looked up if a list has any."""
    context.require(Clearance.ANALYST)
    schema, rows = arrival.bundle.schema, arrival.read.frame
    if not lists.revision:
        return {}
    unused = {c.name for c in schema.columns if c.role is Role.IGNORED and c.name in schema.joined}
    if wanted := {c.name for c in entity_columns(schema) if c.name in unused and lists.has(c.kind)}:
        for index in (arrival.tables or tables_of(context, arrival.product, schema)).indexes:
            has_keys = all(name in rows for name, _ in index.join.keys)
            if has_keys and any(column.name in wanted for column in index.join.columns):
                found = (
                    cells.alias(CELL + cells.name) for cells in index.columns(rows) if cells.name in wanted
                )
                records = records.with_columns(found)
    return lists.find(records, schema, date.today())


def ready_to_file(
    context: Context,
    assessment: Assessment,
    corrected: pl.Series,
    *,
    by_hand: bool = False,
    in_time: bool = False,
) -> list[NewAlert]:
    """An alert for each transaction that raises one, and each corrected one that an analyst had chosen."""
    context.require(Clearance.ANALYST)
    scored, changes, verdicts = assessment.scored, assessment.changes, assessment.verdicts
    keys, chosen = scored.facts[KEY], np.full(scored.facts.height, by_hand)
    if len(corrected):
        with context.workspace.reading() as connection:
            stored = filing.standing(connection, scored.product, corrected)
        chosen |= keys.is_in([alert.key for alert in stored if filing.is_by_hand(alert)]).to_numpy()
    if chosen.any():
        rows = pl.DataFrame({"row": np.setdiff1d(np.flatnonzero(chosen), verdicts["row"]), "by_model": False})
        rows = rows.with_columns(action=pl.lit(Recommendation.REVIEW.value), urgency=pl.lit(0, pl.Int64))
        verdicts = pl.concat([verdicts, rows], how="diagonal")
    if verdicts.is_empty():
        return []
    verdicts = verdicts.filter(changes.matching.standing[verdicts["row"].to_numpy()])
    if verdicts.height > MAX_ALERTS:
        raise InputError(
            f"These rows raise {verdicts.height:,} alerts, and at most {MAX_ALERTS:,} can be filed at once, "
            "so nothing was recorded. Check the rules and the threshold, or split the file."
        )
    return filing.prepared(scored, verdicts, keep_model(context.workspace, scored.bundle), in_time=in_time)


def _with_history(
    history: Snapshot, changes: Changes, stored: pl.DataFrame, index: Index | None, rules: HistoryRules | None
) -> tuple[Index | None, History | None]:
    """An index over the rows and their past, in which each transaction counts once."""
    kept_by, counts = index.rules if index else rules, changes.matching.standing

    def facts(records: pl.DataFrame) -> pl.DataFrame:
        return history_facts(records, history.schema, kept_by.columns if kept_by else ())

    own = facts(changes.records)
    if index:
        removed = None
        if changes.replaced.height:
            own, removed = history.labelled(own), history.labelled(facts(changes.removed))
        index = index.changed(own, removed, counts)
        return index, index.history if rules else None
    if rules is None:
        return None, None
    if stored.height:
        others = facts(stored.filter(STANDING, ~pl.col(KEY).is_in(changes.replaced[KEY].implode())))
        own, counts = history.labelled(own.vstack(others)), np.append(counts, np.ones(others.height, bool))
    return None, History.of(history.schema, rules, own, counts, changes.records.height)


def _record(
    context: Context,
    arrival: Arrival,
    assessment: Assessment,
    finish: Callable[[sa.Connection, Receipt], object],
    at: datetime,
    rehearsal: bool,
    progress: Progress,
) -> Receipt:
    progress("Recording")
    workspace, name, schema, changes = (
        context.workspace,
        arrival.product,
        arrival.bundle.schema,
        assessment.changes,
    )
    corrected = changes.records[KEY].filter(changes.corrected)
    how = {"by_hand": arrival.by_hand, "in_time": bool(arrival.call_ids)}
    ready = ready_to_file(context, assessment, corrected, **how) if arrival.files_alerts else []
    if ready and arrival.call_ids and not schema.has(Role.ID):  # The caller knows its payment by this id.
        called = dict(zip(assessment.scored.facts[KEY], arrival.call_ids, strict=True))
        for new in ready:
            new.alert["transaction_id"] = called[new.alert[KEY]]
    upload = _upload_of(context, arrival, assessment, at) if arrival.upload else None
    records = changes.to_store(upload.id if upload else NO_UPLOAD)
    segment = store.write_segment(workspace, name, records, schema) if upload and not upload.number else None
    # Only a transaction that was stored before can have an alert already.
    asked = [new.alert[KEY] for new in ready] if changes.replaced.height else []

    with _writing(context, rehearsal) as connection:
        product = products.advance(connection, name)
        is_next = product.revision == changes.product.revision + 1
        if not is_next:
            changes.require_current(connection, workspace, schema)
        if segment:
            store.add_segment(connection, segment, schema, product.revision)
        elif not upload:
            store.add_to_buffer(connection, name, records, schema, product.revision)
        session, stored = (
            CaseSession(connection, context.actor.name, at),
            filing.standing(connection, name, list({*asked, *corrected})),
        )
        filed = filing.file(session, ready, stored, set(corrected), upload.id if upload else NO_UPLOAD)
        if not arrival.by_hand:
            notices.critical_alerts(connection, ready, stored, arrival.bundle.threshold)
        told = {"alerts": filed.new, "suppressed": filed.suppressed, "model": arrival.bundle.version}
        if upload:
            upload = uploads.add(connection, replace(upload, counts=upload.counts | {"alerts": filed.new}))
            context.record(
                connection, "file ingested", upload.title, product=name, **asdict(changes.counts), **told
            )
        elif filed.new or filed.suppressed or filed.updated or len(corrected):
            context.record(connection, "alerts filed", name, corrected=len(corrected), **told)
        index = assessment.index if is_next else None
        receipt = Receipt(
            assessment, changes.counts, filed, ready, upload, index and replace(index, product=product)
        )
        finish(connection, receipt)
    return receipt


def _upload_of(context: Context, arrival: Arrival, assessment: Assessment, at: datetime) -> Upload:
    """A file that is sent again and changes nothing is the same upload, so one withdrawal takes it back."""
    changes, column = assessment.changes, uploads.table.c
    digest = int(
        np.bitwise_xor.reduce(
            changes.records[KEY].filter(changes.matching.standing).to_numpy() * 31, initial=0
        )
    )
    same = column.product == arrival.product, column.digest == digest, column.withdrawn_at.is_(None)
    if not changes.changed.any():
        with context.workspace.reading() as connection:
            for earlier in uploads.listed(connection, *same, column.rows == changes.records.height, limit=1):
                return earlier
    return Upload(
        id=assessment.first_key,
        product=arrival.product,
        name=arrival.upload or "",
        kind=uploads.SCORED,
        actor=context.actor.name,
        at=at,
        rows=changes.records.height,
        counts=asdict(changes.counts),
        model=keep_model(context.workspace, arrival.bundle),
        digest=digest,
    )


@contextmanager
def _writing(context: Context, rehearsal: bool) -> Iterator[sa.Connection]:
    """A rehearsal is undone inside a transaction that still commits, so that a full disk fails it too."""
    with context.workspace.writing() as connection:
        undo = connection.begin_nested() if rehearsal else None
        yield connection
        if undo:
            undo.rollback()
