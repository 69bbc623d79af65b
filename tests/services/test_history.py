from collections import Counter
from dataclasses import replace
from datetime import datetime
from uuid import uuid4

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.services.context import owner_context
from trustguard.services.history import forget_source, history_for, record_transactions, seed_source
from trustguard.workspace import audit, ledger, segments
from trustguard.workspace.folder import demo_workspace

SCHEMA = Schema(
    (
        Column("step", Role.TIME, Kind.NUMBER),
        Column("payer", Role.ACCOUNT, Kind.TEXT),
        Column("payee", Role.COUNTERPARTY, Kind.TEXT),
        Column("amount", Role.AMOUNT, Kind.NUMBER),
        Column("id", Role.ID, Kind.TEXT),
        Column("fraud", Role.LABEL, Kind.LABEL),
        Column("reported", Role.LABEL_DATE, Kind.DATETIME),
    )
)
PAYMENT = {"step": 1, "payer": "A", "payee": "B", "amount": 5.0}


def payments(*changes):
    return pl.DataFrame([PAYMENT | change for change in changes], infer_schema_length=None)


def upload(*changes, source="bank"):
    return record_transactions(owner_context(), source, payments(*changes), SCHEMA)


def history(source="bank", schema=SCHEMA, **parties):
    return history_for(owner_context(), source, payments(parties), schema)


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ([{}], [{}], 1),
        ([{}, {}], [{}], 2),
        ([{}], [{}, {}], 2),
        ([{}], [{"step": 2}], 2),
        ([{"id": "1"}], [{"id": "1", "amount": 6.0}], 1),
        ([{"id": "1"}], [{"id": "1", "step": 9}], 1),
        ([{"id": "1"}], [{"id": 1}], 1),
        ([{}], [{"step": None}], 1),
        ([{"id": "1"}], [{"id": "2"}], 2),
        ([{"id": "1"}], [{"id": "1", "payer": "Z"}], 2),
        ([{"id": "1"}, {"id": "1"}], [{"id": "1"}], 1),
        ([{"id": "1"}], [{}], 1),
        ([{}], [{"id": "1"}], 1),
        ([{"id": "1"}], [{}, {"id": "1"}], 2),
        ([{"payer": None}], [{"payer": None}], 1),
        ([{"amount": "five"}, {"amount": "7"}], [{}], 2),
    ],
)
def test_overlapping_uploads_count_once(first, second, kept):
    upload(*first)
    upload(*second)
    assert history().height == kept
    assert [source.transactions for source in ledger.sources(owner_context().workspace)] == [kept]


def test_a_label_arrives_later_and_no_unlabelled_copy_erases_it():
    reported = datetime(2026, 3, 1)
    upload({}, *({"step": step} for step in range(2, 9)))
    assert upload({"fraud": 1, "reported": reported}).labels == 1
    assert upload({}) == upload({"fraud": 1}) == ledger.Addition()
    assert history().filter(step=1).select("fraud", "reported").rows() == [(1, reported)]
    upload({"fraud": 0})
    assert history()["fraud"].to_list() == [0, *[None] * 7]


PARTY = st.sampled_from(["A", "B", "007", "7", "کھاتہ", "first.one@example.org", "first.on@example.org"])
ROW = st.fixed_dictionaries({"step": st.integers(0, 2), "payer": PARTY, "payee": PARTY})


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(uploads=st.lists(st.lists(ROW, min_size=1, max_size=12), min_size=1, max_size=5), asked=ROW)
def test_history_is_every_row_of_the_parties_however_it_was_uploaded(uploads, asked, monkeypatch):
    # So that some segments are read whole and some by bucket, and some are written in parts.
    monkeypatch.setattr(segments, "ROW_GROUP", 4)
    monkeypatch.setattr(segments, "_ROWS_AT_ONCE", 5)
    source, everything = uuid4().hex, Counter()
    for rows in uploads:
        upload(*rows, source=source)
        everything |= Counter((row["step"], row["payer"], row["payee"]) for row in rows)
    parties = asked["payer"], asked["payee"]
    expected = [row for row in everything.elements() if row[1] == asked["payer"] or row[2] in parties]
    assert sorted(history(source, **asked).select("step", "payer", "payee").rows()) == sorted(expected)


def test_many_uploads_leave_few_files_to_open():
    for step in range(16):
        upload({"step": step})
    assert history().height == 16
    assert len(owner_context().workspace.rows(segments.table.select())) <= 4


def test_no_upload_sets_off_a_merge_of_the_whole_ledger(monkeypatch):
    monkeypatch.setattr(ledger, "MOST_MERGED", 3)
    for step in range(9):
        upload({"step": step})
    assert history().height == 9
    assert max(row["transactions"] for row in owner_context().workspace.rows(segments.table.select())) == 3


def test_a_source_is_read_by_role_and_only_on_its_own_clock():
    upload({})
    renamed = Schema(tuple(replace(column, name=column.name.upper()) for column in SCHEMA.columns))
    assert history(schema=renamed)["PAYER"].to_list() == ["A"]
    assert history(schema=replace(SCHEMA, seconds_per_tick=3600)) is None
    assert history("another bank") is None


def test_neither_simulated_rows_nor_a_sample_enter_a_real_ledger():
    context, simulated = owner_context(), replace(SCHEMA, simulated=True)
    seed_source(context, "bank", payments({}), replace(SCHEMA, legit_weight=60))
    seed_source(context, "bank", payments({}), simulated)
    record_transactions(context, "bank", payments({"step": 2}), simulated)
    assert ledger.sources(context.workspace) == audit.latest(context.workspace) == []
    assert history(schema=simulated).height == ledger.sources(demo_workspace())[0].transactions == 1


def test_rows_that_were_never_committed_do_not_count_and_forgetting_deletes_every_file():
    context = owner_context()
    upload({})
    rows = history().with_columns(step=2.0)
    with ledger.adding(context.workspace, "bank", rows, SCHEMA) as addition:
        assert addition.transactions == 1
    assert history().height == 1
    forget_source(context, "bank")
    assert history() is None
    assert list(segments.folder_of(context.workspace).iterdir()) == []
