"""Products: listing them, finding the one that a table belongs to, their conventions and their history."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from io import BytesIO
from typing import Any

import polars as pl

from trustguard.data.conform import match_columns, missing_columns
from trustguard.data.corrections import CONVENTIONS, with_settings
from trustguard.data.reading import read_table
from trustguard.data.schema import CONTENT, Role, Schema
from trustguard.desk.evidence import keep_model, kept_model
from trustguard.errors import InputError
from trustguard.features.choice import without
from trustguard.ledger.changes import Counts
from trustguard.ledger.snapshot import Snapshot
from trustguard.models.bundle import Bundle, cached_bundle
from trustguard.scoring.batch import own_inputs
from trustguard.services.context import Clearance, Context
from trustguard.services.demo.quotas import admitted
from trustguard.services.history import align_history, fill_history, keeps_records, missing_history
from trustguard.services.jobs.runs import Run, start_job
from trustguard.services.modelling.datasets import unused_name
from trustguard.services.scoring.scorers import Scorer, list_scorers
from trustguard.services.side_tables import adopt_tables
from trustguard.workspace import datasets, products, registry
from trustguard.workspace.datasets import Dataset
from trustguard.workspace.jobs import Job
from trustguard.workspace.products import Product

MAX_NAME_LENGTH = 80
MIN_SHARED_COLUMNS = 0.75


@dataclass(frozen=True)
class ProductOverview:
    product: Product
    transactions: int
    models: int


def product_names(context: Context) -> list[str]:
    """Those with a model or a history, the live ones first. With fewer than two, pages show no choice."""
    context.require(Clearance.ANALYST)
    used = {model.product for model in registry.listed(context.workspace)}
    with context.workspace.reading() as connection:
        return [
            product.name
            for product in products.listed(connection)
            if product.revision or product.name in used
        ]


def has_several_products(context: Context) -> bool:
    return len(product_names(context)) > 1


def list_products(context: Context) -> list[ProductOverview]:
    models = [model.product for model in registry.listed(context.workspace)]
    histories = (Snapshot.of(context.workspace, name, Schema(())) for name in product_names(context))
    return [ProductOverview(each.product, each.size(), models.count(each.product.name)) for each in histories]


def product_called(context: Context, typed: str) -> str:
    """The product of that name in any letter case, or else the name for a new one."""
    name = " ".join(typed.replace("\0", "").split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A product needs a name of at most {MAX_NAME_LENGTH} characters, such as Cards.")
    known = product_names(context)
    return (
        name if name in known else next((each for each in known if each.casefold() == name.casefold()), name)
    )


def existing_product(context: Context, typed: str | None) -> str:
    """The product of that name or, without a name, the only one."""
    known = product_names(context)
    if not known:
        raise InputError("The workspace has no model yet. Add one with `trustguard models import FILE`.")
    name = product_called(context, typed) if typed else known[0] if len(known) == 1 else None
    if name not in known:
        raise InputError(f"Name one of the products with --product: {', '.join(map(repr, known))}.")
    return name


def product_for(context: Context, schema: Schema, name: str) -> str:
    """The product whose models read the same kind of table, or else a new one called after `name`."""
    names, likeness = product_names(context), {}
    for model in reversed(registry.listed(context.workspace)):
        if model.path.exists():
            likeness[model.product] = _likeness(schema, cached_bundle(model.path).schema)
    alike = [each for each in names if likeness.get(each, 0) >= MIN_SHARED_COLUMNS]
    return max(alike, key=likeness.__getitem__, default=None) or unused_name(
        name[:MAX_NAME_LENGTH], set(names)
    )


def scorer_for(scorers: Sequence[Scorer], product: str | None, columns: Collection[str]) -> Scorer:
    """Of the models in service, that of the named product, or else the one that these columns fit best."""
    if product is not None:
        named = [s for s in scorers if s.product == product]
        named += [s for s in scorers if s.product.casefold() == " ".join(product.split()).casefold()]
        if not named:
            choices = ", ".join(f"'{scorer.product}'" for scorer in scorers)
            raise InputError(f"No product called '{product}' has a live model. Choose one of: {choices}.")
        return named[0]

    def fit(scorer: Scorer) -> tuple[float, int]:
        bundle = scorer.bundle
        found = _matched(list(columns), [column.name for column in bundle.schema.columns])
        needed = needed_columns(bundle)
        return sum(name in found for name in needed) / max(len(needed), 1), len(found)

    return max(scorers, key=fit) if len(scorers) > 1 else scorers[0]


def needed_columns(bundle: Bundle, frame: pl.DataFrame | None = None) -> list[str]:
    """The columns without which the model cannot score a table. Given a `frame`, those that it lacks."""
    inputs = [column.name for column in own_inputs(bundle) if not column.derived]
    return missing_columns(pl.DataFrame() if frame is None else frame, bundle.schema, inputs)


def scorer_for_file(context: Context, chosen: Scorer, name: str, content: bytes) -> Scorer:
    """The chosen model, unless the file lacks its columns and has those of another product's live model."""
    others = [each for each in list_scorers(context) if each.live and each.product != chosen.product]
    if not others:
        return chosen
    with admitted(context.actor, len(content)):
        frame = read_table(BytesIO(content), name=name)
    if not needed_columns(chosen.bundle, frame):
        return chosen
    fitting = [each for each in others if not needed_columns(each.bundle, frame)]
    if len(fitting) > 1:
        choices = " or ".join(f"'{each.product}'" for each in fitting)
        raise InputError(
            f"'{name}' lacks the columns of '{chosen.product}'. Choose {choices}, and upload it again."
        )
    return fitting[0] if fitting else chosen


def set_conventions(context: Context, scorer: Scorer, **conventions: Any) -> Scorer:
    """How the product's files and calls are read, whichever model is live. None leaves it to the model.

    An analyst may answer what a file can ask: the day order, and a zone that nobody has given yet.
    Returns the scorer as it reads from now on.
    """
    context.require(Clearance.ANALYST)
    asked = {"day_first"} if scorer.bundle.schema.time_zone else {"day_first", "time_zone"}
    if not set(conventions) <= asked:
        context.require(Clearance.SCIENTIST)
    checked = with_settings(scorer.bundle.schema, **conventions)
    stated = {name: getattr(checked, name) for name in CONVENTIONS if name in conventions}
    with context.workspace.writing() as connection:
        product = products.get(connection, scorer.product)
        wanted = {name: value for name, value in (product.conventions | stated).items() if value is not None}
        if wanted != product.conventions:
            products.change(connection, product, conventions=wanted)
            context.record(connection, "conventions set", product.name, **stated)
    return replace(scorer, conventions=tuple(wanted.items()))


def history_warning(context: Context, scorer: Scorer) -> str | None:
    """Says so if the model reads history and has next to none. It is counted once for each revision."""
    context.require(Clearance.ANALYST)
    if not keeps_records(context, scorer.bundle.schema):
        return None
    with context.workspace.reading() as connection:
        revision = products.get(connection, scorer.product).revision
    return _history_warning(context, scorer, revision)


@lru_cache(maxsize=32)
def _history_warning(context: Context, scorer: Scorer, _revision: int) -> str | None:
    return missing_history(context, scorer.product, scorer.bundle)


def datasets_to_fill_from(context: Context, scorer: Scorer) -> list[Dataset]:
    """Whole traffic of the model's kind. A copy of a history is left out: it has presumed labels."""
    context.require(Clearance.ANALYST)
    return [
        dataset
        for dataset in datasets.listed(context.workspace)
        if dataset.schema.legit_weight == 1
        and not dataset.product
        and _likeness(scorer.bundle.schema, dataset.schema) >= MIN_SHARED_COLUMNS
    ]


def start_history_fill(context: Context, scorer: Scorer, dataset_id: str) -> Job:
    """Add a dataset to the history of the model's product, without scoring it or filing alerts."""
    context.require(Clearance.SCIENTIST)
    title = f"Filling the history from {datasets.get(context.workspace, dataset_id).name}"
    bundle = keep_model(context.workspace, scorer.bundle)
    return start_job(
        context,
        fill_job,
        title,
        product=scorer.product,
        dataset_id=dataset_id,
        bundle=bundle,
        live=scorer.live,
    )


def fill_job(run: Run, *, product: str, dataset_id: str, bundle: str, live: bool) -> Counts:
    run.progress("Reading the dataset")
    context = run.context
    dataset, reading = (
        datasets.get(context.workspace, dataset_id),
        kept_model(context.workspace, bundle).schema,
    )
    schema = dataset.schema
    if schema.has(Role.LABEL_DATE) and not reading.has(Role.LABEL_DATE):
        schema = without(schema, {schema[Role.LABEL_DATE]: "The model was trained without it."})
    adopt_tables(context, product, dataset)
    counts = fill_history(
        context, product, dataset.name, dataset.read(), schema, dataset_id=dataset_id, progress=run.progress
    )
    if live:
        align_history(context, product, reading)
    return counts


def retire_product(context: Context, name: str) -> None:
    """Take a product's model out of service until the next promotion. Its history, rules and cases stay."""
    with context.changing(Clearance.SCIENTIST, "product retired", name) as connection:
        product = products.get(connection, name)
        if product.live_model is None:
            raise InputError(f"'{name}' has no live model.")
        products.change(connection, product, live_model=None, live_since=None)


def _likeness(one: Schema, other: Schema) -> float:
    """The share of the narrower table's columns that the other has too. Nothing, if their clocks differ."""
    if any(getattr(one, trait) != getattr(other, trait) for trait in ("dated", "simulated")):
        return 0.0
    if one.currency and other.currency and one.currency != other.currency:
        return 0.0
    labels = (Role.LABEL, Role.LABEL_DATE)
    ours, theirs = (
        [c.name for c in each.columns if c.role not in labels and c.name not in each.joined]
        for each in (one, other)
    )
    shared = _matched(theirs, ours)
    if any(one.has(role) and one[role] not in shared for role in CONTENT):
        return 0.0
    return len(shared) / min(len(ours), len(theirs))


def _matched(present: list[str], wanted: list[str]) -> dict[str, str]:
    try:
        return match_columns(present, wanted)
    except InputError:
        return {}
