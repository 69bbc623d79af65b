"""Listing each product's uploads, and withdrawing one with all that followed from it."""

from dataclasses import asdict, dataclass

import polars as pl
import sqlalchemy as sa

from trustguard.data.conform import Conformed
from trustguard.data.schema import Schema
from trustguard.desk import filing
from trustguard.desk.casework import CaseSession
from trustguard.desk.evidence import kept_model
from trustguard.desk.filing import NewAlert
from trustguard.desk.tables import alerts
from trustguard.errors import InputError
from trustguard.ledger import labels, store, uploads
from trustguard.ledger.changes import Overtaken
from trustguard.ledger.records import KEY, NO_UPLOAD, REVISION, rows_of
from trustguard.ledger.snapshot import Snapshot
from trustguard.ledger.uploads import Upload, Withdrawal
from trustguard.models.bundle import Bundle
from trustguard.services.context import Clearance, Context
from trustguard.services.ingestion import Arrival, assess, ready_to_file
from trustguard.workspace import products
from trustguard.workspace.database import now, rows_where_in


@dataclass(frozen=True, kw_only=True)
class Withdrawn:
    removed: int
    """Transactions that have left the history. Those that another upload or the API holds too have stayed."""
    restored: int
    """Transactions that it had corrected, and that are as they were before."""
    kept: int
    """Transactions that stay as they are, because another upload or the API has sent them too."""
    labels: int
    alerts: int
    decided: int
    """Its alerts that had been decided. They keep their decisions and their evidence."""


def list_uploads(context: Context, product: str | None = None, *, limit: int | None = None) -> list[Upload]:
    """Newest first."""
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return uploads.listed(
            connection, *([uploads.table.c.product == product] if product else []), limit=limit
        )


def find_upload(context: Context, number: int) -> Upload:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return uploads.get(connection, number)


def clearance_to_withdraw(context: Context, upload: Upload) -> Clearance:
    """An analyst may take back their own file."""
    return Clearance.ANALYST if upload.actor == context.actor.name else Clearance.ADMIN


def withdraw_upload(context: Context, number: int, reason: str = "") -> Withdrawn:
    """Its transactions, corrections, labels and undecided alerts go in one commit."""
    upload, workspace = find_upload(context, number), context.workspace
    context.require(clearance_to_withdraw(context, upload))
    name, bundle = upload.product, kept_model(workspace, upload.model) if upload.model else None
    with store.sole_writer(workspace, name):
        if find_upload(context, number).withdrawn_at:
            raise InputError(f"{upload.title}, has been withdrawn already.")
        before = Snapshot.of(workspace, name, bundle.schema if bundle else Schema(()))
        told = workspace.rows(sa.select(labels.table.c.key).where(labels.table.c.product == name))
        plan = Withdrawal.of(before, upload.id, pl.Series([row[KEY] for row in told], dtype=pl.Int64))
        ready = _alerts_as_before(context, plan, bundle) if bundle else []

        with workspace.writing() as connection:
            since = before.product.revision
            latest = Snapshot.of(workspace, name, before.schema, after=since, connection=connection)
            if latest.versions((pl.col(REVISION) > since) & pl.col(KEY).is_in(plan.touched.implode())).height:
                raise Overtaken("One of its transactions has just been sent to the API again. Try once more.")
            store.replace_parts(connection, workspace, name, plan.old, plan.new)
            products.advance(connection, name, rewritten=True)
            own_labels = labels.table.delete().where(labels.table.c.upload == upload.id)
            withdrawn, decided = _withdraw_alerts(
                CaseSession(connection, context.actor.name, now()), upload, plan, ready
            )
            done = Withdrawn(
                removed=len(plan.removed),
                restored=len(plan.restored),
                kept=len(plan.touched) - len(plan.removed) - len(plan.restored),
                labels=connection.execute(own_labels).rowcount,
                alerts=withdrawn,
                decided=decided,
            )
            connection.execute(
                uploads.table.update().where(uploads.table.c.id == upload.id).values(withdrawn_at=now())
            )
            context.record(connection, "upload withdrawn", upload.title, reason=reason, **asdict(done))
    return done


def _alerts_as_before(context: Context, plan: Withdrawal, bundle: Bundle) -> list[NewAlert]:
    """Scores the earlier versions of the corrected transactions that have, or once had, an alert."""
    name = plan.after.product.name
    with context.workspace.reading() as connection:
        query = sa.select(alerts.c.key).where(alerts.c.product == name)
        keys = [row.key for row in rows_where_in(connection, query, alerts.c.key, plan.restored)]
    if not keys:
        return []
    records = plan.after.records(pl.col(KEY).is_in(keys))
    arrival = Arrival(name, bundle, Conformed.of(rows_of(records, bundle.schema)), keys=records[KEY])
    return ready_to_file(context, assess(context, arrival, history=plan.after), corrected=records[KEY])


def _withdraw_alerts(
    session: CaseSession, upload: Upload, plan: Withdrawal, ready: list[NewAlert]
) -> tuple[int, int]:
    """How many were withdrawn, and how many stay because they were decided."""
    connection, restored = session.connection, set(plan.restored)
    own = connection.scalars(sa.select(alerts.c.key).where(alerts.c.upload == upload.id)).all()
    inherited = [{"chosen": key, "upload": plan.heirs[key]} for key in own if key in plan.heirs]
    if inherited:
        handing = alerts.update().where(alerts.c.upload == upload.id, alerts.c.key == sa.bindparam("chosen"))
        connection.execute(handing, inherited)
    orphaned = {*plan.removed, *(key for key in own if key not in plan.heirs)} - restored
    stored = filing.standing(connection, upload.product, list(orphaned))
    undecided = [alert for alert in stored if not alert.outcome]
    filing.withdraw(session, undecided, "withdrawn")
    earlier = filing.standing(connection, upload.product, list(restored))
    followed = filing.file(session, ready, earlier, restored, NO_UPLOAD)
    return len(undecided) + followed.withdrawn, len(stored) - len(undecided)
