"""Trying a challenger in shadow on a product's live traffic.

No live call runs any of this. The shadow scores from the stored history whenever its result is asked for.
"""

import shutil
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from trustguard.data.facts import TIME, TYPES
from trustguard.desk.replay import INPUTS, SCORE, arrivals, replayed, stretches
from trustguard.desk.shadow import CHALLENGER, LIVE, ShadowResult
from trustguard.desk.workload import LOSS, settled_value
from trustguard.errors import InputError
from trustguard.features.side_tables.lookup import table_needed
from trustguard.files import replacing
from trustguard.ledger import uploads
from trustguard.ledger.records import KEY, NO_UPLOAD, REVISION, UPLOAD, VERSION, rows_of
from trustguard.ledger.snapshot import STANDING, Snapshot
from trustguard.models.bundle import Bundle
from trustguard.models.evaluation.comparison import Mask, unseen_facts
from trustguard.progress import Progress, silent
from trustguard.scoring.batch import own_inputs
from trustguard.services.context import Clearance, Context
from trustguard.services.history import keeps_records
from trustguard.services.modelling.evaluation import training_data
from trustguard.services.modelling.registry import Entry, end_shadow, find_model, list_models, promote_model
from trustguard.services.side_tables import REMEDY, missing_tables, tables_of
from trustguard.workspace import products, shadows
from trustguard.workspace.shadows import Shadow

MAX_LISTED = 200
SHADOW_RESULT = TypeAdapter(ShadowResult)
_SCORES = {KEY: pl.Int64, REVISION: pl.Int64, INPUTS: pl.UInt64, LIVE: pl.Float64, CHALLENGER: pl.Float64}


@dataclass(frozen=True, eq=False)
class ShadowRun:
    shadow: Shadow
    challenger: Entry
    live: Entry
    result: ShadowResult
    disagreements: pl.DataFrame
    """The largest transactions that only one model alerts on: conformed rows, with both scores."""


def running_shadow(context: Context, product: str) -> Shadow | None:
    context.require(Clearance.ANALYST)
    with context.workspace.reading() as connection:
        return shadows.running(connection, product)


def start_shadow(context: Context, model_id: str) -> Shadow:
    """It takes the place of the product's other shadow. A model that is in shadow already stays as it is."""
    context.require(Clearance.SCIENTIST)
    entry = find_model(context, model_id)
    product, schema = entry.model.product, entry.bundle.schema
    if not keeps_records(context, schema):
        raise InputError(f"{entry.title} learnt from simulated data, so it cannot shadow real traffic.")
    if missing := missing_tables(context, product, schema):
        raise table_needed(missing, REMEDY)
    entries = {each.model.id: each for each in list_models(context)}
    with context.workspace.writing() as connection:
        live, before = products.get(connection, product).live_model, shadows.running(connection, product)
        if live is None:
            raise InputError(f"'{product}' has no live model to compare with. Promote one first.")
        if live == model_id:
            raise InputError(f"{entry.title} is live. Choose another model to run in shadow.")
        if before and before.model_id == model_id:
            return before
        if before:
            end_shadow(context, connection, entries[before.model_id])
        shadow = shadows.start(connection, product, model_id, context.actor.name)
        context.record(
            connection, "shadow started", entry.title, product=product, version=entry.facts.version
        )
    _sweep(context, product)
    return shadow


def stop_shadow(context: Context, model_id: str) -> None:
    """Its last comparison stays on record."""
    context.require(Clearance.SCIENTIST)
    entry = find_model(context, model_id)
    with context.workspace.writing() as connection:
        end_shadow(context, connection, entry)
    _sweep(context, entry.model.product)


def promote_shadow(context: Context, model_id: str) -> None:
    """Bring the comparison on record up to date, then make the challenger live."""
    context.require(Clearance.SCIENTIST)
    product = find_model(context, model_id).model.product
    compare_shadow(context, product)
    promote_model(context, model_id)
    _sweep(context, product)


def compare_shadow(context: Context, product: str, progress: Progress = silent) -> ShadowRun | None:
    """Score what has arrived since the last time, and compare. It needs a shadow and a live model."""
    shadow = running_shadow(context, product)
    live = next((e for e in list_models(context) if e.live and e.model.product == product), None)
    if shadow is None or live is None:
        return None
    entries = {LIVE: live, CHALLENGER: find_model(context, shadow.model_id)}
    with context.workspace.reading() as connection:
        conventions = products.get(connection, product).conventions
        own = uploads.table.c.product == product, uploads.table.c.kind == uploads.SCORED
        bundles = {name: entry.bundle.reading(**conventions) for name, entry in entries.items()}
        history = Snapshot.of(context.workspace, product, bundles[LIVE].schema, connection=connection)
        arrived = arrivals(
            history, shadow.revision, [upload.id for upload in uploads.listed(connection, *own)]
        )
    facts = history.facts(STANDING & pl.col(KEY).is_in(arrived[KEY].implode()))
    # A correction of a transaction from before the start is no new traffic.
    changed = pl.col(KEY).is_in(facts.filter(pl.col(VERSION) > 0)[KEY].implode())
    facts = facts.join(history.as_of(shadow.revision).versions(changed), KEY, "anti")
    fair = facts.filter(
        np.logical_and(*(_unseen(context, entry, history, facts) for entry in entries.values()))
    )
    scores = _scores(
        context, shadow, history, bundles, arrived.join(fair, KEY, "semi").sort(REVISION), progress
    )
    rows = history.labelled(fair.join(scores, KEY).sort(TIME, KEY), explained=True)
    rows = rows.with_columns(settled_value().alias(LOSS))

    thresholds = {name: bundle.threshold for name, bundle in bundles.items()}
    notes = _notes(bundles, facts.height - fair.height, calls=NO_UPLOAD in arrived[UPLOAD])
    result = ShadowResult.of(rows, thresholds, live.title, facts.height - fair.height, notes)
    if (stored := SHADOW_RESULT.dump_python(result, mode="json")) != shadow.result:
        with context.workspace.writing() as connection:
            shadows.keep_result(connection, shadow, stored)
    return ShadowRun(shadow, entries[CHALLENGER], live, result, _disagreements(history, rows, thresholds))


def _scores(
    context: Context,
    shadow: Shadow,
    history: Snapshot,
    bundles: dict[str, Bundle],
    arrived: pl.DataFrame,
    progress: Progress,
) -> pl.DataFrame:
    """Both scores of each transaction, as of its arrival or, if it was corrected, of the correction."""
    # After a withdrawal everything is scored again, without the withdrawn rows in anyone's history.
    name = f"{bundles[LIVE].version}-{history.product.rewrites}-{pl.__version__}.parquet"
    path = shadow.folder(context.workspace) / name
    try:
        found = [pl.read_parquet(path, glob=False)]
    except (OSError, pl.exceptions.PolarsError):
        found = [pl.DataFrame(schema=_SCORES)]
    waiting = list(stretches(arrived.join(found[0], [KEY, REVISION], "anti", maintain_order="left")))
    try:
        for done, stretch in enumerate(waiting):
            progress("Scoring in shadow", done / len(waiting))
            ours, theirs = (
                replayed(
                    replace(history, schema=bundle.schema),
                    bundle,
                    stretch,
                    tables_of(context, shadow.product, bundle.schema),
                    history.schema,
                ).rename({SCORE: name})
                for name, bundle in bundles.items()
            )
            both = stretch.join(ours, KEY).join(theirs, KEY)
            found.append(both.with_columns(pl.col(INPUTS) + pl.col(f"{INPUTS}_right")).select(*_SCORES))
    finally:
        if len(found) > 1:
            with replacing(path) as scratch:
                pl.concat(found).write_parquet(scratch)
            for outdated in {*path.parent.glob("*.parquet")} - {path}:
                outdated.unlink(missing_ok=True)
    # A row that comes again with its label has the same inputs, and keeps its first scores.
    scores = pl.concat(found).sort(REVISION).filter(pl.col(INPUTS) == pl.col(INPUTS).last().over(KEY))
    return scores.unique(KEY, keep="first").select(KEY, LIVE, CHALLENGER)


def _unseen(context: Context, entry: Entry, history: Snapshot, facts: pl.DataFrame) -> Mask:
    """Which of the stored transactions the model cannot have learnt from."""
    own = replace(history, schema=entry.bundle.schema).facts(pl.col(KEY).is_in(facts[KEY].implode()))
    own = facts.select(KEY).join(own, KEY, "left", maintain_order="left")

    def learnt_from() -> pl.DataFrame | None:
        dataset = training_data(context, entry)
        return dataset.read() if dataset else None

    return unseen_facts(entry.bundle, own[list(TYPES)], learnt_from)


def _notes(bundles: dict[str, Bundle], left_out: int, *, calls: bool) -> list[str]:
    notes = []
    if left_out:
        notes.append(
            f"Transactions left out because a model may have learnt from them: {left_out:,}. "
            "If the data that it was trained on is not here, only transactions after its last row count."
        )
    sent = {column.name for column in own_inputs(bundles[LIVE])}
    if calls and (extra := [c.name for c in own_inputs(bundles[CHALLENGER]) if c.name not in sent]):
        notes.append(f"Only the challenger reads {', '.join(extra)}. API calls may have left that blank.")
    return notes


def _disagreements(history: Snapshot, rows: pl.DataFrame, thresholds: dict[str, float]) -> pl.DataFrame:
    live, challenger = (pl.col(name) >= thresholds[name] for name in (LIVE, CHALLENGER))
    largest = rows.filter(live != challenger).sort(LOSS, descending=True).head(MAX_LISTED)
    records = history.labelled(history.records(pl.col(KEY).is_in(largest[KEY].implode())))
    records = largest.select(KEY, LIVE, CHALLENGER).join(records, KEY, maintain_order="left")
    scores = records.select(pl.col(LIVE, CHALLENGER).name.prefix(f"{SCORE}:"))
    return rows_of(records, history.schema).hstack(scores)


def _sweep(context: Context, product: str) -> None:
    for shadow in shadows.listed(context.workspace, product):
        if shadow.ended_at:
            shutil.rmtree(shadow.folder(context.workspace), ignore_errors=True)
