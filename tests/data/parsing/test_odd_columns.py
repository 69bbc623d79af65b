"""Columns with names that look like patterns, and nested ones, through every door."""

import io
import json
from datetime import timedelta

import polars as pl
import pytest
from fastapi.testclient import TestClient

import trustguard
from trustguard.api.app import create_app
from trustguard.balancing.gan.synthetic_ids import in_source_columns
from trustguard.data.conform import conform
from trustguard.data.reading import as_frame
from trustguard.data.writing import table_bytes
from trustguard.services.admin.tokens import create_token
from trustguard.services.context import owner_context
from trustguard.services.modelling.datasets import correct_dataset, import_upload, inspect_dataset
from trustguard.workspace import registry

QUICK = {"hyperparameters": {"trees": 10}}
PATTERNS = {"amount": "^amount.*$", "oldbalanceOrg": "*", "type": "^(type$"}
PLAIN = trustguard.simulate(2_000, seed=3).select("step", *PATTERNS, "nameOrig", "nameDest", "isFraud")
NAMES = [PATTERNS.get(name, name) for name in PLAIN.columns]


def named(frame, names):
    return pl.DataFrame([cells.alias(name) for cells, name in zip(frame, names, strict=True)])


ODD = named(PLAIN, NAMES)


@pytest.fixture(scope="module")
def odd_model():
    return trustguard.train(ODD, **QUICK)


def test_any_name_is_just_a_name_in_python(odd_model):
    tame = named(PLAIN, [name.strip("^.*$(") or "x" for name in NAMES])
    expected = trustguard.score(trustguard.train(tame, **QUICK), tame)["fraud_probability"]
    scored = trustguard.score(odd_model, ODD)
    assert scored.columns[:7] == NAMES and scored["fraud_probability"].equals(expected)
    explanation = trustguard.explain(odd_model, ODD, row=expected.arg_max() + 1)
    assert explanation.probability == pytest.approx(expected.max())
    assert len(trustguard.train(ODD, exclude=["*"], **QUICK).inputs) == len(odd_model.inputs) - 1


@pytest.mark.parametrize(("source", "out"), [("a.csv", "b.xlsx"), ("in", "b.parquet"), ("in", "b.csv")])
def test_written_scores_have_the_names_that_were_given(odd_model, source, out, tmp_path):
    trustguard.write_table(ODD.head(200), tmp_path / "a.csv")
    trustguard.write_table(ODD.head(200), tmp_path / "in" / "a.parquet")
    trustguard.score_file(odd_model, tmp_path / source, tmp_path / out)
    read = {"xlsx": pl.read_excel, "parquet": pl.read_parquet, "csv": pl.read_csv}[out[2:]]
    options = {"has_header": False, "infer_schema_length": 0} if out == "b.xlsx" else {}
    written = read(tmp_path / out, **options)
    assert list(written.row(0) if options else written.columns)[:7] == NAMES


def test_a_stored_dataset_and_the_api_take_any_name(odd_model):
    context = owner_context()
    dataset = import_upload(context, io.BytesIO(table_bytes(ODD, "csv")), "odd.csv")
    star = dataset.schema.columns[2].name
    correct_dataset(context, dataset.id, roles={star: "ignored"})
    assert star in inspect_dataset(context, dataset.id).left_out

    model = registry.write(context.workspace, "Odd", odd_model.to_bytes(), product="odd")
    with context.workspace.writing() as connection:
        registry.promote(connection, registry.add(connection, model).id, actor="test")
    row = dict(zip(NAMES[:6], PLAIN.row(0), strict=False))
    headers = {"Authorization": f"Bearer {create_token(context, 'switch')}"}
    with TestClient(create_app(context.workspace), headers=headers) as client:
        answer = client.post("/v1/score", json={"id": "T1", "transaction": row}).json()
    assert answer["fraud_probability"] == pytest.approx(trustguard.explain(odd_model, row).probability)


NESTED = PLAIN.select(
    "step",
    "nameOrig",
    "isFraud",
    payment=pl.struct("amount", how=pl.struct("type")),
    tags=pl.concat_list("type", "nameDest"),
)


@pytest.mark.parametrize("given", ["frame", "rows", "pandas", "parquet", "folder", "json"])
def test_a_structs_fields_are_columns_and_a_list_is_left_out(given, tmp_path):
    (tmp_path / "in").mkdir()
    NESTED.write_parquet(tmp_path / "in" / "a.parquet")
    (tmp_path / "a.json").write_text(json.dumps(NESTED.to_dicts()))
    paths = {"parquet": tmp_path / "in" / "a.parquet", "folder": tmp_path / "in", "json": tmp_path / "a.json"}
    tables = {"frame": NESTED, "rows": NESTED.to_dicts(), "pandas": NESTED.to_pandas()}
    train = trustguard.train_file if given in paths else trustguard.train
    model = train((paths | tables)[given], **QUICK)
    columns = {column.name: column for column in model.schema.columns}
    assert (columns["payment.amount"].role, columns["payment.how.type"].role) == ("amount", "input")
    assert "list" in columns["tags"].reason
    scored = trustguard.score(model, NESTED.head(5))
    written = trustguard.read_table(io.BytesIO(table_bytes(scored, "xlsx")))
    assert json.loads(written["tags"][0]) == NESTED["tags"][0].to_list()


def test_made_up_frauds_are_written_in_odd_columns():
    table = ODD.hstack([NESTED["tags"], pl.Series("wait", [timedelta(n) for n in range(2_000)])])
    frame = as_frame(table)
    schema = trustguard.infer_schema(frame)
    made = conform(frame, schema).frame.filter(isFraud=1).drop("nameOrig", "nameDest", "tags", "wait")
    header, first, *_ = table_bytes(in_source_columns(made, frame.lazy(), schema), "csv").splitlines()
    assert header.decode() == ",".join(table.columns) and first.endswith(b",1,,")
