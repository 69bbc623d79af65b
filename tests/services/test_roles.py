import inspect
import io
import pkgutil
from dataclasses import replace
from importlib import import_module

import pytest

import trustguard.services
from trustguard import train
from trustguard.data.simulation.mobile_money import simulated_schema
from trustguard.errors import InputError
from trustguard.services.admin import team
from trustguard.services.admin.workspaces import demo_was_last_open, remember_workspace
from trustguard.services.context import OWNER, Clearance, Context, NotAllowed, owner_context
from trustguard.services.desk import cases
from trustguard.services.desk.alerts import open_case
from trustguard.services.desk.queue import colleagues
from trustguard.services.modelling.datasets import import_upload
from trustguard.services.scoring.scorers import list_scorers
from trustguard.workspace import audit

FIRST, COLLEAGUE = "first@bank.example", "colleague@bank.example"
ABOVE_ANALYST = {
    Clearance.SCIENTIST: """
        retrain
        import_upload correct_dataset delete_dataset history_dataset fill_history start_gan start_job
        start_training start_comparison start_ablation promote_model roll_back_model set_threshold
        start_shadow stop_shadow promote_shadow end_shadow
        export_model import_model delete_model add_document add_documents remove_document fetch_official
        save_rule release_dataset align_history retire_product attach_tables detach_table adopt_tables
        remove_table start_first_queue label_dataset
    """,
    Clearance.ADMIN: """
        search_log log_table verify_log forget_history set_policy list_members grant_role remove_role
        require_officer open_str edit_narrative record_filing export_str str_register export_register
        make_token list_tokens revoke_token
        add_channel remove_channel send_test send_again list_channels list_deliveries
    """,
}
OWNER_ONLY = {"import_path", "import_query", "sweep", "back_up"}
# These read nothing from the workspace, and change nothing.
FREE = {"works_alone", "may_use_llm", "keeps_records", "keeper_of", "clearance_over", "clearance_to_withdraw"}


class Untouchable:
    """Stands for every argument. A service that uses one has not checked the role first."""

    def __getattr__(self, name):
        raise AssertionError(f"used .{name} before the role was checked")


def services():
    for found in pkgutil.walk_packages(trustguard.services.__path__, "trustguard.services."):
        module = import_module(found.name)
        for name, function in inspect.getmembers(module, inspect.isfunction):
            own = function.__module__ == module.__name__ and not name.startswith("_")
            if own and list(inspect.signature(function).parameters)[:1] == ["context"] and name not in FREE:
                yield function


def call(service, context):
    _, *parameters = inspect.signature(service).parameters.values()
    needed = [
        p for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    given = {p: "text" if p.annotation is str else Untouchable() for p in needed}
    named = {p.name: value for p, value in given.items() if p.kind is p.KEYWORD_ONLY}
    service(context, *(value for p, value in given.items() if p.name not in named), **named)


def signed_in(email):
    actor = team.member({"email": email})
    return Context(actor, actor.own_workspace())


@pytest.fixture
def admin(monkeypatch):
    monkeypatch.setenv("TRUSTGUARD_ADMIN", " First@Bank.example")
    return signed_in(FIRST)


@pytest.mark.parametrize("role", list(Clearance))
def test_every_service_refuses_a_role_that_is_too_low(admin, role):
    if role:
        team.grant_role(admin, COLLEAGUE, role)
    context, entries, let_through = signed_in(COLLEAGUE), audit.latest(admin.workspace), []
    needs = {name: needed for needed, names in ABOVE_ANALYST.items() for name in names.split()}
    for service in services():
        if role < needs.get(service.__name__, Clearance.ANALYST) or service.__name__ in OWNER_ONLY:
            try:
                call(service, context)
            except NotAllowed:
                continue
            except Exception:
                pass
            let_through.append(service.__name__)
    assert not let_through, " ".join(let_through)
    assert audit.latest(admin.workspace) == entries


def test_a_role_is_granted_changed_and_removed_on_the_record(admin):
    team.grant_role(admin, " Colleague@bank.example ", Clearance.SCIENTIST)
    team.grant_role(admin, COLLEAGUE, Clearance.ANALYST, held=Clearance.SCIENTIST)
    assert [(grant.email, grant.role) for grant in team.list_members(admin)] == [(COLLEAGUE, "analyst")]
    assert colleagues(admin) == [FIRST, COLLEAGUE]
    team.remove_role(admin, COLLEAGUE)
    assert [(e.actor, e.action, e.subject, e.details) for e in reversed(audit.latest(admin.workspace))] == [
        (FIRST, "role granted", COLLEAGUE, '{"role":"scientist","before":null}'),
        (FIRST, "role granted", COLLEAGUE, '{"role":"analyst","before":"scientist"}'),
        (FIRST, "role removed", COLLEAGUE, '{"before":"analyst"}'),
    ]


def test_a_grant_neither_demotes_a_member_nor_brings_a_removed_one_back(admin):
    team.grant_role(admin, COLLEAGUE.replace("@", "@\N{WORD JOINER}"), Clearance.ADMIN)
    with pytest.raises(InputError, match="has the admin role already"):
        team.grant_role(admin, COLLEAGUE, Clearance.ANALYST)
    assert signed_in(COLLEAGUE).actor.clearance is Clearance.ADMIN
    team.remove_role(admin, COLLEAGUE)
    with pytest.raises(InputError, match="removed meanwhile"):
        team.grant_role(admin, COLLEAGUE, Clearance.ANALYST, held=Clearance.ADMIN)
    assert team.list_members(admin) == []


def test_no_case_stays_with_someone_who_is_no_member(admin, traffic):
    real = train(traffic, model="logistic", schema=replace(simulated_schema(), simulated=False))
    first, second = (
        cases.open_file(admin, open_case(admin, "bank", real, row)).case
        for row in traffic.unique("nameOrig", maintain_order=True).head(2).to_dicts()
    )
    team.grant_role(admin, COLLEAGUE, Clearance.ANALYST)
    with pytest.raises(InputError, match="no member of the team"):
        cases.assign(admin, [first], "colleage@bank.example")
    cases.assign(admin, [first], COLLEAGUE)
    cases.assign(owner_context(), [second], "From before sign-in")

    team.remove_role(admin, COLLEAGUE)
    assert [case.assignee for case in cases.current(admin, [first, second])] == [None, "From before sign-in"]
    assert {cases.take_next(admin).number for _ in range(2)} == {first.number, second.number}


def test_a_removed_role_stops_a_page_that_is_already_open(admin):
    team.grant_role(admin, COLLEAGUE, Clearance.SCIENTIST)
    held = signed_in(COLLEAGUE)
    import_upload(held, io.BytesIO(b"amount,fraud\n1,0\n2,1\n"), "a.csv")
    team.remove_role(admin, COLLEAGUE)
    with pytest.raises(NotAllowed):
        list_scorers(held)


def test_roles_granted_from_the_demo_workspace_are_the_teams(admin):
    team.grant_role(Context(admin.actor, admin.actor.demo_workspace()), COLLEAGUE, Clearance.ANALYST)
    assert signed_in(COLLEAGUE).actor.clearance is Clearance.ANALYST


@pytest.mark.parametrize(
    ("email", "cause"),
    [(FIRST, "TRUSTGUARD_ADMIN"), (COLLEAGUE, "your own role"), ("nobody", "not an e-mail")],
)
def test_some_roles_cannot_be_changed(admin, email, cause):
    team.grant_role(owner_context(), COLLEAGUE, Clearance.ADMIN)
    with pytest.raises(InputError, match=cause):
        team.remove_role(signed_in(COLLEAGUE), email)


@pytest.mark.parametrize(
    "claims",
    [
        {"sub": FIRST},
        {"email": ""},
        {"email": "owner"},
        {"email": "first@ban\N{KELVIN SIGN}.example"},
        {"email": FIRST, "email_verified": False},
        {"email": FIRST, "email_verified": "false"},
    ],
)
def test_an_address_that_is_not_vouched_for_gets_no_role(admin, claims):
    with pytest.raises(NotAllowed):
        team.member(claims)


def test_each_member_keeps_their_own_choice_of_workspace(admin):
    remember_workspace(admin.actor, demo=True)
    actors = admin.actor, signed_in(COLLEAGUE).actor, OWNER
    assert [demo_was_last_open(actor) for actor in actors] == [True, False, True]
