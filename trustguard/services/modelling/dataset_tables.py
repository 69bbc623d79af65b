"""Attaching side tables to a dataset, and taking them off again.

A dataset's rows never change, so either step makes a new one. It replaces the old one,
unless a model or a run needs that.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import polars as pl

from trustguard.data.parsing.origin import origin_of, with_origin
from trustguard.data.reading import read_table
from trustguard.data.schema import Join, Schema
from trustguard.errors import InputError
from trustguard.features.side_tables.attaching import attached, combined
from trustguard.features.side_tables.tables import table_name
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import admitted, check_room, size_of
from trustguard.services.modelling.datasets import free_name
from trustguard.services.side_tables import Source
from trustguard.workspace import datasets, jobs, registry, side_tables
from trustguard.workspace.datasets import Dataset


def attach_tables(context: Context, dataset_id: str, files: Sequence[tuple[str, Source]]) -> Dataset:
    """A file with the name of an attached table takes that table's place."""
    context.require(Clearance.SCIENTIST)
    if context.workspace.demo:
        raise InputError("The demo holds simulated data only. Open your own workspace to attach a table.")
    dataset = datasets.get(context.workspace, dataset_id)
    incoming = sum(size_of(source) for _, source in files if not isinstance(source, Path))
    with admitted(context.actor, incoming):
        given = combined([(table_name(name), read_table(source, name=name)) for name, source in files])
        frame, schema, tables = _without(context, dataset, {name for name, _ in given})
        for name, parts in given:
            frame, schema, _ = attached(frame, schema, name, parts)
            tables[schema.joins[-1].name] = pl.concat(parts, how="diagonal_relaxed")
    names = ", ".join(name for name, _ in files)
    return _succeeded(context, dataset, frame, schema, tables, "side table attached", names)


def detach_table(context: Context, dataset_id: str, name: str) -> Dataset:
    context.require(Clearance.SCIENTIST)
    check_room(context.actor)
    dataset = datasets.get(context.workspace, dataset_id)
    if all(join.name != name for join in dataset.schema.joins):
        raise InputError(f"'{dataset.name}' has no side table '{name}'.")
    return _succeeded(context, dataset, *_without(context, dataset, {name}), "side table detached", name)


@lru_cache(maxsize=8)
def matched_shares(dataset: Dataset) -> dict[str, float]:
    """For each table, the share of payments that find a row or an earlier event in it."""

    def found(join: Join) -> pl.Expr:
        return pl.any_horizontal(pl.col(c.name).is_not_null() for c in join.columns if not c.window)

    shares = [found(join).mean().alias(join.name) for join in dataset.schema.joins]
    return dataset.scan().select(shares).collect().row(0, named=True) if shares else {}


def _without(
    context: Context, dataset: Dataset, names: set[str]
) -> tuple[pl.DataFrame, Schema, dict[str, pl.DataFrame]]:
    """The dataset's rows, schema and side tables, less the named tables."""
    schema, frame = dataset.schema, dataset.read()
    gone = {column for column, (join, _) in schema.joined.items() if join.name in names}
    schema = replace(
        schema,
        columns=tuple(column for column in schema.columns if column.name not in gone),
        joins=tuple(join for join in schema.joins if join.name not in names),
    )
    kept = side_tables.of_dataset(context.workspace, dataset.id)
    tables = {each.layout.name: each.read() for each in kept if each.layout.name not in names}
    return with_origin(frame.drop(gone), origin_of(frame)), schema, tables


def _succeeded(
    context: Context,
    old: Dataset,
    frame: pl.DataFrame,
    schema: Schema,
    tables: dict[str, pl.DataFrame],
    action: str,
    subject: str,
) -> Dataset:
    workspace, stays = context.workspace, _is_in_use(context, old)
    joins = {join.name: join for join in schema.joins}
    suffix = f"with {', '.join(joins)}" if joins else "alone"
    name = free_name(context, f"{old.name.partition(' with ')[0]} {suffix}") if stays else old.name
    new = datasets.write(workspace, name, frame, schema, product=old.product)
    written = [side_tables.write(workspace, tables[name], joins[name], dataset_id=new.id) for name in tables]
    try:
        with context.changing(Clearance.SCIENTIST, action, subject, dataset=name) as connection:
            datasets.add(connection, new)
            for each in written:
                side_tables.add(connection, each)
            if not stays:
                datasets.remove(connection, old)
    except Exception:
        for path in (new.path, *(each.path for each in written)):
            path.unlink(missing_ok=True)
        raise
    if not stays:
        datasets.delete_files(workspace, old)
    return new


def _is_in_use(context: Context, dataset: Dataset) -> bool:
    named = [
        (model.dataset_id, model.details.get("test_dataset_id"))
        for model in registry.listed(context.workspace)
    ]
    return any(
        dataset.id in ids
        for ids in (*named, *(job.arguments.values() for job in jobs.listed(context.workspace)))
    )
