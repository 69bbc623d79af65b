"""Labels that come after the event, and the one order of precedence between all labels.

1. A reported fraud: a chargeback, a list of confirmed frauds, or a label sent to the API.
2. An analyst's decision.
3. A report that the transaction was legitimate.
4. The label that came with the data.

Of several reports on one transaction, the one with the latest date stands, whatever order they came in.
"""

from collections.abc import Iterable
from enum import StrEnum

import polars as pl
import sqlalchemy as sa

from trustguard.data.facts import KNOWN, LABEL, TIME
from trustguard.ledger.records import KEY, NO_UPLOAD, UPLOAD
from trustguard.workspace import products
from trustguard.workspace.database import metadata, rows_where_in

ORIGIN, CONFLICT = "label origin", "label conflict"
DATED = "dated"
_FEW_KEYS = 200
_TYPES = {KEY: pl.Int64, "number": pl.Int64, "origin": pl.String, LABEL: pl.Int8, DATED: pl.Float64}

table = sa.Table(
    "ledger_labels",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("product", sa.Text, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column(KEY, sa.BigInteger, nullable=False, index=True),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column(LABEL, sa.Integer),
    sa.Column(DATED, sa.Double, nullable=False),
    sa.Column(UPLOAD, sa.BigInteger, nullable=False),
    sa.Index("ix_ledger_labels_revision", "product", "revision"),
)


class LabelSource(StrEnum):
    FILE = "came with the data"
    DECISION = "analyst's decision"
    CHARGEBACK = "chargeback"
    API = "sent to the API"
    PRESUMED = "presumed legitimate"
    INCONCLUSIVE = "inconclusive"
    REOPENED = "reopened"
    """Takes an analyst's decision back. No row of the table is ever changed."""
    WAITING = "waiting in the queue"
    RECENT = "too recent to presume"


REPORTS = (LabelSource.CHARGEBACK.value, LabelSource.API.value)
REPORTED_FRAUD = pl.col(ORIGIN).is_in(REPORTS) & (pl.col(LABEL) == 1)
Label = tuple[int, LabelSource, int | None, float]
"""A transaction's key, who says so, 1 or 0 or nothing, and when in the product's seconds."""


def add(connection: sa.Connection, product: str, told: Iterable[Label], upload: int = NO_UPLOAD) -> None:
    if rows := [dict(zip((KEY, "origin", LABEL, DATED), label, strict=True)) for label in told]:
        common = {
            "product": product,
            "revision": products.advance(connection, product).revision,
            UPLOAD: upload,
        }
        connection.execute(table.insert(), [row | common for row in rows])


def read(
    connection: sa.Connection, product: str, keys: pl.Series | None = None, revisions: range | None = None
) -> pl.DataFrame:
    """Every label that these transactions were given, oldest first."""
    query = sa.select(*table.c[*_TYPES]).where(table.c.product == product)
    if revisions is not None:
        query = query.where(table.c.revision >= revisions.start, table.c.revision < revisions.stop)
    # Looking up a key costs about as much as reading a label, and most transactions have none.
    count = query.with_only_columns(sa.func.count())
    if keys is None or (len(keys) > _FEW_KEYS and connection.execute(count).scalar_one() < len(keys)):
        rows = connection.execute(query).all()
    else:
        rows = rows_where_in(connection, query, table.c.key, keys)
    told = pl.DataFrame(list(map(tuple, rows)), _TYPES, orient="row").sort("number")
    return told if keys is None or told.is_empty() else told.filter(pl.col(KEY).is_in(keys.implode()))


def reported_frauds(told: pl.DataFrame) -> pl.Series:
    """The keys of the transactions whose standing report says fraud."""
    return _latest_reports(told).filter(pl.col(LABEL) == 1)[KEY]


def resolved(records: pl.DataFrame, told: pl.DataFrame, *, explained: bool = False) -> pl.DataFrame:
    """Each record with the label that stands and when that became known.

    `explained` adds its ORIGIN, and whether another source says the opposite (CONFLICT).
    """
    if told.is_empty() and not explained:
        return records
    decisions = told.filter(~pl.col("origin").is_in(REPORTS)).unique(KEY, keep="last")
    sources = {"report": _latest_reports(told), "analyst": decisions}
    joined = records.select(KEY, TIME, LABEL, KNOWN)
    for name, labels in sources.items():
        latest = labels.select(KEY, pl.col("origin", LABEL, DATED).name.prefix(name))
        joined = joined.join(latest, KEY, "left", maintain_order="left")
    report, analyst, own = pl.col(f"report{LABEL}"), pl.col(f"analyst{LABEL}"), pl.col(LABEL)
    by_report = (report == 1) | (report.is_not_null() & analyst.is_null())
    label = pl.when(by_report).then(report).otherwise(pl.coalesce(analyst, own))
    # It has been known since the first of those who agree on it said so.
    since = pl.min_horizontal(pl.when(pl.col(name + LABEL) == label).then(name + DATED) for name in sources)
    known = pl.when(since.is_null()).then(KNOWN).otherwise(pl.max_horizontal(since, TIME))
    found = {LABEL: label, KNOWN: known}
    if explained:
        inconclusive = pl.col("analystorigin") == LabelSource.INCONCLUSIVE.value
        found[ORIGIN] = (
            pl.when(by_report)
            .then("reportorigin")
            .when(analyst.is_not_null() | (inconclusive & own.is_null()))
            .then("analystorigin")
            .when(own.is_not_null())
            .then(pl.lit(LabelSource.FILE.value))
        )
        # An export calls a row legitimate only for want of a report, so overruling that is no conflict.
        opposed = pl.any_horizontal(report != label, analyst != label, (own == 1) & (label == 0))
        found[CONFLICT] = opposed.fill_null(False)
    return records.with_columns(joined.select(**found))


def _latest_reports(told: pl.DataFrame) -> pl.DataFrame:
    return told.filter(pl.col("origin").is_in(REPORTS)).sort(DATED, "number").unique(KEY, keep="last")
