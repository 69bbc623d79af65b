"""Running the jobs that ship with the demo's bank, in a scratch workspace, and packing what they made."""

import time
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from trustguard import shipped
from trustguard.data.simulation.bank.export import LAST_DAY
from trustguard.demo import demo_bank, training_rows
from trustguard.errors import InputError
from trustguard.features.side_tables.attaching import with_tables
from trustguard.files import replacing
from trustguard.models.bundle import Bundle
from trustguard.services.context import OWNER, Context
from trustguard.services.demo.products import (
    BUNDLE,
    CONTENTS,
    RECORDING,
    REVIEW,
    RecordedRun,
    Recording,
    add_bank_dataset,
    side_tables_of,
)
from trustguard.services.jobs.runs import find_job
from trustguard.services.modelling.gan import GanRun, start_gan
from trustguard.services.modelling.registry import set_threshold
from trustguard.services.modelling.training import start_training
from trustguard.workspace import jobs
from trustguard.workspace.folder import close_workspaces, open_workspace
from trustguard.workspace.jobs import Job, JobState

THRESHOLD = 0.1
"""Lower than the one that training chooses, as a team with time for a few cases a day would set it."""


def record_bank() -> Bundle:
    """Train a model and a GAN as the pages do with their defaults, and ask whether the GAN helps."""
    bank = demo_bank()
    rows = training_rows(bank, LAST_DAY)
    frame, schema, _ = with_tables(rows, bank.schema, side_tables_of(bank), {})
    with TemporaryDirectory() as scratch:
        context = Context(OWNER, open_workspace(Path(scratch), demo=True))
        dataset = add_bank_dataset(context.workspace, bank, frame, schema)
        training = _finished(context, start_training(context, dataset.id))
        gan = _finished(context, start_gan(context, dataset.id, "default"))
        verdict = _finished(context, GanRun(context, gan).start_verdict())
        entry, done = set_threshold(context, training.result[0], THRESHOLD), (training, gan, verdict)
        runs = [RecordedRun.of(job, jobs.curve(context.workspace, job.id)) for job in done]
        with replacing(shipped.DEMO_RUNS) as path, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
            packed.writestr(CONTENTS, RECORDING.dump_json(Recording(schema, entry.model.name, runs)))
            packed.write(entry.model.path, BUNDLE)
            packed.write(entry.review_path, REVIEW)
            for job in done:
                for file in job.folder.glob("*"):
                    packed.write(file, f"{job.kind}/{file.name}")
        bundle = entry.bundle
        close_workspaces(Path(scratch))
    return bundle


def _finished(context: Context, job: Job) -> Job:
    while (job := find_job(context, job.id)).running:
        time.sleep(0.5)
    if job.state is not JobState.DONE:
        raise InputError(f"{job.title} failed. {job.cause}")
    return job
