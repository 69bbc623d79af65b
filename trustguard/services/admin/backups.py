"""Backing a workspace up and restoring it, and the list of files that both check."""

from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from trustguard.desk import attachments, evidence
from trustguard.desk.tables import alerts
from trustguard.errors import Unavailable
from trustguard.ledger import store, uploads
from trustguard.services.context import Clearance, Context, NotAllowed
from trustguard.services.scoring import batches
from trustguard.workspace import datasets, documents, jobs, registry, reviews, side_tables
from trustguard.workspace.backup import check_target, write_backup
from trustguard.workspace.contents import stored_files
from trustguard.workspace.folder import Workspace
from trustguard.workspace.integrity import NeededFile
from trustguard.workspace.restore import Restored, restore_backup
from trustguard.workspace.settings import load_settings


def back_up(context: Context, target: Path, *, salvage: bool = False) -> list[str]:
    """The backup's own audit log tells of it. With `salvage`, a damaged workspace's faults are returned."""
    if not context.actor.owns_machine:
        raise NotAllowed("Only the owner of this machine can write a backup. Run `trustguard backup` on it.")
    check_target(context.workspace, target, salvage=salvage)
    try:
        with context.changing(Clearance.ADMIN, "backup started", target.name):
            pass
    except Unavailable:
        if not salvage:
            raise
    return write_backup(context.workspace, target, needed_files, salvage=salvage)


def restore(source: Path, *, salvage: bool = False) -> Restored:
    """Into the folder and the database that the settings name."""
    settings = load_settings()
    address = settings.database_url.get_secret_value() if settings.database_url else None
    return restore_backup(source, settings.home, needed_files, address=address, salvage=salvage)


def needed_files(workspace: Workspace) -> Iterator[NeededFile]:
    """Every file that a row points to. A new kind of stored file needs a line here."""
    for segment in store.all_segments(workspace):
        yield NeededFile(segment.path(workspace), f"the history of '{segment.product}'")
    for dataset in datasets.listed(workspace):
        yield NeededFile(dataset.path, f"the dataset '{dataset.name}'")
    for table in side_tables.listed(workspace):
        yield NeededFile(table.path, f"the side table '{table.layout.name}'")
    scored = sa.select(uploads.table.c.model).where(uploads.table.c.model.is_not(None))
    for row in workspace.rows(sa.union(sa.select(alerts.c.model), scored)):
        yield NeededFile(evidence.kept_path(workspace, row["model"]), "the evidence of alerts")
    for stored in documents.listed(workspace):
        yield NeededFile(stored.path, f"the document '{stored.document.name}'", stored.document.sha256)
    with workspace.reading() as connection:
        attached = attachments.kept(connection)
    for file in attached:
        yield NeededFile(file.path(workspace), f"an attachment of case {file.case_number}", file.sha256)
    done = [job for job in jobs.listed(workspace) if job.state is jobs.JobState.DONE]
    for job in done:
        if bundle := job.arguments.get("bundle"):
            yield NeededFile(evidence.kept_path(workspace, bundle), f"the run '{job.title}'")
        for name in (*map(Path, _outputs(job)), *stored_files(job.folder)):
            yield NeededFile(job.folder / name, f"the run '{job.title}'")
    yield from _model_files(workspace, done)


def _outputs(job: jobs.Job) -> list[str]:
    """What the job is known to have left in its folder. Anything else there is checked if it is present."""
    if job.kind == "batch_job":
        history = [batches.HISTORY] if job.result.get("kept_history") else []
        verdicts = [batches.VERDICTS] if job.result.get("actions") else []
        return [batches.RESULTS, batches.ROWS, batches.RISKIEST, batches.DOUBTFUL, *history, *verdicts]
    if job.kind == "gan_job":
        return ["frauds.parquet", "generator.npz", "film.jsonl"]
    return []


def _model_files(workspace: Workspace, done: list[jobs.Job]) -> Iterator[NeededFile]:
    """An imported model has no review until one is asked for."""
    reviewed = {model_id for job in done if job.kind == "train_job" for model_id in job.result}
    reviewed |= {job.arguments["origin"] for job in done if job.kind == "evaluation_job"}
    for model in registry.listed(workspace):
        owner, origin = f"the model v{model.number}", model.details.get("origin") or model.id
        yield NeededFile(model.path, owner)
        review = reviews.path_of(workspace, origin)
        if origin in reviewed or review.exists():
            yield NeededFile(review, owner)
