"""The records of the demo's bank that the guided paths lead to."""

import json

from trustguard.services.admin.workspaces import FURNISHER
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.products import bank_dataset
from trustguard.services.demo.seeding import SIM_SWAP, seeding_record
from trustguard.workspace import jobs

_RUNS = {"train_job": "run", "gan_job": "gan_run"}


def landmarks(context: Context) -> dict[str, object]:
    """By their names in a page's address. What has been deleted, or is not for this role, is left out.

    The case is None until the desk has been simulated.
    """
    context.require(Clearance.ANALYST)
    workspace = context.workspace
    dataset = bank_dataset(workspace) if workspace.demo else None
    if dataset is None:
        return {}
    record = seeding_record(workspace)
    found = {"dataset": dataset.id, "case": record and json.loads(record).get(SIM_SWAP)}
    if context.actor.clearance >= Clearance.SCIENTIST:
        shipped = (job for job in jobs.listed(workspace, list(_RUNS)) if job.actor == FURNISHER.name)
        found |= {_RUNS[job.kind]: job.id for job in shipped}
    return found
