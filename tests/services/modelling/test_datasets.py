import io
from dataclasses import replace

import polars as pl
import pytest

from trustguard.data.schema import Role
from trustguard.data.simulation.mobile_money import simulate
from trustguard.data.writing import table_bytes, write_table
from trustguard.errors import InputError
from trustguard.services.context import Actor, Clearance, NotAllowed, owner_context
from trustguard.services.modelling.datasets import (
    correct_dataset,
    delete_dataset,
    import_path,
    import_upload,
    inspect_dataset,
)
from trustguard.workspace import audit, datasets
from trustguard.workspace.folder import demo_workspace

TRAFFIC = simulate(3_000)


@pytest.fixture
def context():
    return owner_context()


def upload(context, frame=TRAFFIC):
    return import_upload(context, io.BytesIO(table_bytes(frame, "gz")), "march.csv.gz")


def test_a_dataset_whose_file_is_lost_says_so_and_can_be_deleted(context):
    dataset = upload(context)
    dataset.path.unlink()
    with pytest.raises(InputError, match=f"datasets/{dataset.id}.parquet is missing"):
        inspect_dataset(context, dataset.id)
    delete_dataset(context, dataset.id)
    assert datasets.listed(context.workspace) == []


def test_a_dataset_is_kept_whole_and_deleted_whole(context, tmp_path):
    write_table(TRAFFIC, tmp_path / "march.parquet")
    first, second = upload(context), import_path(context, f' "{tmp_path / "march.parquet"}" ')
    assert (first.name, second.name) == ("march", "march (2)")
    assert datasets.get(context.workspace, first.id).read().equals(TRAFFIC)
    delete_dataset(context, second.id)
    assert datasets.listed(context.workspace) == [first]
    assert not second.path.exists() and (tmp_path / "march.parquet").exists()
    assert [entry.action for entry in audit.latest(context.workspace, 2)] == [
        "dataset deleted",
        "dataset imported",
    ]


def test_corrections_are_kept_together_or_not_at_all(context):
    dataset = upload(context)
    with pytest.raises(InputError, match="cannot be the amount"):
        correct_dataset(context, dataset.id, currency="pkr", roles={"type": "amount"})
    assert datasets.get(context.workspace, dataset.id) == dataset
    correct_dataset(context, dataset.id, name="March", currency="pkr", roles={"nameDest": Role.IGNORED})
    kept = datasets.get(context.workspace, dataset.id)
    assert (kept.name, kept.schema.currency, kept.schema.has(Role.COUNTERPARTY)) == ("March", "PKR", False)


def test_a_column_that_gives_the_label_away_is_listed_with_the_others_left_out(context):
    frame = TRAFFIC.drop("isFlaggedFraud").with_columns(queue=pl.col("isFraud") * 3, bank=pl.lit("ABC"))
    inspection = inspect_dataset(context, upload(context, frame).id)
    assert inspection.leaks == ("queue",)
    assert set(inspection.left_out) == {"step", "nameOrig", "nameDest", "queue", "bank"}


@pytest.mark.parametrize("answer", [{"legit_weight": 20.0}, {"complete": True}])
def test_much_fraud_raises_the_sample_question_until_it_is_answered(context, answer):
    assert not inspect_dataset(context, upload(context).id).sample
    sample = upload(context, TRAFFIC.filter((pl.col("isFraud") == 1) | (pl.col("step") % 4 == 0)))
    assert inspect_dataset(context, sample.id).sample
    correct_dataset(context, sample.id, **answer)
    assert not inspect_dataset(context, sample.id).sample


def test_only_those_who_may_change_datasets_do(context):
    dataset = upload(context)
    analyst = replace(context, actor=Actor("analyst", Clearance.ANALYST))
    visitor = replace(context, actor=Actor("admin elsewhere", Clearance.ADMIN))
    for refused in (
        lambda: upload(analyst),
        lambda: correct_dataset(analyst, dataset.id, currency="USD"),
        lambda: delete_dataset(analyst, dataset.id),
        lambda: import_path(visitor, dataset.path),
    ):
        with pytest.raises(NotAllowed):
            refused()
    assert list(dataset.path.parent.iterdir()) == [dataset.path]


def test_real_rows_never_enter_the_demo(context):
    with pytest.raises(InputError, match="simulated data only"):
        upload(replace(context, workspace=demo_workspace()))
