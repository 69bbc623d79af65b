"""The benchmarks are too slow to run here, but a rename must not break them unnoticed."""

import pkgutil
from importlib import import_module

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import benchmarks
from benchmarks import expert_script
from benchmarks.real_shaped import redrawn

NEEDS_AN_EXTRA = {"automl": "flaml", "stores": "duckdb"}


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(benchmarks.__path__)])
def test_a_benchmark_finds_all_that_it_imports(name):
    if name in NEEDS_AN_EXTRA:
        pytest.importorskip(NEEDS_AN_EXTRA[name])
    assert import_module(f"benchmarks.{name}").__doc__


def test_real_shaped_rows_keep_the_frauds_and_redraw_the_rest(traffic):
    rows = redrawn(traffic, 30_000)
    frauds, legitimate = rows.filter(isFraud=1), rows.filter(isFraud=0)
    assert rows.height == 30_000
    assert rows["step"].is_sorted()
    assert_frame_equal(frauds, traffic.filter(isFraud=1), check_row_order=False)
    assert legitimate["nameOrig"].is_unique().all()
    assert legitimate["amount"].n_unique() > 2 * traffic.height
    assert legitimate["amount"].median() == pytest.approx(traffic.filter(isFraud=0)["amount"].median(), 0.1)


def test_the_expert_script_scores_every_row_and_explains_the_riskiest(traffic, tmp_path):
    table, model, out = (str(tmp_path / name) for name in ("rows.csv", "model", "scored.csv"))
    traffic.write_csv(table)
    expert_script.train_file(table, model)
    expert_script.score_file(table, model, out, "20")
    scored = pl.read_csv(out)
    explained = scored.drop_nulls("reasons")
    assert_frame_equal(scored.select(traffic.columns), pl.read_csv(table))
    assert explained["fraud_probability"].sort().equals(scored["fraud_probability"].sort().tail(20))
    assert explained["isFraud"].mean() > 0.5
