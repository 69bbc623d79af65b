"""A product keeps its side tables, and every door gives one score."""

import json
import os
import shutil
from dataclasses import replace
from datetime import timedelta
from io import BytesIO

import numpy as np
import polars as pl
import pytest

import trustguard
from tests.scale.test_parts import TWO_EXECUTOR_PROCESSES
from tests.side_tables.conftest import QUICK, make_export
from trustguard.data.writing import table_bytes
from trustguard.desk.evidence import stored_inputs
from trustguard.desk.fields import fields_of
from trustguard.desk.rules import Condition, Rule
from trustguard.errors import InputError
from trustguard.services.admin.backups import needed_files
from trustguard.services.context import owner_context
from trustguard.services.desk.cases import open_file
from trustguard.services.desk.details import details_of
from trustguard.services.desk.rules import save_rule
from trustguard.services.history import fill_history, forget_history
from trustguard.services.labels import labelled_history
from trustguard.services.modelling.dataset_tables import attach_tables, detach_table
from trustguard.services.modelling.datasets import correct_dataset, delete_dataset, import_upload
from trustguard.services.modelling.registry import import_model, promote_model
from trustguard.services.scoring.what_if import try_transaction
from trustguard.services.side_tables import adopt_tables, refresh_tables, tables_of
from trustguard.workspace import audit, datasets

SINCE = "Time since the last SIM change"


def probabilities(table):
    return table["fraud_probability"].to_list()


def files(**tables):
    return [(f"{name}.csv", BytesIO(table_bytes(table, "csv"))) for name, table in tables.items()]


def refresh(bank, **tables):
    return refresh_tables(bank.context, bank.scorer.product, bank.scorer.bundle.schema, files(**tables))


def saved(folder, **tables):
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv")
    return [folder / f"{name}.csv" for name in tables]


def in_parts(payments, folder):
    folder.mkdir()
    for number, part in enumerate(payments.iter_slices(payments.height // 3 + 1)):
        part.write_parquet(folder / f"{number}.parquet")
    return folder


@pytest.fixture
def bank(open_bank, joined_model):
    return open_bank(joined_model)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_no_later_event_changes_a_score(joined_model, seed):
    export = make_export(seed, rows=400)
    cut = export.payments["Time"][int(np.random.default_rng(seed).integers(100, 350))]
    payments, known = (
        export.payments.filter(pl.col("Time") <= cut),
        export.events.filter(pl.col("Event Time") < cut),
    )
    at_the_cut = payments.tail(1).select(
        "Customer ID", pl.col("Time").alias("Event Time"), pl.lit("SIM Change").alias("Event Type")
    )
    scores = [
        probabilities(trustguard.score(joined_model, payments, join=[export.customers, events]))
        for events in (known, pl.concat([at_the_cut, export.events]))
    ]
    assert scores[0] == scores[1]


@pytest.mark.parametrize("seed", [4, pytest.param(5, marks=pytest.mark.slow)])
def test_every_door_gives_one_score(bank, joined_model, command, tmp_path, seed):
    export = make_export(seed, rows=240)
    payments = export.payments.drop("Fraud")
    scored = trustguard.score(joined_model, payments, join=export.tables)
    expected = pytest.approx(probabilities(scored), rel=1e-6)
    assert scored["alert"].any()
    source, *tables = saved(tmp_path, payments=payments, **export.tables)
    joins = [word for table in tables for word in ("--join", table)]

    assert (
        command("score", source, "--model", bank.scorer.path, "--out", tmp_path / "out.csv", *joins)[0] == 0
    )
    assert probabilities(pl.read_csv(tmp_path / "out.csv")) == expected
    trustguard.score_file(
        joined_model, in_parts(payments, tmp_path / "parts"), tmp_path / "out.parquet", join=tables
    )
    assert pl.read_parquet(tmp_path / "out.parquet").equals(scored)

    assert command("tables", "refresh", *tables)[0] == 0
    rows = payments.to_dicts()
    batch = bank.batch(rows[:120])
    found = probabilities(pl.read_csv(BytesIO(batch.export("csv"))))
    assert batch.explain(100).probability == pytest.approx(found[99], rel=1e-6)
    found.append(try_transaction(bank.context, bank.scorer, rows[120]).probability)
    assert bank.ingest(rows[120:121])["added"] == 1
    for part in (rows[121:122], rows[122:130], rows[130:]):
        found += [answer["fraud_probability"] for answer in bank.call(part)]
    assert found == expected


@pytest.mark.slow
def test_training_by_parts_joins_too(export, tmp_path):
    model = trustguard.train_file(in_parts(export.payments, tmp_path / "parts"), join=export.tables, **QUICK)
    assert model.card.test.ap > 0.9 and SINCE in model.card.features


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("java") and not os.environ.get("CI"), reason="Spark needs Java")
def test_spark_gives_the_same_scores(export, joined_model, tmp_path):
    source, out = in_parts(export.payments, tmp_path / "parts"), tmp_path / "out.parquet"
    trustguard.score_file(joined_model, source, out, join=export.tables, spark=TWO_EXECUTOR_PROCESSES)
    assert pl.read_parquet(out).equals(trustguard.score(joined_model, export.payments, join=export.tables))


def test_a_running_server_sees_a_refresh_and_a_repeat_stays_a_repeat(database, bank, export):
    fraud = export.payments.filter(Fraud=1).drop("Fraud").row(-1, named=True)
    sent = {"id": "1", "transaction": fraud | {"Time": fraud["Time"].isoformat()}}
    refused = bank.client.post("/v1/score", json=sent)
    assert refused.status_code == 503 and "the event table 'events'" in refused.text
    required = [field["name"] for field in bank.client.get("/v1/model").json()["fields"] if field["required"]]
    assert set(required) <= set(fraud)

    logins = export.events.filter(pl.col("Event Type") != "SIM Change")
    refresh(bank, customers=export.customers, events=logins)
    assert not bank.call([fraud | {"Txn ID": "X1"}])[0]["alert"]
    (added,) = refresh(bank, events=export.events)
    assert (added.added, added.rows) == (export.events.height - logins.height, export.events.height)
    later = fraud | {"Time": fraud["Time"] + timedelta(seconds=1)}
    assert bank.ingest([later])["alerts"] == 1
    kept = stored_inputs(bank.context.workspace, [alert["number"] for alert in bank.alerts()])

    again = pl.DataFrame(
        [(fraud["Customer ID"], fraud["Time"], "SIM Change")], export.events.schema, orient="row"
    )
    moved = export.customers.with_columns(pl.col("Date of Birth") - timedelta(days=4000))
    assert [(r.added, r.replaced) for r in refresh(bank, customers=moved, events=again)] == [
        (0, moved.height),
        (1, 0),
    ]
    told = bank.ingest([later])
    assert (told["repeated"], told["corrected"], told["alerts"]) == (1, 0, 0)
    assert bank.call([later])[0]["alert"]
    assert stored_inputs(bank.context.workspace, [alert["number"] for alert in bank.alerts()]) == kept


def test_a_refresh_is_safe_to_repeat_and_all_or_nothing(bank, export, command, tmp_path):
    def entries():
        return len(
            bank.context.workspace.rows(
                audit.table.select().where(audit.table.c.action == "side table refreshed")
            )
        )

    twice = pl.concat([export.events, export.events.head(1)])
    with pytest.raises(InputError, match="none of the model's side tables"):
        refresh(bank, events=twice, stock=pl.DataFrame({"Product": ["tea"]}))
    assert entries() == 0
    paths = saved(tmp_path, customers=export.customers, events=twice)
    for added in ([export.customers.height, twice.height], [0, 0]):
        told = json.loads(command("tables", "refresh", *paths, "--json")[1])
        assert [(each["added"], each["replaced"]) for each in told] == [(count, 0) for count in added]
        assert entries() == 2
    stored = [each.path for each in needed_files(bank.context.workspace) if "side table" in each.owner]
    assert len(stored) == 2 and all(path.exists() for path in stored)

    assert command("tables", "remove", "events")[0] == 0
    assert [each["table"] for each in json.loads(command("tables", "list", "--json")[1])] == ["customers"]
    forget_history(bank.context, bank.scorer.product)
    assert not list(stored[0].parent.iterdir())


def test_a_model_whose_tables_are_missing_does_not_replace_a_live_one(open_bank, export, joined_model):
    bank = open_bank(trustguard.train(export.payments, model="logistic", history=False, complete=True))
    entry = import_model(bank.context, "joined.tgm", joined_model.to_bytes())
    with pytest.raises(InputError, match="the event table 'events'"):
        promote_model(bank.context, entry.model.id)
    refresh_tables(bank.context, entry.model.product, joined_model.schema, files(**export.tables))
    promote_model(bank.context, entry.model.id)
    assert bank.scorer.bundle.version == joined_model.version


def test_the_history_trains_a_model_that_reads_the_same_tables(bank, export):
    refresh(bank, **export.tables)
    schema = trustguard.infer_schema(export.payments)
    fill_history(
        bank.context,
        bank.scorer.product,
        "from before the tables",
        export.payments,
        replace(schema, complete=True),
    )
    table = labelled_history(bank.context, bank.scorer)
    assert (table.frame.filter(Fraud=1)[SINCE] < 3600).all(ignore_nulls=False)
    again = trustguard.train(table.frame, schema=table.schema, history=False, trust_label_dates=True, **QUICK)
    assert not tables_of(bank.context, bank.scorer.product, again.schema).missing
    assert SINCE in again.card.features


def test_a_rule_reads_joined_fields(bank, export):
    refresh(bank, **export.tables)
    scorer = bank.scorer
    field = next(
        name for name, each in fields_of(scorer.bundle).items() if each.label == "Logins in the last 24 hours"
    )
    save_rule(
        bank.context,
        scorer,
        Rule(name="Many logins", conditions=(Condition(field, "≥", 2),), on=True),
    )
    payments = export.payments.tail(200).drop("Fraud")
    joined = tables_of(bank.context, scorer.product, scorer.bundle.schema).beside(payments)
    raised = [answer["raised_by"] is not None for answer in bank.call(payments.to_dicts())]
    assert any(raised) and raised == (joined["Logins in the last 24 hours"] >= 2).to_list()


def test_a_dataset_keeps_its_tables_and_hands_them_to_a_product(export):
    context = owner_context()
    plain = import_upload(context, BytesIO(table_bytes(export.payments, "csv")), "payments.csv")
    in_utc = export.events.with_columns(pl.col("Event Time").dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    with pytest.raises(InputError, match="time zone"):
        attach_tables(context, plain.id, files(events=in_utc))
    correct_dataset(context, plain.id, time_zone="UTC")
    dataset = attach_tables(context, plain.id, files(customers=export.customers, events=in_utc))
    dataset = attach_tables(context, dataset.id, files(events=in_utc))
    assert datasets.listed(context.workspace) == [dataset] and len(dataset.schema.joins) == 2

    def soon_after(dataset):
        return (dataset.read().filter(Fraud=1)[SINCE] < 3600).sum()

    assert soon_after(dataset) == export.payments["Fraud"].sum()
    assert soon_after(correct_dataset(context, dataset.id, time_zone="Asia/Karachi")) < 3

    newer = export.customers.head(5).with_columns(City=pl.lit("Quetta"))
    refresh_tables(context, "Cards", dataset.schema, files(customers=newer))
    adopt_tables(context, "Cards", dataset)
    cities = tables_of(context, "Cards", dataset.schema).tables["customers"]["City"]
    assert (len(cities), (cities == "Quetta").sum()) == (export.customers.height, 5)

    dataset = detach_table(context, detach_table(context, dataset.id, "events").id, "customers")
    assert dataset.read().columns == export.payments.columns
    delete_dataset(context, dataset.id)
    assert all(each.path.exists() for each in needed_files(context.workspace))


def test_a_case_shows_the_last_of_each_event_before_its_transaction(bank):
    export = make_export(6, rows=200)
    refresh(bank, **export.tables)
    bank.batch(export.payments.drop("Fraud").to_dicts())
    alert = open_file(bank.context, 1).alerts[0]
    row = export.payments.row(by_predicate=pl.col("Txn ID") == alert.transaction_id, named=True)
    ago = (row["Time"] - pl.col("Event Time")).dt.total_seconds()
    earlier = export.events.filter(pl.col("Customer ID") == row["Customer ID"], ago > 0)
    expected = earlier.group_by(pl.col("Event Type").str.to_lowercase()).agg(ago=ago.min()).sort("ago")
    events = details_of(bank.context, alert).events
    assert [(event.name.lower(), event.seconds) for event in events] == expected.rows()
