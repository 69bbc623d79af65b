import shlex
import socket
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa

from trustguard.data import limits, queries
from trustguard.data.queries import Query, read_query
from trustguard.errors import InputError
from trustguard.services.context import owner_context
from trustguard.services.modelling.datasets import import_query
from trustguard.workspace import audit

ALL = "SELECT * FROM payments"


class Source:
    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(
            url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
        )

    def add(self, rows, **types):
        usual = {pl.Float64: sa.Numeric(18, 2), pl.Datetime: sa.DateTime(), pl.String: sa.Text()}
        columns = (
            sa.Column(n, types.get(n) or usual.get(t.base_type(), sa.BigInteger))
            for n, t in rows.schema.items()
        )
        table = sa.Table("payments", sa.MetaData(), *columns)
        with self.engine.begin() as connection:
            table.create(connection, checkfirst=True)
            connection.execute(table.insert(), rows.to_dicts())

    def options(self, sql=ALL):
        return f"--database {shlex.quote(self.url)} --query {shlex.quote(sql)}"


@pytest.fixture(params=["sqlite", "postgresql"])
def source(request, tmp_path):
    if request.param == "sqlite":
        return Source(f"sqlite:///{tmp_path}/core bank.db")
    return Source(request.getfixturevalue("new_postgresql")())


def test_typed_columns_are_the_same_transactions_as_the_csv(source, desk, run, monkeypatch):
    monkeypatch.setattr(queries, "ROWS_AT_ONCE", 300)
    rows = desk.new.with_columns(
        pl.col(pl.Float64).exclude("oldbalanceDest").round(2),
        oldbalanceDest=pl.when(pl.int_range(pl.len()) > 400).then(pl.col("oldbalanceDest").round(2)),
    )
    alerts = int(desk.results(rows)["alert"].sum())
    cards = {"nameOrig": sa.Numeric(20, 0)} if source.engine.name == "postgresql" else {}
    source.add(rows, **cards)
    first = run(f"ingest {source.options()} --json")
    assert (first["added"], first["alerts"]) == (rows.height, alerts)
    rows.write_csv("same.csv")
    assert run("ingest same.csv --json")["repeated"] == rows.height

    frauds = "SELECT txn FROM payments WHERE txn LIKE 'T1000%' AND txn <> 'a :b 10:30'; "
    assert [run(f"labels {source.options(frauds)} --json")["added"] for _ in range(2)] == [10, 0]
    for name in ("ingest", "labels"):
        assert run(f"{name} {source.options(ALL + ' WHERE 1 = 0')} --json")["rows"] == 0


@pytest.mark.slow
def test_a_time_with_a_zone_is_read_as_its_export_is(new_postgresql, desk, run):
    source, rows = Source(new_postgresql() + "&options=-c%20TimeZone%3DAsia/Karachi"), desk.new.head(50)
    rows = rows.with_columns(pl.col("step").dt.replace_time_zone("Asia/Karachi"), pl.col(pl.Float64).round(2))
    source.add(rows, step=sa.DateTime(timezone=True))
    with (
        source.engine.connect() as connection,
        connection.connection.cursor().copy("COPY payments TO STDOUT CSV HEADER") as export,
    ):
        Path("export.csv").write_bytes(b"".join(export))
    assert run("ingest export.csv --json")["added"] == 50
    assert run(f"ingest {source.options()} --new-by step --json")["repeated"] == 50
    assert run(f"ingest {source.options()} --new-by step --json")["rows"] == 0


def test_postgresqls_other_types_lose_nothing(new_postgresql):
    cells = {
        "12345678901234567890123::numeric": "12345678901234567890123",
        "'NaN'::numeric": None,
        "12.50::numeric": 12.5,
        "'10.0.0.1'::inet": "10.0.0.1",
        "'09:15'::time": "09:15:00",
        '\'{"os": "a"}\'::jsonb': '{"os": "a"}',
        "'\\x01ff'::bytea": "01ff",
        "true": True,
        "NULL": None,
        "'007'": "007",
    }
    sql = "SELECT " + ", ".join(f"{cell} AS c{number}" for number, cell in enumerate(cells))
    assert read_query(Query.of(new_postgresql(), sql)).row(0) == tuple(cells.values())


@pytest.mark.parametrize(
    ("source", "column"), [("sqlite", "Row Id"), ("postgresql", "step")], indirect=["source"]
)
def test_only_new_rows_are_fetched_and_none_with_the_same_time_is_lost(
    source, desk, run, monkeypatch, column
):
    monkeypatch.setenv("TRUSTGUARD_SOURCE_URL", source.url)
    rows = desk.new.head(30).with_row_index("Row Id").sort("step")
    rows = rows.with_columns(
        pl.int_range(30).alias("Row Id"), step=pl.col("step").gather(pl.int_range(30) // 4 * 4)
    )
    line = f"ingest --query '{ALL} -- all of them' --new-by '{column}' --json"
    for part in rows.iter_slices(10):
        source.add(part)
        told = run(line)
        assert told["added"] == 10 and told["rows"] < 15
        assert run(line)["rows"] == 0
    assert len(run("uploads list --json")) == 4
    assert "no column 'nothing'" in run(f"ingest --query '{ALL}' --new-by nothing", code=2)


def test_the_source_is_never_changed(source):
    source.add(pl.DataFrame({"amount": [1.5]}))
    for sql in (
        "DELETE FROM payments",
        "/* SELECT */ DROP TABLE payments",
        "SELECT 1; COMMIT; DELETE FROM payments; COMMIT",
        "WITH gone AS (DELETE FROM payments RETURNING *) SELECT * FROM gone",
        "WITH a AS (SELECT 1) DELETE FROM payments RETURNING *",
        "SELECT * INTO other FROM payments",
    ):
        with pytest.raises(InputError):
            read_query(Query.of(source.url, sql))
    assert read_query(Query.of(source.url, ALL)).rows() == [(1.5,)]
    assert sa.inspect(source.engine).get_table_names() == ["payments"]


def test_a_result_past_the_limit_is_refused_before_it_ends(source):
    source.add(pl.DataFrame({"amount": [1.5]}))
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    with limits.lowered(30_000, 10**6, 10**6), pytest.raises(InputError, match="limit of 30,000 rows"):
        read_query(Query.of(source.url, endless))


def test_no_message_holds_the_password(desk, run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        for line in (
            f"--database postgresql://me:hunter2@{host}/bank --query '{ALL}'",
            f"--database postgresql://me:a@hunter2@{host}/bank --query '{ALL}'",
            f"--database 'postgresql://{host}/bank?password=hunter2&x=1' --query '{ALL}'",
            f"--database postgresql://me:hunter2 --query '{ALL}'",
            f"--database nosuch://me:hunter2@{host}/bank --query '{ALL}'",
            f"--database mssql+pyodbc://me:hunter2@{host}/bank --query '{ALL}'",
            f"--database postgresql://me:hunter2@{host}/bank",
            f"postgresql://me:hunter2@{host}/bank",
            f"--database sqlite:///missing.db --query '{ALL}'",
            "",
        ):
            said = run(f"ingest {line}", code=2)
            assert "hunter2" not in said and said.count("\n") == 1
    assert not Path("missing.db").exists()


def test_a_query_becomes_a_dataset_that_keeps_no_address(new_postgresql, traffic):
    source = Source(new_postgresql() + "&password=hunter2")
    source.add(traffic.head(200))
    dataset = import_query(owner_context(), source.url, ALL)
    assert (dataset.rows, dataset.schema.dated) == (200, True) and dataset.name.startswith("Query of test_")
    assert "hunter2" not in str(audit.latest(owner_context().workspace))
    with pytest.raises(InputError, match="no rows"):
        import_query(owner_context(), source.url, ALL + " WHERE false")
