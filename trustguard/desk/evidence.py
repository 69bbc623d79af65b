"""What an alert keeps, so that it reads the same whatever is retrained or deleted later.

From filing it has its inputs, its feature values and a copy of its model, which give back the explanation.
A decision adds that explanation and the report, word for word.
"""

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa
from pydantic import TypeAdapter

from trustguard.data.conform import conform
from trustguard.data.schema import Role, Schema
from trustguard.desk.tables import decisions, evidence
from trustguard.features.feature import Unit
from trustguard.features.history import EARLIER_ROWS
from trustguard.files import replacing
from trustguard.models.bundle import Bundle, cached_bundle
from trustguard.reports.results import Report
from trustguard.scoring.explanations import explain_values
from trustguard.scoring.results import Explanation
from trustguard.workspace.database import rows_where_in
from trustguard.workspace.folder import Workspace

_NO_INPUT = (Role.IGNORED, Role.LABEL, Role.LABEL_DATE, Role.TIME_OF_DAY)
_EXPLANATION, _REPORT = TypeAdapter(Explanation), TypeAdapter(Report)


@dataclass(frozen=True)
class Record:
    """An alert as an analyst reads it."""

    explanation: Explanation
    report: Report


def keep_model(workspace: Workspace, bundle: Bundle) -> str:
    """The name of the desk's own copy, which outlives the registry's."""
    name = _kept_name(bundle.version, bundle.threshold, bundle.schema)
    if not (path := kept_path(workspace, name)).exists():
        with replacing(path) as scratch:
            scratch.write_bytes(bundle.to_bytes())
    return name


@lru_cache(maxsize=8)
def _kept_name(*identity: object) -> str:
    return hashlib.blake2b(repr(identity).encode(), digest_size=16).hexdigest()


def kept_model(workspace: Workspace, name: str) -> Bundle:
    return cached_bundle(kept_path(workspace, name))


def evidence_of(bundle: Bundle, rows: pl.DataFrame) -> list[dict[str, Any]]:
    """`rows` carry their history columns."""
    inputs = rows[[column.name for column in bundle.schema.columns if column.role not in _NO_INPUT]]
    earlier = rows[EARLIER_ROWS].cast(pl.Int64) if bundle.uses_history else [None] * rows.height
    return [
        {"inputs": told, "features": values, "history_rows": count}
        for told, values, count in zip(
            inputs.to_dicts(), bundle.features.compact_values(rows).rows(), earlier, strict=True
        )
    ]


def stored_inputs(workspace: Workspace, numbers: list[int]) -> dict[int, dict[str, Any]]:
    query = sa.select(evidence.c.alert_number, evidence.c.inputs)
    with workspace.reading() as connection:
        return dict(map(tuple, rows_where_in(connection, query, evidence.c.alert_number, numbers)))


def as_filed(connection: sa.Connection, bundle: Bundle, alert_number: int) -> Explanation:
    kept = (
        connection.execute(evidence.select().where(evidence.c.alert_number == alert_number)).mappings().one()
    )
    types = {f.name: pl.String if f.unit is Unit.CATEGORY else pl.Float64 for f in bundle.features.features}
    values = pl.DataFrame([kept["features"]], types, orient="row")
    row = typed([kept["inputs"]], bundle.schema)
    known = row.with_columns(pl.lit(kept["history_rows"]).alias(EARLIER_ROWS))
    return explain_values(bundle, known, values, row.row(0, named=True))


def as_decided(workspace: Workspace, alert_number: int) -> Record:
    """From the alert's latest decision. Earlier ones stay in the table."""
    query = decisions.select().where(decisions.c.alert_number == alert_number)
    (kept,) = workspace.rows(query.order_by(decisions.c.number.desc()).limit(1))
    explanation = _EXPLANATION.validate_python(kept["explanation"])
    transaction = typed([explanation.transaction], explanation.schema).row(0, named=True)
    return Record(replace(explanation, transaction=transaction), _REPORT.validate_python(kept["report"]))


def typed(rows: list[dict[str, Any]], schema: Schema) -> pl.DataFrame:
    """JSON has made text of the dates."""
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return conform(frame, schema, required=()).frame


def kept_path(workspace: Workspace, name: str) -> Path:
    return workspace.folder / "alert-models" / f"{name}.tgm"
