"""A history belongs to its product, whichever model reads it and however that model reads the columns."""

import io
from dataclasses import asdict, replace
from datetime import datetime

import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal

from tests.desk.conftest import Desk, live_desk
from trustguard import score, simulate, train
from trustguard.api.app import create_app
from trustguard.data.facts import TYPES
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.errors import InputError
from trustguard.ledger import store
from trustguard.ledger.changes import Counts
from trustguard.ledger.records import rows_of
from trustguard.models.recipes import recipe_named
from trustguard.progress import silent
from trustguard.services.admin.tokens import create_token
from trustguard.services.context import owner_context
from trustguard.services.history import fill_history, forget_history, history_of, missing_history
from trustguard.services.jobs.runs import Run
from trustguard.services.modelling import registry
from trustguard.services.modelling.datasets import correct_dataset, import_upload
from trustguard.services.modelling.training import train_job
from trustguard.services.products import list_products
from trustguard.services.scoring.scorers import list_scorers
from trustguard.services.uploads import withdraw_upload
from trustguard.workspace import audit, jobs
from trustguard.workspace.database import new_id

SCHEMA = Schema(
    (
        Column("step", Role.TIME, Kind.NUMBER),
        Column("payer", Role.ACCOUNT, Kind.TEXT),
        Column("payee", Role.COUNTERPARTY, Kind.TEXT),
        Column("amount", Role.AMOUNT, Kind.NUMBER),
        Column("fraud", Role.LABEL, Kind.LABEL),
        Column("reported", Role.LABEL_DATE, Kind.NUMBER),
    )
)
PAYMENT = {"step": 1, "payer": "A", "payee": "B", "amount": 5.0}
# Twelve days of one month, so that each date can be read either way round.
TRAFFIC = simulate(2600, seed=4).select(
    pl.format("T{}", pl.row_index()).alias("Txn ID"),
    Date=(datetime(2025, 3, 1) + pl.duration(seconds=pl.row_index() * 390)).dt.strftime("%d/%m/%Y %H:%M:%S"),
    Account=pl.format("B{}", pl.row_index() % 40),
    Wallet="nameOrig",
    Beneficiary="nameDest",
    Amount="amount",
    Status=pl.when(pl.row_index() % 7 == 0).then(pl.lit("Referred")).otherwise(pl.lit("Success")),
    Fraud="isFraud",
)
DATASET, FILE, CALL, NEXT = (TRAFFIC[a:b] for a, b in ((0, 2000), (2000, 2300), (2300, 2400), (2400, 2600)))
RIGHT = {"roles": {"Wallet": "account"}, "day_first": True, "meanings": {"Referred": "declined"}}
WRONG = {
    "role": {"roles": {"Account": "account"}},
    "status": {"meanings": {"Referred": "settled"}},
}


def fill(*changes, schema=SCHEMA):
    rows = pl.DataFrame([PAYMENT | change for change in changes], infer_schema_length=None)
    return fill_history(owner_context(), "bank", "past.csv", rows, schema)


def history(product="bank", schema=SCHEMA):
    return rows_of(history_of(owner_context(), product, schema).records(), schema)


def trained(context, dataset, settings):
    """A live model of the dataset as it is corrected, trained in this process."""
    correct_dataset(context, dataset.id, **settings)
    run = Run(new_id(), context, context.workspace.folder, silent)
    with context.workspace.writing() as connection:
        jobs.add(connection, id=run.id, actor="owner", pid=0, kind="train_job", title="", arguments={})
    recipe = asdict(recipe_named(hyperparameters={"trees": 10}, folds=0))
    (model,) = train_job(run, dataset_id=dataset.id, recipes=[recipe], test_dataset_id=None, product="bank")
    registry.promote_model(context, model)
    return Desk(context, list_scorers(context)[0], NEXT)


def worked(home, first, then=None):
    """A workspace with rows from a dataset, a file and the API. `then` is a correction that follows them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRUSTGUARD_HOME", str(home))
        context = owner_context()
        dataset = import_upload(context, io.BytesIO(DATASET.write_csv().encode()), "past.csv")
        desk = trained(context, dataset, first)
        desk.score(FILE)
        sent = [{"id": row["Txn ID"], "transaction": row} for row in CALL.drop("Fraud").to_dicts()]
        headers = {"Authorization": f"Bearer {create_token(context, 'switch')}"}
        with TestClient(create_app(context.workspace), headers=headers) as client:
            client.post("/v1/score/batch", json={"transactions": sent}).raise_for_status()
        return trained(context, dataset, then) if then else desk


def facts(desk):
    return history_of(desk.context, "bank", desk.scorer.bundle.schema).facts()[list(TYPES)].sort("id")


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return worked(tmp_path_factory.mktemp("fresh"), RIGHT)


@pytest.mark.parametrize("mistake", WRONG)
def test_correcting_and_retraining_gives_the_history_of_a_fresh_workspace(fresh, home, mistake):
    corrected = worked(home, RIGHT | WRONG[mistake], RIGHT)
    assert_frame_equal(facts(corrected), facts(fresh))
    assert_frame_equal(corrected.results(), fresh.results())
    assert facts(corrected).height == 2400


def test_a_corrected_day_order_rereads_the_dataset_and_a_file_that_is_sent_again(fresh, home):
    corrected = worked(home, RIGHT | {"day_first": False}, RIGHT)
    withdraw_upload(corrected.context, 2)
    corrected.score(FILE)
    # The API's rows are stored without the text of their dates, and cannot be read again.
    from_files = ~pl.col("id").is_in(CALL["Txn ID"].implode())
    assert_frame_equal(facts(corrected).filter(from_files), facts(fresh).filter(from_files))


def test_an_imported_model_reads_its_products_history(fresh):
    context, bundle = owner_context(), fresh.scorer.bundle
    entry = registry.import_model(context, "first.tgm", bundle.to_bytes())
    assert "no stored transactions" in missing_history(context, entry.model.product, bundle)
    fill_history(context, entry.model.product, "past.csv", DATASET, bundle.schema)

    other = train(DATASET.head(1500), schema=bundle.schema, hyperparameters={"trees": 5})
    second = registry.import_model(context, "second.tgm", other.to_bytes())
    registry.promote_model(context, second.model.id)
    desk = Desk(context, list_scorers(context)[0], FILE)
    assert desk.scorer.product == entry.model.product and not missing_history(context, "first", other)
    expected = score(other, FILE, history=DATASET)
    assert_frame_equal(desk.results(), expected[desk.results().columns])
    assert expected["history_rows"].sum() > FILE.height and desk.cases() == []


def test_a_label_arrives_later_and_no_unlabelled_copy_erases_it():
    fill({}, *({"step": step} for step in range(2, 9)))
    assert fill({"fraud": 1, "reported": 7}).relabelled == 1
    assert fill({}) == fill({"fraud": 1}) == Counts(repeated=1)
    assert history().filter(step=1).select("fraud", "reported").rows() == [(1, 7)]
    fill({"fraud": 0})
    assert history().sort("step")["fraud"].to_list() == [0, *[None] * 7]


@pytest.mark.parametrize(("most", "files"), [(store.MAX_MERGED_ROWS, 2), (7, 16)])
def test_small_files_are_merged_but_never_the_whole_of_a_large_history(monkeypatch, most, files):
    monkeypatch.setattr(store, "MAX_MERGED_ROWS", most)
    for step in range(16):
        fill({"step": step})
    assert (history().height, len(store.all_segments(owner_context().workspace))) == (16, files)


def test_a_history_is_read_by_role_and_only_by_its_product():
    fill({})
    renamed = Schema(tuple(replace(column, name=f"other {column.name}") for column in SCHEMA.columns))
    assert history(schema=renamed)["other payer"].to_list() == ["A"]
    assert history("another bank").is_empty()


def test_neither_simulated_rows_nor_a_sample_enter_a_real_history():
    context, simulated = owner_context(), replace(SCHEMA, simulated=True)
    with pytest.raises(InputError, match="is a sample"):
        fill({}, schema=replace(SCHEMA, legit_weight=60))
    fill({}, schema=simulated)
    assert list_products(context) == audit.latest(context.workspace) == []
    assert history(schema=simulated).height == 1


def test_rows_that_were_never_committed_do_not_count_and_forgetting_deletes_the_files():
    context = owner_context()
    fill({})
    records = history_of(context, "bank", SCHEMA).records()
    uncommitted = store.write_segment(context.workspace, "bank", records, SCHEMA).path(context.workspace)
    assert history().height == 1
    fill(*({"step": step} for step in range(2, 9)))
    for step in range(9, 18):
        fill({"step": step})
    forget_history(context, "bank")
    assert history().is_empty()
    assert list(uncommitted.parent.iterdir()) == []


def test_forgetting_is_the_way_out_of_a_history_that_has_lost_a_file(fresh):
    context, bundle = owner_context(), fresh.scorer.bundle
    desk = live_desk(context, "bank", bundle.with_threshold(1e-6), FILE.head(20))
    assert desk.score().filed.new
    store.all_segments(context.workspace)[0].path(context.workspace).unlink()
    forget_history(context, "bank")
    assert desk.score(NEXT.head(20)).counts.added == 20
