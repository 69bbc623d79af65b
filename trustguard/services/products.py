"""Products: listing them, choosing the one that a table belongs to, and how each one's files are read."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from trustguard.data.conform import match_columns
from trustguard.data.corrections import CONVENTIONS, with_settings
from trustguard.data.dates import DayOrderNeeded
from trustguard.data.schema import CONTENT, Role, Schema
from trustguard.errors import InputError
from trustguard.ledger.snapshot import Snapshot
from trustguard.models.bundle import cached_bundle
from trustguard.services.context import Clearance, Context
from trustguard.services.datasets import unused_name
from trustguard.services.scorers import Scorer
from trustguard.workspace import products, registry
from trustguard.workspace.jobs import Job
from trustguard.workspace.products import Product

MAX_NAME_LENGTH = 80
MIN_SHARED_COLUMNS = 0.75


@dataclass(frozen=True)
class Overview:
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


def list_products(context: Context) -> list[Overview]:
    models = [model.product for model in registry.listed(context.workspace)]
    histories = (Snapshot.of(context.workspace, name, Schema(())) for name in product_names(context))
    return [Overview(each.product, each.size(), models.count(each.product.name)) for each in histories]


def product_called(context: Context, typed: str) -> str:
    """The product of that name in any letter case, or else the name for a new one."""
    name = " ".join(typed.replace("\0", "").split())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A product needs a name of at most {MAX_NAME_LENGTH} characters, such as Cards.")
    known = product_names(context)
    return (
        name if name in known else next((each for each in known if each.casefold() == name.casefold()), name)
    )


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
        return sum(column.name in found for column in bundle.inputs) / len(bundle.inputs), len(found)

    return max(scorers, key=fit) if len(scorers) > 1 else scorers[0]


def set_conventions(context: Context, scorer: Scorer, **conventions: Any) -> None:
    """How the product's files and calls are read, whichever model is live. None leaves it to the model."""
    context.require(Clearance.ANALYST if set(conventions) == {"day_first"} else Clearance.SCIENTIST)
    checked = with_settings(scorer.bundle.schema, **conventions)
    stated = {name: getattr(checked, name) for name in CONVENTIONS if name in conventions}
    with context.workspace.writing() as connection:
        product = products.get(connection, scorer.product)
        wanted = {name: value for name, value in (product.conventions | stated).items() if value is not None}
        if wanted != product.conventions:
            products.change(connection, product, conventions=wanted)
            context.record(connection, "conventions set", product.name, **stated)


def retire_product(context: Context, name: str) -> None:
    """Take a product's model out of service until the next promotion. Its history, rules and cases stay."""
    with context.changing(Clearance.SCIENTIST, "product retired", name) as connection:
        product = products.get(connection, name)
        if product.live_model is None:
            raise InputError(f"'{name}' has no live model.")
        products.change(connection, product, live_model=None, live_since=None)


def needs_day_order(job: Job) -> bool:
    """Whether the job failed for want of the answer. A job keeps only its error's message."""
    return DayOrderNeeded.QUESTION in (job.cause or "")


def _likeness(one: Schema, other: Schema) -> float:
    """The share of the narrower table's columns that the other has too. Nothing, if their clocks differ."""
    if any(getattr(one, trait) != getattr(other, trait) for trait in ("dated", "simulated")):
        return 0.0
    if one.currency and other.currency and one.currency != other.currency:
        return 0.0
    labels = (Role.LABEL, Role.LABEL_DATE)
    ours, theirs = (
        [column.name for column in each.columns if column.role not in labels] for each in (one, other)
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
