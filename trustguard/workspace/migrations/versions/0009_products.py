"""Products in place of sources, and one key by which a transaction's alerts, labels and answers find it.

The history's files are written anew beside the old ones, which are deleted once no row points to them.
"""

import hashlib
import json
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
from alembic import context, op

from trustguard.data.conform import conform
from trustguard.data.facts import TYPES, facts_of, identifier_key
from trustguard.data.identity import NOWHERE, Matching
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.files import replacing
from trustguard.workspace.datasets import STORED_SCHEMA, version_of

revision = "0009"
down_revision = "0008"

IDENTITY = {
    "id": pl.String,
    "account": pl.String,
    "counterparty": pl.String,
    "time": pl.Float64,
    "amount": pl.Float64,
}
FIRST_RECENT, FIRST_WITHDRAWN = 2**61, 2**60
JOB_KINDS = {"contest_job": "contest_job"}
Row = dict[str, Any]


def upgrade() -> None:
    folder: Path = context.config.attributes["folder"]
    old = {name: _read(name) for name in ("ledger_segments", "ledger_recent", "ledger_labels", "api_answers")}
    _change_tables()
    models, alerts = _read("models"), _read("alerts")
    standing = [p for p in _read("promotions") if p["rolled_back_at"] is None]
    kept = {model["id"]: model for model in models if model["deleted_at"] is None}
    latest = max((p for p in standing if p["model_id"] in kept), key=lambda p: p["number"], default=None)
    live = kept[latest["model_id"]] if latest else None

    # The schemas that each source was read by, the one that matters most first.
    files = [
        (m["product"], folder / "models" / f"{m['id']}.tgm") for m in (*filter(None, [live]), *models[::-1])
    ]
    files += dict.fromkeys(
        (a["product"], folder / "alert-models" / f"{a['model']}.tgm") for a in alerts[::-1]
    )
    schemas = {path: (source, schema) for source, path in files if (schema := _schema_in(path))}
    clocks = [(source, _clock_of(schema)) for source, schema in schemas.values()]
    clocks += [(row["source"], row["clock"]) for row in (*old["ledger_segments"], *old["ledger_recent"])]
    clocks += [(row["product"], "") for row in (*models, *alerts) if row["product"] not in dict(clocks)]
    first_clock = dict(clocks[::-1])
    # A source could hold rows on several clocks, which never saw one another. Each becomes a product.
    names = {(s, clock): s if clock == first_clock[s] else f"{s} ({clock})" for s, clock in clocks}

    for model in models:
        if found := schemas.get(folder / "models" / f"{model['id']}.tgm"):
            _update("models", "id", [{"id": model["id"], "product": names[found[0], _clock_of(found[1])]}])
    policies = sorted(_read("desk_policy"), key=lambda policy: policy["version"])
    day_first = dict(policies[-1]["definition"].get("day_first", ())) if policies else {}
    keys_of_answers: dict[str, int | None] = {}
    for (source, clock), name in names.items():
        schema = next((s for of, s in schemas.values() if (of, _clock_of(s)) == (source, clock)), None)
        history = _History(folder, name, clock, schema)
        own = {
            table: [r for r in rows if (r["source"], r.get("clock", clock)) == (source, clock)]
            for table, rows in old.items()
        }
        history.take(own["ledger_segments"], own["ledger_recent"])
        keys_of_alerts = history.key_alerts([alert for alert in alerts if alert["product"] == name])
        history.key_labels(own["ledger_labels"], keys_of_alerts)
        answered = [a for a in own["api_answers"] if a["identity"] and a["identity"]["clock"] == clock]
        keys_of_answers |= dict(
            zip((a["id"] for a in answered), history.keys([a["identity"] for a in answered]), strict=True)
        )
        is_live = live is not None and latest is not None and name == live["product"]
        product = {
            "name": name,
            "live_model": live["id"] if live and is_live else None,
            "live_since": latest["promoted_at"] if latest and is_live else None,
            "conventions": {"day_first": day_first[source]} if source in day_first else {},
            "revision": int(history.written),
            "rewrites": 0,
        }
        _insert("products", [product])
    answers = [
        {name: row[name] for name in ("id", "digest", "caller", "at", "answer")}
        | {"product": row["source"], "side": 0, "key": keys_of_answers.get(row["id"])}
        for row in old["api_answers"]
    ]
    _insert("api_answers", answers)
    _convert_desk(live["product"] if live else None)
    _convert_jobs(folder)


class _History:
    """One source's transactions on one clock."""

    def __init__(self, folder: Path, product: str, clock: str, schema: Schema | None) -> None:
        self.folder, self.product, self.clock, self.schema = folder, product, clock, schema
        self.facts = pl.DataFrame(schema={"key": pl.Int64, **TYPES})
        self.written = False

    def take(self, segments: list[Row], recent: list[Row]) -> None:
        """Of a transaction in several segments, the last has its latest label."""
        seen = pl.Series(dtype=pl.Int64)
        for segment in sorted(segments, key=lambda segment: -segment["position"]):
            path = self.folder / "ledger" / f"{segment['id']}.account.parquet"
            try:
                stored = pl.read_parquet(path, glob=False).drop("bucket").sort("entry")
            except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
                # The row stays, so that the file is reported as missing and not forgotten.
                self._add_segment(path.stem, Schema(()), segment["transactions"])
                continue
            self._write(stored.filter(~pl.col("entry").is_in(seen.implode())))
            seen = pl.concat([seen, stored["entry"]])
        if recent:
            rows = [{"entry": FIRST_RECENT + row["number"], **row, **row["others"]} for row in recent]
            stored = pl.DataFrame(rows, infer_schema_length=None).drop(
                "number", "source", "clock", "others", "written_at"
            )
            # There a date was its microseconds, and no other cell was a whole number.
            dates = [c.name for c in stored if c.dtype == pl.Int64 and c.name not in ("entry", "label")]
            dates += ["time", "label date"] if self.clock == "dates" else []
            self._write(stored.with_columns(pl.col(dates).cast(pl.Int64).cast(pl.Datetime("us"))))

    def keys(self, named: list[Row]) -> list[int | None]:
        """For rows that name a transaction by its IDENTITY. `copy` tells identical payments apart."""
        if not named or self.facts.is_empty():
            return [None] * len(named)
        rows = [{name: row[name] for name in IDENTITY} | {"copy": row.get("copy", 0)} for row in named]
        table = pl.DataFrame(rows, IDENTITY | {"copy": pl.Int64})
        distinct = table.unique(maintain_order=True).sort("copy", maintain_order=True)
        ours = distinct.with_columns(
            *(identifier_key(distinct[name]) for name in ("id", "account", "counterparty")),
            self._seconds(pl.col("time")),
            **{name: pl.lit(None, TYPES[name]) for name in ("type", "digest")},
            status=pl.lit(0, pl.Int8),
            incoming=False,
        )
        theirs = self.facts.with_columns(pl.lit(None, TYPES[name]).alias(name) for name in ("type", "digest"))
        places = Matching.of(ours, theirs).stored
        found = distinct.with_columns(key=theirs["key"][pl.Series(places).replace(NOWHERE, None)])
        return table.join(found, table.columns, "left", nulls_equal=True, maintain_order="left")[
            "key"
        ].to_list()

    def key_alerts(self, alerts: list[Row]) -> dict[int, int]:
        """An alert whose transaction is in no history gets it from its evidence, marked as withdrawn."""
        named = [
            a | {"id": a["transaction_id"], "copy": 0 if a["transaction_id"] else a["copy"]} for a in alerts
        ]
        keys = dict(zip((alert["number"] for alert in alerts), self.keys(named), strict=True))
        lost = [number for number, key in keys.items() if key is None]
        if lost and self.schema:
            evidence = {row["alert_number"]: row["inputs"] for row in _read("alert_evidence")}
            inputs = pl.DataFrame(
                [evidence[number] for number in lost], infer_schema_length=None, strict=False
            )
            rows = conform(inputs, self.schema, required=()).frame
            self._write_records(rows, self.schema, FIRST_WITHDRAWN + pl.Series(lost), state=2)
        found = {number: FIRST_WITHDRAWN + number if key is None else key for number, key in keys.items()}
        _update("alerts", "number", [{"number": number, "key": key} for number, key in found.items()])
        return found

    def key_labels(self, labels: list[Row], keys_of_alerts: dict[int, int]) -> None:
        rows = [
            {
                "product": self.product,
                "revision": 1,
                "upload": 0,
                "key": key,
                "origin": label["origin"],
                "label": label["label"],
            }
            | {"dated": self._seconds(label["dated"])}
            for label, found in zip(labels, self.keys(labels), strict=True)
            if (key := keys_of_alerts.get(label["alert_number"], found)) is not None
        ]
        _insert("ledger_labels", rows)
        self.written |= bool(rows)

    def _write(self, stored: pl.DataFrame) -> None:
        """Stored columns were named by role, and inputs as "input NAME"."""
        if stored.is_empty():
            return
        known = {_stored_name(column): column for column in (self.schema.columns if self.schema else ())}
        columns = {
            cells.name: known.get(cells.name) or _column_for(cells, dated=self.clock == "dates")
            for cells in stored.drop("entry")
            if cells.name in known or cells.count()
        }
        schema = replace(
            self.schema or Schema((), seconds_per_tick=self._seconds_per_tick()),
            columns=tuple(columns.values()),
        )
        rows = stored.select(
            pl.col(old).cast(_type_of(c), strict=False).alias(c.name) for old, c in columns.items()
        )
        if self.schema and (clock := self.schema.column(Role.TIME_OF_DAY)):
            schema = replace(schema, columns=(*schema.columns, clock))
            rows = rows.with_columns(pl.col(schema[Role.TIME]).dt.time().alias(clock.name))
        self._write_records(rows, schema, stored["entry"] + 1, state=0)

    def _write_records(self, rows: pl.DataFrame, schema: Schema, keys: pl.Series, *, state: int) -> None:
        facts = facts_of(rows, schema).with_columns(key=keys)
        # An id that only the API gave is no column of the product's files.
        unlisted = (Role.IGNORED, Role.LABEL, Role.LABEL_DATE)
        cells = [c for c in schema.columns if c.role not in unlisted]
        if self.schema and not self.schema.has(Role.ID):
            cells = [c for c in cells if c.role is not Role.ID]
            schema = replace(schema, columns=tuple(c for c in schema.columns if c.role is not Role.ID))
        records = facts.with_columns(
            *(rows[c.name].cast(_type_of(c)).alias(f"cell:{c.name}") for c in cells),
            version=pl.lit(0, pl.Int32),
            upload=pl.lit(0, pl.Int64),
            revision=pl.lit(1, pl.Int64),
            state=pl.lit(state, pl.Int8),
        )
        name = uuid.uuid4().hex
        with replacing(self.folder / "ledger" / f"{name}.parquet") as scratch:
            records.sort("time", maintain_order=True).write_parquet(
                scratch, compression="lz4", row_group_size=65_536
            )
        self._add_segment(name, schema, records.height)
        if not state:
            self.facts = pl.concat([self.facts, facts.select(self.facts.columns)]).sort("key")

    def _add_segment(self, name: str, schema: Schema, rows: int) -> None:
        layout = version_of(schema)
        if all(row["id"] != layout for row in _read("ledger_layouts")):
            _insert("ledger_layouts", [{"id": layout, "schema": STORED_SCHEMA.dump_json(schema).decode()}])
        segment = {
            "id": name,
            "product": self.product,
            "layout": layout,
            "revision": 1,
            "rows": rows,
            "corrections": 0,
        }
        _insert("ledger_segments", [segment])
        self.written = True

    def _seconds(self, time: Any) -> Any:
        """From a date's microseconds, or from ticks."""
        return time / 1e6 if self.clock == "dates" else time * self._seconds_per_tick()

    def _seconds_per_tick(self) -> float:
        if self.schema:
            return self.schema.seconds_per_tick
        return float(self.clock.split()[2]) if self.clock.startswith("ticks") else 1.0


def _change_tables() -> None:
    for table in ("ledger_segments", "ledger_recent", "ledger_labels", "api_answers"):
        op.drop_table(table)
    for table in ("models", "datasets", "cases", "alerts"):
        op.alter_column(table, "source", new_column_name="product")
    op.alter_column("alerts", "quietened_by", new_column_name="suppressed_by")
    op.drop_index("ix_alerts_fingerprint")
    op.drop_column("alerts", "fingerprint")
    for name in ("key", "upload"):
        op.add_column("alerts", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
        op.create_index(f"ix_alerts_{name}", "alerts", [name])
    op.add_column("alerts", sa.Column("headline", sa.Text))
    op.add_column("alerts", sa.Column("withdrawn_at", sa.DateTime))
    short, big = sa.String(32), sa.BigInteger()
    op.create_table(
        "products",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("live_model", short),
        sa.Column("live_since", sa.DateTime),
        *_required(conventions=sa.JSON(), revision=big, rewrites=sa.Integer()),
    )
    op.create_table("ledger_layouts", sa.Column("id", short, primary_key=True), *_required(schema=sa.Text()))
    op.create_table(
        "ledger_segments",
        sa.Column("id", sa.Text, primary_key=True),
        *_required(product=sa.Text(), layout=short, revision=big, rows=big, corrections=big),
    )
    op.create_table(
        "ledger_buffer",
        sa.Column("product", sa.Text, primary_key=True),
        sa.Column("revision", big, primary_key=True, autoincrement=False),
        *_required(layout=short, records=sa.Text()),
    )
    op.create_table(
        "ledger_labels",
        sa.Column("number", big.with_variant(sa.Integer, "sqlite"), primary_key=True),
        *_required(product=sa.Text(), revision=big, key=big, origin=sa.Text()),
        sa.Column("label", sa.Integer),
        *_required(dated=sa.Double(), upload=big),
    )
    op.create_index("ix_ledger_labels_key", "ledger_labels", ["key"])
    op.create_index("ix_ledger_labels_revision", "ledger_labels", ["product", "revision"])
    op.create_table(
        "uploads",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", big, nullable=False, unique=True),
        *_required(product=sa.Text(), name=sa.Text(), kind=sa.Text(), actor=sa.Text(), at=sa.DateTime()),
        *_required(rows=big, counts=sa.JSON()),
        sa.Column("model", short),
        sa.Column("digest", big),
        sa.Column("withdrawn_at", sa.DateTime),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "api_answers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("product", sa.Text, primary_key=True),
        sa.Column("side", sa.Integer, primary_key=True, autoincrement=False),
        *_required(digest=short, caller=sa.Text(), at=sa.DateTime(), answer=sa.JSON()),
        sa.Column("key", big),
    )


def _convert_desk(live_product: str | None) -> None:
    """Rules were applied by the one live model, so they become its product's."""
    op.drop_column("alerts", "copy")
    table = _table("rules")
    for rule in _read("rules"):
        definition = rule["definition"] | {"product": live_product}
        definition["effect"] = definition["effect"].replace("quieten", "suppress")
        chosen = table.c.id == rule["id"], table.c.version == rule["version"]
        op.get_bind().execute(table.update().where(*chosen).values(definition=definition))
    # Where two spellings of one account each have an open case, the later one gathers its alerts.
    gathering = [case for case in _read("cases") if case["gathers"]]
    keys = identifier_key(pl.Series([case["gathers"] for case in gathering], dtype=pl.String))
    holders = {(case["product"], key): case["number"] for case, key in zip(gathering, keys, strict=True)}
    _update("cases", "number", [{"number": case["number"], "gathers": None} for case in gathering])
    _update("cases", "number", [{"number": number, "gathers": key} for (_, key), number in holders.items()])


def _convert_jobs(folder: Path) -> None:
    changed = []
    for job in _read("jobs"):
        arguments = {
            "product" if name == "source" else name: value for name, value in job["arguments"].items()
        }
        result, own_model = job["result"], folder / "jobs" / job["id"] / "model.tgm"
        if job["kind"] == "batch_job":
            # Batches share the desk's copies of models.
            arguments["bundle"] = job["id"]
            with suppress(OSError):
                arguments["bundle"] = hashlib.blake2b(own_model.read_bytes(), digest_size=16).hexdigest()
                with replacing(folder / "alert-models" / f"{arguments['bundle']}.tgm") as scratch:
                    shutil.copyfile(own_model, scratch)
        if job["kind"] == "batch_job" and result and (queue := result.get("queue")):
            added, unreadable = result.pop("added", 0), result["unscored"]
            repeated = max(result["rows"] - added - unreadable, 0)
            result["recorded"] = {"added": added, "repeated": repeated, "unreadable": unreadable}
            result["rules_not_applied"] = queue.pop("rules_not_applied")
            queue["suppressed"] = queue.pop("quietened")
        kind = JOB_KINDS.get(job["kind"], job["kind"])
        changed.append({"id": job["id"], "kind": kind, "arguments": arguments, "result": result})
    _update("jobs", "id", changed)


def _schema_in(bundle: Path) -> Schema | None:
    try:
        with zipfile.ZipFile(bundle) as archive:
            return STORED_SCHEMA.validate_python(
                json.loads(archive.read("manifest.json"))["features"]["schema"]
            )
    except (OSError, zipfile.BadZipFile, zlib.error, LookupError, ValueError):
        return None


def _clock_of(schema: Schema) -> str:
    return "dates" if schema.dated else f"ticks of {schema.seconds_per_tick:g} s"


def _stored_name(column: Column) -> str:
    return f"input {column.name}" if column.role is Role.INPUT else column.role.value


def _column_for(cells: pl.Series, *, dated: bool) -> Column:
    """For a stored column that no kept model describes."""
    role = Role.INPUT if cells.name.startswith("input ") else Role(cells.name)
    if role in (Role.ID, Role.ACCOUNT, Role.COUNTERPARTY, Role.LABEL):
        kind = Kind.LABEL if role is Role.LABEL else Kind.TEXT
    elif cells.dtype.is_temporal() or (dated and role in (Role.TIME, Role.LABEL_DATE)):
        kind = Kind.DATETIME
    else:
        kind = Kind.NUMBER if cells.dtype.is_numeric() else Kind.CATEGORY
    return Column(cells.name.removeprefix("input "), role, kind)


def _type_of(column: Column) -> pl.DataType:
    if column.role is Role.TIME_OF_DAY:
        return pl.Time()
    types = {Kind.NUMBER: pl.Float64(), Kind.DATETIME: pl.Datetime("us"), Kind.LABEL: pl.Int8()}
    return types.get(column.kind, pl.String())


def _required(**kinds: sa.types.TypeEngine) -> Iterator[sa.Column]:
    return (sa.Column(name, kind, nullable=False) for name, kind in kinds.items())


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(), autoload_with=op.get_bind())


def _read(name: str) -> list[Row]:
    table = _table(name)
    return [
        dict(row) for row in op.get_bind().execute(table.select().order_by(*table.primary_key)).mappings()
    ]


def _insert(name: str, rows: list[Row]) -> None:
    if rows:
        op.get_bind().execute(_table(name).insert(), rows)


def _update(name: str, key: str, rows: list[Row]) -> None:
    if rows:
        table = _table(name)
        chosen = [
            {"chosen" if column == key else column: value for column, value in row.items()} for row in rows
        ]
        op.get_bind().execute(table.update().where(table.c[key] == sa.bindparam("chosen")), chosen)
