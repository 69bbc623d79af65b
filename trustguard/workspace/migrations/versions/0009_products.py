"""Products in place of sources, and one key by which a transaction's alerts, labels and answers find it.

The history's files are written anew beside the old ones, which are deleted once no row points to them.
"""

import hashlib
import json
import logging
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
from alembic import context, op

from trustguard.data.conform import conform
from trustguard.data.facts import TYPES, facts_of, identifier_key
from trustguard.data.identity import NOWHERE, Matching
from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.errors import InputError
from trustguard.files import replacing
from trustguard.workspace.datasets import STORED_SCHEMA, version_of

revision = "0009"
down_revision = "0008"

OLD_TABLES = ("ledger_segments", "ledger_recent", "ledger_labels", "api_answers")
NAMES = ("id", "account", "counterparty")
IDENTITY = {**dict.fromkeys(NAMES, pl.String), "time": pl.Float64, "amount": pl.Float64}
FIRST_RECENT, FIRST_WITHDRAWN = 2**61, 2**60
STANDING, WITHDRAWN = 0, 2
DECISIONS = {"fraud": 1, "legitimate": 0, "inconclusive": None}
JOB_KINDS = {"contest_job": "comparison_job", "review_job": "evaluation_job"}
Row = dict[str, Any]


def upgrade() -> None:
    folder: Path = context.config.attributes["folder"]
    segments, recent, labels, answers = map(_read, OLD_TABLES)
    _change_tables()
    models, alerts, (live, live_since) = _read("models"), _read("alerts"), _live_model()

    # A source could hold rows on several clocks, which never saw one another. Each clock becomes a product,
    # and the first keeps the source's name: that of the live model, or else of the newest.
    ranked = sorted(models, key=lambda model: (model != live, -model["number"]))
    bundles = [(model["product"], f"models/{model['id']}") for model in ranked]
    bundles += dict.fromkeys((a["product"], f"alert-models/{a['model']}") for a in alerts[::-1])
    found = [(source, file, schema) for source, file in bundles if (schema := _schema_in(folder, file))]
    schemas = {(source, _clock_of(schema)): schema for source, _, schema in found[::-1]}
    clocks = [(source, _clock_of(schema)) for source, _, schema in found]
    clocks += [(row["source"], row["clock"]) for row in (*segments, *recent)]
    clocks += [(source, "") for source, _ in bundles if source not in dict(clocks)]
    first = dict(clocks[::-1])
    names = {(s, clock): s if clock == first[s] else f"{s} ({clock})" for s, clock in clocks}
    moved = {file: names[source, _clock_of(schema)] for source, file, schema in found}
    for model in models:
        model["product"] = moved.get(f"models/{model['id']}", model["product"])
    _update("models", models)

    policies = _read("desk_policy")
    day_first = dict(policies[-1]["definition"].get("day_first", ())) if policies else {}
    for (source, clock), name in names.items():
        own_segments, own_recent, own_labels = (
            [row for row in rows if (row["source"], row["clock"]) == (source, clock)]
            for rows in (segments, recent, labels)
        )
        history = _History(folder, name, clock, schemas.get((source, clock)))
        history.add_segments(own_segments)
        history.add_recent(own_recent)
        history.add_alerts_and_labels([alert for alert in alerts if alert["product"] == name], own_labels)
        known = [a for a in answers if (a["source"], (a["identity"] or {}).get("clock")) == (source, clock)]
        for answer, key in zip(known, history.keys([a["identity"] for a in known]), strict=True):
            answer.update(product=name, key=key)
        product = {"name": name, "revision": int(history.written), "rewrites": 0}
        if live and live["product"] == name:
            product |= {"live_model": live["id"], "live_since": live_since}
        conventions = {"day_first": day_first[source]} if source in day_first else {}
        _insert("products", [product | {"conventions": conventions}])
    _insert("api_answers", [{"product": a["source"], "side": 0, "key": None} | a for a in answers])
    # Rules applied to every source, so they cover all products unless there is only one.
    _convert_desk(next(iter(first)) if len(names) == 1 else None)
    _convert_jobs(folder)


class _History:
    """One source's transactions on one clock. Its `schema` is None if no model of it is left."""

    def __init__(self, folder: Path, product: str, clock: str, schema: Schema | None) -> None:
        self.folder, self.product, self.dated, self.written = folder, product, clock == "dates", False
        tick = float(clock.split()[2]) if clock.startswith("ticks") else 1.0
        self.schema = schema or Schema((), seconds_per_tick=tick)
        self.facts = pl.DataFrame(schema={"key": pl.Int64, **TYPES})

    def add_segments(self, segments: list[Row]) -> None:
        """Of a transaction in several segments, the last has its latest label."""
        seen = pl.Series(dtype=pl.Int64)
        for segment in sorted(segments, key=lambda segment: -segment["position"]):
            name = f"{segment['id']}.account"
            stored = _old_segment(self.folder / "ledger" / f"{name}.parquet", self.product)
            if stored is None:  # The row stays, so that every check names the file.
                self._register(name, Schema(()), segment["transactions"])
            else:
                self._add(segment["id"], stored.filter(~pl.col("entry").is_in(seen.implode())))
                seen = pl.concat([seen, stored["entry"]])

    def add_recent(self, recent: list[Row]) -> None:
        """There a date was its microseconds, and no other cell was a whole number."""
        if recent:
            facts = (*IDENTITY, "label", "label date")
            rows = [{name: row[name] for name in facts} | row["others"] for row in recent]
            stored = pl.DataFrame(rows, infer_schema_length=None)
            dates = [cells.name for cells in stored.drop("label") if cells.dtype == pl.Int64]
            dates += ["time", "label date"] if self.dated else []
            entries = pl.Series([FIRST_RECENT + row["number"] for row in recent])
            as_dates = pl.col(dates).cast(pl.Int64).cast(pl.Datetime("us"))
            self._add("recent", stored.with_columns(as_dates, entry=entries))

    def add_alerts_and_labels(self, alerts: list[Row], labels: list[Row]) -> None:
        """An alert whose transaction is in no history gets it from its evidence, marked as withdrawn."""
        named = [
            a | {"id": a["transaction_id"], "copy": 0 if a["transaction_id"] else a["copy"]} for a in alerts
        ]
        keys = dict(zip((alert["number"] for alert in alerts), self.keys(named), strict=True))
        lost = {number: FIRST_WITHDRAWN + number for number, key in keys.items() if key is None}
        if lost and self.schema.columns:
            evidence = [row["inputs"] for row in _read("alert_evidence") if row["alert_number"] in lost]
            inputs = pl.DataFrame(evidence, infer_schema_length=None, strict=False)
            rows = conform(inputs, self.schema, required=()).frame
            self._write("withdrawn", rows, self.schema, pl.Series([*lost.values()]), WITHDRAWN)
        keys |= lost
        _update("alerts", [{"number": number, "key": key} for number, key in keys.items()])

        told = [
            (keys.get(label["alert_number"], key), label["origin"], label["label"], label["dated"])
            for label, key in zip(labels, self.keys(labels), strict=True)
        ]
        # A decision made no label where there was no history. Monitoring now counts it only as one.
        labelled = {label["alert_number"] for label in labels}
        for alert in (a for a in alerts if a["outcome"] and a["number"] not in labelled):
            label = DECISIONS[alert["outcome"]]
            origin = "inconclusive" if label is None else "analyst's decision"
            at = alert["filed_at"].replace(tzinfo=UTC).timestamp() * 1e6 if self.dated else 0
            told.append((keys[alert["number"]], origin, label, at))
        common = {"product": self.product, "revision": 1, "upload": 0}
        new = [
            common | {"key": key, "origin": origin, "label": label, "dated": self._seconds(at)}
            for key, origin, label, at in told
            if key is not None
        ]
        _insert("ledger_labels", new)
        self.written |= bool(new)

    def keys(self, named: list[Row]) -> list[int | None]:
        """For rows that name a transaction by its IDENTITY. `copy` tells identical payments apart."""
        if not named or self.facts.is_empty():
            return [None] * len(named)
        rows = [{name: row[name] for name in IDENTITY} | {"copy": row.get("copy", 0)} for row in named]
        table = pl.DataFrame(rows, IDENTITY | {"copy": pl.Int64})
        distinct = table.unique(maintain_order=True).sort("copy", maintain_order=True)
        untold = {name: pl.lit(None, TYPES[name]) for name in ("type", "digest")}
        untold |= {"status": pl.lit(0, pl.Int8), "incoming": pl.lit(False)}
        spelt = (identifier_key(distinct[name]) for name in NAMES)
        ours = distinct.with_columns(*spelt, self._seconds(pl.col("time")), **untold)
        places = pl.Series(Matching.of(ours, self.facts.with_columns(**untold)).stored)
        found = distinct.with_columns(key=self.facts["key"][places.replace(NOWHERE, None)])
        found = table.join(found, table.columns, "left", nulls_equal=True, maintain_order="left")
        return found["key"].to_list()

    def _add(self, name: str, stored: pl.DataFrame) -> None:
        """Stored columns were named by role, and inputs as "input NAME"."""
        if stored.is_empty():
            return
        known = {f"input {c.name}" if c.role is Role.INPUT else c.role.value: c for c in self.schema.columns}
        columns = {
            cells.name: known.get(cells.name) or _column_for(cells)
            for cells in stored.drop("entry")
            if cells.name in known or cells.count()
        }
        rows = stored.select(
            pl.col(old).cast(_type_of(c), strict=False).alias(c.name) for old, c in columns.items()
        )
        if clock := self.schema.column(Role.TIME_OF_DAY):
            columns[clock.name] = clock
            rows = rows.with_columns(pl.col(self.schema[Role.TIME]).dt.time().alias(clock.name))
        schema = replace(self.schema, columns=tuple(columns.values()))
        facts = self._write(name, rows, schema, stored["entry"] + 1, STANDING)
        self.facts = pl.concat([self.facts, facts.select(self.facts.columns)]).sort("key")

    def _write(
        self, name: str, rows: pl.DataFrame, schema: Schema, keys: pl.Series, state: int
    ) -> pl.DataFrame:
        """Returns the rows' facts. A second attempt writes the same file again."""
        facts = facts_of(rows, schema).with_columns(key=keys)
        if self.schema.columns and not self.schema.has(Role.ID):  # An id that the API gave is in no column.
            schema = replace(schema, columns=tuple(c for c in schema.columns if c.role is not Role.ID))
        cells = [c for c in schema.columns if c.role not in (Role.IGNORED, Role.LABEL, Role.LABEL_DATE)]
        records = facts.with_columns(
            *(rows[c.name].cast(_type_of(c)).alias(f"cell:{c.name}") for c in cells),
            version=pl.lit(0, pl.Int32),
            upload=pl.lit(0, pl.Int64),
            revision=pl.lit(1, pl.Int64),
            state=pl.lit(state, pl.Int8),
        ).sort("time", maintain_order=True)
        name = f"{hashlib.sha256(self.product.encode()).hexdigest()[:16]}-{name}"
        with replacing(self.folder / "ledger" / f"{name}.parquet") as scratch:
            records.write_parquet(scratch, compression="lz4", row_group_size=65_536)
        self._register(name, schema, records.height)
        return facts

    def _register(self, name: str, schema: Schema, rows: int) -> None:
        layout = version_of(schema)
        if all(row["id"] != layout for row in _read("ledger_layouts")):
            _insert("ledger_layouts", [{"id": layout, "schema": STORED_SCHEMA.dump_json(schema).decode()}])
        segment = {"id": name, "product": self.product, "layout": layout, "rows": rows}
        _insert("ledger_segments", [segment | {"revision": 1, "corrections": 0}])
        self.written = True

    def _seconds(self, time: Any) -> Any:
        """From a date's microseconds, or from ticks."""
        return time / 1e6 if self.dated else time * self.schema.seconds_per_tick


def _old_segment(path: Path, product: str) -> pl.DataFrame | None:
    """Its rows were stored twice, by account and by counterparty, so either file will do."""
    for copy in (path, path.with_name(path.name.replace(".account.", ".counterparty."))):
        try:
            return pl.read_parquet(copy, glob=False).drop("bucket").sort("entry")
        except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            logging.getLogger(__name__).warning("%s is missing or damaged.", copy)
    if context.config.attributes["salvage"]:
        return None
    raise InputError(
        f"The workspace was not upgraded, since {path}, of the history of '{product}', is missing or "
        "damaged. Put the file back. If it is lost, `trustguard backup --salvage FILE` upgrades without it."
    )


def _live_model() -> tuple[Row | None, Any]:
    """That of the latest promotion that stands, and its time."""
    kept = {model["id"]: model for model in _read("models") if model["deleted_at"] is None}
    standing = [p for p in _read("promotions") if p["rolled_back_at"] is None and p["model_id"] in kept]
    return (kept[standing[-1]["model_id"]], standing[-1]["promoted_at"]) if standing else (None, None)


def _change_tables() -> None:
    for table in OLD_TABLES:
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


def _convert_desk(product_of_rules: str | None) -> None:
    op.drop_column("alerts", "copy")
    rules = _read("rules")
    for rule in (rule["definition"] for rule in rules):
        rule.update(product=product_of_rules, effect=rule["effect"].replace("quieten", "suppress"))
    _update("rules", rules)
    # Where two spellings of one account each have an open case, the later one gathers its alerts.
    gathering = [case for case in _read("cases") if case["gathers"]]
    keys = identifier_key(pl.Series([case["gathers"] for case in gathering], dtype=pl.String))
    holders = {(case["product"], key): case["number"] for case, key in zip(gathering, keys, strict=True)}
    _update("cases", [{"number": case["number"], "gathers": None} for case in gathering])
    _update("cases", [{"number": number, "gathers": key} for (_, key), number in holders.items()])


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
            if result:
                result.setdefault("kept_history", own_model.with_name("history.parquet").exists())
        if job["kind"] == "batch_job" and result and (queue := result.get("queue")):
            added, unreadable = result.pop("added", 0), result["unscored"]
            repeated = max(result["rows"] - added - unreadable, 0)
            result["recorded"] = {"added": added, "repeated": repeated, "unreadable": unreadable}
            result["rules_not_applied"] = queue.pop("rules_not_applied")
            queue["suppressed"] = queue.pop("quietened")
        kind = JOB_KINDS.get(job["kind"], job["kind"])
        changed.append({"id": job["id"], "kind": kind, "arguments": arguments, "result": result})
    _update("jobs", changed)


def _schema_in(folder: Path, bundle: str) -> Schema | None:
    try:
        with zipfile.ZipFile(folder / f"{bundle}.tgm") as archive:
            return STORED_SCHEMA.validate_python(
                json.loads(archive.read("manifest.json"))["features"]["schema"]
            )
    except (OSError, zipfile.BadZipFile, zlib.error, LookupError, ValueError):
        return None


def _clock_of(schema: Schema) -> str:
    return "dates" if schema.dated else f"ticks of {schema.seconds_per_tick:g} s"


def _column_for(cells: pl.Series) -> Column:
    """For a stored column that no kept model describes."""
    role = Role.INPUT if cells.name.startswith("input ") else Role(cells.name)
    if role in (Role.ID, Role.ACCOUNT, Role.COUNTERPARTY, Role.LABEL):
        kind = Kind.LABEL if role is Role.LABEL else Kind.TEXT
    elif cells.dtype.is_temporal():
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
        table = _table(name)
        op.get_bind().execute(table.insert(), [{k: row[k] for k in row if k in table.c} for row in rows])


def _update(name: str, rows: list[Row]) -> None:
    """Each row holds its primary key, and the values to set."""
    if rows:
        table = _table(name)
        same = (column == sa.bindparam(f"old_{column.name}") for column in table.primary_key)
        values = [{f"old_{k}" if k in table.primary_key.c else k: v for k, v in row.items()} for row in rows]
        op.get_bind().execute(table.update().where(*same), values)
