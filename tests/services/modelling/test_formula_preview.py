from io import BytesIO

import polars as pl
import pytest

from trustguard.errors import InputError
from trustguard.features.choice import FeatureChoice
from trustguard.services.context import owner_context
from trustguard.services.modelling.datasets import import_upload
from trustguard.services.modelling.formulas import formula_bench


def bench_of(rows, **settings):
    context = owner_context()
    dataset = import_upload(context, BytesIO(rows.write_csv().encode()), "rows.csv")
    return formula_bench(context, dataset, FeatureChoice(**settings))


def test_a_preview_gives_each_classs_median_and_leaves_the_last_fifth_alone(traffic):
    rows = traffic.head(3000)
    preview = bench_of(rows).preview("Share", "amount / balance_before")
    first = rows.head(2400).with_columns(share=pl.col("amount") / pl.col("oldbalanceOrg").replace(0, None))
    assert preview.usual == pytest.approx(dict(first.group_by("isFraud").agg(pl.median("share")).rows()))
    assert (preview.rows, preview.blank_share) == (2400, pytest.approx(first["share"].is_null().mean()))
    assert preview.examples["fraud"].to_list() == [1, 1, 1, 0, 0, 0]
    assert preview.examples["2"].to_list() == first["share"].gather(preview.examples["row"] - 1).to_list()


def test_a_preview_follows_the_settings_and_the_leak_screen(traffic):
    bench = bench_of(traffic.head(3000).with_columns(verdict="isFraud"), moment="before")
    for text, why in (
        ("verdict + 1", "gives the label away"),
        ("newbalanceOrig", "after the payment settles"),
    ):
        with pytest.raises(InputError, match=why):
            bench.preview("x", text)


def test_rows_without_labels_have_a_preview(traffic):
    preview = bench_of(traffic.head(500).drop("isFraud")).preview("Busy", "account_count_day > 1")
    assert (preview.usual, preview.blank_share, preview.examples.height) == ({}, 0, 3)
