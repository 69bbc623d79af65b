"""Block, watch and allow lists at each door, and their precedence over the model and the rules."""

from datetime import date, timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ledger.conftest import payment
from trustguard.desk import controls
from trustguard.desk.lists import ListName, ListSearch, match_key
from trustguard.desk.rules import Condition, Effect, Rule
from trustguard.errors import InputError
from trustguard.features.entity_names import EntityKind, EntityName
from trustguard.services.context import Actor, Clearance, Context, NotAllowed
from trustguard.services.desk.lists import add_entries, entries_of, find_entries, remove_entries
from trustguard.services.desk.rules import save_rule, try_on_past
from trustguard.workspace import audit

IBAN, LARGE = "PK36SCBL0000001123456702", 70e3
TOMORROW = date.today() + timedelta(1)


def put(bank, name, *values, kind="account", **terms):
    return add_entries(bank.context, name, [EntityName.of(kind, value) for value in values], "Mule", **terms)


def actions(bank, *rows):
    return [answer["action"] for answer in bank.call(rows)]


def test_a_block_declines_the_next_payment_to_or_from_it_until_it_is_removed(database, bank):
    assert actions(bank, payment(1, payee=IBAN)) == ["allow"]
    assert put(bank, ListName.BLOCK, "pk36 scbl 0000 0011 2345 6702") == 1
    assert put(bank, ListName.BLOCK, IBAN) == put(bank, ListName.BLOCK, IBAN, until=TOMORROW) == 0
    to, sent, other = bank.call(
        [payment(2, payee="PK36-SCBL-0000-0011-2345-6702"), payment(3, account=IBAN.lower()), payment(4)]
    )
    assert (to["action"], to["alert"], to["raised_by"]) == (
        "decline",
        False,
        "Counterparty on the block list",
    )
    assert (sent["action"], other["action"]) == ("decline", "allow")
    assert [(case.action, case.amount, case.stake) for case in bank.cases()] == [("decline", 0, 100)] * 2

    bank.batch([payment(5, account="A7", payee=IBAN, amount=900.0)])
    assert next((case.account, case.action, case.amount) for case in bank.cases()) == ("A7", "decline", 900)

    entries = entries_of(bank.context, [EntityName.of("account", IBAN)])
    assert [remove_entries(bank.context, entries, "Cleared") for _ in range(2)] == [1, 0]
    assert actions(bank, payment(6, payee=IBAN)) == ["allow"]
    logged = [e for e in audit.latest(bank.context.workspace) if "block list" in e.action]
    assert [e.action for e in logged] == ["removed from the block list", "added to the block list"]
    assert put(bank, ListName.BLOCK, IBAN) == 1 and actions(bank, payment(7, payee=IBAN)) == ["decline"]


def test_a_column_that_the_model_has_never_seen_is_checked_in_a_file(bank):
    put(bank, ListName.BLOCK, "dev-77", kind="device")
    bank.batch([payment(1, **{"Device ID": "DEV-77"}), payment(2, account="A2", **{"Device ID": "DEV-78"})])
    assert [alert["raised_by"] for alert in bank.alerts()] == ["Device ID on the block list"]


def test_precedence_between_lists_rules_and_the_model(bank):
    def rule(name, account, effect, priority=0):
        when = (Condition("account", "is", account),)
        save_rule(bank.context, bank.scorer, Rule(name, when, effect, True, TOMORROW, priority=priority))

    put(bank, ListName.ALLOW, "ALLOWED", "BOTH", "RULED")
    put(bank, ListName.BLOCK, "BOTH", "HUSHEDBLOCK")
    put(bank, ListName.WATCH, "WATCHED")
    rule("Hold", ("RULED", "TIE", "HUSHED", "TWO"), Effect.HOLD, 5)
    rule("Look", ("TWO",), Effect.REVIEW, 90)
    rule("Equal", ("TIE",), Effect.SUPPRESS, 5)
    rule("Higher", ("HUSHED", "HUSHEDBLOCK", "WATCHED"), Effect.SUPPRESS, 6)
    expected = {
        ("ALLOWED", LARGE): ("allow", None, "Account on the allow list"),
        ("ALLOWED", 10.0): ("allow", None, None),
        ("BOTH", 10.0): ("decline", "Account on the block list", None),
        ("RULED", 10.0): ("hold", "Hold (v1)", None),
        ("TIE", 10.0): ("hold", "Hold (v1)", None),
        ("HUSHED", 10.0): ("allow", None, "Higher (v1)"),
        ("HUSHEDBLOCK", 10.0): ("decline", "Account on the block list", None),
        ("WATCHED", 10.0): ("review", "Account on the watch list", None),
        ("TWO", 10.0): ("hold", "Hold (v1); Look (v1)", None),
    }
    answers = bank.call([payment(n, n, amount, account) for n, (account, amount) in enumerate(expected)])
    assert [(a["action"], a["raised_by"], a["quietened_by"]) for a in answers] == list(expected.values())


def test_a_rule_can_read_a_list_live_and_on_past_data(bank):
    bank.batch([payment(1, amount=900.0, payee="W1"), payment(2, payee="W1"), payment(3, amount=900.0)])
    put(bank, ListName.WATCH, "W1")
    when = Condition("counterparty on watch list", "is", True), Condition("amount", ">", 500.0)
    rule = save_rule(bank.context, bank.scorer, Rule("Much to a watched payee", when, Effect.HOLD, on=True))
    assert try_on_past(bank.context, bank.scorer, rule).matches == 1
    rows = payment(4, amount=900.0, payee="W1"), payment(5, payee="W1"), payment(6, 0, 900.0, account="W1")
    assert actions(bank, *rows) == ["hold", "review", "review"]


def test_an_entry_ends_after_its_last_day_and_bad_ones_are_refused(bank, monkeypatch):
    put(bank, ListName.BLOCK, "B1", until=date.today())
    assert actions(bank, payment(1, payee="B1")) == ["decline"]
    monkeypatch.setattr("trustguard.services.ingestion.date", type("Later", (), {"today": lambda: TOMORROW}))
    assert actions(bank, payment(2, payee="B1")) == ["allow"]
    with pytest.raises(InputError, match="has passed"):
        put(bank, ListName.BLOCK, "B2", until=date(2020, 1, 1))
    with pytest.raises(InputError, match="masked"):
        put(bank, ListName.BLOCK, "B2", "•••• 1111")
    analyst = Context(Actor("Sana", Clearance.ANALYST), bank.context.workspace)
    with pytest.raises(NotAllowed):
        add_entries(analyst, ListName.ALLOW, [EntityName.of("account", "B2")], "A friend")
    assert find_entries(bank.context, ListSearch())[1] == 1


def test_unchanged_rules_and_lists_cost_no_query_and_a_change_reads_only_itself(bank):
    workspace = bank.context.workspace
    put(bank, ListName.BLOCK, *(f"M{n}" for n in range(50)))
    held = controls.current(workspace)
    with workspace.reading() as connection:
        _, revision = controls.products_and_revision(connection)
    unreachable = SimpleNamespace(engine=workspace.engine)
    assert controls.current(unreachable, revision) is held
    put(bank, ListName.BLOCK, "ONE")
    assert controls.current(workspace).lists is held.lists


@settings(max_examples=60, deadline=None)
@given(
    st.sampled_from([EntityKind.ACCOUNT, EntityKind.PHONE, EntityKind.DEVICE, EntityKind.CNIC]),
    st.text("0123456789 -+.aB۳", min_size=1, max_size=16),
)
def test_a_cell_has_the_key_of_the_name_that_it_is_listed_under(kind, cell):
    if name := EntityName.of(kind, cell):
        assert match_key(kind, name.value) == match_key(kind, cell)
