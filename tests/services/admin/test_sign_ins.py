import importlib
import time

import pytest

from trustguard.services.admin.sign_ins import is_signed_in, sign_out, signed_in, workspace_has_team
from trustguard.services.context import Clearance, Context, NotAllowed, owner_context
from trustguard.services.jobs.runs import find_job, start_job
from trustguard.workspace import roles
from trustguard.workspace.database import now
from trustguard.workspace.folder import close_workspaces, own_workspace

FIRST = "first@bank.example"
WORK = """
import time
from trustguard.services.context import Clearance

def outlast(run):
    while not (run.folder / "signed-out").exists():
        time.sleep(0.05)
    run.context.require(Clearance.SCIENTIST)
    return "finished"
"""


@pytest.fixture(autouse=True)
def first_admin(monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_ADMIN", FIRST)


def claims(nonce):
    return {"is_logged_in": True, "sub": "1", "email": FIRST, "iat": 1_800_000_000, "nonce": nonce}


def context_of(nonce):
    return Context(signed_in(claims(nonce)), own_workspace())


def test_signing_out_ends_that_sign_in_for_good_and_no_other(database, home):
    open_tab = context_of("laptop")
    open_tab.require(Clearance.ADMIN)
    sign_out(claims("laptop"))
    sign_out(claims("laptop"))
    with pytest.raises(NotAllowed, match="signed out"):
        open_tab.require(Clearance.ANALYST)

    close_workspaces(home)
    assert not is_signed_in(claims("laptop"))
    assert is_signed_in(claims("another, in the same second"))
    context_of("another, in the same second").require(Clearance.ADMIN)


def test_a_job_outlives_the_sign_in_that_started_it(tmp_path, monkeypatch):
    (tmp_path / "lasting.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    job = start_job(context_of("laptop"), importlib.import_module("lasting").outlast, "Outlast")
    sign_out(claims("laptop"))
    (job.folder / "signed-out").touch()
    deadline = time.monotonic() + 60
    while (job := find_job(owner_context(), job.id)).running and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (job.cause, job.result) == (None, "finished")


@pytest.mark.parametrize(("granted_by", "team"), [("owner", False), (FIRST, True)])
def test_only_a_role_that_a_member_granted_shows_a_team(granted_by, team):
    with own_workspace().writing() as connection:
        roles.put(connection, roles.Grant("colleague@bank.example", "analyst", granted_by, now()))
    assert workspace_has_team() is team
