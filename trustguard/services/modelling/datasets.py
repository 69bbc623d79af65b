"""Importing, correcting, inspecting and deleting the tables that models are trained on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import IO, Any

import polars as pl

from trustguard.data.conform import conform
from trustguard.data.corrections import columns_needed, corrected, with_settings
from trustguard.data.inference.assumptions import lost_cells
from trustguard.data.labels import FraudValueNeeded, Values, label_candidates
from trustguard.data.parsing.origin import with_origin
from trustguard.data.profiling.event_summary import EventSummary, event_summary
from trustguard.data.profiling.profile import Profile, profile
from trustguard.data.queries import Query, read_query
from trustguard.data.reading import EXTENSIONS, read_table
from trustguard.data.roles import infer_schema
from trustguard.data.schema import Meaning, Role, Schema
from trustguard.errors import InputError
from trustguard.features.choice import FeatureChoice, left_out, screened
from trustguard.features.label_dates import with_believable_dates
from trustguard.models.sampling.detection import Sample, undeclared_sample
from trustguard.progress import Progress, silent
from trustguard.services.context import Clearance, Context, NotAllowed
from trustguard.services.demo.quotas import admitted, size_of
from trustguard.services.side_tables import beside_tables_of
from trustguard.workspace import datasets
from trustguard.workspace.datasets import Dataset

_MAX_NAME_LENGTH = 80


@dataclass(frozen=True)
class Inspection:
    profile: Profile
    left_out: dict[str, str]
    """Each column that the default recipe does not learn from as it is, with the reason."""
    leaks: tuple[str, ...]
    """Those of them that give the label away."""
    sample: Sample | None
    """The evidence that it is a sample whose weight nobody has given."""
    events: EventSummary
    fraud_value_question: FraudValueNeeded | None = None
    """Answer it with `correct_dataset(fraud_value=)`."""
    label_candidates: dict[str, dict[str, int]] = field(default_factory=dict)
    """Where no label was found: each column that could be it, with the rows of its two values."""
    lost_cells: tuple[str, ...] = ()
    """Sentences on cells that a spreadsheet has destroyed, which training takes as unknown."""


def import_upload(
    context: Context, upload: IO[bytes], file_name: str, *, progress: Progress = silent
) -> Dataset:
    return _imported(context, upload, file_name, progress)


def import_path(context: Context, path: str | Path, *, progress: Progress = silent) -> Dataset:
    if not context.actor.owns_machine:
        raise NotAllowed("Only the owner of this machine can import by path. Upload the file instead.")
    path = Path(str(path).strip().strip("\"'"))  # Windows copies a path with quotes around it.
    return _imported(context, path, path.name, progress)


def import_query(context: Context, address: str, sql: str, *, progress: Progress = silent) -> Dataset:
    """Neither the address nor the query is kept."""
    if not context.actor.owns_machine:
        raise NotAllowed("Only the owner of this machine can import from a database. Upload a file instead.")
    query = Query.of(address, sql)
    return _imported(context, query, query.name, progress)


def correct_dataset(
    context: Context,
    dataset_id: str,
    *,
    name: str | None = None,
    roles: Mapping[str, Role | str] | None = None,
    fraud_value: Values | None = None,
    legit_value: Values | None = None,
    meanings: Mapping[str, Meaning | str] | None = None,
    **settings: Any,
) -> Dataset:
    """`settings` are fields of the schema, such as `currency` and `legit_weight`. The rows never change."""
    context.require(Clearance.SCIENTIST)
    dataset = datasets.get(context.workspace, dataset_id)
    schema = with_settings(dataset.schema, **settings)
    current = {column.name: column.role for column in schema.columns}
    changed = {column: role for column, role in (roles or {}).items() if current.get(column) != role}
    if changed or meanings or fraud_value is not None:
        needed = columns_needed(schema, changed)
        cells = dataset.scan().select(pl.selectors.by_name(needed, require_all=False)).collect()
        schema = corrected(
            schema, cells, roles=changed, fraud_value=fraud_value, legit_value=legit_value, meanings=meanings
        )
    if schema.label_values and schema.label_values != dataset.schema.label_values:
        settings["label_values"] = vars(schema.label_values)
    if meanings:
        settings["meanings"] = dict(meanings)
    renamed = dataset.name if name is None else free_name(context, name, besides=dataset.id)
    rejoined = _rejoined(context, dataset, schema)
    dataset = replace(dataset, name=renamed, schema=schema)
    with context.changing(
        Clearance.SCIENTIST, "dataset corrected", renamed, roles=changed, **settings
    ) as connection:
        datasets.update(connection, dataset)
        if rejoined is not None:
            datasets.write_rows(dataset, rejoined)
    return dataset


def _rejoined(context: Context, dataset: Dataset, schema: Schema) -> pl.DataFrame | None:
    """The rows with their joined cells worked out again, if the correction changes how times are read."""

    def clock(each: Schema) -> tuple[object, ...]:
        names = each.name(Role.TIME), each.name(Role.TIME_OF_DAY)
        return *names, each.seconds_per_tick, each.time_zone, each.day_first, each.decimal_comma

    if not schema.joins or clock(schema) == clock(dataset.schema):
        return None
    rows = dataset.read()
    own = with_origin(rows.drop(*schema.joined), dataset.origin)
    again = beside_tables_of(context, replace(dataset, schema=schema), own)
    return again if again.width == rows.width else None  # A copy of a history keeps no tables.


def inspect_dataset(context: Context, dataset_id: str) -> Inspection:
    """Raises `DayOrderNeeded` until `correct_dataset(day_first=)` has said how its dates are written."""
    context.require(Clearance.ANALYST)
    dataset = datasets.get(context.workspace, dataset_id)
    schema, frame = dataset.schema, dataset.read()
    table = conform(frame, schema).tolerant()
    kept = screened(schema, FeatureChoice(), table.frame) if schema.has(Role.LABEL) else schema
    summary = profile(table, schema)
    return Inspection(
        summary,
        left_out(with_believable_dates(table.frame, kept, FeatureChoice())),
        leaks=tuple(column.name for column in kept.columns if column not in schema.columns),
        sample=undeclared_sample(table.frame, schema),
        fraud_value_question=table.question,
        label_candidates={} if schema.has(Role.LABEL) else label_candidates(frame, schema),
        lost_cells=tuple(lost_cells(table.lost, schema)),
        events=event_summary(table.frame, schema),
    )


def delete_dataset(context: Context, dataset_id: str) -> None:
    """Models that were trained on it stay, and so do its GAN runs."""
    from trustguard.services.modelling.gan import release_dataset  # The GAN's modules are slow to load.

    context.require(Clearance.SCIENTIST)
    dataset = datasets.get(context.workspace, dataset_id)
    if context.workspace.demo and dataset.schema.simulated and not dataset.product:
        raise InputError(
            "The demo needs its simulated dataset. Datasets in your own workspace can be deleted."
        )
    release_dataset(context, dataset)
    with context.changing(
        Clearance.SCIENTIST, "dataset deleted", dataset.name, rows=dataset.rows
    ) as connection:
        datasets.remove(connection, dataset)
    datasets.delete_files(context.workspace, dataset)


def _imported(
    context: Context, source: Path | Query | IO[bytes], file_name: str, progress: Progress
) -> Dataset:
    context.require(Clearance.SCIENTIST)
    if context.workspace.demo:
        raise InputError("The demo holds simulated data only. Open your own workspace to import a file.")
    progress(f"Reading {file_name}", 0.05)
    with admitted(context.actor, 0 if isinstance(source, Path | Query) else size_of(source)):
        frame = read_query(source) if isinstance(source, Query) else read_table(source, name=file_name)
    if frame.is_empty():
        raise InputError("The query gave no rows. Check its conditions.")
    progress("Finding what each column means", 0.45)
    schema = infer_schema(frame)
    progress(f"Storing {frame.height:,} rows", 0.55)
    stem = re.sub(rf"(?i)(\.({'|'.join(EXTENSIONS)}))+$", "", file_name) or file_name
    dataset = datasets.write(context.workspace, free_name(context, stem), frame, schema)
    try:
        with context.changing(
            Clearance.SCIENTIST, "dataset imported", dataset.name, rows=dataset.rows
        ) as connection:
            datasets.add(connection, dataset)
    except Exception:
        dataset.path.unlink(missing_ok=True)
        raise
    return dataset


def free_name(context: Context, wanted: str, *, besides: str = "") -> str:
    context.require(Clearance.ANALYST)
    name = " ".join(wanted.split())[:_MAX_NAME_LENGTH]
    if not name:
        raise InputError("The dataset needs a name. Type one.")
    taken = {dataset.name for dataset in datasets.listed(context.workspace) if dataset.id != besides}
    return unused_name(name, taken)


def unused_name(name: str, taken: set[str]) -> str:
    return next(free for n in count(1) if (free := name if n == 1 else f"{name} ({n})") not in taken)
